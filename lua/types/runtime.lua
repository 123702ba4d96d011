---@meta
---What the C bindings of devices, streams and tensors define. docs/tensors.md has the rules.

---Those that describe a GPU are 0 on the CPU.
---@class lunatile.DeviceInfo
---@field kind "cpu"|"cuda"|"offline"|"emulator"
---@field name string
---@field arch string What kernels are compiled for, such as "sm_90a".
---@field sms integer
---@field threads_per_sm integer
---@field shared_bytes integer The most that one block can opt in to.
---@field shared_bytes_per_sm integer
---@field l2_bytes integer
---@field memory_bytes integer
---@field driver_version integer Such as 13000.

---@class lunatile.Device
local Device = {}

---@return lunatile.DeviceInfo
function Device:info() end

---Bytes in buffers, and bytes taken from the system.
---@return {used: integer, reserved: integer}
function Device:memory() end

---How many instructions the emulator's kernels have run, counted for each thread.
---@return integer
function Device:instructions() end

---Waits for all the device's work.
function Device:synchronize() end

---Synchronises, then returns the pool's unused memory to the system.
function Device:trim() end

---Allocates a tensor, which is zeroed unless `zero` is false.
---@param type string
---@param layout lunatile.Layout|lunatile.Composed
---@param options {zero: boolean?}?
---@return lunatile.Tensor
function Device:tensor(type, layout, options) end

---Makes a stream.
---@return lunatile.Stream
function Device:stream() end

---@return lunatile.Stream
function Device:current_stream() end

---Makes the stream current, after all earlier work.
---@param stream lunatile.Stream
function Device:use(stream) end

---Marks the point that a stream, by default the current one, has now reached.
---@param stream lunatile.Stream?
---@return lunatile.Event
function Device:event(stream) end

---Records what `body` launches on the current stream, instead of running it.
---@param body fun()
---@return lunatile.Graph
function Device:capture(body) end

---@class lunatile.Stream
local Stream = {}

function Stream:synchronize() end

---The CUstream, or 0 on other devices. Take it afresh for each call into another library.
---@return integer
function Stream:handle() end

---@return lunatile.Device
function Stream:device() end

---@class lunatile.Event
local Event = {}

function Event:synchronize() end

---Waits for both events, and returns the seconds between them.
---@param earlier lunatile.Event
---@return number
function Event:since(earlier) end

---@class lunatile.Graph
local Graph = {}

---Replays the graph on the current stream.
function Graph:launch() end

function Graph:free() end

---@class lunatile.Tensor
local Tensor = {}

---@return string
function Tensor:type() end

---@return lunatile.Layout|lunatile.Composed
function Tensor:layout() end

---@return lunatile.Device
function Tensor:device() end

---Where offset 0 lies, in elements from the start of the buffer.
---@return integer
function Tensor:offset() end

---The largest power of two, up to 256, that divides the address of offset 0.
---@return integer
function Tensor:align() end

---The address of offset 0.
---@return integer
function Tensor:pointer() end

---Another view of the same buffer, which must hold all of it.
---@param layout lunatile.Layout|lunatile.Composed
---@param offset integer? In elements from this tensor's offset 0.
---@return lunatile.Tensor
function Tensor:view(layout, offset) end

---Waits for earlier work and reads one element.
---@param ... integer|table A coordinate for each mode, or one for the whole layout.
---@return any value A number, or {real, imaginary}.
function Tensor:get(...) end

---@param ... number|table The coordinates, as for `get`, and then the value.
function Tensor:set(...) end

---The raw memory from the lowest offset to the highest.
---@return string
function Tensor:bytes() end

---@param bytes string Exactly as long as what `bytes` returns.
---@return lunatile.Tensor self
function Tensor:set_bytes(bytes) end

---Gives up this handle. The memory goes when no view or graph uses it.
function Tensor:free() end

---Owns a DLManagedTensor until it is taken, closed or collected.
---@class lunatile.Dlpack
local Dlpack = {}

---Gives up the DLManagedTensor to a C module, which must call its deleter.
---@return lightuserdata
function Dlpack:take() end

---Shares the tensor's memory through DLPack.
---@return lunatile.Dlpack
function Tensor:to_dlpack() end

---A tensor on the memory of a DLManagedTensor, which it owns unless this raises.
---@param dlpack lunatile.Dlpack|lightuserdata
---@return lunatile.Tensor
function Device:from_dlpack(dlpack) end

---What a host has chosen for this Lua state.
---@class lunatile.Settings
---@field device lunatile.Device? What `lt.device()` gives.
---@field store (string|false)? The tuning store's path, false for none, or nil for the default.
---@field files boolean? False if scripts may not name files.

---@class lunatile.core
---@field settings lunatile.Settings
local core = {}

---@param name string "cpu", "cuda", "cuda:N", "emulator" or "emulator:ARCH".
---@param plain_memory boolean?
---@param offline boolean? The name is instead an architecture with no hardware.
---@return lunatile.Device?
---@return string? why Why the machine has no such device.
function core.open_device(name, plain_memory, offline) end

---Without a driver, both are 0.
---@return integer count With those that are too old to open.
---@return integer driver_version Such as 12040.
function core.count_gpus() end

---@param name string Of an environment variable.
---@return string? value Nil if it is unset or empty.
function core.getenv(name) end

---What `dev:profile` gives, but in no order.
---@param device lunatile.Device
---@param body fun()
---@return lunatile.Profile
function core.profile(device, body) end

---The rows of the emulator's table of instructions, each an opcode and its groups of modifiers.
---@return string[]
function core.instruction_forms() end

---Raises unless a tensor could have this type and layout.
---@param type string
---@param layout lunatile.Layout|lunatile.Composed
function core.check_tensor(type, layout) end

---Copies the raw span of one tensor to another's of the same size, on any two devices.
---@param destination lunatile.Tensor
---@param source lunatile.Tensor
function core.transfer(destination, source) end

---A view with the same offset 0, as another type.
---@param tensor lunatile.Tensor
---@param type string
---@param layout lunatile.Layout|lunatile.Composed
---@return lunatile.Tensor
function core.retyped(tensor, type, layout) end

---False only if the layouts, from those offsets in elements, provably share no element.
---@param a lunatile.Layout|lunatile.Composed
---@param a_offset integer
---@param b lunatile.Layout|lunatile.Composed
---@param b_offset integer
---@return boolean
function core.overlap(a, a_offset, b, b_offset) end

---@type table
core.tensor_metatable = {}

---Fills the span of a tensor on the CPU with the next bytes of a file.
---@param tensor lunatile.Tensor
---@param file file*
---@return true?
---@return string? why
function core.read_into(tensor, file) end

---Seconds on the monotonic clock.
---@return number
function core.now() end

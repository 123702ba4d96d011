---@meta
---What the C bindings of plans define.

---A tensor slot has `access` or `layout`; any other is a scalar.
---@class lunatile.Slot
---@field name string
---@field type string
---@field access ("read"|"write")?
---@field layout lunatile.SizedLayout? Without one, any layout is accepted.
---@field align integer? In bytes; by default the element's size.
---@field optional boolean?
---@field same_as string? A slot whose very same view this one may be given.
---@field default (number|number[])?
---@field needs string? A tensor slot that is required unless this scalar is zero.
---@field default_with (number|number[])? The default when that tensor is given.

---@class lunatile.Geometry
---@field grid (lunatile.Size|lunatile.Size[])? In blocks. A launch requires it.
---@field block integer|integer[]
---@field cluster (integer|integer[])?
---@field smem integer? Bytes of dynamic shared memory.
---@field programmatic boolean? Programmatic dependent launch: it may overlap the kernel before.
---@field persistent boolean? The grid's x is cut to the clusters that are resident at once.

---A slot's address or value, a tensor map of a slot, or fixed bytes.
---@class lunatile.KernelArgument
---@field slot string?
---@field tma lunatile.Tma?
---@field extents lunatile.Size[]? In place of the map's own, by dimension.
---@field strides lunatile.Size[]? Likewise, in bytes.
---@field bytes string?
---@field patches lunatile.Patch[]? What each launch writes over the bytes.
---@field messages string[]? For an lnt::Faults.

---An offset in bytes, a size, and an element type or "leaf", for the extent of a Leaf in CUDA.
---@alias lunatile.Patch [integer, lunatile.Size, string]

---A slot or scratch tensor of the caller, seen as any type from `offset` bytes past its offset 0.
---A scalar is converted to the called plan's type, and checked as if it had been given there.
---@alias lunatile.BoundView {[1]: string, offset: integer}

---A name of the caller's, a view, a constant, or false for nothing.
---@alias lunatile.Binding string|lunatile.BoundView|number|number[]|false

---@class lunatile.Call
---@field [1] lunatile.Plan
---@field [2] table<string, lunatile.Binding>? What each of its slots is given.
---@field [3] table<string, string|integer>? For an extent, the caller's name for it, or its value.

---Launch it with one table: slots by position or name, and the options `stream`, `workspace` and
---`extents`. Slots whose names are paths, such as `p.1.w`, may be given in nested tables.
---@class lunatile.Plan
---@overload fun(arguments: table)
local Plan = {}

---@return lunatile.Slot[]
function Plan:slots() end

---@return integer
function Plan:workspace_bytes() end

---@return lunatile.Device
function Plan:device() end

---The range of each extent, with its `step` if that is not 1. Empty for a static plan.
---@return table<string, {[1]: integer, [2]: integer, step: integer?}>
function Plan:extents() end

---A loaded kernel.
---@class lunatile.Function
local Function = {}

---How many clusters, or blocks if there are none, the device runs at once.
---@param geometry lunatile.Geometry
---@return integer
function Function:resident_clusters(geometry) end

---@class lunatile.core
local core = {}

---@param device lunatile.Device
---@param cubin string
---@param name string
---@return lunatile.Function
function core.load_kernel(device, cubin, name) end

---A plan of one launch. The arguments must be the kernel's parameters, in order.
---@param kernel lunatile.Function
---@param geometry lunatile.Geometry
---@param slots lunatile.Slot[]
---@param arguments lunatile.KernelArgument[]
---@return lunatile.Plan
function core.kernel_plan(kernel, geometry, slots, arguments) end

---A plan that runs the calls in order, with the scratch tensors in its workspace.
---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param scratch lunatile.Slot[]
---@param calls lunatile.Call[]
---@return lunatile.Plan
function core.sequence(device, slots, scratch, calls) end

---A plan that raises the message if its one slot, a compact i64 tensor, has a saturated element.
---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param message string
---@param search lunatile.Plan? On a GPU, the plan of find_saturated.cu.
---@return lunatile.Plan
function core.refuse_saturated(device, slots, message, search) end

---A plan that runs the first call whose ranges hold and whose required tensors are given.
---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param calls lunatile.Call[]
---@return lunatile.Plan
function core.choice(device, slots, calls) end

---What divides by `extent` with a multiplication and a shift; see Leaf::divide.
---@param extent integer
---@return integer fraction floor(2^64 * (2^shift - extent) / extent), as unsigned bits.
---@return integer shift ceil(log2(extent)).
function core.reciprocal(extent) end

---A plan that holds these arguments, given as to a launch, and whose slots are the rest.
---@param plan lunatile.Plan
---@param arguments table
---@return lunatile.Plan
function core.bind(plan, arguments) end

---A table kept with the value, for the DSL's own use. `tostring` adds a device's `remark`.
---@param value lunatile.Plan|lunatile.Device
---@return table
function core.notes(value) end

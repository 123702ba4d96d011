---Choosing a device. Each is opened on first use, once in a Lua state.
local args = require "lunatile.support.args"
local core = require "lunatile.core"

local M = {}

---@type table<string, lunatile.Device>
local opened = {}

---@type lunatile.Device?
local default

local SHORT_NAMES = { cuda = "cuda:0", emulator = "emulator:sm_90a" }

---@param name string
---@param form ("plain"|"offline")? Its memory has no pool, or the name is only an architecture.
---@return lunatile.Device?
---@return string? why Why the machine has no such device.
local function open(name, form)
  local canonical = SHORT_NAMES[name] or name:gsub("^cuda:0+(%d)", "cuda:%1")
  local lent = core.settings.device
  if lent and not form and tostring(lent):match "^%S+" == canonical then
    return lent
  end
  local key, why = (form or "pooled") .. " " .. canonical, nil
  if not opened[key] then
    opened[key], why = core.open_device(name, form == "plain", form == "offline")
  end
  return opened[key], why
end

---@return lunatile.Device
local function gpu_or_cpu()
  local gpu, why = open "cuda"
  for ordinal = 1, gpu and 0 or core.count_gpus() - 1 do
    gpu = gpu or open("cuda:" .. ordinal)
  end
  if gpu then
    return gpu
  end
  local cpu = assert(open "cpu")
  core.notes(cpu).remark = "no GPU is available: " .. why
  return cpu
end

---@param name any
---@param memory string?
---@return lunatile.Device
local function named(name, memory)
  args.expect(type(name) == "string", name, "device: the name",
    '"cpu", "cuda", "cuda:N", "emulator" or "emulator:ARCH"')
  args.expect(memory == nil or memory == "pool" or memory == "plain", memory, "device: memory",
    '"pool" or "plain"')
  if memory and (name == "cpu" or name:find "^emulator") then
    args.fail("device: memory is an option of CUDA devices, not of the %s",
      name == "cpu" and "CPU" or "emulator")
  end
  local device, why = open(name, memory == "plain" and "plain" or nil)
  if not device then
    args.fail("cannot open device %s: %s", name, why)
  end
  return device --[[@as lunatile.Device]]
end

---The name in LUNATILE_DEVICE, if there is one.
---@return string?
function M.preferred() return core.getenv "LUNATILE_DEVICE" end

---@return lunatile.Device
local function first_choice()
  local name = M.preferred()
  if not name then
    return gpu_or_cpu()
  end
  local ok, device, why = pcall(open, name)
  if not (ok and device) then
    args.fail("cannot use LUNATILE_DEVICE=%s: %s", name, why or device)
  end
  return device --[[@as lunatile.Device]]
end

---Raises unless the device's speed can be measured.
---@param device lunatile.Device
---@param who string
function M.check_timed(device, who)
  local kind = device:info().kind
  if kind == "offline" or kind == "emulator" then
    args.fail("%s: nothing can be timed on %s%s", who, device,
      kind == "emulator" and ": its speed is no GPU's" or "")
  end
end

local read_options = args.options("device", { 1, "arch", "emulate", "memory" })

---@class lunatile.DeviceOptions
---@field [1] string? The name.
---@field memory ("pool"|"plain")? How a GPU allocates: "plain" uses cuMemAlloc.
---@field arch string? Instead of a name: an architecture to plan and compile for, without hardware.
---@field emulate boolean? With `arch`: also run and check kernels, in the emulator.

---The named device. Without a name: the host's, else that of LUNATILE_DEVICE, else the first GPU
---that is new enough, else the CPU, whose `tostring` says why.
---@param request (string|lunatile.DeviceOptions)? A name, such as "cuda:1", or options.
---@return lunatile.Device
function M.device(request)
  if request == nil then
    default = core.settings.device or default or first_choice()
    return default
  elseif type(request) ~= "table" then
    return named(request)
  end
  local options = read_options(request)
  args.expect(options.emulate == nil or type(options.emulate) == "boolean", options.emulate,
    "device: emulate", "a boolean")
  if options.arch == nil and not options.emulate then
    return named(options[1], options.memory)
  elseif options[1] ~= nil or options.memory ~= nil then
    args.fail("device: %s, which takes neither a name nor memory",
      options.emulate and "emulate asks for the emulator" or "arch asks for an offline device")
  end
  local arch = options.arch
  args.expect(type(arch) == "string", arch, "device: arch", 'a string such as "sm_90a"')
  return options.emulate and named("emulator:" .. arch) or assert(open(arch, "offline"))
end

---A device that runs CUDA kernels: `lt.device()` if that is a GPU or the emulator, else the
---emulator. There is none without NVRTC, or if the host or LUNATILE_DEVICE chose the CPU.
---@param arch string? The architecture that it must have.
---@return lunatile.Device?
---@return string? why Why there is none.
function M.gpu(arch)
  args.expect(arch == nil or type(arch) == "string", arch, "gpu: arch", 'a string such as "sm_90a"')
  local device = M.device()
  local info = device:info()
  if info.kind == "cpu" and (core.settings.device or M.preferred()) then
    return nil, "the CPU was asked for"
  elseif info.kind == "cpu" or info.kind == "offline" or arch and arch ~= info.arch then
    device = named(arch and "emulator:" .. arch or "emulator")
  end
  local version, why = core.find_compiler(device)
  if not version then
    return nil, why
  end
  return device
end

return M

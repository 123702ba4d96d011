---dev:kernel: CUDA source, specialised by the script and compiled at run time.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local files = require "lunatile.kernel.files"
local headers = require "lunatile.kernel.headers"
local lazy = require "lunatile.support.lazy"
local link = require "lunatile.kernel.link"
local modules = require "lunatile.kernel.module"
local new_cache = require "lunatile.support.cache"
local params = require "lunatile.kernel.params"
local tables = require "lunatile.support.tables"
local partitions = lazy "lunatile.kernel.partitions"
local source = require "lunatile.kernel.source"

---@class lunatile.KernelDescription
---@field name string Of the `extern "C" __global__` function.
---@field source string?
---@field file string? Beside the calling script, in the working directory, or "lunatile:NAME.cu".
---@field params table[]? One for each of the kernel's parameters, in order.
---@field layouts table<string, lunatile.Layout|lunatile.Predicate>? Each becomes a function.
---@field partitions table<string, lunatile.Partition|lunatile.Fragment>? Each becomes an object.
---@field constants table<string, number|boolean|string>? Each becomes a macro.
---@field types table<string, string>? Each becomes an alias of an element type.
---@field atoms table<string, any>? Each becomes the code that its method `lower` returns.
---@field headers table<string, string>? Texts for `#include`, by name.
---@field options string[]? For NVRTC.

---@class lunatile.KernelInfo: lunatile.KernelStatistics
---@field name string
---@field cached boolean Whether the kernel was made without running the compiler.

---@class lunatile.Kernel
---@field device lunatile.Device
---@field request lunatile.ModuleRequest
---@field identity string Equal for kernels that compile alike.
---@field package members lunatile.Members? Of its partitions.
---@field package params lunatile.Params
---@field module lunatile.Module? Once it is compiled.
---@field cached boolean?
---@field package launches lunatile.Cache? Their plans, by geometry.
local Kernel = {}
core.classes.Kernel = Kernel
local metatable = {
  __name = "lunatile.Kernel",
  __index = Kernel,
  __tostring = function(kernel) return "kernel " .. kernel.request.name end,
}

local check_description = args.options("kernel", {
  "name", "source", "file", "params", "layouts", "partitions", "constants", "types", "atoms",
  "headers", "options",
})

---@param kernel lunatile.Kernel
---@return lunatile.Module module Compiled now, if a `build` had put that off.
local function module_of(kernel)
  local failure = modules.load_all { kernel }[kernel]
  return kernel.module or error(failure, 0)
end

---@param device lunatile.Device
---@param description lunatile.KernelDescription
---@return lunatile.Kernel
local function new(device, description)
  args.expect(type(description) == "table", description, "kernel: the description", "a table")
  local name = check.identifier(check_description(description).name, "kernel: name")
  if device:info().kind == "cpu" then
    args.fail("kernel %s: CUDA source needs a CUDA, emulated or offline device, not %s; "
      .. 'lt.device "emulator" runs it without a GPU', name, device)
  end

  local options = args.copy(check.list(description.options, "kernel: options"), 1)
  for i, option in ipairs(options) do
    check.text(option, ("kernel: options[%d]"):format(i))
  end
  local main = files.main(description)
  local tiling = description.partitions ~= nil
    and partitions.read(description, device) or nil
  local declared = params.read(tiling and tiling.params or description.params,
    tiling and tiling.arguments or {})
  local request = {
    name = name,
    text = source.assemble(description, main, declared.list, tiling and tiling.code or {}),
    written = main.text,
    headers = files.headers(description.headers),
    params = tables.map(declared.list, function(param) return param.name end),
    foreign = tiling and tiling.foreign or {},
    options = options,
    folder = main.folder,
  }
  request.text = headers.preamble(request) .. request.text
  local kernel = setmetatable({ device = device, request = request, params = declared,
    identity = modules.identity(request), members = tiling and tiling.members }, metatable)
  if not link.is_deferred() then
    module_of(kernel)
  end
  return kernel
end

---@param kernel lunatile.Kernel
---@param geometry any
---@return lunatile.Geometry
local function complete(kernel, geometry)
  return kernel.members and partitions.geometry(kernel.members, geometry) or geometry
end

---@param kernel lunatile.Kernel
---@param geometry any
---@param fixed any
---@return lunatile.Description
local function describe(kernel, geometry, fixed)
  geometry = args.copy(complete(kernel, geometry), 2)
  args.expect(type(geometry) == "table", geometry, "the geometry", "a table")
  local slots, arguments = params.bind(kernel.params, fixed)
  local launch = descriptions.new(kernel.device, slots, {},
    function() return core.kernel_plan(kernel.module.loaded, geometry, slots, arguments) end)
  launch.kernel, launch.geometry = kernel, geometry
  return launch
end

---A plan that launches the kernel once. Its slots are the tensors and the scalars not fixed.
---@param geometry lunatile.Geometry? Partitions supply its grid, block and smem.
---@param fixed table<string, number|number[]>? Values for scalars, by name.
---@return lunatile.Plan
function Kernel:plan(geometry, fixed)
  return link.offer(describe(self, geometry, fixed))
end

---@class lunatile.LaunchGeometry: lunatile.Geometry
---@field stream lunatile.Stream?

local check_geometry = args.options("kernel:launch",
  { "grid", "block", "cluster", "smem", "programmatic", "persistent", "stream" })

local AT_LAUNCH = { stream = true }
local CACHED_LAUNCHES = 4

---Queues the kernel. The plans behind it are kept for the latest few geometries.
---@param geometry lunatile.LaunchGeometry
---@param ... lunatile.Tensor|number|number[]|nil One for each slot, in order.
function Kernel:launch(geometry, ...)
  self.launches = self.launches or new_cache(CACHED_LAUNCHES)
  local key = core.call_key(AT_LAUNCH, "launch", geometry) or {} -- A new table matches nothing.
  local plan = self.launches:get(key)
  if not plan then
    args.expect(type(geometry) == "table", geometry, "kernel:launch: the geometry", "a table")
    local kept = args.copy(check_geometry(geometry), 1)
    kept.stream = nil
    plan = link.plan(describe(self, kept))
    self.launches:put(key, plan)
  end
  plan { stream = geometry.stream, ... }
end

---How many clusters, or blocks if there is no cluster, the device runs at once. Raises if none.
---@param geometry lunatile.Geometry?
---@return integer
function Kernel:resident_clusters(geometry)
  return module_of(self).loaded:resident_clusters(complete(self, geometry))
end

---The text that was compiled.
---@return string
function Kernel:source()
  return self.request.text
end

---The PTX that the text compiles to. Asking for it compiles again, unless it is in the cache.
Kernel.ptx = modules.ptx

---On the emulator, what ptxas reports is compiled only when it is read.
---@return lunatile.KernelInfo
function Kernel:info()
  local module = module_of(self)
  local info = { name = self.request.name, cached = self.cached }
  local function fill()
    module.report = module.report or modules.assemble(self)
    for key, value in pairs(module.report) do
      rawset(info, key, value)
    end
    return setmetatable(info, nil)
  end
  return module.report and fill() or setmetatable(info, {
    __index = function(_, key) return fill()[key] end,
    __pairs = function() return pairs(fill()) end,
  })
end

---@class lunatile.Device
local Device = core.classes.Device

---Compiles a kernel for this device.
Device.kernel = new

return Kernel

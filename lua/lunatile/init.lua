---Lunatile: a layout algebra and GPU launch layer. This file only gathers the public names.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local lazy = require "lunatile.support.lazy"

---@class lunatile: lunatile.algebra
local lt = {}

-- A copy, so that the rooms below cannot reach the names above them through the algebra's table.
for name, value in pairs((require "lunatile.algebra")) do
  lt[name] = value
end

lt.version = core.version
lt.now = core.now
lt.exact_list = core.exact_list
lt.exact_dict = core.exact_dict

local extent = require "lunatile.algebra.extent"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
lt.extent = dynamic_layout.extent
lt.highest = dynamic_layout.highest
lt.minimum = extent.minimum
lt.maximum = extent.maximum

local device = require "lunatile.tensor.device"
lt.device = device.device
lt.gpu = device.gpu
lt.spec = require("lunatile.tensor.spec").new

local wgmma = lazy "lunatile.tiling.wgmma"
lt.swizzled_tile = wgmma.swizzled_tile
lt.wgmma = wgmma.wgmma

local tma = lazy "lunatile.tiling.tma"
lt.tma = tma.tma
lt.tma_fits = tma.tma_fits
lt.tma_tile = tma.tma_tile

local atoms = lazy "lunatile.tiling.atoms"
lt.atom = atoms.atom
lt.atoms = atoms.names

local arrays = lazy "lunatile.tiling.array"
lt.global = arrays.global
lt.shared = arrays.shared
lt.block_coordinates = arrays.block_coordinates
lt.tiled_copy = lazy("lunatile.tiling.copy").new
lt.tiled_mma = lazy("lunatile.tiling.mma").new
lt.check = lazy("lunatile.tiling.check").check

lt.kernel = lazy("lunatile.kernel.script").new
lt.fn = lazy("lunatile.plan.fn").new
lt.span = lazy("lunatile.kernel.trace.span").new

local plan = lazy "lunatile.plan"
lt.plan = plan.plan
lt.candidates = plan.candidates
require("lunatile.kernel.repacking").plan = plan.plan

local selection = require "lunatile.plan.selection"
lt.register = selection.register
selection.sources = {
  families = lazy "lunatile.families" --[[@as function]],
  consult = lazy("lunatile.tuning.records.choice").consult,
}

local operations = lazy "lunatile.operations"
lt.operation = operations.operation
lt.einsum = operations.einsum
lt.matmul = operations.matmul
lt.conv = operations.conv
lt.copy = operations.copy
lt.verify = lazy("lunatile.operations.verify").verify

local tensile = lazy "lunatile.operations.tensile"
lt.problem = tensile.problem
lt.problems = tensile.problems

local tuning = lazy "lunatile.tuning"
lt.tune = tuning.tune
lt.sweep = tuning.sweep
lt.records = lazy("lunatile.tuning.records").records

local npy = lazy "lunatile.operations.exchange.npy"
local tables = lazy "lunatile.operations.exchange.tables"

---@class lunatile.Device
local Device = core.classes.Device
Device.profile = lazy("lunatile.tensor.profile").profile
Device.load_npy = npy.load
Device.from_table = tables.read

---@class lunatile.Tensor
local Tensor = core.classes.Tensor
Tensor.fill = operations.fill
Tensor.randn = operations.randn
Tensor.save_npy = npy.save
Tensor.to_table = tables.write

local report = lazy "lunatile.plan.report"

---@class lunatile.Plan
local Plan = core.classes.Plan
Plan.bind = lazy("lunatile.plan.bind").bind
Plan.info = report.info
Plan.source = report.source
Plan.explain = report.explain
Plan.time = lazy("lunatile.tuning.timing").time

require "lunatile.kernel" -- dev:kernel

for class, methods in pairs(core.classes) do
  core.guard(methods, class)
end

local trace, values = lazy "lunatile.kernel.trace", lazy "lunatile.operations.values"

---@param text string
---@return fun(): string
local function names(text) return text:gmatch "%S+" end

-- Each word of the vocabulary goes to the trace that is under way. With none, it acts at once.
local OF_VALUES = [[abs exp exp2 log log2 sqrt rsqrt sin cos tanh erf sigmoid relu gelu silu floor
  round conj real imag clamp where less less_equal greater greater_equal equal not_equal sum mean
  max min argmax argmin cumsum allclose scatter ]]
local ALSO_OF_LAYOUTS = [[maximum minimum ceil_div round_up shape local_tile composition
  logical_divide zipped_divide tiled_divide flat_divide recast ]]

for name in names(OF_VALUES .. "concat") do
  lt[name] = values[name]
end
core.guard(lt)
for name in names(ALSO_OF_LAYOUTS) do
  local of_layouts, of_tensors = lt[name], values[name]
  lt[name] = function(...)
    local a, b = ...
    return (getmetatable(a) == core.tensor_metatable or getmetatable(b) == core.tensor_metatable
      and name ~= "local_tile") and of_tensors(...) or of_layouts(...)
  end
end
for name in names(OF_VALUES .. ALSO_OF_LAYOUTS .. [[concat einsum matmul copy atomic_add atomic_max
  atomic_min registers shared block_coordinates steps when print cuda]]) do
  lt[name] = core.traced(name, lt[name] or function(...) trace.refuse(name, ...) end)
  args.public[lt[name]] = name
end
lt.conv = core.traced_in_functions("conv", lt.conv)

local methods = { to = operations.to, copy = operations.copy, matmul = operations.matmul }
for name in names(OF_VALUES .. ALSO_OF_LAYOUTS
  .. "slice reshape permute broadcast coordinates gather gather_along") do
  methods[name] = values[name]
end
core.guard(methods, "Tensor")
for name in names "view get set bytes set_bytes fill randn to_table save_npy" do
  methods[name] = Tensor[name]
end
for name, method in pairs(methods) do
  Tensor[name] = core.traced_in_functions(name, method)
end
for name in names "tensor from_table load_npy" do
  Device[name] = core.traced_in_functions(name, Device[name])
end
for event in names [[__add __sub __mul __div __idiv __mod __pow __band __bor __bxor __shl __shr
  __unm __bnot __lt __le]] do
  core.tensor_metatable[event] = core.traced(event, values[event])
end

-- The C API looks for it here, whatever name the host opened it under.
package.loaded.lunatile = lt

return lt

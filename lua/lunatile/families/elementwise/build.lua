---A copy, a fill or randn as a formula, on any device. It has one axis, which walks the output in
---memory order. Only a large one on the CPU has an axis for each leaf, as tiles then move in runs.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local elementwise = require "lunatile.families.common.elementwise"
local extent = require "lunatile.algebra.extent"
local fallback = require "lunatile.families.common.fallback"
local formulas = require "lunatile.plan.fusion.formula"
local general = require "lunatile.families.elementwise.general"
local new_cache = require "lunatile.support.cache"
local packing = require "lunatile.support.packing"
local script = require "lunatile.families.fusion.script"
local tables = require "lunatile.support.tables"
local tiling = require "lunatile.families.fusion.tiling"

local M = {}

local THREADS, GPU_TILE, CPU_TILE = 256, 1024, 256

---From this many elements, the CPU gains more from a trace of their own than that takes.
local LARGE = 1 << 17

---The caller's line would make each call site compile a kernel of its own.
local PLACE = { file = "lunatile", line = 1 }

local CACHED_KERNELS = 128

---@type table<lunatile.Device, lunatile.Cache>
local caches = setmetatable({}, { __mode = "k" })

---@class lunatile.Elementwise
---@field name "copy"|"fill"|"randn"
---@field source string
---@field target string

---@param name string
---@param type string
---@param layout lunatile.SizedLayout
---@return lunatile.FusedOperand
local function operand(name, type, layout)
  return { name = name, type = type, layout = layout, align = algebra.types[type].bytes }
end

local function with(object, fields)
  return setmetatable(tables.merged(object, fields), core.metatable(object))
end

local constant, map = formulas.constant, formulas.map

---What is stored, by the name of the work. It takes the second of the layouts.
---@type table<string, fun(work: lunatile.Elementwise, layout: lunatile.SizedLayout): lunatile.Term>
local VALUES = {}

function VALUES.copy(work, layout)
  return { op = "load", operand = operand("src", work.source, layout) }
end

function VALUES.fill(work)
  return { op = "number", number = { name = "value", type = work.target, is_strong = true } }
end

---No deviate is zero or infinite, so joining two as a complex number is exact.
function VALUES.randn(work, layout)
  local seed = { op = "number", number = { name = "seed", type = "i64" } }
  local place = { op = "coordinates", layout = layout, offset = 0, type = "i64" }
  local function part(which) return map("normal", seed, place, constant(which)) end
  return algebra.types[work.target].kind ~= "complex" and part(0)
    or map("add", part(0), map("multiply", part(1), constant { 0, 1 }))
end

---@param work lunatile.Elementwise
---@param layouts lunatile.SizedLayout[]
---@param sizes lunatile.Size[]
---@return lunatile.Formula
local function formula_of(work, layouts, sizes)
  return { sizes = sizes, reduced = {}, stores = { { op = "store", place = PLACE,
    operand = operand("out", work.target, layouts[1]), VALUES[work.name](work, layouts[2]) } } }
end

---The output's layout, and any other that goes with it: the source's, or each element's index in
---the output's own. Each has one mode, and as a rule they are in the output's memory order.
---@param problem lunatile.Problem
---@return lunatile.SizedLayout[]
local function layouts_of(problem)
  local src, out = problem.operands.src, problem.operands.out:layout()
  local other = src and src:layout() or problem.pattern == "normal" and algebra.layout(out:size())
  local order = elementwise.memory_order(out, other or nil)
  if other and extent.high(out:size()) < LARGE and not dynamic_layout.permuted(other:inner(), order)
  then
    order = algebra.layout(out:size()) -- A small one is better off with a kernel for all sizes.
  end
  return tables.map({ out, other or nil },
    function(layout) return elementwise.reorder(layout, order) end)
end

---The same with a mode for each leaf of either, if their leaves can be cut alike.
---@param layouts lunatile.SizedLayout[]
---@return lunatile.SizedLayout[]
local function by_leaves(layouts)
  local other = dynamic_layout.permuted(layouts[#layouts]:inner(),
    algebra.layout((layouts[1]:inner():leaves())))
  if not other then
    return layouts
  end
  local cuts = algebra.layout((other:leaves()))
  local cut = tables.map(layouts, function(layout)
    local inner = dynamic_layout.permuted(layout:inner(), cuts)
    local backwards = {}
    for i, mode in ipairs(inner and dynamic_layout.modes(inner) or {}) do
      backwards[cuts:rank() + 1 - i] = mode
    end
    return inner and inner:rank() == cuts:rank()
      and layout:with_inner(algebra.make_layout(table.unpack(backwards)))
  end)
  return #cut == #layouts and cut or layouts
end

---The layouts as (pair, half), if one thread can then be seen to write both halves of a byte.
---@param layouts lunatile.SizedLayout[]
---@return lunatile.SizedLayout[]?
local function in_pairs(layouts)
  local paired = tables.map(layouts, function(layout)
    return extent.divisor(layout:inner():leaves()[1]) % 2 == 0
      and layout:zipped_divide { 2 }:select_modes { 1, 0 }
  end)
  return #paired == #layouts and select(2, layouts[1]:inner():leaves())[1] == 1 and paired or nil
end

---@param work lunatile.Elementwise
---@param layouts lunatile.SizedLayout[]
---@param device lunatile.Device
---@param most integer? Elements at any launch.
---@return lunatile.Description
local function describe(work, layouts, device, most)
  local on_cpu = device:info().kind == "cpu"
  local paired = not on_cpu and algebra.types[work.target].bits < 8 and in_pairs(layouts)
  local sizes = dynamic_layout.sizes((paired or layouts)[1])
  sizes[1] = most and extent.minimum(sizes[1], most) or sizes[1]
  -- Most scripts start by compiling randn, so it stays small.
  local length = on_cpu and CPU_TILE or work.name == "randn" and 2 * THREADS or GPU_TILE
  local tile = paired and { length // 2, 2 } or { length }
  return descriptions.of(script.plan(formula_of(work, paired or layouts, sizes),
    { tile = tile, threads = THREADS, name = work.name }, device)) --[[@as lunatile.Description]]
end

---@param work lunatile.Elementwise
---@param layouts lunatile.SizedLayout[]
---@param device lunatile.Device
---@return table call Of the kernel, with the values of any extents of its own.
local function call_of(work, layouts, device)
  if device:info().kind == "cpu" and extent.high(layouts[1]:size()) >= LARGE then
    layouts = tables.map(layouts, dynamic_layout.is)[1] and layouts or by_leaves(layouts)
    local formula = formula_of(work, layouts, dynamic_layout.sizes(layouts[1]))
    local tile = tiling.choose(tiling.survey(formula, extent.furthest), device).tile
    return { script.plan(formula, { tile = tile, name = work.name }, device), {} }
  end
  local shared, values, key = general.layouts(layouts, math.max(packing.count(work.target, 1), 1))
  key = key and table.concat({ work.name, work.source, work.target, key }, " ")
  caches[device] = caches[device] or new_cache(CACHED_KERNELS)
  local kernel = key and caches[device]:get(key)
  if not kernel then
    kernel = describe(work, shared or layouts, device, shared and general.MOST_ELEMENTS)
    if key then
      caches[device]:put(key, kernel)
    end
  elseif kernel.plan and kernel.kernel then -- `info` is to say that no compiler ran this time.
    kernel = with(kernel, { kernel = with(kernel.kernel, { cached = true }) })
  end
  return { kernel, {}, values }
end

---@param problem lunatile.Problem
---@return lunatile.Description
function M.build(problem)
  local slots, source, target = fallback.slots(problem), elementwise.types(problem)
  core.sequence(problem.device, slots, {}, {}) -- It refuses an output more clearly than a trace.
  local call = call_of({ name = problem.pattern == "normal" and "randn" or problem.operation,
    source = source, target = target }, layouts_of(problem), problem.device)
  if target ~= problem.operands.out:type() then
    call[2] = { src = { "src", offset = 0 }, out = { "out", offset = 0 } }
  end
  return descriptions.sequence(problem.device, slots, {}, { call })
end

return M

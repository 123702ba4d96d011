---fused_products: one or two matrix products and all that follows them, with any number of results
---and any reductions along one side of the matrix, as a kernel in Lua.
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local schedules = require "lunatile.families.fusion.schedules"
local script = require "lunatile.families.fusion.script"
local tables = require "lunatile.support.tables"
local lt = require("lunatile.kernel.trace.vocabulary").language

local algebra = core.algebra

local MOST_DEPTH = 65536
local OPERAND_TYPES = tables.set "bf16 f16 e4m3 e5m2 f32"

---A batch of formulas over (rows, columns), whose columns are what it reduces, if anything. Each
---product has `inputs` over (rows, k) and (columns, k).
---@class lunatile.MatrixFormula
---@field formula lunatile.Formula
---@field batch lunatile.Size
---@field parts lunatile.FormulaParts
---@field device lunatile.Device
---@field products lunatile.Term[]
---@field k lunatile.Size
---@field type string Of the first operand.

---The axes that make each of the batch, M and N, from the fastest.
---@param product lunatile.Planned
---@return integer[][]
local function groups_of(product)
  local indices = product.problem.indices
  return tables.map({ "batch", "m", "n" }, function(name)
    local axes = {}
    for letter in indices[name]:gmatch "." do
      axes[#axes + 1] = indices.out:find(letter, 1, true)
    end
    return axes
  end)
end

---@param problem lunatile.FusionProblem
---@return string? why
local function objection(problem)
  local parts = problem.parts
  local first = parts.products[1] and parts.products[1].product
  if not first or parts.products[3] or problem.device:info().kind == "cpu" then
    return "a kernel in Lua takes one or two products, on a GPU"
  end
  for _, term in ipairs(parts.products) do
    local own = term.product.problem
    for key in pairs(term.product.request) do
      if not (math.type(key) or key == "device" or key == "type" or key == "compute") then
        return ("the product has the option %s"):format(key)
      end
    end
    if own.unary or own.conv or own.padding or own.conjugate or own.scalar_type ~= "f32"
      or not OPERAND_TYPES[own.operands.a:type()] or own.operands.b:type() ~= own.operands.a:type()
      or core.compute_type(own.operands.out:type()) ~= "f32"
      or extent.low(own.k) < 1 or extent.high(own.k) > MOST_DEPTH then
      return "the product is no plain one of two like floats"
    elseif own.k ~= first.problem.k or own.indices.out ~= first.problem.indices.out
      or own.indices.m ~= first.problem.indices.m or own.indices.n ~= first.problem.indices.n
      or own.indices.batch ~= first.problem.indices.batch then
      return "the products differ in shape"
    end
  end
  local wide, stages = formulas.wide(problem.formula, parts.terms)
  for _, term in ipairs(parts.terms) do
    if term.op == "scan" or stages[term] > (wide[term] and 0 or 1) then
      return "a product's result is not kept for a second pass"
    elseif term.op == "store" and wide[term] and parts.loaded[term.operand]
      and next(problem.formula.reduced) then
      return "it is in place, and reduces too"
    end
  end
end

---@param layout lunatile.SizedLayout
---@return lunatile.SizedLayout layout Without its first mode.
local function unbatched(layout)
  return layout:with_inner(algebra.make_layout(table.unpack(dynamic_layout.modes(layout), 2)))
end

---@param problem lunatile.FusionProblem
---@return lunatile.MatrixFormula?
---@return string? why
local function as_matrices(problem)
  local why, formula = objection(problem), problem.formula
  if why then
    return nil, why
  end
  local groups, sizes, reduces = groups_of(problem.parts.products[1].product), {}, {}
  local is_mixed = false
  for i, axes in ipairs(groups) do
    local count = 0
    sizes[i] = 1
    for _, axis in ipairs(axes) do
      sizes[i], count = sizes[i] * formula.sizes[axis], count + (formula.reduced[axis] and 1 or 0)
    end
    reduces[i] = count > 0
    for _, axis in ipairs(axes) do
      is_mixed = is_mixed
        or formula.sizes[axis] ~= 1 and (formula.reduced[axis] or false) ~= reduces[i]
    end
  end
  if is_mixed or reduces[1] or reduces[2] and reduces[3] then
    return nil, "only the whole of a product's rows, or of its columns, can be reduced"
  end
  local is_swapped = reduces[2]
  if is_swapped then
    groups[2], groups[3], sizes[2], sizes[3] = groups[3], groups[2], sizes[3], sizes[2]
  end

  local function regrouped(layout)
    local old = dynamic_layout.modes(layout)
    local modes = tables.map(groups, function(axes)
      local varies, parts = false, {}
      for i, axis in ipairs(axes) do
        varies = varies or old[axis]:size() ~= 1
        parts[i] = old[axis]:size() == 1 and algebra.layout(formula.sizes[axis], 0) or old[axis]
      end
      return varies and algebra.make_layout(table.unpack(parts)):coalesce() or algebra.layout(1)
    end)
    modes[4] = old[#formula.sizes + 1]
    return layout:with_inner(algebra.make_layout(table.unpack(modes)))
  end
  local made = {}
  local function remade(operand, layout)
    local key = ("%s %s"):format(operand.name, layout)
    made[key] = made[key] or tables.merged(operand, { batched = layout, slot = operand.name,
      layout = unbatched(layout),
      name = made[operand] and ("%s_%d"):format(operand.name, made[operand]) or operand.name })
    made[operand] = (made[operand] or 0) + 1
    return made[key]
  end
  local copy = formulas.copier(function(term, copy)
    if term.product then
      local inputs = {}
      for i, name in ipairs { "a", "b" } do
        inputs[is_swapped and 3 - i or i] = remade(term.inputs[i],
          term.product.problem.grouped[name]:select_modes { 2, 0, 1 })
      end
      return tables.merged(term, { inputs = inputs })
    end
    if term.layout and formulas.varies(regrouped(term.layout), 1) then
      why = "coordinates may not run along a product's batch"
    end
    return (term.operand or term.layout) and tables.merged(term, tables.map(term, copy), {
      operand = term.operand and remade(term.operand, regrouped(term.operand.layout)),
      layout = term.layout and unbatched(regrouped(term.layout)) })
  end)
  local matrices = { sizes = { sizes[2], sizes[3] }, stores = tables.map(formula.stores, copy),
    reduced = { [2] = next(formula.reduced) and true or nil } }
  local parts = formulas.parts(matrices)
  local first = parts.products[1]
  return not why and { formula = matrices, batch = sizes[1], parts = parts, device = problem.device,
    products = parts.products, k = first.product.problem.k, type = first.inputs[1].type } or nil,
    why
end

---@type table<lunatile.FusionProblem, lunatile.MatrixFormula>
local known = setmetatable({}, { __mode = "k" })

---@param problem lunatile.FusionProblem
---@param config table
---@return lunatile.Steps
local function build(problem, config)
  local view = known[problem]
  local rows, columns, depth = table.unpack(config.tile)
  local pipeline, schedule = { stages = config.stages, overlap = config.overlap },
    schedules.of(view, config)

  ---All the products share one loop over k, unless one tile covers it.
  ---@param block lunatile.FusedBlock
  ---@param wanted lunatile.Term
  ---@return any
  local function multiply(block, wanted)
    local function product(term, step, sum)
      local function part(side, length)
        return block.arrays[term.inputs[side]]
          :local_tile({ length, depth }, { block.at[side], step }, { outside = 0 })
      end
      return lt.einsum("mk,nk->mn", part(1, rows), part(2, columns), { c = sum, out = sum,
        type = not sum and "f32" or nil, compute = term.product.problem.compute })
    end
    for _, term in ipairs(view.products) do
      block.known[term] = schedule.is_resident and product(term, 0)
        or lt.registers("f32", { rows, columns })
    end
    if not schedule.is_resident then
      for step in lt.steps(extent.ceil_div(view.k, depth), pipeline) do
        for _, term in ipairs(view.products) do
          product(term, step, block.known[term])
        end
      end
    end
    return block.known[wanted]
  end

  local names = {}
  for _, operand in ipairs(formulas.parts(view.formula).operands) do
    names[operand.name] = operand.slot
  end
  return { { script.plan(view.formula, { tile = { rows, columns }, batch = view.batch, folds = true,
    first = view.products[1], threads = schedule.is_in_shifts and 128 or nil,
    pipeline = schedule.is_resident and pipeline or nil,
    computers = { product = multiply } }, problem.device), names } }
end

---@type lunatile.Family
return {
  name = "fused_products",
  operation = "fusion",
  options = { "tile", "stages", "overlap" },
  handles = { extents = true },
  ---@param problem lunatile.FusionProblem
  ---@return boolean
  ---@return string?
  accepts = function(problem)
    local view, why = as_matrices(problem)
    known[problem] = view
    return view ~= nil, why
  end,
  configs = function(problem, fixed) return schedules.configs(known[problem], fixed) end,
  cost = function(problem, config) return schedules.cost(known[problem], config) end,
  build = build,
}

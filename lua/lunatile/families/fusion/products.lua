---fused_products: one or two matrix products and all that follows them, with any number of results
---and any reductions along one side of the matrix, as a kernel in Lua.
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local rates = require "lunatile.families.common.rates"
local script = require "lunatile.families.fusion.script"
local tables = require "lunatile.support.tables"
local lt = require("lunatile.kernel.trace.vocabulary").language

local algebra = core.algebra

local LAUNCH_SECONDS, MOST_DEPTH = 4e-6, 65536
local OPERAND_TYPES = tables.set "bf16 f16 e4m3 e5m2 f32"

---A formula over (batch, rows, columns), whose columns are what it reduces, if anything. Each
---product has `inputs` over (batch, rows, k) and (batch, columns, k).
---@class lunatile.MatrixFormula
---@field formula lunatile.Formula
---@field products lunatile.Term[]
---@field k lunatile.Size
---@field type string Of the first operand.

---The axes that make each of the batch, M and N, from the fastest.
---@param product lunatile.Product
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
      or core.compute_type(own.operands.out:type()) ~= "f32" or type(term.product.request[1]) ~= "string"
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
    elseif term.op == "store" and wide[term] and parts.loaded[term.operand] and next(problem.formula.reduced) then
      return "it is in place, and reduces too"
    end
  end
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
  for i, axes in ipairs(groups) do
    local count = 0
    sizes[i] = 1
    for _, axis in ipairs(axes) do
      sizes[i], count = sizes[i] * formula.sizes[axis], count + (formula.reduced[axis] and 1 or 0)
    end
    reduces[i] = count > 0
    for _, axis in ipairs(axes) do
      why = why or formula.sizes[axis] ~= 1 and (formula.reduced[axis] or false) ~= reduces[i]
    end
  end
  if why or reduces[1] or reduces[2] and reduces[3] then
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
    made[key] = made[key] or tables.merged(operand, { layout = layout, slot = operand.name,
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
    return (term.operand or term.layout) and tables.merged(term, tables.map(term, copy), {
      operand = term.operand and remade(term.operand, regrouped(term.operand.layout)),
      layout = term.layout and regrouped(term.layout) })
  end)
  local matrices = { sizes = sizes, reduced = { [3] = next(formula.reduced) and true or nil },
    stores = tables.map(formula.stores, copy) }
  local products = formulas.parts(matrices).products
  return { formula = matrices, products = products, k = products[1].product.problem.k,
    type = products[1].inputs[1].type }
end

---@type table<lunatile.FusionProblem, lunatile.MatrixFormula>
local known = setmetatable({}, { __mode = "k" })

---@param problem lunatile.FusionProblem
---@return table[]
local function configs(problem, fixed)
  local view = known[problem]
  local depth, list = 128 // (core.types[view.type].bits // 8), {}
  for _, tile in ipairs(view.type == "f32" and { { 64, 64 } } or
    { { 128, 256 // #view.products }, { 128, 128 // #view.products }, { 64, 64 } }) do
    list[#list + 1] = tables.merged({ tile = { tile[1], tile[2], depth },
      stages = rates.capability(problem.device) == 90 and 4 or 2 }, fixed)
  end
  return list
end

---@param problem lunatile.FusionProblem
---@param config table
---@return number?
---@return string?
local function cost(problem, config)
  if not check.are_within(config.tile, { 256, 256, 256 }) or not check.is_within(config.stages, 1, 64) then
    return nil, "tile must be {rows, columns, depth}, each up to 256, and stages from 1 to 64"
  end
  local view, device = known[problem], problem.device
  local batch, m, n = table.unpack(tables.map(view.formula.sizes, extent.high))
  local rows, columns, depth = table.unpack(config.tile)
  local card, across = rates.of(device), math.ceil(n / columns)
  local is_looped = next(view.formula.reduced) ~= nil
  local waves = math.ceil(batch * math.ceil(m / rows) * (is_looped and 1 or across) / device:info().sms)
  local rate = view.type == "f32" and rates.fma(device, "f32") / 2
    or card.mma.bf16 * (rates.capability(device) == 90 and 1.4 or 0.8)
  local steps = math.ceil(extent.high(view.k) / depth)
  local cycles = math.max(rows * columns * #view.products * depth / rate,
    (rows + columns * #view.products) * 128 / card.l2_bytes_per_cycle / 1.5) * steps
    + rows * columns * #problem.parts.terms / 256
  return LAUNCH_SECONDS + waves * (is_looped and across or 1) * cycles / card.clock_hz
end

---@param problem lunatile.FusionProblem
---@param config table
---@return lunatile.Steps
local function build(problem, config)
  local view = known[problem]
  local rows, columns, depth = table.unpack(config.tile)

  ---All the products share one loop over k.
  ---@param block lunatile.FusedBlock
  ---@param wanted lunatile.Term
  local function multiply(block, wanted)
    local sums = tables.map(view.products, function() return lt.registers("f32", { rows, columns }) end)
    for step in lt.steps(extent.ceil_div(view.k, depth), { stages = config.stages }) do
      for i, term in ipairs(view.products) do
        local function part(side, length)
          return block.arrays[term.inputs[side]]:slice(block.at[1])
            :local_tile({ length, depth }, { block.at[side + 1], step }, { outside = 0 })
        end
        lt.einsum("mk,nk->mn", part(1, rows), part(2, columns),
          { c = sums[i], out = sums[i], compute = term.product.problem.compute })
      end
    end
    for i, term in ipairs(view.products) do
      block.known[term] = sums[i]:reshape { 1, rows, columns }
    end
    return block.known[wanted]
  end

  local names = {}
  for _, operand in ipairs(formulas.parts(view.formula).operands) do
    names[operand.name] = operand.slot
  end
  return { { script.plan(view.formula, { tile = { 1, rows, columns }, folds = true,
    computers = { product = multiply } }, problem.device), names } }
end

---@type lunatile.Family
return {
  name = "fused_products",
  operation = "fusion",
  options = { "tile", "stages" },
  handles = { extents = true },
  accepts = function(problem)
    local view, why = as_matrices(problem)
    known[problem] = view
    return view ~= nil, why
  end,
  configs = configs,
  cost = cost,
  build = build,
}

---fused_epilogue: a product and what follows it elementwise, as the epilogue of a contraction.
local args = require "lunatile.support.args"
local Block = require "lunatile.families.fusion.block"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local effort = require "lunatile.families.fusion.effort"
local extent = require "lunatile.algebra.extent"
local plans = require "lunatile.plan"
local rates = require "lunatile.families.common.rates"
local specs = require "lunatile.tensor.spec"
local tables = require "lunatile.support.tables"

local MOST_SIDES = 16

---@param problem lunatile.FusionProblem
---@return lunatile.FusedOperand[]
local function sides_of(problem)
  return tables.map(problem.parts.terms,
    function(term) return term.op == "load" and term.operand end)
end

---@param problem lunatile.FusionProblem
---@return boolean
---@return string?
local function accepts(problem)
  local parts, stores = problem.parts, problem.formula.stores
  if #parts.products ~= 1 or stores[2] or stores[1][2] or next(problem.formula.reduced) then
    return false, "an epilogue has one product, one result and no reduction"
  end
  local product = parts.products[1].product
  local computed = core.compute_type(product.problem.operands.out:type())
  if product.request.family or product.request.config then
    return false, "the product names its own family or config"
  elseif core.types[computed].kind ~= "integer" and computed ~= product.problem.scalar_type then
    return false, "the product's type is not the one that it is summed in"
  end
  for _, term in ipairs(parts.terms) do
    if term.op == "coordinates" or term.op == "load" and term[1] or extent.is(term.value)
      or term.number and term.number.type == "i64" or term.op == "to" and term[1].op == "constant"
      or term.operand and core.types[term.operand.type].bits < 8 then
      return false, "an epilogue takes no index, extent, integer argument, fill or 4-bit tensor"
    end
  end
  return #sides_of(problem) <= MOST_SIDES, ("an epilogue has at most %d tensors"):format(MOST_SIDES)
end

---An operand over the whole of the product's result.
---@param operand lunatile.FusedOperand
---@param shape lunatile.Size[]
---@return lunatile.Spec
local function stretched(operand, shape)
  local modes = dynamic_layout.modes(operand.layout)
  for i, size in ipairs(shape) do
    modes[i] = modes[i]:size() == size and modes[i] or core.algebra.layout(size, 0)
  end
  return specs.new(operand.type, operand.layout:with_inner(shape[1]
    and core.algebra.make_layout(table.unpack(modes)) or core.algebra.layout(1)),
    { align = operand.align })
end

---@param problem lunatile.FusionProblem
---@return lunatile.Steps
local function build(problem)
  local term, store = problem.parts.products[1], problem.formula.stores[1]
  local product, sides, numbers = term.product, sides_of(problem), problem.parts.numbers
  local names = tables.merged(product.scalars, { out = "out", c = false })
  for i, name in ipairs(product.names) do
    names[name] = term.inputs[i].name
  end
  for i, side in ipairs(sides) do
    names["side" .. i] = side.name
  end
  local inputs, type = args.joined(sides, numbers), product.problem.operands.out:type()
  local function body(sum, ...)
    local given, arrays = { ... }, {}
    for i, input in ipairs(inputs) do
      arrays[input] = given[i]
    end
    return Block.new { tile = {}, arrays = arrays, known = {}, computers = {
      product = function() return Block.typed(sum, { op = "product", type = type }) end,
      load = function(_, own) return arrays[own.operand] end,
    } }:tiled(store[1], store.operand.type)
  end
  local request = tables.merged(product.request, { out = stretched(store.operand, product.shape),
    epilogue = { body = body,
      tensors = tables.map(sides, function(side) return stretched(side, product.shape) end),
      numbers = tables.map(numbers, function(number) return number.type end) } })
  request.type = nil
  local plan = plans.plan(request)
  local choice = descriptions.of(plan).notes.candidates[1]
  return { { plan, names }, notes = { "the product is by " .. choice.family } }
end

---@type lunatile.Family
return {
  name = "fused_epilogue",
  operation = "fusion",
  options = {},
  handles = { extents = true },
  accepts = accepts,
  configs = function() return { {} } end,
  ---@param problem lunatile.FusionProblem
  ---@return number?
  ---@return string?
  cost = function(problem)
    local candidate, bytes = problem.parts.products[1].product.candidate(), 0
    for _, side in ipairs(sides_of(problem)) do
      bytes = bytes + core.types[side.type].bits / 8 * extent.high(side.layout:size())
    end
    local device, elements = problem.device:info(), 1.0
    if not candidate.estimate_s or device.kind == "cpu" then
      return candidate.estimate_s, candidate.refusal
    end
    for _, size in ipairs(problem.formula.sizes) do
      elements = elements * extent.high(size)
    end
    local card = rates.of(problem.device)
    return candidate.estimate_s + bytes / card.memory_bytes_per_second
      + elements * effort.cycles(problem.parts.terms) / device.sms / card.clock_hz
  end,
  build = build,
}

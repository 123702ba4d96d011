---The options of a contraction that follow its sum: side tensors, `activation` and `epilogue`.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local grouping = require "lunatile.plan.grouping"
local lazy = require "lunatile.support.lazy"
local operations = require "lunatile.plan.operation"
local products = require "lunatile.tensor.products"
local tables = require "lunatile.support.tables"
local tracer = lazy "lunatile.kernel.epilogue"

local M = {}

---@class lunatile.Epilogue
---@field body function Takes the element, then one of each tensor, then the numbers.
---@field tensors lunatile.Operand[]? With out's extents.
---@field numbers (string|number)[]? "f64" or "i64", or a default of that kind.

M.SCALES = { "scale_a", "scale_b" }

---The options that are tensors with out's coordinates.
M.SIDE_TENSORS = args.joined(M.SCALES, { "bias" })

local MOST_SIDES, MOST_NUMBERS = 16, 64
local NUMBER_TYPES = { integer = "i64", float = "f64" }

local check_fields =
  args.fields("epilogue", { body = "function", tensors = "table?", numbers = "table?" })

---@param given any A request's `epilogue`.
---@param key "tensors"|"numbers"
---@param most integer
---@return any[]
local function list_of(given, key, most)
  local list = given ~= nil and check.list(check_fields(given)[key], "epilogue: " .. key) or {}
  if #list > most then
    args.fail("epilogue: it may have at most %d %s, not %d", most, key, #list)
  end
  return list
end

---@param request table
---@return any[] tensors Those of its `epilogue`, whose slots are side1, side2 and so on.
function M.tensors(request) return list_of(request.epilogue, "tensors", MOST_SIDES) end

---@param type string
---@param what string
---@return string type
function M.check_type(type, what)
  args.expect(core.types[check.element_type(type, what)].bits >= 8, type,
    "epilogue: the type of " .. what, "of 8 bits or more")
  return type
end

---Groups a tensor of the `epilogue` as out is grouped.
---@param problem lunatile.Problem
---@param name string
---@param side lunatile.Spec
---@param out lunatile.Layout|lunatile.Composed
function M.group_side(problem, name, side, out)
  M.check_type(side:type(), name)
  if not operations.same_extents(side:layout(), out) then
    args.fail("epilogue: %s must have the extents of out, %s, but has %s; to broadcast a mode, "
      .. "give it a stride of 0", name, out, side:layout())
  end
  problem.indices[name] = problem.indices.out
  problem.grouped[name] = grouping.regroup(problem, name, side:layout())
end

---Whether the result is anything but alpha * sum + beta * c.
---@param problem table
---@return boolean
function M.is_fused(problem) return problem.trace_epilogue ~= nil end

---Whether a function in Lua follows the sum.
---@param problem lunatile.Problem
---@return boolean
function M.has_function(problem)
  return (problem.epilogue or problem.activation or {}).traced ~= nil
end

---Sets the problem's `sides`, `numbers`, `activation`, `epilogue` and `trace_epilogue`. A function
---stands there as a digest of its trace, which is what records are keyed by.
---@param problem lunatile.Problem With its operands.
---@param activation string|function|nil
---@param epilogue lunatile.Epilogue?
function M.attach(problem, activation, epilogue)
  local sides =
    tables.map(M.SIDE_TENSORS, function(name) return problem.operands[name] and name end)
  local built_in, numbers = #sides, {}
  for i in ipairs(list_of(epilogue, "tensors", MOST_SIDES)) do
    sides[#sides + 1] = "side" .. i
  end
  local inputs = tables.map(sides,
    function(name) return { name = name, type = problem.operands[name]:type() } end)
  for i, given in ipairs(list_of(epilogue, "numbers", MOST_NUMBERS)) do
    local type = NUMBER_TYPES[math.type(given)] or given
    args.expect(type == "f64" or type == "i64", given, ("epilogue: numbers[%d]"):format(i),
      '"f64", "i64" or a number')
    numbers[i] = { name = "number" .. i, type = type, default = math.type(given) and given }
    inputs[#inputs + 1] = { name = numbers[i].name, type = type, weak = true }
  end
  problem.sides, problem.numbers = sides, numbers
  if not (sides[1] or activation or epilogue) then
    return
  end

  local traces, request = {}, {
    scalar_type = problem.scalar_type, out_type = problem.operands.out:type(), inputs = inputs,
    activation = activation, body = epilogue and epilogue.body, body_inputs = #inputs - built_in,
  }
  function problem.trace_epilogue(on_cpu)
    traces[on_cpu] = traces[on_cpu] or tracer.trace(request, on_cpu)
    return traces[on_cpu]
  end
  local function traced() return { traced = core.digest(problem.trace_epilogue(false).cuda) } end
  problem.activation = type(activation) == "function" and traced()
    or activation and { [products.ACTIVATIONS[activation] and "name" or "cuda"] = activation }
  problem.epilogue = epilogue and traced()
end

---The slots of an `epilogue`. A tensor that is laid out as out is may be the very same view, since
---each of its elements is read only for the result in the same place.
---@param problem lunatile.Problem
---@param specs table<string, lunatile.Spec>
---@return lunatile.Slot[]
function M.slots(problem, specs)
  local operation, out = operations.of(problem), specs.out
  return args.joined(tables.map(problem.sides or {}, function(name)
    local slot = not operation.kinds[name] and operations.tensor_slot(operation, name, specs[name])
    if slot and slot.type == out:type() and slot.layout == out:layout() then
      slot.same_as = "out"
    end
    return slot
  end), args.copy(problem.numbers or {}, 2))
end

return M

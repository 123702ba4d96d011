---Traces a contraction's epilogue into one function of scalars: steps for the CPU's reference, and
---CUDA for the kernels that include fused.cuh.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local definition = require "lunatile.kernel.trace.epilogue"
local elementwise = require "lunatile.kernel.trace.elementwise"
local fuse = require "lunatile.kernel.ir.fuse"
local packing = require "lunatile.support.packing"
local programs = require "lunatile.kernel.ir.program"
local recorder = require "lunatile.kernel.trace.recorder"
local tables = require "lunatile.support.tables"
local tiles = require "lunatile.kernel.trace.tile"
local trace = require "lunatile.kernel.trace"

local types = core.types

local M = {}

---@class lunatile.EpilogueRequest
---@field scalar_type string
---@field out_type string
---@field inputs {name: string, type: string, weak: boolean?}[] The side tensors, then the numbers.
---@field activation string|function|nil
---@field body function?
---@field body_inputs integer How many of the last inputs it takes.

---Its inputs are sum, alpha, beta and c, and then the request's. If the scalar type is i64, the sum
---comes with alpha, c and the bias applied, since that takes more than 64 bits.
---@class lunatile.TracedEpilogue
---@field steps table[] Each has a `type`, and an `input`, a `value` or an `operation` on others.
---@field cuda string Defines fused_finish. Its result is yet to be converted to out's type.
---@field type string Of that result.

---The CPU computes what is built in as it sums, in double.
---@param request lunatile.EpilogueRequest
---@param on_cpu boolean
---@return {name: string, type: string, weak: boolean?}[]
local function inputs_of(request, on_cpu)
  local scalar = request.scalar_type
  local type = on_cpu and scalar ~= "i64" and core.promote(scalar, "f64") or scalar
  return args.joined(tables.map({ "sum", "alpha", "beta", "c" },
    function(name) return { name = name, type = type } end), request.inputs)
end

---@param request lunatile.EpilogueRequest
---@param inputs {name: string, type: string, weak: boolean?}[]
---@return lunatile.Instruction result
local function record(request, inputs)
  local given, scalar = {}, request.scalar_type
  for i, input in ipairs(inputs) do
    given[i] = tiles.of_value(
      recorder.emit { op = "number", type = input.type, shape = {}, param = input, input = i })
    given[i].weak, given[i].is_used = input.weak, true
  end
  local x, terms = given[1], {}
  for i = 2, #inputs - request.body_inputs do
    terms[inputs[i].name] = elementwise.to(given[i], x.type)
  end
  x = scalar == "i64" and x or definition.linear(x, terms, "einsum")
  x = type(request.activation) == "function" and elementwise.to(x, scalar) or x
  x = definition.activate(x, request.activation)
  if not request.body then
    return tiles.value(x, x.type)
  end
  local result = tiles.value(definition.call(request.body, "epilogue", elementwise.to(x, scalar),
    table.unpack(given, #given - request.body_inputs + 1)), request.out_type)
  -- A store rounds floats too, and two at a time.
  local stores_round = result.operation == "convert" and types[result[1].type].kind == "float"
    and result.type ~= "bool" and result.type ~= "e8m0"
  return stores_round and result[1] or result
end

local ELEMENTWISE = tables.set "number constant map cuda"

---Keeps what the result needs, with multiplies and adds fused as in any kernel.
---@param program lunatile.Program
---@param result lunatile.Instruction
local function finish(program, result)
  local uses = { [result] = 1 }
  for i = #program.body, 1, -1 do
    local it = program.body[i]
    if it.op == "check" then
      programs.fail(it, "an epilogue cannot raise an error at launch, such as \"%s\"", it.message)
    elseif not it.type or uses[it] and (it.shape[1] or not ELEMENTWISE[it.op]) then
      programs.fail(it, "an epilogue may only compute an element from its arguments")
    end
    for _, operand in ipairs(uses[it] and it or {}) do
      uses[operand] = (uses[operand] or 0) + 1
    end
  end
  program.body = tables.map(program.body, function(it) return uses[it] and it end)
  fuse.run(program, uses)
  if #program.body > core.most_epilogue_steps then
    args.fail("an epilogue may have at most %d operations, not %d", core.most_epilogue_steps,
      #program.body)
  end
end

---The kernels that call an epilogue let the compiler fuse, which it never does with these.
local UNFUSED = {
  f32 = { add = "__fadd_rn($1, $2)", subtract = "__fsub_rn($1, $2)" },
  f64 = { add = "__dadd_rn($1, $2)", subtract = "__dsub_rn($1, $2)" },
}

---Unlike lnt::convert, it spends nothing on the bits of a NaN.
local WIDEN, HALVES = "lnt::detail::widen($1)", tables.set "bf16 f16"

---@param it lunatile.Instruction
---@param places table<lunatile.Instruction, integer>
---@return string
local function expression_of(it, places)
  if it.op == "number" then
    return it.param.name
  elseif it.op == "constant" then
    return core.literal_cuda(it.type, it.value)
  end
  local template = it.expression
    and ("static_cast<%s>(%s)"):format(packing.cuda_type(it.type), it.expression)
    or it.operation == "convert" and it.type == "f32" and HALVES[it[1].type] and WIDEN
    or (UNFUSED[it.type] or {})[it.operation]
    or core.operation_cuda(it.operation, it[#it].type, it.type)
  return (template:gsub("%$(%d+)", function(i) return "v" .. places[it[tonumber(i)]] end))
end

local FUNCTION = [[
#include "lunatile/values.cuh"
%s
__device__ __forceinline__ auto fused_finish(%s) {
%s
  return v%d;
}]]

---@param request lunatile.EpilogueRequest
---@param on_cpu boolean
---@return lunatile.TracedEpilogue
function M.trace(request, on_cpu)
  local inputs = inputs_of(request, on_cpu)
  local program, result = trace.within(function() return record(request, inputs) end, on_cpu)
  finish(program, result)
  local places, steps, lines, definitions = {}, {}, {}, {}
  for i, it in ipairs(program.body) do
    places[it], steps[i] = i, tables.map(it, function(operand) return places[operand] end)
    steps[i].type, steps[i].input, steps[i].value, steps[i].operation =
      it.type, it.input, it.value, it.operation
    lines[i] =
      ("  const %s v%d = %s;"):format(packing.cuda_type(it.type), i, expression_of(it, places))
    if it.definitions and not definitions[it.definitions] then
      definitions[#definitions + 1], definitions[it.definitions] = it.definitions, true
    end
  end
  local parameters = tables.map(inputs,
    function(input) return packing.cuda_type(input.type) .. " " .. input.name end)
  return {
    steps = steps, type = result.type,
    cuda = FUNCTION:format(table.concat(definitions, "\n"), table.concat(parameters, ", "),
      table.concat(lines, "\n"), #steps),
  }
end

return M

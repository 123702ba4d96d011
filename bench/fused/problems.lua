---The cases of bench/fused.tsv, for the suite and for any script:
---
---    local case = require "bench.fused.problems".read(".").softmax_77
---    print(case.fn:plan(case:specs { device = dev }):explain())
---    local arguments = case:arguments(dev)
---    print(case:check(arguments, { case.fn(table.unpack(arguments)) }))
local lt = require "lunatile"
local cases = require "bench.cases"
local check = require "bench.fused.check"
local functions = require "bench.fused.functions"
local references = require "bench.fused.references"

local M = {}

---The numbers that follow a function's tensors.
local NUMBERS = { adamw = { 1e-3, 10 }, adamw_in_place = { 1e-3, 10 } }
---The arguments that stand for its results.
local WRITTEN = { adamw_in_place = { 1, 3, 4 } }
---The mode of the first operand that its indices pick from.
local INDEXED = { cross_entropy = 2, embed = 1 }

---@class bench.Operand
---@field type string
---@field shape integer[]
---@field data string? "positive", "indices" or "repeated" rows, in place of standard normal values.

---@class bench.FusedCase
---@field name string
---@field group string
---@field line string
---@field definition string The name of its function and its reference.
---@field operands bench.Operand[]
---@field floor number|false In seconds, as are the next two.
---@field eager number|false
---@field compiled number|false
---@field fn any What lt.fn makes of the function.
local Case = {}
Case.__index = Case

---@type bench.Reader
local function operand(text)
  local type, sizes, data = text:match "^(%w+) ([%dx]+) ?(%a*)$"
  local shape = type and cases.list(cases.integer(1))((sizes:gsub("x", ",")))
  return shape and { type = type, shape = shape, data = data } or nil, "a type and a shape"
end

---@type bench.Reader
local function microseconds(text)
  return text ~= "-" and tonumber(text) and tonumber(text) * 1e-6 or false
end

local columns = {
  { "name", cases.text }, { "group", cases.one_of("memory", "product", "untuned") },
  { "definition", cases.text }, { "operands", cases.list(operand) }, { "floor", microseconds },
  { "eager", microseconds }, { "compiled", microseconds },
}

---@param case table With a definition and operands.
---@return bench.FusedCase
function M.new(case)
  local body = functions[case.definition] or error("no function is called " .. case.definition, 0)
  case.fn = lt.fn(body)
  return setmetatable(case, Case)
end

---@param root string The project's.
---@return table<integer|string, bench.FusedCase> cases In order, and by name.
function M.read(root)
  local all = cases.read(root .. "/bench/fused.tsv", columns)
  for _, case in ipairs(all) do
    all[case.name] = M.new(case)
  end
  return all
end

---A value for each operand, and then the numbers.
---@param make fun(operand: bench.Operand, i: integer): any
---@return any[]
function Case:each(make)
  local list, numbers = {}, NUMBERS[self.definition] or {}
  for i, one in ipairs(self.operands) do
    list[i] = make(one, i)
  end
  return table.move(numbers, 1, #numbers, #list + 1, list)
end

---The arguments of `fn:plan`, with specs for tensors.
---@param options table
---@return any ...
function Case:specs(options)
  local list = self:each(function(one) return lt.spec(one.type, lt.row_major(one.shape)) end)
  table.insert(list, options)
  return table.unpack(list)
end

---New arguments, whose values depend only on the seed.
---@param dev lunatile.Device
---@param seed integer?
---@return any[]
function Case:arguments(dev, seed)
  return self:each(function(one, i)
    local stream = 8 * (seed or 1) + i
    if one.data == "indices" then
      local indices, bound = {}, self.operands[1].shape[INDEXED[self.definition]]
      for j = 1, one.shape[1] do
        stream = stream * 6364136223846793005 + 1442695040888963407
        indices[j] = (stream >> 33) % bound
      end
      return dev:from_table(one.type, indices)
    end
    local tensor = dev:tensor(one.type, lt.row_major(one.shape), { zero = false })
    local flat <close> = tensor:view(lt.layout(tensor:layout():size()))
    flat:randn(stream)
    if one.data == "positive" then
      local magnitudes <close> = lt.abs(flat)
      lt.copy(flat, magnitudes)
    elseif one.data == "repeated" then
      local row <close> = dev:tensor(one.type, lt.layout(one.shape[2])):randn(stream)
      local rows <close> = row:view(lt.layout(one.shape, { 0, 1 }))
      lt.copy(tensor, rows)
    end
    return tensor
  end)
end

---The arguments that the function writes.
---@param arguments any[]
---@return lunatile.Tensor[]
function Case:written(arguments)
  local list = {}
  for i, place in ipairs(WRITTEN[self.definition] or {}) do
    list[i] = arguments[place]
  end
  return list
end

---Raises if the results are wrong.
---@param arguments any[] As they were before the call.
---@param results lunatile.Tensor[] Or the arguments that it wrote.
---@param most_samples integer?
---@return number error
function Case:check(arguments, results, most_samples)
  return check(references[self.definition], arguments, results, most_samples)
end

return M

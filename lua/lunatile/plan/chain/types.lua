---The types of a chain's result and of its partial results.
local core = require "lunatile.core"
local products = require "lunatile.tensor.products"
local spec_of = require("lunatile.tensor.operands").spec_of

local M = {}

---@param type string
---@return boolean
local function is_integer(type) return core.types[type].kind == "integer" end

---@param request table
---@param key string
---@return string?
local function type_of(request, key)
  return request[key] ~= nil and spec_of(request[key], "einsum: " .. key):type() or nil
end

---The rules of a pair, for any number of operands.
---@param request table
---@param inputs {spec: lunatile.Spec}[]
---@return string result The type of out, unless the request says otherwise.
---@return "i64"|"f32"|"f64" precision The scalar type, or that of its parts if it is complex.
function M.read(request, inputs)
  local types, scalar = {}, "f32"
  for i, input in ipairs(inputs) do
    types[i], scalar = input.spec:type(), core.promote(scalar, input.spec:type())
  end
  local result = products.result_type(types)
  local of_integers, bias = is_integer(result), type_of(request, "bias")
  local exact = of_integers and not products.MAKES_FRACTIONS[request.activation]
    and (not bias or is_integer(bias))
  result = of_integers and not exact and "f64" or result

  local out = type_of(request, "out") or core.types[request.type] and request.type or result
  for _, type in ipairs { out, type_of(request, "c") or out, bias } do
    scalar, exact = core.promote(scalar, type), exact and is_integer(type)
  end
  local single = not of_integers and (scalar == "f32" or scalar == "c64")
  return result, exact and "i64" or single and "f32" or "f64"
end

---The product of two real terms is real, even in a complex chain. Of the types that `compute`
---permits, only bf16 has the range of f32.
---@param a string
---@param b string
---@param precision string
---@param compute string?
---@return string
function M.partial(a, b, precision, compute)
  if core.types[core.promote(a, b)].kind == "complex" then
    return core.promote(precision, "c64")
  end
  return precision == "f32" and compute == "bf16" and compute or precision
end

---What a pair may round its inputs to when one is a partial result: tf32 has f16's digits.
---@param compute string?
---@return string?
function M.compute_for_partial(compute)
  return compute == "f16" and "tf32" or compute
end

return M

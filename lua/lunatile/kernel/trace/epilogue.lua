---What follows the sum of a product, on tiles and on tensors alike:
---
---    activation(alpha * scale_a * scale_b * sum + beta * c + bias)
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local elementwise = require "lunatile.kernel.trace.elementwise"
local escapes = require "lunatile.kernel.trace.escapes"
local handles = require "lunatile.kernel.trace.handles"
local index = require "lunatile.kernel.ir.index"
local products = require "lunatile.tensor.products"
local programs = require "lunatile.kernel.ir.program"
local shapes = require "lunatile.kernel.trace.shapes"
local tiles = require "lunatile.kernel.trace.tile"

local apply = elementwise.apply

local M = {}

---@param value any
---@param factor any
---@return any
local function scaled(value, factor)
  if factor == nil or factor == 1 then
    return value
  end
  return (value == nil or value == 1) and factor or apply("multiply", value, factor)
end

---All but the activation.
---@param sum lunatile.Tile
---@param terms table Tiles or numbers, by their options' names. Any may be absent.
---@param name string For messages.
---@return lunatile.Tile
function M.linear(sum, terms, name)
  local function widened(key)
    local tile = terms[key] ~= nil and tiles.read(terms[key], name .. ": " .. key) or nil
    return tile and elementwise.to(tile, (elementwise.common_type({ tile, sum }, name)))
  end
  local result = scaled(sum, scaled(scaled(terms.alpha, widened "scale_a"), widened "scale_b"))
  if terms.c ~= nil and terms.beta ~= 0 then
    local c = widened "c" --[[@as lunatile.Tile]]
    result = apply("add", result, scaled(c, terms.beta))
    if c.value and c.value.is_product and shapes.same(c.shape, sum.shape)
      and not (c.at and programs.is_broadcast(c.shape, index.uses(c.at))) then
      result.value.continues = true
    end
  end
  result = terms.bias ~= nil and apply("add", result, terms.bias) or result
  if not shapes.same(result.shape, sum.shape) then
    args.fail("%s: c, bias, alpha and beta must broadcast to the result's shape %s, not to %s",
      name, shapes.text(sum.shape), shapes.text(result.shape))
  end
  return result
end

---Calls a function of the script's on the elements of x.
---@param body function
---@param what string
---@param x lunatile.Tile
---@param ... lunatile.Tile
---@return lunatile.Tile
function M.call(body, what, x, ...)
  local result = handles.callback(body, x, ...)
  args.expect(result ~= nil, result, what .. ": the function's result", "a tile or a number")
  result = tiles.read(result, what)
  if not shapes.same(shapes.broadcast(result.shape, x.shape, what), x.shape) then
    args.fail("%s: the function gives the shape %s, not %s", what, shapes.text(result.shape),
      shapes.text(x.shape))
  end
  return tiles.stretched(result, x.shape)
end

local EXPRESSION = [[
__device__ __forceinline__ lnt::%s %s(lnt::%s x) {
  return
#line 1 "activation"
%s
  ;
}]]

---@param x lunatile.Tile
---@param activation string|function|nil
---@return lunatile.Tile result Of x's type.
function M.activate(x, activation)
  local body = products.ACTIVATIONS[activation] or activation
  if type(body) == "string" then
    local name = "lnt_activation_" .. core.digest(body)
    return escapes.cuda { name .. "($1)", x,
      definitions = EXPRESSION:format(x.type, name, x.type, body) }
  end
  return body and elementwise.to(M.call(body, "activation", x), x.type) or x
end

return M

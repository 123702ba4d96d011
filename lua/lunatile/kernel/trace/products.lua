---Einsums of tiles: their options, their types and what follows the sum.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local elementwise = require "lunatile.kernel.trace.elementwise"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.trace.memory"
local products = require "lunatile.tensor.products"
local programs = require "lunatile.kernel.ir.program"
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"
local terms = require "lunatile.kernel.trace.terms"
local tiles = require "lunatile.kernel.trace.tile"

local apply, types = elementwise.apply, core.types

local M = {}

---@param operands lunatile.Tile[]
---@param options table
---@param depth number At least the number of terms in each sum.
---@return string result As docs/einsum.md has it.
---@return string sum
local function types_of(operands, options, depth)
  local result = products.result_type(tables.map(operands, function(tile) return tile.type end))
  local sum = core.compute_type(result)
  if sum == "i32" and depth * 255 * 255 >= 0x1p31 then
    sum = "i64"
  end
  for _, key in ipairs(types[sum].kind ~= "integer" and { "c", "out" } or {}) do
    local type = tiles.is(options[key]) and options[key].type or options.type
    sum = (type == "f64" or type == "c128") and core.promote(sum, "f64") or sum
  end
  return result, sum
end

local ACTIVATIONS = tables.set "relu gelu silu"
local COMPUTE = tables.set "tf32 bf16 f16"

---Integers are scaled and added to in 64 bits, so that only the result saturates.
---@param sum lunatile.Tile Of integers.
---@param type string The result's, were there no bias or activation.
---@param options table
---@return lunatile.Tile sum
---@return string type
local function widened(sum, type, options)
  local function is_inexact(key)
    return options[key] ~= nil and types[tiles.read(options[key], key).type].kind ~= "integer"
  end
  if is_inexact "bias" or options.activation and options.activation ~= "relu" then
    return elementwise.to(sum, "f64"), type == "i64" and "f64" or "f32"
  elseif is_inexact "c" or is_inexact "alpha" or is_inexact "beta" then
    return elementwise.to(sum, "f64"), type
  end
  return (options.c or options.alpha or options.bias) and elementwise.to(sum, "i64") or sum, type
end

---alpha * sum + beta * c + bias, and then the activation.
---@param sum lunatile.Tile
---@param options table
---@param name string
---@return lunatile.Tile
local function epilogue(sum, options, name)
  local function scaled(tile, factor)
    return (factor == nil or factor == 1) and tile or apply("multiply", tile, factor)
  end
  local result = scaled(sum, options.alpha)
  if options.c ~= nil and options.beta ~= 0 then
    local c = tiles.read(options.c, name .. ": c")
    c = elementwise.to(c, (elementwise.common_type({ c, sum }, name)))
    result = apply("add", result, scaled(c, options.beta))
    if c.value and c.value.is_product and shapes.same(c.shape, sum.shape)
      and not (c.at and programs.is_broadcast(c.shape, index.uses(c.at))) then
      result.value.continues = true
    end
  end
  result = options.bias ~= nil and apply("add", result, options.bias) or result
  if not shapes.same(result.shape, sum.shape) then
    args.fail("%s: c, bias, alpha and beta must broadcast to the result's shape %s, not to %s",
      name, shapes.text(sum.shape), shapes.text(result.shape))
  end
  return options.activation and apply(options.activation, result) or result
end

local KEYS = { "c", "out", "by", "alpha", "beta", "type", "bias", "activation", "compute" }
local CHECKS = { einsum = args.options("einsum in a kernel", KEYS),
  matmul = args.options("matmul in a kernel", KEYS) }

---@param given any
---@param name string
---@return table
local function read_options(given, name)
  local options = CHECKS[name](given)
  args.expect(options.by == nil or args.class(options.by) == "TiledMma", options.by, name .. ": by",
    "a tiled MMA")
  args.expect(options.activation == nil or ACTIVATIONS[options.activation], options.activation,
    name .. ": in a kernel, activation", '"relu", "gelu" or "silu"')
  args.expect(options.compute == nil or COMPUTE[options.compute], options.compute,
    name .. ": compute", '"tf32", "bf16" or "f16"')
  args.expect(options.c ~= nil or options.beta == nil or options.beta == 0, options.beta,
    name .. ": with no c, beta", "0")
  local out = options.out ~= nil and memory.destination(options.out, name .. ": out")
  if options.type ~= nil and check.element_type(options.type, name .. ": type") and out
    and out.type ~= options.type then
    args.fail("%s: type is %s, but out is %s", name, options.type, out.type)
  end
  return options
end

---@param result lunatile.Tile
---@param type string As docs/einsum.md has it.
---@param options table
---@param name string
---@return lunatile.Tile
local function deliver(result, type, options, name)
  local out = options.out
  if out then
    if not shapes.same(out.shape, result.shape) and (result.shape[1] or shapes.size(out.shape) ~= 1)
    then
      args.fail("%s: the result has the shape %s, but out has %s", name, shapes.text(result.shape),
        shapes.text(out.shape))
    end
    return memory.store(out, result, name)
  elseif not options.type and result.type == core.compute_type(type) then
    result = tiles.snapshot(result)
    result.type = type
    return result
  end
  return elementwise.to(result, options.type or type)
end

---@param name string
---@param text string
---@param operands lunatile.Tile[]
---@param given any The options.
---@return lunatile.Tile
local function run(name, text, operands, given)
  local options, layouts = read_options(given, name), {}
  for i, tile in ipairs(operands) do
    shapes.check_tile(tile.shape)
    if tile.type == "bool" or tile.type == "u64" then
      args.fail("%s is not defined on %s: convert it with :to", name, tile.type)
    end
    operands[i] = tile.weak and elementwise.to(tile, elementwise.default_type(tile)) or tile
    layouts[i] = core.algebra.layout(tile.shape[1] and tile.shape or 1)
  end
  args.expect(not options.by or operands[2], options.by, name .. ": with one operand, by", "nil")
  local inputs, depth = core.einsum_terms(text, table.unpack(layouts)), 1.0
  local output, extents, out = inputs.output, inputs.extents, options.out
  for letter in terms.filtered(table.concat(inputs), output, false):gmatch "." do
    depth = depth * extents[letter]
  end
  local type, sum = types_of(operands, options, depth)
  local einsum = { extents = extents, sum = sum, by = options.by, compute = options.compute }
  local adds = out and options.c == out and not out.at and out.array.space == "registers"
    and out.type == sum and (options.alpha or 1) == 1 and (options.beta or 1) == 1
    and not options.bias and not options.activation

  ---@type lunatile.EinsumTerm?
  local term = terms.summed({ tile = operands[1], letters = inputs[1] },
    output .. table.concat(inputs, "", 2), einsum)
  for i = 2, #operands do
    ---@cast term -nil
    term = terms.contract(term, { tile = operands[i], letters = inputs[i] },
      output .. table.concat(inputs, "", i + 1), einsum,
      i == #operands and adds and out.array or nil)
  end
  if not term then
    return out
  end
  local result = terms.aligned(term, output, extents)
  if term.tile == operands[1] then -- Nothing is summed.
    type, result = result.type, elementwise.to(result, sum)
  end
  if types[sum].kind == "integer" then
    result, type = widened(result, type, options)
  end
  result = deliver(epilogue(result, options, name), type, options, name)
  if result.value and operands[2] then
    result.value.is_product = true
  end
  if options.c and not out then
    result.if_unused = name .. ": the result is never used, and c is only read: to add to it, "
      .. "give it as `out` too"
  end
  return result
end

---@param text any
---@param ... any The operands, and then any options.
---@return lunatile.Tile
function M.einsum(text, ...)
  args.expect(type(text) == "string", text, "einsum: in a kernel, the first argument", "a string")
  local operands, count, options = { ... }, select("#", ...), nil
  local last = operands[count]
  if count > 1 and (last == nil or shapes.is_plain(last)) then
    options, operands[count], count = last, nil, count - 1
  end
  for i = 1, math.max(count, 1) do
    operands[i] = tiles.read(operands[i], "einsum")
  end
  return run("einsum", text, operands, options)
end

---@param a any
---@param b any
---@param options any
---@return lunatile.Tile
function M.matmul(a, b, options)
  a, b = tiles.read(a, "matmul"), tiles.read(b, "matmul")
  if tiles.is(options) then
    args.fail "matmul takes two tiles: to add to a third, give it as {c = sum, out = sum}"
  end
  if not a.shape[1] or a.shape[#a.shape] ~= b.shape[math.max(#b.shape - 1, 1)] then
    args.fail("matmul: the shapes %s and %s have no summed mode in common", shapes.text(a.shape),
      shapes.text(b.shape))
  end
  return run("matmul", products.matmul_text(#a.shape, #b.shape), { a, b }, options)
end

return M

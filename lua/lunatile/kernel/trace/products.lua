---Einsums of tiles: their options, their types and what follows the sum.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local elementwise = require "lunatile.kernel.trace.elementwise"
local epilogue = require "lunatile.kernel.trace.epilogue"
local memory = require "lunatile.kernel.trace.memory"
local products = require "lunatile.tensor.products"
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"
local terms = require "lunatile.kernel.trace.terms"
local tiles = require "lunatile.kernel.trace.tile"

local types = core.types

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
  if options.scale_a ~= nil or options.scale_b ~= nil then
    type = type == "i64" and "f64" or "f32"
    return elementwise.to(sum, type), type
  elseif is_inexact "bias" or products.MAKES_FRACTIONS[options.activation] then
    return elementwise.to(sum, "f64"), type == "i64" and "f64" or "f32"
  elseif is_inexact "c" or is_inexact "alpha" or is_inexact "beta" then
    return elementwise.to(sum, "f64"), type
  end
  return (options.c or options.alpha or options.bias or (options.activation or "relu") ~= "relu")
    and elementwise.to(sum, "i64") or sum, type
end

---A scale of lower rank than the result faces only those of its modes that the scale's input has.
---@param given any
---@param input string? Its letters.
---@param einsum {output: string, extents: table<string, integer>}
---@param what string
---@return lunatile.Tile?
local function facing(given, input, einsum, what)
  local scale = given ~= nil and tiles.read(given, what) or nil
  if not scale or #scale.shape >= #einsum.output or shapes.size(scale.shape) == 1 then
    return scale
  end
  local letters = terms.filtered(einsum.output, input or "", true):sub(-#scale.shape)
  for i, size in ipairs(scale.shape) do
    if #letters < #scale.shape or size ~= 1 and size ~= einsum.extents[letters:sub(i, i)] then
      args.fail("%s has the shape %s, which does not fit the indices \"%s\" that its input gives "
        .. "the result", what, shapes.text(scale.shape), letters)
    end
  end
  return terms.aligned({ tile = scale, letters = letters }, einsum.output, einsum.extents)
end

local KEYS = { "c", "out", "by", "alpha", "beta", "type", "bias", "scale_a", "scale_b",
  "activation", "compute" }
local CHECKS = { einsum = args.options("einsum in a kernel", KEYS),
  matmul = args.options("matmul in a kernel", KEYS) }

---@param given any
---@param name string
---@return table
local function read_options(given, name)
  local options = CHECKS[name](given)
  args.expect(options.by == nil or args.class(options.by) == "TiledMma", options.by, name .. ": by",
    "a tiled MMA")
  products.check_activation(options.activation, name .. ": activation")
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
    and not (options.bias or options.activation or options.scale_a or options.scale_b)
  local finishing = args.copy(options, 1)
  for i, key in ipairs { "scale_a", "scale_b" } do
    args.expect(options[key] == nil or not operands[3], options[key],
      ("%s: with more than two operands, %s"):format(name, key), "nil")
    finishing[key] = facing(options[key], inputs[i], inputs, name .. ": " .. key)
  end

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
  result = epilogue.activate(epilogue.linear(result, finishing, name), options.activation)
  result = deliver(result, type, options, name)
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

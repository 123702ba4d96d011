---Operations on each element: the types that they take, and how numbers join in.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local index = require "lunatile.kernel.ir.index"
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local symbolic = require "lunatile.kernel.trace.symbolic"
local tiles = require "lunatile.kernel.trace.tile"

local map, types = recorder.map, core.types

local M = {}

local KINDS = { bool = 1, integer = 2, float = 3, complex = 4 }
local DEFAULTS = { integer = "i32", float = "f32", complex = "c64" }

---@param tile lunatile.Tile A weak one.
---@return string type What it becomes with no tile to take a type from.
function M.default_type(tile)
  local x = tile.type == "i64" and (tile.index or tile.number)
  return x and not tiles.fits(x --[[@as integer]], "i32") and "i64"
    or DEFAULTS[types[tile.type].kind]
end

---The type of operands side by side. A weak one changes it only if it is of a higher kind.
---@param operands lunatile.Tile[]
---@param what string
---@param stays_weak boolean? Numbers alone are computed as Lua computes them.
---@return string type
---@return boolean is_weak
function M.common_type(operands, what, stays_weak)
  local strong, weak
  for _, tile in ipairs(operands) do
    if tile.weak then
      weak = (not weak or KINDS[types[tile.type].kind] > KINDS[types[weak.type].kind]
        or M.default_type(tile) == "i64" and weak.type == "i64") and tile or weak
    elseif strong and strong ~= tile.type then
      strong = core.common_type(strong, tile.type) or args.fail(
        "%s: no type holds both %s and %s: convert one with :to", what, strong, tile.type)
    else
      strong = tile.type
    end
  end
  if not strong then
    return stays_weak and weak.type or M.default_type(weak), stays_weak or false
  elseif weak and KINDS[types[weak.type].kind] > KINDS[types[strong].kind] then
    return weak.type == "c128" and strong == "f64" and "c128" or M.default_type(weak), false
  end
  return strong, false
end

---An operand in the type that an operation computes in. A number must not be changed by that.
---@param tile lunatile.Tile
---@param type string
---@param shape integer[]
---@param what string
---@return lunatile.Instruction
local function operand(tile, type, shape, what)
  local x = tile.index or tile.number --[[@as lunatile.Index]]
  if not tile.weak or type == "i64" or types[type].kind ~= "integer"
    or x and tiles.fits(x, type) then
    return tiles.value(tile, type, shape)
  elseif type == "u64" then -- It is the integer with the same bits.
    return tiles.value(tile.number and tile
      or tiles.of_value(map("bitcast", type, tile.shape, tiles.value(tile, "i64"))), type, shape)
  elseif tile.number then
    args.fail("%s: %s cannot hold %d, and a number never widens a tile: convert the tile with :to",
      what, type, tile.number)
  end
  local wide = tiles.value(tile, "i64")
  local narrow = recorder.convert(wide, type)
  recorder.check(map("equal", "bool", wide.shape, recorder.convert(narrow, "i64"), wide),
    ("%s: %s cannot hold a number that the launch gave"):format(what, type))
  return tiles.value(tiles.of_value(narrow), type, shape)
end

---The type rule of an operation.
---@param operation string
---@param operands lunatile.Tile[]
---@return string computed
---@return string seen What the script sees of the result.
---@return boolean is_weak Whether it is still a number.
function M.types(operation, operands)
  local a = operands[1]
  if operation == "where" and a.type ~= "bool" then
    args.fail("where: the condition must be bool, not %s: compare it, as with not_equal",
      a.weak and "a number" or a.type)
  end
  local common, is_weak = M.common_type(
    operation == "where" and { operands[2], operands[3] } or operands, operation,
    operation ~= "where")
  local computed, seen = core.operation_type(operation, common)
  if is_weak and common == "i64" and (computed ~= common or operation == "pow") then
    computed, seen = core.operation_type(operation, "f64")
  end
  return computed or args.fail("%s", seen) --[[@as string]], seen, is_weak and seen ~= "bool"
end

---@param operation string
---@param ... any Its operands.
---@return lunatile.Tile
function M.apply(operation, ...)
  local operands, shape = { ... }, {}
  for i = 1, core.operations[operation].arity do
    operands[i] = tiles.read(operands[i], operation)
    shape = shapes.broadcast(shape, operands[i].shape, operation)
  end
  local a, b = operands[1], operands[2]
  local computed, seen, is_weak = M.types(operation, operands)
  if seen == "bool" and types[computed].kind == "integer" and computed ~= "u64" then
    for _, tile in ipairs(operands) do -- A comparison with any number has an answer.
      local x = tile.index or tile.number --[[@as lunatile.Index]]
      computed = tile.weak and not (x and tiles.fits(x, computed)) and "i64" or computed
    end
  end

  local result = not operands[3] and symbolic.apply(operation, a, b, computed, shape) or nil
  if not result then
    shapes.check_tile(shape)
    local values = {}
    for i, tile in ipairs(operands) do
      values[i] = operation == "where" and i == 1 and tiles.value(tile, "bool", shape)
        or i == 2 and tile == a and operation ~= "where" and values[1]
        or operand(tile, computed, shape, operation)
    end
    if operation == "pow" and b.number == 2 then
      operation, values[2] = "multiply", values[1]
    end
    local value = map(operation, core.compute_type(seen), shape, table.unpack(values))
    result = tiles.of_value(value, seen)
    if not shape[1] and types[seen].kind == "integer" then
      result.made_by = { a, b, operation = operation }
    end
  end
  result.weak = is_weak or nil
  return result
end

---Rounds and saturates.
---@param tile lunatile.Tile
---@param type any
---@return lunatile.Tile
function M.to(tile, type)
  check.element_type(type, "to: the type")
  if tile.index and (type == "i32" or type == "i64") and tiles.fits(tile.index, type) then
    return tiles.new { type = type, shape = tile.shape, index = tile.index }
  end
  return tiles.of_value(tiles.value(tile, type))
end

---@param list any
---@param given any The mode.
---@return lunatile.Tile
function M.concat(list, given)
  args.expect(shapes.is_plain(list) and list[1] ~= nil, list,
    "concat: the first argument", "a list of tiles")
  local parts = {}
  for i, part in ipairs(check.list(list, "concat: the first argument")) do
    parts[i] = tiles.read(part, "concat")
  end
  local type, shape, mode = M.common_type(parts, "concat"), shapes.joined(parts, given)
  shapes.check_tile(shape)

  local computed, place = core.compute_type(type), index.coordinate(mode - 1, shape[mode])
  local joined, first = nil, 0
  for _, part in ipairs(parts) do
    if part.shape[mode] > 0 then
      local at = index.coordinates(shape)
      at[mode] = index.minimum(index.maximum(place - first, 0), part.shape[mode] - 1)
      local whole = tiles.of_value(tiles.value(part, computed))
      local value = tiles.value(tiles.view(whole, shape, at), computed)
      joined = joined and tiles.select(tiles.holds({ place - first }, shape), value, joined)
        or value
      first = first + part.shape[mode]
    end
  end
  return tiles.of_value(joined --[[@as lunatile.Instruction]], type)
end

return M

---Tiles as the tracer knows them. One emits nothing until its elements are needed.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local index = require "lunatile.kernel.ir.index"
local recorder = require "lunatile.kernel.trace.recorder"
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"

local emit, map, convert, types = recorder.emit, recorder.map, recorder.convert, core.types

local M = {}

---Where a view may leave what it views.
---@class lunatile.Guard
---@field bounds lunatile.Index[]
---@field outside number? What is seen where one fails. Without it, the element is absent.
---@field follows_gather boolean? Where it fails, the indices of that gather do not count.

---An index that has to be checked wherever its view is read or written.
---@class lunatile.IndexCheck
---@field condition fun(): lunatile.Instruction
---@field bounds lunatile.Index[] They hold where the index is in range.
---@field message string
---@field file string
---@field line integer
---@field scope lunatile.TraceScope? Where it was last emitted.

---It has one of `array`, `value`, `index`, `holds` and `number`.
---@class lunatile.Tile
---@field type string What the script sees. A value may be held in another, such as bf16 in f32.
---@field shape lunatile.Size[]
---@field weak boolean? As a Lua number does, it takes the type of what it is combined with.
---@field array lunatile.Storage?
---@field value lunatile.Instruction?
---@field index lunatile.Index? Over its coordinates.
---@field holds lunatile.Index[]? The bounds that hold where it is true.
---@field number lunatile.Scalar?
---@field at lunatile.Index[]? In the array or the value, unless it is the whole of that.
---@field guards lunatile.Guard[]? Of two that fail, the later decides.
---@field checks lunatile.IndexCheck[]?
---@field [string] any

local metatable = { __name = "lunatile.Tile" }
local NONE = {}
local LONGEST_VIEW = 16 * index.LONG

---@param fields table
---@return lunatile.Tile
function M.new(fields) return setmetatable(fields, metatable) end

---@param value any
---@return boolean
function M.is(value) return getmetatable(value) == metatable end

---@param value lunatile.Instruction
---@param type string? What the script sees, if not the value's own.
---@return lunatile.Tile
function M.of_value(value, type)
  return M.new { type = type or value.type, shape = value.shape, value = value }
end

local RANGES = { bool = { 0, 1 }, i64 = { math.mininteger, math.maxinteger },
  u64 = { 0, math.maxinteger } }
for name, traits in pairs(types) do
  if traits.kind == "integer" and traits.bits < 64 then
    local least = name:find "^i" and -(1 << traits.bits - 1) or 0
    RANGES[name] = { least, least + (1 << traits.bits) - 1 }
  end
end

---The values of a bool or an integer type, as far as Lua's integers go.
---@param type string
---@return integer least
---@return integer most
function M.range(type) return RANGES[type][1], RANGES[type][2] end

---@param x lunatile.Index
---@param type string
---@return boolean
function M.fits(x, type)
  local range = RANGES[type]
  return index.low(x) >= range[1] and index.high(x) <= range[2]
end

---@param x lunatile.Index
---@param shape lunatile.Size[]
---@return lunatile.Tile
function M.of_index(x, shape)
  return M.new { type = M.fits(x, "i32") and "i32" or "i64", shape = shape, index = x }
end

---The tile that an operand stands for.
---@param value any
---@param what string
---@return lunatile.Tile
function M.read(value, what)
  if getmetatable(value) == metatable then
    return value
  elseif math.type(value) then
    local is_integer = math.type(value) == "integer"
    return M.new { type = is_integer and "i64" or "f64", shape = NONE, weak = true, number = value }
  elseif extent.is(value) then
    return M.new { type = "i64", shape = NONE, weak = true, index = index.size(value) }
  elseif shapes.is_plain(value) and #value == 2
    and math.type(value[1]) and math.type(value[2]) then
    return M.new { type = "c128", shape = NONE, weak = true, number = { value[1], value[2] } }
  elseif type(value) == "boolean" then
    args.fail("%s got the Lua boolean %s, not a tile: `==` and `~=` cannot be traced, so compare "
      .. "with equal or not_equal", what, value)
  elseif args.is_operand(value) then
    args.fail("%s got a tensor that is not one of the kernel's arguments: a kernel cannot capture "
      .. "one, so pass it", what)
  end
  args.expect(false, value, what .. ": an operand", "a tile or a number")
  return value
end

---The same tile with other coordinates.
---@param tile lunatile.Tile
---@param shape lunatile.Size[]
---@param at lunatile.Index[] For each of its modes, over the new coordinates.
---@return lunatile.Tile
function M.view(tile, shape, at)
  if #shape > shapes.MOST_MODES then
    args.fail("a tile may have at most %d modes, not %d", shapes.MOST_MODES, #shape)
  end
  local length = index.length(tile.at or tile.holds or { tile.index })
  for _, guard in ipairs(tile.guards or NONE) do
    length = length + index.length(guard.bounds)
  end
  if length > index.LONG and not tile.array then
    tile = M.snapshot(tile)
  elseif length > LONGEST_VIEW then
    args.fail "these views of views have grown too intricate: read one into a value, with :to"
  end
  local view = { type = tile.type, shape = shape, array = tile.array, value = tile.value,
    number = tile.number, checks = tile.checks, weak = tile.weak }
  if tile.index then
    view.index = index.at({ tile.index }, at)[1]
  elseif tile.holds then
    view.holds = index.in_doubt(index.at(tile.holds, at))
  else
    view.at = tile.at and index.at(tile.at, at) or at
  end
  for _, guard in ipairs(tile.guards or NONE) do
    local bounds = index.in_doubt(index.at(guard.bounds, at))
    if bounds[1] then
      view.guards = view.guards or {}
      table.insert(view.guards, tables.merged(guard, { bounds = bounds }))
    end
  end
  return M.new(view)
end

---@param tile lunatile.Tile
---@param shape lunatile.Size[] One that it broadcasts to.
---@return lunatile.Tile
function M.stretched(tile, shape)
  if shapes.same(tile.shape, shape) then
    return tile
  end
  local at, skipped = {}, #shape - #tile.shape
  for i, size in ipairs(tile.shape) do
    at[i] = index.coordinate(skipped + i - 1, size)
  end
  return M.view(tile, shape, at)
end

---@param bounds lunatile.Index[]
---@param shape integer[]
---@return lunatile.Instruction
function M.holds(bounds, shape)
  return emit { op = "holds", type = "bool", shape = shape, bounds = bounds }
end

---Emits the checks that a view needs before it is used.
---@param tile lunatile.Tile
---@return lunatile.Index[] bounds Those of all its guards.
function M.prepare(tile)
  shapes.check_tile(tile.shape)
  for _, check in ipairs(tile.checks or NONE) do
    if not check.scope or check.scope.is_closed then
      recorder.check(check.condition(), check.message, check).covers = check.bounds
      check.scope = recorder.trace.scope
    end
  end
  local bounds = {}
  for _, guard in ipairs(tile.guards or NONE) do
    table.move(guard.bounds, 1, #guard.bounds, #bounds + 1, bounds)
  end
  return tile.guards and tile.guards[2] and index.in_doubt(bounds) or bounds
end

---@param value lunatile.Scalar
---@param type string
---@return lunatile.Instruction
local function constant(value, type)
  if type == "bool" then
    return recorder.constant(type, value ~= 0)
  elseif RANGES[type] and math.type(value) == "float" then
    return convert(recorder.constant("f64", value), type)
  elseif RANGES[type] and type ~= "u64" then -- A u64 is the integer with the same bits.
    value = math.min(math.max(value --[[@as integer]], RANGES[type][1]), RANGES[type][2])
  end
  return recorder.constant(type, value)
end

---A choice in which only the chosen operand's presence counts.
---@param condition lunatile.Instruction
---@param chosen lunatile.Instruction
---@param other lunatile.Instruction
---@return lunatile.Instruction
function M.select(condition, chosen, other)
  local choice = map("where", other.type, condition.shape, condition, chosen, other)
  choice.selects = true
  return choice
end

---Whether a guard has an index that does not reach the value, as in a mode of size 1.
---@param guard lunatile.Guard
---@param value lunatile.Instruction
---@return boolean
local function has_lost_index(guard, value)
  return index.find_in(guard.bounds, function(atom)
    return atom.value and not index.find_in(args.joined(value.at or NONE, value.bounds or NONE),
      function(other) return other.value == atom.value end)
  end) ~= nil
end

---Puts each guard's `outside` wherever that guard is the last to fail.
---@param read lunatile.Instruction
---@param tile lunatile.Tile
---@return lunatile.Instruction
local function with_outsides(read, tile)
  local shape, value, later = tile.shape, read, { [#tile.guards] = NONE }
  for i = #tile.guards, 2, -1 do
    later[i - 1] = args.joined(later[i], tile.guards[i].bounds)
  end
  for i, guard in ipairs(tile.guards) do
    if guard.outside then
      local keeps = M.holds(guard.bounds, shape)
      if later[i][1] then
        keeps = map("bit_or", "bool", shape, keeps,
          map("bit_not", "bool", shape, M.holds(later[i], shape)))
      end
      value = convert(value, core.compute_type(value.type))
      value = M.select(keeps, value, convert(constant(guard.outside, tile.type), value.type))
    elseif has_lost_index(guard, read) then -- An absent index must still give an absent element.
      value = convert(value, core.compute_type(value.type))
      value = map("where", value.type, shape, M.holds(guard.bounds, shape), value, value)
    end
  end
  return value
end

---@param tile lunatile.Tile
---@return lunatile.Instruction
local function load(tile)
  local bounds, guards = M.prepare(tile), tile.guards or NONE
  local outside, is_mixed, absent = guards[1] and guards[1].outside, false, nil
  for _, guard in ipairs(guards) do
    if outside and not guard.outside then
      absent = args.joined(absent or NONE, guard.bounds)
    else
      is_mixed = is_mixed or guard.outside ~= outside or absent ~= nil
        or guard.outside ~= nil and guard.follows_gather == true
    end
  end
  local value = emit { op = "load", type = tile.type, shape = tile.shape, array = tile.array,
    at = tile.at or index.coordinates(tile.shape), bounds = bounds,
    outside = not is_mixed and outside or nil, absent = not is_mixed and absent or nil }
  return is_mixed and with_outsides(value, tile) or value
end

---Its elements as they are now, in whichever type they are held.
---@param tile lunatile.Tile
---@param wanted string What a Lua number is to become.
---@return lunatile.Instruction
local function elements(tile, wanted)
  if tile.array then
    return load(tile)
  elseif tile.value and not tile.at then
    return tile.value
  end
  M.prepare(tile)
  local value, x, shape = tile.value, tile.index, tile.shape
  if type(x) == "table" then
    local held = M.fits(x, "i32") and wanted ~= "i64" and "i32" or "i64"
    return emit { op = "index", type = held, shape = shape, index = x }
  elseif tile.holds and tile.holds[1] then
    return M.holds(tile.holds, shape)
  elseif not value then
    wanted = x and wanted == "u64" and "i64" or wanted -- Only a Lua number stands for its bits.
    value = tile.holds and constant(1, "bool") or constant(x or tile.number --[[@as any]], wanted)
  end
  if shape[1] or value.shape[1] then
    value = emit { value, op = "view", type = value.type, shape = shape,
      at = value.shape[1] and tile.at or {} }
  end
  return tile.guards and with_outsides(value, tile) or value
end

---@param tile lunatile.Tile
---@param type string
function M.check_conversion(tile, type)
  if types[tile.type].kind == "complex" and types[type].kind ~= "complex" then
    args.fail("%s cannot be converted to %s, which is real: take its real, imag or abs",
      tile.weak and "a complex number" or tile.type, type)
  end
end

---The tile's elements as they are now.
---@param tile lunatile.Tile
---@param type string What they are converted to, rounding and saturating.
---@param shape integer[]? What they are broadcast to, unless they are a scalar.
---@return lunatile.Instruction
function M.value(tile, type, shape)
  M.check_conversion(tile, type)
  if not shape or not tile.shape[1] or shapes.same(tile.shape, shape) then
    return convert(elements(tile, type), type)
  elseif tile.array or tile.value then -- Each element is loaded and converted once.
    tile = M.of_value(convert(elements(tile, type), type))
  end
  return convert(elements(M.stretched(tile, shape), type), type)
end

---The tile as a value, which later writes do not change. Nothing is rounded.
---@param tile lunatile.Tile
---@return lunatile.Tile
function M.snapshot(tile)
  local copy = M.of_value(elements(tile, tile.type), tile.type)
  copy.weak = tile.weak
  return copy
end

return M

---Integer arithmetic that stays an index, so that later stages can read its form. It does so only
---while its bounds fit its type, so nothing that would have wrapped is changed.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local index = require "lunatile.kernel.ir.index"
local indices = require "lunatile.kernel.trace.indices"
local tiles = require "lunatile.kernel.trace.tile"

local low, high = index.low, index.high

local M = {}

local LIMIT, MOST_ATOMS = 0x1p60, 16

---@param x lunatile.Index
---@return number
local function magnitude(x) return math.max(high(x) + 0.0, -(low(x) + 0.0)) end

---@param x lunatile.Index
---@return boolean
local function is_shift(x) return type(x) == "number" and x >= 0 and x < 60 end

---Each gives nothing where the result is no index.
---@type table<string, fun(a: lunatile.Index, b: lunatile.Index): lunatile.Index|false>
local ARITHMETIC = {
  add = function(a, b) return a + b end,
  subtract = function(a, b) return a - b end,
  negative = function(a) return -a end,
  multiply = function(a, b) return magnitude(a) * magnitude(b) < LIMIT and a * b end,
  floor_divide = function(a, b) return low(b) > 0 and a // b end,
  remainder = function(a, b) return low(b) > 0 and a % b end,
  minimum = index.minimum,
  maximum = index.maximum,
  shift_left = function(a, b)
    return is_shift(b) and magnitude(a) * 2 ^ b < LIMIT and a * (1 << b)
  end,
  shift_right = function(a, b) return is_shift(b) and a // (1 << b) end,
  bit_and = function(a, b)
    return type(b) == "number" and b >= 0 and b & b + 1 == 0 and a % (b + 1)
  end,
}

---@type table<string, fun(gap: lunatile.Index): lunatile.Index[]> Bounds, from a - b.
local COMPARISONS = {
  less = function(gap) return { -1 - gap } end,
  less_equal = function(gap) return { -gap } end,
  greater = function(gap) return { gap - 1 } end,
  greater_equal = function(gap) return { gap } end,
  equal = function(gap) return { gap, -gap } end,
}

---@param tile lunatile.Tile
---@param shape lunatile.Size[]
---@return lunatile.Index?
local function index_of(tile, shape)
  local x = tile.index and (tile.shape[1] and tiles.stretched(tile, shape) or tile).index
    or math.type(tile.number) == "integer" and tile.number --[[@as integer]]
  ---@cast x lunatile.Sum
  return x and magnitude(x) < LIMIT
    and (type(x) == "number" or #x.atoms <= MOST_ATOMS and #x.key <= index.LONG) and x or nil
end

---A mask may compare coordinates with a scalar that was loaded or given, such as a length.
---@param tile lunatile.Tile
---@param other lunatile.Index?
---@return lunatile.Index?
local function as_limit(tile, other)
  return other and not tile.shape[1] and not tile.number and not tile.index
    and core.types[tile.type].kind == "integer"
    and indices.of(tile, math.max(high(other), -low(other))) or nil
end

---@param operation string
---@param a lunatile.Tile
---@param b lunatile.Tile? Unless it has one operand.
---@param type string What it computes in.
---@param shape lunatile.Size[] The result's.
---@return lunatile.Tile? result If it can be had without an instruction.
function M.apply(operation, a, b, type, shape)
  if a.holds and operation == "bit_and" and b and b.holds
    and index.length(a.holds) + index.length(b.holds) <= index.LONG then
    local both = args.joined(tiles.stretched(a, shape).holds, tiles.stretched(b, shape).holds)
    return tiles.new { type = "bool", shape = shape, holds = index.in_doubt(both) }
  elseif a.holds and operation == "bit_not" and #a.holds == 1 then
    return tiles.new { type = "bool", shape = shape, holds = index.in_doubt { -1 - a.holds[1] } }
  elseif type ~= "i32" and type ~= "i64" then
    return nil
  end
  local x, y = index_of(a, shape), b and index_of(b, shape) or not b and 0 or nil
  if COMPARISONS[operation] and b then
    x, y = x or b.shape[1] and as_limit(a, y), y or a.shape[1] and as_limit(b, x)
    return x and y and tiles.new { type = "bool", shape = shape,
      holds = index.in_doubt(COMPARISONS[operation](x - y)) } or nil
  end
  local result = x and y and ARITHMETIC[operation] and ARITHMETIC[operation](x, y)
  return result and tiles.fits(result, type)
    and tiles.new { type = type, shape = shape, index = result } or nil
end

---@param tile lunatile.Tile A scalar.
---@return string|lunatile.Tile key The same for views of one element of an unwritten argument.
local function identity(tile)
  local param = tile.at and not tile.guards and tile.array and tile.array.param
  return param and param.access == "read"
    and ("%d %s"):format(tile.array.id, index.keys(tile.at)) or tile
end

local LINEAR = { add = true, subtract = true, multiply = true }

---b - a, if that is a constant wherever nothing wraps.
---@param a lunatile.Tile Both are integer scalars.
---@param b lunatile.Tile
---@return integer?
function M.distance(a, b)
  local known, count = {}, 0
  ---@param tile lunatile.Tile
  ---@return lunatile.Index
  local function exact(tile)
    local made, key = tile.made_by, identity(tile)
    known[key] = known[key] or index_of(tile, {})
      or made and LINEAR[made.operation]
      and ARITHMETIC[made.operation](exact(made[1]), exact(made[2]))
    if not known[key] or magnitude(known[key]) >= LIMIT then
      count = count + 1
      known[key] = index.variable("unknown" .. count, 2)
    end
    return known[key]
  end
  local gap = exact(b) - exact(a)
  return type(gap) == "number" and gap or nil
end

return M

---What Lua would do with a traced value while it traces, where the script means the device to.
local args = require "lunatile.support.args"
local bytecode = require "lunatile.support.bytecode"
local extent = require "lunatile.algebra.extent"
local handles = require "lunatile.kernel.trace.handles"
local shapes = require "lunatile.kernel.trace.shapes"

local M = {}

M.REFUSED = {
  __lt = "`<` and `>` cannot be traced: use x:less(y) or x:greater(y), and lt.minimum or "
    .. "lt.maximum for math.min or math.max",
  __le = "`<=` and `>=` cannot be traced: use x:less_equal(y) or x:greater_equal(y)",
  __eq = "`==` and `~=` cannot be traced: use x:equal(y) or x:not_equal(y)",
}
local ADVICE = ", with lt.where or lt.when"

---@param value any
---@return boolean
local function is_traced(value) return handles.tile_of(value) ~= nil or extent.is(value) end

for event, message in pairs(M.REFUSED) do
  handles.metatable[event] = function(a, b)
    if event ~= "__eq" or is_traced(a) and is_traced(b) then
      args.fail("%s", message .. ADVICE)
    end
  end
end

local KEY = "a traced value or an extent is known only when the kernel runs, so it cannot pick an "
  .. "entry of a Lua table: slice a tile by it, or use lt.where"
local COUNT = "Lua's numeric `for` cannot count to a traced value or an extent: use `for k in "
  .. "lt.steps(count)`"
local TEST = "to Lua's `if`, `while`, `and`, `or` and `not` a traced bool is always true, and its "
  .. "value is never used: use lt.when, lt.where, `&`, `|` or `~`, or `x ~= nil` to ask whether "
  .. "there is one"
local FLAG = "only Lua tests this value, and to its `if`, `while`, `and`, `or` and `not` a traced "
  .. "value is always true, even 0: use lt.when(x:not_equal(0), ...) or lt.where, or `x ~= nil` to "
  .. "ask whether there is one"

---@param tile lunatile.Tile
---@param use string
---@param other any What it is compared with.
---@return string|false
local function tile_objection(tile, use, other)
  if use == "equal" then
    return (type(other) == "number" or is_traced(other)
      or type(other) == "boolean" and tile.type == "bool") and M.REFUSED.__eq .. ADVICE
  elseif use == "test" then
    if tile.type ~= "bool" and shapes.size(tile.shape) == 1 then
      handles.await(tile, FLAG) -- `offset or 0` is sound, and then something uses the offset.
    end
    local is_whole_argument = tile.array and tile.array.param and not tile.at
    return tile.type == "bool" and not (is_whole_argument and shapes.size(tile.shape) ~= 1) and TEST
  end
  return use == "count" and COUNT or not tile.shape[1] and KEY
end

---@param size lunatile.Extent
---@param use string
---@param other any
---@return string|false
local function extent_objection(size, use, other)
  if use == "equal" then
    return type(other) == "number" and other >= size.low and other <= size.high
      and ("whether %s == %s is known only at launch: use lt.equal%s"):format(size, other, ADVICE)
  end
  return use == "count" and COUNT or use == "key" and KEY
end

local constants = setmetatable({}, { __mode = "k" })

---src/bind/watch.c sees the uses for which Lua asks no metamethod, and raises what this gives.
---@param use "equal"|"equal_constant"|"key"|"count"|"test"
---@param value any
---@param other any What it is compared with, or the function that has that constant.
---@param position integer? Of the constant.
---@return string|false
local function objection(use, value, other, position)
  if use == "equal_constant" then
    constants[other] = constants[other] or select(2, bytecode.read(other))
    use, other = "equal", constants[other][position]
  end
  local tile = handles.tile_of(value)
  if tile then
    return tile_objection(tile, use, other)
  end
  return extent_objection(value, use, other)
end

handles.metatable["lunatile.objection"], extent.metatable["lunatile.objection"] =
  objection, objection

return M

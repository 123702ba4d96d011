---What is known of each value's elements: where they exist, and where they take part.
---
---An element is idle for one of two reasons. A plain write of an absent value leaves a hole, as
---does a reduction or a product of nothing, and a hole spreads through arithmetic. An accumulator
---that no data has reached is idle too, but only until arithmetic joins it with data. Before its
---first update it is active, yet its fill is no data.
local bounds = require "lunatile.kernel.ir.bounds"
local builder = require "lunatile.kernel.ir.builder"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

---@class lunatile.Facts
---@field build lunatile.Builder
---@field exists table<lunatile.Instruction, lunatile.Bounds> Elsewhere an element is absent.
---@field active table<lunatile.Instruction, lunatile.Bounds> Elsewhere one that exists is idle.
---@field solid table<lunatile.Instruction, lunatile.Bounds> Elsewhere an idle one is a hole.
---@field fresh table<lunatile.Instruction, lunatile.Bounds> Elsewhere a hole has stale data.
---@field fed table<lunatile.Instruction, lunatile.Bounds> Elsewhere an active one has only fills.
---@field private data table<lunatile.Instruction, boolean>
---@field private zeros table<lunatile.Instruction, lunatile.Bounds>
---@field private certain table<string, boolean> By a bound's key.
local Facts = {}
Facts.__index = Facts

---The facts that views and indices carry along.
M.KINDS = { "exists", "active", "solid", "fresh", "fed" }

local ALWAYS = bounds.ALWAYS
local ALWAYS_UNLESS_SET = { __index = function() return ALWAYS end }

---@param program lunatile.Program
---@return lunatile.Facts
function M.new(program)
  local facts = { build = builder.new(program), data = {}, zeros = {}, certain = {} }
  for _, kind in ipairs(M.KINDS) do
    facts[kind] = setmetatable({}, ALWAYS_UNLESS_SET)
  end
  return setmetatable(facts, Facts)
end

---Where a value's elements join a reduction or a product.
---@param value lunatile.Instruction
---@return lunatile.Bounds
function Facts:joins(value) return bounds.both(self.exists[value], self.active[value]) end

---Holds just where either does.
---@param shape integer[]
---@param a lunatile.Bounds
---@param b lunatile.Bounds
---@return lunatile.Bounds
function Facts:either(shape, a, b)
  local common, build = bounds.common(a, b), self.build
  a, b = bounds.without(a, common), bounds.without(b, common)
  if not a[1] or not b[1] then
    return common
  end
  shape = builder.narrowed(shape, index.uses(a) | index.uses(b))
  return bounds.both(common,
    builder.mask(build:map("bit_or", "bool", build:holds(shape, a), build:holds(shape, b))))
end

local MAKES_DATA = tables.set "load product reduce scan"

---Whether a value comes from memory, a reduction or a product, and not only through broadcasts.
---@param value lunatile.Instruction
---@return boolean
function Facts:is_data(value)
  if self.data[value] == nil then
    local found = MAKES_DATA[value.op]
    for _, operand in ipairs(value) do
      found = found or (value.at or #operand.shape == #value.shape) and self:is_data(operand)
    end
    self.data[value] = found
      and not (value.at and programs.is_broadcast(value.shape, index.uses(value.at))) or false
  end
  return self.data[value]
end

---An operand of arithmetic, over the coordinates of the result.
---@class lunatile.Presence
---@field active lunatile.Bounds
---@field solid lunatile.Bounds
---@field fed lunatile.Bounds
---@field is_data boolean

---What arithmetic makes of some terms: it is active where one brings data, or where none is idle.
---@param shape integer[]
---@param terms lunatile.Presence[]
---@return lunatile.Bounds active
---@return lunatile.Bounds fed
function Facts:reached(shape, terms)
  local solid, all, some, has_fills = ALWAYS, ALWAYS, nil, false
  for _, term in ipairs(terms) do
    solid, all = bounds.both(solid, term.solid), bounds.both(all, term.active)
    if term.is_data then
      local own = bounds.both(bounds.without(term.active, term.solid), term.fed)
      some = some and self:either(shape, some, own) or own
      has_fills = has_fills or term.fed[1] ~= nil
    end
  end
  if not some then
    return all, ALWAYS
  elseif not (has_fills and some[1]) then
    return bounds.both(solid, some), ALWAYS
  end
  return bounds.both(solid, self:either(shape, some, bounds.without(all, solid))), some
end

---@param list lunatile.Bounds
---@return lunatile.Bounds
function Facts:in_doubt(list)
  return (bounds.split(list, function(bound)
    local key = index.key(bound)
    if self.certain[key] == nil then
      self.certain[key] = bounds.is_certain(bound, self.build.program.grid)
    end
    return not self.certain[key]
  end))
end

---Where the bounds hold for some element along the modes.
---@param list lunatile.Bounds
---@param shape integer[]
---@param modes integer[]
---@return lunatile.Bounds
function Facts:for_some(list, shape, modes)
  local kinds = 0
  for _, mode in ipairs(modes) do
    kinds = kinds | index.bit(mode)
  end
  local along, others = bounds.using(list, kinds)
  local some = along ---@type lunatile.Bounds?
  for _, mode in ipairs(modes) do
    if some and index.uses(some) & index.bit(mode) ~= 0 then
      local size = shape[mode + 1]
      some = bounds.for_some(some, assert(index.atom(index.coordinate(mode, size))), size - 1)
    end
  end
  if some then
    return bounds.both(others, self:in_doubt(some))
  end
  local build = self.build
  local flags = build:convert(build:holds(builder.narrowed(shape, index.uses(along)), along), "i32")
  return bounds.both(others, builder.mask(build:map("not_equal", "bool",
    build:reduce("maximum", flags, modes), build:constant("i32", 0))))
end

---The operations that give 0 if all their operands are 0.
local KEEPS_ZERO = tables.set "convert add subtract multiply negative abs conj real imag"

---Bounds outside each of which a value is known to be 0.
---@param value lunatile.Instruction
---@return lunatile.Bounds
function Facts:nonzero(value)
  local known = self.zeros[value]
  if known then
    return known
  elseif value.type == "e8m0" then -- It has no 0.
    known = ALWAYS
  elseif value.op == "load" then
    known = value.outside == 0 and value.bounds or ALWAYS
  elseif value.op == "view" then
    known = self:nonzero(value[1])
    known = index.length(known) <= index.LONG and bounds.at(known, value.at) or ALWAYS
  elseif value.op == "map" and KEEPS_ZERO[value.operation] then
    known = self:nonzero(value[1])
    known = value[2] and known[1] and bounds.common(known, self:nonzero(value[2])) or known
  end
  self.zeros[value] = known or ALWAYS
  return known or ALWAYS
end

---A value of any type, with 0 wherever the bounds fail. One that was a load stays a load if it can.
---@param value lunatile.Instruction
---@param list lunatile.Bounds
---@return lunatile.Instruction
function Facts:zeroed(value, list)
  list = list[1] and bounds.without(list, self:nonzero(value)) or list
  if not list[1] then
    return value
  end
  local build = self.build
  if value.operation == "convert" and value[1].shape[1] and value[1].type ~= "e8m0" then
    return build:convert(self:zeroed(value[1], list), value.type)
  end
  local source, at = value, index.coordinates(value.shape)
  while source.op == "view" and index.length(at) <= index.LONG do
    source, at = source[1], index.at(source.at, at)
  end
  local param = source.op == "load" and source.array.param
  if param and param.access ~= "write" and (source.outside == 0 or not source.bounds[1])
    and not bounds.split(list, builder.is_mask)[1] then
    return build:add { op = "load", type = value.type, shape = value.shape, array = source.array,
      at = index.at(source.at, at), bounds = bounds.both(bounds.at(source.bounds, at), list),
      outside = 0, by = source.by }
  end
  return build:masked(list, value, 0)
end

return M

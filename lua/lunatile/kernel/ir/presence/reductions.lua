---Reductions and scans over the elements that take part.
local bounds = require "lunatile.kernel.ir.bounds"
local index = require "lunatile.kernel.ir.index"

local M = {}

---@param operation "maximum"|"minimum"
---@param type string
---@return number|boolean
local function identity(operation, type)
  local kind, width = type:match "^([iu])(%d+)$"
  local least, most = -math.huge, math.huge
  if type == "bool" then
    return operation == "minimum"
  elseif kind == "i" then
    least = -1 << tonumber(width) - 1
    most = ~least
  elseif kind == "u" then
    least, most = 0, (1 << tonumber(width)) - 1 -- In Lua the highest u64 is -1.
  end
  return operation == "maximum" and least or most
end

---@param facts lunatile.Facts
---@param operation string
---@param value lunatile.Instruction
---@param list lunatile.Bounds
---@return lunatile.Instruction value With the operation's identity where the bounds fail.
local function masked(facts, operation, value, list)
  if not list[1] then
    return value
  elseif operation == "add" then
    return facts.build:masked(bounds.without(list, facts:nonzero(value)), value, 0)
  end
  return facts.build:masked(list, value, identity(operation, value.type))
end

---For how many elements along the modes the bounds hold, if each limits at most one of those modes,
---and from one side.
---@param list lunatile.Bounds
---@param shape integer[]
---@param modes integer[]
---@return lunatile.Index?
local function count_of(list, shape, modes)
  local firsts, lasts, kinds = {}, {}, 0
  for _, mode in ipairs(modes) do
    firsts[mode], lasts[mode], kinds = 0, shape[mode + 1] - 1, kinds | index.bit(mode)
  end
  for _, bound in ipairs(list) do
    local atom, scale
    for i, other in ipairs(type(bound) == "table" and bound.atoms or {}) do
      if other.kind == "coordinate" and lasts[other.mode] then
        atom, scale = other, bound.scales[i]
      end
    end
    local rest = atom and bound - index.of_atom(atom) * scale
    if not rest or bounds.uses(rest) & kinds ~= 0 then
      return nil
    elseif scale < 0 then
      lasts[atom.mode] = index.minimum(lasts[atom.mode], rest // -scale)
    else
      firsts[atom.mode] = index.maximum(firsts[atom.mode], -(rest // scale))
    end
  end
  local count = 1 ---@type lunatile.Index
  for _, mode in ipairs(modes) do
    count = count * index.maximum(lasts[mode] - firsts[mode] + 1, 0)
  end
  return count
end

---@param facts lunatile.Facts
---@param reduce lunatile.Instruction
---@param list lunatile.Bounds
---@return lunatile.Instruction
local function mean(facts, reduce, list)
  local build, value, modes = facts.build, reduce[1], reduce.modes
  local known = count_of(list, value.shape, modes)
  local count
  if math.type(known) then
    count = build:constant(value.type, known --[[@as integer]])
  elseif known then
    count = build:add { op = "index", type = "i32", index = known,
      shape = bounds.uses(known) & index.COORDINATES ~= 0 and reduce.shape or {} }
  else
    count = build:reduce("add", build:convert(build:holds(value.shape, list), "i32"), modes)
  end
  return build:map("divide", value.type,
    build:reduce("add", masked(facts, "add", value, list), modes), build:convert(count, value.type))
end

---The float that follows an extreme, away from it. After infinity comes NaN, and after NaN the
---other infinity. So one comparison with it fails for just the elements that are the extreme.
---@param build lunatile.Builder
---@param extreme lunatile.Instruction Of f32 or f64.
---@param is_maximum boolean
---@return lunatile.Instruction
local function runner_up(build, extreme, is_maximum)
  local float, word = extreme.type, "i" .. extreme.type:sub(2)
  local least = is_maximum and build:map("negative", float, extreme) or extreme
  local is_negative = build:map("less", "bool", least, build:constant(float, 0))
  local size = build:map("bitcast", float, build:map("add", word,
    build:map("bitcast", word, build:map("abs", float, least)),
    build:map("where", word, is_negative, build:constant(word, -1), build:constant(word, 1))))
  local above = build:map("where", float, build:map("equal", "bool", least, least),
    build:map("where", float, is_negative, build:map("negative", float, size), size),
    build:constant(float, -math.huge))
  return is_maximum and build:map("negative", float, above) or above
end

---The first place of the extreme. That is NaN if any element is, and then only NaNs are chosen.
---@param facts lunatile.Facts
---@param reduce lunatile.Instruction
---@param list lunatile.Bounds
---@return lunatile.Instruction
local function place_of_extreme(facts, reduce, list)
  local build, value, modes = facts.build, reduce[1], reduce.modes
  local operation, shape = reduce.operation == "argmax" and "maximum" or "minimum", value.shape
  local extreme = build:reduce(operation, masked(facts, operation, value, list), modes)
  local is_maximum = operation == "maximum"
  local is_chosen = value.type:find "^f"
    and build:map("bit_not", "bool", build:map(is_maximum and "less_equal" or "greater_equal",
      "bool", value, build:broadcast(runner_up(build, extreme, is_maximum), shape)))
    or build:map("equal", "bool", value, build:broadcast(extreme, shape))
  local place = 0 ---@type lunatile.Index
  for _, mode in ipairs(modes) do
    place = place * shape[mode + 1] + index.coordinate(mode, shape[mode + 1])
  end
  return build:reduce("minimum", build:map("where", "i32", build:holds(shape, list, is_chosen),
    build:add { op = "index", type = "i32", shape = shape, index = place },
    build:constant("i32", index.high(place))), modes)
end

local EXPANSIONS = { mean = mean, argmax = place_of_extreme, argmin = place_of_extreme }

---@param facts lunatile.Facts
---@param reduce lunatile.Instruction
function M.reduce(facts, reduce)
  local value, modes, kinds = reduce[1], reduce.modes, 0
  local exists, active = facts.exists[value], facts.active[value]
  for _, mode in ipairs(modes) do
    kinds = kinds | index.bit(mode)
  end
  -- A result that is absent may have any value, but one that is idle must be the identity.
  local along = bounds.using(exists, kinds)
  local list = bounds.both(along, active)
  if exists[1] then
    facts.exists[reduce] = facts:for_some(exists, value.shape, modes)
  end
  if active[1] then
    facts.active[reduce] = index.uses(active) & kinds == 0 and active
      or facts:for_some(list, value.shape, modes)
  end
  local expand = EXPANSIONS[reduce.operation]
  if expand then
    facts.build:rename(reduce, expand(facts, reduce, list))
  else
    reduce[1] = masked(facts, reduce.operation, value, list)
    facts.build:keep(reduce)
  end
end

---A running sum belongs to its element, and is absent or idle with it.
---@param facts lunatile.Facts
---@param scan lunatile.Instruction
function M.scan(facts, scan)
  local value = scan[1]
  facts.exists[scan], facts.active[scan] = facts.exists[value], facts.active[value]
  scan[1] = masked(facts, "add", value,
    bounds.both(bounds.using(facts.exists[value], index.bit(scan.mode)), facts.active[value]))
  facts.build:keep(scan)
end

return M

---An update or an atomic is a step of a reduction, which idle elements must not join.
local bounds = require "lunatile.kernel.ir.bounds"
local index = require "lunatile.kernel.ir.index"
local tables = require "lunatile.support.tables"

local M = {}

local ALWAYS, both = bounds.ALWAYS, bounds.both

---@param known table<lunatile.Instruction, lunatile.Bounds>
---@param operand lunatile.StoreOperand|lunatile.Source
---@return lunatile.Bounds # Over the store's coordinates.
local function seen(known, operand)
  return operand.at and bounds.at(known[operand.value], operand.at) or known[operand.value]
end

---Where an update's operands take part, and the old value is not stale.
---@param facts lunatile.Facts
---@param sources lunatile.Sources
---@param store lunatile.Instruction
---@return lunatile.Bounds
---@return lunatile.Bounds fed Elsewhere they have only fills.
function M.reached(facts, sources, store)
  local active, fed = facts:reached(store.shape, tables.map(sources, function(operand)
    return { active = seen(facts.active, operand), solid = seen(facts.solid, operand),
      fed = seen(facts.fed, operand), is_data = operand.is_data }
  end))
  local list, own = both(facts.exists[store[1]], active), assert(sources.own)
  return bounds.without(seen(facts.active, own), list)[1] and both(list, seen(facts.fresh, own))
    or list, fed
end

---@param operand lunatile.StoreOperand
---@return any # Equal for loads of one array that are a constant distance apart.
local function stencil_of(operand)
  return operand.array and ("%p %s"):format(operand.value.array, index.keys(tables.map(
    operand.places, function(x) return type(x) == "table" and x - x.constant or 0 end))) or operand
end

---Where no hole is read, but for fills that pad a stencil.
---@param facts lunatile.Facts
---@param sources lunatile.Sources
---@param shape integer[]
---@return lunatile.Bounds
local function without_holes(facts, sources, shape)
  local by_key, stencils, list = {}, {}, ALWAYS
  for _, operand in ipairs(sources) do
    local key = not operand.combines and stencil_of(operand)
    if key and not by_key[key] then
      by_key[key] = {}
      table.insert(stencils, by_key[key])
    end
    table.insert(by_key[key] or {}, operand)
  end
  for _, points in ipairs(stencils) do
    local all, some, fresh = ALWAYS, nil, ALWAYS
    for _, point in ipairs(points) do
      local solid = seen(facts.solid, point)
      all, some = both(all, solid), some and facts:either(shape, some, solid) or solid
      fresh = points[2] and both(fresh, seen(facts.fresh, point)) or fresh
    end
    list = both(list, bounds.without(all, some)[1] and both(some, fresh) or all)
  end
  return list
end

---Where there is something to add. A reduction, a product or an accumulator of nothing has its
---identity, which can stand beside other data. An accumulator beside a reduction is the state of a
---running one, and brings nothing itself.
---@param facts lunatile.Facts
---@param survey lunatile.Survey
---@param store lunatile.Instruction
---@return lunatile.Bounds
local function with_data(facts, survey, store)
  local sources, combines, some = survey.stores[store], nil, nil
  local known = store.atomic and facts.solid or facts.active
  local operands = tables.map(sources, function(operand)
    local counts = store.atomic or operand.is_data or not sources.has_data
    combines = combines or counts and operand.combines
    return counts and operand
  end)
  for _, operand in ipairs(operands) do
    local live = seen(known, operand) ---@type lunatile.Bounds?
    if not store.atomic and operand.array and not survey.arrays[operand.array].is_staged then
      live = not combines and (sources.folds and live or ALWAYS) or nil
    end
    some = some and live and facts:either(store.shape, some, live) or some or live
  end
  return some or ALWAYS
end

---@param facts lunatile.Facts
---@param survey lunatile.Survey
---@param store lunatile.Instruction
---@return lunatile.Bounds # Elsewhere it is skipped.
function M.made(facts, survey, store)
  return both(without_holes(facts, survey.stores[store], store.shape),
    with_data(facts, survey, store))
end

return M

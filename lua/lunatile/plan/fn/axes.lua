---Gives a lowered formula its axes: as few as its layouts allow, with as few nested modes.
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local formulas = require "lunatile.plan.fusion.formula"
local tables = require "lunatile.support.tables"
local through = require "lunatile.algebra.through"

local algebra = core.algebra

local M = {}

---A tile has 16 modes, and a gather needs one.
local MOST_AXES = 15

---A size, with the mode that each layout has along it.
---@class lunatile.Axis
---@field size lunatile.Size
---@field is_reduced boolean?
---@field [integer] lunatile.SizedLayout

---@param mode lunatile.SizedLayout
---@return integer stride Of its first step. It is 0 if it stays put.
local function first_stride(mode)
  local _, strides = dynamic_layout.highest(mode):filter():leaves()
  return math.abs(strides[1])
end

---@param axes lunatile.Axis[] The first is the fastest.
---@param count integer Of layouts.
---@return lunatile.Axis
local function joined(axes, count)
  local axis = { size = 1 }
  for i = 1, count do
    axis[i] = axes[1] and algebra.make_layout(table.unpack(tables.map(axes,
      function(part) return part[i] end))):coalesce() or algebra.layout(1)
  end
  for _, part in ipairs(axes) do
    axis.size, axis.is_reduced = axis.size * part.size, axis.is_reduced or part.is_reduced
  end
  return axis
end

---@param axis lunatile.Axis
---@return lunatile.Axis? front If a layout has several leaves, and all can be cut after its first.
---@return lunatile.Axis? back
local function cut(axis)
  for _, mode in ipairs(axis) do
    local sizes = mode:leaves()
    local rest = sizes[2] and algebra.size { table.unpack(sizes, 2) } ---@type any
    local front, back = { size = sizes[1], is_reduced = axis.is_reduced },
      { size = rest, is_reduced = axis.is_reduced }
    for i, other in ipairs(rest and axis or {}) do
      local halves = through.plain(other, algebra.layout { sizes[1], rest }, 0)
      if not halves then
        rest = nil
        break
      end
      front[i], back[i] = halves:mode(0):coalesce(), halves:mode(1):coalesce()
    end
    if rest then
      return front, back
    end
  end
end

---@param a lunatile.Axis
---@param b lunatile.Axis
---@return boolean continues Whether b goes on where a ends, in every layout.
local function continues(a, b)
  for i, mode in ipairs(a) do
    if mode:depth() > 0 or b[i]:depth() > 0 or b[i]:stride() ~= mode:stride() * a.size then
      return false
    end
  end
  return a.is_reduced == b.is_reduced
end

---@param axes lunatile.Axis[]
---@param count integer
---@param may_join fun(axis: lunatile.Axis): boolean
local function join_all(axes, count, may_join)
  local i = 1
  while axes[i] do
    local found
    for j, other in ipairs(may_join(axes[i]) and axes or {}) do
      found = found or j ~= i and continues(axes[i], other) and j
    end
    if found then
      axes[i] = joined({ axes[i], axes[found] }, count)
      table.remove(axes, found)
    end
    i = found and 1 or i + 1
  end
end

---@param lowered lunatile.Lowered
---@param holders {layout: lunatile.SizedLayout}[]
---@return lunatile.Axis[]
local function refined(lowered, holders)
  local axes = {}
  for i, size in ipairs(lowered.sizes) do
    local axis = { size = size, is_reduced = lowered.reduced[i] } ---@type any
    for j, holder in ipairs(holders) do
      axis[j] = holder.layout:inner():mode(i - 1):coalesce()
    end
    while axis and size ~= 1 do
      local front, back = cut(axis)
      axes[#axes + 1], axis = front or axis, back
    end
  end
  return axes
end

---One axis for each mode of a product's result.
---@param axes lunatile.Axis[]
---@param products lunatile.Term[]
---@param place_of table<table, integer> Where each of the holders is.
---@param count integer
---@return lunatile.Axis[]? grouped Nil unless each is made of whole axes, and the same in all.
local function by_product(axes, products, place_of, count)
  local grouped, used, shape = {}, 0, products[1].product.shape
  for mode = 1, math.max(#shape, 1) do
    local at = place_of[products[1].places[mode]]
    local own = tables.sorted_by(tables.map(axes, function(axis)
      return at and first_stride(axis[at]) > 0 and axis
    end), function(axis) return first_stride(axis[at]) end)
    grouped[mode], used = joined(own, count), used + #own
    for _, term in ipairs(products) do
      local places = term.places[mode] and grouped[mode][place_of[term.places[mode]]]
      if #term.product.shape ~= #shape or term.product.shape[mode] ~= shape[mode]
        or places and places ~= algebra.layout(shape[mode], 1) then
        return nil
      end
    end
    for _, axis in ipairs(own) do
      if axis.is_reduced ~= grouped[mode].is_reduced then
        return nil
      end
    end
  end
  return used == #axes and grouped or nil
end

---The axes from the slowest, as the largest operands have them.
---@param axes lunatile.Axis[]
---@param holders table[]
---@return lunatile.Axis[]
local function by_memory(axes, holders)
  local ranked = tables.order(tables.map(holders, function(holder)
    return holder.type and holder.storage and -core.types[holder.type].bits
      * (dynamic_layout.highest(holder.layout):inner():filter():size() + 0.0) or 0
  end))
  local sorted = {}
  for _, axis in ipairs(axes) do
    local place = 1
    for i, other in ipairs(sorted) do
      for _, at in ipairs(ranked) do
        local own, theirs = first_stride(axis[at]), first_stride(other[at])
        if own > 0 and theirs > 0 and own ~= theirs then
          place = own < theirs and i + 1 or place
          break
        end
      end
    end
    table.insert(sorted, place, axis)
  end
  return sorted
end

---Changes the layouts of a lowered formula, and its sizes, to be over its axes.
---@param lowered lunatile.Lowered
---@return lunatile.Formula? formula
---@return string? why
function M.choose(lowered)
  local holders, place_of, is_ordered = {}, {}, false
  local function hold(holder)
    holders[#holders + 1], place_of[holder] = holder, #holders + 1
  end
  local parts = formulas.parts(lowered)
  for _, operand in ipairs(parts.operands) do
    if not operand.is_whole then
      hold(operand)
    end
  end
  for _, term in ipairs(parts.terms) do
    is_ordered = is_ordered or term.op == "scan" or (term.operation or ""):find "^arg"
    for _, holder in pairs(term.places or { term.layout and term }) do
      hold(holder)
    end
  end

  local axes, count = refined(lowered, holders), #holders
  if parts.products[1] then
    local grouped = by_product(axes, parts.products, place_of, count)
    if not grouped then
      return nil, "they do not see the product's result by its own modes"
    end
    axes = grouped
  else
    if is_ordered then -- A place along the reduced axes must stay one number.
      local row = joined(tables.map(axes, function(axis) return axis.is_reduced and axis end),
        count)
      axes = tables.map(axes, function(axis) return not axis.is_reduced and axis end)
      table.insert(axes, 1, row)
    end
    join_all(axes, count, function(axis) return not (is_ordered and axis.is_reduced) end)
    axes = by_memory(axes, holders)
    while #axes > MOST_AXES do
      local i = axes[1].is_reduced == axes[2].is_reduced and 2
        or axes[1].is_reduced == axes[3].is_reduced and 3 or nil
      local j = i and 1 or 2
      axes[j] = joined({ table.remove(axes, i or 3), axes[j] }, count)
    end
    axes[1] = axes[1] or joined({}, count)
  end

  local formula = { sizes = {}, reduced = {}, stores = lowered.stores }
  for i, axis in ipairs(axes) do
    formula.sizes[i], formula.reduced[i] = axis.size, axis.is_reduced
  end
  for i, holder in ipairs(holders) do
    local inner = holder.layout:inner()
    local modes = tables.map(axes, function(axis)
      return first_stride(axis[i]) == 0 and algebra.layout(1) or axis[i]
    end)
    modes[#modes + 1] = inner:rank() > #lowered.sizes and inner:mode(#lowered.sizes) or nil
    holder.layout = holder.layout:with_inner(algebra.make_layout(table.unpack(modes)))
  end
  return formula
end

return M

---Composition with a shifted layout, of which every view is one: layout(offset + view(c)).
---Strides may be negative and sizes may be extents.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"

local algebra, low, high = core.algebra, extent.low, extent.high

local M = {}

---@param layout lunatile.SizedLayout
---@return boolean
function M.is_plain(layout)
  return args.class(layout) == "Layout" or dynamic_layout.is(layout) and layout:inner() == layout
end

---The digits of an index that is not negative. Over extents they are a guess, but always add up.
---@param place lunatile.Size
---@param units lunatile.Size[]
---@return table<integer, lunatile.Size> digits Those that are not 0.
local function digits_of(place, units)
  local digits = {}
  for i = #units, 1, -1 do
    local unit = units[i]
    local digit = place == 0 and 0 or place % unit == 0 and place // unit
      or math.max(high(place), 0) // high(unit)
    digits[i], place = digit ~= 0 and digit or nil, place - digit * unit
  end
  return digits
end

---The composition as a plain layout and an offset, if no sum of the view's steps carries from one
---leaf of the layout into the next.
---@param layout lunatile.SizedLayout Plain, as the view is.
---@param view lunatile.SizedLayout
---@param offset lunatile.Size
---@return lunatile.SizedLayout?
---@return lunatile.Size offset
function M.plain(layout, view, offset)
  local sizes, strides = layout:coalesce():leaves()
  if #sizes == 1 and strides[1] == 1 then
    return view, offset
  end
  local units, least, most, start, is_even = { 1 }, {}, {}, 0, true
  for i = 2, #sizes do
    units[i] = units[i - 1] * sizes[i - 1]
  end
  local first = digits_of(offset, units)
  for i, stride in ipairs(strides) do
    least[i], most[i], start = first[i] or 0, first[i] or 0, start + (first[i] or 0) * stride
  end

  ---@param count lunatile.Size
  ---@param step lunatile.Size
  ---@return any shape
  ---@return any stride
  local function leaf(count, step)
    local shape, steps, sign = {}, {}, high(step) < 0 and -1 or 1
    repeat
      local digits, taken, stride = digits_of(count == 1 and 0 or step * sign, units), count, 0
      local i, digit = next(digits)
      if i and i < #sizes and not next(digits, i) and high(digit * count) > high(sizes[i]) then
        local fitting = sizes[i] // digit
        taken = sizes[i] % digit == 0 and low(fitting) > 0 and high(fitting) > 1
          and count % fitting == 0 and fitting or count
      end
      for j, own in pairs(digits) do
        local reach = sign > 0 and most or least
        reach[j], stride = reach[j] + sign * own * (taken - 1), stride + sign * own * strides[j]
        is_even = is_even and low(own) >= 0
      end
      shape[#shape + 1], steps[#steps + 1] = taken, stride
      count, step = taken == count and 1 or count // taken, step * taken
    until count == 1
    return shape[2] and shape or shape[1], steps[2] and steps or steps[1]
  end

  ---@param shape any
  ---@param stride any
  ---@return any shape
  ---@return any stride
  local function nested(shape, stride)
    if type(shape) ~= "table" or extent.is(shape) then
      return leaf(shape, stride)
    end
    local shapes, steps = {}, {}
    for i, part in ipairs(shape) do
      shapes[i], steps[i] = nested(part, stride[i])
    end
    return shapes, steps
  end

  local shape, stride = nested(view:shape(), view:stride())
  for i = 1, #sizes - 1 do
    is_even = is_even and low(least[i]) >= 0 and low(sizes[i] - 1 - most[i]) >= 0
  end
  if view:depth() == 0 and type(shape) == "table" and not extent.is(shape) then
    shape, stride = { shape }, { stride } -- It is still one mode.
  end
  return is_even and algebra.layout(shape, stride) or nil, start
end

---The same for any two layouts. It is a composed layout where no plain one is found.
---@param layout lunatile.SizedLayout
---@param view lunatile.SizedLayout With the offset, it stays within the layout's size.
---@param offset lunatile.Size
---@return lunatile.SizedLayout
---@return lunatile.Size offset
function M.any(layout, view, offset)
  if not M.is_plain(layout) then
    local outer, shift, under = layout:parts()
    local inner, moved = M.any(under, view, offset)
    if M.is_plain(inner) and args.class(outer) == "Layout" then -- The stage may now be needless.
      return M.any(outer --[[@as lunatile.Layout]], inner, shift + moved)
    end
    return algebra.composed(outer, shift + moved, inner), 0
  elseif M.is_plain(view) then
    local plain, moved = M.plain(layout, view, offset)
    if plain then
      return plain, moved
    end
  else
    local outer, shift, under = view:parts()
    if args.class(outer) == "Layout" and not dynamic_layout.is(layout) then
      local merged, moved = M.plain(layout, outer --[[@as lunatile.Layout]], offset)
      if merged then
        return algebra.composed(merged, shift, under), moved
      end
    end
  end
  if dynamic_layout.is(layout) then
    args.fail("no layout over extents is %s seen as %s", layout, view)
  end
  return algebra.composed(layout, offset, view), 0
end

return M

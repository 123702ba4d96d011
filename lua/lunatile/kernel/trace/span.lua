---Spans: the ranges that `slice` takes. Their ends may be traced, so `slice` is what checks them.
local args = require "lunatile.support.args"
local extent = require "lunatile.algebra.extent"

local M = {}

local MOST_STEP, MOST_END = 1 << 31, 1 << 48

---@class lunatile.Span
---@field first any
---@field stop any
---@field step any

local metatable = { __name = "lunatile.Span" }

---The indices from `first` up to but not including `stop`, as Python's `first:stop:step`.
---@param first any
---@param stop any
---@param step integer?
---@return lunatile.Span
function M.new(first, stop, step)
  return setmetatable({ first = first, stop = stop, step = step }, metatable)
end

---@param value any
---@return boolean
function M.is(value) return getmetatable(value) == metatable end

---One end of a span, as Python reads it.
---@param given any
---@param default lunatile.Size
---@param size lunatile.Size
---@param least integer? What it is clipped to: 0, or -1 when going down. With none it is not.
---@return lunatile.Size
local function end_of(given, default, size, least)
  if given == nil then
    return default
  end
  local place = extent.is(given) and given or args.integer(given, "span: each end")
  if not least then
    place = extent.is(place) and place or args.integer(place, "span: each end", -MOST_END, MOST_END)
    return math.type(place) and place < 0 and place + size or place
  end
  place = math.type(place) and place < 0 and math.max(place, -1 - extent.high(size)) + size or place
  place = math.type(place) and math.min(place, extent.high(size)) or place
  return extent.minimum(extent.maximum(place, least), size + least)
end

---@param span lunatile.Span
---@return integer
function M.step(span)
  local step = args.integer(args.default(span.step, 1), "span: the step", -MOST_STEP, MOST_STEP)
  args.expect(step ~= 0, step, "span: the step", "other than 0")
  return step
end

---How many steps start within a length.
---@param length lunatile.Size
---@param step integer
---@return lunatile.Size
function M.count(length, step)
  return extent.ceil_div(extent.maximum(step > 0 and length or -length, 0), math.abs(step))
end

---Reads a span whose ends are sizes.
---@param span lunatile.Span
---@param size lunatile.Size
---@param is_padded boolean The script has said what lies outside, so nothing is clipped.
---@return lunatile.Size first
---@return lunatile.Size count
---@return integer step
function M.read(span, size, is_padded)
  local step = M.step(span)
  local least = not is_padded and (step > 0 and 0 or -1) or nil
  local first = end_of(span.first, step > 0 and 0 or size - 1, size, least)
  return first, M.count(end_of(span.stop, step > 0 and size or -1, size, least) - first, step), step
end

return M

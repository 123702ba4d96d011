---Placements say which element of a tile each thread has in each of its registers.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local index = require "lunatile.kernel.ir.index"
local tables = require "lunatile.support.tables"

local M = {}

M.LANES = 32

---Coordinates may repeat, and may lie outside the tile: such a register is padding.
---@class lunatile.Placement
---@field at lunatile.Index[] Over `thread` and `r`.
---@field count integer Of registers.
---@field key string
---@field digits lunatile.Digit[]? If it is a distribution.

---A digit of a thread's number or a register's, which is also a digit of one coordinate.
---@class lunatile.Digit
---@field size integer
---@field mode integer From 1.
---@field stride integer In that mode's coordinate.
---@field thread integer? Its unit in a thread's number. Otherwise it is a register's digit.
---@field register integer? Its unit in a register's number.

---A thread-value layout, digit by digit. Each element is in one register of one thread, and of the
---threads that differ from it only in digits that are not listed.
---@class lunatile.Distribution: lunatile.Placement
---@field digits lunatile.Digit[]
---@field shape integer[]
---@field padded integer[] What the digits of each mode cover.
---@field team lunatile.Team
---@field slide {mode: integer, by: lunatile.Index}? Each row along that mode starts so many places
---into what the digits cover, so that its vectors are aligned in memory. It is over coordinates.

---The threads that share every tile: a block, or a cluster of them.
---@class lunatile.Team
---@field threads integer In a block.
---@field size integer In all.
---@field lanes integer Each group of so many threads is in one warp, since they divide a block.
---@field thread lunatile.Index
---@field defaults table<string, lunatile.Distribution> By shape, once they are worked out.

---@param threads integer
---@param cluster integer
---@return lunatile.Team
function M.team(threads, cluster)
  return { threads = threads, size = threads * cluster, defaults = {},
    lanes = math.min(threads & -threads, M.LANES),
    thread = index.variable("thread", threads * cluster) }
end

---Whether a digit of a thread's number may start or end at this unit: that is so if each group of
---so many threads is within one block, or is whole blocks.
---@param team lunatile.Team
---@param unit integer
---@return boolean
function M.suits_blocks(team, unit)
  return team.size == team.threads or team.threads % unit == 0 or unit % team.threads == 0
end

---Whether threads that differ only in this digit are in one warp.
---@param team lunatile.Team
---@param digit lunatile.Digit
---@return boolean
function M.is_of_lanes(team, digit)
  return digit.thread ~= nil and team.lanes % (digit.thread * digit.size) == 0
end

---@param count integer
---@return lunatile.Index
function M.register(count) return index.variable("r", count) end

---If an atom is the variable of that name or a digit of it, its unit.
---@param atom lunatile.IndexAtom
---@param name string
---@return integer?
function M.unit_in(atom, name)
  local whole = atom.kind == "digit" and index.atom(atom[1]) or atom
  return whole.name == name and (atom.unit or 1) or nil
end

---@param x lunatile.Index
---@param register lunatile.Index? By default `r` stays.
---@return lunatile.Index
function M.at_register(x, register)
  return register and index.substitute(x,
    function(atom) return atom.name == "r" and register or nil end) or x
end

---Register digits are numbered in the order given. Thread digits are cut at the edge of a warp if
---they can be, and always at that of a block.
---@param team lunatile.Team
---@param shape integer[]
---@param given lunatile.Digit[]
---@return lunatile.Distribution
function M.new(team, shape, given)
  local digits, count, at, padded = {}, 1, {}, {}
  for _, digit in ipairs(given) do
    local size, stride, unit = digit.size, digit.stride, digit.thread
    assert(not unit or M.suits_blocks(team, unit) and M.suits_blocks(team, unit * size),
      "a digit of a thread's number straddles the edge of a block")
    for _, edge in ipairs(unit and { team.lanes, team.threads } or {}) do
      local part = edge // unit
      if part > 1 and part < size and edge % unit == 0 and size % part == 0 then
        digits[#digits + 1] = { size = part, mode = digit.mode, stride = stride, thread = unit }
        size, stride, unit = size // part, stride * part, edge
      end
    end
    if size > 1 then
      digits[#digits + 1] = { size = size, mode = digit.mode, stride = stride, thread = unit,
        register = not unit and count or nil }
      count = unit and count or count * size
    end
  end
  for mode = 1, #shape do
    at[mode], padded[mode] = 0, 1
  end
  local register = M.register(count)
  for _, digit in ipairs(digits) do
    local number = digit.thread and team.thread // digit.thread or register // digit.register
    at[digit.mode] = at[digit.mode] + number % digit.size * digit.stride
    padded[digit.mode] = padded[digit.mode] * digit.size
  end
  return { at = at, count = count, key = index.keys(at) .. ";" .. count, digits = digits,
    shape = shape, padded = padded, team = team }
end

---@param distribution lunatile.Distribution With room in that mode.
---@param shape integer[]
---@param mode integer
---@param by lunatile.Index
---@return lunatile.Distribution
function M.slid(distribution, shape, mode, by)
  local at = args.joined(distribution.at)
  at[mode] = at[mode] - index.at({ by }, at)[1]
  return tables.merged(distribution, { at = at, key = index.keys(at) .. ";" .. distribution.count,
    shape = shape, slide = { mode = mode, by = by } })
end

---Where the element at some coordinates lies in what the digits cover.
---@param distribution lunatile.Distribution
---@param at lunatile.Index[]
---@return lunatile.Index[]
function M.in_frame(distribution, at)
  local slide = distribution.slide
  if slide then
    at = args.joined(at)
    at[slide.mode] = at[slide.mode] + index.at({ slide.by }, at)[1]
  end
  return at
end

---Whether the digits of each mode count through it with no gap or repeat.
---@param shape integer[]
---@param digits lunatile.Digit[]
---@return boolean
function M.covers(shape, digits)
  local reached = {}
  for _, digit in ipairs(tables.sorted_by(digits, function(digit) return digit.stride end)) do
    if digit.size > 1 and digit.stride ~= (reached[digit.mode] or 1) then
      return false
    end
    reached[digit.mode] = (reached[digit.mode] or 1) * digit.size
  end
  for mode, size in ipairs(shape) do
    if (reached[mode] or 1) < size then
      return false
    end
  end
  return true
end

---@param team lunatile.Team
---@param shape integer[]
---@param tv lunatile.Layout From a thread, and the values in its other modes, to a 1-D index.
---@param whole integer[]? What that is an index of, if that is larger than the shape.
---@return lunatile.Distribution? distribution Nil unless it gives each element one holder.
function M.from_tv(team, shape, tv, whole)
  local digits, unit = {}, 1
  local sizes, strides = tv:leaves()
  local thread_leaves = #tv:mode(0):leaves()
  whole = whole or shape
  for leaf, size in ipairs(sizes) do
    local stride, is_thread = strides[leaf], leaf <= thread_leaves
    for mode, extent in ipairs(stride > 0 and whole or {}) do
      if stride % extent == 0 then
        stride = stride // extent
      elseif size > 1 then
        local part = math.min(size, extent // stride)
        if part == 0 or size % part ~= 0 or part < size and part * stride ~= extent then
          return nil
        end
        digits[#digits + 1] = { size = part, mode = mode, stride = stride,
          thread = is_thread and unit or nil }
        size, stride, unit = size // part, 1, unit * part
      end
    end
    if size > 1 and not (is_thread and strides[leaf] == 0) then
      return nil
    end
    unit = unit * size
  end
  return M.covers(shape, digits) and M.new(team, shape, digits) or nil
end

---The layout from (thread, value) to a 1-D index of the padded tile.
---@param distribution lunatile.Distribution
---@return lunatile.Layout
local function to_tv(distribution)
  local below, modes = { 1 }, {}
  for mode, size in ipairs(distribution.padded) do
    below[mode + 1] = below[mode] * size
  end
  for side, source in ipairs { "thread", "register" } do
    local sizes, strides, reached = { 1 }, { 0 }, 1
    local own = tables.map(distribution.digits, function(digit) return digit[source] and digit end)
    for _, digit in ipairs(tables.sorted_by(own, function(digit) return digit[source] end)) do
      table.move({ digit[source] // reached, digit.size }, 1, 2, #sizes + 1, sizes)
      table.move({ 0, digit.stride * below[digit.mode] }, 1, 2, #strides + 1, strides)
      reached = digit[source] * digit.size
    end
    sizes[#sizes + 1], strides[#strides + 1] =
      source == "thread" and distribution.team.size // reached or 1, 0
    modes[side] = algebra.layout(sizes, strides):coalesce()
  end
  return algebra.make_layout(modes[1], modes[2])
end

---@param distribution lunatile.Distribution
---@return string
function M.describe(distribution)
  local shape = table.concat(distribution.shape, ",")
  local padded = table.concat(distribution.padded, ",")
  return ("(%s)%s as %s%s"):format(shape, padded ~= shape and (" in (%s)"):format(padded) or "",
    to_tv(distribution), distribution.slide and ", each row slid to an aligned address" or "")
end

---Bounds that hold exactly where coordinates are within a shape.
---@param at lunatile.Index[]
---@param shape integer[]
---@return lunatile.Index[]
function M.within(at, shape)
  local bounds = {}
  for mode, x in ipairs(at) do
    bounds[2 * mode - 1], bounds[2 * mode] = x, shape[mode] - 1 - x
  end
  return bounds
end

---A bound that holds for just one of the threads that have the same elements.
---@param distribution {team: lunatile.Team, digits: lunatile.Digit[]}
---@return lunatile.Index
function M.first_holder(distribution)
  local thread, reached, unlisted = distribution.team.thread, 1, 0
  for _, digit in ipairs(tables.sorted_by(distribution.digits,
    function(digit) return digit.thread or 0 end)) do
    if digit.thread then
      unlisted = unlisted + thread // reached % (digit.thread // reached)
      reached = digit.thread * digit.size
    end
  end
  return -(unlisted + thread // reached)
end

---Where a distribution keeps the element at some coordinates.
---@param distribution lunatile.Distribution
---@param at lunatile.Index[]
---@return lunatile.Index register
---@return lunatile.Index distance From this thread to one that has it.
---@return boolean within_warp
function M.holder(distribution, at)
  local register, distance, within_warp = 0, 0, true
  at = M.in_frame(distribution, at)
  for _, digit in ipairs(distribution.digits) do
    local wanted = at[digit.mode] // digit.stride % digit.size
    if digit.register then
      register = register + wanted * digit.register
    else
      local gap = wanted - distribution.team.thread // digit.thread % digit.size
      distance = distance + gap * digit.thread
      within_warp = within_warp and (gap == 0 or M.is_of_lanes(distribution.team, digit))
    end
  end
  return register, distance, within_warp
end

---@param atom lunatile.IndexAtom
---@return boolean
local function is_not_of_register(atom) return atom.value or not atom[1] and atom.name ~= "r" end

---Whether an index is a constant once the loop over registers is unrolled.
---@param x lunatile.Index
---@return boolean
function M.is_unrolled(x) return not index.find(x, is_not_of_register) end

---If each thread has the elements at these coordinates already: the register that each is in.
---@param distribution lunatile.Distribution
---@param at lunatile.Index[]
---@return lunatile.Index?
function M.renaming(distribution, at)
  local register, distance = M.holder(distribution, at)
  return distance == 0 and M.is_unrolled(register) and register or nil
end

---What is left of a distribution when some modes are reduced to one element.
---@param distribution lunatile.Distribution
---@param shape integer[] With 1 for those modes.
---@return lunatile.Distribution
function M.reduced(distribution, shape)
  return M.new(distribution.team, shape,
    tables.map(distribution.digits, function(digit) return shape[digit.mode] > 1 and digit end))
end

return M

---Draws a block's own arrays, and the statements that write.
local drafts = require "spec.language.random.draw.draft"
local numbers = require "spec.language.random.model.numbers"
local tables = require "lunatile.support.tables"
local tensors = require "spec.language.random.draw.tensors"
local values = require "spec.language.random.draw.values"
local views = require "spec.language.random.draw.views"

local list, plain = drafts.list, drafts.plain

local M = {}

---Shares out the block's threads among the modes, a factor at a time.
---@return integer[]? threads Nil if that would leave each too many elements.
local function threads_of(d, axes)
  local threads, left = tables.map(axes, function() return 1 end), d.threads
  for _ = 1, axes[1] and 18 or 0 do
    local mode, factor = d:integer(1, #axes), d:pick "2 2 2 2 3 5"
    if left % factor == 0 and axes[mode].size % (factor * threads[mode]) == 0 then
      threads[mode], left = factor * threads[mode], left // factor
    end
  end
  return axes[1] and drafts.size(axes) <= 32 * drafts.size(tables.map(threads, plain)) and threads
end

---The text of a compact layout, with its modes in any order.
local function compact(d, shape, padding)
  local modes, strides, stride = {}, {}, 1
  for mode = 1, #shape do
    modes[mode] = mode
  end
  for _, mode in ipairs(d:shuffled(modes)) do
    strides[mode], stride, padding = stride, stride * shape[mode] + (padding or 0), 0
  end
  return ("lt.layout(%s, %s)"):format(list(shape), list(strides))
end

local function thread_value_layout(d, axes, threads)
  local sides, stride, used = { {}, {} }, 1, 1
  for mode, axis in ipairs(axes) do
    local run = d:divisor(axis.size // threads[mode])
    table.insert(sides[2], { run, stride })
    table.insert(sides[1], { threads[mode], stride * run })
    table.insert(sides[2], { axis.size // threads[mode] // run, stride * run * threads[mode] })
    stride, used = stride * axis.size, used * threads[mode]
  end
  table.insert(sides[1], { d.threads // used, 0 })
  sides = { d:shuffled(sides[1]), d:shuffled(sides[2]) }
  local function text(part)
    return list(tables.map(sides,
      function(side) return list(tables.map(side, function(leaf) return leaf[part] end)) end))
  end
  return ("lt.layout(%s, %s)"):format(text(1), text(2))
end

---@param fill spec.Value?
---@return spec.Value
function M.array(d, axes, type, space, fill)
  space = space or d.is_spread and "registers" or d:pick "registers registers shared"
  local shape = list(drafts.shape(axes))
  local threads = space == "registers" and d.declares and d:chance(0.6) and threads_of(d, axes)
  if space == "shared" and axes[1] and d:chance(0.4) then
    shape = compact(d, drafts.shape(axes), d:pick "0 0 1 8")
    if d:chance(0.3) then
      shape = ("lt.composed(lt.swizzle(2, %d, 3), 0, %s)"):format(d:integer(0, 3), shape)
    end
  end
  fill = fill or d:chance(0.4) and d:integer(1, 2)
  local options = drafts.options { fill and "fill = " .. tostring(fill),
    threads and "layout = " .. thread_value_layout(d, axes, threads) }
  return d:define({ type = type, axes = axes, space = space, writable = true, is_own = true,
    is_declared = threads or d.is_spread }, "lt.%s(%q, %s%s)", space, type, shape, options)
end

local function copy(d, dst, src)
  local threads = dst.space ~= "registers" and d.declares and d:chance(0.4)
    and threads_of(d, dst.axes)
  local each = {}
  for mode, count in ipairs(threads or {}) do
    each[mode] = d:divisor(dst.axes[mode].size // count)
  end
  local by = threads and drafts.size(tables.map(threads, plain)) == d.threads
    and ("by = lt.tiled_copy{threads = %s, values = %s}"):format(compact(d, threads), list(each))
  d:line("lt.copy(%s, %s%s)", dst, src, drafts.options { by })
end

---A new array that holds a value.
---@return spec.Value
function M.keep(d, x, type, space)
  type = type or d:chance(0.2) and tensors.type(d) or x.type
  type = values.converts(x, type) and type or x.type
  local is_filled = d:chance(0.25)
  local array = M.array(d, x.axes, type, space, is_filled and x or nil)
  if not is_filled then
    copy(d, array, x)
  end
  return array
end

---The type that an atomic takes x in, and its kind.
local function atomic_of(d, x)
  local kind = d:pick "add add max min"
  return d:pick(numbers.is_whole(x.type) and "i32 i32 u32 i64 u64"
    or kind == "add" and "f32 f32 f64 f16 bf16" or "f32 f64"), kind
end

---Other blocks may add to an argument, so only a shared tile is read afterwards.
local function atomic_target(d, axes, type, may_keep)
  return may_keep and not d.is_spread and d:chance(0.3) and M.array(d, axes, type, "shared")
    or tensors.output(d, axes, type, d:chance(0.7))
end

---@param is_last boolean? Whether it must change an argument.
function M.atomic(d, x, is_last)
  if not numbers.PARTS[x.type] then
    local type, kind = atomic_of(d, x)
    local dst = atomic_target(d, x.axes, type, not is_last)
    d:line("lt.atomic_%s(%s, %s)", kind, dst, x)
    return dst.is_own and dst or true
  end
end

---Makes a value's elements part of the kernel's results.
---@return spec.Value? written
function M.store(d, x)
  if x.ragged and not d.is_careless then
    if d:chance(0.3) and M.atomic(d, x, true) then
      return nil
    end
    x = M.keep(d, x, x.type)
  end
  local type = d:chance(0.15) and tensors.type(d) or x.type
  local axes = x.is_own and d:chance(0.5) and tables.map(drafts.shape(x.axes), plain) or x.axes
  local out = tensors.output(d, axes, values.converts(x, type) and type or x.type)
  copy(d, out, x)
  return out
end

---Writes to an array that exists, whole or through a view.
function M.write(d)
  local dst = d:find(function(x) return x.writable end)
  dst = dst and d:chance(0.5)
    and views.view(d, dst, "slice slice permute reshape local_tile divide composition") or dst
  if not (dst and dst.writable) then
    return nil
  end
  local src = values.partner(d, dst, true)
  if d:chance(0.15) and dst.axes[1] and not drafts.is_partial(dst) then
    src = d:define({ type = dst.type, axes = dst.axes }, "%s:slice(lt.span(nil, nil, -1))", dst)
  end
  src = d:chance(0.5) and values.apply(d, d:pick "add add add maximum multiply", dst, src) or src
  if values.converts(src, dst.type) then
    copy(d, dst, src)
    return true
  end
end

---The indices are distinct, unless it is atomic.
function M.scatter(d, x)
  if not x.axes[1] then
    return nil
  end
  local mode, axes, skips = d:integer(1, #x.axes), { table.unpack(x.axes) }, d:chance(0.4)
  local own, type = x.axes[mode], x.type
  local kind, dst, picks
  axes[mode] = plain(own.size + d:integer(0, 5))
  if not numbers.PARTS[type] and d:chance(0.4) then
    type, kind = atomic_of(d, x)
    dst, picks = atomic_target(d, axes, type, true),
      views.indices(d, d:chance(0.3) and x.axes or { own }, axes[mode].size, skips)
  else
    dst = (drafts.is_partial(x) or d:chance(0.3))
      and M.array(d, axes, type, d.declares and "shared" or nil) or tensors.output(d, axes, type)
    local places = d:chance(0.3) and ("%s:coordinates(%d)"):format(x, mode - 1)
      or ("%s:reshape({%d, %d}):coordinates(0):slice(lt.all, 0)"):format(x, own.size,
        drafts.size(x.axes) // own.size)
    picks = d:define({}, "(%s * %d + %s) %% %d%s", places, d:pick "1 8191 -1", d:scalar(7),
      axes[mode].size, skips and " - 1" or "")
  end
  d:line("lt.scatter(%s, %d, %s, %s%s)", dst, mode - 1, picks, x,
    drafts.options { skips and 'outside = "skip"', kind and ("atomic = %q"):format(kind) or false })
  return kind ~= nil and not dst.is_own or dst
end

---One tensor is given as two arguments, of which one is read and the other written.
function M.in_place(d)
  if d.steps[1] then -- A later pass might read what an earlier one wrote.
    return nil
  end
  local axes, type = d:some_axes(d:integer(1, 3), d.most), tensors.type(d)
  local out, view = tensors.output(d, axes, type)
  local twin = d:argument { same = d.arguments[#d.arguments].name, features = { "in place" } }
  local x = d:define({ type = type, axes = axes }, "%s%s", twin, view)
  x = values.convert(d, x, type)
  if not drafts.is_partial(x) and d:chance(0.5) then
    x = d:define({ type = type, axes = axes }, "%s:slice(lt.span(nil, nil, -1))", x)
  end
  x = values[d:pick "unary normalize"](d, x) or x
  copy(d, out, x)
  return x
end

return M

---Layouts over extents, and the part of the algebra that takes them. The functions in C pass on any
---call that has an extent among its arguments.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local tables = require "lunatile.support.tables"

local algebra, is_extent, largest, map = core.algebra, extent.is, extent.furthest, tables.map

local M = {}

---@class lunatile.DynamicLayout: lunatile.Layout, lunatile.Composed
---@field extents lunatile.Size[] Of each leaf.
---@field strides lunatile.Size[]
---@field offset lunatile.Size? If it is composed: what is added before its innermost stage.
---@field highest lunatile.Layout|lunatile.Composed With each leaf at its largest magnitude.
---Most layouts are only steps towards another, so this is made when it is first read.
---@field package outer any If it is composed, it is outer(shift + under(c)).
---@field package shift lunatile.Size
---@field package under lunatile.SizedLayout
---@field package nesting lunatile.Shape Any tuple that is nested as it is.
---@field package known table<integer|string, any> Its modes and its size, once they are asked for.

---@alias lunatile.SizedLayout lunatile.Layout|lunatile.Composed|lunatile.DynamicLayout

local metatable = { __name = "lunatile.DynamicLayout", over_extents = true }

---By the names that `lt` has for them. Each takes ordinary layouts too.
local operations = {}

---@param value any
---@return boolean
function M.is(value) return getmetatable(value) == metatable end

---@param tuple any
---@return boolean
local function is_list(tuple) return type(tuple) == "table" and not is_extent(tuple) end

---@param nesting any
---@param values any[]
---@param first integer?
---@return any tuple Nested likewise, with the values for leaves.
---@return integer next
local function nest(nesting, values, first)
  local at = first or 1
  if not is_list(nesting) then
    return values[at], at + 1
  end
  local tuple = { table.unpack(nesting) }
  for i = 1, #tuple do
    if type(tuple[i]) == "table" then
      tuple[i], at = nest(tuple[i], values, at)
    else
      tuple[i], at = values[at], at + 1
    end
  end
  return tuple, at
end

---@param tuple any
---@param list lunatile.Size[]
---@return lunatile.Size[] list
local function flatten(tuple, list)
  if math.type(tuple) == "integer" or is_extent(tuple) then
    list[#list + 1] = tuple
    return list
  elseif M.is(tuple) then
    return table.move(tuple.extents, 1, #tuple.extents, #list + 1, list)
  elseif type(tuple) ~= "table" then
    return flatten(args.integer(tuple, "a leaf over extents"), list)
  end
  for _, part in ipairs(check.list(tuple, "a tuple over extents")) do
    flatten(part, list)
  end
  return list
end

---A layout with these leaves, which is an ordinary one if they are all integers.
---@param nesting lunatile.Shape
---@param extents lunatile.Size[]
---@param strides lunatile.Size[]
---@return lunatile.SizedLayout
function M.with_leaves(nesting, extents, strides)
  local varies = false
  for i, size in ipairs(extents) do
    if type(size) == "table" and size.low < 1 then
      args.fail("a layout's extent must be at least 1 at every launch, but the bounds of %s "
        .. "start at %d", size, size.low)
    end
    varies = varies or type(size) == "table" or type(strides[i]) == "table"
  end
  return varies and setmetatable({ nesting = nesting, extents = extents, strides = strides,
    known = {} }, metatable) or algebra.layout(nest(nesting, extents), (nest(nesting, strides)))
end

local with_leaves = M.with_leaves

---The upper bound of a size, or a layout with each extent and stride at its largest.
---@generic T
---@param value T
---@return T
function M.highest(value)
  if M.is(value) then
    return (value --[[@as lunatile.DynamicLayout]]).highest
  end
  args.expect(is_extent(value) or math.type(value) == "integer" or args.is_layout(value), value,
    "highest: the argument", "a size or a layout")
  return extent.high(value)
end

---The layout with each variable replaced by what `replace` gives for it.
---@param layout lunatile.SizedLayout
---@param replace fun(variable: lunatile.Extent): lunatile.Size
---@return lunatile.SizedLayout
function M.substitute(layout, replace)
  if not M.is(layout) then
    return layout
  end
  local function change(size) return extent.substitute(size, replace) end
  return layout.outer
    and algebra.composed(layout.outer, change(layout.shift), M.substitute(layout.under, replace))
    or with_leaves(layout.nesting, map(layout.extents, change), map(layout.strides, change))
end

---Adds the variables that a layout has to a table, by name.
---@param layout lunatile.SizedLayout
---@param found table<string, lunatile.Extent>
function M.variables(layout, found)
  for _, size in ipairs(M.is(layout) and args.joined(layout.extents, layout.strides,
    { layout.offset }) or {}) do
    extent.variables(size, found)
  end
end

---The modes of a layout, under any outer stages.
---@param layout lunatile.SizedLayout
---@return lunatile.Layout[]
function M.modes(layout)
  local inner, modes = layout:inner(), {}
  for i = 1, inner:rank() do
    modes[i] = inner:mode(i - 1)
  end
  return modes
end

---The size of each.
---@param layout lunatile.SizedLayout
---@return integer[] sizes Extents, where they vary.
function M.sizes(layout) return map(M.modes(layout), algebra.size) end

-- Making.

---@param value any
---@return any value The same, or the layout that it spells.
local function parsed(value) return type(value) == "string" and algebra.layout(value) or value end

---@param shape any
---@param stride any
---@param backwards boolean
---@return lunatile.SizedLayout
local function make(shape, stride, backwards)
  local extents, strides, step = flatten(shape, {}), {}, 1
  local nesting = nest(shape, map(extents, largest))
  if stride ~= nil then
    strides = flatten(stride, {})
    args.expect(algebra.congruent(nesting, (nest(stride, map(strides, largest)))), stride,
      "layout: the stride", "nested like the shape")
  end
  for place = 1, stride == nil and #extents or 0 do
    local i = backwards and #extents + 1 - place or place
    strides[i], step = extents[i] == 1 and 0 or step, step * extents[i]
  end
  local layout = with_leaves(nesting, extents, strides)
  M.highest(layout) -- It holds the layout to the algebra's limits.
  return layout
end

function operations.layout(shape, stride)
  return M.is(shape) and stride == nil and shape or make(shape, stride, false)
end

function operations.col_major(shape) return make(shape, nil, false) end

function operations.row_major(shape) return make(shape, nil, true) end

function operations.composed(outer, shift, under)
  args.expect(not M.is(outer), outer, "composed: the outer stage", "fixed")
  under = parsed(under)
  local inner, offset = under:inner(), shift
  if under ~= inner then
    args.integer(shift, "composed: over extents, each offset but the innermost")
    offset = under.offset
  end
  local extents, strides = inner:leaves()
  return setmetatable({
    nesting = M.highest(inner):shape(), extents = extents, strides = strides, known = {},
    offset = offset, outer = outer, shift = shift, under = under,
    highest = algebra.composed(outer, largest(shift), M.highest(under)),
  }, metatable)
end

function operations.with_inner(layout, inner)
  if args.class(layout) ~= "Composed" and not (M.is(layout) and layout.outer) then
    return inner
  end
  local outer, shift, under = layout:parts()
  return algebra.composed(outer, shift, operations.with_inner(under, inner))
end

-- Asking.

function operations.leaves(layout)
  return { table.unpack(layout.extents) }, { table.unpack(layout.strides) }
end

function operations.inner(layout)
  return layout.outer and with_leaves(layout.nesting, layout.extents, layout.strides) or layout
end

function operations.shape(value)
  return M.is(value) and nest(value.nesting, value.extents) or value
end

function operations.stride(layout) return (nest(layout.nesting, layout.strides)) end

function operations.size(value)
  local known = M.is(value) and value.known or {}
  if not known.size then
    local size = 1
    for _, leaf in ipairs(flatten(value, {})) do
      size = size * leaf
    end
    known.size = size
  end
  return known.size
end

function operations.rank(value)
  local nesting = M.is(value) and value.nesting or value
  return is_list(nesting) and #nesting or 1
end

function operations.depth(value)
  return algebra.depth(M.is(value) and value.highest
    or (nest(value, map(flatten(value, {}), largest))))
end

function operations.range(layout)
  args.expect(not layout.outer, layout, "range and cosize: over extents, the layout", "plain")
  if operations.size(layout) == 0 then
    return layout.highest:range()
  end
  local lowest, highest = 0, 0
  for i, stride in ipairs(layout.strides) do
    lowest = lowest + (layout.extents[i] - 1) * extent.minimum(stride, 0)
    highest = highest + (layout.extents[i] - 1) * extent.maximum(stride, 0)
  end
  return lowest, highest
end

function operations.cosize(layout)
  local lowest, highest = operations.range(layout)
  return highest - lowest + 1
end

for _, name in ipairs { "ceil_div", "round_up" } do
  operations[name] = function(a, b)
    if not is_list(a) and not is_list(b) then
      return extent[name](a, b)
    end
    args.expect(is_list(a) and is_list(b) and #b <= #a, b,
      name .. ": over extents, the second argument", "nested like the first")
    local results = {}
    for i, part in ipairs(check.list(a, name .. ": the first argument")) do
      results[i] = algebra[name](part, args.default(b[i], 1))
    end
    return results
  end
end

-- Picking, permuting and merging modes. These only move leaves, so C does them, on layouts whose
-- strides number the leaves.

---@param value any
---@return boolean
local function is_plain(value)
  return M.is(value) and not value.outer or args.class(value) == "Layout"
end

for _, name in ipairs {
  "mode", "select_modes", "take", "group", "flatten", "unflatten", "append", "prepend",
} do
  operations[name] = function(layout, ...)
    layout = parsed(layout)
    if not is_plain(layout) then
      args.expect(M.is(layout) or args.is_layout(layout), layout,
        name .. ": over extents, argument 1", "a layout")
      return layout:with_inner(algebra[name](layout:inner(), ...))
    end
    local given, extents, strides = table.pack(layout, ...), {}, {}
    for i, value in ipairs(given) do
      value = parsed(value)
      if is_plain(value) then
        local own_extents, own_strides = value:leaves()
        local nesting, ones, numbers = M.highest(value):shape(), {}, {}
        for leaf, size in ipairs(own_extents) do
          ones[leaf], numbers[leaf] = 1, #extents + 1
          extents[#extents + 1], strides[#strides + 1] = size, own_strides[leaf]
        end
        given[i] = algebra.layout(nest(nesting, ones), (nest(nesting, numbers)))
      elseif type(value) == "table" or args.is_layout(value) then
        args.expect(not (M.is(value) or args.is_layout(value)
          or map(flatten(value, {}), is_extent)[1]), value,
          ("%s: argument %d"):format(name, i), "fixed, or a plain layout")
      end
    end
    local ok, moved = args.try(algebra[name], table.unpack(given, 1, given.n))
    if not ok then -- It names the numbered layout.
      local numbered = tostring(given[1]):gsub("%p", "%%%0")
      error((moved:gsub(numbered, function() return tostring(layout) end)), 0)
    end
    local _, numbers = moved:leaves()
    return with_leaves(moved:shape(), map(numbers, function(i) return extents[i] end),
      map(numbers, function(i) return strides[i] end))
  end
end

-- Planning mostly takes single modes apart and joins them again, so these cases skip the numbering.

local pick_mode = operations.mode

function operations.mode(layout, index, ...)
  if math.type(index) ~= "integer" or ... ~= nil or not M.is(layout) then
    return pick_mode(layout, index, ...)
  elseif layout.known[index] then
    return layout.known[index]
  end
  local shape, stride = operations.shape(layout), operations.stride(layout)
  if layout.outer or not is_list(shape) or not shape[index + 1] then
    return index == 0 and not layout.outer and layout or pick_mode(layout, index)
  end
  for i, part in ipairs(shape) do
    layout.known[i - 1] = with_leaves(part, flatten(part, {}), flatten(stride[i], {}))
  end
  return layout.known[index]
end

function operations.make_layout(...)
  local modes, nesting, extents, strides = { ... }, {}, {}, {}
  for i = 1, select("#", ...) do
    local mode = parsed(modes[i])
    args.expect(is_plain(mode), mode, "make_layout: argument " .. i, "a plain layout")
    local own_extents, own_strides = mode:leaves()
    modes[i], nesting[i] = mode, M.is(mode) and mode.nesting or mode:shape()
    table.move(own_extents, 1, #own_extents, #extents + 1, extents)
    table.move(own_strides, 1, #own_strides, #strides + 1, strides)
  end
  local joined = with_leaves(nesting, extents, strides)
  table.move(modes, 1, #modes, 0, M.is(joined) and joined.known or {})
  return joined
end

---@param extents lunatile.Size[]
---@param strides lunatile.Size[]
---@return lunatile.SizedLayout
local function flat(extents, strides)
  return with_leaves(#extents > 1 and extents or 1, extents[1] and extents or { 1 },
    strides[1] and strides or { 0 })
end

---Applies `change` to each mode for which `list` has an entry.
---@param layout lunatile.SizedLayout
---@param list any[]
---@param change fun(mode: lunatile.SizedLayout, entry: any): lunatile.SizedLayout
---@return lunatile.SizedLayout
local function by_mode(layout, list, change)
  args.expect(#list <= layout:rank(), list, "a list over the modes", "no longer than their number")
  local modes = M.modes(layout)
  for i, entry in ipairs(check.list(list, "a tile or profile")) do
    modes[i] = change(modes[i], entry)
  end
  return layout:with_inner(algebra.make_layout(table.unpack(modes)))
end

function operations.coalesce(layout, profile)
  if is_list(profile) then
    return by_mode(layout, profile, algebra.coalesce)
  elseif not is_list(layout.nesting) and layout.extents[1] ~= 1 then
    return layout
  end
  local extents, strides = {}, {}
  for i, size in ipairs(layout.extents) do
    local last = #extents
    if size == 0 then
      return layout:with_inner(layout.highest:inner():coalesce())
    elseif last > 0 and layout.strides[i] == extents[last] * strides[last] then
      extents[last] = extents[last] * size
    elseif size ~= 1 then
      extents[last + 1], strides[last + 1] = size, layout.strides[i]
    end
  end
  return layout:with_inner(flat(extents, strides))
end

-- Dividing by a fixed tile.

---Removes the first `count` indices' worth of leaves from the lists, and returns them as a layout.
---@param extents lunatile.Size[]
---@param strides lunatile.Size[]
---@param count lunatile.Size
---@return lunatile.SizedLayout? taken Nil if they do not end evenly at every launch.
local function take_front(extents, strides, count)
  local front_extents, front_strides = {}, {}
  while count ~= 1 do
    local size, place = extents[1], #front_extents + 1
    front_strides[place] = strides[1]
    if #extents == 1 or size % count == 0 then -- Only the last leaf may overhang.
      front_extents[place], extents[1], strides[1], count =
        count, extent.ceil_div(size, count), strides[1] * count, 1
    elseif count % size == 0 then
      front_extents[place], count = table.remove(extents, 1), count // size
      table.remove(strides, 1)
    else
      return nil
    end
  end
  return flat(front_extents, front_strides):coalesce()
end

---The composition of a plain layout with a permutation of its indices.
---@param layout lunatile.SizedLayout
---@param order lunatile.SizedLayout Flat.
---@return lunatile.SizedLayout? permuted Nil if a leaf of one would straddle those of the other.
function M.permuted(layout, order)
  if not (M.is(layout) or M.is(order)) then
    local divides, permuted = args.try(algebra.composition, layout, order)
    return divides and permuted or nil
  end
  local counts, steps = order:leaves()
  if #counts == 1 then -- The identity.
    return layout:coalesce()
  end
  local modes = {}
  for i, count in ipairs(counts) do
    local extents, strides = layout:coalesce():leaves()
    modes[i] = count == 1 and algebra.layout(1)
      or take_front(extents, strides, steps[i]) and take_front(extents, strides, count)
    if not modes[i] then
      return nil
    end
  end
  return algebra.make_layout(table.unpack(modes))
end

function operations.logical_divide(layout, tile)
  if is_list(tile) and not M.is(tile) then
    return by_mode(layout, tile, algebra.logical_divide)
  end
  local extents, strides = layout:coalesce():leaves()
  local front = take_front(extents, strides,
    args.integer(tile, "a divide: over extents, each entry of the tile", 1))
  if not front then
    args.fail("a tile of %d does not divide %s evenly at every launch", tile, layout)
  end
  return layout:with_inner(algebra.make_layout(front, flat(extents, strides):coalesce()))
end

function operations.zipped_divide(layout, tile)
  if not is_list(tile) or M.is(tile) then
    return algebra.logical_divide(layout, tile)
  end
  local tiles = {}
  local rests = by_mode(layout:inner(), tile, function(mode, entry)
    local divided = algebra.zipped_divide(mode, entry)
    tiles[#tiles + 1] = divided:mode(0)
    return divided:mode(1)
  end)
  return layout:with_inner(algebra.make_layout(algebra.make_layout(table.unpack(tiles)), rests))
end

for name, first_opened in pairs { tiled_divide = false, flat_divide = true } do
  operations[name] = function(layout, tile)
    local halves = M.modes(algebra.zipped_divide(layout:inner(), tile))
    local first = first_opened and M.modes(halves[1]) or { halves[1] }
    local modes = args.joined(first, M.modes(halves[2]))
    return layout:with_inner(algebra.make_layout(table.unpack(modes)))
  end
end

-- The class.

---@param name string
---@param ... any
---@return any ...
local function dispatch(name, ...)
  if not operations[name] then
    args.fail("%s does not take extents, which are known only at launch; `at` fixes them", name)
  end
  return operations[name](...)
end

---A size that each launch chooses. Until there is one, the algebra does not look for any.
---@param name string
---@param lowest integer
---@param highest integer
---@param options {step: integer?}? Only the multiples of `step` are in its range.
---@return lunatile.Extent
function M.extent(name, lowest, highest, options)
  core.on_extents(dispatch)
  return extent.new(name, lowest, highest, options)
end

local methods = {}
for name in pairs(core.classes.Layout) do
  methods[name] = operations[name] or function(...) return dispatch(name, ...) end
end

---@param values table<string, integer> Of its variables, by name.
---@return lunatile.Layout|lunatile.Composed
function methods:at(values) return M.substitute(self, extent.values(values)) --[[@as any]] end

function methods:parts()
  args.expect(self.outer, self, "parts: the layout", "composed")
  return self.outer, self.shift, self.under
end

core.guard(methods, "DynamicLayout")

---@param tuple any
---@return string
local function text_of(tuple)
  return is_list(tuple) and "(" .. table.concat(map(tuple, text_of), ",") .. ")" or tostring(tuple)
end

function metatable.__index(layout, key)
  if key == "highest" then
    local shape, stride = map(layout.extents, largest), map(layout.strides, largest)
    rawset(layout, key, algebra.layout(nest(layout.nesting, shape), (nest(layout.nesting, stride))))
  end
  return rawget(layout, key) or methods[key]
end

function metatable.__call() dispatch "eval" end

function metatable.__newindex() args.fail "a layout is immutable" end

function metatable.__tostring(layout)
  return layout.outer and ("%s o %s o %s"):format(layout:parts())
    or text_of(layout:shape()) .. ":" .. text_of(layout:stride())
end

function metatable.__eq(a, b)
  local same = M.is(a) and M.is(b) and a.highest == b.highest and a.offset == b.offset
  for i = 1, same and #a.extents or 0 do
    same = same and a.extents[i] == b.extents[i] and a.strides[i] == b.strides[i]
  end
  return same
end

return M

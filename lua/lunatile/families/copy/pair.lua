---Coalesces the two sides of a copy together, into modes that have a stride on each side.
local args = require "lunatile.support.args"
local elementwise = require "lunatile.families.common.elementwise"
local lt = require "lunatile.algebra"

local M = {}

---The widest access, in bytes.
M.VECTOR_BYTES = 16

---@class lunatile.CopyMode
---@field extent integer At least 2, unless the copy has one element or none.
---@field src integer The stride in the source, of any sign.
---@field out integer The stride in the destination, which is positive.

---@class lunatile.CopySide
---@field bytes integer Of an element.
---@field align integer Of the address of offset 0, in bytes.
---@field origin integer The offset of the first element, before any swizzle.
---@field swizzle lunatile.Swizzle?
---@field vector integer Elements in the widest access that the swizzle leaves whole.

---@class lunatile.CopyPair
---@field modes lunatile.CopyMode[] By rising stride in the destination.
---@field by_source integer[] The modes that are not broadcast, by rising distance in the source.
---@field size integer
---@field dense integer How far the source runs, in elements, before a gap of a vector or more.
---@field pitch integer About how many bytes of shared memory an element takes, gaps included.
---@field src lunatile.CopySide
---@field out lunatile.CopySide

---@param spec lunatile.Spec
---@return lunatile.CopySide? side Nil if the layout's outer stages would misalign a vector.
local function side_of(spec)
  local layout, bytes = spec:layout(), lt.types[spec:type()].bytes
  local side = { bytes = bytes, align = spec:align(), origin = 0, vector = M.VECTOR_BYTES // bytes }
  if args.class(layout) ~= "Composed" then
    return side
  end
  local outer, offset = (layout --[[@as lunatile.Composed]]):parts()
  if args.class(outer) ~= "Swizzle" then
    return nil
  end
  ---@cast outer lunatile.Swizzle
  local bits, base = outer:parts()
  side.origin = offset
  if bits == 0 then -- It only carries the offset.
    return side
  end
  side.swizzle, side.vector = outer, math.min(side.vector, 1 << base)
  return side.align >= M.VECTOR_BYTES and side or nil
end

---Both layouts over one shape, whose leaves are in the destination's memory order.
---@param src lunatile.Layout
---@param out lunatile.Layout
---@return integer[]? extents Nil if no shape refines both.
---@return integer[] src_strides
---@return integer[] out_strides
local function refine(src, out)
  if out:size() == 0 then
    return {}, {}, {}
  end
  local order = elementwise.memory_order(out)
  local sorted = lt.coalesce(lt.composition(out, order))
  local divides, from = args.try(function()
    return lt.composition(lt.composition(src, order), lt.layout(sorted:shape()))
  end)
  if not divides then
    return nil, {}, {}
  end
  local extents, src_strides = from:leaves()
  local _, out_strides = lt.composition(sorted, lt.layout(from:shape())):leaves()
  return extents, src_strides, out_strides
end

---Small gaps are loaded with the elements around them, and a dense stretch takes whole vectors.
---@param modes lunatile.CopyMode[]
---@param by_source integer[]
---@param src lunatile.CopySide
---@return integer dense
---@return integer pitch
local function density(modes, by_source, src)
  local dense, elements = 1, 1
  for _, i in ipairs(by_source) do
    local distance = math.abs(modes[i].src)
    if distance < dense + src.vector then
      dense, elements = dense + distance * (modes[i].extent - 1), elements * modes[i].extent
    end
  end
  local nearest = by_source[1] and math.abs(modes[by_source[1]].src)
  if not nearest then
    return dense, src.bytes
  end
  local room = math.max(nearest, (dense + -dense % src.vector) // elements)
  return dense, math.min(room, src.vector) * src.bytes
end

---@param problem lunatile.Problem
---@return lunatile.CopyPair|string pair Or why there is none.
local function pair_of(problem)
  local src_spec, out_spec = problem.operands.src, problem.operands.out
  local src, out = side_of(src_spec), side_of(out_spec)
  if not src or not out then
    return ("the %s is composed with more than a swizzle over an address aligned to %d bytes")
      :format(src and "destination" or "source", M.VECTOR_BYTES)
  elseif src.vector * src.bytes < M.VECTOR_BYTES then
    return ("the source's swizzle breaks up loads of %d bytes"):format(M.VECTOR_BYTES)
  end
  local size = out_spec:layout():size()
  local extents, src_strides, out_strides =
    refine(src_spec:layout():inner(), out_spec:layout():inner())
  if not extents then
    return "the two layouts split a mode in ways that have no common refinement"
  end

  local modes = {}
  for i, extent in ipairs(extents) do
    local from, to, last = src_strides[i], out_strides[i], modes[#modes]
    if to < 0 then -- Walking a mode backwards on both sides copies the same elements.
      src.origin, out.origin = src.origin + (extent - 1) * from, out.origin + (extent - 1) * to
      from, to = -from, -to
    end
    if extent > 1 and to == 0 then
      return "the destination reaches an element twice"
    elseif last and from == last.extent * last.src and to == last.extent * last.out then
      last.extent = last.extent * extent
    elseif extent > 1 then
      modes[#modes + 1] = { extent = extent, src = from, out = to }
    end
  end
  modes[1] = modes[1] or { extent = 1, src = 1, out = 1 }

  local by_source = {}
  for i, mode in ipairs(modes) do
    by_source[#by_source + 1] = mode.src ~= 0 and i or nil
  end
  table.sort(by_source, function(i, j)
    local a, b = math.abs(modes[i].src), math.abs(modes[j].src)
    return a < b or a == b and i < j
  end)
  local dense, pitch = density(modes, by_source, src)
  return {
    modes = modes, by_source = by_source, size = math.max(size, 1), dense = dense, pitch = pitch,
    src = src, out = out,
  }
end

---@type table<lunatile.Problem, lunatile.CopyPair|string>
local known = setmetatable({}, { __mode = "k" })

---@param problem lunatile.Problem
---@return lunatile.CopyPair?
---@return string? why
function M.of(problem)
  local pair = known[problem] or pair_of(problem)
  known[problem] = pair
  if type(pair) == "string" then
    return nil, pair
  end
  return pair
end

return M

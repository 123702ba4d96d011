---Passes a layout to a kernel by value, as one of the types of kernels/lunatile/layout.cuh.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

---The 64-bit words of a layout, and the patches of those that a launch must work out.
---@class lunatile.Packing
---@field [integer] integer
---@field patches lunatile.Patch[]

---@param words lunatile.Packing
---@param size lunatile.Size
---@param kind "leaf"?
local function add_word(words, size, kind)
  words.patches[#words.patches + 1] = extent.is(size) and { 8 * #words, size, kind or "i64" } or nil
  words[#words + 1] = extent.high(size)
end

---@param words lunatile.Packing
---@param modes lunatile.SizedLayout[]
---@return string type
local function add_modes(words, modes)
  local counts = {}
  for _, mode in ipairs(modes) do
    add_word(words, mode:size())
  end
  for i, mode in ipairs(modes) do
    local extents, strides = mode:leaves()
    counts[i] = #extents
    for leaf, size in ipairs(extents) do
      add_word(words, size, "leaf")
      add_word(words, strides[leaf])
      words[#words + 1], words[#words + 2] = core.reciprocal(extent.high(size))
    end
  end
  return ("lnt::RuntimeLayout<%s>"):format(table.concat(counts, ", "))
end

---Wraps a packed layout in the stages of `outer`, innermost first.
---@param words lunatile.Packing
---@param outer any A swizzle, a layout or a composed layout.
---@param offset lunatile.Size
---@param inner_type string
---@return string type
local function add_stages(words, outer, offset, inner_type)
  if args.class(outer) == "Composed" then
    local last, last_offset, first = outer:parts()
    return add_stages(words, last, last_offset, add_stages(words, first, offset, inner_type))
  end
  add_word(words, offset)
  if args.class(outer) ~= "Swizzle" then
    return ("lnt::RuntimeComposed<%s, %s>"):format(add_modes(words, { outer }), inner_type)
  end
  local bits, base, shift = outer:parts()
  local right, left = math.max(shift, 0), math.max(-shift, 0)
  table.move({ ((1 << bits) - 1) << (base + right), right, left }, 1, 3, #words + 1, words)
  return ("lnt::RuntimeComposed<lnt::RuntimeSwizzle, %s>"):format(inner_type)
end

---@param words lunatile.Packing
---@param layout lunatile.SizedLayout
---@return string type
local function add_layout(words, layout)
  if layout ~= layout:inner() then
    local outer, offset, inner = (layout --[[@as lunatile.Composed]]):parts()
    return add_stages(words, outer, offset, add_layout(words, inner))
  end
  return add_modes(words, over_extents.modes(layout))
end

---The type depends only on the number of leaves in each mode and on the kinds of the stages.
---@param layout lunatile.SizedLayout
---@return string type
---@return string bytes
---@return lunatile.Patch[] patches
function M.pack(layout)
  local words = { patches = {} }
  local cuda_type = add_layout(words, layout)
  return cuda_type, string.pack("=" .. ("i8"):rep(#words), table.unpack(words)), words.patches
end

return M

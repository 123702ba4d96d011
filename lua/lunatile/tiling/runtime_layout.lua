---Passes a layout to a kernel by value, as one of the types of kernels/lunatile/layout.cuh.
local args = require "lunatile.support.args"

local M = {}

---What divides by `extent` with a multiplication and a shift; see Leaf::divide.
---@param extent integer
---@return integer fraction floor(2^64 * (2^shift - extent) / extent), as unsigned bits.
---@return integer shift ceil(log2(extent)).
local function reciprocal(extent)
  local shift = 0
  while extent > 1 and (extent - 1) >> shift ~= 0 do
    shift = shift + 1
  end
  local fraction, remainder = 0, (1 << shift) - math.max(extent, 1)
  if extent > 0 and shift < 32 then -- Long division, in two digits of 32 bits.
    return (remainder << 32) // extent << 32 | ((remainder << 32) % extent << 32) // extent, shift
  end
  -- The same, a bit at a time. The remainder stays below extent, so doubling it fits 64 bits.
  for bit = 63, 0, -1 do
    remainder = remainder << 1
    if remainder ~= 0 and not math.ult(remainder, extent) then
      fraction, remainder = fraction | 1 << bit, remainder - extent
    end
  end
  return fraction, shift
end

---@param modes lunatile.Layout[]
---@return string type
---@return string bytes
---@return string roles
local function pack_modes(modes)
  local counts, sizes, leaves = {}, {}, {}
  for i, mode in ipairs(modes) do
    local extents, strides = mode:leaves()
    counts[i], sizes[i] = #extents, string.pack("=i8", mode:size())
    for leaf, extent in ipairs(extents) do
      leaves[#leaves + 1] = string.pack("=i8i8i8i8", extent, strides[leaf], reciprocal(extent))
    end
  end
  return ("lnt::RuntimeLayout<%s>"):format(table.concat(counts, ", ")),
    table.concat(sizes) .. table.concat(leaves), ("v"):rep(#sizes) .. ("ev--"):rep(#leaves)
end

---@param swizzle lunatile.Swizzle
---@return string type
---@return string bytes
---@return string roles
local function pack_swizzle(swizzle)
  local bits, base, shift = swizzle:parts()
  local right, left = math.max(shift, 0), math.max(-shift, 0)
  return "lnt::RuntimeSwizzle",
    string.pack("=i8i8i8", ((1 << bits) - 1) << (base + right), right, left), "vvv"
end

---Wraps a packed layout in the stages of `outer`, innermost first.
---@param outer any A swizzle, a layout or a composed layout.
---@param offset integer
---@param inner_type string
---@param inner_bytes string
---@param inner_roles string
---@return string type
---@return string bytes
---@return string roles
local function add_stages(outer, offset, inner_type, inner_bytes, inner_roles)
  local class = args.class(outer)
  local stage_type, stage_bytes, stage_roles
  if class == "Composed" then
    local last, last_offset, first = outer:parts()
    return add_stages(last, last_offset,
      add_stages(first, offset, inner_type, inner_bytes, inner_roles))
  elseif class == "Swizzle" then
    stage_type, stage_bytes, stage_roles = pack_swizzle(outer)
  else
    stage_type, stage_bytes, stage_roles = pack_modes { outer }
  end
  return ("lnt::RuntimeComposed<%s, %s>"):format(stage_type, inner_type),
    inner_bytes .. string.pack("=i8", offset) .. stage_bytes, inner_roles .. "v" .. stage_roles
end

---The type depends only on the number of leaves in each mode and on the kinds of the stages.
---`roles` has a letter for each word, which tells a dynamic plan how to rewrite it: "e" for a
---leaf's extent, "-" for its reciprocal, and "v" for any other value.
---@param layout lunatile.Layout|lunatile.Composed
---@return string type
---@return string bytes
---@return string roles
function M.pack(layout)
  if args.class(layout) == "Composed" then
    local outer, offset, inner = (layout --[[@as lunatile.Composed]]):parts()
    return add_stages(outer, offset, M.pack(inner))
  end
  local modes = {}
  for i = 1, layout:rank() do
    modes[i] = layout:mode(i - 1)
  end
  return pack_modes(modes)
end

return M

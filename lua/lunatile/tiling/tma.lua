---Boxes and whole tiles by TMA. A tile is cut into the boxes that TMA can move, and lowered to code
---that moves them all, so that a kernel names only the tile's corner, in the tensor's mode order.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local byte_swizzle = require "lunatile.algebra.byte_swizzle"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

local MOST_BOXES, LONGEST_BOX = 64, 256

---The extents and strides of each map that is over extents, by dimension.
---@type table<lunatile.Tma, {extents: lunatile.Size[], strides: lunatile.Size[]}>
local varying = setmetatable({}, { __mode = "k" })

---C has made the map for the highest extents. This holds it to TMA's rules at all the others.
---@param element string
---@param tensor lunatile.DynamicLayout
---@param map lunatile.Tma
---@param options lunatile.TmaOptions?
---@return string? why_not
local function follow_extents(element, tensor, map, options)
  local bytes, extents, strides = core.types[element].bytes, {}, {}
  for i, dimension in ipairs(map:info()) do
    local run = tensor:mode(dimension.mode):coalesce()
    if run:rank() > 1 then
      return ("mode %d of the tensor is not one run: %s"):format(dimension.mode, run)
    end
    extents[i], strides[i] = run:size(), dimension.extent > 1 and run:stride() * bytes
      or dimension.stride_bytes
    if i == 1 and strides[i] ~= bytes then
      return ("mode %d has stride %s, but is contiguous in the box")
        :format(dimension.mode, run:stride())
    elseif i == 1 and options and options.store and extents[i] * bytes % 16 ~= 0 then
      return ("mode %d spans %s bytes, not always a multiple of 16, so a store would write past "
        .. "each row"):format(dimension.mode, extents[i] * bytes)
    elseif i > 1 and (strides[i] % 16 ~= 0 or extent.low(strides[i]) < 0) then
      return ("mode %d has a stride of %s bytes, not always a non-negative multiple of 16")
        :format(dimension.mode, strides[i])
    end
  end
  varying[map] = { extents = extents, strides = strides }
  return nil
end

---@param element string
---@param tensor lunatile.SizedLayout
---@param box lunatile.Layout|lunatile.Composed
---@param options lunatile.TmaOptions?
---@return lunatile.Tma?
---@return string? why_not
local function try_map(element, tensor, box, options)
  local varies = over_extents.is(tensor)
  local map, why = core.tma(element, varies and tensor.highest or tensor, box, options)
  if map and varies then
    why = follow_extents(element, tensor --[[@as lunatile.DynamicLayout]], map, options)
  end
  return not why and map or nil, why
end

---@param ... any As for try_map.
---@return lunatile.Tma
local function new_map(...)
  local map, why = try_map(...)
  return map or args.fail("tma: %s", why) --[[@as lunatile.Tma]]
end

---The pitch for rows of that length. They start on 16 bytes, and long ones on 128, which loads
---fastest.
---@param element string
---@param length lunatile.Size
---@return lunatile.Size
function M.pitch(element, length)
  local bytes = core.types[element].bytes
  return extent.round_up(length, (extent.high(length) * bytes >= 1024 and 128 or 16) // bytes)
end

---How a kernel is given a tensor: as a pointer, or through this map.
---@param slot string
---@param map lunatile.Tma?
---@return lunatile.KernelArgument
function M.argument(slot, map)
  local dimensions = varying[map] or {}
  return { slot = slot, tma = map, extents = dimensions.extents, strides = dimensions.strides }
end

---Pass it to `dev:kernel` under `atoms`, and its `map` as a parameter's `tma`.
---@class lunatile.TmaTile
---@field map lunatile.Tma
---@field bytes integer The whole tile's.
---@field boxes {offset: integer, corner: integer[]}[] Bytes into the tile, and coordinates in it.
---@field store boolean
---@field is_multicast boolean?
---@field is_streamed boolean? Whether L2 is to evict first what it loads.
local TmaTile = { __name = "lunatile.TmaTile" }
TmaTile.__index = TmaTile

local STRUCT = [[
#include "lunatile/tma.cuh"
struct lnt_atom_$name {
  static constexpr unsigned bytes = $bytes;

  // Arrives at `full`, whose phase then lasts until the tile has landed.
  static __device__ __forceinline__ void load(unsigned tile, const lnt::TensorMap &map,
                                              lnt::Barrier full, $corner$more) {
    full.arrive_expecting(bytes);
    $loads
  }
$store};
using $name = lnt_atom_$name; // A struct may not share its name with a member.
]]

local STORE = [[

  // Starts the stores, as one group for lnt::tma_wait_stores_read.
  static __device__ __forceinline__ void store(unsigned tile, const lnt::TensorMap &map,
                                               $corner, bool streamed = false) {
    $stores
    lnt::tma_commit_stores();
  }
]]

---CUDA source for a struct of that name, with `load`, and `store` if the map allows it.
---@param name string
---@return string
function TmaTile:lower(name)
  check.identifier(name, "lower: the name")
  local dimensions, corner, loads, stores = self.map:info(), {}, {}, {}
  for mode = 0, #dimensions - 1 do
    corner[mode + 1] = "int i" .. mode
  end
  for i, box in ipairs(self.boxes) do
    local origin = {}
    for j, dimension in ipairs(dimensions) do
      local within = box.corner[dimension.mode + 1] or 0
      origin[j] = "i" .. dimension.mode .. (within > 0 and " + " .. within or "")
    end
    local at = table.concat(origin, ", ")
    loads[i] = self.is_multicast
      and ("if (rank == %d) lnt::tma_multicast(tile + %d, map, full, lnt::BoxOrigin<%d>{{%s}}, 3);")
        :format(i % 2, box.offset, #origin, at)
      or ("lnt::tma_load(tile + %d, map, full, %s);"):format(box.offset,
        self.is_streamed and ("lnt::BoxOrigin<%d>{{%s}}, true"):format(#origin, at) or at)
    stores[i] = ("lnt::tma_store(tile + %d, map, lnt::BoxOrigin<%d>{{%s}}, streamed);")
      :format(box.offset, #origin, at)
  end
  return (STRUCT:gsub("%$store", self.store and STORE or ""):gsub("%$(%a+)", {
    name = name,
    bytes = self.bytes,
    more = self.is_multicast and ", int rank" or "",
    corner = table.concat(corner, ", "),
    loads = table.concat(loads, "\n    "),
    stores = table.concat(stores, "\n    "),
  }))
end

---@param element string
---@param tensor lunatile.Layout
---@param tile lunatile.Layout|lunatile.Composed
---@param options {store: boolean?}?
---@param is_multicast boolean? There are then two boxes or more.
---@return lunatile.TmaTile
local function cut(element, tensor, tile, options, is_multicast)
  args.expect(args.is_layout(tile) and tile:size() > 0, tile, "tma_tile: the tile",
    "a layout with elements")
  local inner, box_shape, counts = tile:inner(), {}, {}
  for mode = 0, inner:rank() - 1 do
    local run = inner:mode(mode):coalesce():leaves()[1]
    local length = math.min(run, LONGEST_BOX)
    while run % length ~= 0 or length < run and length > 8 and length % 8 ~= 0 do
      length = length - 1
    end
    box_shape[mode + 1] = length
    counts[mode + 1] = inner:mode(mode):size() // box_shape[mode + 1]
  end
  local last = #box_shape > 1 and inner:mode(1)(1) < inner:mode(0)(1) and 1 or #box_shape
  if is_multicast and algebra.layout(counts):size() == 1 then
    args.expect(box_shape[last] % 2 == 0, box_shape[last], "tma_tile: a halved mode", "even")
    box_shape[last], counts[last] = box_shape[last] // 2, 2
  end
  local map = new_map(element, tensor, algebra.composition(tile, box_shape), options)
  local count = algebra.layout(counts):size()
  if count > MOST_BOXES then
    args.fail("tma_tile: %s takes %d boxes, and the limit is %d", tile, count, MOST_BOXES)
  elseif not inner:is_injective() then
    args.fail("tma_tile: the boxes of %s overlap", tile)
  end

  -- A box starts on a multiple of 128 bytes, and where its swizzle starts to repeat.
  local element_bytes, boxes = core.types[element].bytes, {}
  local alignment = math.max(128, 8 * map:info().swizzle_bytes)
  for index = 0, count - 1 do
    local corner, offset, rest = {}, 0, index
    for i, length in ipairs(box_shape) do
      corner[i], rest = rest % counts[i] * length, rest // counts[i]
      offset = offset + inner:mode(i - 1)(corner[i]) * element_bytes
    end
    if offset < 0 or offset % alignment ~= 0 then
      args.fail("tma_tile: a box of %s starts at byte %d, not a non-negative multiple of %d", tile,
        offset, alignment)
    end
    boxes[index + 1] = { offset = offset, corner = corner }
  end
  if not inner:is_contiguous() then -- Rings lay tiles `bytes` apart.
    args.fail("tma_tile: the boxes of %s leave gaps", tile)
  end
  return setmetatable({
    map = map, bytes = tile:size() * element_bytes, boxes = boxes,
    store = options ~= nil and options.store == true, is_multicast = is_multicast,
  }, TmaTile)
end

---Moves tiles of `tensor` to or from shared memory laid out as `tile`, whose modes are the tensor's
---first. A box is the first run of each mode, or as much of it as TMA takes: for a tile of
---lt.swizzled_tile, one strip.
---@param element string The element type.
---@param tensor lunatile.Layout
---@param tile lunatile.Layout|lunatile.Composed
---@param options {store: boolean?}?
---@return lunatile.TmaTile
function M.tma_tile(element, tensor, tile, options)
  return byte_swizzle.attempt(tile, element,
    function(layout) return cut(element, tensor, layout, options) end)
end

---The same for a cluster of two blocks, each of which loads half the boxes for both. Its `load`
---takes the block's rank last.
---@param element string
---@param tensor lunatile.Layout
---@param tile lunatile.Layout|lunatile.Composed
---@return lunatile.TmaTile
function M.multicast_tile(element, tensor, tile) return cut(element, tensor, tile, nil, true) end

---A tensor map, which moves boxes of `tensor` to or from shared memory laid out as `box`.
---@param element string The element type.
---@param tensor lunatile.Layout|lunatile.Composed
---@param box lunatile.Layout|lunatile.Composed
---@param options lunatile.TmaOptions?
---@return lunatile.Tma
function M.tma(element, tensor, box, options)
  return byte_swizzle.attempt(box, element,
    function(layout) return new_map(element, tensor, layout, options) end)
end

---Whether there is such a map.
---@param element string
---@param tensor lunatile.Layout|lunatile.Composed
---@param box lunatile.Layout|lunatile.Composed
---@param options lunatile.TmaOptions?
---@return boolean
---@return string? why_not
function M.tma_fits(element, tensor, box, options)
  local function fits(layout) return try_map(element, tensor, layout, options) end
  local fitting, why = fits(box)
  if fitting then
    return true
  end
  return false, byte_swizzle.advised(why --[[@as string]], byte_swizzle.advice(box, element, fits))
end

core.guard(TmaTile, "TmaTile")

return M

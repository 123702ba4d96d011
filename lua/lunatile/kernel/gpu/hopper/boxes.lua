---Reads a tensor map, and a tile's corner in it, off a load or a store of global memory.
---
---Each leaf of the array's layout is a dimension. TMA drops what lies outside a dimension, so an
---access's bounds must be those of dimensions, or hold for all of the tile or none of it.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local code = require "lunatile.kernel.gpu.code"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local index = require "lunatile.kernel.ir.index"
local shared_layouts = require "lunatile.kernel.gpu.shared_layouts"
local tables = require "lunatile.support.tables"
local tma = require "lunatile.tiling.tma"
local vectors = require "lunatile.kernel.gpu.vectors"
local wgmma = require "lunatile.tiling.wgmma"

local M = {}

local CHUNK_BYTES = 16

---A corner this far before a tensor puts any tile outside it.
local FAR_OUTSIDE = -(1 << 30)

---@class lunatile.Dimension
---@field size lunatile.Size
---@field stride lunatile.Size
---@field corner lunatile.Index
---@field mode integer? Of the tile, from 1, if it spans this dimension.

---@class lunatile.Window
---@field access lunatile.Instruction
---@field dimensions lunatile.Dimension[] Those that the tile spans come first, in its order.
---@field modes integer[] Of the tile, that span them.
---@field contiguous integer One of those.
---@field misalignment string? Why TMA cannot start where the tile does.
---@field corner lunatile.Index[]
---@field bounds lunatile.Index[] Unless they hold, none of the tile exists.

---@param x lunatile.Index
---@return lunatile.Size? size If it depends on extents alone.
local function as_size(x)
  local size = type(x) == "table" and x.constant or x
  for i, atom in ipairs(type(x) == "table" and x.atoms or {}) do
    if atom.kind ~= "size" then
      return nil
    end
    size = size + atom.extent * x.scales[i]
  end
  return size
end

---@param access lunatile.Instruction
---@return lunatile.Size[]? sizes Of the array's modes, as far as the access may reach.
---@return lunatile.Index[]? others The bounds that are the same for the whole tile.
local function read_bounds(access)
  local sizes, others = args.joined(access.array.shape), {}
  for _, bound in ipairs(index.in_doubt(access.bounds)) do
    local is_read = false
    for mode, x in ipairs(access.at) do
      local size = as_size(bound + x + 1)
      if bound == x and access.op == "store" then -- A store may not start before its tensor.
        return nil
      end
      is_read = is_read or bound == x or size ~= nil and extent.low(size) > 0
      sizes[mode] = size and extent.low(size) > 0 and extent.minimum(sizes[mode], size)
        or sizes[mode]
    end
    if not is_read and bound.uses & index.COORDINATES ~= 0 then
      return nil
    end
    others[#others + 1] = not is_read and bound or nil
  end
  return sizes, others
end

---@param dimension lunatile.Dimension Its `corner` is still over the tile's coordinates.
---@return boolean is_box Whether those are one coordinate at most, with steps of 1.
local function find_corner(dimension)
  local along = index.find(dimension.corner, function(atom) return atom.kind == "coordinate" end)
  if not along then
    return true
  end
  local scale, rest = vectors.linear_in(dimension.corner,
    function(atom) return atom.key == along.key end)
  dimension.corner, dimension.mode = rest, along.mode + 1
  return scale == 1 and index.uses { rest } & index.COORDINATES == 0
end

---@param access lunatile.Instruction
---@param sizes lunatile.Size[]
---@return lunatile.Dimension[]?
local function read_dimensions(access, sizes)
  local array, dimensions = access.array, {}
  for mode, x in ipairs(access.at) do
    local lengths, strides =
      (#access.at > 1 and array.layout:mode(mode - 1) or array.layout):coalesce():leaves()
    if #lengths > 1 and sizes[mode] ~= array.shape[mode] then
      return nil
    end
    for leaf, length in ipairs(#lengths > 1 and lengths or { sizes[mode] }) do
      local is_last, count = leaf == #lengths, index.size(length)
      local dimension = { size = length, stride = strides[leaf], corner = is_last and x
        or x % count }
      if not find_corner(dimension) then
        return nil
      end
      dimensions[#dimensions + 1] = (length ~= 1 or dimension.corner ~= 0 or dimension.mode)
        and dimension or nil
      x = is_last and 0 or x // count
    end
  end
  return tables.sorted_by(dimensions, function(dimension) return dimension.mode or math.huge end)
end

---@param array lunatile.Storage
---@param corner lunatile.Index Along a contiguous dimension.
---@return string?
local function misalignment(array, corner)
  return array.align < CHUNK_BYTES and "the tensor is not aligned to 16 bytes"
    or index.divisor(corner) * core.types[array.type].bytes % CHUNK_BYTES ~= 0
    and "the tile does not start on a multiple of 16 bytes" or nil
end

---@param access lunatile.Instruction
---@return lunatile.Window?
---@return string? why_not
function M.window(access)
  local array = access.array
  local bits = core.types[array.type].bits
  if bits < 8 or bits > 64 or array.type ~= array.param.type then
    return nil, array.type == array.param.type and "its type is " .. array.type or "it is recast"
  end
  local sizes, bounds = read_bounds(access)
  local dimensions = sizes and array.layout:inner() == array.layout and read_dimensions(access,
    sizes)
  if not dimensions then
    return nil, "the tile is not a box of the tensor"
  end
  local window = { access = access, dimensions = dimensions, modes = {}, bounds = bounds,
    corner = tables.map(dimensions, function(dimension) return dimension.corner end) }
  for mode, size in ipairs(access.shape) do
    local dimension = dimensions[#window.modes + 1]
    if size > 1 and not (dimension and dimension.mode == mode) then
      return nil, "the tile is not a box of the tensor"
    elseif size > 1 then
      window.modes[#window.modes + 1] = mode
      if dimension.stride == 1 and (window.misalignment or not window.contiguous) then
        window.contiguous, window.misalignment = mode, misalignment(array, dimension.corner)
      end
    end
  end
  if (dimensions[#window.modes + 1] or {}).mode then
    return nil, "the tile is not a box of the tensor"
  end
  for _, dimension in ipairs(dimensions) do
    if extent.high(dimension.size) > -FAR_OUTSIDE then
      return nil, "a mode may have over 2^30 elements"
    end
  end
  return window.contiguous and window, "no mode is contiguous"
end

---A layout that TMA can fill, for a tile that threads will read.
---@param window lunatile.Window
---@param shape integer[]
---@return lunatile.SizedLayout
function M.layout(window, shape)
  return #shape == 2 and args.if_possible(wgmma.swizzled_tile, window.access.array.type, shape,
    window.contiguous - 1) or shared_layouts.compact(shape, window.contiguous)
end

---@param window lunatile.Window
---@param layout lunatile.SizedLayout Of the tile in shared memory, or of each part of it.
---@param is_multicast boolean?
---@return lunatile.TmaTile?
---@return string? why_not
function M.tile(window, layout, is_multicast)
  if window.misalignment then
    return nil, window.misalignment
  end
  local access, sizes, strides = window.access, {}, {}
  for i, dimension in ipairs(window.dimensions) do
    sizes[i], strides[i] = dimension.size, dimension.stride
  end
  if #window.modes < #access.shape then
    layout = layout:with_inner(algebra.select_modes(layout:inner(),
      tables.map(window.modes, function(mode) return mode - 1 end)))
  end
  if #window.modes == 1 then
    layout = layout:with_inner(algebra.make_layout(layout:inner():coalesce()))
  end
  local ok, tile = args.try(is_multicast and tma.multicast_tile or tma.tma_tile, access.array.type,
    algebra.layout(sizes, strides), layout, { store = access.op == "store" })
  return ok and tile or nil, not ok and tostring(tile):gsub("^.-tma[_%a]*: ", "") or nil
end

---Gives the kernel the tensor map, and the code that moves the tile.
---@param g lunatile.Lowering
---@param window lunatile.Window
---@param tile lunatile.TmaTile
---@return string struct
---@return string map
function M.declare(g, window, tile)
  local param = window.access.array.param --[[@as lunatile.ProgramParam]]
  local struct, map = g:name "Boxes", g:name "map"
  g.definitions[#g.definitions + 1] = tile:lower(struct)
  g.params[#g.params + 1] = { declaration = "const __grid_constant__ lnt::TensorMap " .. map,
    param = { name = map, slot = param.name, type = param.type, layout = param.layout,
      access = param.access, tma = tile.map } }
  return struct, map
end

---The coordinates of a corner, as arguments. TMA takes 32 bits of each.
---@param g lunatile.Lowering
---@param corner lunatile.Index[]
---@param bounds lunatile.Index[] Where they fail, the corner is outside.
---@return string
function M.corner(g, corner, bounds)
  local texts = tables.map(corner, function(x)
    return code.index(g, index.maximum(index.minimum(x, -FAR_OUTSIDE), FAR_OUTSIDE))
  end)
  local guard = code.guard(g, bounds)
  texts[1] = guard and ("%s ? %s : %d"):format(guard, texts[1], FAR_OUTSIDE) or texts[1]
  return table.concat(texts, ", ")
end

return M

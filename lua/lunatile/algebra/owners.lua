---The grids that show which thread, and which of its values, has each element of a tile.
local args = require "lunatile.support.args"
local grids = require "lunatile.algebra.grids"
local lt = require("lunatile.core").algebra

local M = {}

---@param title string
---@param tv lunatile.Layout|lunatile.Composed
---@param shape lunatile.Shape
---@param index_of (fun(element: integer): integer?)? What tv gives for each element of the shape,
---if not its 1-D index.
---@return lunatile.Grid
function M.grid(title, tv, shape, index_of)
  local lowest, highest = tv:range()
  if not index_of and (lowest < 0 or highest >= lt.size(shape)) then
    args.fail("picture: %s reaches index %d, outside the tile %s", tv,
      lowest < 0 and lowest or highest, lt.shape(shape))
  end
  index_of = index_of or function(element) return element end
  local threads, find = tv:mode(0):size(), grids.index_finder(tv)
  local sharers = threads // math.max(tv:mode(0):filter():size(), 1)
  if sharers > 1 then
    title = ("%s; the first of %d threads that share each element"):format(title, sharers)
  end
  return grids.over(title, shape, function(element)
    local index = index_of(element)
    local owner = index and find(index)
    if not owner then
      return "."
    end
    return ("T%dV%d"):format(owner % threads, owner // threads), owner % threads
  end)
end

---@param subject lunatile.Atom|lunatile.TiledMma
---@param mnk integer[]
---@param tv_of fun(operand: string): lunatile.Layout
---@return lunatile.Grid[]
local function operand_grids(subject, mnk, tv_of)
  local sizes, list = { M = mnk[1], N = mnk[2], K = mnk[3] }, {}
  for i, operand in ipairs { { "A", "M", "K" }, { "B", "N", "K" }, { "C", "M", "N" } } do
    local name, down, across = table.unpack(operand)
    list[i] = M.grid(("%s: %s, %d x %d (%s x %s)"):format(subject, name, sizes[down], sizes[across],
      down, across), tv_of(name), { sizes[down], sizes[across] })
  end
  return list
end

---@param atom lunatile.Atom
---@return lunatile.Grid[]
local function copy_atom_grids(atom)
  local function side(title, bits, unit, width)
    local shape = { bits:cosize() // unit // width, width }
    return M.grid(("%s: %s"):format(atom, title),
      lt.right_inverse(lt.row_major(shape)):composition(bits:upcast(unit)), shape)
  end
  if atom.tmem_bits then
    local row = atom.tmem_bits:mode(0)
    local unit = row:is_contiguous() and 32 or 16
    return { side(("registers of %d bits, by lane (down) and column of tensor memory"):format(unit),
      atom.src_bits == atom.ref_bits and atom.dst_bits or atom.src_bits, unit, row:size() // unit) }
  end
  local unit, units = atom.src_16 and 16 or 8, atom.src_16 and "16-bit elements" or "bytes"
  local width = math.min(atom.src_bits:cosize() // unit, 8)
  return {
    side("source, in " .. units, atom.src_bits, unit, width),
    side("destination", atom.dst_bits, unit, width),
  }
end

---For each class that deals elements to threads, its grids.
---@type table<string, fun(subject: any): lunatile.Grid[]>
M.of = {}

---@param atom lunatile.Atom
---@return lunatile.Grid[]
function M.of.Atom(atom)
  if atom.kind == "mma" then
    return operand_grids(atom, atom.shape_mnk, function(operand) return atom[operand] end)
  end
  return atom.kind == "copy" and copy_atom_grids(atom)
    or { grids.offsets(atom.swizzled or atom.layout --[[@as lunatile.Layout]]) }
end

---@param mma lunatile.TiledMma
---@return lunatile.Grid[]
function M.of.TiledMma(mma)
  return operand_grids(mma, mma.tile,
    function(operand) return mma["tiled_copy_" .. operand](mma).tv end)
end

---@param copy lunatile.TiledCopy
---@return lunatile.Grid[]
function M.of.TiledCopy(copy)
  local source, destination = copy:pattern_S(copy.tile), copy:pattern_D(copy.tile)
  if source == destination then
    return { M.grid(("%s; source and destination"):format(copy), source, copy.tile) }
  end
  return { M.grid(("%s; source"):format(copy), source, copy.tile),
    M.grid(("%s; destination"):format(copy), destination, copy.tile) }
end

---The first block's first tile, in which what lies outside the array has no owner.
---@param partition lunatile.Partition
---@return lunatile.Grid[]
function M.of.Partition(partition)
  local array, index = partition.array, partition.index
  local view = lt.make_layout(table.unpack(array.modes, 1, #array.modes - array.loops))
  return { M.grid(("%ss %s%s"):format(partition.access, array, array.tilings and "; the first tile"
    or ""), index:take(0, index:rank() - 1 - array.loops), view:shape(), function(element)
    return not array:outside(view(element)) and view(element) or nil
  end) }
end

---@param fragment lunatile.Fragment
---@return lunatile.Grid[]
function M.of.Fragment(fragment)
  return { M.grid(tostring(fragment), fragment.pattern, fragment.tile) }
end

return M

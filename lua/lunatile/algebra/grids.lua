---The grids that picture a layout or a bank report.
local args = require "lunatile.support.args"
local byte_swizzle = require "lunatile.algebra.byte_swizzle"
local check = require "lunatile.support.check"
local core = require "lunatile.core"

local lt = core.algebra
local M = {}

---A grid of any size, whose cells are computed on demand.
---@class lunatile.Grid
---@field title string
---@field rows integer
---@field columns integer
---@field cell fun(row: integer, column: integer): string, integer? Its label and what to colour by.
---@field column_step integer? What each column adds to the numbers above them.

local MOST_SEARCHED = 1 << 16
local RUNS = 8 -- Into which a layout's offsets are coloured.

---A function from an offset to the first index that has it, or to nil.
---@param layout lunatile.Layout|lunatile.Composed
---@return fun(offset: integer): integer?
function M.index_finder(layout)
  local size = layout:size()
  local exists, inverse = args.try(lt.left_inverse, layout)
  if exists and (size > MOST_SEARCHED or layout:filter():is_injective()) then
    return function(offset)
      local index = size > 0 and inverse(offset) or -1
      return index >= 0 and index < size and layout(index) == offset and index or nil
    end
  elseif size > MOST_SEARCHED then
    args.fail("%s has no left inverse, and its %d elements pass a picture's search limit of %d",
      layout, size, MOST_SEARCHED)
  end
  local indices = {}
  for index = size - 1, 0, -1 do
    indices[layout(index)] = index
  end
  return function(offset) return indices[offset] end
end

---Mode 0 runs down and the other modes across. A single mode runs across.
---@param shape lunatile.Shape
---@return integer rows
---@return integer columns
local function grid_size(shape)
  local sizes = lt.product_each(shape)
  if #sizes == 1 then
    return 1, sizes[1]
  end
  return sizes[1], lt.size { table.unpack(sizes, 2) }
end

---@param title string
---@param shape lunatile.Shape
---@param cell fun(index: integer): string, integer?
---@return lunatile.Grid
function M.over(title, shape, cell)
  local rows, columns = grid_size(shape)
  return { title = title, rows = rows, columns = columns,
    cell = function(row, column) return cell(row + rows * column) end }
end

---Runs of neighbouring offsets share a colour, which shows where memory is contiguous.
---@param layout lunatile.Layout|lunatile.Composed
---@return lunatile.Grid
function M.offsets(layout)
  if layout:axes() > 0 then
    return M.over(tostring(layout), layout, function(index) return tostring(layout(index)) end)
  end
  local run = math.max(layout:size() // RUNS, 1)
  local outer = layout:inner() ~= layout and (layout --[[@as lunatile.Composed]]):parts()
  if args.class(outer) == "Swizzle" then
    run = 1 << select(2, (outer --[[@as lunatile.Swizzle]]):parts())
  end
  return M.over(tostring(layout), layout, function(index)
    local offset = layout(index) --[[@as integer]]
    return tostring(offset), offset // run
  end)
end

---@param layout lunatile.Layout|lunatile.Composed
---@param type_name any
---@return lunatile.Grid
function M.banks(layout, type_name)
  local bytes = check.element_bytes(type_name, "picture: banks")
  layout:range() -- Refuses a coordinate layout.
  local title = byte_swizzle.advised(("Banks of %s, in elements of %d bytes"):format(layout, bytes),
    byte_swizzle.advice(layout, type_name, function(read)
      local _, base, shift = (read:parts() --[[@as lunatile.Swizzle]]):parts()
      return bytes << base == 16 and shift == 3 -- As in the tiles of TMA and wgmma.
    end))
  return M.over(title, layout, function(index)
    local bank = layout(index) % 128 * bytes // 4 % 32
    return tostring(bank), bank // 4
  end)
end

---A function from a 1-D index of a shape to a colour that neighbouring tiles do not share.
---@param shape lunatile.Layout
---@param tiler any
---@return fun(index: integer): integer
local function tile_colors(shape, tiler)
  if tiler == lt.all or tiler == nil or shape:size() == 0 then
    return function() return 0 end
  elseif type(tiler) ~= "table" then
    local tiles = lt.logical_divide(lt.layout(shape:size(), 1), tiler)
    local find, tile_size = M.index_finder(tiles), tiles:mode(0):size()
    return function(index) return find(index) // tile_size end
  end
  local sizes, colors = lt.product_each(shape), {}
  for mode = 1, #sizes do
    colors[mode] = tile_colors(shape:mode(mode - 1), tiler[mode])
  end
  return function(index)
    local color = 0
    for mode, size in ipairs(sizes) do
      color = color + colors[mode](index % size) * (2 * mode - 1)
      index = index // size
    end
    return color
  end
end

---How many different elements one tile has: a leaf of stride 0 only repeats them.
---@param tiler any
---@return integer
local function distinct_size(tiler)
  if type(tiler) ~= "table" then
    return tiler == lt.all and 1 or math.type(tiler) and tiler or tiler:filter():size()
  end
  local size = 1
  for _, entry in ipairs(tiler) do
    size = size * distinct_size(entry)
  end
  return size
end

---@param layout lunatile.Layout|lunatile.Composed
---@param given lunatile.Tiler
---@return lunatile.Grid
function M.tiles(layout, given)
  local tiler = core.tiler(given)
  local tiled = lt.zipped_divide(layout, tiler)
  local color_of = tile_colors(layout:inner(), tiler)
  local overhang = distinct_size(tiler) * tiled:mode(1):size() - layout:size()
  local title = ("%s in %d tiles of %s%s"):format(layout, tiled:mode(1):size(),
    tiler, overhang > 0 and (", %d past the edge"):format(overhang) or "")
  local grid = M.over(title, layout, function(index)
    return tostring(layout(index)), color_of(index)
  end)
  if overhang > 0 and layout:rank() <= 2 and (type(tiler) == "table" or layout:rank() == 1) then
    local rows, columns, inside = grid.rows, grid.columns, grid.cell
    local padded = lt.logical_divide(layout, tiler)
    grid.rows, grid.columns = grid_size(layout:rank() == 1 and padded:size() or padded)
    grid.cell = function(row, column)
      if row < rows and column < columns then
        return inside(row, column)
      end
      return "."
    end
  end
  return grid
end

---The worst request of a report: which thread each bank serves in each wavefront.
---@param report lunatile.BankReport
---@return lunatile.Grid
function M.request(report)
  local step = math.max(report.bytes // 4, 1)
  local served, rows, collides = {}, 0, {}
  for _, lane in ipairs(report.lanes) do
    local place = lane.wavefront * 32 + lane.bank
    served[place] = served[place] or {}
    table.insert(served[place], lane.thread)
    rows = math.max(rows, lane.wavefront + 1)
  end
  for _, conflict in ipairs(report.conflicts) do
    for _, thread in ipairs(conflict.threads) do
      collides[thread] = true
    end
  end
  local GREEN, RED = 1, 3
  return {
    title = byte_swizzle.advised(
      ("Wavefronts (down) and banks (across) of the worst %s; %d in all, ideally %d"):format(
        report.access, report.wavefronts, report.ideal), report.advice),
    rows = rows,
    columns = 32 // step,
    column_step = step,
    cell = function(row, column)
      local threads = served[row * 32 + column * step]
      if not threads then
        return "."
      end
      return ("T%d%s"):format(threads[1], #threads > 1 and "+" .. #threads - 1 or ""),
        collides[threads[1]] and RED or GREEN
    end,
  }
end

return M

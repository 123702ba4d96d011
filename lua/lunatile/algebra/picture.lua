---What a picture holds, whichever way it is drawn: panels, each a titled grid of labelled cells.
local args = require "lunatile.args"
local lt = require("lunatile.core").algebra
local operands = require "lunatile.algebra.operands"

local M = {}

---@class lunatile.PictureOptions
---@field tiler lunatile.Tiler? Colours the layout by the tile that each element falls in.
---@field tile lunatile.Shape? Draws a (thread, value) layout as the owners of these elements.
---@field banks string|integer|nil An element type: draws each element's shared-memory bank.
---@field rows integer? The most rows to draw; the others are elided.
---@field columns integer? The same for columns.
---@field color boolean? For `show`. By default, whether output is a terminal and NO_COLOR is unset.
---@field file string? For `svg`.

---@class lunatile.Cell
---@field label string
---@field color integer? A place in the palette, or nil for none.

---A grid of any size, whose cells are computed on demand.
---@class lunatile.Grid
---@field title string
---@field rows integer
---@field columns integer
---@field cell fun(row: integer, column: integer): string, integer? Its label and what to colour by.
---@field column_step integer? What each column adds to the numbers above them.

---The part of a grid that is drawn. Its first row and column are the numbers along the edges.
---@class lunatile.Panel
---@field title string
---@field cells lunatile.Cell[][]

---Light backgrounds under black text, as red, green and blue levels of the terminal's colour cube.
M.palette = {
  { 3, 4, 5 }, { 3, 5, 3 }, { 5, 5, 3 }, { 5, 3, 3 }, { 4, 3, 5 }, { 3, 5, 5 }, { 5, 4, 2 },
  { 5, 4, 5 },
}

local MOST_LINES, DEFAULT_ROWS, DEFAULT_COLUMNS = 256, 32, 32
local MOST_SEARCHED = 1 << 16

---A function from an offset to the first index that has it, or to nil.
---@param layout lunatile.Layout|lunatile.Composed
---@return fun(offset: integer): integer?
local function index_finder(layout)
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
  local sizes = operands.mode_sizes(shape)
  if #sizes == 1 then
    return 1, sizes[1]
  end
  return sizes[1], lt.size { table.unpack(sizes, 2) }
end

---@param title string
---@param shape lunatile.Shape
---@param cell fun(index: integer): string, integer?
---@return lunatile.Grid
local function grid_over(title, shape, cell)
  local rows, columns = grid_size(shape)
  return { title = title, rows = rows, columns = columns,
    cell = function(row, column) return cell(row + rows * column) end }
end

---Runs of neighbouring offsets share a colour, which shows where memory is contiguous.
---@param layout lunatile.Layout|lunatile.Composed
---@return lunatile.Grid
local function offset_grid(layout)
  if layout:axes() > 0 then
    return grid_over(tostring(layout), layout, function(index) return tostring(layout(index)) end)
  end
  local run = math.max(layout:size() // #M.palette, 1)
  if layout:inner() ~= layout then
    local outer = (layout --[[@as lunatile.Composed]]):parts()
    if args.class(outer) == "Swizzle" then
      local _, base = (outer --[[@as lunatile.Swizzle]]):parts()
      run = 1 << base
    end
  end
  return grid_over(tostring(layout), layout, function(index)
    local offset = layout(index) --[[@as integer]]
    return tostring(offset), offset // run
  end)
end

---@param layout lunatile.Layout|lunatile.Composed
---@param type_name any
---@return lunatile.Grid
local function bank_grid(layout, type_name)
  local bytes = operands.element_bytes(type_name, "picture: banks")
  layout:range() -- Refuses a coordinate layout.
  local title = ("Banks of %s, in elements of %d bytes"):format(layout, bytes)
  return grid_over(title, layout, function(index)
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
    local find, tile_size = index_finder(tiles), tiles:mode(0):size()
    return function(index) return find(index) // tile_size end
  end
  local sizes, colors = operands.mode_sizes(shape), {}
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
local function tiling_grid(layout, given)
  local tiler = operands.tiler(given)
  local tiled = lt.zipped_divide(layout, tiler)
  local color_of = tile_colors(layout:inner(), tiler)
  local overhang = distinct_size(tiler) * tiled:mode(1):size() - layout:size()
  local title = ("%s in %d tiles of %s%s"):format(layout, tiled:mode(1):size(),
    operands.tiler_text(tiler), overhang > 0 and (", %d past the edge"):format(overhang) or "")
  local grid = grid_over(title, layout, function(index)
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

---@param title string
---@param tv lunatile.Layout|lunatile.Composed
---@param shape lunatile.Shape
---@return lunatile.Grid
local function owner_grid(title, tv, shape)
  local lowest, highest = tv:range()
  if lowest < 0 or highest >= lt.size(shape) then
    args.fail("picture: %s reaches index %d, outside the tile %s", tv,
      lowest < 0 and lowest or highest, lt.shape(shape))
  end
  local threads, find = tv:mode(0):size(), index_finder(tv)
  local sharers = threads // math.max(tv:mode(0):filter():size(), 1)
  if sharers > 1 then
    title = ("%s; the first of %d threads that share each element"):format(title, sharers)
  end
  return grid_over(title, shape, function(index)
    local owner = find(index)
    if not owner then
      return "."
    end
    return ("T%dV%d"):format(owner % threads, owner // threads), owner % threads
  end)
end

---@param atom lunatile.Atom
---@return lunatile.Grid[]
local function atom_grids(atom)
  if atom.kind == "smem" then
    return { offset_grid(atom.swizzled) }
  elseif atom.kind == "copy" then
    local source, destination, unit = atom.src_16, atom.dst_16, "16-bit elements"
    if not (source and destination) then
      source, destination, unit = atom.src_bits:upcast(8), atom.dst_bits:upcast(8), "bytes"
    end
    local width = math.min(source:cosize(), 8)
    local shape = { source:cosize() // width, width }
    local by_rows = lt.right_inverse(lt.row_major(shape))
    return {
      owner_grid(("%s: source, in %s"):format(atom, unit), by_rows:composition(source), shape),
      owner_grid(("%s: destination"):format(atom), by_rows:composition(destination), shape),
    }
  end
  local m, n, k = table.unpack(atom.shape_mnk)
  return {
    owner_grid(("%s: A, %d x %d (M x K)"):format(atom, m, k), atom.A, { m, k }),
    owner_grid(("%s: B, %d x %d (N x K)"):format(atom, n, k), atom.B, { n, k }),
    owner_grid(("%s: C, %d x %d (M x N)"):format(atom, m, n), atom.C, { m, n }),
  }
end

---The worst request of a report: which thread each bank serves in each wavefront.
---@param report lunatile.BankReport
---@return lunatile.Grid
local function request_grid(report)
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
    title = ("Wavefronts (down) and banks (across) of the worst %s; %d in all, ideally %d"):format(
      report.access, report.wavefronts, report.ideal),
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

---The rows or columns to draw: all, or else the first few, `false` for the gap, and the last.
---@param count integer
---@param most integer
---@return (integer|false)[]
local function visible(count, most)
  local lines = {}
  for i = 1, math.min(count, most) do
    lines[i] = i - 1
  end
  if count > most then
    lines[most - 1], lines[most] = false, count - 1
  end
  return lines
end

---@param grid lunatile.Grid
---@param most_rows integer
---@param most_columns integer
---@return lunatile.Panel
local function draw(grid, most_rows, most_columns)
  local rows, columns = visible(grid.rows, most_rows), visible(grid.columns, most_columns)
  local cells = { { { label = "" } } }
  for j, column in ipairs(columns) do
    cells[1][j + 1] = { label = column and tostring(column * (grid.column_step or 1)) or "..." }
  end
  for i, row in ipairs(rows) do
    local line = { { label = row and tostring(row) or ":" } }
    for j, column in ipairs(columns) do
      local label, color = row and "..." or ":", nil
      if row and column then
        label, color = grid.cell(row, column)
      end
      line[j + 1] = { label = label, color = color and color % #M.palette + 1 }
    end
    cells[i + 1] = line
  end
  return { title = grid.title, cells = cells }
end

---@param subject any
---@param options table
---@param what string
---@return lunatile.Grid[]
local function grids_of(subject, options, what)
  local class = args.class(subject)
  local views = 0
  for _, key in ipairs { "tiler", "tile", "banks" } do
    args.expect(options[key] ~= false, false, ("%s: %s"):format(what, key), "a value or nil")
    views = views + (options[key] and 1 or 0)
  end
  if views > ((class == "Atom" or class == "BankReport") and 0 or 1) then
    args.fail("%s: only a layout takes `tiler`, `tile` or `banks`, and only one of them", what)
  elseif class == "Atom" then
    return atom_grids(subject)
  elseif class == "BankReport" then
    return { request_grid(subject) }
  end
  args.expect(operands.is_layout(subject) or type(subject) == "string", subject,
    what .. ": the subject", "a layout, an atom or the result of lt.banks")
  local layout = lt.layout(subject)
  return {
    options.tiler and tiling_grid(layout, options.tiler)
      or options.banks and bank_grid(layout, options.banks)
      or options.tile and owner_grid(("Threads and values of %s"):format(layout), layout,
        options.tile)
      or offset_grid(layout),
  }
end

---@param subject any
---@param options table Their keys are already checked.
---@param what string
---@param fit (fun(panel: lunatile.Panel): integer)? How many columns there is room for.
---@return lunatile.Panel[]
function M.panels(subject, options, what, fit)
  local function most(key, default)
    return options[key] == nil and default
      or args.integer(options[key], ("%s: %s, within the picture size limit,"):format(what, key), 3,
        MOST_LINES)
  end
  local rows, columns = most("rows", DEFAULT_ROWS), most("columns", DEFAULT_COLUMNS)
  local panels = {}
  for i, grid in ipairs(grids_of(subject, options, what)) do
    panels[i] = draw(grid, rows, columns)
    local room = fit and options.columns == nil and math.max(fit(panels[i]), 3) or columns
    if room < math.min(columns, grid.columns) then
      panels[i] = draw(grid, rows, room)
    end
  end
  return panels
end

---The length of the longest label in a panel's first column, and of that in the others.
---@param panel lunatile.Panel
---@return integer
---@return integer
function M.label_widths(panel)
  local edge, body = 1, 1
  for _, line in ipairs(panel.cells) do
    edge = math.max(edge, #line[1].label)
    for j = 2, #line do
      body = math.max(body, #line[j].label)
    end
  end
  return edge, body
end

return M

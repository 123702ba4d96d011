---What a picture holds, whichever way it is drawn: panels, each a titled grid of labelled cells.
local args = require "lunatile.support.args"
local grids = require "lunatile.algebra.grids"
local lt = require("lunatile.core").algebra
local owners = require "lunatile.algebra.owners"

local M = {}

---@alias lunatile.Drawable lunatile.AnyLayout|lunatile.Atom|lunatile.BankReport|lunatile.TiledCopy
---| lunatile.TiledMma|lunatile.Partition|lunatile.Fragment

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

---The part of a grid that is drawn. Its first row and column are the numbers along the edges.
---@class lunatile.Panel
---@field title string
---@field cells lunatile.Cell[][]
---@field edge integer The length of the longest label in the first column.
---@field body integer That in the others.

---Light backgrounds under black text, as red, green and blue levels of the terminal's colour cube.
M.palette = {
  { 3, 4, 5 }, { 3, 5, 3 }, { 5, 5, 3 }, { 5, 3, 3 }, { 4, 3, 5 }, { 3, 5, 5 }, { 5, 4, 2 },
  { 5, 4, 5 },
}

local MOST_LINES, DEFAULT_ROWS, DEFAULT_COLUMNS = 256, 32, 32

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
  local cells, edge, body = { { { label = "" } } }, 1, 1
  for j, column in ipairs(columns) do
    local label = column and tostring(column * (grid.column_step or 1)) or "..."
    cells[1][j + 1], body = { label = label }, math.max(body, #label)
  end
  for i, row in ipairs(rows) do
    local line = { { label = row and tostring(row) or ":" } }
    for j, column in ipairs(columns) do
      local label, color = row and "..." or ":", nil
      if row and column then
        label, color = grid.cell(row, column)
      end
      line[j + 1] = { label = label, color = color and color % #M.palette + 1 }
      body = math.max(body, #label)
    end
    cells[i + 1], edge = line, math.max(edge, #line[1].label)
  end
  return { title = grid.title, cells = cells, edge = edge, body = body }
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
  if views > ((owners.of[class] or class == "BankReport") and 0 or 1) then
    args.fail("%s: only a layout takes `tiler`, `tile` or `banks`, and only one of them", what)
  elseif owners.of[class] then
    return owners.of[class](subject)
  elseif class == "BankReport" then
    return { grids.request(subject) }
  end
  args.expect(args.is_layout(subject) or type(subject) == "string", subject,
    what .. ": the subject",
    "a layout, an atom, a tiled copy or MMA, a partition, a fragment or the result of lt.banks")
  local layout = lt.layout(subject)
  return {
    options.tiler and grids.tiles(layout, options.tiler)
      or options.banks and grids.banks(layout, options.banks)
      or options.tile and owners.grid(("Threads and values of %s"):format(layout), layout,
        options.tile)
      or grids.offsets(layout),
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

return M

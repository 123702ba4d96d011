---Writes rows as they come: as a table for people, or as CSV, TSV or JSON.
local fail = require("lunatile.cli.common.options").fail
local files = require "lunatile.support.files"

local M = {}

M.OPTIONS = { format = { "table", "csv", "tsv", "json" }, output = "text" }

M.USAGE = [[
  --format FORMAT    table, csv, tsv or json (default: by the output's suffix, else table)
  --output FILE      write the rows there, and show a table as they come
]]

---@class lunatile.Column
---@field key string
---@field width integer? In a table.
---@field format string? In a table, for a number. Such a column is aligned to the right.
---@field detail boolean? Left out of a table.

---@alias lunatile.RowValue string|number|boolean|nil

---Nil for a value that is missing or not finite. A float reads back as itself.
---@param value lunatile.RowValue
---@return string?
local function literal(value)
  if math.type(value) ~= "float" then
    return value ~= nil and tostring(value) or nil
  elseif value - value ~= 0 then
    return nil
  end
  local short = ("%.15g"):format(value)
  return tonumber(short) == value and short or ("%.17g"):format(value)
end

---The text, with U+FFFD for each byte that is not UTF-8.
---@param text string
---@return string
function M.valid_text(text)
  local pieces, at = {}, 1
  while true do
    local _, bad = utf8.len(text, at)
    pieces[#pieces + 1] = text:sub(at, bad and bad - 1 or -1)
    if not bad then
      return table.concat(pieces, "\u{fffd}")
    end
    at = bad + 1
  end
end

---A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
---@param value lunatile.RowValue
---@return string
local function spreadsheet_cell(value)
  if type(value) ~= "string" then
    return literal(value) or ""
  end
  return (value:find "^%s*[=+@%-]" or value:find "^[\t\r]") and "'" .. value or value
end

---@param separator string
---@return fun(value: lunatile.RowValue): string
local function quoting(separator)
  return function(value)
    local text = spreadsheet_cell(value)
    return text:find('["\r\n' .. separator .. "]") and '"' .. text:gsub('"', '""') .. '"' or text
  end
end

---@param value lunatile.RowValue
---@return string
local function json_cell(value)
  if type(value) ~= "string" then
    return literal(value) or "null"
  end
  return '"' .. M.valid_text(value):gsub('[%c"\\]', function(character)
    return character:find "%c" and ("\\u%04x"):format(character:byte()) or "\\" .. character
  end) .. '"'
end

---@param value lunatile.RowValue
---@param column lunatile.Column
---@return string
local function table_cell(value, column)
  local text = type(value) == "number" and column.format and column.format:format(value)
    or M.valid_text(literal(value) or "-"):gsub("%c", " ")
  local gap = (" "):rep(math.max(column.width or 0, #column.key) - utf8.len(text))
  return column.format and gap .. text or text .. gap
end

---@class lunatile.RowFormat
---@field cell fun(value: lunatile.RowValue, column: lunatile.Column): string
---@field between string

---@type table<string, lunatile.RowFormat>
local FORMATS = {
  table = { cell = table_cell, between = "  " },
  csv = { cell = quoting ",;", between = "," },
  tsv = { cell = quoting "\t", between = "\t" },
  json = {
    cell = function(value, column) return json_cell(column.key) .. ": " .. json_cell(value) end,
    between = ", ",
  },
}

---@class lunatile.RowSink
---@field columns lunatile.Column[]
---@field format string
---@field draft lunatile.Draft? Of `path`; without one, rows go to standard output.
---@field broken boolean? Whether a write has failed.
---@field path string?
---@field echo lunatile.RowSink?
---@field count integer
local Sink = {}
Sink.__index = Sink

---@param sink lunatile.RowSink
---@param ok any
---@param why string?
local function check(sink, ok, why)
  if not ok then
    sink.broken = true
    fail("cannot write %s: %s", sink.path or "the output", why)
  end
end

---@param sink lunatile.RowSink
---@param text string
local function write(sink, text)
  check(sink, (sink.draft or io.stdout):write(text))
  if not sink.draft then
    check(sink, io.stdout:flush())
  end
end

---@param sink lunatile.RowSink
---@param row table<string, lunatile.RowValue>
---@return string
local function line(sink, row)
  local format, cells = FORMATS[sink.format], {}
  for _, column in ipairs(sink.columns) do
    if not (column.detail and sink.format == "table") then
      cells[#cells + 1] = format.cell(row[column.key], column)
    end
  end
  local text = table.concat(cells, format.between)
  return sink.format == "table" and text:match "^.*%S" or text
end

---Writes one row, which has left the process when this returns.
---@param row table<string, lunatile.RowValue>
function Sink:add(row)
  if self.format == "json" then
    write(self, (self.count > 0 and ",\n{" or "\n{") .. line(self, row) .. "}")
  else
    write(self, line(self, row) .. "\n")
  end
  self.count = self.count + 1
  if self.echo then
    self.echo:add(row)
  end
end

---A run that fails keeps the rows that it finished or, if there are none, the earlier file.
---@param failure any
function Sink:__close(failure)
  local draft <close> = self.draft
  if self.broken or draft and failure and self.count == 0 then
    return
  elseif self.format == "json" then
    write(self, "\n]\n")
  end
  if draft then
    check(self, draft:publish())
  end
end

---Starts the output. Close the result, as with `<close>`, to end it.
---@param columns lunatile.Column[]
---@param values {format: string?, output: string?}
---@return lunatile.RowSink
function M.open(columns, values)
  local path = values.output
  local suffix = path and path:lower():match "%.(%a+)$"
  local format = values.format or FORMATS[suffix] and suffix or "table"
  local sink = setmetatable({
    columns = columns, format = format, draft = path and files.draft(path), path = path,
    count = 0,
  }, Sink)
  local header = {}
  for _, column in ipairs(columns) do
    header[column.key] = column.key
  end
  write(sink, format == "json" and "[" or line(sink, header) .. "\n")
  sink.echo = path and M.open(columns, {}) or nil
  return sink
end

---Tells the user something, apart from the rows.
---@param text string
function M.note(text)
  io.stderr:write(text, "\n")
end

return M

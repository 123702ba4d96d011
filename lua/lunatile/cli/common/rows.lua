---Writes rows as they come: as a table for people, or as CSV, TSV or JSON.
local args = require "lunatile.support.args"
local data = require "lunatile.tuning.records.data"
local files = require "lunatile.support.files"
local tables = require "lunatile.support.tables"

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

---A table is written as the text that records use.
---@alias lunatile.RowValue string|number|boolean|table|nil

---Nil for a value that is missing or not finite. A float reads back as itself.
---@param value lunatile.RowValue
---@return string?
local function literal(value)
  local is_finite = type(value) ~= "number" or value - value == 0
  return type(value) == "string" and value or value ~= nil and is_finite and data.encode(value)
    or nil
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
---@param separators string
---@return fun(value: lunatile.RowValue): string
local function quoting(separators)
  return function(value)
    local text = literal(value) or ""
    if type(value) == "string" and (text:find "^%s*[=+@%-]" or text:find "^[\t\r]") then
      text = "'" .. text
    end
    return text:find('["\r\n' .. separators .. "]") and '"' .. text:gsub('"', '""') .. '"' or text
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

---@param format string
---@param columns lunatile.Column[]
---@param row table<string, lunatile.RowValue>? Nil for the header.
---@return string
local function line(format, columns, row)
  local text = table.concat(tables.map(columns, function(column)
    local value = (row or { [column.key] = column.key })[column.key]
    return not (column.detail and format == "table")
      and FORMATS[format].cell(type(value) == "table" and data.encode(value) or value, column)
  end), FORMATS[format].between)
  return format == "table" and text:match "^.*%S" or text
end

---@class lunatile.RowSink
---@field add fun(self: lunatile.RowSink, row: table<string, lunatile.RowValue>)

---Starts the output. Close the result, as with `<close>`, to end it. A run that fails keeps the
---rows that it finished or, if there are none, the earlier file.
---@param columns lunatile.Column[]
---@param values {format: string?, output: string?}
---@return lunatile.RowSink
function M.open(columns, values)
  local path = values.output
  local suffix = path and path:lower():match "%.(%a+)$"
  local format = values.format or FORMATS[suffix] and suffix or "table"
  local draft, count, broken = path and files.draft(path), 0, false
  local function check(ok, why)
    if not ok then
      broken = true
      args.fail("cannot write %s: %s", path or "the output", why)
    end
  end
  local function write(text)
    check((draft or io.stdout):write(text))
    return draft or check(io.stdout:flush())
  end
  write(format == "json" and "[" or line(format, columns) .. "\n")
  local echo = path and M.open(columns, {})

  local function add(_, row)
    local text = line(format, columns, row)
    write(format == "json" and (count > 0 and ",\n{" or "\n{") .. text .. "}" or text .. "\n")
    count = count + 1
    return echo and echo:add(row)
  end
  local function close(_, failure)
    local _ <close> = draft
    if broken or draft and failure and count == 0 then
      return
    elseif format == "json" then
      write "\n]\n"
    end
    return draft and check(draft:publish())
  end
  return setmetatable({ add = add }, { __close = close })
end

return M

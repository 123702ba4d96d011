---Records as text: a heading, and then one table on each line. Exports may be concatenated.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local data = require "lunatile.tuning.records.data"

local M = {}

local FORMAT = 1
local TEXTS = { "device", "structure", "problem", "family", "version", "outcome", "note" }
local EXTENTS = { "m", "n", "k", "batch" }
local IS_WINNER = { best = true, partial = true, wrong = false, fault = false }

---A record whose config and scope are tables. Text that is no table is left as it is.
---@param record lunatile.Record
---@return table
function M.expand(record)
  local expanded = args.copy(record, 1) --[[@as table]]
  expanded.config = data.decode(record.config) or record.config
  expanded.scope = record.scope ~= "" and (data.decode(record.scope) or record.scope) or nil
  return expanded
end

---@param records lunatile.Record[]
---@return string
function M.write(records)
  local lines = { "lunatile records " .. FORMAT }
  for i, record in ipairs(records) do
    lines[i + 1] = data.encode(M.expand(record))
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param fields table
---@param where string
---@return lunatile.Record
local function read_record(fields, where)
  local record = {}
  local function take(name, expected, ok)
    args.expect(ok, fields[name], where .. ": " .. name, expected)
    record[name], fields[name] = fields[name], nil
  end
  for _, name in ipairs(TEXTS) do
    take(name, "a string without a NUL",
      type(fields[name]) == "string" and not fields[name]:find "\0")
  end
  for _, name in ipairs(EXTENTS) do
    take(name, "a count", math.type(fields[name]) == "integer" and fields[name] >= 0)
  end
  local is_winner, seconds = IS_WINNER[record.outcome], fields.seconds
  args.expect(is_winner ~= nil, record.outcome, where .. ": outcome",
    '"best", "partial", "wrong" or "fault"')
  take("seconds", is_winner and "a positive number" or "0 for a failure", type(seconds) == "number"
    and (is_winner and seconds > 0 and seconds < math.huge or not is_winner and seconds == 0))
  take("config", "a table", type(fields.config) == "table")
  take("scope", "a table", fields.scope == nil or type(fields.scope) == "table")
  if next(fields) ~= nil then
    args.fail("%s: unknown key %s", where, core.describe((next(fields))))
  end
  record.config = data.encode(record.config)
  record.scope = record.scope and data.encode(record.scope) or ""
  return record
end

---Raises at the first line that is wrong.
---@param text string
---@param name string What messages call the text.
---@return lunatile.Record[]
function M.read(text, name)
  if text:find "^SQLite format 3" then
    args.fail("%s is a store and not an export: merge it instead", name)
  elseif text:find "\0" then
    args.fail("%s holds NUL bytes: an export is UTF-8 text, never UTF-16", name)
  end
  local records, number, has_heading = {}, 0, false
  for line in (text:gsub("\r\n?", "\n") .. "\n"):gmatch "([^\n]*)\n" do
    number, line = number + 1, line:gsub("^\u{feff}", "")
    local where = ("%s, line %d"):format(name, number)
    local format = line:lower():match "^%s*lunatile%s+records%s+(%d+)%s*$"
    if format and tonumber(format) ~= FORMAT then
      args.fail("%s: these records are in format %s, and this Lunatile reads format %d", where,
        format, FORMAT)
    elseif format then
      has_heading = true
    elseif line:find "^%s*[^%s#]" then
      args.expect(has_heading, line, where, ('the heading "lunatile records %d"'):format(FORMAT))
      local fields, why = data.decode(line)
      if not fields then
        args.fail("%s is not a record: %s", where, why)
      end
      records[#records + 1] = read_record(fields --[[@as table]], where)
    end
  end
  if not has_heading then
    args.fail('%s is empty: an export starts with "lunatile records %d"', name, FORMAT)
  end
  return records
end

return M

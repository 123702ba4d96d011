---What Tab does. It only reads tables, so none of the user's code runs.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local display = require "lunatile.cli.prompt.display"
local set = require("lunatile.support.tables").set

local M = {}

local MOST_PARENTS, MOST_LISTED = 16, 300

local KEYWORDS = set [[and break do else elseif end false for function goto if in local nil not or
  repeat return then true until while]]

---The tables in which a value's fields are found, nearest first.
---@param value any
---@return table[]
local function tables_of(value)
  local tables = {}
  for _ = 1, MOST_PARENTS do
    tables[#tables + 1] = type(value) == "table" and value or nil
    local metatable = value ~= nil and debug.getmetatable(value)
    value = metatable and rawget(metatable, "__index") or nil
  end
  return tables
end

---The tables behind a path such as "plan.info.", or the scopes themselves behind an empty one.
---@param path string
---@param scopes table[]
---@return table[]
local function follow(path, scopes)
  local tables = scopes
  for name in path:gmatch "[%w_]+" do
    local value
    for i = #tables, 1, -1 do
      value = args.default(rawget(tables[i], name), value)
    end
    tables = tables_of(value)
  end
  return tables
end

---@param text string
---@param scopes table[]
---@return string[] names
---@return string start What has been typed of one.
local function candidates(text, scopes)
  local word = text:reverse():match "^[%w_.:]*":reverse():gsub("^.*%.%.", "")
  local path, start = word:match "^(.-)([%w_]*)$"
  local tables = {}
  if path == ":" then -- Only running what comes before would tell whose method it is.
    for _, methods in pairs(core.classes) do
      tables[#tables + 1] = methods
    end
  elseif path == "" then
    tables = { KEYWORDS, table.unpack(scopes) }
  elseif path:find "^[%a_]" then
    tables = follow(path, scopes)
  end
  local names = {}
  for _, fields in ipairs(tables) do
    for name, value in next, fields do
      if type(name) == "string" and name:sub(1, #start) == start and name:find "^[%a_][%w_]*$"
        and (start ~= "" or not name:find "^_")
        and (not path:find ":$" or type(value) == "function") then
        names[name] = true
      end
    end
  end
  return args.sorted_keys(names), start
end

---@param text string The line, up to the cursor.
---@param scopes table[] Where a name is looked up, nearest first.
---@param width integer Of the terminal.
---@return string? insertion
---@return string? list The choices, if they share no more letters.
function M.complete(text, scopes, width)
  if not text:find "%S" or text:find "%s$" then
    return "  " -- Pasted code has tabs.
  end
  local names, start = candidates(text, scopes)
  if #names == 0 then
    return nil
  end
  local shared = names[1]
  while names[#names]:sub(1, #shared) ~= shared do
    shared = shared:sub(1, -2)
  end
  if #shared > #start or #names == 1 then
    return shared:sub(#start + 1)
  end
  return nil, #names > MOST_LISTED and #names .. " names" or display.columns(names, width)
end

return M

---Data as one line of text that looks like a Lua constructor. Reading it back runs nothing.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local serial = require "lunatile.support.serial"

local M = {}

local MOST_DEPTH = serial.MOST_DEPTH
local WORDS = { ["true"] = true, ["false"] = false, inf = math.huge, ["-inf"] = -math.huge }

---@param value any
---@return string
local function notation_text(value)
  if type(value) ~= "userdata" or select(2, args.try(algebra.parse, tostring(value))) ~= value then
    args.fail("a config can be recorded only if it holds numbers, strings, booleans, layouts and "
      .. "tables of them, at most %d deep; got %s", MOST_DEPTH, core.describe(value))
  end
  return "parse" .. M.encode(tostring(value))
end

---Equal values give equal text. Raises for what is not data.
---@param value any Numbers, strings, booleans, values of the layout notation, and tables of those.
---@return string
function M.encode(value)
  return serial.text(value, notation_text)
end

---Each reader takes the text and a position, and gives a value and the position after it. If the
---text is not data it gives nil and the position of the fault.
---@alias lunatile.DataReader fun(text: string, at: integer, depth: integer): any, integer

---@type lunatile.DataReader
local read_value

---@type lunatile.DataReader
local function read_string(text, at)
  local body, after = text:match('^"([^"]*)"()', at)
  local valid = body ~= nil
  body = body and body:gsub("\\(%d?%d?%d?)", function(digits)
    valid = valid and #digits == 3 and tonumber(digits) < 256
    return valid and string.char(tonumber(digits) --[[@as integer]]) or ""
  end)
  return valid and body or nil, valid and after or at
end

---Gives false for an item that has no key.
---@type lunatile.DataReader
local function read_key(text, at, depth)
  local name, after = text:match("^([A-Za-z_][A-Za-z0-9_]*)%s*=()", at)
  if name then
    return name, after
  elseif text:sub(at, at) ~= "[" then
    return false, at
  end
  local key, closing = read_value(text, at + 1, depth)
  after = key and text:match("^%s*%]%s*=()", closing)
  return after and key, after or closing
end

---@type lunatile.DataReader
local function read_table(text, at, depth)
  local result, listed = {}, 0
  at = text:match("^{%s*()", at)
  while text:sub(at, at) ~= "}" do
    local key, after = read_key(text, at, depth)
    if key == false then
      listed = listed + 1
      key = listed
    end
    if key == nil or result[key] ~= nil then
      return nil, at
    end
    result[key], after = read_value(text, after, depth)
    at = text:match("^%s*,%s*()", after) or text:match("^%s*()}", after)
    if result[key] == nil or not at then
      return nil, after
    end
  end
  return result, at + 1
end

function read_value(text, at, depth)
  at = text:match("^%s*()", at)
  if text:sub(at, at) == '"' then
    return read_string(text, at, depth)
  elseif text:sub(at, at) == "{" and depth < MOST_DEPTH then
    return read_table(text, at, depth + 1)
  elseif text:find('^parse"', at) then
    local notation, after = read_string(text, at + #"parse", depth)
    local ok, value = args.try(algebra.parse, notation)
    return ok and value or nil, ok and after or at
  end
  local word, after = text:match("^([%w.+-]*)()", at)
  local value = args.default(WORDS[word], tonumber(word))
  return value, value ~= nil and after or at
end

---@param text string
---@return table? value Nil if the text is anything but one table.
---@return string? why
function M.decode(text)
  local value, after = read_value(text, 1, 0)
  if type(value) == "table" and not text:find("%S", after) then
    return value
  end
  local rest = text:sub((value == nil or type(value) == "table") and after or 1)
  return nil, rest == "" and "it ends too soon" or "it cannot be read from " .. core.describe(rest)
end

return M

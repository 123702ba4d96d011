---Data as one line of text that looks like a Lua constructor. Reading it back runs nothing.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local serial = require "lunatile.support.serial"

local M = {}

local MOST_DEPTH = serial.MOST_DEPTH
local WORDS = { ["true"] = true, ["false"] = false, inf = math.huge, ["-inf"] = -math.huge }

---@param text string?
---@return any value
local function parsed(text) return args.if_possible(algebra.parse, text) end

---@param value any
---@return string
local function notation_text(value)
  if type(value) ~= "userdata" or parsed(tostring(value)) ~= value then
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

---@param body string What lies between the quotes.
---@return string? text Nil if an escape is not three digits that give a byte.
local function unescaped(body)
  return not body:gsub("\\%d%d%d", ""):find "\\"
    and args.if_possible(string.gsub, body, "\\(%d%d%d)", string.char) or nil
end

---@param text string
---@return table? value Nil if the text is anything but one table.
---@return string? why
function M.decode(text)
  local at = text:match "^%s*()"

  ---If the pattern matches here, and `convert` gives a value for its capture, passes both it and
  ---the spaces that follow.
  local function take(pattern, convert)
    local _, last, capture = text:find(pattern, at)
    local value = last and (not convert or convert(capture))
    at = value ~= nil and text:match("^%s*()", last + 1) or at
    return value
  end

  ---Gives nil, and stops at the fault, if what is here is not data.
  local function read(depth)
    if depth > MOST_DEPTH or not take "^{" then
      return take('^"([^"]*)"', unescaped)
        or take('^parse"([^"]*)"', function(body) return parsed(unescaped(body)) end)
        or take("^([%w.+-]+)", function(word) return args.default(WORDS[word], tonumber(word)) end)
    end
    local result, listed = {}, 0
    while not take "^}" do
      local key = take("^([A-Za-z_][A-Za-z0-9_]*)%s*=", tostring)
      if not key and take "^%[" then
        key = read(depth + 1)
        key = key and take "^%]%s*=" and key
      elseif not key then
        key, listed = listed + 1, listed + 1
      end
      if not key or result[key] ~= nil then
        return nil
      end
      result[key] = read(depth + 1)
      if result[key] == nil or not (take "^," or text:find("^}", at)) then
        return nil
      end
    end
    return result
  end

  local value = text:find("^{", at) and read(1)
  if value and at > #text then
    return value
  end
  return nil,
    at > #text and "it ends too soon" or "it cannot be read from " .. core.describe(text:sub(at))
end

return M

---Reads a subcommand's arguments.
local args = require "lunatile.support.args"
local tables = require "lunatile.support.tables"

local M = {}

---"count" is an integer from 1. A list holds the words that the option may be.
---@alias lunatile.OptionKind "flag"|"text"|"number"|"count"|string[]

---@param name string
---@param kind lunatile.OptionKind
---@param text string
---@return string|number?
local function convert(name, kind, text)
  local number, expected = tonumber(text), nil
  if type(kind) == "table" then
    for _, choice in ipairs(kind) do
      if choice == text:lower() then
        return choice
      end
    end
    expected = "one of " .. table.concat(kind, ", ")
  elseif kind == "count" then
    if math.type(number) == "integer" and number >= 1 and text:find "^%d+$" then
      return number
    end
    expected = "a whole number of at least 1"
  elseif kind == "number" then
    if number and math.abs(number) < math.huge then
      return number
    end
    expected = "a number"
  elseif text ~= "" then
    return text
  end
  args.fail("--%s must be %s, got %q", name, expected or "some text", text)
end

---Takes `--name value`, `--name=value` and `--flag` anywhere before a `--`.
---@param arguments string[]
---@param ... table<string, lunatile.OptionKind> The options, by name without the dashes.
---@return table<string, any> values
---@return string[] words The other arguments, in order.
function M.parse(arguments, ...)
  local kinds, values, words, at = tables.merged(...), {}, {}, 1
  while arguments[at] and arguments[at] ~= "--" do
    local argument = arguments[at]
    local name, equals, text = argument:match "^%-%-([^=]*)(=?)(.*)$"
    if not argument:find "^%-." or argument:find "^%->" then
      words[#words + 1] = argument
    elseif not kinds[name] then
      args.fail("%s is not an option (known: %s)", argument,
        next(kinds) and "--" .. table.concat(args.sorted_keys(kinds), ", --") or "none")
    elseif values[name] ~= nil then
      args.fail("--%s is given twice", name)
    elseif kinds[name] == "flag" then
      values[name] = equals == "" or args.fail("--%s takes no value", name)
    else
      if equals == "" then
        at, text = at + 1, arguments[at + 1]
        if not text or text:find "^%-%-" then
          args.fail("--%s needs a value after it", name)
        end
      end
      values[name] = convert(name, kinds[name], text)
    end
    at = at + 1
  end
  return values, table.move(arguments, at + 1, #arguments, #words + 1, words)
end

return M

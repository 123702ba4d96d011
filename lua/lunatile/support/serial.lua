---Values as one line that looks like a Lua constructor. Tuning records hold these texts, so they
---must not change.
local args = require "lunatile.support.args"

local M = {}

M.MOST_DEPTH = 16

---The text of a float that reads back as the same value, whatever the host's locale.
---@param value number
---@return string
local function float_text(value)
  local text = ("%.15g"):format(value)
  return ((tonumber(text) == value and text or ("%.17g"):format(value)):gsub("[^%w+-]+", "."))
end

---Equal values give equal text.
---@param value any
---@param other fun(value: any): string For what is no number, string, boolean or shallow table.
---@param depth integer?
---@return string
function M.text(value, other, depth)
  local kind = type(value)
  depth = (depth or 0) + 1
  if kind == "string" then
    return '"' .. value:gsub('[%c"\\]', function(byte) return ("\\%03d"):format(byte:byte()) end)
      .. '"'
  elseif kind == "boolean" or math.type(value) == "integer" then
    return tostring(value)
  elseif kind == "number" and value == value then
    return float_text(value)
  elseif kind ~= "table" or depth > M.MOST_DEPTH then
    return other(value)
  end
  local parts = {}
  for i, item in ipairs(value) do
    parts[i] = M.text(item, other, depth)
  end
  local listed = #parts
  for _, key in ipairs(args.sorted_keys(value)) do
    if math.type(key) ~= "integer" or key < 1 or key > listed then
      local name = type(key) == "string" and key:match "^[A-Za-z_][A-Za-z0-9_]*$"
        or ("[%s]"):format(M.text(key, other, depth))
      parts[#parts + 1] = name .. " = " .. M.text(value[key], other, depth)
    end
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

return M

---Values and lists as the prompt shows them.
local args = require "lunatile.support.args"
local elements = require "lunatile.cli.prompt.elements"

local M = {}

local LINE_WIDTH, MOST_DEPTH, MOST_ITEMS, MOST_IN_ALL = 80, 6, 40, 1000

---@param value any
---@return boolean
local function is_plain_table(value)
  local metatable = debug.getmetatable(value)
  return type(value) == "table"
    and not (metatable and (rawget(metatable, "__tostring") or rawget(metatable, "__name")))
end

---The list's keys, up to one more than can be shown, and then the others in order.
---@param value table
---@return any[] keys
---@return integer listed How many are the list's.
local function keys_of(value)
  local keys, others = {}, {}
  if rawget(debug.getmetatable(value) or {}, "__pairs") then
    pcall(pairs, value) -- The emulator's kernel:info() fills itself in.
  end
  while rawget(value, #keys + 1) ~= nil do
    if #keys > MOST_ITEMS then
      return keys, #keys
    end
    keys[#keys + 1] = #keys + 1
  end
  local listed = #keys
  for key in next, value do
    others[key] = not keys[key] or nil
  end
  others = args.sorted_keys(others)
  return table.move(others, 1, #others, listed + 1, keys), listed
end

---@param value any
---@param depth integer
---@param state {open: table<table, boolean>, items: integer} The tables that enclose this one.
---@return string
local function nested(value, depth, state)
  if type(value) == "string" then
    return (("%q"):format(value):gsub("\\\n", "\\n"))
  elseif not is_plain_table(value) then
    return tostring(value)
  elseif state.open[value] or depth > MOST_DEPTH then
    return "{...}"
  end
  state.open[value] = true
  local keys, listed = keys_of(value)
  local items, flat = {}, listed == #keys
  for i, key in ipairs(keys) do
    if i > MOST_ITEMS or state.items >= MOST_IN_ALL then
      items[i] = "..."
      break
    end
    state.items = state.items + 1
    local label = i <= listed and ""
      or type(key) == "string" and key:find "^[%a_][%w_]*$" and key .. " = "
      or ("[%s] = "):format(nested(key, depth + 1, state))
    items[i] = label .. nested(rawget(value, key), depth + 1, state)
    flat = flat and type(rawget(value, key)) == "number"
  end
  state.open[value] = nil
  local line = table.concat(items, ", ")
  if flat or #line + 2 * depth < LINE_WIDTH and not line:find "\n" then
    return "{" .. line .. "}"
  end
  return "{\n  " .. table.concat(items, ",\n"):gsub("\n", "\n  ") .. ",\n}"
end

---As `tostring`, except that a plain table shows what it holds, within bounds.
---@param value any
---@return string
function M.value(value)
  return is_plain_table(value) and nested(value, 1, { open = {}, items = 0 }) or tostring(value)
end

---@param value any
---@return boolean
local function is_readable_tensor(value)
  return args.class(value) == "Tensor" and pcall(value.device, value) -- Unless it was freed.
    and value:device():info().kind ~= "offline"
end

---The results of an entry. A tensor has its values under it, and then each result starts a line.
---@param ... any
---@return string
function M.results(...)
  local results, separator = table.pack(...), "\t"
  for i = 1, results.n do
    local values = is_readable_tensor(results[i]) and elements(results[i])
    results[i] = M.value(results[i]) .. (values and "\n" .. values or "")
    separator = values and "\n" or separator
  end
  return table.concat(results, separator)
end

---Words in columns, to be read downwards.
---@param words string[]
---@param width integer
---@return string
function M.columns(words, width)
  local cell = 0
  for _, word in ipairs(words) do
    cell = math.max(cell, #word + 2)
  end
  local rows = math.ceil(#words / math.max(1, width // cell))
  local lines = {}
  for i, word in ipairs(words) do
    local row = (i - 1) % rows + 1
    lines[row] = (lines[row] or "") .. word .. (words[i + rows] and (" "):rep(cell - #word) or "")
  end
  return table.concat(lines, "\n")
end

return M

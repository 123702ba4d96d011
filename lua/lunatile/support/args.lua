---Argument checks for the DSL. Every error is a string that blames the script's line.
local core = require "lunatile.core"

local M = {}

---Raises a formatted error.
---@param format string
---@param ... any
function M.fail(format, ...)
  core.raise(format:format(...))
end

---Raises "WHAT must be EXPECTED, got ..." unless `ok`.
---@param ok any
---@param value any
---@param what string
---@param expected string
function M.expect(ok, value, what, expected)
  if not ok then
    M.fail("%s must be %s, got %s", what, expected, core.describe(value))
  end
end

---Whether an error is the latest of that cause. Raising it again may have put a place before it.
---@param failure any
---@param cause "interruption"|"memory"
---@return boolean
local function is_latest(failure, cause)
  local latest = core.latest_errors[cause]
  if type(failure) == "string" and type(latest) == "string" then
    return failure:sub(-#latest) == latest
  end
  return latest ~= nil and failure == latest
end

---As pcall, but it raises Ctrl-C or a host's time limit, which is no fault of what was running.
---@param action function
---@param ... any
---@return boolean ok
---@return any result The first result, or the error.
function M.pcall(action, ...)
  local ok, result = xpcall(action, core.note_hook, ...)
  if not ok and is_latest(result, "interruption") then
    error(result, 0)
  end
  return ok, result
end

---As pcall, for asking whether `action` refuses. A lack of memory or an interruption is no answer,
---and is raised: taken for a refusal, it would leave a slower plan in the cache.
---@param action function
---@param ... any
---@return boolean ok
---@return any result The first result, or the refusal.
function M.try(action, ...)
  local ok, result = M.pcall(action, ...)
  if not ok and (result == "not enough memory" or is_latest(result, "memory")) then
    error(result, 0)
  end
  return ok, result
end

---The first result of `action`, or nil if it refuses.
---@param action function
---@param ... any
---@return any
function M.if_possible(action, ...)
  local ok, result = M.try(action, ...)
  return ok and result or nil
end

---The name of each function of `lt` that stands in front of another, such as one of the algebra.
---@type table<function, string>
M.public = {}

local classes = {} ---@type table<string, string|false> By the names of metatables.

---The class of one of Lunatile's values, such as "Layout" or "Tensor"; nil for other values.
---@param value any
---@return string?
function M.class(value)
  local metatable = getmetatable(value)
  local name = type(metatable) == "table" and rawget(metatable, "__name")
  if classes[name] == nil and type(name) == "string" then
    classes[name] = name:match "^lunatile%.(%w+)$" or false
  end
  return classes[name] or nil
end

---@param value any
---@return boolean
function M.is_layout(value)
  local class = M.class(value)
  return class == "Layout" or class == "Composed"
end

---Whether `value` is a tensor, or a spec that stands for one.
---@param value any
---@return boolean
function M.is_operand(value)
  local class = M.class(value)
  return class == "Tensor" or class == "Spec"
end

---@param value any
---@param what string
---@param least integer?
---@param most integer?
---@return integer
function M.integer(value, what, least, most)
  local integer = type(value) == "number" and math.tointeger(value)
  if integer and integer >= (least or integer) and integer <= (most or integer) then
    return integer
  end
  local range = most and (" from %d to %d"):format(least, most)
    or least and (" of at least %d"):format(least)
    or ""
  M.expect(false, value, what, "an integer" .. range)
  return 0
end

---Raises, naming the argument, if `value` is a tensor that was freed.
---@param value any
---@param what string
function M.not_freed(value, what)
  if M.class(value) == "Tensor" and not M.try(value.align, value) then
    M.fail("%s: tensor was freed", what)
  end
end

---@param value any
---@param what string
function M.tensor(value, what)
  M.expect(M.class(value) == "Tensor", value, what, "a tensor")
  M.not_freed(value, what)
end

---`value`, or `default` if it is nil. Unlike `or`, this leaves `false` to be refused.
---@param value any
---@param default any
---@return any
function M.default(value, default)
  if value == nil then
    return default
  end
  return value
end

---A copy that later changes to `value` do not reach, down to `depth` tables. Lunatile's own values
---are shared.
---@generic T
---@param value T
---@param depth integer
---@return T
function M.copy(value, depth)
  if depth == 0 or type(value) ~= "table" or M.class(value) then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = M.copy(item, depth - 1)
  end
  return copy
end

---@generic K
---@param map table<K, any>
---@return K[]
function M.sorted_keys(map)
  local keys, mixed = {}, false
  for key in pairs(map) do
    keys[#keys + 1], mixed = key, mixed or type(key) ~= "string"
  end
  table.sort(keys, mixed and function(a, b) return tostring(a) < tostring(b) end or nil)
  return keys
end

---@generic T
---@param ... T[]
---@return T[] joined A new list of the items of each.
function M.joined(...)
  local joined = {}
  for _, list in ipairs { ... } do
    table.move(list, 1, #list, #joined + 1, joined)
  end
  return joined
end

---Makes a check for a table of options. It refuses any key that is not listed, and returns the
---table, or an empty one for nil.
---@param what string Who takes the options.
---@param keys (string|integer)[]
---@return fun(options: any): table
function M.options(what, keys)
  local known, names = {}, {}
  for _, key in ipairs(keys) do
    known[key] = true
    names[#names + 1] = type(key) == "string" and key or nil
  end
  return function(options)
    if options == nil then
      return {}
    end
    M.expect(type(options) == "table" and M.class(options) ~= "Tile", options,
      what .. ": the options", "a table")
    for key in pairs(options) do
      if not known[key] then
        M.fail("%s: unknown key %s (known: %s)", what, core.describe(key),
          #names > 0 and table.concat(names, ", ") or "none")
      end
    end
    return options
  end
end

---As `options`, and each key's value must be of a Lua type or a class: "string|number", "Plan?".
---@param what string
---@param kinds table<string, string>
---@return fun(given: any): table
function M.fields(what, kinds)
  local keys = M.sorted_keys(kinds)
  local check_keys = M.options(what, keys)
  return function(given)
    given = check_keys(given)
    for _, key in ipairs(keys) do
      local value, listed, optional = given[key], kinds[key]:match "^([^?]*)(.?)"
      M.expect(value == nil and optional == "?" or listed:find(M.class(value) or type(value)),
        value, what .. ": " .. key, "a " .. listed:lower():gsub("|", " or a "))
    end
    return given
  end
end

---As in "1 warp" and "4 warps".
---@param count integer
---@param noun string
---@return string
function M.counted(count, noun) return ("%d %s%s"):format(count, noun, count == 1 and "" or "s") end

return M

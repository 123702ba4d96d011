---Snapshots of all that functions can read other than their arguments, so that what was traced from
---them is known to be current. core.unchanged checks one; src/bind/captures.c has the format.
local args = require "lunatile.support.args"
local bytecode = require "lunatile.support.bytecode"
local core = require "lunatile.core"

local M = {}

local UPVALUE, FIELD, CONTENTS = 1, 2, 3
local ANYTHING = { [true] = true }
local MOST_VALUES = 65536

---@alias lunatile.Snapshot table

---@param holder any
---@param key any
---@return any
local function index(holder, key) return holder[key] end

---Follows functions, tables and metatables, but not Lunatile's own, nor Lua's libraries.
---@param roots any[]
---@param who string For messages.
---@return lunatile.Snapshot
function M.take(roots, who)
  local snapshot, length, values = {}, 0, 0
  local seen, waiting, fields_seen = core.libraries(), {}, {}

  ---@param name string The variable through which it was reached.
  local function count(name)
    values = values + 1
    if values > MOST_VALUES then
      args.fail("%s captures more than %d values, the last of them through %s. Each call checks "
        .. "that none has changed, so capture only those that it needs", who, MOST_VALUES, name)
    end
  end

  local function add(kind, holder, key, value)
    snapshot[length + 1], snapshot[length + 2] = kind, holder
    snapshot[length + 3], snapshot[length + 4] = key, value
    length = length + 4
  end

  local function follow(value, reads, name)
    local kind = type(value)
    if (kind == "table" or kind == "function") and not seen[value] and not args.class(value) then
      waiting[#waiting + 1] = { value, reads, name }
    end
  end

  local function visit_function(action, name, even_if_ours)
    local definition = core.definition(action)
    if definition and not seen[action] and (even_if_ours or not definition.in_library) then
      seen[action] = true
      for position, reads in pairs((bytecode.read(action))) do
        local value, own_name = core.upvalue(action, position)
        count(name or own_name)
        add(UPVALUE, action, position, value)
        follow(value, reads, name or own_name ~= "_ENV" and own_name or nil)
      end
    end
  end

  local function visit_contents(holder, name)
    local metatable = core.metatable(holder)
    seen[holder] = true
    add(CONTENTS, holder, 0, metatable)
    local pairs_at, first = length - 1, length
    for key, value in next, holder do
      count(name or "the globals")
      snapshot[length + 1], snapshot[length + 2], length = key, value, length + 2
      follow(key, ANYTHING, name)
      follow(value, ANYTHING, name)
    end
    snapshot[pairs_at] = (length - first) // 2
    follow(metatable, ANYTHING, name)
    -- The prompt finds globals with an __index of Lunatile's.
    visit_function(metatable and rawget(metatable, "__index"), name, true)
  end

  local function visit_fields(holder, reads, name)
    fields_seen[holder] = fields_seen[holder] or {}
    for key, inner in pairs(reads) do
      local ok, value = args.try(index, holder, key)
      if not ok then -- As an undeclared global does under a strict mode.
        return visit_contents(holder, name)
      elseif not fields_seen[holder][key] then
        fields_seen[holder][key] = true
        count(name or key)
        add(FIELD, holder, key, value)
      end
      follow(value, inner, name or key)
    end
  end

  for _, root in ipairs(roots) do
    follow(root, ANYTHING, nil)
  end
  while #waiting > 0 do
    local value, reads, name = table.unpack(table.remove(waiting), 1, 3)
    if not seen[value] then
      if type(value) == "function" then
        visit_function(value, name)
      elseif reads[true] then
        visit_contents(value, name)
      else
        visit_fields(value, reads, name)
      end
    end
  end
  return snapshot
end

---Gives the variables and fields of a snapshot the values that it has.
---@param snapshot lunatile.Snapshot
function M.restore(snapshot)
  local at = 1
  while snapshot[at] do
    local kind, holder, key, value = table.unpack(snapshot, at, at + 3)
    at = at + 4
    if kind == UPVALUE then
      core.set_upvalue(holder, key, value)
    elseif kind == FIELD and not rawequal(holder[key], value) then
      holder[key] = value
    elseif kind == CONTENTS then
      local kept = {}
      for _ = 1, key do
        kept[snapshot[at]], at = true, at + 2
        rawset(holder, snapshot[at - 2], snapshot[at - 1])
      end
      for own in next, holder do
        rawset(holder, own, kept[own] and rawget(holder, own))
      end
    end
  end
end

return M

---Finds out whether a function's changes to its own variables alter what it does. A count of its
---traces does not. A count of steps that it computes with does, and then no plan can be kept.
local args = require "lunatile.support.args"
local captures = require "lunatile.support.captures"
local core = require "lunatile.core"
local handles = require "lunatile.kernel.trace.handles"
local spans = require "lunatile.kernel.trace.span"
local tables = require "lunatile.support.tables"

local M = {}

---A text that is equal for values that play the same part in two traces.
---@param value any
---@param seen table<table, true>
---@return string
local function part_of(value, seen)
  local tile = handles.tile_of(value)
  if tile then
    return tile.serial or "captured"
  elseif type(value) == "table" and (spans.is(value) or not args.class(value)) then
    if seen[value] then
      return "again"
    end
    seen[value] = true
    return "{" .. table.concat(tables.map(args.sorted_keys(value), function(key)
      return part_of(key, seen) .. "=" .. part_of(rawget(value, key), seen)
    end), ",") .. "}"
  end
  return type(value) == "function" and "function" or math.type(value) and ("%q"):format(value)
    or args.class(value) == "Tensor" and ("%p"):format(value) or tostring(value)
end

---Notes one thing that a function did.
---@param transcript string[]
---@param ... any
function M.note(transcript, ...)
  local items = table.pack(...)
  for i = 1, items.n do
    items[i] = part_of(items[i], {})
  end
  transcript[#transcript + 1] = table.concat(items, " ")
end

---Traces once more a function that has changed what it captures, and then undoes that.
---@param fn lunatile.Fn
---@param before lunatile.Snapshot From before its first trace.
---@param transcript string[] Of that trace.
---@param again fun(): string[]
---@return boolean repeats Whether it did the same.
function M.repeats(fn, before, transcript, again)
  if core.unchanged(before) then
    return true
  end
  local after = captures.take({ fn.body }, fn.name)
  local ok, second = args.try(again)
  captures.restore(ok and after or before)
  if not ok and tostring(second):find "another trace" then
    args.fail("%s keeps a traced tensor in a variable that it captures, and uses it in its next "
      .. "call: make that tensor outside the function, and change it with lt.copy", fn)
  elseif not ok then -- Its next call will say so.
    captures.restore(after)
  end
  return ok and table.concat(second, "\n") == table.concat(transcript, "\n")
end

return M

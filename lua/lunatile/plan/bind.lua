---`plan:bind`: a plan that holds some of its arguments.
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local tables = require "lunatile.support.tables"

local M = {}

---@param description lunatile.Description
---@return integer count Of the slots that it writes.
local function written(description)
  return #tables.map(description.slots, function(slot) return slot.access == "write" end)
end

---A plan that does the same with these tensors and scalars, and whose slots are the rest.
---@param plan lunatile.Plan
---@param arguments table As a launch takes them.
---@return lunatile.Plan
function M.bind(plan, arguments)
  local bound = core.bind(plan, arguments)
  local whole = descriptions.of(plan) --[[@as lunatile.Description]]
  local description = descriptions.of(bound) --[[@as lunatile.Description]]
  local declared = tables.by_name(whole.slots) -- Their layouts may be over extents.
  for _, slot in ipairs(description.slots) do
    slot.layout = declared[slot.name].layout
  end
  -- Binding again and again must not keep each plan on the way.
  description.calls = not whole.make and whole.calls or { { whole } }
  description.notes, core.notes(bound).description = whole.notes, description
  description.holds_written = whole.holds_written or written(whole) > written(description)
  return bound
end

return M

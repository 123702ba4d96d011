---Descriptions: plans as data, with nothing compiled yet. kernel/link.lua makes them plans.
local args = require "lunatile.support.args"
local core = require "lunatile.core"

local M = {}

---What `info` and `explain` report.
---@class lunatile.Notes
---@field problem lunatile.Problem?
---@field candidates lunatile.Candidates? The first was built.
---@field text string? What it computes, if that is not one problem.
---@field parts lunatile.Description[]? Those problems.
---@field pieces table? Of a dynamic plan.
---@field lines string[]?

---@class lunatile.DescribedCall
---@field [1] lunatile.Description
---@field [2] table<string, string|number|number[]|false>? What each of its slots is given.

---@class lunatile.Description
---@field kind "launch"|"sequence"|"choice"|"step"|"linked"
---@field device lunatile.Device
---@field slots lunatile.Slot[] As declared, so their layouts may be over extents.
---@field calls lunatile.DescribedCall[]
---@field notes lunatile.Notes
---@field kernel lunatile.Kernel? Of a launch.
---@field geometry lunatile.Geometry? Of a launch.
---@field arguments any[]? Of a launch or a step.
---@field scratch lunatile.Slot[]? Of a sequence.
---@field maker string? Of a step.
---@field workspace_limit {bytes: number, family: string}? A plan that needs more is refused.
---@field plan lunatile.Plan? Once it is linked.
local metatable = { __name = "lunatile.Description" }

---@param kind string
---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param calls table[]
---@param description table The fields of its kind.
---@return lunatile.Description
local function new(kind, device, slots, calls, description)
  description.kind, description.device, description.slots = kind, device, slots
  description.calls, description.notes = {}, {}
  for i, call in ipairs(calls) do
    description.calls[i] = args.copy(call, 3)
    description.calls[i][1] = M.of(call[1])
  end
  return setmetatable(description, metatable)
end

---The description of a plan, of a pending plan or of itself; nil for any other value.
---@param value any
---@return lunatile.Description?
function M.of(value)
  local class = args.class(value)
  if class == "Plan" then
    return core.notes(value).description
      or new("linked", value:device(), value:slots(), {}, { plan = value })
  end
  return class == "PendingPlan" and value.description or class == "Description" and value or nil
end

---One launch, with the arguments of core.kernel_plan.
---@param kernel lunatile.Kernel
---@param geometry lunatile.Geometry
---@param slots lunatile.Slot[]
---@param arguments lunatile.KernelArgument[]
---@return lunatile.Description
function M.launch(kernel, geometry, slots, arguments)
  return new("launch", kernel.device, slots, {},
    { kernel = kernel, geometry = geometry, arguments = arguments })
end

---As core.sequence, but a call may start with anything that has a description.
---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param scratch lunatile.Slot[]
---@param calls table[]
---@return lunatile.Description
function M.sequence(device, slots, scratch, calls)
  return new("sequence", device, slots, calls, { scratch = args.copy(scratch, 2) })
end

---As core.choice, but a call may start with anything that has a description.
---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param calls table[]
---@return lunatile.Description
function M.choice(device, slots, calls)
  return new("choice", device, slots, calls, {})
end

---A step that C implements: `core[maker](device, slots, arguments..., inner)`.
---@param maker string
---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param arguments any[]
---@param inner (lunatile.Description|lunatile.Plan)? A plan that the step launches.
---@return lunatile.Description
function M.step(maker, device, slots, arguments, inner)
  return new("step", device, slots, { inner and { inner } },
    { maker = maker, arguments = arguments })
end

---The kernels that the descriptions launch, in order. Those with one `identity` are compiled once.
---@param list (lunatile.Description|lunatile.Plan)[]
---@param repeated boolean? Lists a kernel for each launch, rather than for each identity.
---@return lunatile.Kernel[]
function M.kernels(list, repeated)
  local kernels, seen = {}, {}
  ---@param description lunatile.Description
  local function visit(description)
    local kernel = description.kernel
    if kernel and (repeated or not seen[kernel.identity]) then
      kernels[#kernels + 1], seen[kernel.identity] = kernel, true
    end
    for _, call in ipairs(description.calls) do
      visit(call[1])
    end
  end
  for _, item in ipairs(list) do
    visit(M.of(item) --[[@as lunatile.Description]])
  end
  return kernels
end

return M

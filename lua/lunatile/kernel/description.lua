---Descriptions: plans as data, with nothing compiled yet. kernel/link.lua makes them plans.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

---What `info` and `explain` report.
---@class lunatile.Notes
---@field problem lunatile.Problem?
---@field candidates lunatile.Candidates? The first was built.
---@field text string? What it computes, if that is not one problem.
---@field parts lunatile.Description[]? Those problems.
---@field fused lunatile.Request[]? Those of them that are fused kernels.
---@field has_indices boolean? Whether those read indices from its tensors.
---@field constants table<string, any>? Of a function, by path. src/bind/plan.c reads them.
---@field pieces table? Of a dynamic plan.
---@field lines string[]?
---@field explain (fun(): string[])? Of a kernel written in Lua: what was chosen for it.
---@field trace_for_cpu (fun(): lunatile.Program)? Of such a kernel.

---@class lunatile.DescribedCall
---@field [1] lunatile.Description
---@field [2] table<string, lunatile.Binding>? What each of its slots is given.
---@field [3] table<string, string|integer>? As a lunatile.Call's. By default it is inferred.

---@class lunatile.Description
---@field device lunatile.Device
---@field slots lunatile.Slot[] As declared, so their layouts may be over extents.
---@field calls lunatile.DescribedCall[]
---@field holds_written boolean? It writes a tensor that is bound.
---@field notes lunatile.Notes
---@field make (fun(calls: lunatile.Call[]): lunatile.Plan)? Given its calls, once they are linked.
---@field kernel lunatile.Kernel? Of a launch.
---@field geometry lunatile.Geometry? Of a launch.
---@field scratch lunatile.Slot[]? Of a sequence.
---@field workspace_limit {bytes: number, family: string}? A plan that needs more is refused.
---@field plan lunatile.Plan? Once it is linked.
local metatable = { __name = "lunatile.Description" }

---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param calls table[] Each may start with anything that has a description.
---@param make function?
---@return lunatile.Description
function M.new(device, slots, calls, make)
  local description = { device = device, slots = slots, calls = {}, notes = {}, make = make }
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
  if class == "Plan" and not core.notes(value).description then
    local linked = M.new(value:device(), value:slots(), {})
    linked.plan = value
    return linked
  end
  return class == "Plan" and core.notes(value).description
    or class == "PendingPlan" and value.description or class == "Description" and value or nil
end

---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param scratch lunatile.Slot[]
---@param calls table[]
---@return lunatile.Description description Of core.sequence.
function M.sequence(device, slots, scratch, calls)
  scratch = args.copy(scratch, 2)
  local description = M.new(device, slots, calls, function(linked)
    local largest = args.copy(scratch, 2)
    for _, slot in ipairs(largest) do
      slot.layout = over_extents.is(slot.layout) and over_extents.highest(slot.layout)
        or slot.layout
    end
    return core.sequence(device, slots, largest, linked)
  end)
  description.scratch = scratch
  return description
end

---@param device lunatile.Device
---@param slots lunatile.Slot[]
---@param calls table[]
---@return lunatile.Description description Of core.choice.
function M.choice(device, slots, calls)
  return M.new(device, slots, calls, function(linked) return core.choice(device, slots, linked) end)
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

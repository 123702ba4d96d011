---The stage that turns descriptions into plans, and the rule for when it runs.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local extent = require "lunatile.algebra.extent"
local modules = require "lunatile.kernel.module"
local over_extents = require "lunatile.algebra.dynamic_layout"
local tables = require "lunatile.support.tables"

local M = {}

---@param caller lunatile.Description
---@return {layouts: table<string, lunatile.SizedLayout>, extents: table<string, lunatile.Extent>}
local function survey(caller)
  local layouts, extents = {}, {}
  for _, slot in ipairs(args.joined(caller.slots, caller.scratch)) do
    layouts[slot.name] = slot.layout
    over_extents.variables(slot.layout, extents)
  end
  return { layouts = layouts, extents = extents }
end

---A step's extent that is not its caller's own is what the step's tensors have in that mode,
---provided that this explains their layouts. Otherwise it is the caller's of the same name.
---@param caller table Its survey.
---@param call lunatile.DescribedCall
---@return table<string, string|integer>
local function extents_given(caller, call)
  local layouts, own, found = caller.layouts, caller.extents, {}
  for _, slot in ipairs(call[1].slots) do
    local wanted, sizes = slot.layout --[[@as lunatile.DynamicLayout]], {}
    local given = layouts[(call[2] or {})[slot.name] or slot.name]
    for i, size in ipairs(over_extents.is(wanted) and given and given:rank() == wanted:rank()
      and over_extents.sizes(wanted) or {}) do
      local name = extent.is(size) and size.name
      if name and own[name] ~= size and not (own[name] and size.is_part) then
        sizes[size] = over_extents.sizes(given)[i]
      end
    end
    local by_mode = next(sizes) and tables.map(over_extents.sizes(given), function() return 1 end)
    local fits = by_mode and given:coalesce(by_mode)
      == over_extents.substitute(wanted, function(x) return sizes[x] or x end):coalesce(by_mode)
    for variable, size in pairs(fits and sizes or {}) do
      found[variable.name] = math.type(size) and size or size.name
        or args.fail("a step's extent %s would be %s, but can only be an integer or a plain extent",
          variable, size)
    end
  end
  for name in pairs(call[1].plan:extents()) do
    if not (found[name] or own[name]) then
      args.fail("a step has an extent %s that its caller lacks and its tensors do not show", name)
    end
  end
  return found
end

---@param description lunatile.Description
---@param failures table<lunatile.Kernel, any> Every other kernel is loaded.
---@return lunatile.Plan
local function link(description, failures)
  if description.plan then
    return description.plan
  elseif failures[description.kernel] then
    error(failures[description.kernel], 0)
  end
  local calls, limit, caller = {}, description.workspace_limit, nil
  for i, call in ipairs(description.calls) do
    calls[i] = args.copy(call, 1)
    calls[i][1] = link(call[1], failures)
    calls[i][2] = call[2] or {}
    if description.scratch and not call[3] and next(calls[i][1]:extents()) then
      caller = caller or survey(description)
      calls[i][3] = extents_given(caller, call)
    end
  end
  local plan = description.make(calls)
  if limit and plan:workspace_bytes() > limit.bytes then
    args.fail("%s cannot run this request: it needs %d bytes of workspace, past the limit of %.0f",
      limit.family, plan:workspace_bytes(), limit.bytes)
  end
  core.notes(plan).description, description.plan = description, plan
  return plan
end

---Compiles the kernels that the descriptions lack, in parallel, and links each description.
---@param list lunatile.Description[]
---@return table<integer, any> errors By position, of those that got no `plan`.
function M.all(list)
  local failures, errors = modules.load_all(descriptions.kernels(list, true)), {}
  for i, description in ipairs(list) do
    local ok, why = args.try(link, description, failures)
    errors[i] = not ok and why or nil
  end
  return errors
end

---The same for one description, whose error is raised.
---@param description lunatile.Description
---@return lunatile.Plan
function M.plan(description)
  return description.plan
    or link(description, modules.load_all(descriptions.kernels({ description }, true)))
end

---Calls a `build`, in which kernels and plans are only described.
---@param build function
---@param ... any
---@return any built
function M.deferring(build, ...)
  return (build(...)) -- Not a tail call: this frame is the mark that M.is_deferred looks for.
end

---Whether a `build` is running, and is not waiting to catch what the compiler says. The stack
---answers, so no error, interruption or yield can leave the answer stale.
---@return boolean
function M.is_deferred()
  return core.innermost_call(M.deferring, pcall, xpcall) == M.deferring
end

---What a `build` gets for a plan. It is linked when it is first used as more than a step.
---@class lunatile.PendingPlan
---@field description lunatile.Description
local PendingPlan = {}

---@return lunatile.Device
function PendingPlan:device()
  return self.description.device
end

---@return lunatile.Slot[]
function PendingPlan:slots()
  return core.sequence(self.description.device, self.description.slots, {}, {}):slots()
end

local pending = {
  __name = "lunatile.PendingPlan",
  __call = function(self, ...) M.plan(self.description)(...) end,
  __tostring = function(self) return tostring(M.plan(self.description)) end,
  __index = function(_, name)
    local method = core.classes.Plan[name]
    return PendingPlan[name]
      or method and function(self, ...) return method(M.plan(self.description), ...) end
  end,
}

---What a script gets for a description: its plan, or within a `build` a pending one.
---@param description lunatile.Description
---@return lunatile.Plan
function M.offer(description)
  return M.is_deferred() and setmetatable({ description = description }, pending)
    or M.plan(description)
end

return M

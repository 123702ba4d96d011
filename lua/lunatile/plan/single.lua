---Describes the plan of one problem: chooses a family, and has it build. Nothing is compiled.
local args = require "lunatile.support.args"
local descriptions = require "lunatile.kernel.description"
local link = require "lunatile.kernel.link"
local operations = require "lunatile.plan.operation"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"

local M = {}

---What a family builds, as steps that each start with a description.
---@param family lunatile.Family
---@param problem lunatile.Problem
---@param config table
---@return lunatile.Steps
function M.steps(family, problem, config)
  local refusal = operations.refusal(family, problem)
  if refusal then
    args.fail("%s cannot run this request: %s", family.name, refusal)
  elseif operations.is_empty(problem) then
    return { notes = { "the result is empty, so nothing runs" } }
  end
  local built = link.deferring(family.build, problem, selection.copy_config(config))
  local steps = descriptions.of(built) and { { built } } or args.copy(built, 2)
  args.expect(type(steps) == "table" and #steps > 0, steps, family.name .. ": what build returns",
    "a plan or a list of steps")
  for _, step in ipairs(steps) do
    args.expect(type(step) == "table" and descriptions.of(step[1]), step, family.name .. ": a step",
      "{plan, names}")
    step[1] = descriptions.of(step[1])
  end
  return steps
end

---The slots that the steps act on. One that they ignore is left out of the plan, so that giving it
---a value is refused rather than having no effect. They may ignore a scalar that has a default,
---which stands or falls with the tensor that it needs.
---@param slots table[]
---@param steps lunatile.Steps
---@param request table
---@param family string
---@return table[]
local function honoured_slots(slots, steps, request, family)
  local used, runs, kept = {}, {}, {}
  for _, step in ipairs(steps) do
    local grid = (step[1].geometry or {}).grid
    local idle = grid == 0
      or type(grid) == "table" and (grid[1] == 0 or grid[2] == 0 or grid[3] == 0)
    for _, slot in ipairs(step[1].slots) do
      local renamed = step[2] and step[2][slot.name]
      local name = renamed == nil and slot.name or type(renamed) == "table" and renamed[1]
        or renamed
      used[name], runs[name] = true, runs[name] or not idle
    end
  end
  local operation = requests.operation_of(request)
  for _, slot in ipairs(slots) do
    local scalar = operation.needed_by[slot.name] or slot.name
    local declared, missing = operation.scalars[scalar] or {}, nil
    for _, name in ipairs { scalar, (slot.optional or slot.needs) and declared.needs } do
      missing = missing or #steps > 0 and not used[name] and name
    end
    if slot.access == "write" and used[slot.name] and not runs[slot.name] then
      args.fail("%s cannot run this request: its grid has no blocks, so %s would not be written",
        family, slot.name)
    elseif not missing then
      kept[#kept + 1] = slot
    elseif declared.default == nil or request[slot.name] ~= nil then
      args.fail("%s cannot run this request: its plan has no slot %s", family, missing)
    end
  end
  return kept
end

---The plan of a problem, by the first of the candidates.
---@param problem lunatile.Problem
---@param slots lunatile.Slot[]
---@param family lunatile.Family
---@param candidates lunatile.Candidates
---@param request table The optional slots that it names must be honoured.
---@return lunatile.Description
function M.build(problem, slots, family, candidates, request)
  local steps = M.steps(family, problem, candidates[1].config)
  for _, step in ipairs(problem.source_slot and steps or {}) do
    step[2] = args.copy(step[2] or {}, 1)
    for _, slot in ipairs(step[1].slots) do
      if args.default(step[2][slot.name], slot.name) == "src" then
        step[2][slot.name] = problem.source_slot
      end
    end
  end
  local description = descriptions.sequence(problem.device,
    honoured_slots(slots, steps, request, family.name), steps.scratch or {}, steps)
  local limit = problem.workspace_limit
  description.workspace_limit = limit and { bytes = limit, family = family.name }
  description.notes = { problem = problem, candidates = candidates, lines = steps.notes }
  return description
end

---@param request lunatile.Request
---@return lunatile.Description
function M.describe(request)
  local problem, slots = requests.read(request)
  local candidates, families =
    selection.choose(problem, request.family, request.config, request.select)
  selection.require_candidate(problem, candidates)
  return M.build(problem, slots, families[candidates[1].family], candidates, request)
end

return M

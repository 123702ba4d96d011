---The plan of one problem of fixed extents: chooses a family, and has it build.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local features = require "lunatile.plan.features"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local workspace = require "lunatile.plan.workspace"

local M = {}

---@param family lunatile.Family
---@param problem lunatile.Problem
---@param config table
---@return lunatile.Steps
local function build(family, problem, config)
  local refusal = features.refusal(family, problem)
  if refusal then
    args.fail("%s cannot run this request: %s", family.name, refusal)
  elseif problem.operands.out:layout():size() == 0 then
    return { notes = { "the result is empty, so nothing runs" } }
  end
  local built = family.build(problem, selection.copy_config(config))
  if args.class(built) == "Plan" then
    return { { built } }
  end
  args.expect(type(built) == "table" and #built > 0, built, family.name .. ": what build returns",
    "a plan or a list of steps")
  return built --[[@as lunatile.Steps]]
end

---Slots that a family may leave out. Each group stands or falls together.
local OPTIONAL = { alpha = { "alpha" }, beta = { "beta", "c" }, c = { "beta", "c" } }

---The slots that the steps act on. One that they ignore is left out of the plan, so that giving it
---a value is refused rather than having no effect.
---@param slots table[]
---@param steps lunatile.Steps
---@param request lunatile.Request
---@param family string
---@return table[]
local function honoured_slots(slots, steps, request, family)
  local used, kept, runs = {}, {}, false
  for _, step in ipairs(steps) do
    args.expect(type(step) == "table" and args.class(step[1]) == "Plan", step,
      family .. ": a step", "{plan, names}")
    for _, slot in ipairs(step[1]:slots()) do
      local renamed = step[2] and step[2][slot.name]
      local name = renamed == nil and slot.name or renamed
      used[name], runs = true, runs or name == "out" and not core.notes(step[1]).idle
    end
  end
  if used.out and not runs then
    args.fail("%s cannot run this request: its grid has no blocks, so out would not be written",
      family)
  end
  for _, slot in ipairs(slots) do
    local missing
    for _, name in ipairs(OPTIONAL[slot.name] or { slot.name }) do
      missing = missing or #steps > 0 and not used[name] and name
    end
    if not missing then
      kept[#kept + 1] = slot
    elseif not OPTIONAL[slot.name] or request[slot.name] ~= nil then
      args.fail("%s cannot run this request: its plan has no slot %s", family, missing)
    end
  end
  return kept
end

---The same steps, reading the slot `name` wherever they read `src`.
---@param steps lunatile.Steps
---@param name string
local function rename_source(steps, name)
  for i, step in ipairs(steps) do
    local names = {}
    for _, slot in ipairs(step[1]:slots()) do
      local given = step[2] and step[2][slot.name]
      names[slot.name] = args.default(given, slot.name) == "src" and name or given
    end
    steps[i] = { step[1], names }
  end
end

---Every family keeps to the script's cap, and a built-in one to the size of the tensors too.
---@param plan lunatile.Plan
---@param family lunatile.Family
---@param problem lunatile.Problem
local function check_workspace(plan, family, problem)
  local bounded = false
  for _, built_in in ipairs((require "lunatile.families")) do
    bounded = bounded or built_in == family and problem.operation == "contraction"
  end
  local limit = bounded and workspace.limit(problem) or problem.workspace_limit
  if limit and plan:workspace_bytes() > limit then
    args.fail("%s cannot run this request: it needs %d bytes of workspace, past the limit of %.0f",
      family.name, plan:workspace_bytes(), limit)
  end
end

---@param request lunatile.Request
---@return lunatile.Plan
function M.plan(request)
  local problem, slots = requests.read(request)
  local family, candidates =
    selection.choose(problem, request.family, request.config, request.select)
  local steps = build(family, problem, candidates[1].config)
  if problem.source_slot then
    rename_source(steps, problem.source_slot)
  end
  slots = honoured_slots(slots, steps, request, family.name)
  local plan = core.sequence(problem.device, slots, steps.scratch or {}, { table.unpack(steps) })
  check_workspace(plan, family, problem)
  local notes = core.notes(plan)
  notes.problem, notes.candidates, notes.lines = problem, candidates, steps.notes
  notes.kernels = {}
  for _, step in ipairs(steps) do
    local kernels = core.notes(step[1]).kernels or {}
    table.move(kernels, 1, #kernels, #notes.kernels + 1, notes.kernels)
  end
  return plan
end

return M

---`lt.plan`: chooses a family, has it build, and keeps what people and scripts may ask about that.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local features = require "lunatile.plan.features"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local workspace = require "lunatile.plan.workspace"

local M = {}

---@class lunatile.Request: lunatile.ContractionOptions
---@field [1] string|table An einsum string, a problem, "matmul", "conv", "copy", "fill" or "randn".
---@field [integer] lunatile.Tensor|lunatile.Spec The inputs.
---@field out (lunatile.Tensor|lunatile.Spec)?
---@field c (lunatile.Tensor|lunatile.Spec)?
---@field device (lunatile.Device|string)?
---@field dynamic table?

---@class lunatile.PlanInfo
---@field family string?
---@field config table?
---@field estimate_s number?
---@field chosen_by string?
---@field measured_s number?
---@field flops number?
---@field bytes number? Each input read once, and the result written once.
---@field pieces table? Of a dynamic plan.
---@field workspace_bytes integer
---@field kernels table[] `kernel:info()` of each kernel, in order.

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

---Decides how to run an operation. The plan holds no tensor: call it with any that match.
---@param request lunatile.Request
---@return lunatile.Plan
function M.plan(request)
  if type(request) == "table" and request.dynamic ~= nil then
    return require("lunatile.plan.dynamic").plan(request)
  elseif type(request) == "table" and request[4] ~= nil then
    return require("lunatile.plan.chain").plan(request)
  end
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

---What `lt.plan` would choose among for the same request, fastest first. Compiles nothing.
---@param request lunatile.Request
---@return lunatile.Candidate[]
function M.candidates(request)
  return (selection.candidates(requests.read(request), request.family, request.config))
end

---@class lunatile.Plan
local Plan = core.classes.Plan

---The plan as data.
---@return lunatile.PlanInfo
function Plan:info()
  local info = { workspace_bytes = self:workspace_bytes(), kernels = {} }
  local notes = core.notes(self)
  info.pieces = notes.pieces
  for i, kernel in ipairs(notes.kernels or {}) do
    info.kernels[i] = kernel:info()
  end
  local problem = notes.problem
  if problem then
    local choice = notes.candidates[1]
    info.family, info.estimate_s = choice.family, choice.estimate_s
    info.chosen_by, info.measured_s = choice.chosen_by, choice.measured_s
    info.config = selection.copy_config(choice.config)
    info.bytes, info.flops = 0.0, 0.0
    for name, spec in pairs(problem.operands) do
      local lowest, highest = spec:layout():range() -- A broadcast is smaller than its size.
      local bytes = math.min(spec:layout():size(), highest - lowest + 1.0)
        * (core.types[spec:type()].bytes + 0.0)
      info.bytes = info.bytes + (name == "c" and 0 or bytes)
    end
    if problem.operation == "contraction" then
      local complex = core.types[problem.scalar_type].kind == "complex"
      info.flops = (complex and 8.0 or 2.0) * problem.m * problem.n * problem.k * problem.batch
    end
  end
  for _, part in ipairs(notes.parts or {}) do
    local own = part:info()
    info.bytes, info.flops = (info.bytes or 0) + own.bytes, (info.flops or 0) + own.flops
    info.estimate_s = (info.estimate_s or 0) + own.estimate_s
  end
  return info
end

---The CUDA source of the plan's kernels, as compiled. Empty on the CPU.
---@return string
function Plan:source()
  local sources = {}
  for i, kernel in ipairs(core.notes(self).kernels or {}) do
    sources[i] = kernel:source()
  end
  return table.concat(sources, "\n")
end

local RUNNERS_UP = 3

---@param candidates lunatile.Candidate[]
---@param add fun(format: string, ...: any)
local function explain_choice(candidates, add)
  local mentioned = {}
  for rank, candidate in ipairs(candidates) do
    if candidate.estimate_s and (rank <= 1 + RUNNERS_UP or not mentioned[candidate.family]) then
      add("%-8s %s %s, estimated %.1f us", rank == 1 and "chosen" or "passed", candidate.family,
        selection.config_text(candidate.config), candidate.estimate_s * 1e6)
    elseif not mentioned[candidate.family] then
      add("declined %s: %s", candidate.family, candidate.refusal)
    end
    mentioned[candidate.family] = true
  end
end

---The plan as text for people: its operands, the choice and the reasons, and its kernels.
---@return string
function Plan:explain()
  local info, notes = self:info(), core.notes(self)
  local problem = notes.problem
  local lines = { ("%s on %s"):format(problem and problem.text or notes.text or "a plan",
    self:device()) }
  ---@param format string
  ---@param ... any
  local function add(format, ...)
    lines[#lines + 1] = "  " .. format:format(...)
  end

  for _, slot in ipairs(self:slots()) do
    if slot.access then
      add("%-8s %s %s%s", slot.name, slot.type, slot.layout or "of any layout",
        slot.optional and ", optional" or "")
    end
  end
  if problem then
    if problem.operation == "contraction" then
      add("grouped  M = %d, N = %d, K = %d, batch = %d", problem.m, problem.n, problem.k,
        problem.batch)
    end
    if problem.note then
      add("note     %s", problem.note)
    end
    explain_choice(notes.candidates, add)
    for _, line in ipairs(notes.candidates.reasons or {}) do
      add("because  %s", line)
    end
  end
  for _, line in ipairs(notes.lines or {}) do
    add("note     %s", line)
  end
  for _, kernel in ipairs(info.kernels) do
    add("kernel   %s, %d registers, %d bytes spilled", kernel.name, kernel.registers,
      kernel.spill_bytes)
  end
  if info.workspace_bytes > 0 then
    add("needs    %d bytes of workspace", info.workspace_bytes)
  end
  return table.concat(lines, "\n")
end

return M

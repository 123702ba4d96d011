---What people and scripts may ask of a plan: `info`, `source` and `explain`.
local descriptions = require "lunatile.kernel.description"
local operations = require "lunatile.plan.operation"
local packing = require "lunatile.support.packing"
local selection = require "lunatile.plan.selection"
local tables = require "lunatile.support.tables"

---@class lunatile.PlanInfo
---@field family string?
---@field config table?
---@field estimate_s number?
---@field chosen_by string?
---@field measured_s number?
---@field flops number?
---@field bytes number? Each input read once, and the result written once.
---@field parts lunatile.PlanInfo[]? Of each step of a chain or a function.
---@field pieces table? Of a dynamic plan.
---@field workspace_bytes integer
---@field kernels table[] `kernel:info()` of each kernel, in order.

local M = {}

---A dynamic plan's pieces share kernels, which are listed once.
---@param plan lunatile.Plan
---@param read fun(kernel: lunatile.Kernel): any
---@return any[]
local function read_kernels(plan, read)
  return tables.map(descriptions.kernels({ plan }, next(plan:extents()) == nil), read)
end

---The plan as data.
---@param plan lunatile.Plan
---@return lunatile.PlanInfo
function M.info(plan)
  local notes = descriptions.of(plan).notes
  local info = {
    workspace_bytes = plan:workspace_bytes(), pieces = notes.pieces,
    kernels = read_kernels(plan, function(kernel) return kernel:info() end),
  }
  local problem = notes.problem
  if problem then
    local choice = notes.candidates[1]
    info.family, info.estimate_s = choice.family, choice.estimate_s
    info.chosen_by, info.measured_s = choice.chosen_by, choice.measured_s
    info.config = selection.copy_config(choice.config)
    local operation = operations.of(problem)
    info.bytes, info.flops = 0.0, operation.flops and operation.flops(problem) or 0.0
    for name, spec in pairs(problem.operands) do
      local bytes = packing.distinct_bytes(spec:type(), spec:layout())
      info.bytes = info.bytes + (operation.needed_by[name] and 0 or bytes)
    end
  end
  for _, part in ipairs(notes.parts or {}) do
    local own = part.plan:info()
    for _, key in ipairs { "bytes", "flops", "estimate_s" } do
      info[key] = (info[key] or 0) + (own[key] or 0)
    end
    info.parts = info.parts or {}
    table.insert(info.parts, own)
  end
  return info
end

---The CUDA source of the plan's kernels, as compiled. Empty on the CPU.
---@param plan lunatile.Plan
---@return string
function M.source(plan)
  return table.concat(read_kernels(plan, function(kernel) return kernel:source() end), "\n")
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
---@param plan lunatile.Plan
---@return string
function M.explain(plan)
  local info, notes = plan:info(), descriptions.of(plan).notes
  local problem = notes.problem
  local lines = { ("%s on %s"):format(problem and problem.text or notes.text or "a plan",
    plan:device()) }
  ---@param format string
  ---@param ... any
  local function add(format, ...)
    lines[#lines + 1] = "  " .. format:format(...)
  end

  for _, slot in ipairs(plan:slots()) do
    if slot.access then
      add("%-8s %s %s%s", slot.name, slot.type, slot.layout or "of any layout",
        slot.optional and ", optional" or "")
    end
  end
  if problem then
    if problem.grouped then
      add("grouped  M = %d, N = %d, K = %d, batch = %d", problem.m, problem.n, problem.k,
        problem.batch)
    end
    if problem.note then
      add("note     %s", problem.note)
    end
    selection.complete(problem, notes.candidates)
    explain_choice(notes.candidates, add)
    for _, line in ipairs(notes.candidates.reasons or {}) do
      add("because  %s", line)
    end
  end
  for _, line in ipairs(notes.lines or {}) do
    add("note     %s", line)
  end
  for _, line in ipairs(notes.explain and notes.explain() or {}) do
    add("%s", line)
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

---An `lt.plan` request as something to tune: every family's configs, judged by the generic family.
local args = require "lunatile.support.args"
local data = require "lunatile.tuning.records.data"
local keys = require "lunatile.tuning.records.key"
local link = require "lunatile.kernel.link"
local plans = require "lunatile.plan"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local spec = require("lunatile.tensor.device").spec
local tolerances = require "lunatile.tuning.tolerance"

local M = {}

---A fault may barely move a few sums by chance, so smaller results are checked on several draws.
local FEWEST_SUMS = 4

---What the search works on.
---@class lunatile.Subject
---@field name string
---@field device lunatile.Device
---@field key lunatile.RecordKey
---@field scope string
---@field arguments table As in its experiment.
---@field candidates fun(): lunatile.Candidate[] In the order to try; the first is the default.
---@field describe fun(candidate: lunatile.Candidate): lunatile.Description
---@field version fun(candidate: lunatile.Candidate, built: lunatile.Description): string
---@field reference (fun(): lunatile.Description)? If the reference is a plan.
---@field experiment fun(plan: lunatile.Plan): lunatile.Experiment Given any candidate's plan.

---@param request table
---@param family string
---@param config table?
---@return lunatile.Description
local function describe_with(request, family, config)
  local copy = args.copy(request, 1)
  copy.family, copy.config, copy.select = family, config, "model"
  return plans.describe(copy)
end

---@param value lunatile.Scalar?
---@return number
local function modulus(value)
  local parts = type(value) == "table" and value or { value or 0, 0 }
  return math.sqrt(parts[1] ^ 2 + parts[2] ^ 2)
end

---Specs and scalars for a launch as the request describes it.
---@param request table
---@param slots lunatile.Slot[]
---@return table arguments
---@return number alpha
local function arguments_of(request, slots)
  local arguments, defaults = {}, {}
  for _, slot in ipairs(slots) do
    defaults[slot.name] = slot.default
  end
  for _, slot in ipairs(slots) do
    if slot.access and (not slot.optional or request.c ~= nil or modulus(defaults.beta) ~= 0) then
      arguments[slot.name] = spec(slot.type, slot.layout, { align = slot.align })
    elseif not slot.access and slot.default == nil then
      arguments[slot.name] = 1
    end
  end
  return arguments, modulus(defaults.alpha)
end

---The model's own choice, and then the wider space that families offer for measuring.
---@param problem lunatile.Problem
---@param request table
---@return lunatile.Candidate[]
---@return table<string, lunatile.Family>
local function candidates_of(problem, request)
  local planned, families = selection.candidates(problem, request.family, request.config)
  local list = selection.candidates(problem, request.family, request.config, true)
  if planned[1].estimate_s then
    table.insert(list, 1, planned[1])
  end
  return table.move(planned, 1, #planned, #list + 1, list), families
end

---@param request lunatile.Request
---@return lunatile.Subject
function M.subject(request)
  if request.dynamic ~= nil or request.batch_invariant then
    args.fail "tune: a dynamic or batch-invariant plan is chosen by the cost model alone"
  end
  local problem, slots = requests.read(request)
  local arguments, alpha = arguments_of(request, slots)
  local scope = { family = request.family, config = selection.copy_config(request.config) }
  local families = {}
  local function reference()
    local prefix = problem.device:info().kind == "cpu" and "reference_" or "generic_"
    return describe_with(request, prefix .. problem.operation)
  end
  return {
    name = problem.m and ("%s (M = %d, N = %d, K = %d, batch = %d)"):format(problem.text, problem.m,
      problem.n, problem.k, problem.batch) or ("%s to %s"):format(problem.text, arguments.out),
    device = problem.device,
    key = keys.problem(problem),
    scope = next(scope) and data.encode(scope) or "",
    arguments = arguments,
    candidates = function()
      local list
      list, families = candidates_of(problem, request)
      return list
    end,
    describe = function(candidate)
      return describe_with(request, candidate.family,
        selection.pin(families[candidate.family], candidate))
    end,
    version = function(candidate, built)
      return keys.version(families[candidate.family].version, { built })
    end,
    reference = reference,
    experiment = function()
      local sums = problem.m and math.max(problem.m * problem.n * problem.batch, 1) or FEWEST_SUMS
      return {
        draws = math.ceil(FEWEST_SUMS / sums),
        arguments = arguments, outputs = { out = "written" }, reference = link.plan(reference()),
        tolerance = tolerances.of_problem(problem, alpha),
        -- An activation that the script wrote may magnify any difference between two sums.
        whole_numbers = problem.activation and problem.activation.cuda ~= nil,
      }
    end,
  }
end

return M

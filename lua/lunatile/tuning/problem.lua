---An `lt.plan` request as something to tune: every family's configs, judged by the reference.
local args = require "lunatile.support.args"
local data = require "lunatile.tuning.records.data"
local keys = require "lunatile.tuning.records.key"
local link = require "lunatile.kernel.link"
local of_formula = require("lunatile.tuning.formula").experiment
local operations = require "lunatile.plan.operation"
local references = require "lunatile.operations.reference"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"
local timing = require "lunatile.tuning.timing"

local M = {}

---A fault may barely move a few values by chance, so smaller results are checked on several draws.
local FEWEST_VALUES = 4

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

---The request, held to one family.
---@param request table
---@param family string
---@return lunatile.Request
local function naming(request, family)
  local copy = args.copy(request, 1)
  copy.family, copy.config, copy.select = family, nil, "model"
  return copy
end

---@param request lunatile.Request
---@return lunatile.Subject
function M.subject(request)
  if request.dynamic ~= nil or requests.extents(request)[1] then
    args.fail "tune: a dynamic plan cannot be tuned; tune its request at fixed sizes"
  elseif request.batch_invariant then
    args.fail "tune: a batch-invariant plan is chosen by the cost model alone"
  end
  local problem, slots = requests.read(request)
  local operation, key = operations.of(problem), keys.problem(problem)
  local arguments = timing.specs(request, slots)
  local scope = { family = request.family, config = selection.copy_config(request.config) }
  local families
  local reference = type(operation.reference) == "table" and function()
    return single.describe(
      naming(request, operation.reference[problem.device:info().kind == "cpu" and "cpu" or "gpu"]))
  end or nil
  local result = arguments[operation.outputs[1]]
  return {
    name = operation.sizes and ("%s (M = %d, N = %d, K = %d, batch = %d)"):format(problem.text,
      key.m, key.n, key.k, key.batch) or ("%s to %s"):format(problem.text, result),
    device = problem.device,
    key = key,
    scope = next(scope) and data.encode(scope) or "",
    arguments = arguments,
    -- The model's own choice, and then the wider space that families offer for measuring.
    candidates = function()
      local planned
      planned, families = selection.candidates(problem, request.family, request.config)
      return args.joined({ planned[1].estimate_s and planned[1] },
        selection.candidates(problem, request.family, request.config, true), planned)
    end,
    describe = function(candidate)
      local named = requests.read(naming(request, candidate.family))
      local choice = args.copy(candidate, 1)
      choice.config, choice.chosen_by = selection.copy_config(candidate.config), "script"
      return single.build(named, slots, families[candidate.family],
        { choice, reasons = { "the tuner named it" } }, request)
    end,
    version = function(candidate, built)
      return keys.version(families[candidate.family].version, { built })
    end,
    reference = reference,
    experiment = function()
      local outputs = {}
      for _, name in ipairs(operation.outputs) do
        outputs[name] = "written"
      end
      local tolerance, whole_numbers =
        operation.rule(problem, references.arguments(slots, arguments))
      local experiment = {
        draws = math.ceil(FEWEST_VALUES / math.max(result:layout():size(), 1)),
        arguments = arguments, outputs = outputs, tolerance = tolerance,
        whole_numbers = whole_numbers,
        reference = reference and link.plan(reference())
          or function(given) references.run(problem, slots, given) end,
      }
      return problem.operation == "fusion"
        and of_formula(problem --[[@as lunatile.FusionProblem]], experiment) or experiment
    end,
  }
end

return M

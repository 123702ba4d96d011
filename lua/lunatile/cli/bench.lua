---`lunatile bench`: plans, checks and times each problem.
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local lt = require "lunatile"
local new_owner = require "lunatile.tensor.owner"
local options = require "lunatile.cli.common.options"
local outputs = require "lunatile.cli.common.outputs"
local plot = require "lunatile.cli.common.plot"
local process = require "lunatile.process"
local references = require "lunatile.operations.reference"
local products = require "lunatile.tensor.products"
local requests = require "lunatile.plan.request"
local rows = require "lunatile.cli.common.rows"
local selection = require "lunatile.plan.selection"
local sources = require "lunatile.cli.common.sources"
local tables = require "lunatile.support.tables"
local timing = require "lunatile.tuning.timing"

local M = {}

M.summary = "check and time an einsum, a list of problems or a Tensile config"

M.usage = [[
usage: lunatile bench PROBLEMS [OPTION]...
Checks each problem's result against the CPU's, then times it. A problem that is refused gets a row
that says why. The status is 1 if a result is wrong, a launch fails or every problem is refused.
]] .. sources.USAGE .. rows.USAGE .. plot.USAGE .. [[
  --family NAME      use this kernel family, or refuse
  --select model     ignore tuning records
]]

local OPTIONS = { family = "text", select = { "model" } }

local COLUMNS = {
  { key = "alpha", detail = true }, { key = "beta", detail = true }, { key = "status", width = 7 },
  { key = "time_us", width = 10, format = "%.2f" }, { key = "tflops", width = 9, format = "%.4g" },
  { key = "gb_s", width = 7, format = "%.1f" }, { key = "error", width = 7, format = "%.1e" },
  { key = "family", width = 21 }, { key = "config", detail = true },
}

---Launches the plan once, and compares its result with the CPU's.
---@param plan lunatile.Plan
---@param request table
---@return lunatile.Verdict
local function check(plan, request)
  local owned <close> = new_owner()
  local tensors = timing.sample(plan, 0, owned)
  references.poison(tensors.out)
  plan(tensors)
  local claim = { request[1] }
  for _, key in ipairs(contraction.operation.keys) do
    claim[key] = request[key]
  end
  for name, key in pairs(contraction.operation.tensor_keys) do
    claim[key] = tensors[name]
  end
  return lt.verify(claim)
end

---Fills in the row. Its status is kept at what an error at that point would mean.
---@param request table
---@param row table
local function measure(request, row)
  row.status = "refused"
  if request.space or request[4] or request.dynamic
    or requests.operation_of(request) ~= contraction.operation then
    args.fail "bench can check only a contraction of one or two operands, of a fixed size"
  elseif type(request.activation) == "string" and not products.ACTIVATIONS[request.activation] then
    args.fail "bench cannot check an activation in CUDA: give its name, or a function in Lua"
  end
  local plan = lt.plan(request)
  local info = plan:info()
  row.family, row.config = info.family, selection.config_text(info.config)
  row.flops, row.bytes = info.flops, info.bytes

  row.status = "failed"
  local verdict = check(plan, request)
  row.error = verdict.error
  if not verdict.ok then
    row.status, row.reason = "wrong", verdict.message
    return
  end
  local seconds = plan:time().median_s
  row.status, row.time_us = "ok", seconds * 1e6
  if seconds > 0 then
    row.tflops, row.gb_s = info.flops / seconds / 1e12, info.bytes / seconds / 1e9
  end
end

---@param case lunatile.Case
---@param device lunatile.Device
---@param values table
---@return table row
local function run_case(case, device, values)
  local request = tables.merged({ family = values.family, select = values.select }, case.request,
    { device = device })
  request.beta = request.beta or request.c and 1
  local row = tables.merged(case, { problem = case.position, device = device:info().name,
    alpha = request.alpha or 1, beta = request.beta or 0 })
  local ok, why = pcall(measure, request, row)
  if not ok then
    if process.interrupted() then
      error(why, 0)
    end
    row.reason = tostring(why)
    row.status = row.reason:find "out of memory" and "refused" or row.status
  end
  return row
end

---@param arguments string[]
---@return integer status
function M.run(arguments)
  local values, words =
    options.parse(arguments, sources.OPTIONS, rows.OPTIONS, plot.OPTIONS, OPTIONS)
  outputs.check(values, words[1])
  local cases, notes = sources.load(words, values)
  local device = sources.device(values)
  local title = ("%s on %s"):format(words[1], device:info().name)
  local drawing <close> = plot.open(values, title)
  io.stderr:write(title, "\n", table.concat(notes, "\n"), "\n")
  local sink <close> = rows.open(sources.columns(cases, COLUMNS), values)

  local counts = { ok = 0, wrong = 0, failed = 0, refused = 0 }
  for _, case in ipairs(cases) do
    local row = run_case(case, device, values)
    sink:add(row)
    drawing:add(row)
    counts[row.status] = counts[row.status] + 1
    if row.status == "failed" then
      device:synchronize() -- After a fault this raises, since nothing more can run.
    end
  end
  io.stderr:write(("%d right, %d wrong, %d failed, %d refused\n"):format(counts.ok, counts.wrong,
    counts.failed, counts.refused))
  return (counts.wrong + counts.failed > 0 or counts.ok == 0 and #cases > 0) and 1 or 0
end

return M

---The kernel of examples/rmsnorm.lua, beside a kernel that copies the matrix in order.
local lt = require "lunatile"
local cases = require "bench.cases"
local report = require "bench.report"
local rmsnorm = require "examples.rmsnorm"
local stream_copy = require "bench.stream_copy"
local timing = require "bench.timing"
local workload = require "bench.workload"

local columns = {
  { "name", cases.text }, { "type", cases.one_of("bf16", "f16", "f32") },
  { "rows", cases.integer(1) }, { "width", cases.integer(1) },
}

local function run_case(dev, root, case)
  local matrix = lt.row_major { case.rows, case.width }
  report.note("%s: %s %s", case.name, case.type, matrix)
  local load <close> = workload.new(dev, case.type, { matrix }, matrix)
  local weight <close> = dev:tensor(case.type, lt.layout(case.width)):randn(0)
  local function with_weight(set) return { set[1], weight, out = set.out } end

  local plan = rmsnorm.plan(dev, case.type, case.rows, case.width)
  local ours = { name = "rmsnorm", launch = function(set) plan(with_weight(load.sets[set])) end }
  local our_error = load:check(ours, function(set) return rmsnorm.verify(with_weight(set)) end)
  local peer = stream_copy(dev, root, case.type, load)
  load:check(peer, workload.verify_copy)

  local results, finalists = timing.compare(dev, #load.sets, { ours }, { peer })
  report.measurement(finalists[1], { bytes = load.bytes })
  report.measurement(results[1], { bytes = load.bytes })
  report.row(case.name, results[1].seconds, "copy", finalists[1].seconds, our_error)
end

---@param request bench.Request
return function(request)
  local selected = cases.load(request, "rmsnorm", columns)
  local dev = workload.gpu()
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, request.root, case)
  end
end

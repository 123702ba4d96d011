---Forward convolutions, beside cuDNN.
local lt = require "lunatile"
local cases = require "bench.cases"
local peers = require "bench.peers"
local report = require "bench.report"
local timing = require "bench.timing"
local workload = require "bench.workload"

local extent = cases.integer(1)
local columns = {
  { "name", cases.text }, { "type", cases.one_of("bf16", "f16") },
  { "n", extent }, { "h", extent }, { "w", extent }, { "c", extent },
  { "k", extent }, { "r", extent }, { "s", extent }, { "stride", extent },
  { "pad", cases.integer(0) },
}

local function run_case(dev, case, family, peer_seconds)
  local stride, padding = case.stride, case.pad
  local p = (case.h + 2 * padding - case.r) // stride + 1
  local q = (case.w + 2 * padding - case.s) // stride + 1
  local load <close> = workload.new(dev, case.type,
    { lt.row_major { case.n, case.h, case.w, case.c },
      lt.row_major { case.k, case.r, case.s, case.c } },
    lt.row_major { case.n, p, q, case.k })
  local first = load.sets[1]
  local plan = lt.plan { "conv", first[1], first[2], out = first.out, stride = stride,
    padding = padding, family = family }
  report.note("%s: %s %s, %d bytes of workspace", case.name, case.type, first[1]:layout(),
    plan:workspace_bytes())

  local ours = load:contender(plan)
  local our_error = load:check(ours, function(set)
    local verdict = lt.verify { "conv", set[1], set[2], out = set.out, stride = stride,
      padding = padding, edges = not timing.brief }
    return verdict.ok and verdict.error or error(verdict.message, 0)
  end)

  local result = timing.sustained(dev, #load.sets, ours)
  report.measurement(result, { flops = plan:info().flops, bytes = load.bytes })
  report.row(case.name, result.seconds, "cuDNN", peer_seconds, our_error)
end

---@param request bench.Request
return function(request)
  local selected = cases.load(request, "conv", columns)
  local dev = workload.gpu()
  local peer_seconds = peers.python(request, "cudnn", selected)
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, case, request.family, peer_seconds[case.name])
  end
end

---The kernel of examples/attention.lua, beside two of PyTorch's back ends: a row for each.
local lt = require "lunatile"
local attention = require "examples.attention"
local cases = require "bench.cases"
local peers = require "bench.peers"
local report = require "bench.report"
local timing = require "bench.timing"
local workload = require "bench.workload"

local extent = cases.integer(1)
local columns = {
  { "name", cases.text }, { "batch", extent }, { "heads", extent }, { "length", extent },
  { "mask", cases.one_of("none", "causal") },
}

local function run_case(dev, case, flash_seconds, cudnn_seconds)
  local layout = lt.row_major { case.batch, case.heads, case.length, 128 }
  local options = { causal = case.mask == "causal" }
  report.note("%s: bf16 %s, mask %s", case.name, layout, case.mask)
  local load <close> = workload.new(dev, "bf16", { layout, layout, layout }, layout)
  local plan = attention.plan(dev, layout, options)
  local ours = { name = "attention", launch = function(set) plan(load.sets[set]) end }
  local our_error = load:check(ours, function(set) return attention.verify(set, options) end)

  local result = timing.sustained(dev, #load.sets, ours)
  report.measurement(result, { flops = attention.flops(layout, options.causal) })
  report.row(case.name, result.seconds, "FlashAttention", flash_seconds, our_error)
  report.row(case.name, result.seconds, "cuDNN", cudnn_seconds, our_error)
end

---@param request bench.Request
return function(request)
  local selected = cases.load(request, "attention", columns)
  local dev = workload.gpu()
  local flash = peers.python(request, "flash_attention", selected)
  local cudnn = peers.python(request, "cudnn_attention", selected)
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, case, flash[case.name], cudnn[case.name])
  end
end

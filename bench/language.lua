---The examples that are written in Lua, each beside its peer.
local lt = require "lunatile"
local cases = require "bench.cases"
local changed = require "bench.language.changed"
local matmuls = require "bench.matmuls"
local peers = require "bench.peers"
local problems = require "bench.language.problems"
local report = require "bench.report"
local stream_copy = require "bench.stream_copy"
local timing = require "bench.timing"
local workload = require "bench.workload"

local ROUNDS, COPY_SAMPLES = 41, 64

local columns = {
  { "name", cases.text }, { "group", cases.text },
  { "example", cases.one_of("transpose", "rmsnorm", "rotary", "stencil", "gemm", "attention") },
  { "type", cases.one_of("bf16", "f16", "f32") }, { "sizes", cases.list(cases.integer(1)) },
  { "variant", cases.one_of("plain", "causal", "extent", "padded") },
}

---@class bench.LanguageRun
---@field request bench.Request
---@field case bench.LanguageCase
---@field example bench.Example
---@field instance bench.Instance
---@field ours bench.Contender
---@field cudnn table<string, number>

---The memory limit is the time that the copy would take for all that the kernel must move.
---@param run bench.LanguageRun
local function beside_copy(run)
  local instance, load = run.instance, run.instance.load
  local peer = stream_copy(instance.dev, run.request.root, run.case.type, load)
  local first = load.sets[1]
  local in_order <close> = first[1]:view(first.out:layout())
  peer.launch(1)
  workload.verify_copy({ in_order, out = first.out }, COPY_SAMPLES)

  local our, their =
    table.unpack(timing.briefly(instance.dev, #load.sets, { run.ours, peer }, ROUNDS))
  report.measurement(their, { bytes = load.bytes })
  report.measurement(our, { bytes = instance.bytes })
  report.row(run.case.name, our.seconds, "copy", their.seconds * instance.bytes / load.bytes,
    run.ours.error)
end

---@param run bench.LanguageRun
local function beside_cublaslt(run)
  local instance, case, load = run.instance, run.case, run.instance.load
  local ours, dev = { run.ours }, instance.dev
  report.attempt(case.name .. "_sm_80", function()
    local forced = lt.kernel(run.example.kernel.body, { instructions = "sm_80" })
    ours[2] = instance:checked(case.name .. "_sm_80", instance:plan(forced), run.example)
  end)

  local first = load.sets[1]
  local built_in = load:contender(
    lt.plan { "mk,nk->mn", first[1], first[2], out = first.out, select = "model" })
  load:check_peer(built_in, "mk,nk->mn")
  ours[#ours + 1] = built_in

  local m, n, k = table.unpack(case.sizes)
  local workspace <close> = dev:tensor("u8", lt.layout(matmuls.WORKSPACE_BYTES))
  local matmul <close> = matmuls.new(peers.module("cublaslt", "cuBLASLt"),
    { type = case.type, m = m, n = n, k = k, batch = 1, a_major = "k", b_major = "k" }, load.sets,
    workspace)
  local results, finalists =
    timing.compare(dev, #load.sets, ours, matmuls.candidates(dev, matmul, load.sets))
  load:check_peer(finalists[1].contender, "mk,nk->mn")
  local planned = table.remove(results)
  for _, result in ipairs { planned, table.unpack(finalists) } do
    report.measurement(result, { flops = instance.problem.flops })
  end
  for _, result in ipairs(results) do
    report.measurement(result, { flops = instance.problem.flops })
    report.row(result.contender.name, result.seconds, "cuBLASLt", finalists[1].seconds,
      result.contender.error)
  end
  report.row(case.name .. "_plan", results[1].seconds, "lt.plan", planned.seconds, run.ours.error)
end

---@param run bench.LanguageRun
local function beside_cudnn(run)
  local instance, name = run.instance, run.case.name
  local result = timing.sustained(instance.dev, #instance.load.sets, run.ours)
  report.measurement(result, { flops = instance.problem.flops })
  report.row(name, result.seconds, "cuDNN", run.cudnn[name] or error("cuDNN has no time", 0),
    run.ours.error)
end

local BESIDE = { gemm = beside_cublaslt, attention = beside_cudnn }

---Gives the GEMM a tile of 96 rows, which wgmma pads to 128.
---@param text string
---@return string
local function padded(text)
  local edited, count = text:gsub("m, n, k = 128,", "m, n, k = 96,")
  return count == 1 and edited or error("the example has no tile of 128 rows", 0)
end

local function run_case(dev, request, case, cudnn)
  report.note("%s: %s (%s), %s", case.name, case.type, table.concat(case.sizes, ","), case.variant)
  if case.group == "changed" then
    return changed(dev, request.root, case)
  end
  local example = problems.example(request.root, case.example, case.variant == "padded" and padded
    or nil)
  local instance <close> = problems.instance(problems.of(case), example, dev)
  local ours = instance:checked(case.name, instance:plan(example.kernel), example)
  local beside = BESIDE[case.example] or beside_copy
  beside { request = request, case = case, example = example, instance = instance, ours = ours,
    cudnn = cudnn }
end

---@param request bench.Request
return function(request)
  local selected, attentions, needs_gpu = {}, {}, false
  for _, case in ipairs(cases.load(request, "language", columns)) do
    if request.names[1] or case.group ~= "untuned" then
      local is_timed = case.group ~= "changed"
      selected[#selected + 1], needs_gpu = case, needs_gpu or is_timed
      attentions[#attentions + 1] = is_timed and case.example == "attention" and case or nil
    end
  end
  local dev = (needs_gpu or pcall(lt.device, "cuda")) and workload.gpu()
    or lt.device { arch = "sm_90a" }
  local cudnn = attentions[1]
    and report.attempt("cuDNN", peers.python, request, "cudnn_attention", attentions)
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, request, case, cudnn or {})
  end
end

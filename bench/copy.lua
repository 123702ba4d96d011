---Permutations, beside a kernel that copies the same bytes in order; the same in dynamic plans,
---beside static ones; and transfers to and from the host, beside the driver's own.
local lt = require "lunatile"
local cases = require "bench.cases"
local peers = require "bench.peers"
local permutations = require "bench.permutations"
local report = require "bench.report"
local stream_copy = require "bench.stream_copy"
local timing = require "bench.timing"
local workload = require "bench.workload"

local RANDOM_CASES, RANDOM_SAMPLES = 100, 1024
local ROUNDS = { listed = 41, random = 5, dynamic = 21, transfer = 9 }
local PLANNING_ROUNDS = 21
local TRANSFER_BYTES = 128 << 20

---Each is timed at these extents of the source's `axis`, by a plan for 1 up to the last of them.
local DYNAMIC_EXTENTS = { 1100, 3001, 4096 }
local DYNAMIC_CASES = {
  { name = "dynamic_rows", type = "bf16", shape = { 0, 32768 }, axis = 1, permutation = { 1, 0 } },
  { name = "dynamic_columns", type = "bf16", shape = { 32768, 0 }, axis = 2,
    permutation = { 1, 0 } },
  { name = "dynamic_bytes", type = "u8", shape = { 65536, 0 }, axis = 2, permutation = { 1, 0 } },
  { name = "dynamic_heads", type = "f32", shape = { 4, 0, 32, 128 }, axis = 2,
    permutation = { 0, 2, 1, 3 } },
}

local columns = {
  { "name", cases.text }, { "type", cases.text },
  { "shape", cases.list(cases.integer(1)) }, { "permutation", cases.list(cases.integer(0)) },
}

---The median time of `lt.plan`, once the kernel is compiled. Nothing else is kept between plans.
local function planning_seconds(request)
  local samples = {}
  for i = 1, PLANNING_ROUNDS do
    local start = lt.now()
    lt.plan(request)
    samples[i] = lt.now() - start
  end
  return (timing.median(samples))
end

local function run_permutation(dev, root, case)
  local source, destination = permutations.layouts(case)
  report.note("%s: %s %s", case.name, case.type, source)
  local load <close> = workload.new(dev, case.type, { source }, destination)
  local first = load.sets[1]
  local request = { "copy", first[1], out = first.out }
  local ours, peer = load:contender(lt.plan(request)), stream_copy(dev, root, case.type, load)

  -- Scanning a whole output takes longer than timing it, so the random cases have samples only.
  if case.group == "random" then
    ours.launch(1)
    workload.verify_copy(first, RANDOM_SAMPLES)
  else
    load:check(ours, workload.verify_copy)
    peer.launch(1)
    local in_order <close> = first[1]:view(destination)
    workload.verify_copy { in_order, out = first.out }
  end

  local our, their =
    table.unpack(timing.briefly(dev, #load.sets, { ours, peer }, ROUNDS[case.group]))
  local planning = planning_seconds(request)
  report.measurement(their, { bytes = load.bytes })
  report.measurement(our, { bytes = load.bytes })
  report.note("  planned in %.0f us", planning * 1e6)
  report.row(case.name, our.seconds, "copy", their.seconds, 0)
  return { name = case.name, ratio = their.seconds / our.seconds, planning = planning }
end

local function run_dynamic(dev, _, case)
  local function layouts_at(extent)
    case.shape[case.axis] = extent
    return permutations.layouts(case)
  end
  local src, out = layouts_at(lt.extent("m", 1, DYNAMIC_EXTENTS[#DYNAMIC_EXTENTS]))
  local plan =
    lt.plan { "copy", lt.spec(case.type, src), out = lt.spec(case.type, out), device = dev }
  report.note("%s: %s %s, in %d kernels", case.name, case.type, src, #plan:info().kernels)
  for _, extent in ipairs(DYNAMIC_EXTENTS) do
    local source, destination = layouts_at(extent)
    local load <close> = workload.new(dev, case.type, { source }, destination)
    local first = load.sets[1]
    local ours = load:contender(plan)
    local static = load:contender(lt.plan { "copy", first[1], out = first.out })
    ours.launch(1)
    workload.verify_copy(first, RANDOM_SAMPLES)
    local our, their =
      table.unpack(timing.briefly(dev, #load.sets, { ours, static }, ROUNDS.dynamic))
    report.row(case.name .. "_" .. extent, our.seconds, "static", their.seconds, 0)
  end
end

local function run_transfer(dev, _, case)
  local bare = peers.module("bare_copy", "the CUDA driver's headers and stub library")
  local layout = lt.layout(TRANSFER_BYTES // 4)
  local values <close> = dev:tensor("f32", layout):randn(1)
  local host <close> = lt.device "cpu":tensor("f32", layout)
  local device <close> = dev:tensor("f32", layout)
  local out, src = host, device
  if case.name == "to_device" then
    out, src = device, host
  end
  lt.copy(out, lt.copy(src, values))
  workload.verify_copy { values, out = out }

  local function seconds_of(action, ...)
    local start = lt.now()
    action(...)
    dev:synchronize()
    return lt.now() - start
  end
  local ours, theirs = {}, {}
  for i = 1, ROUNDS.transfer do
    ours[i] = seconds_of(lt.copy, out, src)
    theirs[i] = seconds_of(bare.copy, dev:current_stream():handle(), out:pointer(), src:pointer(),
      TRANSFER_BYTES)
  end
  local our, their = timing.median(ours), timing.median(theirs)
  report.note("%s: %.1f GB/s from pageable memory", case.name, TRANSFER_BYTES / our / 1e9)
  report.row(case.name, our, "cuMemcpyAsync", their, 0)
end

local RUNS = { transfer = run_transfer, dynamic = run_dynamic }

local function summarise(group, results)
  local ratios, logarithms, worst, planning = {}, 0, results[1], 0
  for i, result in ipairs(results) do
    ratios[i], logarithms = result.ratio, logarithms + math.log(result.ratio)
    worst = result.ratio < worst.ratio and result or worst
    planning = math.max(planning, result.planning)
  end
  report.note("%s, %d cases: geometric mean %.3f, median %.3f, worst %.3f (%s); planning took at "
    .. "most %.0f us", group, #results, math.exp(logarithms / #results), timing.median(ratios),
    worst.ratio, worst.name, planning * 1e6)
end

---@param request bench.Request
return function(request)
  local all = cases.read(request.root .. "/bench/copy.tsv", columns)
  for _, case in ipairs(all) do
    case.group = "listed"
  end
  for _, name in ipairs { "to_device", "to_host" } do
    all[#all + 1] = { name = name, group = "transfer" }
  end
  for _, case in ipairs(DYNAMIC_CASES) do
    all[#all + 1], case.group = case, "dynamic"
  end
  for seed = 1, RANDOM_CASES do
    all[#all + 1] = permutations.random(seed)
    all[#all].group = "random"
  end

  local selected = cases.select(all, request.names)
  local dev = workload.gpu()
  local results = { listed = {}, random = {}, transfer = {}, dynamic = {} }
  for _, case in ipairs(selected) do
    local run = RUNS[case.group] or run_permutation
    local list = results[case.group]
    list[#list + 1] = report.attempt(case.name, run, dev, request.root, case)
  end
  for _, group in ipairs { "listed", "random" } do
    if #results[group] > 0 then
      summarise(group, results[group])
    end
  end
end

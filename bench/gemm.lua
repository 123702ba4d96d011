---Matrix products, beside cuBLASLt on the same buffers.
local lt = require "lunatile"
local cases = require "bench.cases"
local matmuls = require "bench.matmuls"
local peers = require "bench.peers"
local report = require "bench.report"
local timing = require "bench.timing"
local workload = require "bench.workload"

local SCALES = { scale_a = 0.75, scale_b = 0.3125 }

---What each name in the type column stands for, where that is not one type throughout.
local ARITHMETIC = {
  e4m3 = { input = "e4m3", out = "bf16", scales = SCALES },
  i8 = { input = "i8", out = "i32" },
  tf32 = { input = "f32", out = "f32", compute = "tf32" },
}

local extent = cases.integer(1)
local columns = {
  { "name", cases.text }, { "group", cases.text },
  { "type", cases.one_of("bf16", "f16", "e4m3", "i8", "tf32", "f32", "f64") },
  { "m", extent }, { "n", extent }, { "k", extent }, { "batch", extent },
  { "a_major", cases.one_of("k", "m") }, { "b_major", cases.one_of("k", "n") },
}

---@param text string
---@return table
local function parse_config(text)
  local chunk, why = load("return {" .. text .. "}", "=--config " .. text, "t", {})
  return chunk and chunk() or error(why, 0)
end

---The einsum of a case, and the row-major layouts of a, b and out.
local function describe(case)
  local indices = { case.a_major == "k" and "mk" or "km", case.b_major == "k" and "nk" or "kn",
                    "mn" }
  local layouts = {}
  for i, letters in ipairs(indices) do
    local shape = { case[letters:sub(1, 1)], case[letters:sub(2, 2)] }
    if case.batch > 1 then
      indices[i] = "b" .. letters
      table.insert(shape, 1, case.batch)
    end
    layouts[i] = lt.row_major(shape)
  end
  return ("%s,%s->%s"):format(table.unpack(indices)), table.unpack(layouts)
end

---A record on this machine never changes a figure.
local function plan_of(wanted, tuned)
  if not tuned then
    wanted.select = "model"
    return lt.plan(wanted)
  end
  local result = lt.tune(wanted, { records = false, budget = timing.brief and 4 or nil })
  report.note("  tuned in %.1f s", result.tuning_s)
  return result.plan
end

local function run_case(dev, cublaslt, case, request, configs)
  local einsum, a, b, out = describe(case)
  report.note("%s: %s %s, M=%d N=%d K=%d, batch %d", case.name, case.type, einsum, case.m, case.n,
    case.k, case.batch)
  local types = ARITHMETIC[case.type] or { input = case.type, out = case.type }
  local load <close> = workload.new(dev, types, { a, b }, out)
  local workspace <close> = dev:tensor("u8", lt.layout(matmuls.WORKSPACE_BYTES))
  local expected = { alpha = 1, compute = types.compute }
  local everywhere = lt.layout(out:shape(), { table.unpack({ 0, 0, 0 }, 1, out:rank()) })
  for name, value in pairs(types.scales or {}) do
    local scale = dev:tensor("f32", lt.layout(1)):fill(value):view(everywhere)
    for _, set in ipairs(load.sets) do
      set[name] = scale
    end
    expected.alpha = expected.alpha * value
  end

  -- A config that is refused or wrong loses its own row only.
  local ours, first = {}, load.sets[1]
  local function enter(row, config)
    local contender = load:contender(plan_of({
      einsum, first[1], first[2], out = first.out, scale_a = first.scale_a, scale_b = first.scale_b,
      compute = types.compute, config = config,
      family = request.family or config and "hopper_gemm",
    }, request.tuned and not config))
    contender.row = row
    contender.error =
      load:check(contender, function(set) return workload.verify(einsum, set, expected) end)
    ours[#ours + 1] = contender
  end
  report.attempt(case.name, enter, case.name)
  for _, config in ipairs(configs) do
    local row = ("%s[%s]"):format(case.name, report.config(config))
    report.attempt(row, enter, row, config)
  end
  if #ours == 0 then
    return
  end

  local matmul <close> = matmuls.new(cublaslt, case, load.sets, workspace)
  local candidates = matmuls.candidates(dev, matmul, load.sets)
  local peer_error = load:check_peer(candidates[1], einsum, expected)
  local results, finalists = timing.compare(dev, #load.sets, ours, candidates)
  local best = finalists[1]
  if best.contender ~= candidates[1] then
    peer_error = load:check_peer(best.contender, einsum, expected)
  end

  local work = { flops = 2.0 * case.m * case.n * case.k * case.batch, bytes = load.bytes }
  for _, result in ipairs(finalists) do
    report.measurement(result, work)
  end
  report.note("  cuBLASLt's error: %.1e", peer_error)
  for _, result in ipairs(results) do
    report.measurement(result, work)
    report.row(result.contender.row, result.seconds, "cuBLASLt", best.seconds,
      result.contender.error)
  end
end

---@param request bench.Request
---@param suite string? The table of cases, if not gemm's.
return function(request, suite)
  local selected, configs = cases.load(request, suite or "gemm", columns), {}
  for i, text in ipairs(request.configs) do
    configs[i] = parse_config(text)
  end
  local dev = workload.gpu()
  local cublaslt = peers.module("cublaslt", "cuBLASLt")
  report.note("cuBLASLt %s", cublaslt.version)
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, cublaslt, case, request, configs)
  end
end

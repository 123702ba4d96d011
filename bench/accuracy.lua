---The error of a very long sum, beside cuBLASLt's on the same inputs and the same sampled results.
local lt = require "lunatile"
local cases = require "bench.cases"
local matmuls = require "bench.matmuls"
local peers = require "bench.peers"
local report = require "bench.report"
local workload = require "bench.workload"

local EINSUM, DEPTH = "mk,nk->mn", 50257

local all = {}
for _, type in ipairs { "bf16", "f16", "tf32" } do
  for _, extent in ipairs { 128, 1024 } do
    all[#all + 1] = { name = type .. "_" .. extent, group = type, type = type, m = extent,
                      n = extent, k = DEPTH, batch = 1, a_major = "k", b_major = "k" }
  end
end

local function run_case(dev, cublaslt, case)
  local compute = case.type == "tf32" and "tf32" or nil
  local load <close> = workload.new(dev, compute and "f32" or case.type,
    { lt.row_major { case.m, case.k }, lt.row_major { case.n, case.k } },
    lt.row_major { case.m, case.n }, 1)
  local set = load.sets[1]
  local ours = load:contender(
    lt.plan { EINSUM, set[1], set[2], out = set.out, compute = compute, select = "model" })
  report.note("%s: %s", case.name, ours.name)

  local workspace <close> = dev:tensor("u8", lt.layout(matmuls.WORKSPACE_BYTES))
  local matmul <close> = matmuls.new(cublaslt, case, load.sets, workspace)
  local peer = matmuls.candidates(dev, matmul, load.sets)[1]
  local our_error = load:check_peer(ours, EINSUM, { compute = compute })
  local peer_error = load:check_peer(peer, EINSUM, { compute = compute })
  io.stdout:write(("%s\t%.4e\tcuBLASLt\t%.4e\t%.4f\n")
    :format(case.name, our_error, peer_error, peer_error / our_error)):flush()
end

---@param request bench.Request
return function(request)
  local selected = cases.select(all, request.names)
  local dev = workload.gpu()
  local cublaslt = peers.module("cublaslt", "cuBLASLt")
  report.note "Rows: name, our relative L2 error, peer, its error, ratio (peer/ours)."
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, cublaslt, case)
  end
end

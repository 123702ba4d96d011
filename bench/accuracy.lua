---The error of a very long sum, beside cuBLASLt's on the same inputs. Most of it is rounding that
---both must do, so they differ by less than a sample's noise: whole results of many draws are used.
local lt = require "lunatile"
local cases = require "bench.cases"
local matmuls = require "bench.matmuls"
local peers = require "bench.peers"
local report = require "bench.report"
local workload = require "bench.workload"

local EINSUM, DEPTH = "mk,nk->mn", 50257
local DRAWS = 32

local all = {}
for _, type in ipairs { "bf16", "f16", "tf32" } do
  for _, extent in ipairs { 128, 1024 } do
    all[#all + 1] = { name = type .. "_" .. extent, group = type, type = type, m = extent,
                      n = extent, k = DEPTH, batch = 1, a_major = "k", b_major = "k" }
  end
end

---@param tensor lunatile.Tensor
---@return lunatile.Tensor
local function widened(tensor)
  return lt.copy(tensor:device():tensor("f64", tensor:layout()), tensor)
end

---@param matrix lunatile.Tensor
---@return number
local function norm(matrix)
  local squares <close> = lt.einsum("mn,mn->", matrix, matrix)
  return math.sqrt(squares:get(0))
end

---Draws new inputs, and returns their product in f64, whose own error is negligible.
---@param set table
---@param draw integer
---@return lunatile.Tensor
local function exact_product(set, draw)
  local a <close> = widened(set[1]:randn(2 * draw))
  local b <close> = widened(set[2]:randn(2 * draw + 1))
  return lt.einsum(EINSUM, a, b)
end

---@param contender bench.Contender
---@param set table
---@param exact lunatile.Tensor
---@return number error Relative, in the L2 norm.
local function error_of(contender, set, exact)
  contender.launch(1)
  local result <close> = widened(set.out)
  local difference <close> = lt.einsum("mn->mn", result, { c = exact, beta = -1 })
  return norm(difference) / norm(exact)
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
  load:check_peer(ours, EINSUM, { compute = compute })
  load:check_peer(peer, EINSUM, { compute = compute })

  local our_mean, peer_mean, least, most = 0, 0, math.huge, 0
  for draw = 1, DRAWS do
    local exact <close> = exact_product(set, draw)
    local our_error, peer_error = error_of(ours, set, exact), error_of(peer, set, exact)
    our_mean, peer_mean = our_mean + our_error / DRAWS, peer_mean + peer_error / DRAWS
    least, most = math.min(least, peer_error / our_error), math.max(most, peer_error / our_error)
  end
  report.note("  the ratios of single draws are from %.5f to %.5f", least, most)
  io.stdout:write(("%s\t%.5e\tcuBLASLt\t%.5e\t%.5f\n")
    :format(case.name, our_mean, peer_mean, peer_mean / our_mean)):flush()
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

---cuBLASLt as a peer, on the buffers of a workload.
local M = { WORKSPACE_BYTES = 32 << 20 }

local MOST_CANDIDATES = 8

function M.new(cublaslt, case, sets, workspace)
  local align = 256
  for _, set in ipairs(sets) do
    align = math.min(align, set[1]:align(), set[2]:align(), set.out:align())
  end
  return cublaslt.matmul {
    type = case.type, m = case.m, n = case.n, k = case.k, batch = case.batch,
    a_major = case.a_major, b_major = case.b_major, align = align, candidates = MOST_CANDIDATES,
    workspace = workspace:pointer(), workspace_bytes = M.WORKSPACE_BYTES,
    scale_a = sets[1].scale_a and sets[1].scale_a:pointer(),
    scale_b = sets[1].scale_b and sets[1].scale_b:pointer(),
  }
end

---cuBLASLt's heuristic candidates, in its own order.
---@return bench.Contender[]
function M.candidates(dev, matmul, sets)
  local candidates = {}
  for i = 1, matmul:candidates() do
    candidates[i] = {
      name = ("cuBLASLt candidate %d of %d"):format(i, matmul:candidates()),
      launch = function(set)
        local a, b, out = sets[set][1], sets[set][2], sets[set].out
        matmul:launch(i, a:pointer(), b:pointer(), out:pointer(), dev:current_stream():handle())
      end,
    }
  end
  return candidates
end

return M

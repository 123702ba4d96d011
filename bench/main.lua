---The program behind bench/run, which passes the project's root and its build folder first.
local root, build = ...
package.path = root .. "/?.lua"
package.cpath = build .. "/bench/?.so"

local report = require "bench.report"

local usage = [[
usage: bench/run SUITE [CASE OR GROUP]... [--config CONFIG]...
  gemm      matrix products, beside cuBLASLt
  copy      permutations, beside a plain copy of the same bytes
  contract  tensor contractions, beside XLA
  conv      convolutions, beside cuDNN
  rmsnorm   the RMSNorm example, beside a plain copy of the same bytes
  attention the attention example, beside PyTorch's FlashAttention and cuDNN back ends
  launch    the host's cost of a launch, beside a bare driver call
  startup   from process start to a first result, beside creating a CUDA context
  tiling    the transpose and sm_80 GEMM examples, beside a plain copy and cuBLASLt
  algebra   layout operations, on the CPU
  --config  gemm only: also time this hopper_gemm config, such as 'tile={128,256,64},stages=4'
Rows go to standard output: name, our time (us), peer, its time (us), ratio (peer/ours), error.
]]

local suites = { algebra = true, contract = true, conv = true, copy = true, gemm = true,
                 launch = true, startup = true, attention = true, rmsnorm = true, tiling = true }

---@class bench.Request
---@field root string
---@field build string
---@field names string[] Cases and groups; none means all.
---@field configs string[] The text after each --config.

local function refuse(problem)
  io.stderr:write("bench/run: ", problem, "\n", usage)
  os.exit(2)
end

local request = { root = root, build = build, names = {}, configs = {} }
local words = { select(3, ...) }
while #words > 0 do
  local word = table.remove(words, 1)
  if word == "--help" then
    io.stdout:write(usage)
    return
  elseif word == "--config" then
    table.insert(request.configs, table.remove(words, 1) or refuse "--config needs a config")
  elseif word:find "^%-" then
    refuse(word .. " is not an option")
  else
    table.insert(request.names, word)
  end
end

local suite = table.remove(request.names, 1) or refuse "name a suite"
if not suites[suite] then
  refuse("there is no suite called " .. suite)
elseif #request.configs > 0 and suite ~= "gemm" then
  refuse "--config is for the gemm suite"
end

report.attempt("bench/run " .. suite, require("bench." .. suite), request)
os.exit(report.failures == 0, true)

---The program behind bench/run, which passes the project's root and its build folder first.
local root, build = ...
package.path = root .. "/?.lua"
package.cpath = build .. "/bench/?.so"

local report = require "bench.report"

local usage = [[
usage: bench/run SUITE [CASE OR GROUP]... [OPTION]...
  gemm      matrix products, beside cuBLASLt
  types     products in e4m3, i8, tf32, f32 and f64, beside cuBLASLt
  accuracy  the error of sums of 50,257 products, beside that of cuBLASLt
  tolerance how much of lt.verify's bounds our results and cuBLASLt's use
  copy      permutations, beside a plain copy of the same bytes
  contract  tensor contractions, beside XLA
  conv      convolutions, beside cuDNN
  language  the examples that are written in Lua, beside a plain copy, cuBLASLt and cuDNN
  fused     functions of whole tensors, beside PyTorch and torch.compile
  launch    the host's cost of a launch, beside a bare driver call
  startup   from process start to a first result, beside creating a CUDA context
  selection the cost model's choice beside our tuned best, on random GEMM shapes
  dynamic   the time to make a dynamic plan, and its pieces beside static plans
  memory    what a million launches, or 100,000 dropped tensors, add to host and device memory
  emulator  the speed and memory of the emulator, with no GPU
  host      whole tensors on the CPU, beside NumPy
  algebra   layout operations, on the CPU
  barriers  what the emulator reports without each barrier, wait and fence of our kernels
  refills   which releases of a stage let TMA overtake loads, beside the emulator's reports
  random_kernels FIRST COUNT [emulator | cuda | cpu]
            whether seeded random Lua kernels give what a model does
  random_functions FIRST COUNT [cpu | emulator | cuda]
            whether seeded random functions of tensors, fused and not, give what NumPy does
Options:
  --brief          a quarter of each warm-up and run, and sampled checks
  --family NAME    time this family rather than the planner's choice
  --config CONFIG  also time this config of the family, such as 'tile={128,256,64},stages=4'
  --tuned          tune each case first, without reading or writing records
Rows go to standard output: name, our time (us), peer, its time (us), ratio (peer/ours), error.
]]

local suites = { emulator = true, host = true,
                 algebra = true, contract = true, conv = true, copy = true, gemm = true,
                 launch = true, startup = true, language = true, fused = true,
                 types = true, selection = true, memory = true, accuracy = true, tolerance = true,
                 barriers = true, dynamic = true, random_kernels = true, refills = true,
                 random_functions = true }

---The suites that take each option.
local takers = {
  ["--brief"] = "gemm, types, contract, conv, selection, dynamic, language, fused",
  ["--family"] = "gemm, types, contract, conv",
  ["--config"] = "gemm, types",
  ["--tuned"] = "gemm, types",
}

---@class bench.Request
---@field root string
---@field build string
---@field names string[] Cases and groups; none means all.
---@field configs string[] The text after each --config.
---@field family string?
---@field brief boolean?
---@field tuned boolean?

local function refuse(problem)
  io.stderr:write("bench/run: ", problem, "\n", usage)
  os.exit(2)
end

local request = { root = root, build = build, names = {}, configs = {} }
local words, options = { select(3, ...) }, {}
while #words > 0 do
  local word = table.remove(words, 1)
  options[#options + 1] = takers[word] and word or nil
  if word == "--help" then
    io.stdout:write(usage)
    return
  elseif word == "--config" then
    table.insert(request.configs, table.remove(words, 1) or refuse "--config needs a config")
  elseif word == "--family" then
    request.family = table.remove(words, 1) or refuse "--family needs a name"
  elseif word == "--brief" or word == "--tuned" then
    request[word:sub(3)] = true
  elseif word:find "^%-" then
    refuse(word .. " is not an option")
  else
    table.insert(request.names, word)
  end
end

local suite = table.remove(request.names, 1) or refuse "name a suite"
if not suites[suite] then
  refuse("there is no suite called " .. suite)
end
for _, option in ipairs(options) do
  if not takers[option]:find(suite, 1, true) then
    refuse(("%s is for these suites: %s"):format(option, takers[option]))
  end
end
if request.brief then
  require("bench.timing").shorten()
  report.note "brief: warm-ups and runs are a quarter of their usual length, and checks are sampled"
end

report.attempt("bench/run " .. suite, require("bench." .. suite), request)
os.exit(report.failures == 0, true)

---The process that calls one function at 100 sizes, with an empty cache, and prints how many
---kernels that compiled. It is given the project's root, the function and what varies.
local root, definition, varied = ...
package.path = root .. "/?.lua"
local lt = require "lunatile"
local problems = require "bench.fused.problems"
local stopwatch = require "bench.stopwatch"

local has_gpu = pcall(lt.device, "cuda")
local dev, cpu = lt.device(has_gpu and "cuda" or "emulator:sm_90a"), lt.device "cpu"
local case = problems.new { definition = definition }

---Sizes from 41 to 4,100, in no order. The emulator gets fewer elements.
local function shape_at(i)
  local size, other = 41 * (37 * i % 101), 41 * i
  if varied == "rows" then
    return size, has_gpu and 1024 or 32
  elseif varied == "width" then
    return has_gpu and 256 or 8, size
  end
  return has_gpu and other or 1 + i % 13, size
end

local compilations, seconds = 0, 0
for i = 1, 100 do
  local rows, width = shape_at(i)
  local matrix = { type = "bf16", shape = { rows, width } }
  local row = { type = "bf16", shape = { width } }
  case.operands = ({ swiglu = { matrix, matrix }, softmax = { matrix },
    layernorm_by_width = { matrix, row, row } })[definition]
  local arguments = case:arguments(has_gpu and dev or cpu, i)
  for j, tensor in ipairs(has_gpu and {} or arguments) do
    arguments[j] = lt.copy(dev:tensor("bf16", tensor:layout(), { zero = false }), tensor)
  end
  local result
  do
    local watch <close> = stopwatch()
    local start = lt.now()
    result = case.fn(table.unpack(arguments))
    compilations, seconds = compilations + watch.compilations, seconds + lt.now() - start
  end
  case:check(arguments, { result }, 2)
end
print(compilations, seconds)

---The emulator's worker threads, for the thread sanitizer. They start once a launch has run for a
---few milliseconds, so each block first spins.
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)

local SCRIPT = [=[
local lt = require "lunatile"
local dev, BLOCKS, THREADS = lt.device "emulator", 48, 64
local function cells(name) return { name = name, type = "i32", access = "write" } end
local kernel = dev:kernel {
  name = "total", constants = { FENCED = %s, OVERRUN = %d },
  params = { cells "parts", cells "done", cells "sum" },
  source = [[
extern "C" __global__ void total(int *parts, int *done, int *sum) {
  __shared__ bool is_last;
  for (int i = 0; i < 100; i++)
    atomicAdd(done + 1, 1);
  parts[blockIdx.x * blockDim.x + threadIdx.x + (blockIdx.x + 1 == gridDim.x) * OVERRUN] = 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    if (FENCED)
      __threadfence();
    is_last = atomicAdd(done, 1) + 1 == gridDim.x;
    __threadfence();
  }
  __syncthreads();
  for (int block = 0; is_last && block < gridDim.x; block++)
    atomicAdd(sum, parts[block * blockDim.x + threadIdx.x]);
}]] }
for _ = 1, 2 do
  local function zeros(count) return dev:tensor("i32", lt.layout(count)) end
  local parts, done, sum = zeros(BLOCKS * THREADS), zeros(2), zeros(1)
  local ok, fault =
    pcall(kernel.launch, kernel, { grid = BLOCKS, block = THREADS }, parts, done, sum)
  print(ok and sum:get(0) .. " " .. done:get(1) or fault:match "^[^\n]*")
end]=]

---What two launches on four workers give, in which the last block to finish sums all the parts.
local function launch_twice(fenced, overrun)
  local output, ok = support.shell(("LUNATILE_EMULATOR_THREADS=4 %s -e %s"):format(
    support.quote(support.command), support.quote(SCRIPT:format(fenced, overrun))))
  assert(ok, output)
  return output
end

describe("the emulator's workers #threads", function()
  with_compiler("share atomics and fences", function()
    assert.equal(("3072 307200\n"):rep(2), launch_twice(true, 0))
  end)

  with_compiler("find a race between their blocks", function()
    assert.equal(2, select(2, launch_twice(false, 0):gsub("race: ", "")))
  end)

  with_compiler("all stop at one's fault", function()
    assert.equal(2, select(2, launch_twice(true, 1):gsub("out of bounds: ", "")))
  end)
end)

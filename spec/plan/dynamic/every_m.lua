---Launches one plan at every M from 1 to 4096, with N = K = 4096.
local assert = require "luassert"
local lt = require "lunatile"

local M = {}

local SIZE = 4096
local square = lt.row_major { SIZE, SIZE }

function M.plan(dev, batch_invariant)
  local x = lt.spec("bf16", square)
  return lt.plan { "mk,nk->mn", x, x, out = x, device = dev, dynamic = { m = { 1, SIZE } },
    batch_invariant = batch_invariant }
end

-- Counts the words that differ from the expected rows, or past them from the guard value, and then
-- puts the guard value everywhere.
local COMPARE = [[
extern "C" __global__ void compare(lnt::bf16 *got, const lnt::bf16 *expected, int *faults, int m) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned *word = reinterpret_cast<unsigned *>(got) + i;
  if (*word != (i < m * (SIZE / 2) ? reinterpret_cast<const unsigned *>(expected)[i] : ~0u))
    atomicAdd(faults + m, 1);
  *word = ~0u;
}]]

---Every launch must give the very bits of the first rows of the largest, and touch no other row.
function M.check(dev, plan, a, w)
  local expected = dev:tensor("bf16", square)
  plan { a, w, out = expected }
  assert.is_true(lt.verify { "mk,nk->mn", a, w, out = expected }.ok)

  local padded = lt.row_major { SIZE + 256, SIZE }
  local got, faults = dev:tensor("bf16", padded), dev:tensor("i32", lt.layout(SIZE + 1))
  got:set_bytes(("\xff"):rep(2 * padded:size()))
  local compare = dev:kernel {
    name = "compare", source = COMPARE, constants = { SIZE = SIZE },
    params = {
      { name = "got", type = "bf16", access = "write" },
      { name = "expected", type = "bf16", access = "read" },
      { name = "faults", type = "i32", access = "write" },
      { name = "m", type = "i32" },
    },
  }:plan { grid = padded:size() // 2 // 256, block = 256 }
  for m = 1, SIZE do
    local rows = lt.row_major { m, SIZE }
    plan { a:view(rows), w, out = got:view(rows) }
    compare { got, expected, faults, m }
  end
  local wrong, counts = {}, faults:to_table()
  for m = 1, SIZE do
    wrong[#wrong + 1] = counts[m + 1] ~= 0 and #wrong < 20 and m or nil
  end
  assert(#wrong == 0, ("wrong at M = %s\n%s"):format(table.concat(wrong, ", "), plan:explain()))
end

M.square = square

return M

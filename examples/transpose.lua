-- A matrix transpose. The kernel is one copy: how the threads trade its elements is derived.
-- Usage: tools/run examples/transpose.lua [ROWS COLUMNS]
local lt = require "lunatile"

local transpose = lt.kernel(function(x, out)
  local tile = { 128, 64 }
  local i, j = lt.block_coordinates(lt.ceil_div(x:shape(), tile))
  lt.copy(out:permute { 1, 0 }:local_tile(tile, { i, j }), x:local_tile(tile, { i, j }))
end)

---Compares the first element, the last, and others at random. Returns the error, which is 0.
local function verify(x, out)
  local rows, columns = table.unpack(x:layout():shape())
  for sample = 0, 1023 do
    local index = sample < 2 and sample * (rows * columns - 1) or math.random(rows * columns) - 1
    local i, j = index // columns, index % columns
    assert(out:get(j, i) == x:get(i, j), ("out(%d, %d) is wrong"):format(j, i))
  end
  return 0
end

if ... == "examples.transpose" then -- It was required, not run.
  return transpose, verify
end

local dev = lt.gpu() or lt.device() -- A GPU, else the emulator, else the CPU.
local on_gpu = dev:info().kind == "cuda"
local given = { ... }
local rows = tonumber(given[1] or on_gpu and 16384 or 250)
local columns = tonumber(given[2] or on_gpu and 8192 or 136)
local x = dev:tensor("f32", lt.row_major { rows, columns }):randn(1)
local out = dev:tensor("f32", lt.row_major { columns, rows })

local plan = transpose:plan(x, out)
print(plan:explain())
plan { x, out }
verify(x, out)
print(("\nMatches the reference on %s"):format(dev))
if on_gpu then
  local seconds = plan:time { x, out }.median_s
  print(("%.1f us: %.2f TB/s"):format(seconds * 1e6, 8 * rows * columns / seconds / 1e12))
end

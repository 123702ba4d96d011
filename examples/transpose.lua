-- Three tilings of one transpose kernel: direct, through a shared tile, and through a swizzled one.
-- Usage: tools/run examples/transpose.lua [ROWS COLUMNS]
local lt = require "lunatile"

local TILE = { 64, 64 }

-- A warp takes 32 neighbours in a row, or in a column. Try `values = { 1, 4 }` for wider loads.
local along_rows = lt.tiled_copy { threads = lt.row_major { 8, 32 } }
local along_columns = lt.tiled_copy { threads = lt.col_major { 32, 8 } }

local plain = lt.row_major(TILE)
local swizzle = lt.find_swizzle {
  tile = plain, type = "f32",
  write = along_rows:pattern_D(TILE), read = along_columns:pattern_S(TILE),
}
local rungs = {
  { name = "naive" },
  { name = "shared", staging = plain },
  { name = "swizzled", staging = lt.composition(swizzle, plain) },
}

-- A transpose is a copy from a row-major array to a column-major one of the same shape.
local function build(dev, shape, staging)
  -- Consecutive blocks go down a column of tiles, which is along the destination's memory.
  local corner = { lt.block_coordinates(lt.col_major(lt.ceil_div(shape, TILE))) }
  local src = lt.global("src", "f32", lt.row_major(shape)):local_tile(TILE, corner)
  local dst = lt.global("dst", "f32", lt.col_major(shape)):local_tile(TILE, corner)

  local tiling = { Load = along_rows:partition_S(src), Store = along_rows:partition_D(dst) }
  tiling.Values = tiling.Load:fragment()
  if staging then
    local tile = lt.shared("tile", "f32", staging)
    tiling.Stash = along_rows:partition_D(tile)
    tiling.Fetch = along_columns:partition_S(tile)
    tiling.Store = along_columns:partition_D(dst)
  end
  return dev:kernel {
    name = "transpose", file = "transpose.cu", partitions = tiling, params = { src, dst },
    constants = { STAGED = staging ~= nil },
  }, tiling
end

if ... == "examples.transpose" then -- bench/run requires this file for its kernels.
  return { rungs = rungs, build = build }
end

local rows, columns = ...
local shape = { tonumber(rows or 16384), tonumber(columns or 8192) }
local on_gpu = lt.device():info().kind == "cuda"
local dev = on_gpu and lt.device() or lt.device { arch = "sm_90a" }
print(("along rows:    %s\nalong columns: %s"):format(along_rows, along_columns))

for _, rung in ipairs(rungs) do
  local kernel, tiling = build(dev, shape, rung.staging)
  local report = lt.check(tiling, { device = dev })
  print(("\n%s %s\n%s"):format(rung.name, rung.staging or "", report))
  assert(report.ok)
  print(("compiled for %s: %d registers"):format(dev:info().arch, kernel:info().registers))

  if on_gpu then
    local src <close> = dev:tensor("f32", lt.row_major(shape)):randn(1)
    local dst <close> = dev:tensor("f32", lt.col_major(shape))
    local expected <close> = lt.copy(dev:tensor("f32", lt.col_major(shape)), src)
    local plan = kernel:plan()
    plan { src, dst }
    assert(dst:bytes() == expected:bytes(), "the result differs from lt.copy's")
    local fetch, seconds = report.accesses.Fetch, plan:time { src, dst }.median_s
    print(("matches the reference; predicted %d conflicts a tile, measured %.1f us, %.2f TB/s")
      :format(fetch and fetch.banks.wavefronts - fetch.banks.ideal or 0, seconds * 1e6,
        8 * lt.size(shape) / seconds / 1e12))
  end
end
if not on_gpu then
  print(("\nnot launched: the device is %s"):format(lt.device()))
end

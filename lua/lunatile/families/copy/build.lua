---Turns a tiled copy's config into layouts, a kernel and a launch, with the public API alone.
local gathers = require "lunatile.families.copy.gather"
local lt = require "lunatile.algebra"
local pairs_of = require "lunatile.families.copy.pair"
local rows = require "lunatile.families.copy.rows"

local layout_of = gathers.layout_of

---An atom that names the extents of a flat layout as a type.
---@param layout lunatile.Layout
---@return table
local function extents_of(layout)
  return {
    lower = function(_, name)
      return ("template <unsigned...> struct Extents;\nusing %s = Extents<%s>;")
        :format(name, table.concat(layout:leaves(), ", "))
    end,
  }
end

---Whether 32 bits hold every offset that the kernel computes, with room to spare for a tile.
---@param pair lunatile.CopyPair
---@return boolean
local function is_narrow(pair)
  local src, out = math.abs(pair.src.origin) + 0.0, math.abs(pair.out.origin) + 0.0
  for _, mode in ipairs(pair.modes) do
    src, out = src + (mode.extent - 1.0) * math.abs(mode.src), out + (mode.extent - 1.0) * mode.out
  end
  return math.max(src, out) < 2 ^ 31 - 2 ^ 24
end

---@param problem lunatile.Problem
---@param config lunatile.CopyConfig
---@return lunatile.Steps
return function(problem, config)
  local pair, tile = assert(pairs_of.of(problem)), config.tile
  local modes, src, out = pair.modes, problem.operands.src, problem.operands.out
  local writes = rows.writes(pair, tile)
  local box = writes.box
  local reads = rows.reads(pair, tile, box)
  local gather = gathers.of(pair, writes, reads)
  local counts, blocks = rows.counts(pair, tile, box)
  local order = rows.block_order(pair, counts, config.order)

  local all, extents, corners, halo_position = {}, {}, {}, -1
  for i, mode in ipairs(modes) do
    all[i], extents[i], corners[i] = i, mode.extent, mode.extent - box[i] + 1
  end
  for position, i in ipairs(order) do
    halo_position = i == writes.halo_mode and position - 1 or halo_position
  end
  local function src_stride(i) return modes[i].src end
  local function out_stride(i) return modes[i].out end
  ---@param side lunatile.CopySide
  ---@param stride_of fun(mode: integer): integer
  ---@return lunatile.Layout
  local function corners_of(side, stride_of)
    local layout = layout_of(order, corners, stride_of)
    return side.swizzle and lt.composed(side.swizzle, 0, layout) or layout
  end
  local tiles = layout_of(order, counts, function(i) return tile[i] end)
  local src_rows = layout_of(reads.row_modes, box, function(i) return math.abs(modes[i].src) end)
  local out_rows = layout_of(gather.row_modes, box, out_stride)
  local staged_row = layout_of(reads.row_modes, box, function(i) return reads.strides[i] end)

  -- Unrolling stops at about this many elements, beyond which it only slows the compiler.
  local unrolled = src:type() == out:type() and 32 * gather.common or 16
  local kernel = problem.device:kernel {
    name = "tiled_copy",
    file = "lunatile:tiled_copy.cu",
    types = {
      Source = src:type(), Target = out:type(), Index = is_narrow(pair) and "i32" or "i64",
    },
    atoms = {
      SrcRows = extents_of(src_rows), OutRows = extents_of(out_rows),
      RunExtents = extents_of(gather.run),
    },
    layouts = {
      StagedRow = staged_row, GatherRow = gather.row, GatherRun = gather.run,
      StoreRow = gather.item_row, StorePosition = gather.item_position,
      Swizzle = lt.composed(gather.swizzle, 0, lt.layout(reads.shared_bytes)),
    },
    constants = {
      THREADS = config.threads, GRID_MODES = #order, HALO = writes.halo_mode ~= nil,
      PREFETCH = config.prefetch and ".L2::256B" or "",
      SRC_ROWS = reads.rows, SRC_RUN = reads.run, CHUNKS = reads.chunks,
      SRC_ALIGNED = reads.aligned * pair.src.bytes == pairs_of.VECTOR_BYTES,
      OUT_ROWS = out_rows:size(), OUT_RUN = writes.run, OUT_STEP = writes.step,
      VECTORS = gather.vectors, VECTOR = writes.vector,
      RAGGED = writes.grain ~= nil, GRAIN = writes.grain or 1,
      GATHER_ORIGIN = gather.origin, COMMON = gather.common,
      SEPARABLE = gather.separable, SLIDING = gather.sliding,
      UNROLL_STORES = math.min(8, unrolled // writes.vector),
    },
    params = {
      { name = "src", type = src:type(), layout = src:layout(), align = src:align() },
      {
        name = "out", type = out:type(), layout = out:layout(), align = out:align(),
        access = "write",
      },
      { name = "tiles", type = "layout", layout = tiles },
      { name = "src_corners", type = "layout", layout = corners_of(pair.src, src_stride) },
      { name = "out_corners", type = "layout", layout = corners_of(pair.out, out_stride) },
      { name = "src_rows", type = "layout", layout = src_rows },
      { name = "out_rows", type = "layout", layout = out_rows },
      { name = "src_origin", type = "i64" },
      { name = "out_origin", type = "i64" },
      { name = "halo_mode", type = "i32" },
    },
  }
  local plan = kernel:plan({ grid = blocks, block = config.threads, smem = reads.shared_bytes },
    { src_origin = reads.origin, out_origin = pair.out.origin, halo_mode = halo_position })

  local notes = {
    ("coalesced together: %s to %s")
      :format(layout_of(all, extents, src_stride), layout_of(all, extents, out_stride)),
    ("tile: %s to %s%s"):format(layout_of(all, box, src_stride), layout_of(all, box, out_stride),
      writes.halo_mode and (", with a halo of %d in mode %d")
        :format(box[writes.halo_mode] - tile[writes.halo_mode], writes.halo_mode - 1) or ""),
    ("loads: runs of %d elements in %d chunks of 16 bytes, at rows %s")
      :format(reads.run, reads.chunks, src_rows),
    ("shared memory: %s, %d bytes under %s"):format(
      layout_of(all, box, function(i) return reads.strides[i] or 0 end), reads.shared_bytes,
      gather.swizzle),
    ("stores: %s runs of %d elements in vectors of %d, at rows %s; the common vector is %d")
      :format(writes.grain and "ragged" or "aligned", writes.step, writes.vector, out_rows,
        gather.common),
    ("threads: %d take the stores in turn, at indices %s of (run, rows)")
      :format(config.threads, lt.coalesce(gather.items)),
    ("blocks: %d, at coordinates %s"):format(blocks, tiles),
  }
  return { { plan }, notes = notes }
end

---Turns a Hopper GEMM config into layouts, a kernel and a launch, with the public API alone.
local budget_of = require("lunatile.families.hopper.budget").of
local lt = require "lunatile"
local operands_of = require("lunatile.families.hopper.operands").of

---(thread, fragment) -> m + 64 * n of the 16-byte row that a lane gives stmatrix, for each
---contiguous mode of the result. A fragment is 16 columns wide.
local STMATRIX_LANES = {
  [0] = lt.layout({ 8, 2, 2, 4 }, { 64, 8, 8 * 64, 16 }),
  [1] = lt.layout({ 16, 2, 4 }, { 1, 8 * 64, 16 }),
}

---A tile in shared memory, cut into TMA boxes: one for each strip, and each of those in `parts`
---for the blocks that share the loading.
---@param element string
---@param shape integer[]
---@param contiguous integer
---@param parts integer
---@return {tile: lunatile.Composed, box: any, boxes: lunatile.Layout, count: integer}
local function boxed_tile(element, shape, contiguous, parts)
  local tile, width = lt.swizzled_tile(element, shape, contiguous)
  local box_shape = {}
  box_shape[contiguous + 1], box_shape[2 - contiguous] = width, shape[2 - contiguous] // parts
  local corners = lt.zipped_divide(lt.layout(shape), box_shape):mode(1)
  return {
    tile = tile,
    box = lt.composition(tile, box_shape),
    boxes = lt.make_layout(corners:mode(contiguous), corners:mode(1 - contiguous)),
    count = corners:mode(contiguous):size(),
  }
end

---(thread, step) -> m + 64 * n over a 64 x columns block. Each warp keeps to the 16 rows that it
---computed, and its lanes run along the result's contiguous mode.
---@param columns integer
---@param contiguous integer
---@return lunatile.Layout
local function scattering_walk(columns, contiguous)
  local warp_rows = contiguous == 0 and lt.layout({ 16, columns }, { 1, 64 })
    or lt.layout({ columns, 16 }, { 64, 1 })
  local dealt = lt.logical_divide(warp_rows, 32)
  return lt.make_layout(lt.make_layout(dealt:mode(0), lt.layout(4, 16)), dealt:mode(1))
end

---Adds the result's parameters, layouts and constants to a kernel's description.
---@param description table
---@param problem lunatile.Problem
---@param budget lunatile.HopperBudget
---@param mma lunatile.Wgmma
local function add_result(description, problem, budget, mma)
  local operands, params = operands_of(problem), description.params
  local out = { name = "out", access = "write" }
  local c = { name = "c", access = "read", optional = true, same_as = "out" }
  for _, param in ipairs { out, c } do
    param.type, param.layout = problem.operands[param.name]:type(), operands[param.name].layout
    params[#params + 1] = param
  end

  local layouts, columns, contiguous = description.layouts, budget.staged_n, operands.out.contiguous
  local fragments = lt.composition(mma.accumulator, { 128, columns // 2 })
  if budget.tma_store then
    local staged = boxed_tile(out.type, { 64, columns }, contiguous, 1)
    out.tma = lt.tma(out.type, out.layout, staged.box, { store = true })
    c.tma = lt.tma(c.type, c.layout, staged.box)
    if out.type ~= "f32" then
      fragments = lt.make_layout(STMATRIX_LANES[contiguous], lt.layout(columns // 16, 16 * 64))
    end
    layouts.TileOut, layouts.BoxesOut = staged.tile, staged.boxes
    description.constants.OUT_BOXES, description.constants.OUT_CONTIGUOUS = staged.count, contiguous
  else
    local walk = scattering_walk(columns, contiguous)
    layouts.TileOut = lt.swizzled_tile("f32", { 64, columns }, 1)
    layouts.WalkRow = lt.composition(lt.layout({ 64, columns }, { 1, 0 }), walk)
    layouts.WalkColumn = lt.composition(lt.layout({ 64, columns }, { 0, 1 }), walk)
    params[#params + 1] = { name = "out_layout", type = "layout", layout = out.layout }
    params[#params + 1] = { name = "c_layout", type = "layout", layout = c.layout }
  end
  layouts.Fragments = lt.composition(layouts.TileOut, fragments)
end

---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@param budget lunatile.HopperBudget
---@return lunatile.Kernel
local function compile(problem, config, budget)
  local operands, input = operands_of(problem), problem.operands.a:type()
  local m, n, k = table.unpack(config.tile)
  local a = boxed_tile(input, { m, k }, operands.a.contiguous, config.cluster[2])
  local b = boxed_tile(input, { n, k }, operands.b.contiguous, config.cluster[1])
  local mma = lt.wgmma { type = input, a = a.tile, b = b.tile }
  local description = {
    name = "hopper_gemm",
    file = "lunatile:hopper_gemm.cu",
    types = {
      Input = input, Output = problem.operands.out:type(), Addend = problem.operands.c:type(),
    },
    atoms = { Mma = mma },
    layouts = { TileA = a.tile, BoxesA = a.boxes, TileB = b.tile, BoxesB = b.boxes },
    constants = {
      TILE_M = m, TILE_N = n, TILE_K = k,
      CLUSTER_M = config.cluster[1], CLUSTER_N = config.cluster[2],
      STAGES = config.stages, STAGE_BYTES = budget.stage_bytes,
      TMA_STORE = budget.tma_store, STAGED_N = budget.staged_n, STAGED_BYTES = budget.staged_bytes,
      CONSUMERS = budget.consumers, THREADS = budget.threads,
      PRODUCER_REGISTERS = budget.producer_registers,
      CONSUMER_REGISTERS = budget.consumer_registers,
      A_BOXES = a.count, A_CONTIGUOUS = operands.a.contiguous,
      B_BOXES = b.count, B_CONTIGUOUS = operands.b.contiguous,
    },
    params = {},
  }
  for i, name in ipairs { "a", "b" } do
    local layout = operands[name].layout
    description.params[i] = {
      name = name, type = input, layout = layout, access = "read",
      tma = lt.tma(input, layout, (name == "a" and a or b).box),
    }
  end
  add_result(description, problem, budget, mma)
  for _, name in ipairs { "alpha", "beta" } do
    table.insert(description.params, { name = name, type = "f32" })
  end
  for _, name in ipairs { "k_tiles", "rows", "columns", "tiles", "band" } do
    table.insert(description.params, { name = name, type = "i32" })
  end
  return problem.device:kernel(description)
end

---@param problem lunatile.Problem
---@param config lunatile.HopperConfig
---@return lunatile.Steps
return function(problem, config)
  local budget = assert(budget_of(problem, config))
  local operands = operands_of(problem)
  local steps = { scratch = {}, notes = {} }

  -- Inputs that TMA cannot read where they lie are copied to the workspace first.
  local sources = {}
  for _, name in ipairs { "a", "b" } do
    local operand, spec = operands[name], problem.operands[name]
    if operand.obstacle then
      sources[name] = "packed_" .. name
      table.insert(steps.scratch, {
        name = sources[name], type = spec:type(), layout = operand.layout, access = "write",
        align = 256,
      })
      local copy = lt.plan {
        "copy", lt.spec(spec:type(), problem.grouped[name], { align = spec:align() }),
        out = lt.spec(spec:type(), operand.layout), device = problem.device,
      }
      table.insert(steps, { copy, { src = name, out = sources[name] } })
      table.insert(steps.notes,
        ("%s is repacked as %s: %s"):format(name, operand.layout, operand.obstacle))
    end
  end
  if not budget.tma_store then
    table.insert(steps.notes, "out is written an element at a time: "
      .. (operands.out.obstacle or "the tile's rows are not a multiple of 32 bytes"))
  end

  -- A persistent grid: as many clusters as are resident at once, each looping over tiles.
  local kernel = compile(problem, config, budget)
  local cluster = config.cluster[1] * config.cluster[2]
  local cover = { config.tile[1] * config.cluster[1], config.tile[2] * config.cluster[2],
    config.tile[3] }
  local rows, columns, k_tiles = table.unpack(
    lt.zipped_divide(lt.layout({ problem.m, problem.n, problem.k }, { 0, 0, 0 }), cover):shape()[2])
  local tiles = rows * columns * problem.batch
  local geometry = {
    block = budget.threads, cluster = cluster > 1 and cluster or nil, smem = budget.shared_bytes,
  }
  geometry.grid = cluster * math.min(tiles, kernel:resident_clusters(geometry))
  geometry.programmatic = true
  local gemm = kernel:plan(geometry, {
    k_tiles = k_tiles, rows = rows, columns = columns, tiles = tiles,
    band = math.min(config.band, rows),
  })
  table.insert(steps, { gemm, sources })
  table.insert(steps.notes, ("%d blocks of %d threads, %d bytes of shared memory each, over %d "
    .. "tiles"):format(geometry.grid, budget.threads, budget.shared_bytes, tiles * cluster))
  return steps
end

---Derives the layouts of a Hopper GEMM config, and compiles its kernel, with the public API alone.
local fused = require "lunatile.families.fused"
local long_sum = require "lunatile.families.common.long_sum"
local lt = require "lunatile.algebra"
local tiled_copy = require("lunatile.tiling.copy").new
local tma = require "lunatile.tiling.tma"
local wgmma = require "lunatile.tiling.wgmma"

---For each contiguous mode of the result: the stmatrix that moves a fragment of 16 columns, and
---thread -> m + 64 * n of the 16-byte row that it is given.
local STMATRIX, stmatrix_lanes = { [0] = "SM90_U16x8_STSM_T", [1] = "SM90_U32x4_STSM_N" }, {}

---A tile in shared memory, cut into TMA boxes, which `parts` blocks share out to load.
---@param operand lunatile.HopperOperand
---@param shape integer[]
---@param box integer[]
---@param parts integer
---@param options lunatile.TmaOptions
---@return lunatile.Composed tile
---@return lunatile.Layout boxes (box, part) -> the index of its first element.
---@return lunatile.Tma
local function boxed_tile(operand, shape, box, parts, options)
  local contiguous = operand.contiguous
  local tile = wgmma.swizzled_tile(operand.type, shape, contiguous, box[contiguous + 1])
  local corners = lt.zipped_divide(lt.layout(shape), box):mode(1)
  local strips, across = corners:mode(contiguous), corners:mode(1 - contiguous)
  local shared_out = lt.composition(across, lt.layout { across:size() // parts, parts })
  local boxes = lt.make_layout(lt.make_layout(strips, shared_out:mode(0)), shared_out:mode(1))

  local inner = lt.composition(tile:inner(), box)
  return tile, boxes, tma.tma(operand.type, operand.dimensions,
    tile:with_inner(operand.windows and inner:select_modes { 1, 0 } or inner), options)
end

---@param description table
---@param config lunatile.HopperConfig
---@param route lunatile.HopperRoute
---@param budget lunatile.HopperBudget
---@param streamed table<string, true>
---@return lunatile.Wgmma
local function add_inputs(description, config, route, budget, streamed)
  local layouts, constants = description.layouts, description.constants
  for i, name in ipairs { "a", "b" } do
    local operand, boxes, letter = route[name], budget.boxes[name], name:upper()
    local tile, corners, map = boxed_tile(operand, { config.tile[i], config.tile[3] }, boxes.shape,
      config.cluster[3 - i], {
        im2col = operand.windows, tf32 = operand.type == "f32",
        long_fetch = streamed[name] and operand.contiguous == 1,
      })
    layouts["Tile" .. letter], layouts["Boxes" .. letter] = tile, corners
    constants[letter .. "_BOXES"] = boxes.count
    constants[letter .. "_CONTIGUOUS"] = operand.contiguous
    constants[letter .. "_IMAGES"] = operand.windows ~= nil
    description.params[i] =
      { name = name, type = operand.type, layout = operand.memory, access = "read", tma = map }
  end
  local windows = route.a.windows or route.b.windows or {}
  for i = 1, 3 do
    constants["PADDING_" .. i - 1] = windows[i] and windows[i].padding or 0
  end
  return wgmma.wgmma {
    type = route.a.type, b_type = route.b.type, a = layouts.TileA, b = layouts.TileB,
  }
end

---(thread, fragment) -> m + 64 * n, for the instruction that moves a fragment to the staged block.
---@param out lunatile.HopperOperand
---@param budget lunatile.HopperBudget
---@param sums lunatile.Layout (thread, value) -> m + 64 * n.
---@return lunatile.Layout
local function fragments_of(out, budget, sums)
  local columns = budget.staged_n
  if budget.store == "scattered" then
    return sums
  elseif lt.types[out.type].bytes == 2 then
    local lanes = stmatrix_lanes[out.contiguous] or tiled_copy {
      atom = STMATRIX[out.contiguous], type = out.type, tile = { 64, 16 },
      tv = lt.composition(sums, { 128, 8 }),
    }:pattern_D { 64, 16 }:mode(0)
    stmatrix_lanes[out.contiguous] = lanes
    return lt.make_layout(lanes, lt.layout(columns // 16, 16 * 64))
  end
  return out.contiguous == 0 and sums or lt.composition(sums, { 128, lt.layout(columns // 4, 2) })
end

---@param description table
---@param route lunatile.HopperRoute
---@param budget lunatile.HopperBudget
---@param mma lunatile.Wgmma
local function add_result(description, route, budget, mma)
  local layouts, constants = description.layouts, description.constants
  local out = { name = "out", type = route.out.type, layout = route.out.memory, access = "write" }
  local c = {
    name = "c", type = route.c.type, layout = route.c.memory, access = "read", optional = true,
    same_as = "out",
  }
  description.params[3], description.params[4] = out, c

  local columns, contiguous = budget.staged_n, route.out.contiguous
  local block = { 64, columns }
  if budget.store == "tma" then
    local box = budget.boxes.out.shape
    layouts.TileOut, layouts.BoxesOut, out.tma = boxed_tile(route.out, block, box, 1,
      { store = true })
    local same_boxes = not route.c.obstacle and route.c.contiguous == contiguous
      and route.c.runs[1] % box[1] == 0 and route.c.runs[2] % box[2] == 0
    if same_boxes and not constants.EXACT then
      c.tma = select(3, boxed_tile(route.c, block, box, 1, {}))
    end
  elseif budget.store == "realigned" then
    layouts.TileOut = wgmma.swizzled_tile(out.type, block, contiguous)
  else
    layouts.TileOut = wgmma.swizzled_tile(route.inputs.sum, block, 1)
  end
  constants.TMA_ADDEND, constants.OUT_CONTIGUOUS = c.tma ~= nil, contiguous
  constants.OUT_BOXES = budget.boxes.out and budget.boxes.out.count or 0

  local sums = lt.composition(mma.accumulator, { 128, columns // 2 })
  local walk = contiguous == 0 and lt.layout({ 16, columns }, { 1, 64 })
    or lt.layout({ columns, 16 }, { 64, 1 })
  layouts.Fragments = lt.composition(layouts.TileOut, fragments_of(route.out, budget, sums))
  for name, stride in pairs { Row = { 1, 0 }, Column = { 0, 1 } } do
    layouts["Sum" .. name] = lt.composition(lt.layout(block, stride), sums)
    layouts["Walk" .. name] = lt.composition(lt.layout(block, stride), walk)
  end
end

---@param config lunatile.HopperConfig
---@param route lunatile.HopperRoute
---@param budget lunatile.HopperBudget
---@param steps integer The stages of K in one tile.
---@param streamed table<string, true>
---@return lunatile.Kernel
return function(config, route, budget, steps, streamed)
  local depth = config.tile[3]
  local description = {
    name = "hopper_gemm",
    file = "lunatile:hopper_gemm.cu",
    types = { Output = route.out.type, Addend = route.c.type },
    layouts = {},
    params = {},
    constants = {
      TILE_M = config.tile[1], TILE_N = config.tile[2], TILE_K = depth,
      CLUSTER_M = config.cluster[1], CLUSTER_N = config.cluster[2],
      INPUT_BYTES = route.inputs.bytes, PROMOTED = route.inputs.promoted,
      CARRY_TILES = long_sum.run("mma", route.inputs.sum, steps * depth) // depth,
      STAGES = config.stages, STAGE_BYTES = budget.stage_bytes,
      TMA_STORE = budget.store == "tma", REALIGNED = budget.store == "realigned",
      STAGED_N = budget.staged_n, STAGED_BYTES = budget.staged_bytes, BUFFERS = budget.buffers,
      EXACT = route.scalar_type == "i64",
      CONSUMERS = budget.consumers, THREADS = budget.threads,
      PRODUCER_REGISTERS = budget.producer_registers,
      CONSUMER_REGISTERS = budget.consumer_registers,
    },
  }
  local mma = add_inputs(description, config, route, budget, streamed)
  description.atoms = { Mma = mma }
  add_result(description, route, budget, mma)

  local params = description.params
  for _, name in ipairs { "a", "b", "out", "c" } do
    params[#params + 1] = { name = name .. "_layout", type = "layout", layout = route[name].modes }
  end
  params[#params + 1] = { name = "alpha", type = route.scalar_type }
  params[#params + 1] = { name = "beta", type = route.scalar_type, needs = "c" }
  for _, name in ipairs { "band", "shares", "prefetch", "streamed" } do
    params[#params + 1] = { name = name, type = "i32" }
  end
  -- Partial sums are written plain.
  fused.add(description, route.shares == 1 and route.view
    or { scalar_type = route.scalar_type, operands = {}, grouped = {} })
  return route.view.device:kernel(description)
end

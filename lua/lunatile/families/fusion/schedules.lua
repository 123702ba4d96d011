---The configs of fused_products, and their estimates.
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local effort = require "lunatile.families.fusion.effort"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local rates = require "lunatile.families.common.rates"
local tables = require "lunatile.support.tables"

local M = {}

local LAUNCH_SECONDS, LATENCY_CYCLES = 2e-6, 1200

---Of k in a tile, and the most for which the first operand stays in shared memory.
local DEPTH_BYTES, RESIDENT_BYTES = 128, 512

---Of shared memory, for barriers, small side tiles and the parts of a result.
local OTHER_BYTES, MOST_STAGES = 16 * 1024, 8

---Rows, and the columns of all the products together.
local TILES = { { 128, 256 }, { 128, 192 }, { 128, 128 }, { 128, 64 }, { 64, 128 }, { 64, 64 },
  { 64, 32 } }
local RESIDENT_TILES = { { 256, 128 }, { 128, 128 }, { 64, 128 } }

---The most sums that one warpgroup has registers for.
local MOST_IN_SHIFT = 128 * 192

---Of tiles in each thread's registers.
local MOST_HELD_BYTES, SPILT_BYTES_PER_CYCLE = 4 * 192, 8

---At which an SM moves a tile of a tensor that TMA cannot take.
local MISALIGNED_BYTES_PER_CYCLE = { load = 5, store = 20 }

---@class lunatile.Schedule
---@field is_resident boolean Whether one tile covers k, so the pipeline is the loop over columns.
---@field is_in_shifts boolean Whether each of two warpgroups has tiles of its own.

---@param view lunatile.MatrixFormula
---@return boolean
local function has_wgmma(view) return view.type ~= "f32" and rates.capability(view.device) == 90 end

---@param view lunatile.MatrixFormula
---@return boolean
local function is_looped(view) return next(view.formula.reduced) ~= nil end

---Whether TMA can take an operand where it lies.
---@param operand lunatile.FusedOperand
---@return boolean
local function is_aligned(operand)
  local sizes, strides = operand.batched:inner():leaves()
  local bits, is_contiguous = core.types[operand.type].bits, false
  for leaf, stride in ipairs(strides) do
    if sizes[leaf] ~= 1 and stride ~= 1
      and (extent.low(stride) <= 0 or extent.divisor(stride) * bits % 128 ~= 0) then
      return false
    end
    is_contiguous = is_contiguous or stride == 1
  end
  return is_contiguous and #sizes == 3 and operand.align >= 16
end

---@param view lunatile.MatrixFormula
---@return lunatile.FusedOperand[] factors Those of the products that TMA cannot take.
local function misaligned(view)
  local found = {}
  for _, term in ipairs(view.products) do
    for _, input in ipairs(term.inputs) do
      found[#found + 1] = not (found[input] or is_aligned(input)) and input or nil
      found[input] = true
    end
  end
  return found
end

---What is held for each element of a tile: the sums, and its loads and stores. The first store
---takes the place of the sums, and one load can be read from shared memory as it is needed.
---@param view lunatile.MatrixFormula
---@return integer bytes In registers.
---@return integer scratch In shared memory, to change the layouts of those that are not plain rows.
---@return number cycles That an SM loses to those that are not aligned.
local function held_bytes(view)
  local bytes, scratch, cycles = 4 * #view.products, 0, 0
  local is_free = { load = has_wgmma(view), store = true }
  for _, term in ipairs(view.parts.terms) do
    local operand = term.operand
    if operand and (term.op == "store" or formulas.varies(operand.layout, 1))
      and formulas.varies(operand.layout, 2) then
      local own = math.max(core.types[operand.type].bits // 8, 1)
      local is_plain = is_aligned(operand) and operand.layout:inner():mode(1):stride() == 1
      scratch = scratch + (is_plain and 0 or own)
      cycles = cycles + (is_aligned(operand) and 0 or own / MISALIGNED_BYTES_PER_CYCLE[term.op])
      if is_free[term.op] and (term.op == "store" or own <= 2 and is_aligned(operand)) then
        is_free[term.op] = false
      else
        bytes = bytes + own
      end
    end
  end
  return bytes, scratch, cycles
end

---@param view lunatile.MatrixFormula
---@param config table
---@return lunatile.Schedule
function M.of(view, config)
  local rows, columns, depth = table.unpack(config.tile)
  local loops = is_looped(view) and extent.high(view.formula.sizes[2]) > columns
  return { is_resident = loops and extent.high(view.k) <= depth,
    is_in_shifts = config.overlap and not loops and has_wgmma(view)
      and rows * columns * #view.products <= MOST_IN_SHIFT }
end

---@param view lunatile.MatrixFormula
---@param tile integer[]
---@return integer first Bytes of the first operands' tiles.
---@return integer second
local function tile_bytes(view, tile)
  local row, one, other = tile[3] * core.types[view.type].bytes, table.unpack(view.products)
  return tile[1] * row * (other and other.inputs[1] ~= one.inputs[1] and 2 or 1),
    tile[2] * row * #view.products
end

---@param view lunatile.MatrixFormula
---@param fixed table?
---@return table[]
function M.configs(view, fixed)
  local bytes, list = core.types[view.type].bytes, {}
  local depth, room = DEPTH_BYTES // bytes, view.device:info().shared_bytes - OTHER_BYTES
  local function add(tile, own_depth, overlap, stages)
    tile = { tile[1], tile[2] // #view.products, own_depth }
    local first, second = tile_bytes(view, tile)
    list[#list + 1] = tables.merged({ tile = tile, overlap = overlap, stages = stages
      or math.max(math.min(room // (first + second), has_wgmma(view) and MOST_STAGES or 3), 2) },
      fixed)
  end
  if view.type == "f32" then
    add({ 64, 64 * #view.products }, depth, false)
    return list
  end
  local may_shift = has_wgmma(view) and bytes == 2 and not is_looped(view)
    and not misaligned(view)[1]
  for _, tile in ipairs(TILES) do
    add(tile, depth, false)
    if may_shift and tile[1] == 128 and tile[1] * tile[2] <= MOST_IN_SHIFT then
      add(tile, depth, true)
    end
  end
  local whole = extent.ceil_div(extent.high(view.k), depth // 2) * (depth // 2)
  for _, tile in ipairs(is_looped(view) and whole * bytes <= RESIDENT_BYTES and whole <= 256
    and RESIDENT_TILES or {}) do
    add(tile, whole, has_wgmma(view) and tile[1] > 64, 2)
  end
  return list
end

---@param view lunatile.MatrixFormula
---@param operands lunatile.FusedOperand[]
---@return number seconds That memory takes to move them once.
local function memory_seconds(view, operands)
  local bytes = 0
  for _, operand in ipairs(operands) do
    bytes = bytes + core.types[operand.type].bits / 8 * extent.high(operand.batched:size())
  end
  return bytes / rates.of(view.device).memory_bytes_per_second
end

---@param view lunatile.MatrixFormula
---@param config table
---@return number? seconds
---@return string? why_not
function M.cost(view, config)
  if not check.are_within(config.tile, { 256, 256, 256 })
    or not check.is_within(config.stages, 1, 64) or type(config.overlap) ~= "boolean" then
    return nil, "tile must be {rows, columns, depth}, each up to 256, stages from 1 to 64, and "
      .. "overlap a boolean"
  end
  local device, card, schedule = view.device:info(), rates.of(view.device), M.of(view, config)
  local first, second = tile_bytes(view, config.tile)
  local rows, columns, depth = table.unpack(config.tile)
  local held, scratch, lost = held_bytes(view)
  local room = device.shared_bytes - OTHER_BYTES - rows * columns * scratch
  if (schedule.is_resident and first + 2 * second or math.min(config.stages, 2) * (first + second))
    > room then
    return nil, "its tiles do not fit in shared memory"
  end
  local m, n = table.unpack(tables.map(view.formula.sizes, extent.high))
  local across, steps = math.ceil(n / columns), math.ceil(extent.high(view.k) / depth)
  local places = extent.high(view.batch) * math.ceil(m / rows) * (is_looped(view) and 1.0 or across)
  local waves = math.ceil(places / device.sms)
  local tiles = waves * (is_looped(view) and across or 1)

  local rate = view.type == "f32" and rates.fma(view.device, "f32") / 2
    or card.mma.bf16 * (has_wgmma(view) and 1.4 or 0.8)
  local loaded = second + (schedule.is_resident and 0 or first * math.min(m / rows, 1))
  local products = steps * math.max(rows * columns * #view.products * depth / rate,
    loaded / card.l2_bytes_per_cycle, LATENCY_CYCLES / config.stages)
  local rest = rows * columns * effort.cycles(view.parts.terms) + LATENCY_CYCLES / 4
  local threads = (schedule.is_in_shifts or rows < 128) and 128 or 256
  local spilt = rows * columns * held - threads * MOST_HELD_BYTES
  rest = rest + math.max(spilt, 0) / SPILT_BYTES_PER_CYCLE
  local hidden = spilt <= 0 and config.overlap and (schedule.is_in_shifts or schedule.is_resident)
    and 0.8 * (tiles - 1) * math.min(products, rest) or 0
  local waits = schedule.is_resident and 2 * (first + second) > room
  local cycles = tiles * (products + rest + rows * columns * lost) - hidden
    + (waits and waves * 2 * LATENCY_CYCLES or 0)
  local copied = misaligned(view) -- The kernel has them copied first, or loads them slowly.
  return LAUNCH_SECONDS * (1 + #copied / 2) + 2.5 * memory_seconds(view, copied)
    + ((cycles / card.clock_hz) ^ 4 + memory_seconds(view, view.parts.operands) ^ 4) ^ 0.25
end

return M

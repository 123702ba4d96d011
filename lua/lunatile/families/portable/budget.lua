---What a config of the portable kernel asks of threads, registers and shared memory, or why it
---cannot run. This is integer arithmetic only, since every candidate of every plan goes through it.
local check = require "lunatile.support.check"
local extent = require "lunatile.algebra.extent"
local lt = require "lunatile.algebra"

local M = {}

local MOST_STAGES, MOST_WARPS, MOST_TILE = 8, 8, 256
local MOST_REGISTERS = 255
local LOOP_REGISTERS = 32 -- Counters, addresses and what the epilogue keeps.
local MOST_ROWS = 8 -- Each row that a thread gathers costs it registers.
local LINE_BYTES = 128

---@class lunatile.PortableConfig
---@field tile integer[] M, N and K.
---@field warps integer[] Along M and N.
---@field stages integer
---@field split integer The slices of split-K.

---How a block's threads share the gathering of one operand's tile.
---@class lunatile.PortableGather
---@field along integer The mode that the stage keeps contiguous.
---@field vector integer
---@field async boolean
---@field dense boolean Whether a tile's lines in memory are each one run.
---@field threads integer[] Along the rows and along k.
---@field counts integer[] A thread's vectors along each.
---@field registers integer

---@class lunatile.PortableBudget
---@field threads integer
---@field a lunatile.PortableGather
---@field b lunatile.PortableGather
---@field a_bytes integer
---@field stage_bytes integer
---@field registers integer An estimate.
---@field resident integer Blocks on each SM.

---@param list any
---@param limits integer[]
---@return boolean
local function powers_of_two(list, limits)
  local ok = check.are_within(list, limits)
  for i = 1, #limits do
    ok = ok and list[i] & (list[i] - 1) == 0
  end
  return ok
end

---@param engine lunatile.PortableEngine
---@param config lunatile.PortableConfig
---@return string? why
local function malformed(engine, config)
  local tile, warps = config.tile, config.warps
  if not powers_of_two(tile, { MOST_TILE, MOST_TILE, MOST_TILE }) then
    return ("tile must be three powers of two, each at most %d"):format(MOST_TILE)
  elseif not powers_of_two(warps, { MOST_WARPS, MOST_WARPS })
    or warps[1] * warps[2] > MOST_WARPS then
    return ("warps must be two powers of two, with a product of at most %d"):format(MOST_WARPS)
  elseif not check.is_within(config.stages, 2, MOST_STAGES) then
    return ("stages must be an integer from 2 to %d"):format(MOST_STAGES)
  elseif not check.is_within(config.split, 1, math.maxinteger) then
    return "split must be a positive integer"
  elseif tile[1] < engine.span[1] * warps[1] or tile[2] < engine.span[2] * warps[2] then
    return ("each warp needs at least %d by %d of the tile"):format(table.unpack(engine.span))
  elseif tile[3] < 2 * engine.depth or tile[3] > 32 * engine.depth then
    return ("the tile's K must be from %d to %d"):format(2 * engine.depth, 32 * engine.depth)
  elseif math.min(tile[1], tile[2]) * tile[3] < 32 * warps[1] * warps[2] then
    return "each operand's tile needs an element for each thread"
  end
  return nil
end

---@param engine lunatile.PortableEngine
---@param reach lunatile.Reach
---@param element string
---@param shape integer[] The tile's rows and depth.
---@param threads integer
---@return lunatile.PortableGather
local function gather(engine, reach, element, shape, threads)
  local along = engine.instruction and reach.along or 0
  local most = along ~= reach.along and 1
    or math.min(16 // engine.bytes, shape[1] * shape[2] // threads)
  local vector = math.min(most, reach.ragged_vector)
  local async = reach.type == element and vector * reach.bytes >= 4
  vector = async and vector or math.min(most, reach.vector)

  -- Lanes cover a line of memory if they can. Eight that transpose write to different banks.
  local line, lines = shape[reach.along + 1] // vector, shape[2 - reach.along]
  local lanes = math.min(along ~= reach.along and 8 or 32, LINE_BYTES // (vector * reach.bytes))
  if reach.along == 1 then
    lanes = math.min(lanes, math.max(MOST_ROWS * threads // shape[1], 1))
  end
  lanes = math.max(math.min(lanes, line), threads // lines)
  local spread, counts = {}, {}
  spread[reach.along + 1], counts[reach.along + 1] = lanes, line // lanes
  spread[2 - reach.along], counts[2 - reach.along] = threads // lanes, lines * lanes // threads

  -- Vectors on their way through registers take those. Beside MMAs, so do narrow or ragged copies.
  local held = counts[1] * counts[2]
  if not async then
    held = held * extent.ceil_div(vector * reach.bytes, 4) + 4
  elseif not engine.instruction or vector * reach.bytes == 16 and vector <= reach.vector then
    held = 0
  end
  local dense = reach.whole or reach.run % shape[reach.along + 1] == 0
  local distinct = { counts[1], counts[2] }
  distinct[reach.along + 1] = dense and 1 or counts[reach.along + 1]
  local shares = 2 * (distinct[1] + distinct[2])
    + (counts[1] + counts[2]) * #reach.bounds * (reach.wide and 2 or 1)
  return { along = along, vector = vector, async = async, dense = dense, threads = spread,
    counts = counts, registers = held + shares }
end

---@param setting lunatile.PortableSetting
---@param config lunatile.PortableConfig
---@return lunatile.PortableBudget?
---@return string? why
function M.of(setting, config)
  local engine, limits = setting.engine, setting.limits
  local why = malformed(engine, config)
  if why then
    return nil, why
  end
  local m, n, k = table.unpack(config.tile)
  local threads = 32 * config.warps[1] * config.warps[2]
  local padding = engine.instruction and 0 or 16 * k
  local budget = {
    threads = threads,
    a = gather(engine, setting.a, engine.elements.a, { m, k }, threads),
    b = gather(engine, setting.b, engine.elements.b, { n, k }, threads),
    a_bytes = m * k * engine.bytes + padding,
    stage_bytes = (m + n) * k * engine.bytes + 2 * padding,
  }
  local shared_bytes = config.stages * budget.stage_bytes
  if shared_bytes > limits.shared_bytes then
    return nil, ("it needs %d bytes of shared memory, and a block has %d")
      :format(shared_bytes, limits.shared_bytes)
  end

  -- Two steps' fragments are in registers at once. FMAs share theirs with other lanes.
  local rows, columns = m // config.warps[1], n // config.warps[2]
  local fragment_bytes = engine.instruction and (rows + columns) * engine.depth * engine.bytes // 32
    or (rows // 4 + columns // 8) * engine.bytes
  budget.registers = (m * n // threads * lt.types[engine.sum].bytes + 2 * fragment_bytes) // 4
    + budget.a.registers + budget.b.registers + LOOP_REGISTERS
  if budget.registers > MOST_REGISTERS then
    return nil, ("it needs about %d registers, and a thread has %d")
      :format(budget.registers, MOST_REGISTERS)
  end
  budget.resident = math.max(1, math.min(limits.shared_bytes_per_sm // (shared_bytes + 1024),
    (1 << 16) // (threads * math.min(budget.registers + 24, MOST_REGISTERS + 1))))
  return budget
end

return M

---Whether a Hopper GEMM config fits the hardware, and how it shares out threads, registers and
---shared memory.
local check = require "lunatile.support.check"
local fused = require "lunatile.families.fused"
local gcd = require("lunatile.algebra.extent").gcd
local lt = require "lunatile.algebra"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

local INPUTS = { "a", "b" }
local ALIGN = 1024 -- Swizzled tiles start on this, and dynamic shared memory need not.
local BARRIER_BYTES = 8
local MOST_BUFFERS = 2
local SCATTERED_COLUMNS = 32 -- One for each lane.
local FUSED_COLUMNS = 128 -- Given more at once, the compiler loads so far ahead that it spills.
local ROOMY_SUMS = 128 -- Up to this many accumulators leave room for any epilogue.
local OTHER_REGISTERS = 40 -- What a consumer thread needs besides its accumulators.

---For each number of consumer warpgroups: the registers a thread has at launch, then what
---setmaxnreg can give the producer and the consumers out of the same total. Warps that realign
---the result need more than a producer alone. `sums` is a tighter limit on accumulators, found to
---keep the compiler from spilling.
local REGISTERS = {
  { launch = 255 },
  { launch = 168, plain = { 40, 232 }, realigned = { 72, 216, sums = 128 } },
  { launch = 128, plain = { 32, 160 }, realigned = { 80, 144 } },
}

---@class lunatile.HopperConfig
---@field tile integer[] M, N and K.
---@field stages integer
---@field cluster integer[] Blocks along M and along N.
---@field band integer The rasterisation: rows of clusters that run together.
---@field swap boolean Whether the kernel computes the transposed product.
---@field split integer The slices of split-K.
---@field repack string[] Which of a, b and out pass through the workspace.
---@field stream string[] Which of them have the evict-first policy in L2.
---@field persistent boolean Whether a block takes many tiles, or only one.
---@field prefetch integer Stages of K that a block brings into L2 while the kernel before it ends.

---How a tile is cut into TMA boxes.
---@class lunatile.HopperBoxes
---@field shape integer[]
---@field count integer For each of the blocks that share the loading.

---@class lunatile.HopperBudget
---@field consumers integer
---@field threads integer
---@field producer_registers integer 0 when registers stay as launched.
---@field consumer_registers integer
---@field may_spill boolean Whether its epilogue is known to run short of registers.
---@field stage_bytes integer
---@field store "tma"|"realigned"|"scattered"
---@field staged_n integer Result columns that pass through shared memory at once.
---@field staged_bytes integer Of one such block.
---@field buffers integer How many of them each consumer has.
---@field shared_bytes integer
---@field boxes table<"a"|"b"|"out", lunatile.HopperBoxes>

local TILE_LIMITS, CLUSTER_LIMITS = { 256, 256, 256 }, { 8, 8 }

---@param value any
---@return boolean
local function is_operands(value)
  local expected, count = { a = true, b = true, out = true }, 0
  for key, name in pairs(type(value) == "table" and value or {}) do
    if math.type(key) ~= "integer" or not expected[name] then
      return false
    end
    expected[name], count = nil, count + 1
  end
  return type(value) == "table" and count == #value
end

---Why a config makes no sense for any problem.
---@param config lunatile.HopperConfig
---@return string? why
function M.malformed(config)
  local cluster = config.cluster
  if not check.are_within(config.tile, TILE_LIMITS) then
    return "tile must be {M, N, K}, three integers from 1 to 256"
  elseif not check.are_within(cluster, CLUSTER_LIMITS) or cluster[1] * cluster[2] > 8 then
    return "cluster must be {M, N}, two integers with a product from 1 to 8"
  elseif not check.is_within(config.stages, 2, 1024) then
    return "stages must be an integer from 2 to 1024"
  elseif not check.is_within(config.band, 1, math.maxinteger) then
    return "band must be a positive integer"
  elseif not check.is_within(config.split, 1, 1024) then
    return "split must be an integer from 1 to 1024"
  elseif not check.is_within(config.prefetch, 0, 1024) then
    return "prefetch must be an integer from 0 to 1024"
  elseif type(config.swap) ~= "boolean" or type(config.persistent) ~= "boolean" then
    return "swap and persistent must each be true or false"
  elseif not (is_operands(config.repack) and is_operands(config.stream)) then
    return 'repack and stream must each be a list of some of "a", "b" and "out"'
  end
  return nil
end

---@param route lunatile.HopperRoute
---@param config lunatile.HopperConfig
---@return string? why
local function misshapen(route, config)
  local m, n, k = table.unpack(config.tile)
  local depth = 32 // route.inputs.bytes
  if m % 64 ~= 0 or n % 8 ~= 0 or k % depth ~= 0 then
    return ("tile %dx%dx%d is not a multiple of wgmma's 64x8x%d"):format(m, n, k, depth)
  elseif route.inputs.sum == "i32" and n > 24 and n % 16 ~= 0 then
    return ("for integers, the tile's N must be 8, 24 or a multiple of 16, not %d"):format(n)
  elseif route.inputs.promoted and route.inputs.bytes == 1 and k > 128 then
    return ("8-bit floats are summed at most 128 at a time, not %d"):format(k)
  elseif route.b.contiguous == 0 and n % 16 ~= 0 then
    return ("%s is contiguous along the tile's N, which must then be a multiple of 16, not %d")
      :format(route.view.slots.b, n)
  end
  local blocks, sms = config.cluster[1] * config.cluster[2], route.view.machine.sms
  if blocks > sms then
    return ("a cluster of %d blocks does not fit the device's %d SMs"):format(blocks, sms)
  end
  for side, name in ipairs(INPUTS) do
    local split = route[name].contiguous == 0 and k or config.tile[side]
    local sharers = config.cluster[3 - side]
    if split % (8 * sharers) ~= 0 then
      return ("%d blocks cannot share the tile of %s: its %d lines do not split into groups of 8")
        :format(sharers, route.view.slots[name], split)
    end
  end
  return nil
end

---A box is one strip wide, and straddles no leaf of the operand.
---@param operand lunatile.HopperOperand
---@param shape integer[]
---@param parts integer
---@return lunatile.HopperBoxes
local function boxes_of(operand, shape, parts)
  local along, across = operand.contiguous + 1, 2 - operand.contiguous
  local box = { 0, 0 }
  box[along] = gcd(gcd(shape[along], operand.runs[along]), 128 // lt.types[operand.type].bytes)
  box[across] = gcd(shape[across] // parts, operand.runs[across])
  return { shape = box, count = shape[1] * shape[2] // (box[1] * box[2] * parts) }
end

---The widest part of a 64 x n block that fits in `room` bytes, if any does. It is a whole number of
---the widest strips that divide the block, so that long lines are stored.
---@param n integer
---@param narrowest integer
---@param element_bytes integer
---@param room integer
---@return integer?
local function staged_columns(n, narrowest, element_bytes, room)
  local most = room // (64 * element_bytes)
  local strip = gcd(n, 128 // element_bytes)
  while strip > most and strip > narrowest do
    strip = strip // 2
  end
  for columns = math.min(n, most) // strip * strip, strip, -strip do
    if n % columns == 0 then
      return columns
    end
  end
  return nil
end

---@param budget lunatile.HopperBudget
---@param route lunatile.HopperRoute
---@param config lunatile.HopperConfig
---@return string? why
local function share_memory(budget, route, config)
  local limit, consumers = route.view.machine.shared_bytes, budget.consumers
  local m, n, k = table.unpack(config.tile)
  budget.stage_bytes = ((m + n) * k * route.inputs.bytes + ALIGN - 1) // ALIGN * ALIGN
  local ring_bytes = ALIGN + config.stages * budget.stage_bytes
    + 2 * BARRIER_BYTES * (config.stages + consumers * MOST_BUFFERS)
  local room = math.max(0, limit - ring_bytes) // consumers

  -- A strip is at least 32 bytes wide, and narrow elements move 16 columns at a time.
  local bytes = lt.types[route.out.type].bytes
  local narrowest = math.max(8, math.min(32 // bytes, route.out.contiguous == 1 and 32 or 16))
  budget.store = n % narrowest == 0 and route.store or "scattered"
  local columns = n
  if budget.store == "scattered" then
    bytes, narrowest, columns = 4, 8, gcd(n, SCATTERED_COLUMNS)
  elseif n % FUSED_COLUMNS == 0 and fused.active(route.view) then
    columns = FUSED_COLUMNS
  end
  local staged_n = staged_columns(columns, narrowest, bytes, room)
  if not staged_n then
    return ("tile %dx%dx%d with %d stages needs %d bytes of shared memory, but a block has %d")
      :format(m, n, k, config.stages, ring_bytes + consumers * 64 * narrowest * bytes, limit)
  end
  budget.staged_n, budget.staged_bytes = staged_n, 64 * staged_n * bytes
  budget.buffers = budget.store == "scattered" and 1
    or math.min(MOST_BUFFERS, room // budget.staged_bytes)
  budget.shared_bytes = ring_bytes + consumers * budget.buffers * budget.staged_bytes
  return nil
end

---Whether each element of the result takes an address, a load or a function of its own.
---@param route lunatile.HopperRoute
---@return boolean
local function has_long_epilogue(route)
  local view, out = route.view, route.out
  if out.contiguous == 0 and lt.types[out.type].bytes ~= 2 then
    return true
  elseif route.shares > 1 then
    return false
  end
  for _, name in ipairs(view.sides) do
    if over_extents.highest(view.grouped[name]):cosize() ~= 1 then
      return true
    end
  end
  return view.activation ~= nil or view.epilogue ~= nil
end

---@param budget lunatile.HopperBudget
---@param route lunatile.HopperRoute
---@param config lunatile.HopperConfig
---@return string? why
local function share_registers(budget, route, config)
  local m, n = table.unpack(config.tile)
  local registers, realigned = REGISTERS[budget.consumers], budget.store == "realigned"
  local shared_out = registers[realigned and "realigned" or "plain"]
  local accumulators = m * n // (128 * budget.consumers) + (route.inputs.promoted and n // 2 or 0)
  local most = shared_out and (shared_out.sums or shared_out[2] - OTHER_REGISTERS)
    or registers.launch - OTHER_REGISTERS
  if accumulators > most then
    return ("tile %dx%d needs %d accumulator registers a thread, but there is room for %d")
      :format(m, n, accumulators, most)
  end
  budget.may_spill = accumulators > ROOMY_SUMS and has_long_epilogue(route)
  local rebalance = shared_out and accumulators + 2 * OTHER_REGISTERS > registers.launch
  -- setmaxnreg takes whole warpgroups; without it or realigning, the producer is one warp.
  budget.threads = 128 * budget.consumers + ((rebalance or realigned) and 128 or 32)
  budget.producer_registers = rebalance and shared_out[1] or 0
  budget.consumer_registers = rebalance and shared_out[2] or 0
  return nil
end

---@param route lunatile.HopperRoute
---@param config lunatile.HopperConfig
---@return lunatile.HopperBudget|string budget Or why there is none.
local function make_budget(route, config)
  local m, n, k = table.unpack(config.tile)
  local budget = { consumers = m % 128 == 0 and 2 or m // 64 }
  local why = misshapen(route, config) or share_memory(budget, route, config)
    or share_registers(budget, route, config)
  if why then
    return why
  end
  budget.boxes = {
    a = boxes_of(route.a, { m, k }, config.cluster[2]),
    b = boxes_of(route.b, { n, k }, config.cluster[1]),
    out = budget.store == "tma" and boxes_of(route.out, { 64, budget.staged_n }, 1) or nil,
  }
  return budget.boxes.out and budget.boxes.out.count > 128
    and "the result's runs are so short that a block of it has over 128 boxes" or budget
end

---No budget depends on M, N or K, so routes that are alike share theirs.
---@type table<string, table<integer, lunatile.HopperBudget|string>>
local shared = setmetatable({}, { __mode = "v" })

---@param route lunatile.HopperRoute
---@return table<integer, lunatile.HopperBudget|string>
local function budgets_of(route)
  local view = route.view
  local likeness = ("%s %s %s %s %s %s %s %s"):format(view.machine.sms, view.machine.shared_bytes,
    view.slots.a, route.inputs.sum, route.inputs.promoted, route.store, fused.active(view),
    has_long_epilogue(route))
  for _, operand in ipairs { route.a, route.b, route.out } do
    likeness = ("%s %s %d %s %s"):format(likeness, operand.type, operand.contiguous,
      table.unpack(operand.runs))
  end
  local budgets = shared[likeness] or {}
  route.budgets, shared[likeness] = budgets, budgets
  return budgets
end

---@param route lunatile.HopperRoute
---@param config lunatile.HopperConfig One that is not malformed.
---@return lunatile.HopperBudget?
---@return string? why Why the config cannot run.
function M.of(route, config)
  local budgets, tile, cluster = route.budgets or budgets_of(route), config.tile, config.cluster
  local key = tile[1] | tile[2] << 9 | tile[3] << 18 | cluster[1] << 27 | cluster[2] << 31
    | config.stages << 35
  local budget = budgets[key] or make_budget(route, config)
  budgets[key] = budget
  if type(budget) == "string" then
    return nil, budget
  end
  return budget
end

return M

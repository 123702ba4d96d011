---Chooses a formula's tile from its operands' layouts.
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local rates = require "lunatile.families.common.rates"
local shares = require "lunatile.families.fusion.shares"
local tables = require "lunatile.support.tables"

local M = {}

---The bytes of the largest operand that a block takes, and how many of them should be neighbours.
local BLOCK_BYTES, SHARE_BYTES, RUN_BYTES = 8192, 32768, 256

---This many blocks keep a GPU busy. It is the same for all, so that the order of sums is too.
local BUSY_BLOCKS = 512

---The elements of a row that a block holds in registers, and the blocks of a cluster.
local BLOCK_ROW, CLUSTER, SHORTEST_SHARED_ROW = 32768, 8, 4096

---So many elements of a row for each thread run as fast as more, and compile sooner.
local EACH = 16

---So many partial results are in L2, where it matters little how they are read.
local SMALL_MERGE = 65536

---The CPU has one tile in its cache at a time.
local CPU_TILE, CPU_ROW = 8192, 65536

---What the choice goes by.
---@class lunatile.Outline
---@field formula lunatile.Formula
---@field sizes integer[] What each is in this plan, or can be at most if that is little more.
---@field is_open table<integer, boolean> By axis: whether it may be much more.
---@field has_extents boolean
---@field orders integer[][] The axes that each large operand varies along, from the fastest.
---@field bytes number Of an element of the largest operand.
---@field widest number Of one of any large operand, or of anything computed.
---@field moved number By the whole formula, at the least.
---@field passes lunatile.Term[][]
---@field stages integer
---@field has_scan boolean
---@field has_wide_store boolean
---@field is_plain boolean Whether no large operand is gathered or composed.
---@field terms integer
---@field is_stencil boolean Whether several large operands are views of one tensor.

---@param formula lunatile.Formula
---@param actual fun(size: lunatile.Size): integer
---@return lunatile.Outline
function M.survey(formula, actual)
  local parts = formulas.parts(formula)
  local wide, stages = formulas.wide(formula, parts.terms)
  local survey = { formula = formula, sizes = tables.map(formula.sizes, actual), orders = {},
    moved = 0, widest = 4, stages = 0, passes = shares.passes(parts.terms), terms = #parts.terms,
    is_plain = true, is_open = {}, has_extents = false }
  for axis, size in ipairs(formula.sizes) do
    local is_close = formula.reduced[axis] and extent.high(size) <= math.max(2 * actual(size), 32)
    survey.sizes[axis] = is_close and extent.high(size) or survey.sizes[axis]
    survey.is_open[axis] = extent.is(size) and not is_close
    survey.has_extents = survey.has_extents or extent.is(size)
  end
  local found, most, views = {}, 0, {}
  for _, term in ipairs(parts.terms) do
    survey.stages = math.max(survey.stages, stages[term])
    survey.has_scan = survey.has_scan or term.op == "scan"
    survey.has_wide_store = survey.has_wide_store or term.op == "store" and wide[term]
    survey.widest =
      math.max(survey.widest, term.computed and core.types[term.computed].bits / 8 or 0)
    if term.operand then
      local modes, strides, count = dynamic_layout.modes(term.operand.layout), {}, 1.0
      local order = {}
      for axis, size in ipairs(survey.sizes) do
        local _, own = modes[axis]:leaves()
        if modes[axis]:size() ~= 1 then
          strides[axis], order[#order + 1] = math.abs(actual(own[1])), axis
          count = count * math.min(size, actual(modes[axis]:size()))
        end
      end
      local bytes = core.types[term.operand.type].bits / 8
      found[#found + 1] = { bytes = bytes, count = count, storage = term.operand.storage,
        is_plain = #modes == #survey.sizes and term.operand.layout:depth() <= 1,
        order = tables.sorted_by(order, function(axis) return strides[axis] end) }
      survey.moved, most = survey.moved + bytes * count, math.max(most, count)
    end
  end
  found = tables.sorted_by(found, function(own) return -own.bytes * own.count end)
  for _, operand in ipairs(found) do
    if 4 * operand.count > most then
      survey.bytes, survey.orders[#survey.orders + 1] = survey.bytes or operand.bytes, operand.order
      survey.widest = math.max(survey.widest, operand.bytes)
      survey.is_plain = survey.is_plain and operand.is_plain
      local storage = operand.storage or operand
      views[storage] = (views[storage] or 0) + 1
      survey.is_stencil = survey.is_stencil or views[storage] > 4
    end
  end
  return survey
end

---@param count number
---@return integer
local function power_below(count) return 1 << math.max(math.floor(math.log(count, 2) + 1e-9), 0) end

---A tile that grows along one axis after another.
---@class lunatile.GrowingTile
---@field survey lunatile.Outline
---@field [integer] integer
local Tile = {}
Tile.__index = Tile

---@param survey lunatile.Outline
---@return lunatile.GrowingTile
local function new_tile(survey)
  local ones = tables.map(survey.sizes, function() return 1 end)
  return setmetatable(tables.merged(ones, { survey = survey }), Tile)
end

---@param has (fun(axis: integer): any)?
---@return integer
function Tile:size(has)
  local size = 1
  for axis, length in ipairs(self) do
    size = size * ((not has or has(axis)) and length or 1)
  end
  return size
end

---@param has (fun(axis: integer): any)?
---@return number
function Tile:count(has)
  local count = 1.0
  for axis, size in ipairs(self.survey.sizes) do
    count = count * ((not has or has(axis)) and math.ceil(size / self[axis]) or 1)
  end
  return count
end

---A length of about `wanted`, which wastes little past the end of the axis. A kernel that serves
---many sizes has only a few to choose from.
---@param axis integer
---@param wanted number
---@return integer
function Tile:fitted(axis, wanted)
  local size, length = self.survey.sizes[axis], power_below(wanted)
  if self.survey.is_open[axis] then
    local is_row = not self.survey.formula.reduced[axis] and axis == #self and axis > 1
    return math.min(length, not is_row and length or size <= 128 and 128 or 1024)
  elseif size <= 1.25 * wanted then
    return size
  end
  while length > 256 and -size % length > size / 8 do
    length = length // 2
  end
  return length
end

---Grows along the axes in turn, until they have about that many elements together.
---@param axes integer[]
---@param elements number
---@return lunatile.GrowingTile
function Tile:grow(axes, elements)
  for _, axis in ipairs(axes) do
    self[axis] = math.max(self[axis], self:fitted(axis, math.max(elements, 1)))
    elements = elements / self[axis]
  end
  return self
end

---Grows along the axes in turn, until the whole has about that many elements.
---@param axes integer[]
---@param elements number
---@return lunatile.GrowingTile
function Tile:fill(axes, elements)
  for _, axis in ipairs(axes) do
    self:grow({ axis }, elements / self:size() * self[axis])
  end
  return self
end

---@param survey lunatile.Outline
---@param has fun(axis: integer): any
---@return integer[] axes From the fastest.
local function axes_of(survey, has)
  local axes = {}
  for axis = #survey.sizes, 1, -1 do
    axes[#axes + 1] = has(axis) and axis or nil
  end
  return axes
end

local function any() return true end

---A tile that reaches runs of neighbours in every large operand, if it can stay so small.
---@param survey lunatile.Outline
---@param run number Bytes.
---@param most number Elements.
---@return lunatile.GrowingTile
local function with_runs(survey, run, most)
  local tile = new_tile(survey)
  for _, order in ipairs(survey.orders) do
    tile:grow(order, math.min(run / survey.bytes, 128))
  end
  return tile:size() > most and run > 16 and with_runs(survey, run / 2, most) or tile
end

---@param tile lunatile.GrowingTile
---@param threads integer?
---@param split boolean?
---@return table config
local function config_of(tile, threads, split)
  return { tile = { table.unpack(tile) }, threads = threads, split = split or false }
end

---Whole warps that share the elements evenly, if there are such, and otherwise a power of two.
---@param elements number
---@param each number For each thread.
---@return integer
local function threads_for(elements, each)
  local threads = math.min(math.max(power_below(1.5 * elements / each), 32), 256)
  for other = threads + threads // 64 * 32, threads // 2 + 1, -32 do
    if elements / each % threads ~= 0 and elements / each % other == 0 then
      return other
    end
  end
  return threads
end

---@param survey lunatile.Outline
---@return table config
local function elementwise(survey)
  local all, total = axes_of(survey, any), new_tile(survey):count()
  local elements = math.min(BLOCK_BYTES / survey.bytes, 4096) / (survey.terms > 32 and 2 or 1)
  while elements > 1024 / survey.bytes and total < BUSY_BLOCKS / 2 * elements
    and not survey.has_extents do
    elements = elements / 2
  end
  local tile = with_runs(survey, (survey.is_stencil and 2 or 1) * RUN_BYTES,
    8192 * 4 / survey.widest)
  -- The neighbours of a blocky tile's elements are mostly its own, which the cache has.
  for i = 2, survey.is_stencil and math.min(#all, 3) or 0 do
    tile:grow({ all[i] }, #all > 2 and 4 or 8)
  end
  tile:fill(all, elements)
  return config_of(tile, threads_for(tile:size(), math.min(16 / survey.bytes, 8)))
end

---Whole rows in registers if they fit, else a loop over them if that keeps the GPU busy or is
---short, else shares.
---@param survey lunatile.Outline
---@param device lunatile.Device
---@return table config
local function with_reductions(survey, device)
  local formula = survey.formula
  local function is_reduced(axis) return formula.reduced[axis] end
  local function is_kept(axis) return not formula.reduced[axis] end
  local reduced, kept = axes_of(survey, is_reduced), axes_of(survey, is_kept)
  local row, longest, is_exact = 1.0, 1, true
  for _, axis in ipairs(reduced) do
    row, longest = row * survey.sizes[axis], math.max(longest, survey.sizes[axis])
    is_exact = is_exact and not survey.is_open[axis]
  end
  local room = BLOCK_ROW * 4 / survey.widest
  local rereads = survey.has_wide_store or #survey.passes > 1

  local whole = with_runs(survey, RUN_BYTES / 4, 4096)
  local is_along = with_runs(survey, RUN_BYTES / 2, 4096):size(is_kept) == 1
  for _, axis in ipairs(reduced) do
    whole[axis] = is_exact and survey.sizes[axis] or whole[axis]
  end
  local may_cluster = is_along and survey.is_plain and longest >= SHORTEST_SHARED_ROW
    and rates.capability(device) >= 90 and whole:count(is_kept) * row >= room
  local most = survey.has_scan and 4096 or not rereads and room / 4
    or may_cluster and CLUSTER * room or room
  if is_exact and whole:size() <= most then
    local elements =
      math.min(BLOCK_BYTES / survey.bytes, is_along and survey.has_wide_store and 2048 or 4096)
    while elements > 512 and new_tile(survey):count() < BUSY_BLOCKS / 2 * elements
      and not survey.has_extents do
      elements = elements / 2
    end
    whole:fill(kept, elements)
    local is_lonely = whole:count() < BUSY_BLOCKS / 4 and whole:size() <= 8192
      and not survey.has_extents
    local is_ragged = row * survey.bytes % 16 ~= 0 and whole:size(is_kept) > 1 -- It has no vectors.
    local threads = threads_for(whole:size(), EACH)
    return config_of(whole, is_lonely and 2 * threads_for(whole:size() / 2, 16 / survey.bytes)
      or (is_ragged or is_along and whole:size() == EACH * threads) and threads or nil)
  end

  local looped = with_runs(survey, RUN_BYTES / 2, 2048):fill(reduced, 2048):fill(kept, 1024)
  local steps = looped:count(is_reduced)
  local is_one_pass = survey.has_scan or not rereads and survey.stages == 1
  if steps <= (is_exact and 8 or 32) or is_one_pass and looped:count(is_kept) >= BUSY_BLOCKS then
    return config_of(looped, threads_for(looped:size(), 8))
  end
  local elements = 4 / survey.widest * math.min(SHARE_BYTES / survey.bytes,
    survey.has_scan and 4096 or is_along and 8192 or 16384)
  while not survey.has_extents and elements > 2048
    and new_tile(survey):count() < BUSY_BLOCKS * elements do
    elements = elements / 2
  end
  local share = with_runs(survey, RUN_BYTES, elements / 8)
  share:fill(reduced, elements):fill(kept, elements)
  return config_of(share,
    is_along and survey.bytes < 4 and share:size() == 512 * EACH and 512 or nil, true)
end

---@param survey lunatile.Outline
---@return table config
local function on_cpu(survey)
  local reduced = axes_of(survey, function(axis) return survey.formula.reduced[axis] end)
  local tile = with_runs(survey, 2 * RUN_BYTES, CPU_TILE)
  local is_along = tile:size(function(axis) return not survey.formula.reduced[axis] end) == 1
  local row = new_tile(survey):count(function(axis) return survey.formula.reduced[axis] end)
  if is_along then -- Otherwise it is better to take whole rows, which are read where they lie.
    tile:fill(reduced, row <= CPU_ROW and CPU_ROW or CPU_TILE)
  end
  return config_of(tile:fill(axes_of(survey, any), CPU_TILE))
end

---@param survey lunatile.Outline
---@param device lunatile.Device
---@return {tile: integer[], threads: integer?, split: boolean} config
function M.choose(survey, device)
  return device:info().kind == "cpu" and on_cpu(survey)
    or next(survey.formula.reduced) and with_reductions(survey, device) or elementwise(survey)
end

---The same for the merging of partial results, which is never split again. It is little work for
---few blocks, so they are narrow, and each thread has so few elements that it compiles quickly.
---@param survey lunatile.Outline
---@param device lunatile.Device
---@return {tile: integer[], threads: integer?} config
function M.unsplit(survey, device)
  local config = M.choose(survey, device)
  local is_small = next(survey.formula.reduced) and not survey.has_extents
    and new_tile(survey):count() <= SMALL_MERGE
  if not (config.split or is_small and device:info().kind ~= "cpu") then
    return config
  end
  local reduced = axes_of(survey, function(axis) return survey.formula.reduced[axis] end)
  local tile = with_runs(survey, is_small and 4 or 32, 64):fill(reduced, is_small and 1024 or 8192)
    :fill(axes_of(survey, any), 128)
  return config_of(tile, math.min(math.max(power_below(2 * tile:size() - 1), 32), 1024))
end

return M

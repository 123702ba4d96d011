---The distribution that a tile gets when nothing but memory has a say.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local index = require "lunatile.kernel.ir.index"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = {}

local LINE_BYTES = 128

---In a shorter row, the ends that cannot be vectors would cost more than the rest saves.
local SHORTEST_SLID_ROW = 512

---Stores to parts of sectors are slow. So a row of this many words slides too, a word at a time,
---and then only its ends are such parts. With narrower elements the extra store costs more.
local SHORTEST_SLID_STORE = 64

---Each mode takes the threads that leave the fewest registers, the contiguous one first. Along that
---mode threads take turns at runs. Along the others each has a block of neighbours, so that a
---transposed read is in vectors too, unless rows are so short that a warp needs several.
---@param team lunatile.Team
---@param shape integer[]
---@param order integer[] The modes, from the contiguous one.
---@param run integer
---@param bits integer
---@param enough integer? More threads than this share a row only if that saves registers.
---@param in_turns boolean? Whether threads take turns along every mode.
---@return lunatile.Distribution
local function spread(team, shape, order, run, bits, enough, in_turns)
  local digits, unit, rest, span = {}, 1, programs.size(shape), bits
  for place, mode in ipairs(order) do
    local length, left, width = shape[mode], team.size // unit, place == 1 and run or 1
    local runs, best, fewest = (length + width - 1) // width, 1, math.huge
    local takes_turns = place == 1 or in_turns or span < 8 * LINE_BYTES
    rest = rest // length
    for threads = 1, left do
      if left % threads == 0 and (threads < 2 * runs or threads == 1)
        and placements.suits_blocks(team, unit * threads) then
        local count = (runs + threads - 1) // threads * ((rest - 1) // (left // threads) + 1)
        local is_short = threads < math.min(runs, placements.LANES)
          and threads * width * span < 8 * LINE_BYTES
        count = count * (is_short and place == 1 and 2 or 1)
        if count < fewest or count == fewest
          and (takes_turns and threads <= (enough or threads) or place == #order) then
          best, fewest = threads, count
        end
      elseif threads >= 2 * runs then
        break
      end
    end
    local count = (runs + best - 1) // best
    table.move({
      { size = width, mode = mode, stride = 1 },
      { size = best, mode = mode, stride = takes_turns and width or count, thread = unit },
      { size = count, mode = mode, stride = takes_turns and width * best or 1 },
    }, 1, 3, #digits + 1, digits)
    unit, span = unit * best, span * length
  end
  return placements.new(team, shape, digits)
end

---@param shape integer[]
---@return integer[] modes Those of more than one element.
local function last_first(shape)
  local order = {}
  for mode = #shape, 1, -1 do
    order[#order + 1] = shape[mode] > 1 and mode or nil
  end
  return order
end

---@param team lunatile.Team
---@param shape integer[]
---@return lunatile.Distribution
function M.default(team, shape)
  local key = table.concat(shape, ",")
  if not team.defaults[key] then
    local order = last_first(shape)
    local length, each = shape[order[1]] or 1, programs.size(shape) // team.size
    team.defaults[key] = spread(team, shape, order, length % 4 == 0 and each >= 4 and 4 or 1, 32)
  end
  return team.defaults[key]
end

---How far an index moves for each mode's first step. It is infinite where that is 0 or unknown.
---@param x lunatile.Index
---@param kind "coordinate"|"block"
---@param rank integer
---@return number[]
function M.strides(x, kind, rank)
  local strides = {}
  for mode = 1, rank do
    strides[mode] = math.huge
  end
  for i, atom in ipairs(type(x) == "table" and x.atoms or {}) do
    local scale = math.abs(x.scales[i]) + 0.0
    index.find(index.of_atom(atom), function(part)
      if part.kind == kind then
        local is_plain = part == atom or atom.unit == 1
        local stride = is_plain and scale or scale * math.max(atom.high // (part.high + 1), 2)
        strides[part.mode + 1] = math.min(strides[part.mode + 1], atom.value and 1e30 or stride)
      end
    end)
  end
  return strides
end

---How far each row of an access must slide for its vectors to be aligned, if that pays. Only what
---is known throughout the kernel may count, since a placement is passed back to earlier values.
---@param access lunatile.Instruction
---@param offset lunatile.Index
---@param mode integer
---@param bits integer Of an element.
---@return lunatile.Index?
local function slide(access, offset, mode, bits)
  local scale, start = vectors.linear_in(offset,
    function(atom) return atom.kind == "coordinate" and atom.mode == mode - 1 end)
  local align = math.min(access.array.align, vectors.SECTOR_BYTES)
  local by = scale == 1 and bits >= 8 and 8 * align >= vectors.WIDEST_BITS and not access[2]
    and start % (8 * align // bits)
  return by and not index.find(by, function(atom) return atom.loop or atom.value end) and by or nil
end

---The mode along which an index changes least, or else the last.
---@param x lunatile.Index
---@param rank integer
---@return integer mode From 1.
function M.fastest_mode(x, rank)
  local strides, best = M.strides(x, "coordinate", rank), rank
  for mode = rank - 1, 1, -1 do
    best = strides[mode] < strides[best] and mode or best
  end
  return best
end

---The distribution in which a load or a store of global memory is coalesced and widest.
---@param team lunatile.Team
---@param access lunatile.Instruction
---@param is_direct boolean? Whether it goes straight to shared memory, so that no register matters.
---@return lunatile.Distribution
function M.preferred(team, access, is_direct)
  local shape, offset = access.shape, programs.offset(access)
  local bits = core.types[access.array.type].bits
  local strides = M.strides(offset, "coordinate", #shape)
  local order = tables.sorted_by(last_first(shape), function(mode) return strides[mode] end)
  local mode, run = order[1], 1
  if mode and not access.atomic then
    local widest, at = math.max(vectors.WIDEST_BITS // bits, 1), index.coordinates(shape)
    local count = (shape[mode] + widest - 1) // widest * widest
    at[mode] = placements.register(count)
    local bounds = index.at(access.bounds, at)
    bounds[#bounds + 1] = shape[mode] - 1 - at[mode]
    run = vectors.widest { offset = index.at({ offset }, at)[1], bounds = bounds, count = count,
      bits = bits, align = access.array.align }.width
    local is_long = shape[mode] >= SHORTEST_SLID_ROW
    local by = not is_direct and 4 * run <= widest
      and (is_long or access.op == "store" and bits == 32 and shape[mode] >= SHORTEST_SLID_STORE)
      and slide(access, offset, mode, bits)
    if by then
      local longer = args.joined(shape)
      longer[mode] = shape[mode] + index.high(by)
      local roomy = spread(team, longer, order, is_long and widest or 1, bits, placements.LANES)
      return placements.slid(roomy, shape, mode, by)
    end
    while run >= 2 * shape[mode] do
      run = run // 2
    end
  end
  return spread(team, shape, order, run, bits, nil, is_direct)
end

return M

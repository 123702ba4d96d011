---Chooses how many threads, in how many blocks, share each tile.
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"

local M = {}

local LANES, MOST_THREADS, MOST_BLOCKS = placements.LANES, 1024, 8

---About four widest loads a thread keep memory busy, and small blocks share an SM well.
local FEWEST_BYTES, USUAL_THREADS = 56, 256

---Blocks of a cluster exchange elements slowly, which tiles with shorter rows often need.
local SHORTEST_SHARED_ROW = 4096

---More elements than this leave a thread too few registers for the rest.
local MOST_EACH = 64

---A block with more elements needs so many registers that it has its SM to itself, and memory then
---idles while it reduces.
local MOST_IN_BLOCK = 2 * USUAL_THREADS * 56

---The threads that an instruction's declared layout has.
---@param it lunatile.Instruction
---@return integer?
local function declared(it)
  local tv = it.op == "declare" and it.array.space == "registers" and it.array.layout
    or it.op == "store" and it.by and it.by.tv
  return tv and tv:mode(0):size() or it.op == "product" and it.by and it.by.threads or nil
end

---What a program asks of its threads.
---@class lunatile.Needs
---@field unit integer? What declared layouts say must divide them.
---@field bytes integer Of the largest tile in memory or registers.
---@field shape integer[] Of the largest tile.
---@field most integer The elements that one block takes. With a pipeline it needs no neighbour.
---@field is_local boolean Whether tiles must stay within a block.

---@param g lunatile.Lowering
---@return lunatile.Needs
local function survey(g)
  local threads = g.program.threads
  local needs = { bytes = 0, shape = { 1 }, most = MOST_IN_BLOCK,
    is_local = g.device.arch:find "^sm_8" ~= nil }
  programs.walk(g.program.body, function(it)
    local own, unit = declared(it), needs.unit or threads and 1 or LANES
    if own then
      needs.unit = unit * own // extent.gcd(unit, own)
      if needs.unit > MOST_THREADS or (threads or needs.unit) % needs.unit ~= 0 then
        programs.fail(it, "this layout has %d threads, which must divide the block's %s", own,
          threads or ("whole warps, at most %d threads, as must the others'"):format(MOST_THREADS))
      end
    end
    local size = it.op ~= "product" and it.shape and programs.size(it.shape) or 0
    local bytes = it.array and size * core.types[it.array.type].bits // 8 or 0
    needs.most = it.stages and 2 * USUAL_THREADS * MOST_EACH or needs.most
    needs.bytes = math.max(needs.bytes, bytes)
    needs.shape = size > programs.size(needs.shape) and it.shape or needs.shape
    needs.is_local = needs.is_local or it.op == "product" or it.op == "scan"
      or it.array ~= nil and it.array.space == "shared"
  end)
  return needs
end

---For one long row, any number of warps will do: the one that leaves the fewest idle, if its
---threads have room for their elements.
---@param most integer
---@param vectors integer For each block.
---@param elements integer Likewise.
---@return integer threads
local function fitted(most, vectors, elements)
  local best, least = most, math.huge
  for threads = most, math.max(most * 3 // 4, LANES), -LANES do
    local padded = (vectors + threads - 1) // threads * threads
    if padded < least and elements <= threads * MOST_EACH then
      best, least = threads, padded
    end
  end
  return best
end

---@param g lunatile.Lowering
---@param wanted integer? What the kernel's products would like.
---@return lunatile.Team
function M.choose(g, wanted)
  local program, needs = g.program, survey(g)
  local elements, longest = programs.size(needs.shape), math.max(table.unpack(needs.shape))
  local given, blocks = program.threads or needs.unit or wanted, program.cluster or 1
  if needs.is_local and blocks > 1 then
    programs.fail(program,
      "a cluster needs sm_90, and a kernel with no shared tile, product or cumsum")
  elseif not (needs.is_local or needs.unit or program.cluster) and longest >= SHORTEST_SHARED_ROW
    and elements > (given and given * MOST_EACH or needs.most) then
    while blocks < MOST_BLOCKS and (given or USUAL_THREADS) * blocks * MOST_EACH < elements do
      blocks = 2 * blocks
    end
  end
  local threads = given or LANES
  while not given
    and (threads < USUAL_THREADS and 2 * threads * blocks * FEWEST_BYTES <= needs.bytes
      or threads < MOST_THREADS and threads * blocks * MOST_EACH < elements) do
    threads = 2 * threads
  end
  if not given and longest == elements and not needs.is_local then
    threads = fitted(threads, (needs.bytes + 16 * blocks - 1) // (16 * blocks),
      elements // blocks)
  end
  return placements.team(threads, blocks)
end

return M

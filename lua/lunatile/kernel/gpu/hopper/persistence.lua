---Persistent blocks: each takes many places of the grid in turn, so that the producer fetches for
---the next while the last one's result is stored. Places are dealt out evenly, so they must take
---equally long. Where that depends on one mode of the grid, as under a causal mask, they are dealt
---in pairs from its two ends. Otherwise neighbours may go to a cluster; see hopper/multicast.lua.
local code = require "lunatile.kernel.gpu.code"
local extent = require "lunatile.algebra.extent"
local grid = require "lunatile.kernel.gpu.grid"
local index = require "lunatile.kernel.ir.index"
local multicast = require "lunatile.kernel.gpu.hopper.multicast"
local programs = require "lunatile.kernel.ir.program"

local M = { handlers = { places = {} } }

---Under this, a place's number cannot overflow as it steps past the end of the grid.
local MOST_PLACES = 1 << 29

---@class lunatile.Deal
---@field size lunatile.Size Of the grid, in places or pairs.
---@field coordinates string
---@field mode integer? From 0. The one along which places are paired.
---@field is_clustered boolean? Whether a pair goes to two blocks at once.

---A script's own shared tiles would all have to live throughout, unless they are channels anyway.
---@param program lunatile.Program
---@return boolean can_persist
---@return integer? mode The one on which the work depends.
local function survey(program)
  local can, mode = program.grid[1] ~= nil and extent.high(grid.size(program)) < MOST_PLACES, nil
  programs.walk(program.body, function(it)
    local array = it.array
    can = can and it.op ~= "when"
      and not (array and array.space == "shared" and array.id > 0 and not array.channel)
    index.find(it.count or 0, function(atom)
      can = can and not atom.value and (atom.kind ~= "block" or atom.mode == (mode or atom.mode))
      mode = atom.kind == "block" and atom.mode or mode
    end)
  end)
  return can and not (mode and program.order), mode
end

---@param program lunatile.Program
---@return boolean Whether blocks will be persistent, over places that all take equally long.
function M.is_even(program)
  local can_persist, uneven = survey(program)
  return can_persist and not uneven
end

---@param g lunatile.Lowering
---@param channels lunatile.Channel[]
---@return lunatile.Deal?
function M.deal(g, channels)
  local program = g.program
  local can_persist, uneven = survey(program)
  local mode = can_persist and (uneven or multicast.choose(g, channels))
  if not mode then
    return can_persist and { size = grid.size(program), coordinates = g.coordinates } or nil
  end
  local whole = program.grid[mode + 1]
  program.grid[mode + 1] = (whole + 1) // 2
  local deal = { size = grid.size(program), coordinates = grid.define(g, "place", g.ordering),
    mode = mode, is_clustered = not uneven }
  program.grid[mode + 1] = whole
  return deal
end

---Keeps each place from waiting for the one before. Tiles that are loaded once for a place get a
---second stage, if there is room. And places never meet in global memory, so a store that is the
---only access of its tensor needs no barrier.
---@param g lunatile.Lowering
---@param spare_bytes integer Of shared memory.
function M.part_places(g, spare_bytes)
  for _, ring in ipairs(g.rings) do
    if ring.is_per_place and ring.stage_bytes <= spare_bytes then
      ring.stages, ring.depth = 2, 2
    end
  end
  local accesses = {}
  programs.walk(g.program.body, function(it)
    local buffer = it.array and it.array.param and it.array.param.buffer
    if buffer then
      accesses[buffer] = (accesses[buffer] or 0) + 1
    end
  end)
  for _, it in ipairs(g.program.body) do
    local buffer = it.array and it.array.param and it.array.param.buffer
    if buffer and accesses[buffer] == 1 then
      buffer.sole_owner = "the only store"
    end
  end
end

---Opens a scope in which the paired mode has its true coordinate.
---@param g lunatile.Lowering
---@param deal lunatile.Deal
local function open_pair(g, deal)
  local name = "block" .. deal.mode
  g:write(("const int pair = %s, last = %s;"):format(name,
    code.index(g, index.size(g.program.grid[deal.mode + 1] - 1))))
  if deal.is_clustered then
    g:write("{", nil, "block")
    g:write "const int is_real = 2 * pair + rank <= last;"
    g:write(("const int %s = is_real ? 2 * pair + rank : last;"):format(name))
  else
    g:write("#pragma unroll 1\nfor (int end = 0; end < 1 + (2 * pair < last); end++) {", nil,
      "loop")
    g:write(("const int %s = end ? last - pair : pair;"):format(name))
  end
end

function M.handlers.places.run(g, it)
  local body, deal = g:plan(it.body), it.deal
  local share = deal.is_clustered and " / 2" or ""
  g.place = it
  g:note(function()
    return "blocks are persistent: each takes many places of the grid" .. (not deal.mode and ""
      or (deal.is_clustered and ", and two that are neighbours along mode %d share their loads"
        or ", in pairs from both ends of mode %d"):format(deal.mode))
  end)
  return function()
    local first, gap = "blockIdx.x" .. share, "gridDim.x" .. share
    if it.is_shared_out then -- See hopper/shifts.lua.
      g:write(("const int blocks = %s;"):format(gap))
      first, gap = first .. " + warpgroup * blocks", "2 * blocks"
    end
    g:write(("#pragma unroll 1\nfor (int place = %s; place < %s; place += %s) {")
      :format(first, code.index(g, index.size(deal.size)), gap), nil, "loop")
    g:write(deal.coordinates)
    if deal.mode then
      open_pair(g, deal)
    end
    body()
    for _ = 1, deal.mode and 2 or 1 do
      g:write("}", nil, "end")
    end
  end
end

return M

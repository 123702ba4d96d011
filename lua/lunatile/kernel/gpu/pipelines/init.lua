---Decides which copies to shared memory are by cp.async, and how many stages each ring has.
local core = require "lunatile.core"
local feeds = require "lunatile.kernel.gpu.pipelines.feeds"
local fetches = require "lunatile.kernel.gpu.pipelines.fetch"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local rings = require "lunatile.kernel.gpu.pipelines.ring"
local tables = require "lunatile.support.tables"

local M = {}

---Makes rings of the loops that can be, as `g.rings`, and fetches of other copies to shared memory.
---@param g lunatile.Lowering
function M.prepare(g)
  g.rings = {}
  programs.walk(g.program.body, function(it)
    if it.op == "loop" and it.stages and feeds.split(g, it) then
      it.op, it.depth = "ring", math.max(math.min(assert(it.stages), index.high(it.count)), 1)
      g.rings[#g.rings + 1] = it
    end
  end)
  fetches.rewrite(g, g.program, false)
end

---Takes stages from the largest ring, if the listing needs more shared memory than a block has.
---@param g lunatile.Lowering
---@return boolean changed
function M.shrink(g)
  local largest, bytes = nil, 0
  local function size(ring) -- A stage that the script did not ask for goes first.
    return ring.is_per_place and math.huge or ring.depth * ring.stage_bytes
  end
  for _, ring in ipairs(g.rings) do
    if ring.depth > (ring.fewest or 1) and (not largest or size(ring) > size(largest)) then
      largest = ring
    end
  end
  for _, buffer in ipairs(g.buffers) do
    bytes = bytes + (buffer.global and 0 or buffer.bytes + buffer.align)
  end
  if not largest or bytes <= g.device.shared_bytes then
    return false
  end
  local _, needed = core.write_listing { entries = g.entries, buffers = g.buffers }
  local excess = needed - g.device.shared_bytes
  if excess > 0 then
    local dropped = math.max(excess // (#g.rings * largest.stage_bytes), 1)
    largest.depth, largest.is_shrunk = math.max(largest.depth - dropped, largest.fewest or 1), true
  end
  return excess > 0
end

M.handlers = tables.merged(fetches.handlers, { ring = { run = rings.plan }, ahead = {} })

return M

---Hands fetches over to TMA. Each becomes a `transfer`, which only the producer runs, into a
---channel: a ring of stages, each with an mbarrier for when it has landed and one for when it has
---been read.
local args = require "lunatile.support.args"
local boxes = require "lunatile.kernel.gpu.hopper.boxes"
local descriptors = require "lunatile.kernel.gpu.hopper.descriptors"
local extent = require "lunatile.algebra.extent"
local feeds = require "lunatile.kernel.gpu.pipelines.feeds"
local fetches = require "lunatile.kernel.gpu.pipelines.fetch"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local sides = require "lunatile.kernel.gpu.hopper.sides"
local tables = require "lunatile.support.tables"

local M = {}

---A block of 1024 threads must have room for the producer's warp.
local MOST_READERS = 1024 - placements.LANES

---The channels of one loop have as many stages as each other. See pipelines.shrink.
---@class lunatile.Depth
---@field stages integer What the script asked for.
---@field depth integer
---@field fewest integer? If one stage would not do.
---@field stage_bytes integer
---@field is_per_place boolean? Whether its tiles are loaded outside any loop with `stages`.

---@class lunatile.Channel
---@field name string
---@field ring lunatile.Depth
---@field is_multicast boolean? Whether both blocks of a cluster read some of its tiles.
---@field is_loaded boolean? Whether threads read it themselves, and not only through wgmma.
---@field transfers lunatile.Instruction[] They share their readers, and so their barriers.

---Visits the arrays that an instruction reads, at any depth.
---@param it lunatile.Instruction
---@param visit fun(array: lunatile.Storage, by_wgmma: boolean?)
function M.each_read(it, visit)
  if it.op == "load" and not it.is_staged then
    visit(it.array)
  end
  for _, operand in ipairs(it) do
    if operand.is_staged then
      visit(operand.array, it.way ~= nil)
    end
  end
  for _, inner in ipairs(it.body or {}) do
    M.each_read(inner, visit)
  end
end

---@param it lunatile.Instruction
---@param buffer lunatile.ListedBuffer? Of a param, and of its twins.
---@return boolean
function M.stores_to(it, buffer)
  return buffer ~= nil and it.op == "store" and (it.array.param or {}).buffer == buffer
end

---@return fun(it: lunatile.Instruction): boolean is_known Whether one thread can work out all that
---an instruction uses, at any time.
local function foresight()
  local known = {}
  local function is_known(it)
    local all = true
    programs.each_use(it, function(value)
      if known[value] == nil then
        known[value] = feeds.FORESEEABLE[value.op] and programs.size(value.shape) == 1
          and (value.op ~= "load" or fetches.is_constant(value.array)) and is_known(value) or false
      end
      all = all and known[value]
    end)
    return all
  end
  return is_known
end

---@class lunatile.TmaCandidate
---@field it lunatile.Instruction A fetch or a store.
---@field owner {body: lunatile.Instruction[]} Whose body reads what it brings.
---@field loop lunatile.Instruction? The nearest one with `stages` around it.
---@field readers string?
---@field is_foreseen boolean Whether the producer can tell when it runs, and where it reads.

---The copies of a whole tile from global memory, into arrays that nothing else writes.
---@param program lunatile.Program
---@return lunatile.TmaCandidate[]
local function candidates(program)
  local found, writes, declarers, is_known = {}, {}, {}, foresight()
  local function visit(body, owner, loop, is_foreseen)
    for _, it in ipairs(body) do
      local array, load = it.array, it[1]
      if it.op == "ahead" then
        visit(it.body, owner, loop, is_foreseen)
      elseif it.body then
        visit(it.body, it, it.stages and it or loop, is_foreseen and is_known(it))
      elseif it.op == "declare" then
        declarers[array] = owner
      elseif array and array.of then
        writes[array.of] = math.huge
      elseif (it.op == "fetch" or it.op == "store") and array.space == "shared" then
        writes[array] = (writes[array] or 0) + 1
        if (body ~= owner.body or declarers[array] == owner) and load.op == "load"
          and fetches.is_unchanging(load.array) and memory.fills_with_zeros(load) and not it.by
          and #load.shape == #it.shape and programs.is_whole(it) then
          found[#found + 1] = { it = it, owner = owner, loop = loop,
            is_foreseen = is_foreseen and is_known(load) }
        end
      end
    end
  end
  visit(program.body, program, nil, true)
  return tables.map(found, function(one) return writes[one.it.array] == 1 and one end)
end

---The load of a copy. Rows that only pad an operand of wgmma reach no sum, so they may be anything.
---@param copy lunatile.Instruction
---@return lunatile.Instruction
local function source_of(copy)
  local load, rows = copy[1], copy.array.used_rows
  local padding = rows and not load.array.param.buffer and rows - 1 - index.coordinate(0,
    load.shape[1])
  return tables.merged(load,
    { bounds = tables.map(load.bounds, function(bound) return bound ~= padding and bound end) })
end

---@param g lunatile.Lowering
---@param candidate lunatile.TmaCandidate
---@return string? why_not Otherwise its instruction is now a transfer.
local function take(g, candidate)
  if g.team.threads % placements.LANES ~= 0 or g.team.threads > MOST_READERS then
    return ("beside a producer, a block's threads must be whole warps and at most %d, not %d")
      :format(MOST_READERS, g.team.threads)
  end
  local it = candidate.it
  local array, window, why = it.array, boxes.window(source_of(it))
  if not window or not candidate.is_foreseen then
    return window and "the producer cannot tell where it is, or when it is needed" or why
  end
  local layout = array.layout or boxes.layout(window, array.shape)
  local tile, why_not = boxes.tile(window, layout)
  if not tile then
    return why_not
  end
  array.layout, array.pinned = layout, true
  array.buffer_align = layout:inner() ~= layout and descriptors.ALIGNMENT or nil
  it.op, it[1], it.at, it.bounds = "transfer", nil, window.corner, window.bounds
  it.window, it.tile, g.place = window, tile, it
  tile.is_streamed = it.is_side and extent.high(window.access.array.layout:size())
    > g.device.l2_bytes * 8 // memory.bits(array)
  it.stage_bytes = -(-tile.bytes // memory.buffer(g, array).align) * array.buffer.align
end

---Only readers wait for a transfer, so one must come between the script's load and any store to a
---twin of its tensor. Neighbouring products with the same first operand count as one reader.
---@param candidate lunatile.TmaCandidate
---@return string? readers Equal for arrays that are first and last read in the same places.
local function readers_of(candidate)
  local copy, first, last = candidate.it, nil, nil
  local buffer = copy[1].array.param.buffer
  local is_intact, place, product = not buffer, 0, nil
  for _, it in ipairs(candidate.owner.body) do
    local is_joint = product and it.op == "product" and it[1] == product[1]
    if not is_joint and (it.op == "product" or not it.type and it.op ~= "declare"
      or it.op == "load" and not it.is_staged) then
      place, product = place + 1, it.op == "product" and it.array and it or nil
    end
    programs.walk({ buffer and not first and it or nil }, function(inner)
      is_intact = inner == copy[1] or is_intact and not M.stores_to(inner, buffer)
    end)
    M.each_read(it, function(array)
      if array == copy.array then
        first, last = first or place, place
      end
    end)
  end
  return first and is_intact and ("%p %s %s"):format(candidate.owner, first, last) or nil
end

---Takes what has been transferred out of the hands of cp.async.
---@param g lunatile.Lowering
---@param owner lunatile.Instruction|lunatile.Program
local function forget_fetches(g, owner)
  local function is_fetch(it) return it.op == "fetch" and it end
  local ahead = owner.op == "ring" and owner.body[1]
  if ahead and not tables.map(ahead.body, is_fetch)[1] then
    owner.op, owner.body = "loop",
      args.joined(ahead.body, table.move(owner.body, 2, #owner.body, 1, {}))
    g.rings = tables.map(g.rings, function(ring) return ring ~= owner and ring end)
  end
  owner.body = tables.map(owner.body, function(it)
    if it.op == "arrival" then
      it.arrays = tables.map(it.arrays, function(array) return not array.channel and array end)
    end
    return (it.op ~= "arrival" or it.arrays[1]) and it
  end)
end

---Says where an array is in the stage at hand, and in the one before.
---@param array lunatile.Storage
---@param stage_bytes integer Of its buffer.
---@param first integer The byte at which it starts in a stage.
local function point(array, stage_bytes, first)
  local bits = memory.bits(array)
  local function at(stage)
    return ("(%s + %s.%s() * %d%s)"):format(array.buffer.name, array.channel.name, stage,
      stage_bytes * 8 // bits, first > 0 and " + " .. first * 8 // bits or "")
  end
  array.pointer, array.earlier_pointer = at "stage", at "stage<1>"
end

---Moves an array to just after another of its channel and its layout, in each stage.
---@param one lunatile.Storage
---@param other lunatile.Storage
---@return boolean done Not if there would be a gap.
function M.abut(one, other)
  local transfers = {}
  for _, it in ipairs(one.channel.transfers) do
    transfers[it.array] = it
  end
  local bytes = transfers[one].stage_bytes
  if bytes ~= transfers[one].tile.bytes then
    return false
  end
  transfers[one].buffer_bytes, transfers[other].buffer_bytes = 2 * bytes, 2 * bytes
  other.buffer.bytes, other.buffer = 0, one.buffer
  point(one, 2 * bytes, 0)
  point(other, 2 * bytes, bytes)
  return true
end

---Nothing is transferred unless something is in a loop with `stages`.
---@param g lunatile.Lowering
---@return lunatile.Channel[] channels Each is also among the `channels` of the body's owner.
function M.open(g)
  local taken, channels, by_key = {}, {}, {}
  for _, is_staged in ipairs { true, false } do
    if taken[1] then
      sides.stage(g)
    end
    for _, candidate in ipairs((is_staged or taken[1]) and candidates(g.program) or {}) do
      local readers = (candidate.loop ~= nil) == is_staged and readers_of(candidate)
      if readers then
        local name = candidate.it[1].array.name
        candidate.readers = readers
        local why_not = take(g, candidate)
        taken[#taken + 1], g.place = not why_not and candidate or nil, candidate.it
        if why_not then
          g:note(function() return name .. " is not loaded by TMA: " .. why_not end)
        end
      end
    end
  end
  for _, candidate in ipairs(taken) do
    local it, owner, key = candidate.it, candidate.owner, candidate.readers
    local loop = candidate.loop or it.is_side and sides or g.program --[[@as table]]
    if not by_key[loop] then
      by_key[loop] = { stages = loop.stages or 1, stage_bytes = 0,
        is_per_place = loop == g.program }
      table.insert(g.rings, by_key[loop])
    end
    if not by_key[key] then
      by_key[key] = { name = g:name "channel", ring = by_key[loop], transfers = {} }
      channels[#channels + 1], owner.channels = by_key[key],
        args.joined(owner.channels or {}, { by_key[key] })
    end
    local channel = by_key[key]
    it.array.channel, channel.transfers[#channel.transfers + 1] = channel, it
    channel.ring.stage_bytes = channel.ring.stage_bytes + it.stage_bytes
    point(it.array, it.stage_bytes, 0)
  end
  local room = g.device.shared_bytes
    - (by_key[sides] and sides.OTHER_BYTES or descriptors.ALIGNMENT)
  for _, unstaged in ipairs { g.program, sides } do
    room = room - (by_key[unstaged] and by_key[unstaged].stage_bytes or 0)
  end
  for _, candidate in ipairs(taken) do
    local ring = candidate.it.array.channel.ring
    local most = math.max(room // ring.stage_bytes, 1)
    ring.depth, ring.is_shrunk = math.min(ring.stages, most), most < ring.stages
    forget_fetches(g, candidate.owner)
  end
  M.each_read(g.program --[[@as lunatile.Instruction]], function(array, by_wgmma)
    if array.channel and not by_wgmma then
      array.channel.is_loaded = true
    end
  end)
  return channels
end

return M

---Copies from global to shared memory by cp.async.
---
---A `fetch` is a store to shared memory of a global load, which passes through no register. It only
---starts: an `arrival`, or the ring that it fills, waits for it.
local access = require "lunatile.kernel.gpu.access"
local args = require "lunatile.support.args"
local coalescing = require "lunatile.kernel.gpu.coalescing"
local code = require "lunatile.kernel.gpu.code"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = { handlers = { fetch = {}, arrival = {} } }

local NARROWEST_BITS = 32

---While `g.portion` is one of these, a fetch writes only a share of its copies.
---@class lunatile.Portion
---@field part lunatile.Index Which share. Those from `parts` on are empty.
---@field parts integer
---@field is_wanted string Unless this holds, they read nothing and write zeros.

---Whether an array is in global memory that the kernel cannot write.
---@param array lunatile.Storage
---@return boolean
function M.is_constant(array) return array.param ~= nil and not array.param.buffer end

---A param that is only read sees no store, even if it may be the tensor that a written one is.
---@param array lunatile.Storage
---@return boolean
function M.is_unchanging(array) return array.param ~= nil and array.param.access ~= "write" end

---Vectors that cp.async can read: it can leave out the end of one, but not its start.
---@param reach lunatile.Offsets
---@param width integer
---@return lunatile.Vectors?
local function readable(reach, width)
  local found = vectors.of_width(reach, width, select(2, vectors.run(reach.offset)))
  for _, edge in ipairs(found and found.firsts or {}) do
    if index.high(edge) > 0 and index.divisor(edge) % width ~= 0 then
      return nil
    end
  end
  return found and found.is_aligned and (found.is_whole or reach.bits >= 8) and found or nil
end

---@param source lunatile.Offsets
---@param target lunatile.Offsets?
---@param bits integer? The only width that will do.
---@return lunatile.Vectors? read
---@return lunatile.Vectors? written
local function widest(source, target, bits)
  local width = (bits or vectors.WIDEST_BITS) // source.bits
  while width * source.bits >= (bits or NARROWEST_BITS) and width > 0 do
    local read = readable(source, width)
    local written = read and target and vectors.of_width(target, width, read.stride)
    if read and (not target or written and written.is_aligned and written.is_whole) then
      return read, written
    end
    width = width // 2
  end
end

---@param g lunatile.Lowering
---@param load lunatile.Instruction
---@return lunatile.Distribution
local function layout_of(g, load)
  load.fetched_as = load.fetched_as or coalescing.preferred(g.team, load, true)
  return load.fetched_as
end

---Why a load of global memory cannot be a fetch's, if it cannot.
---@param g lunatile.Lowering
---@param load lunatile.Instruction
---@return string?
function M.hindrance(g, load)
  if g.team.size > g.team.threads then
    return "the blocks of a cluster cannot share a ring"
  elseif not M.is_unchanging(load.array) then
    return "the kernel writes the array that it reads"
  elseif not memory.fills_with_zeros(load) then
    return "cp.async can only put zeros for what is outside"
  end
  local layout = layout_of(g, load)
  local source = { offset = index.at({ programs.offset(load) }, layout.at)[1], count = layout.count,
    bounds = index.at(load.bounds, layout.at), bits = memory.bits(load.array),
    align = load.array.align }
  return not widest(source) and "cp.async needs aligned runs of 4 bytes" or nil
end

---A vector's address. The steps between a thread's vectors are added to a pointer, so that they
---become the instructions' immediates.
---@param g lunatile.Lowering
---@param array lunatile.Storage
---@param found lunatile.Vectors
---@return string
local function address(g, array, found)
  local function at_first(atom) return atom.name == "i" and 0 or nil end
  local function varies(atom) return atom.value or not atom[1] and atom.name ~= "i" end
  local first = index.substitute(found.offset, at_first)
  local step = (found.offset - first) // math.max(8 // memory.bits(array), 1)
  if step == 0 or index.find(step, varies) then
    return memory.address(g, array, found.offset)
  end
  return ("%s + %s"):format(memory.address(g, array, first), code.operand(code.index(g, step)))
end

---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param from lunatile.Move
---@param to lunatile.Move
---@param read lunatile.Vectors
---@param written lunatile.Vectors
local function write_copies(g, it, from, to, read, written)
  local portion, i = g.portion, index.variable("i", read.count)
  local bits, guard = memory.bits(from.array),
    code.guard(g, read.bounds, portion and portion.is_wanted)
  local turn = portion and ("%s == %s"):format(code.index(g, i * portion.parts // read.count),
    code.index(g, portion.part))
  local form = read.width * bits // 8
    .. (it.by and it.by.instruction and it.by.instruction:match ", %a+" or "")
  local places = address(g, to.array, written) .. ", " .. address(g, from.array, read)
  local text = ("lnt::cp_async<%s>(%s%s);"):format(form, places, guard and ", " .. guard or "")
  if not read.is_whole then
    local length = read.width ---@type lunatile.Index
    for _, edge in ipairs(read.stops) do
      length = index.minimum(length, index.maximum(edge, 0))
    end
    text = code.index(g, length * (bits // 8))
    text = ("lnt::cp_async_part<%s>(%s, %s);"):format(form, places,
      guard and ("%s ? %s : 0"):format(guard, text) or text)
  end
  g:write(code.unrolled("i", read.count, code.guarded(code.guard(g, written.bounds, turn), text)),
    not to.array.pointer and memory.hazards(g, to) or nil)
  memory.explain(g, from, read, "cp.async")
  memory.explain(g, to, written, "cp.async")
end

---If the shared array's layout turns out to break the runs, the copy goes through registers.
function M.handlers.fetch.run(g, it)
  local load = it[1]
  local layout = it.by and access.declared(g, it) or layout_of(g, load)
  local to = access.access(g, tables.merged(it, { op = "store" }), layout)
  to.bounds[#to.bounds + 1] = placements.first_holder(layout)
  local from = { array = load.array, at = g:bind(load.at, layout), count = layout.count,
    bounds = g:bind(load.bounds, layout) }
  local asked = it.by and it.by.instruction and tonumber(it.by.instruction:match "%d+")
  local read, written
  g:include "cp_async"
  return function()
    if not read then
      read, written = widest(memory.reach(g, from), memory.reach(g, to), asked and 8 * asked)
    end
    if read and written then
      return write_copies(g, it, from, to, read, written)
    elseif asked then
      g:fail("copy: %s needs each thread's values in aligned runs of %d bytes on both sides",
        it.by.atom, asked)
    end
    it.is_synchronous = true
    local passing = g:registers(g:name "passing", load.type, layout.count)
    memory.read(g, tables.merged(from,
      { bounds = args.joined(from.bounds, placements.within(layout.at, load.shape)) }), passing)
    memory.write(g, to, passing)
  end
end

---Ends a group of copies.
---@param g lunatile.Lowering
function M.commit(g) g:write "lnt::cp_async_fence();" end

---The end of the copies into some arrays, as the listing is told of it.
---@param g lunatile.Lowering
---@param arrays lunatile.Storage[]
---@param pending integer How many later groups of copies may go on.
---@param sources lunatile.Storage[]? What they read, unless a barrier follows at once.
function M.wait(g, arrays, pending, sources)
  local ends = tables.map(args.joined(arrays, sources or {}), function(array)
    local buffer = memory.buffer(g, array)
    return buffer and { buffer, write = array.space == "shared", continued = true }
  end)
  g:write(("lnt::cp_async_wait<%d>();"):format(pending), ends)
end

function M.handlers.arrival.run(g, it)
  return function()
    M.commit(g)
    M.wait(g, it.arrays, 0, it.sources)
  end
end

---@param g lunatile.Lowering
---@param store lunatile.Instruction
---@param recent table<lunatile.Instruction, true> The loads that no global store has followed yet.
---@return string? hindrance
local function store_hindrance(g, store, recent)
  local load = store[1]
  if store.array.space ~= "shared" or store.atomic or store[2] or load.op ~= "load"
    or load.array.space ~= "global" or #load.shape ~= #store.shape then
    return "cp.async only copies global memory, unchanged, to a shared tile"
  elseif memory.bits(load.array) < 8 then
    return "a shared tile has a byte for each 4-bit element"
  elseif not (M.is_constant(load.array) or recent[load]) then
    return "the kernel may have written over what it read"
  end
  return M.hindrance(g, load)
end

---@param g lunatile.Lowering
---@param store lunatile.Instruction
---@param recent table<lunatile.Instruction, true>
---@param is_in_ring boolean Waiting there would also wait for the ring's later stages.
---@return boolean
local function should_fetch(g, store, recent, is_in_ring)
  if not store.by then
    return not is_in_ring and programs.size(store.shape) > 1
      and not store_hindrance(g, store, recent)
  end
  local is_asked = (store.by.instruction or ""):find "^CpAsync" ~= nil
  local hindrance = is_asked and store_hindrance(g, store, recent)
  if hindrance then
    programs.fail(store, "copy: %s cannot be used: %s", store.by.atom, hindrance)
  end
  return is_asked
end

---Makes fetches of the stores that can be. Each is waited for when its array may next be needed, or
---its source be written.
---@param g lunatile.Lowering
---@param owner {body: lunatile.Instruction[]}
---@param is_in_ring boolean
function M.rewrite(g, owner, is_in_ring)
  local old, arrival, recent = owner.body, nil, {}
  owner.body = {}
  for _, it in ipairs(old) do
    local array = it.array and (it.array.of or it.array)
    local may_write = it.body or it.op == "store" and array.space == "global"
    if arrival and (may_write or it.op == "product" or arrival.arrays[array]
      and not it.is_staged) then
      table.insert(owner.body, arrival)
      arrival = nil
    end
    if it.body then
      M.rewrite(g, it, is_in_ring or it.op == "ring")
    elseif it.op == "store" and should_fetch(g, it, recent, is_in_ring) then
      arrival = arrival or programs.new(g.program, { op = "arrival", arrays = {}, sources = {} },
        it)
      it.op, arrival.arrays[array] = "fetch", true
      table.insert(arrival.arrays, array)
      table.insert(arrival.sources, it[1].array)
    end
    recent = may_write and {} or recent
    recent[it] = true
    table.insert(owner.body, it)
  end
  owner.body[#owner.body + 1] = arrival
end

return M

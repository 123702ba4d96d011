---The producer: one more warp, whose first thread runs just what a program's transfers need.
local args = require "lunatile.support.args"
local arrangements = require "lunatile.kernel.gpu.hopper.arrangements"
local boxes = require "lunatile.kernel.gpu.hopper.boxes"
local code = require "lunatile.kernel.gpu.code"
local control = require "lunatile.kernel.gpu.control"
local memory = require "lunatile.kernel.gpu.memory"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local shared_layouts = require "lunatile.kernel.gpu.shared_layouts"

local M = { handlers = { transfer = {} } }

---The named barrier that takes the place of the block's. Turns have those after it.
local READERS_BARRIER = 1

---What a reader needs beside twice its sums, roughly.
local OTHER_REGISTERS = 40

---By the number of warpgroups that read: what setmaxnreg leaves the producer's, and gives those.
local SHARED_OUT = { [2] = { 24, 240 }, [3] = { 32, 160 }, [4] = { 32, 112 } }

---Takes the transfers out of a body.
---@param owner lunatile.Instruction|lunatile.Program
---@param needed table<lunatile.Instruction, true> The values that later transfers use.
---@param slice lunatile.Instruction[] They go at its start, in their loops and conditions, after
---what they use.
---@return lunatile.Instruction[] slice
function M.slice(owner, needed, slice)
  for i = #owner.body, 1, -1 do
    local it = owner.body[i]
    local own = it.op == "transfer" and table.remove(owner.body, i) or needed[it] and it
    local inner = it.body and M.slice(it, needed, it.op == "ahead" and slice or {})
    if inner and inner[1] and it.op ~= "ahead" then
      own = { it[1], op = it.count and "loop" or "when", id = it.id, file = it.file, line = it.line,
        count = it.count, body = inner } --[[@as any]]
    end
    if own then
      programs.each_use(own, function(value) needed[value] = true end)
      table.insert(slice, 1, own)
    end
  end
  return slice
end

---A channel's transfers may be apart, so the first waits for a free stage and the last moves on.
function M.handlers.transfer.run(g, it)
  local corner, bounds = g:bind(it.at, control.SCALAR), g:bind(it.bounds, control.SCALAR)
  local channel = it.array.channel
  local name, ring, struct, map = channel.name, channel.ring, boxes.declare(g, it.window, it.tile)
  it.map = map
  g:note(function()
    return ("loads %s by TMA into %s of %d bytes, shared as %s%s"):format(
      it.window.access.array.name, args.counted(ring.depth, "stage"), it.stage_bytes,
      it.array.layout,
      ring.is_shrunk and (", since %d do not fit in shared memory"):format(ring.stages) or "")
  end)
  return function()
    if it == channel.transfers[1] then
      g:write(name .. ".wait_until_free();")
    end
    g:write(("%s::load(lnt::shared_address(%s), %s, %s.landed(),\n    %s%s);"):format(struct,
      it.array.pointer, it.map, name, boxes.corner(g, corner, bounds),
      it.tile.is_multicast and ", rank" or ""))
    if it == channel.transfers[#channel.transfers] then
      g:write(name .. ".advance();")
    end
  end
end

---@param g lunatile.Lowering
---@return integer threads Of the block, but for the producer's.
local function readers(g) return g.team.threads * (g.shifts and 2 or 1) end

---Shares out the block's registers, and gives it the producer's threads.
---@param g lunatile.Lowering
---@return integer threads In the block.
---@return integer[]? registers For the producer and the others, if setmaxnreg moves any.
function M.enlist(g)
  local groups, words, seen = -(-readers(g) // arrangements.THREADS), 0, {}
  for _, it in ipairs(g.products) do
    words = words + (seen[it.sums] and 0 or g.words(it.sums.type, it.layout.count))
    seen[it.sums] = true
  end
  local even = arrangements.starting_registers(groups)
  local registers = 2 * words + OTHER_REGISTERS >= even
    and SHARED_OUT[readers(g) / arrangements.THREADS] or nil
  local threads = readers(g) + (registers and arrangements.THREADS or placements.LANES)
  g.most_registers, g.launch_bounds = registers and registers[2] or even, threads .. ", 1"
  g.barrier = ("lnt::NamedBarrier<%d>{%d}.sync();"):format(g.team.threads, READERS_BARRIER)
  return threads, registers
end

---Gives each channel its stages and barriers, which the producer sets up.
---@param g lunatile.Lowering
---@param channels lunatile.Channel[]
---@param barriers lunatile.Storage
local function set_up(g, channels, barriers)
  local lines, first, is_clustered = {}, 0, false
  for _, channel in ipairs(channels) do
    local depth = channel.ring.depth
    g:write(("lnt::Channel<%d%s> %s(%s);"):format(depth, channel.is_multicast and ", 2" or "",
      channel.name, memory.address(g, barriers, first)))
    for _, it in ipairs(channel.transfers) do
      lines[#lines + 1] = it.map .. ".prefetch();"
      it.array.buffer.bytes = depth * (it.buffer_bytes or it.stage_bytes)
    end
    lines[#lines + 1] = ("%s.init(%d, %d);")
      :format(channel.name, #channel.transfers, g.team.threads // placements.LANES)
    first, is_clustered = first + 2 * depth, is_clustered or channel.is_multicast == true
  end
  lines[#lines + 1] = "lnt::publish_barriers();"
  g:write(code.guarded("threadIdx.x == " .. readers(g), table.concat(lines, "\n")))
  g:write(is_clustered and "lnt::sync_cluster_relaxed();\nconst int rank = blockIdx.x % 2;"
    or "__syncthreads();")
  g:write "lnt::wait_for_previous_kernel();"
end

---Plans the start of a kernel, which the producer never gets past. It has forms of its own.
---@param g lunatile.Lowering
---@param channels lunatile.Channel[]
---@param slice lunatile.Instruction[]
---@param registers integer[]?
---@return lunatile.Writer
function M.plan(g, channels, slice, registers)
  local forms, homes, threads, count = g.forms, g.homes, readers(g), 0
  local start = g.program --[[@as lunatile.Instruction]]
  g.forms, g.homes = {}, {}
  g:number(slice)
  local produce, groups = g:plan(slice), threads // arrangements.THREADS
  g.forms, g.homes, g.place = forms, homes, start
  for _, channel in ipairs(channels) do
    count = count + 2 * channel.ring.depth
  end
  local barriers = memory.scratch(g, "u64", { count }, shared_layouts.compact({ count }, 1))
  barriers.name, barriers.pinned, barriers.buffer_align = g:name "barriers", true, 8
  g:include "warpgroups"
  g:note(function()
    return registers and ("the last warpgroup is the producer, and other threads have %d registers")
      :format(registers[2]) or "the last warp is the producer"
  end)
  return function()
    g.place = start
    set_up(g, channels, barriers)
    g:write(registers and ("if (lnt::warpgroup_index() == %d) {"):format(groups)
      or ("if (threadIdx.x >= %d) {"):format(threads), nil, "branch")
    if registers then
      g:write(("lnt::shrink_registers<%d>();"):format(registers[1]))
    end
    g:write(("if (threadIdx.x == %d) {"):format(threads), nil, "branch")
    produce()
    for _, channel in ipairs(channels) do
      if channel.is_multicast then
        g:write(channel.name .. ".wait_until_all_are_free();")
      end
    end
    g:write("}", nil, "end")
    g:write "return;"
    g:write("}", nil, "end")
    if registers then
      g:write(("lnt::grow_registers<%d>();"):format(registers[2]))
    end
    local turns = { (g.takes_turns or g.shifts) and "turns" or nil, g.shifts and "last_turns" }
    for i, name in ipairs(turns) do
      g:write(("const lnt::Turns<%d> %s(warpgroup, %d);")
        :format(groups, name, READERS_BARRIER + 1 + (i - 1) * groups))
    end
    g:write(("__builtin_assume(threadIdx.x < %d);"):format(threads))
  end
end

return M

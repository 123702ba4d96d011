---Two warpgroups that work in shifts, as in CUTLASS's ping-pong GEMM. Each takes every other place
---of a persistent block, so one finishes its result while the other has the tensor cores.
---
---A place is a loop of products, and then the rest. The warpgroups take turns at each of those two
---parts, in the order of the places. So they share the channels and all other shared memory, and
---each only steps over the stages that the other reads.
local arrangements = require "lunatile.kernel.gpu.hopper.arrangements"
local code = require "lunatile.kernel.gpu.code"
local control = require "lunatile.kernel.gpu.control"
local feeds = require "lunatile.kernel.gpu.pipelines.feeds"
local index = require "lunatile.kernel.ir.index"
local persistence = require "lunatile.kernel.gpu.hopper.persistence"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = { handlers = { begin_shift = {}, change_shift = {}, end_shift = {} } }

local THREADS = arrangements.THREADS

---What a thread has beside another warpgroup and the producer.
local REGISTERS = 240

---Whether a value is one number, or that broadcast. Threads never trade such a value.
---@param it lunatile.Instruction
---@return boolean
local function is_uniform(it)
  if it.op == "view" then
    return is_uniform(it[1]) and programs.index_uses(it) & ~index.COORDINATES == 0
  end
  return feeds.FORESEEABLE[it.op] and programs.size(it.shape) == 1
    and (not it.array or it.array.space == "global")
end

---Whether an instruction up to a loop's end needs no shared memory but the loop's channels.
---@param it lunatile.Instruction
---@param loop lunatile.Instruction
---@param is_used boolean?
---@return boolean
local function is_plain(it, loop, is_used)
  local array = it.array
  if it.op == "product" then
    return it.way ~= nil and array ~= nil and not it.held
  elseif it.is_staged then
    return array.channel ~= nil and array.channel.ring == loop.channels[1].ring
  elseif it.op == "check" or it.op == "store" and array.space == "registers" and not it[2] then
    return is_uniform(it[1])
  end
  return it.op == "declare" or it.op == "transfer"
    or it.type ~= nil and (not is_used or is_uniform(it))
end

---@param g lunatile.Lowering With its channels open.
---@return lunatile.Instruction? loop The one with `overlap`, if warpgroups are to work in shifts.
function M.choose(g)
  local body = g.program.body
  local loop, other = table.unpack(tables.map(body, function(it) return it.body and it end))
  if other or not (loop and loop.op == "loop" and loop.overlap and loop.channels)
    or g.team.size ~= THREADS or not persistence.is_even(g.program) then
    return nil
  end
  local words, is_fit, is_past, seen = 0, true, false, {}
  programs.walk(body, function(it)
    programs.each_use(it, function(value) seen[value] = true end)
  end)
  for _, top in ipairs(body) do
    for _, it in ipairs(is_past and {} or top.body or { top }) do
      is_fit = is_fit and is_plain(it, loop, seen[it])
      if is_fit and it.op == "product" and not seen[it.sums] then
        words, seen[it.sums] = words + it.layout.count, true
      end
    end
    is_past = is_past or top == loop
  end
  if not is_fit or words == 0 or words + arrangements.OTHER_REGISTERS > REGISTERS then
    return nil
  end
  loop.overlap, g.place = nil, loop
  g:note(function() return "overlaps: two warpgroups work in shifts, each on its own places" end)
  g.prologue[1] = ("const int thread = threadIdx.x %% %d;"):format(THREADS)
  return loop
end

---@param g lunatile.Lowering With its waits placed.
function M.arrange(g)
  local body = {}
  local function add(op) body[#body + 1] = programs.new(g.program, { op = op }, g.shifts) end
  for _, it in ipairs(g.program.body) do
    if it == g.shifts then
      add "begin_shift"
    end
    body[#body + 1] = it
    if it == g.shifts then
      add "change_shift"
    end
  end
  add "end_shift"
  g.program.body = body
end

---Each place but a block's first follows one of the other warpgroup's.
function M.handlers.begin_shift.run(g)
  local count = g:bind({ g.shifts.count }, control.SCALAR)[1]
  local function advances(owner)
    return table.concat(tables.map(owner.channels or {},
      function(channel) return channel.name .. ".advance();" end), "\n")
  end
  return function()
    g:write(code.guarded("place >= blocks",
      ("#pragma unroll 1\nfor (%s i = 0; i < %s; i++) {\n%s\n}\n%s"):format(code.counter(count),
        code.index(g, count), advances(g.shifts), advances(g.program))))
    g:write "turns.take();"
  end
end

function M.handlers.change_shift.run(g)
  return function() g:write "turns.pass();\nlast_turns.take();" end
end

function M.handlers.end_shift.run(g)
  return function()
    g:write((g.has_sent_by_tma and "lnt::wait_until_sent();\n" or "") .. "last_turns.pass();")
  end
end

return M

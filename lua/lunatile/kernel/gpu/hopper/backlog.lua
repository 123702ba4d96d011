---Keeps the parts of a result in spare registers, and sends them during the next place's products,
---so that the tensor cores do not wait for memory to take them.
---
---A `send_one` ends each pass of the loop, and sends a part if one is due. A `send_rest` follows
---the loop, so the backlog is empty by the time that the next result is made.
local arrangements = require "lunatile.kernel.gpu.hopper.arrangements"
local code = require "lunatile.kernel.gpu.code"
local control = require "lunatile.kernel.gpu.control"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"

local M = { handlers = { send_one = {}, send_rest = {} } }

---For addresses and counters, and for sending a part.
local OTHER_REGISTERS = 48

---Passes from one part to the next. More gain nothing.
local LONGEST_GAP = 4

---A result, as it is sent.
---@class lunatile.Parcel
---@field parts integer
---@field count integer Of a thread's elements in each.
---@field send fun(from: lunatile.Text) Writes the code that sends the part numbered `part`.

---@class lunatile.Backlog
---@field store lunatile.Instruction
---@field loop lunatile.Instruction
---@field spare integer Words of each thread.
---@field name string?
---@field parcel lunatile.Parcel? Once some parts are put off,
---@field held integer? and how many.

---Roughly the registers that arrays and loaded tiles take, up to the end of a loop.
---@param g lunatile.Lowering
---@param loop integer Its place in the program's body.
---@return integer words
local function words_in_use(g, loop)
  local body, is_held, words = g.program.body, {}, 0
  programs.walk(body, function(it)
    programs.each_use(it, function(value) is_held[value] = not value.is_staged end)
  end)
  programs.walk(table.move(body, 1, loop, 1, {}), function(it)
    local tile = it.op == "declare" and it.array.space == "registers" and it.array
      or it.op == "load" and it.array.space ~= "registers" and is_held[it] and it
    words = words + (tile and g.words(tile.type, programs.size(tile.shape) // g.team.threads) or 0)
  end)
  return words
end

---Makes `g.backlog` for the first `send` after a loop whose products run on from pass to pass.
---@param g lunatile.Lowering Of persistent blocks, with its waits placed.
function M.arrange(g)
  local body, place, store = g.program.body, nil, nil
  for i, it in ipairs(body) do
    place = not store and it.runs_on and i or place
    store = store or place and it.op == "send" and it
  end
  if place and store then
    local loop = body[place]
    g.backlog = { store = store, loop = loop,
      spare = g:register_limit() - OTHER_REGISTERS - words_in_use(g, place) }
    table.insert(loop.body, programs.new(g.program, { op = "send_one" }, store))
    table.insert(body, place + 1, programs.new(g.program, { op = "send_rest" }, store))
  end
end

---A result of one part gains nothing, since it never waits for its shared memory.
---@param g lunatile.Lowering
---@param store lunatile.Instruction
---@param parcel lunatile.Parcel
---@return integer held How many of the last parts are put off.
---@return fun(from: lunatile.Text) hold
function M.plan(g, store, parcel)
  local backlog, element = g.backlog, store.array.type
  local held = backlog and backlog.store == store and parcel.parts > 1
    and math.min(backlog.spare // g.words(element, parcel.count), parcel.parts) or 0
  if held <= 0 then
    return 0, function() end
  end
  backlog.name, backlog.parcel, backlog.held = g:name "backlog", parcel, held
  table.insert(g.prologue, ("lnt::Backlog<%s, %d, %d> %s;"):format(code.type(element), held,
    parcel.count, backlog.name))
  g:note(function()
    return ("sends %d of its %d parts during the next place's products"):format(held, parcel.parts)
  end)
  local register = (parcel.parts - held) * parcel.count + index.variable("i", held * parcel.count)
  return held, function(from)
    g:write(("%s.fill([&](int i) { return %s; });"):format(backlog.name, from(register)))
  end
end

---@param g lunatile.Lowering
---@param head string Of a loop or a branch.
---@param nest string
local function send_first(g, head, nest)
  local name, parcel = g.backlog.name, g.backlog.parcel
  g:write(head .. " {", nil, nest)
  g:write(("const int part = %d - %s.left;"):format(parcel.parts, name))
  parcel.send(function(r) return ("%s[%s]"):format(name, code.index(g, r)) end)
  g:write(name .. ".drop_first();")
  g:write("}", nil, "end")
end

---Sends all that is left.
---@param g lunatile.Lowering
function M.clear(g)
  if g.backlog and g.backlog.held then
    g.place = g.backlog.store
    send_first(g, ("#pragma unroll 1\nwhile (%s.left > 0)"):format(g.backlog.name), "loop")
  end
end

---Parts are spread evenly over the first passes. Odd warpgroups send theirs in between, so that
---the tensor cores have the others' products meanwhile. With a pass for each part, none is left.
function M.handlers.send_one.run(g)
  local backlog = g.backlog
  if not backlog.held then
    return function() end
  end
  local passes = g:bind({ backlog.loop.count }, control.SCALAR)[1]
  local gap = index.minimum(index.maximum(passes, 0) // backlog.held, LONGEST_GAP)
  local sent = backlog.held - index.variable(backlog.name .. ".left", backlog.held + 1)
  local group = index.variable("warpgroup", g.team.threads // arrangements.THREADS)
  local due = index.step(backlog.loop) - sent * gap - group % 2 * (gap // 2)
  return function()
    send_first(g, ("if (%s)"):format(code.guard(g, { backlog.held - sent - 1, due })), "branch")
  end
end

function M.handlers.send_rest.run(g)
  return function()
    if index.low(g.backlog.loop.count) < (g.backlog.held or 0) then
      M.clear(g)
    end
  end
end

return M

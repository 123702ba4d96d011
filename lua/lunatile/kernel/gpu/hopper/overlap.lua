---Runs a loop's arithmetic beside its products, as FlashAttention-3 (Shah et al., 2024) does.
---
---The loop's last product is deferred until the next pass has started its first, and the final one
---follows the loop. Whatever needs its sums moves to the end of the pass, so the rest of the
---arithmetic runs beside it. Warpgroups take turns to start the two, so that one's arithmetic also
---runs beside the others' products. Each value is computed as it would have been.
---
---A last product that is a value, which its own pass wants, stays where it is and only takes turns.
local args = require "lunatile.support.args"
local arrangements = require "lunatile.kernel.gpu.hopper.arrangements"
local channels = require "lunatile.kernel.gpu.hopper.channels"
local code = require "lunatile.kernel.gpu.code"
local groups = require "lunatile.kernel.gpu.hopper.groups"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = { handlers = { reserve = {}, hold = {}, finish = {} } }

---What stands for all that is seen outside the block, which must stay in order.
local OUTSIDE = {}

---@param it lunatile.Instruction
---@return table<table, "read"|"write"> touched Its arrays, and the values that it uses.
local function touched_by(it)
  local touched = {}
  programs.walk({ it }, function(inner)
    local array = inner.array ---@type any
    if array and array.space ~= "global" then
      array = array.of or array
    else
      array = (array and array.param.buffer or not array and not inner.type and not inner.body
        or inner.op == "cuda") and OUTSIDE
    end
    if array then
      touched[array] = inner.op == "load" and (touched[array] or "read") or "write"
    end
    for _, arriving in ipairs(inner.op == "arrival" and inner.arrays or {}) do
      touched[arriving] = "write"
    end
    for _, operand in ipairs(inner) do
      if operand.is_staged then
        touched[operand.array] = touched[operand.array] or "read"
      end
    end
    programs.each_use(inner, function(value) touched[value] = "read" end)
  end)
  return touched
end

---@param loop lunatile.Instruction
---@param last lunatile.Instruction?
---@return string? why_not
local function hindrance(loop, last)
  if not (last and last.is_asynchronous and last.array) then
    return "its last product must add to registers, by wgmma, and not be of 8-bit floats"
  end
  local own, sources = {}, {}
  for _, channel in ipairs(loop.channels or {}) do
    own[channel] = channel.ring.depth > 1
    for _, transfer in ipairs(channel.transfers) do
      sources[#sources + 1] = transfer.window.access.array
    end
  end
  for _, operand in ipairs(last) do
    if operand.is_staged and not (own[operand.array.channel]
        and index.uses(operand.at) & (index.STEP | index.ELEMENT) == 0) then
      return "TMA must bring its last product's tiles in each pass, into two stages or more"
    end
  end
  local why_not
  programs.walk(loop.body, function(it)
    if it.channels then -- They must be read in the order that the producer fills them.
      why_not = "a loop or a condition within it has loads of its own by TMA"
    end
    for _, source in ipairs(sources) do
      if channels.stores_to(it, source.param.buffer) then -- That could pass the wait for the tile.
        why_not = ("it stores to what may be %s, which TMA loads"):format(source.name)
      end
    end
  end)
  return why_not
end

---Sorts a loop's body, but for its last product, by whether it must wait for the previous pass's.
---@param loop lunatile.Instruction
---@param last lunatile.Instruction
---@param narrowing lunatile.Instruction? It waits too, as it overwrites that product's operand.
---@return lunatile.Instruction[]? early Nil if the pass goes on to touch the sums.
---@return lunatile.Instruction[]? late Also as a set.
local function sort(loop, last, narrowing)
  local early, late, claimed, is_past = {}, {}, { [last.array] = "write" }, false
  for _, it in ipairs(loop.body) do
    local touched, is_late = touched_by(it), it == narrowing
    if it ~= last and touched[last.array] and (is_past or it.op == "declare") then
      return nil
    end
    for thing, how in pairs(touched) do
      is_late = is_late or claimed[thing] == "write" or claimed[thing] and how == "write"
    end
    if it == last then
      is_past = true
    elseif is_late then
      late[#late + 1], late[it], claimed[it] = it, true, "write"
      for thing, how in pairs(touched) do
        claimed[thing] = claimed[thing] == "write" and "write" or how
      end
    else
      early[#early + 1] = it
    end
  end
  return early, late
end

---@param g lunatile.Lowering
---@param loop lunatile.Instruction
---@return lunatile.Instruction[]|string replacement For the loop; or why there is none.
local function overlap(g, loop)
  local products = tables.map(loop.body, function(it) return it.op == "product" and it end)
  local last, first = products[#products], products[2] and products[1]
  if last and last.is_asynchronous and last.type and loop.channels
    and g.team.size > arrangements.THREADS then
    last.takes_turn, last.ends_turn_of, loop.takes_turns, g.takes_turns = true, last, true, true
    return { loop }
  end
  local why_not = hindrance(loop, last)
  if why_not then
    return why_not
  elseif not (first or last.held) then
    return "its product already runs on into the next pass"
  end
  local words = last.layout.count + (last.held and last.held.words or 0)
    + (first and first.sums ~= last.sums and first.layout.count or 0)
  if words + arrangements.OTHER_REGISTERS > g.most_registers then
    return ("its products would take %d of a thread's %d registers"):format(words, g.most_registers)
  end
  local a = last.held and last[1]
  local narrowing = a and a.operation == "convert" and a[1].type == "f32" and a or nil
  local early, late = sort(loop, last, narrowing)
  if not (early and late) then
    return "it touches the sums of its last product after that"
  end
  local function new(fields) return programs.new(g.program, fields, last) end
  local lagging = {}
  channels.each_read(last, function(array)
    local channel = array.channel
    lagging[#lagging + 1] = not channel.is_deferred and channel or nil
    channel.is_deferred, channel.ring.fewest = true, 2
  end)
  last.is_deferred, last.lagging = true, lagging
  local final = new(tables.merged(last, { only_if = { loop.count - 1 } }))
  last.only_if = { index.step(loop) - 1 }

  local place = loop.op == "ring" and 2 or 1
  for i, it in ipairs(early) do
    if it == first and it.is_asynchronous then
      place, last.ends_turn_of, it.takes_turn = i + 1, it, g.team.size > arrangements.THREADS
      g.takes_turns = g.takes_turns or it.takes_turn
    end
  end
  table.insert(early, place, last)
  -- ptxas would lift the product's wait above the arithmetic, but not past an mbarrier's loop.
  early[#early + 1] = narrowing and not late[narrowing[1]]
    and new { narrowing[1], op = "finish", held = last.held } or nil
  for _, channel in ipairs(lagging) do
    early[#early + 1] = new { op = "acquire", channel = channel }
  end
  loop.body = args.joined(early, late, { a and new { a, op = "hold", held = last.held } })
  return args.joined({ a and new { op = "reserve", held = last.held } }, { loop, final })
end

---@param g lunatile.Lowering
---@param owner lunatile.Instruction|lunatile.Program
function M.rewrite(g, owner)
  local body = {}
  for _, it in ipairs(owner.body) do
    if it.body then
      M.rewrite(g, it)
    end
    local replacement = it.overlap and overlap(g, it) or { it }
    local why_not = type(replacement) == "string" and replacement
    replacement, g.place = why_not and { it } or replacement, it
    table.move(replacement --[[@as table]], 1, #replacement, #body + 1, body)
    if it.overlap then
      g:note(function()
        return why_not and "does not overlap: " .. why_not
          or it.takes_turns and "overlaps: warpgroups take turns at its last product"
          or "overlaps: each pass's last product runs beside the next one's arithmetic"
      end)
    end
  end
  owner.body = body
end

function M.handlers.reserve.run(g, it)
  return function() g:write(("unsigned %s[%d] = {};"):format(it.held.name, it.held.words)) end
end

function M.handlers.hold.run(g, it) return groups.hold(g, it[1], it.held) end

---Has a value computed by now.
function M.handlers.finish.run(g, it)
  local from = g:need(it[1], it.held.layout, true)
  return function()
    g:write(code.unrolled("r", it.held.layout.count, ("lnt::finish(%s);"):format(from())))
  end
end

return M

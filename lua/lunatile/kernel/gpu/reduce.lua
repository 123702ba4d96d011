---Lowers reductions. Each goes as far as its operand's layout needs: over a thread's registers,
---then a warp's lanes, a block's warps and a cluster's blocks.
local algebra = require "lunatile.algebra"
local coalescing = require "lunatile.kernel.gpu.coalescing"
local code = require "lunatile.kernel.gpu.code"
local core = require "lunatile.core"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local partials = require "lunatile.kernel.gpu.partials"
local placements = require "lunatile.kernel.gpu.placement"
local tables = require "lunatile.support.tables"

local M = { reduce = {} }

---The statement that gives a register the reduction's identity.
---@param it lunatile.Instruction
---@param total string
---@return string
local function clear(it, total)
  local identity = it.operation == "add" and core.literal_cuda(it.type, 0)
    or ("lnt::%s<%s>()"):format(it.operation == "maximum" and "lowest" or "highest",
      code.type(it.type))
  return ("%s = %s;"):format(total, identity)
end

---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@return lunatile.Home
local function operand_home(g, it)
  local home = g.homes[it[1]]
  local slide = home and home.layout.slide -- Rows that slide share no columns.
  return home and (not slide or it.shape[slide.mode] == 1) and home
    or { layout = coalescing.default(g.team, it[1].shape), strength = 0 }
end

function M.reduce.home(g, it)
  local home = operand_home(g, it)
  return { layout = placements.reduced(home.layout, it.shape), strength = home.strength,
    pinned = true }
end

---The code that makes each total the combination of some terms, which are over `j`.
---@param it lunatile.Instruction
---@param total lunatile.Text
---@param totals integer
---@param terms integer
---@param term string
---@return string
local function gather(it, total, totals, terms, term)
  return code.unrolled("r", totals,
    clear(it, total()) .. "\n" .. code.unrolled("j", terms, partials.combine(it, total(), term)))
end

---The blocks of a cluster send each other their results, and each then combines them all in order.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param total lunatile.Text
---@param digits lunatile.Digit[] Those that tell the blocks' results apart.
local function swap_shares(g, it, total, digits)
  local result, threads, name = g.homes[it].layout, g.team.threads, g:name "shares"
  local own = tables.map(result.digits,
    function(digit) return (digit.thread or threads) < threads and digit end)
  local holder, holders = partials.number_of(g, own)
  local blocks, count = g.team.size // threads, select(2, partials.number_of(g, digits))
  local place = holder * result.count + placements.register(result.count)
  local rank = g.team.thread // threads
  local j = index.variable("j", count)
  for _, digit in ipairs(digits) do
    local gap = j % digit.size - g.team.thread // digit.thread % digit.size
    rank = rank + gap * (digit.thread // threads)
    j = j // digit.size
  end
  local words = 2 + blocks * holders * result.count * g.words(it.type, 1)
  local buffer =
    assert(memory.buffer(g, memory.scratch(g, "u32", { words }, algebra.layout(words))))
  buffer.pinned = true
  g.prologue[#g.prologue + 1] = ("lnt::Shares<%s, %d, %d> %s(%s);")
    :format(code.type(it.type), blocks, holders * result.count, name, buffer.name)
  g:write(table.concat({
    g.bodies[it] == g.program.body and "lnt::sync_cluster_relaxed();"
      or "lnt::sync_cluster(); // Every block has read the earlier shares.",
    code.guarded(code.guard(g, { partials.first_in_block(g, own) }),
      code.unrolled("r", result.count,
        ("%s.send(%s, %s);"):format(name, code.index(g, place), total()))),
    name .. ".wait();",
    gather(it, total, result.count, count,
      ("%s.get(%s, %s)"):format(name, code.index(g, rank), code.index(g, place))),
  }, "\n"))
end

---The digits of a thread along the modes that are reduced, by what joins such threads.
---@class lunatile.Levels
---@field masks integer[] One for each bit of a lane.
---@field warps lunatile.Digit[]
---@field blocks lunatile.Digit[]

---@param layout lunatile.Distribution The operand's.
---@param shape integer[] The result's.
---@return lunatile.Levels
local function levels_of(layout, shape)
  local levels = { masks = {}, warps = {}, blocks = {} }
  for _, digit in ipairs(layout.digits) do
    local unit = shape[digit.mode] == 1 and digit.thread
    if unit and placements.is_of_lanes(layout.team, digit) then
      local mask = unit
      while mask < unit * digit.size do
        table.insert(levels.masks, mask)
        mask = 2 * mask
      end
    elseif unit then
      table.insert(unit < layout.team.threads and levels.warps or levels.blocks, digit)
    end
  end
  return levels
end

---@param g lunatile.Lowering
---@param layout lunatile.Distribution
---@param registers integer Those that are combined into each result.
---@param levels lunatile.Levels
---@return string
local function describe(g, layout, registers, levels)
  local _, warps = partials.number_of(g, levels.warps)
  local _, blocks = partials.number_of(g, levels.blocks)
  local counts, spans = { registers, 1 << #levels.masks, warps, blocks }, {}
  for i, level in ipairs { "registers", "lanes", "warps", "blocks" } do
    spans[#spans + 1] = counts[i] > 1 and counts[i] .. " " .. level or nil
  end
  return ("reduces %s over %s"):format(placements.describe(layout),
    spans[1] and table.concat(spans, ", "):gsub(", ([^,]*)$", " and %1") or "1 register")
end

---The least index for which a condition holds, as `argmax` wants, needs no comparison of indices if
---they rise with the registers of each result.
---@param it lunatile.Instruction
---@param layout lunatile.Distribution
---@param slot lunatile.Index The result of each register.
---@return lunatile.Index? first The index of a thread's first register, if so.
---@return lunatile.Index? offset From that, of each register.
local function rising_indices(it, layout, slot)
  local choice = it[1]
  local place = it.operation == "minimum" and it.type == "i32" and choice.operation == "where"
    and choice[1].shape[1] and choice[2].op == "index" and choice[2].shape[1] and choice[2].index
  if not (place and choice[3].op == "constant" and choice[3].value == index.high(place)
      and index.low(place) == 0 and index.uses { place } & ~index.COORDINATES == 0) then
    return nil
  end
  place = index.at({ place }, layout.at)[1]
  local first, latest = placements.at_register(place, 0), {}
  for r = 0, layout.count - 1 do
    local offset, own = placements.at_register(place - first, r), placements.at_register(slot, r)
    if not (math.type(offset) and math.type(own)) or offset < (latest[own] or 0) then
      return nil
    end
    latest[own] = offset
  end
  return first, place - first
end

---Plans the part of a reduction that is within each thread.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param form lunatile.Form
---@param layout lunatile.Distribution
---@return lunatile.Writer
local function over_registers(g, it, form, layout)
  local slot, exists = placements.holder(g.homes[it].layout, layout.at), {}
  for i, bound in ipairs(placements.within(layout.at, it[1].shape)) do
    exists[i] = it.shape[(i + 1) // 2] == 1 and bound or 0
  end
  local first, offset = rising_indices(it, layout, slot)
  if first and offset and not index.in_doubt(exists)[1] then
    local holds = g:need(it[1][1], layout)
    local back = layout.count - 1 - index.variable("i", layout.count)
    return function()
      local total = form.text(placements.at_register(slot, back))
      g:write(code.unrolled("r", form.count,
        ("%s = %s;"):format(form.text(), code.index(g, it[1][3].value - first))))
      g:write(code.unrolled("i", layout.count, ("%s = %s ? %s : %s;"):format(total,
        code.operand(holds(back)), code.index(g, placements.at_register(offset, back)), total)))
      g:write(code.unrolled("r", form.count,
        ("%s += %s;"):format(form.text(), code.index(g, first))))
    end
  end
  local from = g:need(it[1], layout)
  return function()
    g:write(code.unrolled("r", form.count, clear(it, form.text())))
    local step = partials.combine(it, form.text(slot), from())
    g:write(code.peeled("r", layout.count, exists, code.guarded(code.guard(g, exists), step), step))
  end
end

function M.reduce.compute(g, it, form)
  local layout, result = operand_home(g, it).layout, g.homes[it].layout
  local within_threads, levels = over_registers(g, it, form, layout), levels_of(layout, it.shape)
  return function()
    g:note(function() return describe(g, layout, layout.count // form.count, levels) end)
    local total = form.text
    within_threads()
    if levels.masks[1] then
      local shuffles = tables.map(levels.masks, function(mask)
        return partials.combine(it, total(), ("lnt::shuffle_xor(%s, %d)"):format(total(), mask))
      end)
      g:write(code.unrolled("r", form.count, table.concat(shuffles, "\n")))
    end
    if levels.warps[1] then
      local put, get, count = partials.plan(g, it, result, levels.warps)
      memory.write(g, put, total)
      g:write(gather(it, total, form.count, count, partials.element(g, get)),
        memory.hazards(g, get))
    end
    if levels.blocks[1] then
      swap_shares(g, it, total, levels.blocks)
    end
  end
end

return M

---Moves a value from one placement to another, by the cheapest means that can: other names for its
---registers, then shuffles, then shared memory.
local code = require "lunatile.kernel.gpu.code"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local placements = require "lunatile.kernel.gpu.placement"
local shared_layouts = require "lunatile.kernel.gpu.shared_layouts"

local M = {}

---For each thread. Past this, vectors through shared memory are cheaper.
local MOST_SHUFFLES, MOST_SELECTIONS = 32, 256

---@param register lunatile.Index
---@return lunatile.Index fixed The part that is constant once unrolled.
---@return lunatile.Index varying
local function split(register)
  local varying = 0 ---@type lunatile.Index
  for i, atom in ipairs(type(register) == "table" and register.atoms or {}) do
    local term = index.of_atom(atom) * register.scales[i]
    varying = varying + (placements.is_unrolled(term) and 0 or term)
  end
  return register - varying, varying
end

---A register's number must be a constant. So each that a thread might want is fetched in turn.
---@param g lunatile.Lowering
---@param from lunatile.Text
---@param register lunatile.Index
---@param distance lunatile.Index
---@param to lunatile.Form
---@return lunatile.Writer?
local function by_shuffles(g, from, register, distance, to)
  local fixed, varying = split(register)
  local step = math.max(index.divisor(varying), 1)
  local cost = to.count * ((index.high(varying) - index.low(varying)) // step + 1)
  return cost <= (distance == 0 and MOST_SELECTIONS or MOST_SHUFFLES) and function()
    local lines = {}
    for choice = index.low(varying), index.high(varying), step do
      local text = from(fixed + choice)
      text = distance == 0 and text or ("lnt::shuffle(%s, %s)")
        :format(text, code.index(g, g.team.thread % g.team.threads + distance))
      lines[#lines + 1] = #lines == 0 and ("%s = %s;"):format(to.text(), text)
        or ("lnt::take_if(%s, %s == %d, %s);")
          :format(to.text(), code.index(g, varying), choice, text)
    end
    g:write(code.unrolled("r", to.count, table.concat(lines, "\n")))
    g:note(function()
      return ("converts by %d %s"):format(cost, distance == 0 and "selections" or "shuffles")
    end)
  end or nil
end

---Each block of a cluster leaves its registers in its own shared memory, for all of them to read.
---@param g lunatile.Lowering
---@param from lunatile.Text
---@param layout lunatile.Distribution
---@param register lunatile.Index
---@param holder lunatile.Index The thread that has it, in the cluster.
---@param to lunatile.Form
---@return lunatile.Writer
local function across_blocks(g, from, layout, register, holder, to)
  local threads = g.team.threads
  local shape = { layout.count, threads }
  local scratch = memory.scratch(g, to.value.type, shape, shared_layouts.compact(shape, 2))
  local spill = { array = scratch, count = layout.count, writes = true, bounds = {},
    at = { placements.register(layout.count), g.team.thread % threads } }
  return function()
    g:note(function()
      return ("converts from %s through the shared memory of the cluster")
        :format(placements.describe(layout))
    end)
    memory.write(g, spill, from)
    local fetch = ("%s = lnt::load_from_block(%s, %s);"):format(to.text(),
      memory.address(g, scratch, register * threads + holder % threads),
      code.index(g, holder // threads))
    g:write("lnt::sync_cluster(); // Every block has written.\n"
      .. code.unrolled("r", to.count, fetch) .. "\nlnt::sync_cluster(); // Every block has read.",
      { { memory.buffer(g, scratch) } })
  end
end

---Fills a form's registers with the elements at `at` of a tile that is in a distribution.
---@param g lunatile.Lowering
---@param from lunatile.Text
---@param layout lunatile.Distribution
---@param at lunatile.Index[]
---@param to lunatile.Form
---@return lunatile.Writer
function M.move(g, from, layout, at, to)
  local register, distance, within_warp = placements.holder(layout, at)
  local shuffles = within_warp and by_shuffles(g, from, register, distance, to)
  if shuffles then
    return shuffles
  elseif g.team.size > g.team.threads then
    return across_blocks(g, from, layout, register, g.team.thread + distance, to)
  end
  local scratch = memory.scratch(g, to.value.type, layout.padded)
  at = placements.in_frame(layout, at)
  local fetch = memory.plan { array = scratch, at = at, count = to.count,
    bounds = placements.within(at, layout.padded) }
  local spill = memory.spill(scratch, layout)
  return function()
    g:note(function()
      return ("converts from %s through %d bytes of shared memory")
        :format(placements.describe(layout), scratch.buffer.bytes)
    end)
    memory.write(g, spill, from)
    memory.read(g, fetch, to.text)
  end
end

---Gives a form its elements from the value's form at home.
---@param g lunatile.Lowering
---@param home lunatile.Form
---@param form lunatile.Form
---@return lunatile.Writer?
function M.plan(g, home, form)
  local layout = g.homes[home.value].layout
  local renamed = placements.renaming(layout, form.at)
  if renamed then
    form.text = function(r) return home.text(placements.at_register(renamed, r)) end
    return nil
  end
  form.text = g:subscripts(form.name, form.count)
  local move = M.move(g, function(r) return home.text(r) end, layout, form.at, form)
  return function()
    g:registers(form.name, form.value.type, form.count)
    move()
  end
end

return M

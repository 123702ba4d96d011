---Lowers loads and stores, of memory and of registers.
local args = require "lunatile.support.args"
local coalescing = require "lunatile.kernel.gpu.coalescing"
local code = require "lunatile.kernel.gpu.code"
local exchanges = require "lunatile.kernel.gpu.exchange"
local index = require "lunatile.kernel.ir.index"
local matrices = require "lunatile.kernel.gpu.matrices"
local memory = require "lunatile.kernel.gpu.memory"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = { load = {}, store = {}, declare = {} }

---The bytes in a row that a warp must touch, for a placement to be left as it is.
local ENOUGH_BYTES = 64

---L1 keeps a sector while a thread reads this much of a row, in any number of loads.
local CACHED_BITS = 256

---@param g lunatile.Lowering
---@param it lunatile.Instruction Of global memory.
---@return lunatile.Distribution
local function preferred(g, it)
  it.preferred = it.preferred or coalescing.preferred(g.team, it)
  return it.preferred
end

---@param it lunatile.Instruction Of global memory.
---@param placement lunatile.Placement
---@return number bytes
local function contiguous_bytes(it, placement)
  local offset, bits = index.at({ programs.offset(it) }, placement.at)[1], memory.bits(it.array)
  local reach = { offset = offset, count = placement.count, bits = bits, align = it.array.align,
    bounds = it.op == "load" and {} or index.at(it.bounds, placement.at) }
  local size, unit = vectors.run(offset)
  local span = it.op ~= "load" and vectors.widest(reach).width
    or vectors.of_width(reach, size, unit) and math.min(size, CACHED_BITS // bits) or 1
  return vectors.contiguous_bytes(offset, span, bits)
end

---Whether a placement touches enough memory in a row, or as much as any can.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param placement lunatile.Placement
---@return boolean
local function is_coalesced(g, it, placement)
  if placement.key == preferred(g, it).key then
    return true
  end
  local bytes = contiguous_bytes(it, placement)
  return bytes >= ENOUGH_BYTES or bytes >= contiguous_bytes(it, preferred(g, it))
end

---Shuffles that let a layout reach whole sectors, if there are any.
---@param it lunatile.Instruction Of global memory.
---@param layout lunatile.Distribution
---@return lunatile.Exchange?
local function exchange_for(it, layout)
  local exchange = exchanges.find(layout, coalescing.fastest_mode(programs.offset(it), #it.shape),
    memory.bits(it.array))
  return exchange and contiguous_bytes(it, exchange.after) >= vectors.SECTOR_BYTES and exchange
    or nil
end

---The same for a load that is wanted as a product has its sums.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param form lunatile.Form
---@return lunatile.Exchange?
local function exchange_to_sums(g, it, form)
  for _, product in ipairs(it.array.space == "global" and not form.declared and g.products or {}) do
    if product.layout.key == form.key and not is_coalesced(g, it, form) then
      return exchange_for(it, product.layout)
    end
  end
end

---The access that an instruction makes in a placement.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param placement lunatile.Placement
---@return lunatile.Move
function M.access(g, it, placement)
  return memory.plan { array = it.array, at = g:bind(it.at, placement), count = placement.count,
    bounds = args.joined(placements.within(placement.at, it.shape), g:bind(it.bounds, placement)),
    writes = it.op == "store" }
end

---@param g lunatile.Lowering
---@param what string
---@param layout lunatile.Placement
local function explain(g, what, layout)
  g:note(function()
    return what .. " " .. (layout.digits and placements.describe(layout --[[@as any]])
      or ("into %s, as its user holds it"):format(args.counted(layout.count, "register")))
  end)
end

function M.load.home(g, it)
  local space = it.array.space
  if space == "registers" then
    local home = g.homes[it.array]
    return home and { layout = home.layout, strength = home.strength, pinned = true }
  end
  return space == "global" and { layout = preferred(g, it), strength = 1 } or nil
end

function M.load.anywhere(g, it, form)
  return it.array.space == "shared" or it.array.space == "global"
    and (form.declared or programs.size(it.shape) <= g.team.size
      or is_coalesced(g, it, form) or exchange_to_sums(g, it, form))
end

---Whether registers keep their value for as long as this load of them is read.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@param form lunatile.Form
---@return boolean
local function lasts(g, it, form)
  for _, later in ipairs(g.bodies[it]) do
    local position, changes = g.positions[later], false
    if position > g.positions[it] and position <= form.last then
      programs.walk({ later }, function(inner)
        changes = changes or inner.array == it.array and inner.op ~= "load"
      end)
    end
    if changes then -- A store reads each register just before it writes it.
      return later.op == "store" and position == form.last and #g.forms[it] == 1
    end
  end
  return true
end

function M.load.compute(g, it, form)
  if it.array.space == "registers" then
    local from = g:subscripts("r_" .. it.array.name, form.count)
    return not lasts(g, it, form) and function()
      g:write(code.unrolled("r", form.count, ("%s = %s;"):format(form.text(), from())))
    end or nil
  end
  local exchange, home = exchange_to_sums(g, it, form), g.homes[it]
  local access = M.access(g, it, exchange and exchange.after or form)
  return function()
    explain(g, "loads " .. it.type, home and home.layout.key == form.key and home.layout or form)
    if exchange then
      exchanges.shorten(g, exchange, it.type,
        function(into) memory.read(g, access, into, it.outside) end, form.text)
    elseif it.copied_by and form.declared then
      matrices.read_by(g, access, form.text, it.copied_by)
    elseif not (it.array.space == "shared" and matrices.try_read(g, access, form.text)) then
      memory.read(g, access, form.text, it.outside)
    end
  end
end

function M.load.is_cheap() return true end

function M.load.element(g, it, form) return g:subscripts("r_" .. it.array.name, form.count) end

---The distribution of the tiled copy that a store was given.
---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@return lunatile.Distribution
function M.declared(g, it)
  local copy = it.by
  local instruction, source = (copy.instruction or ""):match "^%a*", it[1]
  if copy.type and copy.type ~= it.array.type then
    g:fail("copy: `by` moves %s, not %s", copy.type, it.array.type)
  elseif instruction == "Ldmatrix" and it.array.space == "registers" and source.op == "load"
    and source.array.space == "shared" then
    source.copied_by = copy
  elseif instruction ~= "" and not (instruction == "CpAsync" and it.op == "fetch") then
    g:fail("copy: %s cannot be used here: `by` takes cp.async from global to shared memory, and "
      .. "ldmatrix from there to registers", copy.atom)
  end
  local ok, pattern = args.try(copy.pattern_D, copy, it.shape)
  return ok and placements.from_tv(g.team, it.shape, pattern)
    or g:fail("copy: `by` must give each element of the tile (%s) one holder, but is %s",
      table.concat(it.shape, ","), copy) --[[@as any]]
end

---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@return lunatile.Distribution
---@return lunatile.Exchange? exchange That makes it of the value's own.
function M.layout(g, it)
  local home = #it[1].shape == #it.shape and g.homes[it[1]]
  if it.by then
    return M.declared(g, it)
  elseif it.array.space == "shared" then
    return home and home.layout or coalescing.default(g.team, it.shape)
  end
  if home and (home.strength > 0 or home.pinned) and is_coalesced(g, it, home.layout) then
    return home.layout
  end
  local exchange = home and home.pinned and not it[2] and not it.atomic
    and exchange_for(it, home.layout) or nil
  return exchange and exchange.after or preferred(g, it), exchange
end

---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@return lunatile.Writer
local function assign(g, it)
  local home = g.homes[it.array]
  local layout = home.layout
  if it.by and M.declared(g, it).key ~= layout.key then
    g:fail("copy: `by` is not how these registers are laid out, which is %s",
      placements.describe(layout))
  end
  g.user.declared = home.strength == math.maxinteger
  local to, from = g:subscripts("r_" .. it.array.name, layout.count), g:need(it[1], layout)
  local bounds, mask = g:bind(it.bounds, layout), it[2] and g:need(it[2], layout)
  return function()
    g:write(code.unrolled("r", layout.count,
      code.guarded(code.guard(g, bounds, mask and mask()), ("%s = %s;"):format(to(), from()))))
  end
end

function M.store.home(g, it)
  return it.by and { layout = M.declared(g, it), strength = math.maxinteger }
    or #it[1].shape == #it.shape and g.homes[it[1]] or nil
end

function M.store.run(g, it)
  if it.array.space == "registers" then
    return assign(g, it)
  end
  local layout, exchange = M.layout(g, it)
  g.user.declared = it.by ~= nil
  local access = M.access(g, it, layout)
  local from = g:need(it[1], exchange and exchange.from or layout)
  local first, mask = placements.first_holder(layout), nil
  access.bounds[#access.bounds + 1], access.is_private = first, first == 0
  if it[2] then
    mask, access.uniform = g:need(it[2], layout)
  end
  return function()
    explain(g, (it.atomic and ("changes %s by an atomic %s of "):format(it.array.name, it.atomic)
      or "stores ") .. it.array.type, layout)
    if not it.atomic then
      return memory.write(g, access,
        exchange and exchanges.lengthen(g, exchange, it.array.type, from) or from, mask)
    end
    local hazards = memory.hazards(g, access)
    hazards[1].atomic = true
    local guard = code.guard(g, access.bounds, mask and mask())
    local address = memory.address(g, it.array, memory.reach(g, access).offset)
    local change = ("lnt::atomic_%s(%s, %s);"):format(it.atomic, address, from())
    g:write(code.unrolled("r", layout.count, code.guarded(guard, change)), hazards)
  end
end

function M.declare.run(g, it)
  local array = it.array
  return function()
    if array.space == "registers" then
      local layout = g.homes[array].layout
      g:check_registers(array.type, layout.count, g.live)
      g.live = g.live + g.words(array.type, layout.count)
      g:registers("r_" .. array.name, array.type, layout.count)
      explain(g, ("registers %s%s"):format(array.is_named and array.name .. ": " or "", array.type),
        layout)
    end
  end
end

return M

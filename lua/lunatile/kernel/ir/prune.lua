---Removes what nothing observes: instructions, arrays, and bounds that spare only such elements.
---
---The demand of a value or an array is a list of bounds outside which none of its elements can
---change what the kernel stores, checks or prints. What has no demand is dead.
local bounds = require "lunatile.kernel.ir.bounds"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

local ALWAYS = bounds.ALWAYS

---The demand of a tile, from that of a view of it: the bounds on modes that the view only moves.
---@param list lunatile.Bounds
---@param view {at: lunatile.Index[], shape: integer[]}
---@param seen integer[]
---@return lunatile.Bounds
local function pulled_back(list, view, seen)
  if not list[1] or programs.is_identity(view.at, view.shape, seen) then
    return list
  end
  local inverse, lost = {}, index.COORDINATES
  for i, x in ipairs(view.at) do
    local atom = index.atom(x)
    if atom and atom.kind == "coordinate" then
      inverse[atom.mode + 1] = index.coordinate(i - 1, seen[i])
      lost = lost & ~index.bit(atom.mode)
    end
  end
  return bounds.at(select(2, bounds.using(list, lost)), inverse)
end

---The demand of an array, at the elements that a store or a product writes.
---@param list lunatile.Bounds
---@param write lunatile.Instruction
---@return lunatile.Bounds
local function pushed(list, write)
  if not write.at or not list[1]
    or programs.is_identity(write.at, write.shape, write.array.shape) then
    return list
  end
  for i, x in ipairs(write.at) do
    if index.low(x) < 0 or index.high(x) >= write.array.shape[i] then
      return ALWAYS -- The store's bounds keep it within the array, so none of them may go.
    end
  end
  return bounds.at(list, write.at)
end

---@param program lunatile.Program
---@param narrows boolean? Otherwise all of whatever is not dead is in demand.
---@return table<table, lunatile.Bounds> demands
---@return table<lunatile.Storage, lunatile.Instruction[]> writes Of the block's own arrays.
local function find_demands(program, narrows)
  local demands, writes, owners, roots = {}, {}, {}, {}
  local function survey(owner)
    for _, instruction in ipairs(owner.body) do
      local op, array = instruction.op, instruction.array
      if instruction.body then
        survey(instruction)
      elseif op == "declare" then
        writes[array] = {}
      elseif not instruction.type then
        table.insert(array and writes[programs.memory(array)] or roots, instruction)
      end
      owners[instruction] = not instruction.type and owner ~= program and owner or nil
    end
  end
  survey(program)

  local changed = {} -- Those whose demands are still to be passed on.
  ---@param thing table An instruction or an array.
  ---@param list lunatile.Bounds
  local function need(thing, list)
    local old = demands[thing]
    list = old and bounds.common(old, list) or list
    if old ~= list then
      demands[thing], changed[#changed + 1] = list, thing
    end
  end
  local function need_element(atom) return atom.value and need(atom.value, ALWAYS) end

  for _, root in ipairs(roots) do
    need(root, ALWAYS)
  end
  while changed[1] do
    local thing = table.remove(changed)
    local op, list = thing.op, demands[thing]
    if op and op ~= "map" then
      programs.each_atom(thing, index.ELEMENT, need_element)
      if owners[thing] then
        need(owners[thing], ALWAYS)
      end
    end
    if op == "map" then
      local guard = narrows and thing.operation == "where" and thing[1].op == "holds"
        and thing[1].bounds
      for i = 1, #thing do
        local operand = thing[i]
        need(operand, not operand.shape[1] and ALWAYS
          or i == 2 and guard and bounds.both(list, guard) or list)
      end
    elseif not op then
      for _, write in ipairs(writes[thing]) do
        need(write, write.array.of and ALWAYS or pushed(list, write))
      end
    elseif op == "view" then
      need(thing[1], pulled_back(list, thing, thing[1].shape))
    elseif op == "load" and thing.array.of then
      need(thing.array.of, ALWAYS)
    elseif op == "load" and writes[thing.array] then -- It may see what another pass has written.
      list = select(2, bounds.using(list, index.STEP | index.ELEMENT))
      need(thing.array, pulled_back(list, thing, thing.array.shape))
    elseif op == "store" then
      for _, operand in ipairs(thing) do
        need(operand, narrows and operand.shape[1] and bounds.both(list, thing.bounds) or ALWAYS)
      end
    elseif op == "reduce" or op == "scan" then
      need(thing[1], op == "scan" and select(2, bounds.using(list, index.bit(thing.mode))) or list)
    elseif op == "product" then
      local rank = #thing[1].shape
      local columns = select(2, bounds.using(list, index.bit(rank - 2)))
      local rows = select(2, bounds.using(list, index.bit(rank - 1)))
      columns = columns[1] and bounds.at(columns,
        { [rank] = index.coordinate(rank - 2, thing[2].shape[rank - 1]) }) or columns
      for i, operand in ipairs(thing) do
        need(operand, i % 2 == 1 and rows or columns)
      end
    else
      for _, operand in ipairs(thing) do
        need(operand, ALWAYS)
      end
    end
  end
  return demands, writes
end

---Whether a bool value is true wherever it is observed.
---@param value lunatile.Instruction
---@param demands table<table, lunatile.Bounds>
---@param writes table<lunatile.Storage, lunatile.Instruction[]>
---@param assumed table<table, boolean> Arrays are true by induction over the writes to them.
---@return boolean
local function is_true(value, demands, writes, assumed)
  local op, operation, array = value.op, value.operation, value.array
  if op == "holds" then
    return not bounds.without(value.bounds, demands[value])[1]
  elseif op == "view" or operation == "bit_and" or operation == "bit_or" then
    local first = is_true(value[1], demands, writes, assumed)
    if value[2] and first == (operation == "bit_and") then
      return is_true(value[2], demands, writes, assumed)
    end
    return first
  elseif op == "load" and array.is_hidden and assumed[array] == nil then
    local inner = setmetatable({ [array] = true }, { __index = assumed })
    for _, store in ipairs(writes[array]) do
      if not is_true(store[1], demands, writes, inner) then
        assumed[array] = false
        return false
      end
    end
    assumed[array] = true
  end
  return op == "load" and assumed[array] or false
end

---@param program lunatile.Program
---@param narrows boolean? Whether bounds are pruned too, which takes longer.
---@return table<lunatile.Instruction, integer> uses How many times each value is used.
---@return {bounds: boolean?, gaps: boolean?} left What some product still has.
function M.run(program, narrows)
  local demands, writes = find_demands(program, narrows)
  local uses, assumed, left = {}, {}, {}
  local function count(value) uses[value] = (uses[value] or 0) + 1 end
  local function sweep(owner)
    local body = {}
    for _, instruction in ipairs(owner.body) do
      local op, array = instruction.op, instruction.array
      local demand = demands[op == "declare" and array or instruction]
      if demand then
        if op == "load" and array.is_hidden and is_true(instruction, demands, writes, assumed) then
          instruction.op, instruction.bounds = "holds", ALWAYS
          instruction.array, instruction.at, instruction.outside = nil, nil, nil
        elseif instruction.bounds and op ~= "load" then
          local kept = bounds.without(instruction.bounds, demand)
          instruction.bounds = (op ~= "product" or kept[1]) and kept or nil
          left.bounds = left.bounds or op == "product" and kept[1] ~= nil
        elseif instruction.body then
          sweep(instruction)
        end
        if op == "product" and instruction[3] then
          instruction.gapped = tables.map({ 1, 2 }, function(i)
            return not is_true(instruction[i + 2], demands, writes, assumed) and i
          end)
          left.gaps = true
        end
        programs.each_use(instruction, count)
        body[#body + 1] = instruction
      end
    end
    owner.body = body
  end
  sweep(program)
  return uses, left
end

return M

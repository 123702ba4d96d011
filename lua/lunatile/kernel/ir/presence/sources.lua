---What each store's value is computed from, through elementwise operations and views, and what
---that makes of the array that it writes.
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"
local types = require("lunatile.core").types

local M = {}

---A load, a reduction, a product or the like, as seen from a value that is computed from it.
---@class lunatile.Source
---@field value lunatile.Instruction
---@field at lunatile.Index[]? Its coordinates, if a view lies between.
---@field key string|integer Equal for equal sources.
---@field parts lunatile.Source[]? If it stands for many, so that no value's list is long.

---@class lunatile.StoreOperand
---@field value lunatile.Instruction
---@field at lunatile.Index[]?
---@field array lunatile.Storage? If it is a load of registers or shared memory, that memory.
---@field places lunatile.Index[]? Where in what it reads, for a load or a gather.
---@field combines boolean? Whether it is a reduction or a product.
---@field is_data boolean Whether it varies along every mode of the store.

---@class lunatile.Sources
---@field own lunatile.Source? The old values of the elements, if it updates them.
---@field folds boolean Whether an old value is an operand of the last operation.
---@field has_data boolean Whether some operand is data.
---@field brings_data boolean? The same, but by the rule of lunatile.ArrayUse.
---@field [integer] lunatile.StoreOperand All but those old values.

local FEW, NONE = 16, {}
local INDICES, ELEMENTWISE = tables.set "index holds", tables.set "view cuda map"

---@param source lunatile.Source
---@param at lunatile.Index[]?
---@return lunatile.Source
local function viewed(source, at)
  if not at then
    return source
  end
  at = source.at and index.at(source.at, at) or at
  return { value = source.value, at = at, key = source.value.id .. " " .. index.keys(at),
    parts = source.parts }
end

---@param known table<lunatile.Instruction, lunatile.Source[]>
---@param value lunatile.Instruction
---@return lunatile.Source[]
local function of_value(known, value)
  local op, list, seen = value.op, {}, {}
  local is_gathered = programs.index_uses(value) & index.ELEMENT ~= 0
  if op == "constant" or op == "number" or INDICES[op] and not is_gathered then
    return NONE
  elseif is_gathered or not ELEMENTWISE[op] or value.selects or value.continues then
    return { { value = value, key = value.id } }
  end
  local is_long = false
  for _, operand in ipairs(value) do
    for _, source in ipairs(known[operand]) do
      source = viewed(source, value.at)
      is_long = is_long or index.length(source.at or NONE) > index.LONG
      list[#list + 1], seen[source.key] = not seen[source.key] and source or nil, true
    end
  end
  return (is_long or #list > FEW)
    and { { value = value, key = value.id, parts = not is_long and list or nil } } or list
end

---@param source lunatile.Source
---@return lunatile.Index[]?
local function places_of(source)
  local own = source.value.at
  return own and source.at and index.at(own, source.at) or own or source.at
end

---@param store lunatile.Instruction
---@param source lunatile.Source
---@return boolean # Whether it is a load of the very elements that the store replaces.
local function is_own(store, source)
  local load = source.value
  return load.op == "load" and programs.memory(load.array) == programs.memory(store.array)
    and load.array.type == store.array.type
    and index.keys(places_of(source) or NONE) == index.keys(store.at)
end

---@param known table<lunatile.Instruction, lunatile.Source[]>
---@param store lunatile.Instruction
---@return boolean
local function folds(known, store)
  local function unconverted(value)
    return value.operation == "convert" and unconverted(value[1]) or value
  end
  for _, operand in ipairs(unconverted(store[1])) do
    if unconverted(operand).op == "load" and is_own(store, known[operand][1]) then
      return true
    end
  end
  return false
end

---@param known table<lunatile.Instruction, lunatile.Source[]>
---@param store lunatile.Instruction
---@return lunatile.Sources
local function of_store(known, store)
  local sources = { folds = folds(known, store), has_data = false }
  local waiting, seen = { table.unpack(known[store[1]]) }, {}
  while waiting[1] do
    local source = table.remove(waiting)
    local value, at = source.value, source.at
    if source.parts then
      for _, part in ipairs(tables.map(source.parts, function(x) return viewed(x, at) end)) do
        waiting[#waiting + 1], seen[part.key] = not seen[part.key] and part or nil, true
      end
    elseif is_own(store, source) then
      sources.own = source
    else
      local op, places = value.op, places_of(source)
      local uses = not value.shape[1] and 0 or places and index.uses(places) or -1
      local is_data = not INDICES[op] and not programs.is_broadcast(store.shape, uses)
      sources[#sources + 1] = { value = value, at = at, places = places, is_data = is_data,
        array = op == "load" and not value.array.param and programs.memory(value.array) or nil,
        combines = op == "reduce" or op == "product" or value.continues }
      sources.has_data = sources.has_data or is_data
    end
  end
  return sources
end

---@class lunatile.Survey
---@field stores table<lunatile.Instruction, lunatile.Sources> All but plain stores to arguments.
---@field arrays table<lunatile.Storage, lunatile.ArrayUse> By memory, but for arguments.

---@class lunatile.ArrayUse
---@field writes integer But for its fill.
---@field has_data boolean? Whether it gets more than broadcasts. If not, those are its data.
---@field is_staged boolean? Otherwise it is an accumulator, which gets data only by updates, or
---from other accumulators.
---@field copies lunatile.ArrayUse[] Those that plain writes compute from it.
---@field unit integer? If it is recast, the bits of its narrowest type.

---@param use lunatile.ArrayUse
local function stage(use)
  if not use.is_staged then
    use.is_staged = true
    tables.map(use.copies, stage)
  end
end

---@param arrays table<lunatile.Storage, lunatile.ArrayUse>
---@param use lunatile.ArrayUse Of the array that is written.
---@param sources lunatile.Sources Of a plain write with data.
---@param overhangs table<lunatile.Instruction, lunatile.Bounds>
local function note_copy(arrays, use, sources, overhangs)
  for _, operand in ipairs(sources) do
    local from = not overhangs[operand.value] and arrays[operand.array]
    if from and not from.is_staged and index.uses(operand.places) & index.ELEMENT == 0 then
      table.insert(from.copies, use)
    else
      stage(use)
    end
  end
end

---@param program lunatile.Program
---@param overhangs table<lunatile.Instruction, lunatile.Bounds>
---@return lunatile.Survey
function M.survey(program, overhangs)
  local known, stores, arrays = {}, {}, {}
  programs.walk(program.body, function(it)
    local array = it.array
    if it.op == "declare" then
      arrays[array] = { writes = 0, copies = {} }
    elseif it.op == "store" and (it.atomic or not array.param) then
      stores[it] = of_store(known, it)
    elseif it.type then
      known[it] = of_value(known, it)
    end
    local use = array and arrays[programs.memory(array)]
    if use and array.of then
      use.unit = math.min(use.unit or types[array.of.type].bits, types[array.type].bits)
    end
    if use and programs.writes(it) and not it.fills then
      use.writes = use.writes + 1
      use.has_data = use.has_data or not stores[it] or stores[it].has_data
    end
  end)
  for store, sources in pairs(stores) do
    local use = not store.fills and arrays[programs.memory(store.array)]
    sources.brings_data = use and (sources.has_data or sources[1] ~= nil and not use.has_data)
    if use and sources.brings_data and not (sources.own or store.atomic) then
      note_copy(arrays, use, sources, overhangs)
    end
  end
  return { stores = stores, arrays = arrays }
end

return M

---The slots of a traced function's plan: its arguments, what it captures and its results.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local graph = require "lunatile.plan.fn.graph"
local handles = require "lunatile.kernel.trace.handles"
local operands = require "lunatile.tensor.operands"
local tables = require "lunatile.support.tables"
local through = require "lunatile.algebra.through"
local values = require "lunatile.plan.fn.values"

local M = {}

local NAME = {}

local MOST_DEPTH, MOST_NAME_BYTES = 8, 63

---@class lunatile.Signature
---@field slots lunatile.Slot[]
---@field sources (integer|any[]|false)[] As a choice has them.
---@field storages table<string, lunatile.Memory> By slot.
---@field places table<lunatile.Value, integer> The slot of each argument's stand-in.
---@field objects any[] The constants that a key tells apart only by their addresses.
---@field constants table<string, any> Those in tables, by their paths.
---@field copies table<table, table> What each table that the function is given holds at first.
---@field is_launched boolean Whether it is for a call, which no spec will do for.
local Signature = {}
Signature.__index = Signature

---@param is_launched boolean
---@return lunatile.Signature
function M.new(is_launched)
  return setmetatable({ slots = {}, sources = {}, storages = {}, places = {}, objects = {},
    constants = {}, copies = {}, is_launched = is_launched }, Signature)
end

---@param value any
---@return boolean
local function is_plain(value) return type(value) == "table" and not core.metatable(value) end

M.is_plain, M.MOST_DEPTH = is_plain, MOST_DEPTH

---@param map table
---@return any[] keys The integers in order, and then the others.
local function keys_of(map)
  local keys = args.sorted_keys(map)
  local numbers = tables.map(keys, function(key) return math.type(key) and key end)
  table.sort(numbers)
  for _, key in ipairs(keys) do
    if not math.type(key) then
      numbers[#numbers + 1] = key
    end
  end
  return numbers
end

---@param name string
---@param source any
---@param slot table
---@param storage lunatile.Memory?
function Signature:add(name, source, slot, storage)
  if self.is_launched and (#name > MOST_NAME_BYTES or self.storages[name]) then -- None is needed.
    name = ("%s~%d"):format(name:sub(1, MOST_NAME_BYTES - 8), #self.slots)
  elseif #name > MOST_NAME_BYTES or self.storages[name] then
    args.fail("the path %s cannot name a slot: it must be unlike the others, and at most %d bytes",
      name, MOST_NAME_BYTES)
  end
  slot.name, self.storages[name] = name, storage or {}
  self.slots[#self.slots + 1], self.sources[#self.slots + 1] = slot, source
end

---@param name string
---@param source any
---@param value lunatile.Value
---@param access "read"|"write"
function Signature:add_tensor(name, source, value, access)
  local storage = value.array.storage
  local slot = { type = value.type, layout = value.layout, align = storage.align, access = access }
  self:add(name, source, slot, storage)
  storage.slot = slot.name
end

---What the function is given for an argument.
---@param given any
---@param name string
---@param path any[] Its position, and then the keys that lead to it.
---@return any
function Signature:argument(given, name, path)
  local source = path[2] and path or path[1]
  local value
  if args.is_operand(given) then
    local spec = operands.spec_of(given, name)
    if self.is_launched or args.class(given) == "Tensor" then
      args.tensor(given, name)
      graph.claim_device(given:device(), name)
    end
    value = graph.new(spec:type(), spec:layout(), spec:align(), name)
    self:add_tensor(name, source, value, "read")
  elseif math.type(given) == "float" or math.type(given) and not path[2] then
    local slot = { type = math.type(given) == "float" and "f64" or "i64" }
    self:add(name, source, slot)
    value = graph.number({ op = "number", number = slot }, slot.type)
  elseif is_plain(given) then
    if #path > MOST_DEPTH then
      args.fail("%s: an argument may nest at most %d tables deep", name, MOST_DEPTH)
    end
    local copy = {}
    for _, key in ipairs(keys_of(given)) do
      copy[key] = self:argument(given[key], ("%s.%s"):format(name, key), args.joined(path, { key }))
      self:constant(key)
    end
    self.copies[copy] = tables.merged(copy, { [NAME] = name })
    return copy
  else
    self.constants[name] = given
    self:constant(given)
    return given
  end
  self.places[value], value.serial = #self.slots, name
  return handles.wrap(value)
end

---@param given any
function Signature:constant(given)
  if is_plain(given) then
    for _, item in pairs(given) do
      self:constant(not is_plain(item) and item)
    end
  elseif type(given) == "table" or type(given) == "function" or type(given) == "userdata" then
    table.insert(self.objects, given)
  end
end

---Whether a value has each element of a computed storage once, so that it can be the result.
---@param value lunatile.Value
---@return boolean
local function is_whole(value)
  local storage = value.array.storage
  return not storage.slot and value.offset == 0 and value.type == storage.type
    and through.is_plain(value.layout) and value.layout:size() == storage.layout:size()
    and (value.layout:size() == 0 or dynamic_layout.highest(value.layout):is_contiguous() == true)
end

---Gives each tensor among the results a slot. An argument that is written is returned as it is.
---@param results table What the function returned, with `n`.
---@param prefix string
---@return integer[]|function results As a choice has them.
function Signature:results(results, prefix)
  local marks, fresh, are_plain = {}, {}, true
  local function visit(given, name, depth)
    if args.class(given) == "Tile" or args.class(given) == "Tensor" then
      local value = graph.read(handles.unwrap(given), "a result")
      local mark = {}
      marks[mark] = self.places[value] and not value.weak and value.array.storage.is_mutated
        and self.places[value] or false
      fresh[#fresh + 1] = not marks[mark] and { value, name, mark } or nil
      return mark
    end
    are_plain = false
    if not is_plain(given) then
      return given
    elseif depth == MOST_DEPTH then
      args.fail("a result may nest at most %d tables deep", MOST_DEPTH)
    end
    local copy = {}
    self.copies[given] = nil
    for _, key in ipairs(keys_of(given)) do
      copy[key] = visit(given[key], ("%s.%s"):format(name, key), depth + 1)
    end
    return copy
  end
  local template = {}
  for i = 1, results.n do
    template[i] = visit(results[i], results.n > 1 and ("%s.%d"):format(prefix, i) or prefix, 0)
  end
  for copy, first in pairs(self.copies) do
    for key, item in pairs(copy) do
      local value = handles.tile_of(item)
      if value and not value.weak and not rawequal(item, first[key]) then
        args.fail("the function assigns a tensor to %s.%s, which its caller would not see: write "
          .. "into the tensor with lt.copy, or return the table", first[NAME], key)
      end
    end
  end
  for _, result in ipairs(fresh) do
    local value, name, mark = table.unpack(result)
    value = values.tensor(value)
    value = is_whole(value) and value or graph.converted(value, value.type)
    value.array.storage.is_result = true
    self:add_tensor(fresh[2] and name or prefix, false, value, "write")
    marks[mark] = #self.slots
  end
  if are_plain then
    return tables.map(template, function(mark) return marks[mark] end)
  end
  local function filled(part, slots)
    if marks[part] or not is_plain(part) then
      return marks[part] and slots[marks[part]] or part
    end
    local copy = {}
    for key, item in pairs(part) do
      copy[key] = filled(item, slots)
    end
    return copy
  end
  return function(slots) return table.unpack(filled(template, slots), 1, results.n) end
end

---Adds the slots of the tensors that the function captures, and marks all that it writes.
---@param own lunatile.Dataflow
---@return table<string, lunatile.Tensor> captured By slot.
function Signature:finish(own)
  local captured = {}
  for _, tensor in ipairs(own.captured) do
    local value = own.captured[tensor]
    captured[value.array.storage.slot] = tensor
    self:add_tensor(value.array.storage.slot, nil, value, "read")
  end
  for _, slot in ipairs(self.slots) do
    slot.access = self.storages[slot.name].is_mutated and "write" or slot.access
  end
  return captured
end

return M

---A formula's terms as tiles, in a kernel that is being traced, at one place of its axes.
---
---Loads give zeros past the ends of the axes, so every element exists. Only what could tell, a
---reduction or an index, is masked.
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local range_of = require("lunatile.kernel.trace.tile").range
local tables = require "lunatile.support.tables"
local vocabulary = require "lunatile.kernel.trace.vocabulary"

local lt = vocabulary.language

---@class lunatile.FusedBlock
---@field formula lunatile.Formula
---@field tile integer[]
---@field arrays table<table, any> The kernel's argument for each operand and number.
---@field at any[] Which tile it is along each axis. The first is a traced value.
---@field known table<lunatile.Term, any> The values so far.
---@field first lunatile.Term? As in lunatile.FusedTiling, like `pipeline`.
---@field pipeline table?
---@field computers table<string, fun(block: lunatile.FusedBlock, term: lunatile.Term, ...): any>
---@field zero any A traced i64.
---@field all any[] The entries of a slice that drops the mode after the axes.
---@field carries table<lunatile.Term, any>? For each scan, the sum of the tiles before.
local Block = {}
Block.__index = Block

---What Lua writes as an operator.
local OPERATORS = {}
for event, operation in pairs(vocabulary.OPERATORS) do
  OPERATORS[operation] = core.traced(event, function() vocabulary.refuse(event) end)
end

---@param fields table
---@return lunatile.FusedBlock
function Block.new(fields) return setmetatable(fields, Block) end

---The same at another place. It starts with what is known here, and adds nothing to that.
---@param at any[]
---@return lunatile.FusedBlock
function Block:moved(at)
  return Block.new(tables.merged(self, { at = at,
    known = setmetatable({}, { __index = self.known }) }))
end

---@param has fun(axis: integer): any
---@return integer[] shape The tile's, but 1 along the other axes.
function Block:shape(has)
  local shape = {}
  for axis, size in ipairs(self.tile) do
    shape[axis] = has(axis) and size or 1
  end
  return shape
end

---The part of an operand that is here, with any further mode whole.
---@param operand lunatile.FusedOperand
---@param options table?
---@return any
function Block:view(operand, options)
  local tile, at = {}, {}
  for axis, size in ipairs(self.tile) do
    -- A product's tile overhangs an axis of size 1, and so must what it is stored to.
    local varies = formulas.varies(operand.layout, axis)
      or not options and rawequal(self.formula.sizes[axis], 1)
    tile[axis] = varies and not (operand.per_tile and self.formula.reduced[axis]) and size or 1
    at[axis] = varies and self.at[axis] or 0
  end
  return self.arrays[operand]:local_tile(tile, at, options)
end

---Each element's place along an axis.
---@param axis integer
---@return any
function Block:places(axis)
  local shape = self:shape(function(own) return own == axis end)
  local first = (self.zero + self.at[axis]) * shape[axis]
  return self.zero:broadcast(shape):coordinates(axis - 1) + first
end

---A value, with another in its place past the ends of some axes.
---@param value any
---@param other number
---@param has fun(axis: integer): any
---@return any
function Block:masked(value, other, has)
  for axis, size in ipairs(self.formula.sizes) do
    if has(axis) and extent.divisor(size) % self.tile[axis] ~= 0 then
      value = lt.where(self:places(axis):less(size), value, other)
    end
  end
  return value
end

---What a reduction starts from.
---@param term lunatile.Term
---@return number
function Block.identity(term)
  local operation, type = term.operation or "add", term.computed
  if operation == "add" then
    return 0
  elseif core.types[type].kind == "float" then
    return operation:find "max" and -math.huge or math.huge
  end
  local least, most = range_of(type)
  return operation:find "max" and least or type == "u64" and -1 or most
end

---The operand of a reduction or a scan, over the whole of the reduced axes.
---@param term lunatile.Term
---@return any
function Block:summand(term)
  local reduced = self.formula.reduced
  local value = self:tiled(term[1], term.computed)
  local shape = value:shape()
  for axis in pairs(reduced) do
    shape[axis] = self.tile[axis]
  end
  lt.place(term.place)
  return self:masked(value, Block.identity(term), function(axis) return reduced[axis] end)
    :broadcast(shape)
end

---A term's value in a type, with a mode for each axis.
---@param term lunatile.Term
---@param type string?
---@return any
function Block:tiled(term, type)
  local value = self:value(term)
  if term.op == "constant" then
    value = lt.registers(type or "i64", {}, { fill = value })
  end
  value = type and value:to(type) or value
  return value:shape()[1] and value or value:broadcast(self:shape(function() end))
end

---@return integer[] modes The reduced axes, from 0.
function Block:modes()
  local modes = {}
  for axis in ipairs(self.tile) do
    modes[#modes + 1] = self.formula.reduced[axis] and axis - 1 or nil
  end
  return modes
end

---@param value any
---@param term lunatile.Term A reduction or a scan.
---@return any value In the term's type, but a narrow float is not rounded.
function Block.typed(value, term)
  return core.types[term.type].kind == "float" and value or value:to(term.type)
end

local REDUCTIONS = { add = "sum", maximum = "max", minimum = "min" }
local KEEP = { keep = true }

---@param value any
---@param operation string
---@return any
function Block:reduced(value, operation)
  return lt[REDUCTIONS[operation] or operation](value, self:modes(), KEEP)
end

---@param value any With a mode for each axis.
---@return any value With one more.
local function lengthened(value)
  local shape = value:shape()
  shape[#shape + 1] = 1
  return value:reshape(shape)
end

---@type table<string, fun(block: lunatile.FusedBlock, term: lunatile.Term, ...: any): any>
local COMPUTE = {}

function COMPUTE.constant(_, term) return term.value end

function COMPUTE.number(block, term) return block.arrays[term.number] end

function COMPUTE.map(_, term, ...) return (OPERATORS[term.operation] or lt[term.operation])(...) end

function COMPUTE.to(block, term) return block:tiled(term[1], term.type) end

function COMPUTE.load(block, term)
  local view = block:view(term.operand, { outside = 0, offset = term.offset })
  if not term[1] then
    return view:to(term.operand.type)
  end
  local indices = block:tiled(term[1])
  local shape = indices:shape()
  indices = block:masked(indices, 0, function(axis) return shape[axis] > 1 end)
  return view:gather_along(-1, lengthened(indices), { outside = term.outside })
    :to(term.operand.type):slice(table.unpack(block.all))
end

function COMPUTE.coordinates(block, term)
  local total = block.zero + term.offset
  for axis in ipairs(block.tile) do
    local place, sizes, strides = block:places(axis), term.layout:mode(axis - 1):leaves()
    for leaf, size in ipairs(sizes) do
      total = size == 1 and total
        or total + (sizes[leaf + 1] and place % size or place) * strides[leaf]
      place = sizes[leaf + 1] and place // size
    end
  end
  return total:to(term.type)
end

---How many elements of the reduced axes are in this tile.
function COMPUTE.count(block)
  local count = block.zero + 1
  for axis in pairs(block.formula.reduced) do
    local length = block.tile[axis]
    count = count
      * lt.minimum(block.formula.sizes[axis] - (block.zero + block.at[axis]) * length, length)
  end
  return count
end

---A place is counted from the start of the axis, whichever tile this is.
function COMPUTE.reduce(block, term)
  local result = block:reduced(block:summand(term), term.operation)
  if term.operation:find "^arg" then
    local axis = next(block.formula.reduced)
    result = result + ((block.zero + block.at[axis]) * block.tile[axis]):to(term.type)
  end
  return Block.typed(result, term)
end

---Term 2, if there is one, is the sum of the tiles before.
function COMPUTE.scan(block, term, _, before)
  local summand, carry = block:summand(term), block.carries and block.carries[term]
  local sums = summand:cumsum(block:modes()[1])
  if carry then
    sums = sums + carry
    lt.copy(carry, carry + block:reduced(summand, "add"))
  end
  return Block.typed(before ~= nil and sums + before or sums, term)
end

---@param term lunatile.Term
---@return any
function Block:value(term)
  if self.known[term] == nil then
    local operands = {}
    for i, used in ipairs(term) do
      operands[i] = self:value(used)
    end
    if term.place then
      lt.place(term.place)
    end
    self.known[term] =
      (self.computers[term.op] or COMPUTE[term.op])(self, term, table.unpack(operands))
  end
  return self.known[term]
end

---Makes all the stores. Their values are all computed first.
---@param stores lunatile.Term[]
function Block:store(stores)
  for _, store in ipairs(stores) do
    self:value(store[1])
  end
  for _, store in ipairs(stores) do
    local view = self:view(store.operand)
    lt.place(store.place)
    if store[2] then -- Past the ends of the axes the indices are absent, and so write nothing.
      local index = store[2]
      local indices = index.op == "load" and self:view(index.operand) or self:tiled(index)
      local values = self:tiled(store[1], store.operand.type)
      lt.scatter(view, -1, lengthened(indices), lengthened(values),
        { atomic = store.atomic, outside = store.outside })
    else
      lt.copy(view, self:value(store[1]))
    end
  end
end

return Block

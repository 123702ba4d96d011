---Appends instructions to a body, each at the line of the script that a pass has come to.
---
---Among the bounds given to a builder may be masks. A mask is `element - 1` of a bool tile, so it
---holds where that is true, and it composes with views as any bound does. No program keeps one.
local bounds = require "lunatile.kernel.ir.bounds"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"

local M = {}

---@class lunatile.Builder
---@field program lunatile.Program
---@field body lunatile.Instruction[]
---@field like lunatile.Instruction Whose line the new instructions take.
---@field depth integer How many bodies are around `body`.
---@field depths table<lunatile.Instruction, integer> The depth at which each was appended.
local Builder = {}
Builder.__index = Builder

local SCALAR = {}

---@param program lunatile.Program
---@return lunatile.Builder
function M.new(program)
  return setmetatable({ program = program, depth = -1, depths = {} }, Builder)
end

---Gives a loop, a `when` or a program the body that `fill` appends.
---@param owner {body: lunatile.Instruction[]}
---@param fill fun()
function Builder:within(owner, fill)
  local outer, like = self.body, self.like
  self.body, self.depth = {}, self.depth + 1
  fill()
  owner.body, self.body, self.like, self.depth = self.body, outer, like, self.depth - 1
end

---Replaces a body by what `visit` appends for each of its instructions.
---@param owner {body: lunatile.Instruction[]}
---@param visit fun(instruction: lunatile.Instruction)
function Builder:rewrite(owner, visit)
  self:within(owner, function()
    for _, instruction in ipairs(owner.body) do
      self.like = instruction
      visit(instruction)
    end
  end)
end

---@param instruction lunatile.Instruction
---@return lunatile.Instruction instruction
function Builder:keep(instruction)
  self.body[#self.body + 1], self.depths[instruction] = instruction, self.depth
  return instruction
end

---@param fields table
---@return lunatile.Instruction instruction It is in no body yet.
function Builder:make(fields) return programs.new(self.program, fields, self.like) end

---@param fields table
---@return lunatile.Instruction
function Builder:add(fields) return self:keep(programs.new(self.program, fields, self.like)) end

---Whether bounds mean the same at a lower depth: they use no step or value of a deeper body.
---@param list lunatile.Bounds
---@param depth integer
---@return boolean
function Builder:is_visible(list, depth)
  return index.uses(list) & (index.STEP | index.ELEMENT) == 0
    or not index.find_in(list, function(atom)
      return atom.loop and self.depths[atom.loop] >= depth
        or atom.value and self.depths[atom.value] > depth
    end)
end

---@param type string
---@param value number|boolean
---@return lunatile.Instruction
function Builder:constant(type, value)
  if type == "bool" then
    value = value and value ~= 0
  end
  return self:add { op = "constant", type = type, shape = SCALAR, value = value }
end

---@param operation string
---@param type string
---@param ... lunatile.Instruction
---@return lunatile.Instruction
function Builder:map(operation, type, ...)
  local fields = { op = "map", operation = operation, type = type, shape = SCALAR, ... }
  for _, operand in ipairs { ... } do
    fields.shape = operand.shape[1] and operand.shape or fields.shape
  end
  return self:add(fields)
end

---@param value lunatile.Instruction
---@param type string
---@return lunatile.Instruction
function Builder:convert(value, type)
  return value.type == type and value or self:map("convert", type, value)
end

---@param value lunatile.Instruction
---@param shape integer[]
---@param at lunatile.Index[]
---@return lunatile.Instruction
function Builder:view(value, shape, at)
  return programs.is_identity(at, shape, value.shape) and value
    or self:add { value, op = "view", type = value.type, shape = shape, at = at }
end

---@param value lunatile.Instruction A scalar, or of size 1 wherever it differs from `shape`.
---@param shape integer[]
---@return lunatile.Instruction
function Builder:broadcast(value, shape)
  return self:view(value, shape, index.coordinates(value.shape))
end

---@param operation string
---@param value lunatile.Instruction
---@param modes integer[]
---@return lunatile.Instruction
function Builder:reduce(operation, value, modes)
  local shape = { table.unpack(value.shape) }
  for _, mode in ipairs(modes) do
    shape[mode + 1] = 1
  end
  return self:add { value, op = "reduce", operation = operation, type = value.type, shape = shape,
    modes = modes }
end

---@param array lunatile.Storage
---@return lunatile.Instruction
function Builder:load_whole(array)
  return self:add { op = "load", type = array.type, shape = array.shape, array = array,
    at = index.coordinates(array.shape), bounds = bounds.ALWAYS, outside = 0 }
end

---@param array lunatile.Storage
---@param value lunatile.Instruction
function Builder:store_whole(array, value)
  self:add { value, op = "store", array = array, shape = array.shape,
    at = index.coordinates(array.shape), bounds = bounds.ALWAYS }
end

---@param tile lunatile.Instruction Of bool.
---@param enough lunatile.Bounds? It is true wherever these hold, and maybe elsewhere.
---@return lunatile.Bounds mask
function M.mask(tile, enough)
  tile.enough = enough or tile.enough
  return { index.element(tile, index.coordinates(tile.shape), 0, 1) - 1 }
end

---Whether a bound is a mask that is true wherever the known bounds hold.
---@param bound lunatile.Index
---@param known lunatile.Bounds
---@return boolean
function M.is_ensured(bound, known)
  local atom = M.is_mask(bound) and bound.atoms[1]
  return atom and atom.value.enough
    and not bounds.without(bounds.at(atom.value.enough, atom), known)[1] or false
end

---@param bound lunatile.Index
---@return boolean
function M.is_mask(bound)
  local value = type(bound) == "table" and bound.atoms[1].value
  return value and value.type == "bool" or false
end

---The shape, with the size 1 along each mode whose coordinate is not used.
---@param shape integer[]
---@param uses integer As index.uses gives.
---@return integer[]
function M.narrowed(shape, uses)
  local sizes = {}
  for i, size in ipairs(shape) do
    sizes[i] = uses & index.bit(i - 1) ~= 0 and size or 1
  end
  return sizes
end

---A bool tile: where the bounds and masks all hold.
---@param shape integer[]
---@param list lunatile.Bounds
---@param also lunatile.Instruction? A bool tile that must be true too.
---@return lunatile.Instruction
function Builder:holds(shape, list, also)
  local masks, plain = bounds.split(list, M.is_mask)
  local all = also
  if plain[1] or not masks[1] and not also then
    local tile = self:add { op = "holds", type = "bool", shape = shape, bounds = plain }
    all = also and self:map("bit_and", "bool", tile, also) or tile
  end
  for _, mask in ipairs(masks) do
    local atom = mask.atoms[1]
    local tile = self:view(atom.value, shape, { table.unpack(atom) })
    all = all and self:map("bit_and", "bool", all, tile) or tile
  end
  return all --[[@as lunatile.Instruction]]
end

---A value where the bounds and masks hold, and a number elsewhere.
---@param list lunatile.Bounds
---@param value lunatile.Instruction
---@param otherwise number|boolean
---@return lunatile.Instruction
function Builder:masked(list, value, otherwise)
  return not list[1] and value or self:map("where", value.type, self:holds(value.shape, list),
    value, self:constant(value.type, otherwise))
end

---Turns an instruction into another name for a value, so that its users need not change.
---@param instruction lunatile.Instruction
---@param value lunatile.Instruction Of its type and shape.
function Builder:rename(instruction, value)
  instruction.op, instruction.at = "view", index.coordinates(value.shape)
  table.move({ value }, 1, #instruction, 1, instruction)
  instruction.operation, instruction.modes = nil, nil
  self:keep(instruction)
end

return M

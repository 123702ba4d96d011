---Finds the operands in registers that wgmma may read where they are.
---
---ptxas 13.0 can give the registers of one such operand to another while the first is still wanted,
---as it is by a loop's next pass. Compilers also lift out of a loop whatever does not change. So an
---operand is copied just before its product, unless this pass has newly computed all of it, and no
---loop or other such product has come between.
local bounds = require "lunatile.kernel.ir.bounds"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"

local M = {}

---Whether a bound may leave out whole registers, which are then constants.
---@param bound lunatile.Index
---@return boolean
local function is_padding(bound) return bounds.uses(bound) & ~index.COORDINATES == 0 end

---@param it lunatile.Instruction
---@param loop lunatile.Instruction? The nearest around it.
---@param new table<lunatile.Instruction, boolean>
---@return boolean
local function is_new(it, loop, new)
  if it.operation == "where" then
    return new[it[1]] or new[it[2]] and new[it[3]]
  elseif it.bounds and bounds.split(it.bounds, is_padding)[1] then
    return false
  end
  local found = it.way ~= nil
  programs.each_use(it, function(value) found = found or new[value] end)
  programs.each_atom(it, index.STEP, function(atom)
    found = found or loop ~= nil and atom.loop == loop
  end)
  return found
end

---Sets `is_new` in each product's `held`.
---@param owner lunatile.Instruction|lunatile.Program
---@param loop lunatile.Instruction?
function M.mark(owner, loop)
  local new = {}
  for _, it in ipairs(owner.body) do
    if it.body then
      M.mark(it, it.op == "loop" and it or loop)
      new = {}
    elseif it.held then
      it.held.is_new, new = new[it[1]], {}
    end
    new[it] = it.type and is_new(it, loop, new)
  end
end

return M

---Programs: what one block does, as instructions on tiles. A trace makes one, passes rewrite it,
---and then src/ir/ evaluates it or kernel/gpu/ lays it out over threads.
---
---An instruction that has a `type` is a value: a tile that never changes, seen by the instructions
---after it in its own body and in the bodies within that. Its operands are its list. Types are
---strict: an operation takes operands of one type, and computes in bool, an integer of 8 bits or
---more, f32, f64, c64 or c128. Any other type is only loaded, viewed, stored, converted or
---multiplied by `product`.
---
---A bound is an index that must not be negative.
---
---  constant  The scalar `value`.
---  number    The scalar that a launch gives `param`.
---  index     An i32 or i64 tile of `index`, which its type holds.
---  holds     A bool tile: whether all of `bounds` hold.
---  map       The `operation` of src/ir/operations.c on each element. An operand has the result's
---            shape, or is a scalar. In a trace, a `where` that `selects` is present where what it
---            chooses is, and an add that `continues` a product is present where either operand is.
---  view      Operand 1 at the coordinates `at`, which are always within it.
---  load      `array` at the coordinates `at`. Where one of `bounds` fails nothing is read, and the
---            element is the number `outside`. In a trace, one with no `outside` is then absent,
---            as it is where one of those bounds that are also listed in `absent` fails.
---  store     Writes operand 1, which has the array's type, to `array` at `at`, wherever `bounds`
---            hold and operand 2, if there is one, is true. It has a `shape`, and no `type`. With
---            `atomic`, the name of an operation, it combines the two instead.
---  reduce    Combines operand 1 along `modes` by `operation`: add, maximum or minimum. Those modes
---            stay, with size 1. The order is not fixed, but is the same on every run. Only in a
---            trace, `mean`, `argmax` and `argmin` are operations too.
---  scan      The running sums of operand 1 along `mode`.
---  product   (m, k) times (n, k) gives (m, n), summed in `type`; or the same with a batch as mode
---            0. With `array` it has no `type`, and adds to the whole of those registers instead.
---            `by` is a tiled MMA that the script asked for. The operands have one type, or are
---            an i8 and a u8.
---  declare   The start of the life of a block's `array`. Its elements are stored before any load.
---  loop      Runs `body` `count` times, or not at all if that is not positive. See index.step.
---  when      Runs `body` if the bool scalar operand 1 is true.
---  check     If an element of the bool operand 1 is false, the next synchronisation raises
---            `message`, after the file and line. The block goes on. In a trace, `covers` are
---            bounds that fail only if it does.
---  print     Prints its operands, after `label`. If it is `masked`, the last operand is not
---            printed, but is a bool tile that says which elements are.
---  cuda      The CUDA `expression` of each element, in which $1, $2... are the operands.
---            `definitions` precede the kernel. Only the GPU runs it.
local index = require "lunatile.kernel.ir.index"

local M = {}

---@class lunatile.Storage
---@field id integer
---@field name string An identifier, unique in the program.
---@field space "global"|"shared"|"registers"
---@field type string
---@field shape lunatile.Size[] Only a global array's may be over extents.
---@field layout lunatile.SizedLayout? In memory; for registers, from (thread, value) to an index.
---@field param lunatile.ProgramParam? Of a global array. Arrays that are recast share one.
---@field align integer? Of a global array's offset 0, in bytes.
---@field [string] any

---@class lunatile.ProgramParam
---@field name string Of its slot.
---@field type string
---@field layout lunatile.SizedLayout? A number has none.
---@field align integer?
---@field access "read"|"write"|nil
---@field same_as string? A param whose very same view this one may be given.
---@field buffer lunatile.ListedBuffer? On a GPU, if anything may write it.
---@field twins lunatile.ProgramParam[]? Each that it may be the very same view as, and back.

---Each has only the fields that its `op` needs.
---@class lunatile.Instruction
---@field op string
---@field id integer Unique in the program.
---@field file string The script's.
---@field line integer
---@field type string
---@field shape integer[] Empty for a scalar.
---@field array lunatile.Storage
---@field at lunatile.Index[] For each mode of what is seen, over this instruction's coordinates.
---@field bounds lunatile.Index[]
---@field index lunatile.Index
---@field count lunatile.Index
---@field body lunatile.Instruction[]
---@field stages integer? Of a loop: how many passes' loads may be under way at once.
---@field overlap boolean? Of a loop: whether arithmetic is to run beside its products.
---@field by any? Of a store or a product: the tiled copy or MMA that the script asked for.
---@field [integer] lunatile.Instruction
---@field [string] any

---@class lunatile.Program
---@field name string
---@field file string
---@field line integer
---@field params lunatile.ProgramParam[]
---@field grid lunatile.Size[] Empty for a single block.
---@field order lunatile.Layout? From a place in the grid to its block's number, if the script says.
---@field threads integer? If the script says.
---@field cluster integer? How many blocks share each tile, if the script says.
---@field instructions "sm_80"? The only instructions to use, if the script says.
---@field programmatic boolean? Whether the script asks for programmatic dependent launch.
---@field body lunatile.Instruction[]
---@field last_id integer

---Gives an instruction or an array its id, and the place in the script that another has.
---@param program lunatile.Program
---@param fields table
---@param like {file: string, line: integer}
---@return any fields
function M.new(program, fields, like)
  program.last_id = program.last_id + 1
  fields.id, fields.file, fields.line = program.last_id, like.file, like.line
  return fields
end

---Raises an error at an instruction's line of the script.
---@param place {file: string, line: integer}
---@param format string
---@param ... any
function M.fail(place, format, ...)
  error(("%s:%d: %s"):format(place.file, place.line, format:format(...)), 0)
end

---Visits each instruction in order, a loop before its body.
---@param body lunatile.Instruction[]
---@param visit fun(instruction: lunatile.Instruction)
function M.walk(body, visit)
  for _, instruction in ipairs(body) do
    visit(instruction)
    if instruction.body then
      M.walk(instruction.body, visit)
    end
  end
end

---What an instruction's indices depend on. See index.uses.
---@param instruction lunatile.Instruction
---@return integer
function M.index_uses(instruction)
  local at, bounds, x = instruction.at, instruction.bounds, instruction.index or instruction.count
  return (at and index.uses(at) or 0) | (bounds and index.uses(bounds) or 0)
    | (type(x) == "table" and x.uses or 0)
end

---Visits each atom of an instruction's indices, at any depth, if they use any of `kinds`.
---@param instruction lunatile.Instruction
---@param kinds integer As index.uses gives.
---@param visit fun(atom: lunatile.IndexAtom)
function M.each_atom(instruction, kinds, visit)
  if M.index_uses(instruction) & kinds ~= 0 then
    local function passes(atom) visit(atom) end
    index.find_in(instruction.at or {}, passes)
    index.find_in(instruction.bounds or {}, passes)
    index.find(instruction.index or instruction.count or 0, passes)
  end
end

---Visits each value that an instruction uses: its operands, and then those in its indices.
---@param instruction lunatile.Instruction
---@param visit fun(value: lunatile.Instruction)
function M.each_use(instruction, visit)
  for i = 1, #instruction do
    visit(instruction[i])
  end
  if M.index_uses(instruction) & index.ELEMENT ~= 0 then
    M.each_atom(instruction, index.ELEMENT, function(atom)
      if atom.value then
        visit(atom.value)
      end
    end)
  end
end

---What holds an array's bytes. Arrays that are recast from one another share it.
---@param array lunatile.Storage
---@return lunatile.Storage|lunatile.ProgramParam
function M.memory(array) return array.param or array.of or array end

---Whether an instruction changes its `array`.
---@param instruction lunatile.Instruction
---@return boolean
function M.writes(instruction)
  return instruction.op == "store" or instruction.op == "product" and instruction.array ~= nil
end

---Whether coordinates over `shape` are each element of a tile of the shape `seen`, in its place.
---@param at lunatile.Index[]
---@param shape integer[]
---@param seen lunatile.Size[]
---@return boolean
function M.is_identity(at, shape, seen)
  if #shape ~= #seen then
    return false
  end
  for i, size in ipairs(shape) do
    local atom = index.atom(at[i])
    if size ~= seen[i] or not (size == 1 and at[i] == 0
      or atom and atom.kind == "coordinate" and atom.mode == i - 1) then
      return false
    end
  end
  return true
end

---Whether a store replaces every element of its array, each from the same place in its value.
---@param store lunatile.Instruction
---@return boolean
function M.is_whole(store)
  return not (store.atomic or store[2] or store.bounds and store.bounds[1] or store.array.of)
    and M.is_identity(store.at, store.shape, store.array.shape)
end

---Whether a tile has a mode along which indices that use these coordinates do not change.
---@param shape integer[]
---@param uses integer As index.uses gives.
---@return boolean
function M.is_broadcast(shape, uses)
  for i, size in ipairs(shape) do
    if size > 1 and uses & index.bit(i - 1) == 0 then
      return true
    end
  end
  return false
end

---@param shape integer[]
---@return integer
function M.size(shape)
  local size = 1
  for _, extent in ipairs(shape) do
    size = size * extent
  end
  return size
end

---The offset of each element that a load or a store reaches in a global array.
---@param access lunatile.Instruction
---@return lunatile.Index
function M.offset(access)
  return index.apply(access.array.layout, access.at)
end

return M

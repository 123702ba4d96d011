---The trace that is under way: its program, the body that is being filled, and the script's line.
local args = require "lunatile.support.args"
local program = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

---The kernel, one pass of a loop, or the function of a `when`.
---@class lunatile.TraceScope
---@field body lunatile.Instruction[]
---@field trace lunatile.Trace
---@field parent lunatile.TraceScope?
---@field owner lunatile.Instruction? The loop or the `when`.
---@field depth integer
---@field is_closed boolean? The values that were made in it may no longer be used.
---@field never_runs boolean? So an index that is out of range is no error.
---@field is_repeat boolean? It is, or is within, the second tracing of a loop's body.

---@class lunatile.Trace
---@field program lunatile.Program
---@field kernel function
---@field listener function
---@field scope lunatile.TraceScope
---@field file string Of the call that is being recorded, as is `line`.
---@field line integer
---@field names table<string, true> Of its arrays.
---@field awaited table[] The results that must be used, each with its place and `complaint`.
---@field place {file: string, line: integer}? If there is one, it stands for those two.
---@field cpu boolean?
---@field has_grid boolean?
---@field failure string? Why it cannot be finished.

---Each call from the script sets this, so it is never that of a trace which has failed.
---@type lunatile.Trace
M.trace = nil

local MOST_INSTRUCTIONS, MOST_DEPTH = 100000, 16

---Gives an instruction or an array its id and the script's line.
---@generic T: table
---@param fields T
---@return T fields
function M.new(fields)
  local trace = M.trace
  if trace.program.last_id >= MOST_INSTRUCTIONS then
    args.fail("a kernel may have at most %d instructions: Lua's own loops are unrolled, and "
      .. "lt.steps makes one on the device", MOST_INSTRUCTIONS)
  end
  return program.new(trace.program, fields, trace)
end

---@param fields table
---@return lunatile.Instruction
function M.emit(fields)
  local body = M.trace.scope.body
  body[#body + 1] = M.new(fields)
  return fields
end

---@param operation string
---@param type string
---@param shape integer[]
---@param ... lunatile.Instruction
---@return lunatile.Instruction
function M.map(operation, type, shape, ...)
  return M.emit { op = "map", operation = operation, type = type, shape = shape, ... }
end

---@param type string
---@param value boolean|lunatile.Scalar
---@return lunatile.Instruction
function M.constant(type, value)
  return M.emit { op = "constant", type = type, shape = {}, value = value }
end

---@param value lunatile.Instruction
---@param type string
---@return lunatile.Instruction
function M.convert(value, type)
  return value.type == type and value or M.map("convert", type, value.shape, value)
end

---@param condition lunatile.Instruction
---@param message string
---@param place {file: string, line: integer}?
---@return lunatile.Instruction
function M.check(condition, message, place)
  place = place or M.trace
  local check = M.emit { condition, op = "check", message = message }
  check.file, check.line = place.file, place.line
  return check
end

---@param owner lunatile.Instruction
---@param never_runs boolean
---@param is_repeat boolean?
---@return lunatile.TraceScope
function M.open(owner, never_runs, is_repeat)
  local parent = M.trace.scope
  if parent.depth == MOST_DEPTH then
    args.fail("device loops and lt.when may be nested at most %d deep", MOST_DEPTH)
  end
  M.trace.scope = {
    body = {}, trace = M.trace, parent = parent, owner = owner, depth = parent.depth + 1,
    never_runs = never_runs or parent.never_runs, is_repeat = is_repeat or parent.is_repeat,
  }
  return M.trace.scope
end

---Raises if a loop was left early, or an error was caught with a body half recorded.
---@param scope lunatile.TraceScope That which should be the innermost.
local function check_intact(scope)
  local trace = scope.trace
  if trace.failure then
    error(trace.failure, 0)
  elseif trace.scope ~= scope then
    program.fail(trace.scope.owner or trace, "this %s was left before its end",
      (trace.scope.owner or {}).op == "when" and "lt.when" or "device loop")
  end
end

---@param scope lunatile.TraceScope
function M.close(scope)
  check_intact(scope)
  scope.is_closed, scope.trace.scope = true, scope.parent
end

local RESERVED = tables.set [[alignas alignof and_eq asm assert auto bitand bitor bool case catch
  char class compl concept const const_cast consteval constexpr constinit continue decltype default
  delete double dynamic_cast enum explicit export extern faults float friend inline int linux lnt
  long mutable namespace new noexcept not_eq nullptr offsetof operator or_eq private protected
  public register reinterpret_cast requires short signed sizeof static static_assert static_cast
  struct switch template this thread_local throw try typedef typeid typename typeof union unix
  unsigned using virtual void volatile wchar_t xor xor_eq and break do else false for goto if not or
  return true while]]

---A name that has a capital or a digit could be a macro, a built-in or one that is generated.
---@param wanted string
---@param id integer
---@return string
local function array_name(wanted, id)
  local names, name = M.trace.names, wanted:match "^[a-z][a-z_]*$" or wanted:match "^[A-Z]$"
  if not name or RESERVED[name] or names[name] or #name > 32 or name:find "__" then
    name = ("%s_%d"):format((wanted:match "[A-Za-z][A-Za-z0-9]*" or "array"):sub(1, 32), id)
  end
  names[name] = true
  return name
end

---@param fields table With the name that it should have, if it can.
---@return lunatile.Storage
function M.array(fields)
  fields.name = array_name(fields.name, M.new(fields).id)
  return fields
end

return M

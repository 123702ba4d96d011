---What the algebra's Lua modules share: reading their operands.
local args = require "lunatile.support.args"
local core = require "lunatile.core"

local lt = core.algebra
local M = {}

---A layout, given as one or as text.
---@param value any
---@param what string
---@return lunatile.Layout|lunatile.Composed
function M.layout(value, what)
  args.expect(args.is_layout(value) or type(value) == "string", value, what, "a layout")
  return lt.layout(value)
end

---The size in bytes of an element type, given by name or as that size.
---@param value any
---@param what string
---@return integer
function M.element_bytes(value, what)
  if type(value) == "number" then
    local bytes = args.integer(value, what, 1, 16)
    args.expect(bytes & (bytes - 1) == 0, value, what, "1, 2, 4, 8 or 16 bytes")
    return bytes
  end
  args.expect(core.types[value], value, what,
    ("a size in bytes or one of %s"):format(table.concat(args.sorted_keys(core.types), ", ")))
  return core.types[value].bytes
end

return M

---Tensors to and from nested Lua lists.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local lt = require "lunatile.algebra"
local operations = require "lunatile.operations"

local M = {}

local MOST_LEVELS = 64
local MOST_ENTRIES = 1 << 26

---Refuses a shape whose lists would hold too much. An empty tensor can still have many lists.
---@param shape integer[]
---@param what string
local function check_entries(shape, what)
  local entries = 1.0
  for _, extent in ipairs(shape) do
    entries = entries * extent
    if entries > MOST_ENTRIES then
      args.fail("%s: the shape (%s) is over the limit of %d entries for a table; use a .npy file",
        what, table.concat(shape, ","), MOST_ENTRIES)
    end
  end
end

---The lengths of the first list at each level.
---@param values table
---@param element string
---@return integer[]
local function shape_of(values, element)
  local shape, first = {}, values
  while type(first) == "table" do
    if #shape == MOST_LEVELS then
      args.fail("from_table: the values nest more than %d tables deep", MOST_LEVELS)
    end
    shape[#shape + 1], first = #first, first[1]
  end
  if lt.types[element].kind == "complex" and first ~= nil then
    if table.remove(shape) ~= 2 or #shape == 0 then
      args.fail("from_table: the values of %s must be lists of {real, imaginary} pairs", element)
    end
  end
  return shape
end

---Raises unless a value is a list of that length. Plain ones that are do not come here.
---@param list any
---@param extent integer
---@param where string
local function check_list(list, extent, where)
  args.expect(type(list) == "table", list, where, ("a list of %d"):format(extent))
  if #list ~= extent then
    args.fail("%s has %d entries, but the first list at its level has %d", where, #list, extent)
  end
  check.list(list, where)
end

---A new row-major tensor in which t:get(i, j) is values[i + 1][j + 1].
---@param device lunatile.Device
---@param element string
---@param values table Each element of a complex type is `{real, imaginary}`.
---@return lunatile.Tensor
function M.read(device, element, values)
  check.element_type(element, "from_table: the type")
  args.expect(type(values) == "table", values, "from_table: the values", "a table")
  local shape = shape_of(values, element)
  check_entries(shape, "from_table")
  local bytes = core.encode_lists(element, shape, values, "from_table: values", check_list)
  return device:tensor(element, lt.row_major(shape), { zero = false }):set_bytes(bytes)
end

---The elements as nested lists, with a level for each top-level mode.
---@param tensor lunatile.Tensor
---@return table
function M.write(tensor)
  local shape = lt.product_each(tensor:layout())
  check_entries(shape, "to_table")
  local rows = lt.row_major(shape)
  local host <close> = tensor:layout() ~= rows
    and devices.device "cpu":tensor(tensor:type(), rows, { zero = false })
  return core.decode_lists(tensor:type(), shape,
    (host and operations.copy(host, tensor) or tensor):bytes())
end

return M

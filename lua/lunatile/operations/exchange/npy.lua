---Tensors to and from NumPy's `.npy` files.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local files = require "lunatile.support.files"
local headers = require "lunatile.operations.exchange.npy_header"
local lt = require "lunatile.algebra"
local operations = require "lunatile.operations"
local packing = require "lunatile.support.packing"

local M = {}

---Data moves in pieces of this size, between which a script can be interrupted.
local PIECE_BYTES = 16 << 20

---Calls `action` with a view of each piece of a compact tensor's memory, in order.
---@param tensor lunatile.Tensor
---@param action fun(piece: lunatile.Tensor)
local function for_each_piece(tensor, action)
  local size, most = tensor:layout():size(), packing.count(tensor:type(), PIECE_BYTES)
  for first = 0, size - 1, most do
    local count = math.min(most, size - first)
    local piece <close> = tensor:view(lt.layout(count), first)
    action(piece)
  end
end

---Reverses the bytes of each number, which is a copy from a negative stride.
---@param data string
---@param type string
---@return string
local function swap_bytes(data, type)
  local width = lt.types[type].bytes // (lt.types[type].kind == "complex" and 2 or 1)
  local shape, cpu = { width, #data // width }, devices.device "cpu"
  local reversed <close> = cpu:tensor("u8", lt.layout(shape, { -1, width }), { zero = false })
  local swapped <close> = cpu:tensor("u8", lt.layout(shape), { zero = false })
  reversed:set_bytes(data)
  return operations.copy(swapped, reversed):bytes()
end

local check_load_options = args.options("load_npy", { "type" })

---A new tensor with the type, shape and order of a NumPy file.
---@param device lunatile.Device
---@param path string
---@param options {type: string}? What the file must hold. bf16 and the 8-bit floats need it.
---@return lunatile.Tensor
function M.load(device, path, options)
  files.path(path, "load_npy: the path")
  local named = check_load_options(options).type
  args.expect(named == nil or lt.types[named], named, "load_npy: type",
    "one of " .. table.concat(args.sorted_keys(lt.types), ", "))
  local opened, failure = files.open(path)
  local file <close> = opened or args.fail("load_npy: cannot open %s", failure) --[[@as file*]]
  local readable, header = args.try(headers.read, file, named)
  if not readable then
    args.fail("load_npy: cannot load %s: %s", path, header)
  end
  local tensor = device:tensor(header.type, header.layout, { zero = false })
  local cpu = devices.device "cpu"
  for_each_piece(tensor, function(piece)
    local staging <close> = device:info().kind ~= "cpu"
      and cpu:tensor(header.type, piece:layout(), { zero = false })
    local host = staging or piece
    local is_read, why = core.read_into(host, file)
    if not is_read then
      args.fail("load_npy: cannot load %s: %s", path, why)
    elseif header.big_endian then
      host:set_bytes(swap_bytes(host:bytes(), header.type))
    end
    if staging then
      core.transfer(piece, staging)
    end
  end)
  return tensor
end

local check_save_options = args.options("save_npy", { "order" })

---Writes a NumPy file with an axis for each top-level mode.
---@param tensor lunatile.Tensor
---@param path string
---@param options {order: "C"|"F"}? By default "F" for a column-major tensor, else "C".
function M.save(tensor, path, options)
  files.path(path, "save_npy: the path")
  local order = check_save_options(options).order
  args.expect(order == nil or order == "C" or order == "F", order, "save_npy: order", '"C" or "F"')
  local layout, shape = tensor:layout(), lt.product_each(tensor:layout())
  local rows, columns = lt.row_major(shape), lt.col_major(shape)
  local fortran_order = order == "F" or order == nil and layout == columns and layout ~= rows
  local header = headers.encode {
    type = tensor:type(), fortran_order = fortran_order,
    shape = layout == headers.SCALAR and {} or shape,
  } or args.fail("save_npy: NumPy has no %s; copy it to an f32 tensor, which holds every value",
    tensor:type()) --[[@as string]]

  local stored = fortran_order and columns or rows
  local host <close> = (tensor:device():info().kind ~= "cpu" or layout ~= stored)
    and devices.device "cpu":tensor(tensor:type(), stored, { zero = false })
  local source = host and operations.copy(host, tensor) or tensor
  files.replace("save_npy", path, function(write)
    write(header)
    for_each_piece(source, write)
  end)
end

return M

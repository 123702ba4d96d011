---Tensors to and from `.npy` files and nested Lua tables. The formats load on first use.
local core = require "lunatile.core"

---@class lunatile.Device
local Device = core.classes.Device

---@class lunatile.Tensor
local Tensor = core.classes.Tensor

---A new tensor with the type, shape and order of a NumPy file.
---@param path string
---@param options {type: string}? What the file must hold. bf16 and the 8-bit floats need it.
---@return lunatile.Tensor
function Device:load_npy(path, options)
  return require("lunatile.operations.exchange.npy").load(self, path, options)
end

---Writes a NumPy file with an axis for each top-level mode.
---@param path string
---@param options {order: "C"|"F"}? By default "F" for a column-major tensor, else "C".
function Tensor:save_npy(path, options)
  require("lunatile.operations.exchange.npy").save(self, path, options)
end

---A new row-major tensor in which t:get(i, j) is values[i + 1][j + 1].
---@param type string
---@param values table Each element of a complex type is `{real, imaginary}`.
---@return lunatile.Tensor
function Device:from_table(type, values)
  return require("lunatile.operations.exchange.tables").read(self, type, values)
end

---The elements as nested lists, with a level for each top-level mode.
---@return table
function Tensor:to_table()
  return require("lunatile.operations.exchange.tables").write(self)
end

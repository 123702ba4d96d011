---The public names for tiling a kernel. Each loads its module on the first call.
local M = {}

---An array in global memory. Its name is that of the kernel's param.
---@param name string
---@param type string
---@param layout lunatile.AnyLayout
---@param options {align: integer?}? The bytes that divide its address; 16 by default.
---@return lunatile.Array
function M.global(name, type, layout, options)
  return require("lunatile.tiling.array").new("global", name, type, layout, options)
end

---An array in each block's shared memory, which the kernel allocates.
---@param name string
---@param type string
---@param layout lunatile.AnyLayout
---@return lunatile.Array
function M.shared(name, type, layout)
  return require("lunatile.tiling.array").new("shared", name, type, layout)
end

---For each mode of a grid that numbers the blocks, the layout from a block to its place there.
---@param grid lunatile.Shape
---@return lunatile.Layout ...
function M.block_coordinates(grid)
  return require("lunatile.tiling.array").block_coordinates(grid)
end

---A copy atom, repeated over threads and values.
---@param options lunatile.TiledCopyOptions
---@return lunatile.TiledCopy
function M.tiled_copy(options)
  return require("lunatile.tiling.copy").new(options)
end

---An MMA atom, repeated over groups of threads and over values.
---@param options lunatile.TiledMmaOptions
---@return lunatile.TiledMma
function M.tiled_mma(options)
  return require("lunatile.tiling.mma").new(options)
end

---Examines a tiling without a GPU. What it finds is reported, not raised.
---@param tiling table<string, lunatile.Partition|lunatile.Fragment|lunatile.HandAccess>
---@param options {device: lunatile.Device?}? Whose shared memory to fit; an H100's by default.
---@return lunatile.CheckReport
function M.check(tiling, options)
  return require("lunatile.tiling.check").check(tiling, options)
end

return M

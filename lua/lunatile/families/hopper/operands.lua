---How the Hopper GEMM reaches each operand: by TMA where it lies, or by TMA after a repack.
local lt = require "lunatile"

local M = {}

local TMA_ALIGN = 16

---@class lunatile.HopperOperand
---@field layout lunatile.Layout|lunatile.Composed (row, column, batch), as the kernel sees it.
---@field contiguous integer The mode that shared memory keeps contiguous: 0 or 1.
---@field obstacle string? Why TMA cannot take the caller's layout.

---The matrix mode that holds the smallest stride. Ties go to mode 1.
---@param layout lunatile.Layout|lunatile.Composed
---@return integer
local function fastest_mode(layout)
  local smallest = {}
  for mode = 0, 1 do
    smallest[mode] = math.huge
    local extents, strides = layout:inner():mode(mode):leaves()
    for i, stride in ipairs(strides) do
      if extents[i] > 1 and stride ~= 0 then
        smallest[mode] = math.min(smallest[mode], math.abs(stride))
      end
    end
  end
  return smallest[0] < smallest[1] and 0 or 1
end

---@param problem lunatile.Problem
---@param name string
---@param store boolean
---@return lunatile.HopperOperand
local function in_place(problem, name, store)
  local spec, layout = problem.operands[name], problem.grouped[name]
  local preferred = fastest_mode(layout)
  local operand = { layout = layout, contiguous = preferred }
  if spec:align() < TMA_ALIGN then
    operand.obstacle = ("its address is aligned to %d bytes, not 16"):format(spec:align())
    return operand
  end
  -- A mode of extent 1 counts as contiguous too, so the other mode may serve.
  for _, contiguous in ipairs { preferred, 1 - preferred } do
    local box = lt.make_ordered_layout({ 8, 8 }, { contiguous, 1 - contiguous })
    local fits, why = lt.tma_fits(spec:type(), layout, box, { store = store })
    if fits then
      return { layout = layout, contiguous = contiguous }
    end
    operand.obstacle = operand.obstacle or why
  end
  return operand
end

---The same matrices with only their pitch padded. TMA fills the tail with zeros, so the padding is
---never read. Long rows start on 128 bytes, which loads fastest.
---@param operand lunatile.HopperOperand
local function repack(operand)
  local inner = operand.layout:inner()
  local shape = { inner:mode(0):size(), inner:mode(1):size(), inner:mode(2):size() }
  if shape[operand.contiguous + 1] < math.min(8, shape[2 - operand.contiguous]) then
    operand.contiguous = 1 - operand.contiguous -- Padding a short mode would multiply the size.
  end
  local along, across = shape[operand.contiguous + 1], shape[2 - operand.contiguous]
  local unit = along >= 512 and 64 or 8
  local pitch = (along + unit - 1) // unit * unit
  local stride = { pitch, pitch, pitch * across }
  stride[operand.contiguous + 1] = 1
  operand.layout = lt.layout(shape, stride)
end

---@type table<lunatile.Problem, table<string, lunatile.HopperOperand>>
local known = setmetatable({}, { __mode = "k" })

---The operands a, b, out and c. An input with an obstacle has its repacked layout; when out has
---one, both out and c are reached an element at a time.
---@param problem lunatile.Problem
---@return table<string, lunatile.HopperOperand>
function M.of(problem)
  if not known[problem] then
    local operands = {
      a = in_place(problem, "a", false),
      b = in_place(problem, "b", false),
      out = in_place(problem, "out", true),
      c = in_place(problem, "c", false),
    }
    for _, input in ipairs { operands.a, operands.b } do
      if input.obstacle then
        repack(input)
      end
    end
    local out, c, element = operands.out, operands.c, problem.operands.out:type()
    if element ~= "bf16" and element ~= "f16" and element ~= "f32" then
      out.obstacle = element .. " results have no TMA epilogue"
    elseif c.obstacle or c.contiguous ~= out.contiguous or problem.operands.c:type() ~= element then
      out.obstacle = out.obstacle or "c differs from it in type, order or alignment"
    end
    known[problem] = operands
  end
  return known[problem]
end

return M

---How TMA reaches one operand: where it lies, or in a packed copy.
local lt = require "lunatile.algebra"
local matrices = require "lunatile.families.common.matrices"
local over_extents = require "lunatile.algebra.dynamic_layout"
local sizes = require "lunatile.algebra.extent"
local tma = require "lunatile.tiling.tma"

local M = {}

local TMA_ALIGN, TMA_RANK = 16, 5
local NARROWEST_STRIP_BYTES, SWIZZLE_ROWS = 32, 8

---@class lunatile.HopperOperand
---@field type string
---@field memory lunatile.Layout|lunatile.Composed The layout of the kernel's tensor.
---@field modes lunatile.Layout|lunatile.Composed (row, column, batch), as the kernel walks it.
---@field contiguous integer The matrix mode that shared memory keeps contiguous: 0 or 1.
---@field runs integer[] What a box's extent along each matrix mode must divide; 0 for anything.
---@field dimensions lunatile.Layout? The tensor as TMA takes it, in the order of schedule.cuh.
---@field windows table[]? The `im2col` option of its tensor map.
---@field misaligned_to integer? The bytes that every line starts on, if fewer than 128.
---@field strided boolean? Whether neighbours along both matrix modes lie apart.
---@field obstacle string? Why TMA cannot take it.
---@field packing {from: any, to: lunatile.Layout, bytes: number}? The copy to or from it.

---One dimension for each leaf, with each matrix mode's first leaf in that mode's place.
---@param layout lunatile.Layout
---@return lunatile.Layout
---@return integer[] runs
local function dimensions_of(layout)
  local shape, stride, runs = { 0, 0 }, { 0, 0 }, {}
  for mode = 0, 2 do
    local extents, strides = layout:mode(mode):leaves()
    for i, extent in ipairs(extents) do
      if mode < 2 and i == 1 then
        shape[mode + 1], stride[mode + 1] = extent, strides[i]
        runs[mode + 1] = #extents > 1 and sizes.divisor(extent) or 0
      elseif mode < 2 or extent ~= 1 or #shape < TMA_RANK then
        shape[#shape + 1], stride[#stride + 1] = extent, strides[i]
      end
    end
  end
  return over_extents.with_leaves(shape, shape, stride), runs
end

---@param operand lunatile.HopperOperand
---@param store boolean
---@return string? why
local function obstacle_of(operand, store)
  local contiguous = operand.contiguous
  local width = NARROWEST_STRIP_BYTES // lt.types[operand.type].bytes
  local box = { SWIZZLE_ROWS, SWIZZLE_ROWS }
  box[contiguous + 1] = width
  for mode = 0, 1 do
    if operand.runs[mode + 1] % box[mode + 1] ~= 0 then
      return ("mode %d comes in runs of %d, which boxes of %d would straddle")
        :format(mode, operand.runs[mode + 1], box[mode + 1])
    end
  end
  local order = operand.windows and { 0, 1 } or { contiguous, 1 - contiguous }
  local _, why = tma.tma_fits(operand.type, operand.dimensions or operand.modes,
    lt.make_ordered_layout(operand.windows and { width, SWIZZLE_ROWS } or box, order),
    { store = store, im2col = operand.windows })
  return why
end

---@param spec lunatile.Spec
---@param element string
---@return string? why
local function unreadable(spec, element)
  if spec:type() ~= element then
    return ("it is %s, and is multiplied as %s"):format(spec:type(), element)
  elseif spec:align() < TMA_ALIGN then
    return ("its address is aligned to %d bytes, not 16"):format(spec:align())
  end
  return nil
end

---@param element string
---@param layout lunatile.Layout|lunatile.Composed
---@param contiguous integer
---@return lunatile.HopperOperand
function M.matrices(element, layout, contiguous)
  local operand =
    { type = element, memory = layout, modes = layout, contiguous = contiguous, runs = { 0, 0 } }
  if layout == layout:inner() then
    operand.dimensions, operand.runs = dimensions_of(layout:inner())
    local extents, strides = operand.dimensions:leaves()
    local across = 2 - contiguous
    local pitch = sizes.divisor(extents[across] ~= 1 and strides[across] or 0)
      * lt.types[element].bytes
    operand.misaligned_to = pitch % 128 ~= 0 and pitch & -pitch or nil
  end
  return operand
end

---An operand as the caller has it.
---@param view lunatile.HopperView
---@param name "a"|"b"|"out"|"c"
---@param element string
---@return lunatile.HopperOperand
function M.in_place(view, name, element)
  local layout = view.grouped[name]
  local fastest = matrices.fastest_mode(layout)
  local _, strides = layout:inner():mode(fastest):leaves()
  local needs_k = (name == "a" or name == "b") and lt.types[element].bytes ~= 2
  local operand = M.matrices(element, layout, needs_k and 1 or fastest)
  operand.strided = strides[1] ~= 0 and strides[1] ~= 1 and strides[1] ~= -1
  operand.obstacle = unreadable(view.operands[name], element)
  if not operand.obstacle then
    operand.obstacle = obstacle_of(operand, name == "out")
    if operand.obstacle and needs_k and fastest == 0 then
      operand.obstacle = ("wgmma reads %s only with K contiguous"):format(element)
    elseif operand.obstacle and not needs_k then
      -- A mode of extent 1 counts as contiguous too, so the other mode may serve.
      local other = M.matrices(element, layout, 1 - fastest)
      return not obstacle_of(other, name == "out") and other or operand
    end
  end
  return operand
end

---A copy in which only the pitch is padded. TMA fills a ragged edge with zeros, so the padding is
---never read. A result's lines must end on 16 bytes, so its copy pads their length too.
---@param view lunatile.HopperView
---@param name "a"|"b"|"out"
---@param element string
---@return lunatile.HopperOperand
function M.packed(view, name, element)
  local layout = view.grouped[name]
  local shape, contiguous, stride = over_extents.sizes(layout), matrices.fastest_mode(layout)
  if stride > 1 or name ~= "out" and lt.types[element].bytes ~= 2 then
    contiguous = 1
  end
  if sizes.high(shape[contiguous + 1]) < math.min(8, sizes.high(shape[2 - contiguous]))
    and (name == "out" or lt.types[element].bytes == 2) then
    contiguous = 1 - contiguous -- Padding a short mode would multiply the size.
  end
  local dense, bytes, padded = matrices.pitched(element, shape, contiguous)
  local operand = M.matrices(element, name == "out" and padded or dense, contiguous)
  operand.packing = { from = layout, to = dense, bytes = bytes }
  return operand
end

---The images of a convolution, (image, positions..., channel), read through its windows.
---@param view lunatile.HopperView
---@param element string
---@param packed boolean
---@return lunatile.HopperOperand
function M.images(view, element, packed)
  local spec, conv = view.operands[view.images], assert(view.conv)
  local given, count = spec:layout(), #conv.window
  local shape = over_extents.sizes(given)
  local memory = packed and lt.row_major(shape) or given

  -- Innermost first. The strides of `modes` count pixels.
  local channels = shape[count + 2]
  local rows, row_steps, columns, column_steps = {}, {}, { channels }, { 1 }
  local dimensions, windows = { memory:inner():mode(count + 1) }, {}
  for i = 1, count do
    local at = count + 1 - i
    rows[i], row_steps[i] = conv.output[at], conv.stride[at]
    columns[i + 1], column_steps[i + 1] = conv.window[at], conv.dilation[at]
    dimensions[i + 1] = memory:inner():mode(at)
    windows[i] = {
      padding = conv.padding[at], stride = conv.stride[at],
      span = (conv.window[at] - 1) * conv.dilation[at] + 1,
    }
  end
  rows[count + 1], row_steps[count + 1] = shape[1], 1
  dimensions[count + 2] = memory:inner():mode(0)

  local operand = {
    type = element, memory = memory, contiguous = 1, runs = { 0, sizes.divisor(channels) },
    windows = windows,
    modes = lt.layout({ rows, columns, 1 }, { row_steps, column_steps, 0 }),
    dimensions = lt.make_layout(table.unpack(dimensions)),
    packing = packed and {
      from = given, to = memory,
      bytes = (sizes.high(memory:size()) + 0.0) * lt.types[element].bytes,
    } or nil,
  }
  operand.obstacle = memory ~= memory:inner() and "its layout is composed"
    or not packed and unreadable(spec, element) or obstacle_of(operand, false)
  return operand
end

return M

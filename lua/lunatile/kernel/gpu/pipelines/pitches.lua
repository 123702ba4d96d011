---Finds the tensors whose rows are too ill aligned for a pipeline, and are read so often that it
---pays to copy them first. The program then reads the copy, in which only the pitch differs.
local coalescing = require "lunatile.kernel.gpu.coalescing"
local extent = require "lunatile.algebra.extent"
local grid = require "lunatile.kernel.gpu.grid"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local over_extents = require "lunatile.algebra.dynamic_layout"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"
local tma = require "lunatile.tiling.tma"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = {}

local VECTOR_BYTES = vectors.WIDEST_BITS // 8

---How many reads of a tensor lose as much time as its copy takes on an H100, by the bytes that its
---rows are aligned to. Under 4, nothing can be loaded ahead.
local BREAK_EVEN = { [1] = 2, [2] = 2, [4] = 4, [8] = 8 }

---Starting a copy takes as long as copying this much.
local LAUNCH_BYTES = 3e6

---@param load lunatile.Instruction
---@param layout lunatile.SizedLayout
---@param align integer
---@return integer? bytes That each row of the tile starts on. Nil unless it is of whole vectors.
local function row_alignment(load, layout, align)
  local offset, bytes = index.apply(layout, load.at), memory.bits(load.array) // 8
  local mode = coalescing.fastest_mode(offset, #load.shape)
  local scale, start = vectors.linear_in(offset,
    function(atom) return atom.kind == "coordinate" and atom.mode == mode - 1 end)
  return scale == 1 and load.shape[mode] * bytes % VECTOR_BYTES == 0
    and extent.gcd(index.divisor(start) * bytes, math.min(align, VECTOR_BYTES)) or nil
end

---A copy over extents would need the workspace of their highest values, so there is none.
---@param param lunatile.ProgramParam
---@return lunatile.Layout? layout With its leaves in the same order, and aligned rows.
local function pitched(param)
  local layout = param.layout --[[@as lunatile.Layout]]
  if over_extents.is(layout) or layout:inner() ~= layout or not layout:is_injective() then
    return nil
  end
  local sizes, strides = layout:leaves()
  local span = 1
  for _, leaf in ipairs(tables.order(tables.map(strides, math.abs))) do
    strides[leaf] = sizes[leaf] > 1 and span or 0
    span = span == 1 and sizes[leaf] > 1 and tma.pitch(param.type, sizes[leaf])
      or span * sizes[leaf]
  end
  return over_extents.with_leaves(layout:shape(), sizes, strides) --[[@as lunatile.Layout]]
end

---@param loop lunatile.Instruction
---@return boolean
local function is_pipelined_product(loop)
  local found = false
  programs.walk(loop.stages and loop.body or {},
    function(it) found = found or it.op == "product" end)
  return found
end

---A grid that leaves SMs idle takes as long as one that fills them.
---@param g lunatile.Lowering
---@return table<lunatile.ProgramParam, lunatile.Storage|false> arrays Unless a param has several.
---@return table<lunatile.Instruction, number> loads Of pipelined products, with their fewest runs.
local function survey(g)
  local arrays, loads = {}, {}
  local function visit(body, runs, is_piped)
    for _, it in ipairs(body) do
      local param = it.array and it.array.param
      if param then
        arrays[param] = (arrays[param] == nil or arrays[param] == it.array) and it.array
        loads[it] = is_piped and it.op == "load" and it.shape[1] and runs or nil
      elseif it.body then
        visit(it.body, runs * math.max(index.low(it.count or 0), 0),
          is_piped or is_pipelined_product(it))
      end
    end
  end
  visit(g.program.body, math.max(extent.low(grid.size(g.program)), g.device.sms) + 0.0, false)
  return arrays, loads
end

---@param param lunatile.ProgramParam
---@param array lunatile.Storage
---@param loads table<lunatile.Instruction, number>
---@return lunatile.Layout? layout Of its copy, if that pays.
local function choose(param, array, loads)
  local layout, gain, bytes = nil, 0, memory.bits(array) // 8
  for load, runs in pairs(loads) do
    local weight = load.array == array and memory.fills_with_zeros(load)
      and BREAK_EVEN[row_alignment(load, array.layout, array.align)]
    layout = layout or weight and pitched(param)
    if weight and layout and row_alignment(load, layout, VECTOR_BYTES) == VECTOR_BYTES then
      gain = gain + runs * programs.size(load.shape) * bytes / weight
    end
  end
  return layout and gain > layout:cosize() * bytes + LAUNCH_BYTES and layout or nil
end

---@param g lunatile.Lowering Its program's params are changed.
---@return lunatile.Originals
function M.align(g)
  local originals, arrays, loads = {}, survey(g)
  for _, param in ipairs(g.program.params) do
    local array = arrays[param]
    local layout = array and param.access ~= "write" and not param.twins
      and array.type == param.type and array.layout == param.layout and memory.bits(array) >= 8
      and choose(param, array, loads)
    if layout then
      originals[param.name] = { layout = param.layout, align = param.align }
      param.layout, param.align = layout, VECTOR_BYTES
      array.layout, array.align = layout, VECTOR_BYTES
    end
  end
  return originals
end

return M

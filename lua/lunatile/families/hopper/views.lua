---Problems with the same result as a given one, whose layouts suit the kernel better.
local args = require "lunatile.support.args"
local lt = require "lunatile.algebra"
local matrices = require "lunatile.families.common.matrices"
local over_extents = require "lunatile.algebra.dynamic_layout"
local tables = require "lunatile.support.tables"

local M = {}

---@class lunatile.HopperView: lunatile.Problem
---@field slots table<"a"|"b"|"out", string> The caller's name for each operand.
---@field machine table The device's `info()`.
---@field bytes table<string, number> Of each operand.
---@field images "a"|"b"|nil The operand that is read through the windows of a convolution.
---@field direct lunatile.HopperView? What this is the transpose of.
---@field inputs lunatile.HopperInputs
---@field known table<string, any> Its transpose, operands and routes, once they are worked out.

---@param problem lunatile.Problem
---@return string[] names Of the tensors that have out's coordinates.
local function like_out(problem) return { "out", "c", table.unpack(problem.sides) } end

---The order of a mode's indices that brings its leaf of stride 1 to the front.
---@param mode lunatile.Layout
---@return lunatile.Layout? order Absent if there is no such leaf.
---@return boolean? already
local function contiguous_first(mode)
  local extents, strides = mode:coalesce():leaves()
  local before = 1
  for i, extent in ipairs(extents) do
    if strides[i] == 1 and extent ~= 1 then
      local after = lt.size { 1, table.unpack(extents, i + 1) }
      return lt.layout({ extent, before, after }, { before, 1, before * extent }), before == 1
    end
    before = before * extent
  end
  return nil
end

---TMA runs along a mode's first leaf. So the indices of a group are put in the order that the first
---of `rivals` to have its contiguous leaf there needs, if every operand can be walked that way.
---@param grouped table<string, lunatile.Layout|lunatile.Composed>
---@param modes table<string, integer> The mode that is this group, in each operand that has it.
---@param rivals string[]
local function reorder(grouped, modes, rivals)
  local order, already
  for _, name in ipairs(rivals) do
    if not order then
      order, already = contiguous_first(grouped[name]:inner():mode(modes[name]))
    end
  end
  if not order or already then
    return
  end
  local reordered = {}
  for name, mode in pairs(modes) do
    local walked = over_extents.permuted(grouped[name]:inner():mode(mode), order)
    if not walked then
      return
    end
    local list = over_extents.modes(grouped[name])
    list[mode + 1] = walked
    reordered[name] = grouped[name]:with_inner(lt.make_layout(table.unpack(list)))
  end
  for name, layout in pairs(reordered) do
    grouped[name] = layout
  end
end

---The problem with its indices reordered, and each mode coalesced.
---@param problem lunatile.Problem
---@param inputs lunatile.HopperInputs
---@return lunatile.HopperView
function M.direct(problem, inputs)
  local grouped = args.copy(problem.grouped, 1)
  local view = tables.merged(problem, {
    grouped = grouped, slots = { a = "a", b = "b", out = "out" }, machine = problem.device:info(),
    bytes = matrices.bytes(problem), inputs = inputs, known = {},
  })
  for i, extent in ipairs(problem.conv and problem.conv.window or {}) do
    view.images = (extent ~= 1 or problem.conv.padding[i] > 0) and "a" or view.images
  end
  if not view.images then
    for mode, input in pairs { [0] = "a", [1] = "b" } do
      local modes = { [input] = 0 }
      for _, name in ipairs(like_out(problem)) do
        modes[name] = mode
      end
      local larger = problem.k > (input == "a" and problem.n or problem.m)
      reorder(grouped, modes, larger and { input, "out" } or { "out", input })
    end
    -- The order of K decides the bits of the result.
    local a_leads = problem.m >= problem.n and not problem.batch_invariant
    reorder(grouped, { a = 1, b = 1 }, a_leads and { "a", "b" } or { "b", "a" })
  end
  for name, layout in pairs(grouped) do
    grouped[name] = layout:coalesce { 1, 1, 1 }
  end
  return view
end

---With `swap`, the transposed product, in which b takes the side of the MMA that has 64 rows.
---@param direct lunatile.HopperView
---@param swap boolean
---@return lunatile.HopperView
function M.oriented(direct, swap)
  if not swap or direct.known.swapped then
    return swap and direct.known.swapped or direct
  end
  local view = tables.merged(direct,
    { m = direct.n, n = direct.m, images = direct.images and "b", direct = direct, known = {} })
  for _, key in ipairs { "operands", "grouped", "slots", "bytes", "inputs" } do
    view[key] = tables.merged(direct[key], { a = direct[key].b, b = direct[key].a })
  end
  for _, name in ipairs(like_out(direct)) do
    local modes = over_extents.modes(direct.grouped[name])
    view.grouped[name] =
      direct.grouped[name]:with_inner(lt.make_layout(modes[2], modes[1], modes[3]))
  end
  direct.known.swapped = view
  return view
end

return M

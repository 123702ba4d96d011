---Problems with the same result as a given one, whose layouts suit the kernel better.
local args = require "lunatile.support.args"
local fused = require "lunatile.families.fused"
local lt = require "lunatile.algebra"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

---@class lunatile.HopperView: lunatile.Problem
---@field slots table<"a"|"b"|"out", string> The caller's name for each operand.
---@field machine table The device's `info()`.
---@field bytes table<string, number> Of each operand.
---@field images "a"|"b"|nil The operand that is read through the windows of a convolution.
---@field direct lunatile.HopperView? What this is the transpose of.

local LIKE_OUT = { "out", "c", table.unpack(fused.SIDE_TENSORS) }

---@param layout lunatile.Layout|lunatile.Composed
---@param change fun(modes: lunatile.Layout[]) Edits the list of the three modes.
---@return lunatile.Layout|lunatile.Composed
local function with_modes(layout, change)
  local inner = layout:inner()
  local modes = { inner:mode(0), inner:mode(1), inner:mode(2) }
  change(modes)
  local changed = lt.make_layout(table.unpack(modes))
  if layout == inner then
    return changed
  end
  local outer, offset = (layout --[[@as lunatile.Composed]]):parts()
  return lt.composed(outer, offset, changed)
end

---The order of a mode's indices that brings its leaf of stride 1 to the front.
---@param mode lunatile.Layout
---@return lunatile.Layout? order Absent if there is no such leaf.
---@return boolean? already
local function contiguous_first(mode)
  local extents, strides = mode:coalesce():leaves()
  local before = 1
  for i, extent in ipairs(extents) do
    if strides[i] == 1 and extent ~= 1 then
      local after = mode:size() // (before * extent)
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
    reordered[name] = with_modes(grouped[name], function(list) list[mode + 1] = walked end)
  end
  for name, layout in pairs(reordered) do
    grouped[name] = layout
  end
end

---@param problem lunatile.Problem
---@return boolean
local function has_windows(problem)
  local conv = problem.conv
  if not conv then
    return false
  end
  for i, extent in ipairs(conv.window) do
    if extent ~= 1 or conv.padding[i] > 0 then
      return true
    end
  end
  return false
end

---The problem with its indices reordered, and each mode coalesced.
---@param problem lunatile.Problem
---@return lunatile.HopperView
function M.direct(problem)
  local view = args.copy(problem, 1) --[[@as lunatile.HopperView]]
  local grouped = args.copy(problem.grouped, 1)
  view.grouped, view.slots = grouped, { a = "a", b = "b", out = "out" }
  view.machine, view.bytes = problem.device:info(), {}
  for name, spec in pairs((problem.highest or problem).operands) do
    view.bytes[name] = (spec:layout():size() + 0.0) * lt.types[spec:type()].bytes
  end
  view.images = has_windows(problem) and "a" or nil
  if not view.images then
    for mode, input in pairs { [0] = "a", [1] = "b" } do
      local modes = { [input] = 0 }
      for _, name in ipairs(LIKE_OUT) do
        modes[name] = grouped[name] and mode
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

---The transposed product, in which b takes the side of the MMA that has 64 rows.
---@param direct lunatile.HopperView
---@return lunatile.HopperView
function M.swapped(direct)
  local view = args.copy(direct, 1)
  view.m, view.n, view.images, view.direct = direct.n, direct.m, direct.images and "b", direct
  for _, key in ipairs { "operands", "grouped", "slots", "bytes" } do
    view[key] = args.copy(direct[key], 1)
    view[key].a, view[key].b = direct[key].b, direct[key].a
  end
  for _, name in ipairs(LIKE_OUT) do
    view.grouped[name] = direct.grouped[name]
      and with_modes(direct.grouped[name], function(modes)
        modes[1], modes[2] = modes[2], modes[1]
      end)
  end
  return view
end

return M

---Says which elements a partition or a fragment holds, in the types of
---kernels/lunatile/pairing.cuh, so that the compiler can refuse to pair it with other elements.
local args = require "lunatile.support.args"
local layouts = require "lunatile.tiling.layouts"
local lt = require("lunatile.core").algebra

local M = {}

---@param name string
---@param arguments (string|integer)[]
---@return string
local function template(name, arguments)
  return ("lnt::pairing::%s<%s>"):format(name, table.concat(arguments, ", "))
end

---A mode of a view beyond its pattern's.
---@class lunatile.OuterMode
---@field size integer
---@field continues integer? If it counts tiles, the axis of the pattern along which they lie.

---@param within lunatile.Layout From the pattern's modes to the coordinate.
---@param outer lunatile.OuterMode[]
---@param steps table<integer, integer> Of the outer modes that move along it.
---@return string
local function axis(within, outer, steps)
  local modes, numbers = layouts.modes(within), {}
  for i, mode in ipairs(outer) do
    modes[#modes + 1] = lt.layout(mode.size, steps[i] or 0)
  end
  for i, mode in ipairs(modes) do
    for _, leaf in ipairs(layouts.leaves(mode)) do
      numbers[#numbers + 1] = ("%d,%d,%d"):format(1 << i - 1, leaf.extent, leaf.stride)
    end
  end
  return template("Axis", numbers)
end

---@param pattern lunatile.Layout
---@param tile integer[]
---@param outer lunatile.OuterMode[]
---@param picks integer[]
---@return string
local function elements(pattern, tile, outer, picks)
  local weights, weight = {}, lt.size(tile)
  for i, mode in ipairs(outer) do
    weights[i], weight = weight, weight * mode.size
  end
  local flat = axis(pattern, outer, weights)
  local coordinates = args.if_possible(lt.composition, lt.make_identity_layout(tile), pattern)
  local tiled, joined, still = {}, {}, layouts.scaled(lt.layout(lt.product_each(pattern)), 0)
  for i = 1, coordinates and #tile or 1 do
    local coordinate, steps = coordinates and layouts.tidy(coordinates:axis(i - 1)) or pattern, {}
    for j, mode in ipairs(outer) do
      steps[j] = coordinates and mode.continues == i and tile[i] or nil
    end
    tiled[i] = axis(coordinate, outer, {})
    joined[i] = next(steps) and axis(coordinate, outer, steps) or tiled[i]
  end
  for i, mode in ipairs(outer) do
    tiled[#tiled + 1] = axis(still, outer, { [i] = 1 })
    joined[#joined + 1] = not (coordinates and mode.continues) and tiled[#tiled] or nil
  end
  return template("Elements", { template("Blocks", picks), "\n      " .. flat,
    "\n      " .. template("Axes", tiled),
    #joined < #tiled and "\n      " .. template("Axes", joined) or nil })
end

---Numbers the block coordinates of a kernel's global arrays, equal ones alike.
---@param all lunatile.Members
---@param every_size boolean Whether the kernel's text must not depend on the grid's extents.
---@return fun(array: lunatile.Array?): integer[]
function M.pick_numbers(all, every_size)
  local users, numbers, count = {}, {}, 0
  for _, array in pairs(all.arrays) do
    local grid = tostring(lt.shape(array.block))
    users[grid] = (users[grid] or 0) + (array.tilings and 1 or 0)
  end

  ---@param pick lunatile.Layout
  ---@param tiles integer
  ---@return string? identity Nil if every block has the only tile, which may then be broadcast.
  local function identity(pick, tiles)
    if pick:cosize() > 1 then
      return tostring(pick:coalesce())
    elseif every_size and (users[tostring(lt.shape(pick))] or 0) > 1
      and pick ~= layouts.scaled(pick, 0) then
      return tostring(pick) -- It has one place at this size, but others at other sizes.
    end
    return tiles > 1 and "the first tile" or nil
  end

  return function(array)
    local picks = {}
    for mode, tiling in ipairs(array and array.tilings or {}) do
      local key = tiling.pick and identity(tiling.pick, tiling.count)
      if key and not numbers[key] then
        count = count + 1
        numbers[key] = count
      end
      picks[mode] = numbers[key] or 0
    end
    return picks
  end
end

---The members that describe a partition's elements.
---@param partition lunatile.Partition
---@param picks integer[]
---@param at_launch boolean If so, its modes that count tiles are always fixed, and are left out.
---@return string
function M.of_partition(partition, picks, at_launch)
  local array, rank, outer = partition.array, partition.held:rank() - 2, {}
  local sizes = array:sizes()
  for mode = rank + 1, #sizes - array.loops do
    outer[#outer + 1] = { size = sizes[mode] }
  end
  for mode, tiling in ipairs(not at_launch and array.tilings or {}) do
    outer[#outer + 1] = not tiling.pick
      and { size = tiling.count, continues = mode <= rank and mode or nil } or nil
  end
  local tile = { table.unpack(sizes, 1, rank) }
  return ("  using Elements = %s;\n  using Held = %s;\n"):format(
    elements(partition.pattern, tile, outer, picks),
    partition.held == partition.pattern and "Elements"
      or elements(partition.held, tile, outer, picks))
end

---The same for a fragment. An accumulator also says what its MMA multiplies.
---@param fragment lunatile.Fragment
---@param picks integer[]
---@return string
function M.of_fragment(fragment, picks)
  local mma, tile = fragment.accumulates, fragment.tile
  if not (fragment.atom or fragment.retiled) then
    return "" -- Plain storage.
  end
  local text = ("  using Elements = %s;\n"):format(elements(fragment.pattern, tile, {}, picks))
  for i, operand in ipairs(mma and { "A", "B" } or {}) do
    ---@cast mma -nil
    local wanted = mma["partition_fragment_" .. operand](mma, { tile[i], mma.tile[3] })
    text = ("%s  using Operand%s = %s;\n"):format(text, operand,
      elements(wanted.pattern, wanted.tile, {}, {}))
  end
  return text
end

return M

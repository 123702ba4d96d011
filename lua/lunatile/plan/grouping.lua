---Restates a contraction over extents. C has sorted its indices into M, N, K and the batch at the
---highest extents, and that order is right for all of them.
local args = require "lunatile.support.args"
local lt = require "lunatile.algebra"
local new_spec = require("lunatile.tensor.spec").new
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

local GROUPS = { a = { "m", "k", "batch" }, b = { "n", "k", "batch" } }
local LIKE_OUT = { "m", "n", "batch" }
local UNIT = lt.layout(1)

---@param layout lunatile.SizedLayout
---@param position integer From 1.
---@return lunatile.SizedLayout
local function mode_of(layout, position) return layout:inner():mode(position - 1) end

---Adds the extents that a tensor gives its indices. A 1 is broadcast, unless the tensor is written.
---@param extents table<string, lunatile.Size>
---@param letters string
---@param layout lunatile.SizedLayout
---@param name string
function M.add_extents(extents, letters, layout, name)
  for position = 1, #letters do
    local letter, size = letters:sub(position, position), mode_of(layout, position):size()
    local known = extents[letter] or size
    if known ~= size and known ~= 1 and (size ~= 1 or name == "out") then
      args.fail("index %s has extent %s in %s, as mode %d of %s, but %s elsewhere", letter, size,
        name, position - 1, layout, known)
    end
    extents[letter] = known == 1 and size or known
  end
end

---@param letters string
---@param extents table<string, lunatile.Size>
---@return lunatile.Size[]
function M.sizes(letters, extents)
  local sizes = {}
  for letter in letters:gmatch "." do
    sizes[#sizes + 1] = extents[letter]
  end
  return sizes
end

---@param layout lunatile.SizedLayout
---@return lunatile.Size? stride If it has only one.
local function single_stride(layout)
  local _, strides = layout:coalesce():leaves()
  return not strides[2] and strides[1] or nil
end

---How a tensor moves along each of its indices. One that is repeated walks a diagonal.
---@param letters string
---@param layout lunatile.SizedLayout
---@return table<string, lunatile.SizedLayout>
local function moves_of(letters, layout)
  local moves = {}
  for position = 1, #letters do
    local letter, mode = letters:sub(position, position), mode_of(layout, position)
    local earlier = moves[letter]
    if earlier then
      local shape, stride = mode:leaves()
      local earlier_shape, earlier_stride = earlier:leaves()
      for i, size in ipairs(shape) do
        args.expect(size == earlier_shape[i], layout, "over extents, a diagonal's tensor",
          "split alike in both of its modes")
        stride[i] = stride[i] + earlier_stride[i]
      end
      mode = lt.layout(shape, stride)
    end
    moves[letter] = mode:size() ~= 1 and mode or nil
  end
  return moves
end

---@param problem lunatile.Problem
---@param name string
---@param moves table<string, lunatile.SizedLayout>
---@return lunatile.SizedLayout
local function regrouped(problem, name, moves)
  local modes = {}
  for i, group in ipairs(GROUPS[name] or LIKE_OUT) do
    local parts = {}
    for letter in problem.indices[group]:gmatch "." do
      parts[#parts + 1] = moves[letter] or lt.layout(problem.extents[letter], 0)
    end
    modes[i] = (parts[2] and lt.make_layout(table.unpack(parts)) or parts[1] or UNIT):coalesce()
  end
  return lt.make_layout(table.unpack(modes))
end

---The input of a convolution has two indices for each position, whose strides overlap: the place in
---the output and the place in the window. Without plain strides, they give its 1-D index.
---@param problem lunatile.Problem
---@param x lunatile.SizedLayout
local function view_images(problem, x)
  local conv, letters = problem.conv, problem.indices.a --[[@as string]]
  local rank, plain = #conv.window, x
  for position = 2, rank + 1 do
    if x ~= x:inner() or not single_stride(mode_of(x, position)) then
      args.expect(x:with_inner(lt.layout(over_extents.highest(x):shape(), x:stride()))
        == over_extents.highest(x), x, "conv: an input with nested positions", "of fixed strides")
      plain = lt.layout(lt.product_each(over_extents.highest(x):shape()))
    end
  end
  local function along(position, letter)
    local stride = plain ~= x and single_stride(mode_of(plain, position))
    return stride and lt.layout(problem.extents[letter], stride) or mode_of(x, position)
  end
  local moves, start, pads = { n = along(1, "n"), c = along(rank + 2, "c") }, 0, {}
  for i = 1, rank do
    local step, positions = single_stride(mode_of(plain, i + 1)), {}
    for place, spacing in pairs { [1 + i] = conv.stride[i], [1 + rank + i] = conv.dilation[i] } do
      local letter = letters:sub(place, place)
      positions[letter] = lt.layout(problem.extents[letter], spacing)
      moves[letter] = lt.layout(problem.extents[letter], spacing * step)
    end
    start = start - step * conv.padding[i]
    pads[#pads + 1] = conv.padding[i] > 0 and {
      position = regrouped(problem, "a", positions), low = conv.padding[i],
      high = conv.padding[i] + conv.input[i],
    } or nil
  end
  local view = regrouped(problem, "a", moves)
  view = start ~= 0 and lt.composed(lt.swizzle(0, 0, 0), start, view) or view
  problem.grouped.a = plain ~= x and lt.composed(over_extents.highest(x), 0, view) or view
  problem.padding = pads[1] and { a = pads }
end

---@param problem lunatile.Problem
---@param specs table<string, lunatile.Spec>
local function measure_windows(problem, specs)
  local conv, x, w = args.copy(problem.conv, 2), specs.a:layout(), specs.b:layout()
  local rank, letters = #conv.window, problem.indices.out
  M.add_extents(problem.extents, problem.indices.b, w, "the filter")
  M.add_extents(problem.extents, "n", mode_of(x, 1), "the input")
  M.add_extents(problem.extents, "c", lt.make_layout(mode_of(x, rank + 2)), "the input")
  for i = 1, rank do
    conv.input[i], conv.window[i] = mode_of(x, i + 1):size(), mode_of(w, i + 1):size()
    conv.output[i] = (conv.input[i] + 2 * conv.padding[i] - (conv.window[i] - 1) * conv.dilation[i]
      - 1) // conv.stride[i] + 1
    problem.extents[letters:sub(i + 1, i + 1)] = conv.output[i]
  end
  problem.conv = conv
end

---@param highest lunatile.Problem
---@param given table<string, lunatile.Spec> What the request has, over extents.
---@return lunatile.Problem
function M.over_extents(highest, given)
  local problem, indices = args.copy(highest, 1), highest.indices
  problem.highest, problem.extents, problem.operands, problem.grouped = highest, {}, {}, {}
  if problem.conv then
    measure_windows(problem, given)
  end
  for _, name in ipairs(problem.conv and {} or { "a", given.b and "b" }) do
    M.add_extents(problem.extents, indices[name], given[name]:layout(), name)
  end
  for _, group in ipairs { "m", "n", "k", "batch" } do
    problem[group] = lt.size { 1, table.unpack(M.sizes(indices[group], problem.extents)) }
  end
  local out = given.out and given.out:layout() or indices.out == "" and lt.layout(1)
    or lt.row_major(M.sizes(indices.out, problem.extents))
  local defaults, of_inputs = { out = out, c = out }, args.copy(problem.extents, 1)
  M.add_extents(problem.extents, indices.out, out, "out")
  for name, spec in pairs(highest.operands) do
    local layout = given[name] and given[name]:layout() or defaults[name] or spec:layout()
    problem.operands[name] = new_spec(spec:type(), layout, { align = spec:align() })
    if name == "a" and problem.conv then
      view_images(problem, layout)
    else
      M.add_extents(problem.extents, indices[name], layout, name)
      problem.grouped[name] =
        layout:with_inner(regrouped(problem, name, moves_of(indices[name], layout)))
    end
  end
  for letter, size in pairs(of_inputs) do
    args.expect(problem.extents[letter] == size, problem.extents[letter],
      "the extent of index " .. letter, ("the inputs' %s"):format(size))
  end
  return problem
end

return M

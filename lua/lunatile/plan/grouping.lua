---Restates a contraction over extents. C has sorted its indices into M, N, K and the batch at the
---highest extents, and that order is right for all of them.
local args = require "lunatile.support.args"
local lt = require "lunatile.algebra"
local new_spec = require("lunatile.tensor.spec").new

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
local function add_extents(extents, letters, layout, name)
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

---A layout with a mode for each of an operand's indices, regrouped into that operand's three.
---@param problem lunatile.Problem
---@param name string
---@param layout lunatile.SizedLayout
---@return lunatile.SizedLayout
function M.regroup(problem, name, layout)
  local moves = moves_of(problem.indices[name], layout)
  local modes = {}
  for i, group in ipairs(GROUPS[name] or LIKE_OUT) do
    local parts = {}
    for letter in problem.indices[group]:gmatch "." do
      parts[#parts + 1] = moves[letter] or lt.layout(problem.extents[letter], 0)
    end
    modes[i] = (parts[2] and lt.make_layout(table.unpack(parts)) or parts[1] or UNIT):coalesce()
  end
  return layout:with_inner(lt.make_layout(table.unpack(modes)))
end

---@param highest lunatile.Problem
---@param given table<string, lunatile.Spec> What the request has, over extents.
---@param view lunatile.SizedLayout? Of a, if its indices are not its own modes.
---@return lunatile.Problem
function M.over_extents(highest, given, view)
  local problem, indices = args.copy(highest, 1), highest.indices
  problem.highest, problem.extents, problem.operands, problem.grouped = highest, {}, {}, {}
  view = view or given.a:layout()
  add_extents(problem.extents, indices.a, view, "a")
  add_extents(problem.extents, indices.b, given.b and given.b:layout(), "b")
  for _, group in ipairs { "m", "n", "k", "batch" } do
    problem[group] = lt.size { 1, table.unpack(M.sizes(indices[group], problem.extents)) }
  end
  local out = given.out and given.out:layout() or indices.out == "" and lt.layout(1)
    or lt.row_major(M.sizes(indices.out, problem.extents))
  local defaults, of_inputs = { out = out, c = out }, args.copy(problem.extents, 1)
  add_extents(problem.extents, indices.out, out, "out")
  for name, spec in pairs(highest.operands) do
    local layout = given[name] and given[name]:layout() or defaults[name] or spec:layout()
    problem.operands[name] = new_spec(spec:type(), layout, { align = spec:align() })
    layout = name == "a" and view or layout
    add_extents(problem.extents, indices[name], layout, name)
    problem.grouped[name] = M.regroup(problem, name, layout)
  end
  for letter, size in pairs(of_inputs) do
    args.expect(problem.extents[letter] == size, problem.extents[letter],
      "the extent of index " .. letter, ("the inputs' %s"):format(size))
  end
  return problem
end

return M

---Lets a family that knows no extents serve a piece of a dynamic plan. It runs the problem of the
---piece's bounds in the workspace. Each input is padded with zeros, and the result is cropped.
local args = require "lunatile.support.args"
local descriptions = require "lunatile.kernel.description"
local extent = require "lunatile.algebra.extent"
local lt = require "lunatile.algebra"
local new_spec = require("lunatile.tensor.spec").new
local operations = require "lunatile.plan.operation"
local over_extents = require "lunatile.algebra.dynamic_layout"
local requests = require "lunatile.plan.request"
local single = require "lunatile.plan.single"

local M = {}

---Powers of two, and then multiples of 128, suit kernels.
---@param range lunatile.Extent
---@return integer
local function rounded(range)
  local unit = 1
  while unit < math.min(range.high, 128) and range.low < range.high do
    unit = unit * 2
  end
  return range.high + -range.high % unit
end

---The layout without gaps, broadcasts or extents whose leaves are in the same order in memory.
---@param layout lunatile.SizedLayout
---@return lunatile.Layout
local function dense(layout)
  local padded = over_extents.substitute(layout:inner(), rounded)
  local extents, strides = padded:leaves()
  for i, stride in ipairs(strides) do
    strides[i] = stride == 0 and math.maxinteger // 2 or math.abs(stride)
  end
  local _, ordered = lt.make_ordered_layout(extents, strides):leaves()
  return over_extents.with_leaves(padded:shape(), extents, ordered) --[[@as lunatile.Layout]]
end

---A term that padding adds to a sum must be zero times zero, since zero times an infinity is NaN.
---So each input gets every summed index that varies, as a broadcast if it had none.
---@param request lunatile.Request
---@param problem lunatile.Problem
---@return lunatile.Request
local function with_summed_indices(request, problem)
  local stretched, subscripts = args.copy(request, 1), {}
  for i, name in ipairs { "a", "b" } do
    local spec, letters, modes = problem.operands[name], problem.indices[name], {}
    local layout = spec:layout()
    for mode = 1, #letters do
      modes[mode] = layout:inner():mode(mode - 1)
    end
    for letter in problem.indices.k:gmatch "." do
      local size, mode = problem.extents[letter], letters:find(letter) or #letters + 1
      if extent.is(size) and (not modes[mode] or modes[mode]:size() == 1) then
        letters, modes[mode] = letters .. (modes[mode] and "" or letter), lt.layout(size, 0)
        stretched[i + 1] = new_spec(spec:type(),
          layout:with_inner(lt.make_layout(table.unpack(modes))), { align = spec:align() })
      end
    end
    subscripts[i] = letters
  end
  if stretched[2] ~= request[2] or stretched[3] ~= request[3] then
    stretched[1] = ("%s,%s->%s"):format(subscripts[1], subscripts[2], problem.indices.out)
  end
  return stretched
end

---@class lunatile.Padded
---@field request lunatile.Request
---@field problem lunatile.Problem
---@field slots lunatile.Slot[]
---@field given table<string, lunatile.Spec> The tensors that pass through the workspace, by slot.

---@param request lunatile.Request
---@param problem lunatile.Problem
---@return lunatile.Padded|string padded Or why it cannot be.
local function pad(request, problem)
  local sums = problem.operation == "contraction"
  if not (sums or problem.operation == "copy" or problem.pattern == "constant")
    or problem.conv and extent.is(lt.size { problem.conv.input, problem.conv.window }) then
    return "its `handles` lacks extents, and padding would change this result"
  elseif sums and not (problem.conv or problem.unary) then
    request = with_summed_indices(request, problem)
  end
  local given = {}
  request = requests.map(request, function(operand, slot)
    given[slot] = over_extents.is(operand:layout()) and operand or nil
    return given[slot] and new_spec(operand:type(), dense(operand:layout())) or operand
  end)
  local padded, slots = requests.read(request)
  for _, slot in ipairs(slots) do -- A result that was inferred, and a c that is like it.
    local own = problem.operands[slot.name]
    given[slot.name] = given[slot.name] or own and over_extents.is(own:layout()) and own or nil
  end
  return { request = request, problem = padded, slots = slots, given = given }
end

---By the family that runs every problem, so that all pieces share one kernel.
---@param device lunatile.Device
---@param request table
---@return lunatile.Description
local function move(device, request)
  request.device = device
  local families = operations.by_word[request[1]].reference
  request.family = device:info().kind == "cpu" and families.cpu or families.gpu
  return single.describe(request)
end

---@param padded lunatile.Padded
---@param inner lunatile.Description
---@param absent string? An optional tensor that these launches lack.
---@return lunatile.Description
local function wrap(padded, inner, absent)
  local device, slots, scratch, names, before, after = inner.device, {}, {}, {}, {}, {}
  for _, slot in ipairs(inner.slots) do
    local given, own = padded.given[slot.name], args.copy(slot, 1)
    if absent and (slot.name == absent or slot.needs == absent) then
      names[slot.name], own = slot.needs and 0 or false, nil
    elseif given then
      local name = "padded_" .. slot.name
      local front = new_spec(slot.type, over_extents.with_leaves(slot.layout:shape(),
        given:layout():leaves(), select(2, slot.layout:leaves())))
      own.layout, own.align, own.optional = given:layout(), given:align(), nil
      names[slot.name], scratch[#scratch + 1] =
        name, { name = name, type = slot.type, layout = slot.layout }
      if slot.access == "write" then
        after[#after + 1] =
          { move(device, { "copy", front, out = given }), { src = name, out = slot.name } }
      else
        local whole = new_spec(slot.type, slot.layout)
        before[#before + 1] = { move(device, { "fill", out = whole }), { out = name, value = 0 } }
        before[#before + 1] =
          { move(device, { "copy", given, out = front }), { src = slot.name, out = name } }
      end
    end
    slots[#slots + 1] = own
  end
  return descriptions.sequence(device, slots, scratch,
    args.joined(before, { { inner, names } }, after))
end

---Reads a request. If it is over extents, its problem is also offered to families that know none.
---@param request lunatile.Request
---@return lunatile.Problem
---@return lunatile.Slot[]
function M.read(request)
  local problem, own_slots = requests.read(request)
  local padded
  problem.adapt = problem.highest and function(family)
    padded = padded or pad(request, problem)
    local adapted = args.copy(family, 2)
    adapted.handles, adapted.padded = adapted.handles or {}, true
    adapted.handles.extents = true
    function adapted.accepts()
      if type(padded) == "string" then
        return false, padded
      end
      return family.accepts(padded.problem)
    end
    function adapted.configs(_, fixed, wide) return family.configs(padded.problem, fixed, wide) end
    function adapted.cost(_, config) return family.cost(padded.problem, config) end
    function adapted.build(asked, config)
      if asked ~= problem then -- The records ask for its version.
        return family.build(padded.problem, config)
      end
      local inner =
        single.build(padded.problem, padded.slots, family, { { config = config } }, padded.request)
      local calls = { { wrap(padded, inner) } }
      local slots = args.copy(calls[1][1].slots, 2)
      for i, slot in ipairs(inner.slots) do
        slots[i].optional = slot.optional
        calls[#calls + 1] = slot.optional and padded.given[slot.name]
          and { wrap(padded, inner, slot.name) } or nil
      end
      return { { descriptions.choice(inner.device, slots, calls) }, notes = inner.notes.lines }
    end
    return adapted
  end
  return problem, own_slots
end

return M

---Lets a family that knows no extents serve a piece of a dynamic plan. It runs the problem of the
---piece's bounds in the workspace. Each input is padded with zeros, and the result is cropped.
local args = require "lunatile.support.args"
local descriptions = require "lunatile.kernel.description"
local extent = require "lunatile.algebra.extent"
local lt = require "lunatile.algebra"
local specs = require "lunatile.tensor.spec"
local operations = require "lunatile.plan.operation"
local over_extents = require "lunatile.algebra.dynamic_layout"
local requests = require "lunatile.plan.request"
local single = require "lunatile.plan.single"
local tables = require "lunatile.support.tables"

local M = {}

---Powers of two, and then multiples of 128, suit kernels.
---@param size lunatile.Size
---@return integer
local function rounded(size)
  local unit, high = 1, extent.high(size)
  while unit < math.min(high, 128) and extent.low(size) < high do
    unit = unit * 2
  end
  return high + -high % unit
end

---A layout with no gap or broadcast, whose modes are in the same order in memory. Each is a single
---leaf, so that padding it moves no index.
---@param layout lunatile.SizedLayout
---@return lunatile.Layout
local function dense(layout)
  return lt.make_ordered_layout(tables.map(over_extents.sizes(layout), rounded),
    tables.map(over_extents.modes(over_extents.highest(layout)), function(mode)
      local _, strides = mode:coalesce():leaves()
      return strides[1] == 0 and math.maxinteger // 2 or math.abs(strides[1])
    end))
end

---A term that padding adds to a sum must be zero times zero, since zero times an infinity is NaN.
---So each input gets every summed index that varies, as a broadcast if it had none.
---@param request lunatile.Request
---@param problem lunatile.Problem
---@return lunatile.Request
local function with_summed_indices(request, problem)
  local stretched, subscripts = args.copy(request, 1), {}
  for i, name in ipairs { "a", "b" } do
    local spec, letters = problem.operands[name], problem.indices[name]
    local modes = { table.unpack(over_extents.modes(spec:layout()), 1, #letters) }
    for letter in problem.indices.k:gmatch "." do
      local size, mode = problem.extents[letter], letters:find(letter) or #letters + 1
      if extent.is(size) and (not modes[mode] or modes[mode]:size() == 1) then
        letters, modes[mode] = letters .. (modes[mode] and "" or letter), lt.layout(size, 0)
        stretched[i + 1] =
          specs.like(spec, spec:layout():with_inner(lt.make_layout(table.unpack(modes))))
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
---@field refusal string? Why it cannot be padded. There is then nothing else.
---@field request lunatile.Request
---@field problem lunatile.Problem
---@field slots lunatile.Slot[]
---@field given table<string, lunatile.Spec> The tensors that pass through the workspace, by slot.

---@param request lunatile.Request
---@param problem lunatile.Problem
---@param own_slots lunatile.Slot[]
---@return lunatile.Padded|{refusal: string}
local function pad(request, problem, own_slots)
  local sums, src = problem.operation == "contraction", problem.operands.src
  local moves = problem.operation == "copy"
    and src:layout():rank() == problem.operands.out:layout():rank()
  if not (sums or moves or problem.operation == "fill" and problem.pattern == "constant")
    or problem.conv and extent.is(lt.size(problem.conv.input)) then
    return { refusal = "its `handles` lacks extents, and padding would change this result" }
  elseif sums and not (problem.conv or problem.unary) then
    request = with_summed_indices(request, problem)
  end
  local given = {}
  request = requests.map(request, function(operand, slot)
    given[slot] = over_extents.is(operand:layout()) and operand or nil
    return given[slot] and specs.new(operand:type(), dense(operand:layout())) or operand
  end)
  local padded, slots = requests.read(request)
  for _, slot in ipairs(own_slots) do -- A result that was inferred, and a c that is like it.
    given[slot.name] = given[slot.name]
      or over_extents.is(slot.layout) and specs.new(slot.type, slot.layout, { align = slot.align })
      or nil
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
    local is_absent = absent and (slot.name == absent or slot.needs == absent)
    if is_absent then
      names[slot.name] = slot.needs and 0 or false
    elseif given then
      local name = "padded_" .. slot.name
      local front = specs.new(slot.type,
        lt.layout(over_extents.sizes(given:layout()), (select(2, slot.layout:leaves()))))
      own.layout, own.align, own.optional = given:layout(), given:align(), nil
      names[slot.name], scratch[#scratch + 1] =
        name, { name = name, type = slot.type, layout = slot.layout }
      if slot.access == "write" then
        after[#after + 1] =
          { move(device, { "copy", front, out = given }), { src = name, out = slot.name } }
      else
        local whole = specs.new(slot.type, slot.layout)
        before[#before + 1] = { move(device, { "fill", out = whole }), { out = name, value = 0 } }
        before[#before + 1] =
          { move(device, { "copy", given, out = front }), { src = slot.name, out = name } }
      end
    end
    slots[#slots + 1] = not is_absent and own or nil
  end
  return descriptions.sequence(device, slots, scratch,
    args.joined(before, { { inner, names } }, after))
end

---The family, as it serves a problem over extents by running the padded one.
---@param family lunatile.Family
---@param problem lunatile.Problem
---@param padded lunatile.Padded
---@return lunatile.Family
local function adapted(family, problem, padded)
  local function build(asked, config)
    if asked ~= problem then -- The records ask for its version.
      return family.build(padded.problem, config)
    end
    local inner = single.build(padded.problem, padded.slots, family,
      { { family = family.name, config = config } }, padded.request)
    local calls = { { wrap(padded, inner) } }
    local slots = args.copy(calls[1][1].slots, 2)
    for i, slot in ipairs(inner.slots) do
      slots[i].optional = slot.optional
      calls[#calls + 1] = slot.optional and padded.given[slot.name]
        and { wrap(padded, inner, slot.name) } or nil
    end
    return { { descriptions.choice(inner.device, slots, calls) }, notes = inner.notes.lines }
  end
  return tables.merged(family, {
    handles = tables.merged(family.handles or {}, { extents = true }), padded = true, build = build,
    accepts = function()
      if padded.refusal then
        return false, padded.refusal
      end
      return family.accepts(padded.problem)
    end,
    configs = function(_, fixed, wide) return family.configs(padded.problem, fixed, wide) end,
    cost = function(_, config) return family.cost(padded.problem, config) end,
  })
end

---Reads a request. If it is over extents, its problem is also offered to families that know none.
---@param request lunatile.Request
---@return lunatile.Problem
---@return lunatile.Slot[]
function M.read(request)
  local problem, slots = requests.read(request)
  local padded
  problem.adapt = problem.highest and function(family)
    padded = padded or pad(request, problem, slots)
    return adapted(family, problem, padded)
  end
  return problem, slots
end

return M

---Einsums of three or more operands: a cheap order of pairs, as one plan.
local algebra = require "lunatile.algebra"
local args = require "lunatile.args"
local contraction = require "lunatile.contraction"
local core = require "lunatile.core"
local order_of = require "lunatile.chain.order"
local plans = require "lunatile.plan"
local requests = require "lunatile.request"

local M = {}

local SHARED = { "compute", "family", "config", "select" }
local LAST = { "out", "c", "alpha", "beta", "bias", "activation", "type" }

---@param request table
---@return {name: string, spec: lunatile.Spec}[] inputs
---@return table einsum
local function read_inputs(request)
  args.expect(type(request[1]) == "string", request[1], "einsum: with more than two operands, the "
    .. "first item", "an einsum string")
  local keys = { 1, "device", "workspace_limit", table.unpack(SHARED) }
  table.move(LAST, 1, #LAST, #keys + 1, keys)
  local inputs, layouts = {}, {}
  for i = 1, math.max(#request - 1, 3) do
    local spec = requests.spec_of(request[i + 1], "einsum: " .. contraction.ordinal(i))
    inputs[i] = { name = ({ "a", "b" })[i] or ("operand" .. i), spec = spec }
    keys[#keys + 1], layouts[i] = i + 1, spec:layout():inner()
  end
  args.options("einsum of more than two operands", keys)(request)
  return inputs, core.einsum_terms(request[1], table.unpack(layouts))
end

---@param request table
---@param inputs {name: string, spec: lunatile.Spec}[]
---@param einsum table
---@return lunatile.ChainState[] states
---@return integer? spare What the pairs' own plans may use beside the partial results.
local function choose_order(request, inputs, einsum)
  local terms = {}
  for i, letters in ipairs(einsum) do
    local extents, layout = {}, inputs[i].spec:layout():inner()
    for mode = 1, #letters do
      extents[letters:sub(mode, mode)] = layout:mode(mode - 1):size()
    end
    terms[i] = { letters = letters, extents = extents, type = inputs[i].spec:type() }
  end
  local limit = request.workspace_limit ~= nil
    and args.integer(request.workspace_limit, "workspace_limit", 0) or nil
  local states, bytes = order_of(terms,
    { output = einsum.output, compute = request.compute, limit = limit or math.huge })
  if limit and bytes > limit then
    args.fail("einsum: the partial results of %s need %.0f bytes of workspace, "
      .. "past the limit of %d", core.describe(request[1]), bytes, limit)
  end
  return states, limit and limit - math.floor(bytes)
end

---@param request table
---@param inputs {name: string, spec: lunatile.Spec}[]
---@param output string
---@param states lunatile.ChainState[]
---@return {request: table, names: table}[] pairs
---@return table[] scratch
local function lay_out(request, inputs, output, states)
  local left, list, scratch, promoted = { table.unpack(inputs) }, {}, {}, inputs[1].spec:type()
  for i = 2, #inputs do
    promoted = core.promote(promoted, inputs[i].spec:type())
  end
  for place, state in ipairs(states) do
    local terms, joined = state.before.terms, state.terms[state.i]
    local a, b, buffer = left[state.i], table.remove(left, state.j), joined.buffer
    local text = ("%s,%s->%s"):format(terms[state.i].letters, terms[state.j].letters,
      buffer and joined.letters or output)
    local pair = { request = { text, a.spec, b.spec }, names = { a = a.name, b = b.name } }
    if buffer then
      local spec = contraction.new(text, a.spec, b.spec, nil, nil, joined.type).operands.out
      local name, earlier = "partial" .. buffer, scratch[buffer]
      local size = math.max(spec:layout():size(), earlier and earlier.layout:size() or 0)
      scratch[buffer] = { name = name, type = joined.type, layout = algebra.layout(size) }
      pair.request.out, pair.names.out, left[state.i] = spec, name, { name = name, spec = spec }
    else
      for _, key in ipairs(LAST) do
        pair.request[key] = request[key]
      end
      if request.out == nil and request.type == nil and core.types[promoted].kind ~= "integer" then
        pair.request.type = promoted
      end
    end
    list[place] = pair
  end
  return list, scratch
end

local PLAIN_SUM = { alpha = 1, beta = 0, c = false }

---@param request lunatile.Request
---@return lunatile.Plan
function M.plan(request)
  local inputs, einsum = read_inputs(request)
  local device = requests.device_of(request)
  local states, spare = choose_order(request, inputs, einsum)
  local list, scratch = lay_out(request, inputs, einsum.output, states)
  local slots, calls, parts, kernels, lines = {}, {}, {}, {}, {}
  for i, input in ipairs(inputs) do
    slots[i] = requests.tensor_slot(input.name, input.spec, "read")
  end
  for i, pair in ipairs(list) do
    pair.request.device, pair.request.workspace_limit = device, spare
    for _, key in ipairs(SHARED) do
      pair.request[key] = request[key]
    end
    local part = plans.plan(pair.request)
    for _, slot in ipairs(part:slots()) do
      if i < #list and PLAIN_SUM[slot.name] ~= nil then
        pair.names[slot.name] = PLAIN_SUM[slot.name]
      elseif not pair.names[slot.name] then
        slots[#slots + 1] = slot
      end
    end
    local own = core.notes(part).kernels
    table.move(own, 1, #own, #kernels + 1, kernels)
    parts[i], calls[i] = part, { part, pair.names }
    lines[i] = ("%s = %s of %s and %s, by %s"):format(pair.names.out or "out", pair.request[1],
      pair.names.a, pair.names.b, part:info().family)
  end
  local plan = core.sequence(device, slots, scratch, calls)
  local notes = core.notes(plan)
  notes.text, notes.parts, notes.kernels, notes.lines = request[1], parts, kernels, lines
  return plan
end

return M

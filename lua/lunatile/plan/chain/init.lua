---Einsums of three or more operands: a cheap order of pairs, as one plan.
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local dynamic = require "lunatile.plan.dynamic"
local operations = require "lunatile.plan.operation"
local order_of = require "lunatile.plan.chain.order"
local over_extents = require "lunatile.algebra.dynamic_layout"
local refuse_saturated = require "lunatile.plan.chain.saturation"
local requests = require "lunatile.plan.request"
local tables = require "lunatile.support.tables"
local types = require "lunatile.plan.chain.types"

local M = {}

---The keys that every pair is given, and those that only the last one is.
local SHARED = { "compute", table.unpack(operations.CHOICE) }
local NOT_LAST = tables.set(table.concat(args.joined(SHARED, contraction.PAIR_KEYS), " "))
local LAST = tables.map(contraction.operation.keys,
  function(key) return not NOT_LAST[key] and key end)

---The inputs, with their slots, and the einsum's terms at the highest extents.
---@param request table
---@return {name: string, spec: lunatile.Spec}[] inputs
---@return table einsum
function M.read_inputs(request)
  args.expect(type(request[1]) == "string", request[1], "einsum: with more than two operands, the "
    .. "first item", "an einsum string")
  local keys = args.joined({ 1, "device" }, LAST, SHARED)
  local inputs, layouts = {}, {}
  for i = 1, math.max(#request - 1, 3) do
    local spec = requests.spec_of(request[i + 1], "einsum: " .. contraction.ordinal(i))
    inputs[i] = { name = ({ "a", "b" })[i] or ("operand" .. i), spec = spec }
    keys[#keys + 1], layouts[i] = i + 1, over_extents.highest(spec:layout()):inner()
  end
  args.options("einsum of more than two operands", keys)(request)
  return inputs, core.einsum_terms(request[1], table.unpack(layouts))
end

---@param request table
---@param inputs {name: string, spec: lunatile.Spec}[]
---@param einsum table
---@param precision string
---@return lunatile.ChainState[] states
---@return integer? spare What the pairs' own plans may use beside the partial results.
local function choose_order(request, inputs, einsum, precision)
  local terms = {}
  for i, letters in ipairs(einsum) do
    local extents = {}
    for mode, size in ipairs(over_extents.sizes(over_extents.highest(inputs[i].spec:layout()))) do
      extents[letters:sub(mode, mode)] = mode <= #letters and size or nil
    end
    terms[i] = { letters = letters, extents = extents, type = inputs[i].spec:type() }
  end
  local limit = request.workspace_limit ~= nil
    and args.integer(request.workspace_limit, "workspace_limit", 0) or nil
  local states = order_of(terms, {
    output = einsum.output, precision = precision, compute = request.compute,
    limit = limit or math.huge,
  })
  local bytes = states[#states].bytes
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
---@param result_type string
---@return {request: table, names: table, may_saturate: boolean?}[] pairs
---@return table[] scratch
local function lay_out(request, inputs, output, states, result_type)
  local left, list, scratch = { table.unpack(inputs) }, {}, {}
  for place, state in ipairs(states) do
    local terms, joined = state.before.terms, state.terms[state.i]
    local a, b = left[state.i], table.remove(left, state.j)
    local text = ("%s,%s->%s"):format(terms[state.i].letters, terms[state.j].letters,
      joined.bytes and joined.letters or output)
    local pair = { request = { text, a.spec, b.spec }, names = { a = a.name, b = b.name },
      may_saturate = joined.may_saturate }
    for _, key in ipairs(SHARED) do
      pair.request[key] = request[key]
    end
    if terms[state.i].bytes or terms[state.j].bytes then
      pair.request.compute = types.compute_for_partial(request.compute)
    end
    if joined.bytes then
      local spec = contraction.new(text, a.spec, b.spec, nil, nil, joined.type).operands.out
      local name = "partial" .. place
      scratch[place] = { name = name, type = joined.type, layout = spec:layout() }
      pair.request.out, pair.names.out, left[state.i] = spec, name, { name = name, spec = spec }
    else
      for _, key in ipairs(LAST) do
        pair.request[key] = request[key]
      end
      if request.out == nil and request.type == nil then
        pair.request.type = result_type
      end
    end
    list[place] = pair
  end
  return list, scratch
end

local PLAIN_SUM = { alpha = 1, beta = 0, c = false }
local OVERFLOW = "einsum %s: the partial result %s overflows i64, so the result would not be "
  .. 'exact; type = "f64" computes it in floating point'

---@param request lunatile.Request
---@return lunatile.Description
function M.describe(request)
  local inputs, einsum = M.read_inputs(request)
  local device = requests.device_of(request)
  local result_type, precision = types.read(request, inputs)
  local states, spare = choose_order(request, inputs, einsum, precision)
  local list, scratch = lay_out(request, inputs, einsum.output, states, result_type)
  local slots, calls, parts, lines = {}, {}, {}, {}
  for i, input in ipairs(inputs) do
    slots[i] = operations.tensor_slot(contraction.operation, input.name, input.spec)
  end
  for i, pair in ipairs(list) do
    pair.request.device, pair.request.workspace_limit = device, spare
    local part = dynamic.describe(pair.request)
    for _, slot in ipairs(part.slots) do
      if i < #list and PLAIN_SUM[slot.name] ~= nil then
        pair.names[slot.name] = PLAIN_SUM[slot.name]
      elseif not pair.names[slot.name] then
        slots[#slots + 1] = slot
      end
    end
    local step = ("%s of %s and %s"):format(pair.request[1], pair.names.a, pair.names.b)
    parts[i], calls[#calls + 1] = part, { part, pair.names }
    lines[i] = ("%s = %s, by %s%s"):format(pair.names.out or "out", step,
      part.notes.candidates[1].family, pair.may_saturate and ", checked for overflow" or "")
    if pair.may_saturate then
      local check = refuse_saturated(device, pair.request.out:layout():size(),
        OVERFLOW:format(core.describe(request[1]), step))
      calls[#calls + 1] = { check, { values = pair.names.out } }
    end
  end
  local description = descriptions.sequence(device, slots, scratch, calls)
  description.workspace_limit = spare and { bytes = request.workspace_limit, family = "the chain" }
  description.notes = { text = request[1], parts = parts, lines = lines }
  return description
end

return M

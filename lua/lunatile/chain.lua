---Einsums of three or more operands: a cheap order of pairs, as one plan.
local args = require "lunatile.args"
local contraction = require "lunatile.contraction"
local core = require "lunatile.core"
local plans = require "lunatile.plan"
local requests = require "lunatile.request"
local workspace = require "lunatile.families.workspace"

local M = {}

---With this many operands or fewer left, every order is tried: 2,700 at most.
local MOST_SEARCHED = 6

---The letters of both terms that the output or another term still needs, those they share first.
---@param terms string[]
---@param i integer
---@param j integer
---@param output string
---@return string kept
---@return string all Each letter of the two, once.
local function join(terms, i, j, output)
  local needed = output
  for at, term in ipairs(terms) do
    needed = at ~= i and at ~= j and needed .. term or needed
  end
  local shared, own, all = "", "", ""
  for letter in (terms[i] .. terms[j]):gmatch "." do
    if not all:find(letter, 1, true) and needed:find(letter, 1, true) then
      local in_both = terms[i]:find(letter, 1, true) and terms[j]:find(letter, 1, true)
      shared, own = in_both and shared .. letter or shared, in_both and own or own .. letter
    end
    all = all:find(letter, 1, true) and all or all .. letter
  end
  return shared .. own, all
end

---@generic T
---@param list T[]
---@param i integer
---@param j integer Above i.
---@param item T
---@return T[] list With the item in place of i, and without j.
local function replace_pair(list, i, j, item)
  local rest = { table.unpack(list) }
  rest[i] = item
  table.remove(rest, j)
  return rest
end

---The order with the fewest multiplications. While there are too many operands to search, it takes
---the pair whose result shrinks the data most.
---@param terms string[]
---@param output string
---@param size fun(letters: string): number
---@return table? order A linked list of {i, j, kept, rest}.
---@return number cost
local function cheapest_order(terms, output, size)
  local best, least, searching = nil, #terms > 1 and math.huge or 0, #terms <= MOST_SEARCHED
  for i = 1, #terms do
    for j = i + 1, #terms do
      local kept, all = join(terms, i, j, output)
      local order, cost = { i = i, j = j, kept = kept }, size(all)
      if not searching then
        cost = size(kept) - size(terms[i]) - size(terms[j])
      elseif cost < least or not best then
        local rest, more = cheapest_order(replace_pair(terms, i, j, kept), output, size)
        order.rest, cost = rest, cost + more
      end
      if cost < least or not best then
        best, least = order, cost
      end
    end
  end
  if best and not searching then
    best.rest = cheapest_order(replace_pair(terms, best.i, best.j, best.kept), output, size)
  end
  return best, least
end

local WIDENED = { f16 = "f32", bf16 = "f32", i32 = "i64" }

---A partial result is kept in the type that it was summed in, unless `compute` permits less.
---@param a lunatile.Spec
---@param b lunatile.Spec
---@param compute string?
---@return string
local function intermediate_type(a, b, compute)
  local promoted = core.promote(a:type(), b:type())
  local wide = WIDENED[promoted] or promoted
  return wide == "f32" and (compute == "bf16" or compute == "f16") and compute or wide
end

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
---@return {request: table, names: table}[] pairs
---@return table[] scratch
local function lay_out(request, inputs, einsum)
  local terms, list, scratch, promoted = { table.unpack(einsum) }, {}, {}, inputs[1].spec:type()
  for i = 2, #inputs do
    promoted = core.promote(promoted, inputs[i].spec:type())
  end
  local order = cheapest_order(terms, einsum.output, function(letters)
    local size = 1.0
    for letter in letters:gmatch "." do
      size = size * einsum.extents[letter]
    end
    return size
  end)
  while order do
    local i, j = order.i, order.j
    local a, b = inputs[i], inputs[j]
    local result = order.rest and order.kept or einsum.output
    local text = ("%s,%s->%s"):format(terms[i], terms[j], result)
    local pair = { request = { text, a.spec, b.spec }, names = { a = a.name, b = b.name } }
    if order.rest then
      local type = intermediate_type(a.spec, b.spec, request.compute)
      local spec = contraction.new(text, a.spec, b.spec, nil, nil, type).operands.out
      local name = "partial" .. #scratch + 1
      scratch[#scratch + 1] = { name = name, type = type, layout = spec:layout() }
      pair.request.out, pair.names.out = spec, name
      terms = replace_pair(terms, i, j, order.kept)
      inputs = replace_pair(inputs, i, j, { name = name, spec = spec })
    else
      for _, key in ipairs(LAST) do
        pair.request[key] = request[key]
      end
      if request.out == nil and request.type == nil and core.types[promoted].kind ~= "integer" then
        pair.request.type = promoted
      end
    end
    list[#list + 1], order = pair, order.rest
  end
  return list, scratch
end

---What the pairs' own plans may use beside the partial results.
---@param request table
---@param scratch table[]
---@return integer?
local function spare_workspace(request, scratch)
  if request.workspace_limit == nil then
    return nil
  end
  local limit, needed = args.integer(request.workspace_limit, "workspace_limit", 0), 0.0
  for _, slot in ipairs(scratch) do
    needed = needed + workspace.rounded((slot.layout:size() + 0.0) * core.types[slot.type].bytes)
  end
  if needed > limit then
    args.fail("einsum: the partial results of %s need %.0f bytes of workspace, "
      .. "past the limit of %d", core.describe(request[1]), needed, limit)
  end
  return limit - math.floor(needed)
end

local PLAIN_SUM = { alpha = 1, beta = 0, c = false }

---@param request lunatile.Request
---@return lunatile.Plan
function M.plan(request)
  local inputs, einsum = read_inputs(request)
  local device = requests.device_of(request)
  local list, scratch = lay_out(request, inputs, einsum)
  local slots, calls, parts, kernels, lines = {}, {}, {}, {}, {}
  for i, input in ipairs(inputs) do
    slots[i] = requests.tensor_slot(input.name, input.spec, "read")
  end
  for i, pair in ipairs(list) do
    pair.request.device, pair.request.workspace_limit = device, spare_workspace(request, scratch)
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

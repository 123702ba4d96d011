---The operations that plan for themselves: einsum, matmul, conv, copy, fill, randn and a script's.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local elementwise = require "lunatile.plan.elementwise"
local link = require "lunatile.kernel.link"
local operations = require "lunatile.plan.operation"
local plans = require "lunatile.plan"
local references = require "lunatile.operations.reference"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"

local M = {}

---Each device keeps two generations of this many plans. A hit moves a plan to the newer one, and
---the older is dropped when the newer fills, so what is in use stays.
local GENERATION_PLANS = 128

---@type table<lunatile.Device, table>
local caches = setmetatable({}, { __mode = "k" })

local recall = core.recall

---@param request lunatile.Request
---@return lunatile.Plan
local function make_plan(request) return link.plan(plans.describe(request)) end

---@param device lunatile.Device
---@param key string Everything the plan depends on, alignment included.
---@param request lunatile.Request
---@param make function? What to keep in place of the request's plan.
---@return any
local function cached_plan(device, key, request, make)
  local cache = caches[device]
  if not cache or cache.families ~= selection.generation then
    cache = { families = selection.generation, newer = {}, older = {}, count = 0 }
    caches[device] = cache
  end
  local plan = cache.newer[key]
  if not plan then
    plan = cache.older[key] or (make or make_plan)(request)
    if cache.count == GENERATION_PLANS then
      cache.newer, cache.older, cache.count = {}, cache.newer, 0
      selection.paths = {} -- They lead only to plans of the newer generations.
    end
    cache.newer[key], cache.count = plan, cache.count + 1
  end
  return plan
end

---@param value any
---@param what string
---@return string
local function signature(value, what)
  args.expect(args.class(value) == "Tensor", value, what, "a tensor")
  args.not_freed(value, what)
  return value:signature()
end

---@param options table
---@return string
local function choice_key(options)
  if options.family == nil and options.config == nil then
    return ""
  end
  return selection.config_text(selection.copy_config { family = options.family, options.config })
end

---@class lunatile.Tensor
local Tensor = core.classes.Tensor

local CONTRACTION = contraction.operation
local AT_LAUNCH = CONTRACTION.at_launch

---@param operation lunatile.Operation
---@param name string The function that was called.
---@param subject any
---@param inputs table With their count in `n`.
---@param options any
---@return string key
---@return table request
---@return table launch
local function read_call(operation, name, subject, inputs, options)
  options = args.options(name, args.joined(operation.keys, operations.CHOICE))(options)
  local request, launch = { subject }, {}
  local parts = { type(subject) == "string" and subject or ("%p"):format(subject) }
  for i = 1, inputs.n do
    parts[i + 1] = signature(inputs[i],
      name .. ": " .. (operation ~= CONTRACTION and operation.inputs[i] or contraction.ordinal(i)))
    request[i + 1], launch[i] = inputs[i], inputs[i]
  end
  for _, key in ipairs(args.sorted_keys(options)) do
    local value, text = options[key], nil
    launch[key] = operation.at_launch[key] and value
    if operation.tensor_keys[key] then
      text = signature(value, name .. ": " .. key)
    elseif operation.scalars[key] then -- Each launch gives its own.
      value = contraction.is_zero(value) and 0 or 1
    end
    request[key] = value
    parts[#parts + 1] = key .. " " .. (text or selection.config_text(selection.copy_config(value)))
  end
  return table.concat(parts, "|"), request, launch
end

---Checks a call of a contraction, and finds or makes its plan.
---@param name string The function that was called.
---@param subject any
---@param inputs table With their count in `n`.
---@param options table
---@return table found
---@return table launch
local function prepare(name, subject, inputs, options)
  local key, request, launch = read_call(CONTRACTION, name, subject, inputs, options)
  local named = name == "einsum" and operations.by_word[subject]
  if named and (named ~= CONTRACTION or inputs.n == 1) then
    request[1], key = subject .. " ", " " .. key -- These are indices, not an operation's name.
  end
  local device = inputs[1]:device()
  local plan = cached_plan(device, key, request)
  local notes = core.notes(plan)
  if not notes.found then
    local out = plan:slots()[inputs.n + 1]
    notes.found = {
      plan, device, type = out.type, layout = out.layout,
      subject = subject, -- The key has its address, which must not be reused.
    }
  end
  if inputs.n == 2 then
    recall(selection.paths, AT_LAUNCH, subject, inputs[1], inputs[2], options, notes.found)
  end
  return notes.found, launch
end

local UNINITIALISED = { zero = false }

---@param found table
---@param launch table
---@return lunatile.Tensor out
local function run(found, launch)
  local out = launch.out
  if not out then
    out = found[2]:tensor(found.type, found.layout, UNINITIALISED)
    launch.out = out
  end
  found[1](launch)
  return out
end

---Runs a call of two operands that `recall` did not launch.
---@param name string
---@param subject any
---@param a any
---@param b any
---@param options any
---@param found table? What `recall` found.
---@return lunatile.Tensor out
local function contract_pair(name, subject, a, b, options, found)
  if not found then
    return run(prepare(name, subject, { a, b, n = 2 }, options))
  end
  local launch = { a, b }
  for key, value in next, options or {} do
    launch[key] = AT_LAUNCH[key] and value
  end
  return run(found, launch)
end

---out = activation(alpha * scales * sum(a * b...) + beta * c + bias), summed over the
---indices that the text leaves out of the result.
---@param text string|table In NumPy's notation, or a problem from `lt.problem`.
---@param ... lunatile.Tensor|lunatile.ContractionOptions The operands, and then any options.
---@return lunatile.Tensor out
function M.einsum(text, ...)
  if type(text) ~= "string" and not contraction.is_problem(text) then
    args.expect(false, text, "einsum: the first argument", "an einsum string or a problem")
  end
  local count = select("#", ...)
  local options = count > 1 and select(count, ...) or nil
  if count > 1 and (options == nil or type(options) == "table" and not args.class(options)) then
    count, options = count - 1, (select(count, ...))
  else
    options = nil
  end
  if count == 2 then
    local a, b = ...
    local out, found = recall(selection.paths, AT_LAUNCH, text, a, b, options)
    return out or contract_pair("einsum", text, a, b, options, found)
  end
  return run(prepare("einsum", text, { n = math.max(count, 1), ... }, options))
end

---The matrix product, by NumPy's rules: leading modes are a batch and broadcast, and a vector is a
---row on the left or a column on the right.
---@param a lunatile.Tensor
---@param b lunatile.Tensor
---@param options lunatile.ContractionOptions?
---@return lunatile.Tensor out
function M.matmul(a, b, options)
  local out, found = recall(selection.paths, AT_LAUNCH, "matmul", a, b, options)
  return out or contract_pair("matmul", "matmul", a, b, options, found)
end

---A forward convolution in one to three dimensions, without flipping the filter.
---@param x lunatile.Tensor (N, input..., C)
---@param w lunatile.Tensor (K, window..., C)
---@param options lunatile.ContractionOptions?
---@return lunatile.Tensor out (N, output..., K)
function M.conv(x, w, options)
  local out, found = recall(selection.paths, AT_LAUNCH, "conv", x, w, options)
  return out or contract_pair("conv", "conv", x, w, options, found)
end

---The plan of a call or, on the CPU, a reference in Lua if no family can run it.
---@param request table
---@return {launch: function|lunatile.Plan, problem: lunatile.Problem}
local function plan_or_reference(request)
  local problem, slots = requests.read(request)
  if problem.device:info().kind == "cpu" and not problem.explicit
    and type(operations.of(problem).reference) == "function"
    and selection.candidates(problem)[1].refusal then
    return { problem = problem, launch = function(given) references.run(problem, slots, given) end }
  end
  return { problem = problem, launch = make_plan(request) }
end

---`operation(inputs..., options)` runs it, and returns its outputs.
---@param operation lunatile.Operation
---@return lunatile.Tensor ...
function operations.metatable.__call(operation, ...)
  local count = #operation.inputs
  local inputs = { n = count, ... }
  if select("#", ...) > count + 1 then
    args.fail("%s takes %d inputs and then its options, but got %d arguments", operation.name,
      count, select("#", ...))
  end
  local key, request, launch =
    read_call(operation, operation.name, operation, inputs, inputs[count + 1])
  local first = inputs[count > 0 and 1] or request[operation.outputs[1]]
  args.expect(first, first, ("%s: %s"):format(operation.name, operation.outputs[1]), "a tensor")
  local device, outputs = first:device(), {}
  local found = cached_plan(device, key, request, plan_or_reference)
  for i, name in ipairs(operation.outputs) do
    local spec = found.problem.operands[name]
    launch[name] = launch[name] or device:tensor(spec:type(), spec:layout(), UNINITIALISED)
    outputs[i] = launch[name]
  end
  found.launch(launch)
  return table.unpack(outputs)
end

local BUILT_IN = { [CONTRACTION] = true, [elementwise.copy] = true, [elementwise.fill] = true }

---Registers an operation for families to implement, in place of a script's own of that name.
---@param declaration lunatile.Declaration
---@return lunatile.Operation
function M.operation(declaration)
  if type(declaration) == "table" and BUILT_IN[operations.by_name[declaration.name]] then
    args.fail("operation: %s is built in, and cannot be replaced", declaration.name)
  end
  selection.next_generation()
  return operations.declare(declaration)
end

---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options table
local function copy_within(dst, src, options)
  local key = table.concat({ "copy", dst:signature(), src:signature(), choice_key(options) }, "|")
  local request = { "copy", src, out = dst, family = options.family, config = options.config }
  cached_plan(dst:device(), key, request) { src, out = dst }
end

---How many elements lie from a layout's lowest offset to its highest.
---@param layout lunatile.Layout|lunatile.Composed
---@return integer
local function span(layout)
  local lowest, highest = layout:range()
  return highest - lowest + 1
end

---Only whole spans cross between devices. A source with large gaps is packed first, so that time
---and memory follow its size, and a destination with any gap is written by a copy on its own side.
---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options table
local function copy_across(dst, src, options)
  local from, to = src:layout(), dst:layout()
  elementwise.check_same_coordinates(from, to)
  if from:size() == 0 then
    return
  end
  local solid = span(to) == to:size() and to:is_injective()
  local compact = solid and to or algebra.layout(from:shape())
  local packed <close> = span(from) // 2 > from:size()
    and src:device():tensor(src:type(), compact, { zero = false }) or nil
  if packed then
    copy_within(packed, src, {})
    src, from = packed, packed:layout()
  end
  if solid and from == to and src:type() == dst:type() and choice_key(options) == "" then
    core.transfer(dst, src)
  else
    local arrived <close> = dst:device():tensor(src:type(), from, { zero = false })
    core.transfer(arrived, src)
    copy_within(dst, arrived, options)
  end
end

local check_copy = args.options("copy", { "family", "config" })

---dst(c) = src(c) for every coordinate, converting the type and crossing devices as needed.
---@param dst lunatile.Tensor
---@param src lunatile.Tensor
---@param options {family: string?, config: table?}?
---@return lunatile.Tensor dst
function M.copy(dst, src, options)
  signature(dst, "copy: the destination")
  signature(src, "copy: the source")
  local to, from = dst:device(), src:device()
  local within = to == from or to:info().kind == "cpu" and from:info().kind == "cpu";
  (within and copy_within or copy_across)(dst, src, check_copy(options))
  return dst
end

---Sets every element to `value`: a number, or `{real, imaginary}`.
---@param value number|number[]
---@return lunatile.Tensor self
function Tensor:fill(value)
  local key = "fill|" .. signature(self, "fill: the receiver")
  cached_plan(self:device(), key, { "fill", out = self }) { out = self, value = value }
  return self
end

---Fills with standard normal values. They depend on the seed and the coordinate alone, so they are
---the same on every device and for every stride.
---@param seed integer? Default 0.
---@return lunatile.Tensor self
function Tensor:randn(seed)
  local key = "randn|" .. signature(self, "randn: the receiver")
  seed = args.integer(args.default(seed, 0), "randn: the seed")
  cached_plan(self:device(), key, { "randn", out = self }) { out = self, seed = seed }
  return self
end

return M

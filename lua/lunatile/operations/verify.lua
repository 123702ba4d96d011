---`lt.verify`: checks an operation's outputs against its reference, on the CPU.
local accuracy = require "lunatile.plan.accuracy"
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local new_owner = require "lunatile.tensor.owner"
local plans = require "lunatile.plan"
local references = require "lunatile.operations.reference"
local requests = require "lunatile.plan.request"

local M = {}

---@class lunatile.Verdict
---@field ok boolean
---@field error number Relative, in the L2 norm over what was checked.
---@field checked integer How many comparisons were made.
---@field share number How much it uses of the bound that it comes nearest to. Over 1 is wrong.
---@field message string Names the first wrong element, or else speaks of the whole.

local DEFAULT_SAMPLES = 4096
local WHOLE_WORK = 1 << 28 -- Multiply-adds that take about half a second.
local COMPARISON_WORK = 32 -- What comparing one element costs, in the same unit.

local read_options = args.options("verify",
  { 1, 2, 3, "samples", "seed", "edges", table.unpack(contraction.operation.keys) })

local function spec_of(value, what)
  what = what:gsub("^%a+:", "verify:")
  args.expect(args.class(value) == "Tensor", value, what, "a tensor")
  args.not_freed(value, what)
  return value:spec()
end

---The same elements in host memory, as a new handle for the caller to close.
local function on_cpu(source)
  return source:device():info().kind == "cpu" and source:view(source:layout())
    or references.copy_to_host(source)
end

local function default_samples(problem)
  local size = problem.operands.out:layout():size()
  local work = size * (problem.k + 0.0 + COMPARISON_WORK)
  return work <= WHOLE_WORK and size or DEFAULT_SAMPLES
end

---The coordinates that out:get takes, from the element's place in M, N and the batch.
local function coordinates(problem, place)
  local values = {}
  for _, group in ipairs { "m", "n", "batch" } do
    local index = place[group]
    for letter in problem.indices[group]:gmatch "." do
      values[letter] = index % problem.extents[letter]
      index = index // problem.extents[letter]
    end
  end
  local list = {}
  for letter in problem.indices.out:gmatch "." do
    list[#list + 1] = values[letter]
  end
  return #list > 0 and table.concat(list, ", ") or "0"
end

---@param found table What a comparison found, in the form that Contraction:verify gives.
---@param first_place string? Of the first wrong element.
---@param wide boolean Whether its values need the digits of an f64.
---@return lunatile.Verdict
local function verdict_of(found, first_place, wide)
  local first, share = found.first_wrong, math.max(found.peak_share, found.whole_share)
  local message = ("all %d checked elements are within tolerance"):format(found.checked)
  if first then
    message = ("%s is %s but should be %s%s; %d of %d checked elements are wrong"):format(
      first_place, accuracy.show(first.got, wide and 17 or 9),
      accuracy.show(first.expected, wide and 17 or 9),
      first.tolerance > 0 and (" to within %.3g"):format(first.tolerance) or "",
      found.wrong, found.checked)
  elseif found.whole_share > 1 then
    message = ("no one element is wrong, but the %d checked are %.3g times as far off as rounding "
      .. "explains; their relative error is %.3g"):format(found.checked, found.whole_share,
      found.error)
  end
  return {
    ok = share <= 1, share = share, error = found.error, checked = found.checked, message = message,
  }
end

---@param input lunatile.Tensor
---@param name string
---@param output lunatile.Tensor
---@param output_name string
local function check_not_overwritten(input, name, output, output_name)
  if input:device() == output:device() and input:pointer() == output:pointer()
    and input:layout():size() > 0 then
    args.fail("verify: %s is %s itself, so its values are gone; pass a copy made before the launch",
      name, output_name)
  end
end

---A contraction's reference can compute single elements, so a large result is checked on samples.
---@param options table
---@return lunatile.Verdict
local function verify_contraction(options)
  if options[4] ~= nil then
    args.fail "verify: more than two operands are not supported; check one pair at a time"
  end
  options = read_options(options)
  local subject, edges, out, c = options[1], options.edges, options.out, options.c
  args.expect(edges == nil or type(edges) == "boolean", edges, "verify: edges", "a boolean")
  spec_of(options[2], "verify: a")
  if options[3] ~= nil or type(subject) ~= "string" then
    spec_of(options[3], "verify: b")
  end
  spec_of(out, "verify: out")
  local problem = contraction.read(options, spec_of)
  for _, name in ipairs(contraction.SIDE_TENSORS) do
    if problem.operands[name] then -- A Tensile problem may have one that the request lacks.
      spec_of(options[name], "verify: " .. name)
    end
  end
  if problem.activation and problem.activation.cuda then
    args.fail "verify: the activation is a CUDA expression, which the CPU cannot run"
  end

  local beta = args.default(options.beta, c and 1 or 0)
  if c and not contraction.is_zero(beta) then
    check_not_overwritten(c, "c", out, "out")
  end

  local host <close> = new_owner()
  for name, key in pairs(contraction.operation.tensor_keys) do
    host[name] = options[key] and on_cpu(options[key])
  end
  local found = problem.contraction:verify(host, args.default(options.alpha, 1), beta,
    args.default(options.samples, default_samples(problem)), args.default(options.seed, 0),
    edges ~= false, options.samples == nil, problem.compute)
  return verdict_of(found,
    found.first_wrong and ("out(%s)"):format(coordinates(problem, found.first_wrong)),
    problem.scalar_type ~= "f32" and problem.scalar_type ~= "c64")
end

---The root mean square and the largest of the moduli of a tensor's finite elements.
---@param tensor lunatile.Tensor
---@return number, number
local function moduli(tensor)
  local squares, finite, largest = 0, 0, 0
  for index = 0, tensor:layout():size() - 1 do
    local modulus = accuracy.modulus(tensor:get(index))
    if modulus < math.huge then
      squares, finite, largest = squares + modulus ^ 2, finite + 1, math.max(largest, modulus)
    end
  end
  return math.sqrt(squares / math.max(finite, 1)), largest
end

---Adds the comparison of every element of one output to what was found.
---@param found table
---@param name string
---@param got lunatile.Tensor
---@param expected lunatile.Tensor
---@param tolerance lunatile.Tolerance?
local function compare(found, name, got, expected, tolerance)
  local size, shares, misses, values = got:layout():size(), 0, 0, 0
  for index = 0, size - 1 do
    local x, y = got:get(index), expected:get(index)
    local share = accuracy.share(x, y, tolerance)
    local miss = type(x) == "table" and { x[1] - y[1], x[2] - y[2] } or x + 0.0 - y
    shares, found.peak_share = shares + share ^ 2, math.max(found.peak_share, share)
    if share > 0 or accuracy.modulus(y) < math.huge then
      misses, values = misses + accuracy.modulus(miss) ^ 2, values + accuracy.modulus(y) ^ 2
    end
    if share > 1 then
      found.wrong = found.wrong + 1
      found.first_wrong = found.first_wrong
        or { place = ("%s(%d)"):format(name, index), got = x, expected = y, tolerance = 0 }
    end
  end
  if tolerance and tolerance.bounds_whole then
    found.whole_share = math.max(found.whole_share, accuracy.whole_share(shares, size))
  end
  found.checked = found.checked + size
  found.error = math.max(misses == 0 and 0 or math.sqrt(misses / values), found.error)
end

---Checks the outputs in a request. A wrong output is a result, not an error.
---@param request table As for lt.plan; a contraction's may have `samples`, `seed` and `edges`.
---@return lunatile.Verdict
function M.verify(request)
  local operation = requests.operation_of(request, "verify")
  if operation == contraction.operation then
    return verify_contraction(request)
  end
  local host <close> = new_owner()
  local on_host = requests.map(request, function(tensor, name)
    spec_of(tensor, "verify: " .. name)
    for _, output in ipairs(operation.outputs) do
      spec_of(request[output], "verify: " .. output)
      if name ~= output then
        check_not_overwritten(tensor, name, request[output], output)
      end
    end
    host[name] = references.copy_to_host(tensor)
    return host[name]
  end)
  on_host.device, on_host.config = nil, nil
  local problem, slots = requests.read(on_host)
  local arguments = references.arguments(slots, host)
  for _, name in ipairs(operation.outputs) do
    references.poison(host[name]) -- What a reference leaves unwritten must not agree by default.
  end
  if type(operation.reference) == "function" then
    references.run(problem, slots, arguments)
  else
    on_host.family = operation.reference.cpu
    plans.plan(on_host)(arguments)
  end

  local rule = accuracy.declared(operation, problem, arguments)
  local found = { checked = 0, wrong = 0, error = 0, peak_share = 0, whole_share = 0 }
  for _, name in ipairs(operation.outputs) do
    local got <close> = on_cpu(request[name])
    compare(found, name, got, host[name], rule(got:type(), moduli(host[name]),
      function(key) return select(2, moduli(host[key])) end))
  end
  return verdict_of(found, found.first_wrong and found.first_wrong.place,
    core.precision(request[operation.outputs[1]]:type()) < core.precision "f32")
end

return M

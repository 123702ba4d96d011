---`lt.verify`: checks an operation's outputs against its reference, on the CPU.
local accuracy = require "lunatile.plan.accuracy"
local args = require "lunatile.support.args"
local compare = require "lunatile.operations.compare"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local new_owner = require "lunatile.tensor.owner"
local plans = require "lunatile.plan"
local references = require "lunatile.operations.reference"
local requests = require "lunatile.plan.request"
local tables = require "lunatile.support.tables"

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
local STEP_WORK = 32 -- What each step of an epilogue adds to that.

local read_options = args.options("verify",
  { 1, 2, 3, "samples", "seed", "edges", table.unpack(contraction.operation.keys) })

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
  local list = problem.indices.out:gsub(".", function(letter) return ", " .. values[letter] end)
  return list ~= "" and list:sub(3) or "0"
end

---A contraction's reference can compute single elements, so a large result is checked on samples.
---@param options table
---@param host table<string, lunatile.Tensor>
---@return table found
local function sample_contraction(options, host)
  local edges = read_options(options).edges
  args.expect(edges == nil or type(edges) == "boolean", edges, "verify: edges", "a boolean")
  local problem = contraction.read(options, function(value, what)
    args.tensor(value, "verify: " .. what:match ": (.*)")
    return value:spec()
  end)
  for name in pairs(problem.operands) do -- A Tensile problem may have one that the request lacks.
    if name ~= "c" and not (name == "b" and problem.unary) then
      args.tensor(host[name], "verify: " .. name)
    end
  end
  if problem.activation and problem.activation.cuda then
    args.fail "verify: the activation is a CUDA expression, which the CPU cannot run"
  end
  local size = problem.operands.out:layout():size()
  local traced = problem.trace_epilogue and problem.trace_epilogue(true)
  local arguments = tables.map(problem.sides, function(name) return host[name] end)
  for i, number in ipairs(problem.numbers) do
    args.expect(number.default, number.type, ("verify: epilogue: numbers[%d]"):format(i),
      "a number")
    arguments[#arguments + 1] = number.default
  end
  local steps = traced and #traced.steps or 0
  local work = size * (problem.k + 0.0 + COMPARISON_WORK + steps * STEP_WORK)
  local samples = work <= WHOLE_WORK and size or DEFAULT_SAMPLES
  ---@type table
  local found = core.verify_contraction(problem, host, args.default(options.alpha, 1),
    args.default(options.beta, host.c and 1 or 0),
    args.default(options.samples, samples), args.default(options.seed, 0),
    edges ~= false, options.samples == nil, arguments, traced)
  found.place = found.first_wrong and ("out(%s)"):format(coordinates(problem, found.first_wrong))
  found.digits = (problem.scalar_type == "f32" or problem.scalar_type == "c64") and 9 or 17
  return found
end

---Adds the comparison of every element of one output to what was found.
---@param found table
---@param name string
---@param got lunatile.Tensor
---@param expected lunatile.Tensor
---@param tolerance lunatile.Tolerance?
local function add_output(found, name, got, expected, tolerance)
  local size, own = got:layout():size(), compare.tensors(got, expected, tolerance or "values")
  found.wrong, found.peak_share = found.wrong + own.wrong, math.max(found.peak_share, own.peak)
  if own.first and not found.place then
    found.place = ("%s(%d)"):format(name, own.first)
    found.first_wrong = { got = accuracy.number(got, own.first),
      expected = accuracy.number(expected, own.first), tolerance = 0 }
    found.digits = core.precision(got:type()) < core.precision "f32" and 17 or 9
  end
  if tolerance and tolerance.bounds_whole then
    found.whole_share = math.max(found.whole_share, accuracy.whole_share(own.shares, size))
  end
  found.checked = found.checked + size
  found.error = math.max(own.misses == 0 and 0 or math.sqrt(own.misses / own.values), found.error)
end

---Runs the reference into outputs of its own, and compares the whole of each.
---@param request table Whose tensors are on the host.
---@param host table<string, lunatile.Tensor>
---@return table found
local function compare_whole(request, host)
  local operation, launch = requests.operation_of(request), args.copy(host, 1)
  request.device, request.config = nil, nil
  local problem, slots = requests.read(request)
  local expected <close> = new_owner()
  for _, name in ipairs(operation.outputs) do
    expected[name] = references.copy_to_host(host[name])
    launch[name] = references.poison(expected[name])
  end
  launch = references.arguments(slots, launch)
  if type(operation.reference) == "function" then
    references.run(problem, slots, launch)
  else
    request.family = operation.reference.cpu
    plans.plan(request)(launch)
  end
  local rule = operation.rule(problem, launch)
  local found = { checked = 0, wrong = 0, error = 0, peak_share = 0, whole_share = 0 }
  for _, name in ipairs(operation.outputs) do
    add_output(found, name, host[name], expected[name], rule(host[name]:type(),
      accuracy.typical(expected[name]) or 0, function(key) return launch[key] end))
  end
  return found
end

---@param found table
---@return string
local function explain(found)
  local first = found.first_wrong
  if first then
    return ("%s is %s but should be %s%s; %d of %d checked elements are wrong"):format(found.place,
      accuracy.show(first.got, found.digits), accuracy.show(first.expected, found.digits),
      first.tolerance > 0 and (" to within %.3g"):format(first.tolerance) or "",
      found.wrong, found.checked)
  elseif found.whole_share > 1 then
    return ("no one element is wrong, but the %d checked are %.3g times as far off as rounding "
      .. "explains; their relative error is %.3g"):format(found.checked, found.whole_share,
      found.error)
  end
  return ("all %d checked elements are within tolerance"):format(found.checked)
end

---Checks the outputs in a request. A wrong output is a result, not an error.
---@param request table As for lt.plan; a contraction's may have `samples`, `seed` and `edges`.
---@return lunatile.Verdict
function M.verify(request)
  local operation = requests.operation_of(request, "verify")
  if requests.is_chain(request) then
    args.fail "verify: more than two operands are not supported; check one pair at a time"
  end
  for _, name in ipairs(operation.outputs) do
    args.tensor(request[name], "verify: " .. name)
  end
  local host <close> = new_owner()
  local on_host = requests.map(request, function(tensor, name)
    args.tensor(tensor, "verify: " .. name)
    local twin = operation.same_as[name] or request.epilogue and name:find "^side%d" and "out"
    local output = request[twin]
    if output and not contraction.is_zero(request[operation.needed_by[name]])
      and tensor:device() == output:device() and tensor:pointer() == output:pointer()
      and tensor:layout():size() > 0 then
      args.fail("verify: %s is %s itself, so its values are gone; pass a copy made before the "
        .. "launch", name, twin)
    end
    host[name] = references.on_host(tensor --[[@as lunatile.Tensor]])
    return host[name]
  end)
  local found = operation == contraction.operation and sample_contraction(request, host)
    or compare_whole(on_host, host)
  local share = math.max(found.peak_share, found.whole_share)
  return {
    ok = share <= 1, share = share, error = found.error, checked = found.checked,
    message = explain(found),
  }
end

return M

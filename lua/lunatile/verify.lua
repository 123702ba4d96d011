---Checks a contraction's output against the CPU's reference arithmetic.
local args = require "lunatile.args"
local contraction = require "lunatile.contraction"
local core = require "lunatile.core"
local device = require("lunatile.device").device

local M = {}

---@class lunatile.Verdict
---@field ok boolean
---@field error number Relative, in the L2 norm over what was checked.
---@field checked integer How many comparisons were made.
---@field message string Names the first wrong element, or says how much was checked.

local DEFAULT_SAMPLES = 4096
local WHOLE_WORK = 1 << 28 -- Multiply-adds that take about half a second.
local COMPARISON_WORK = 32 -- What comparing one element costs, in the same unit.

local read_options = args.options("verify",
  { 1, 2, 3, "out", "c", "alpha", "beta", "samples", "seed", "edges" })

local function tensor(value, name)
  args.expect(args.class(value) == "Tensor", value, "verify: " .. name, "a tensor")
  return value
end

---The same elements in host memory, as a new handle for the caller to close.
local function on_cpu(source)
  if source:device():info().kind == "cpu" then
    return source:view(source:layout())
  end
  local copy <close> = device("cpu"):tensor(source:type(), source:layout(), { zero = false })
  core.transfer(copy, source)
  return copy:view(copy:layout())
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

local function show(value, digits)
  if type(value) == "table" then
    return ("{%s, %s}"):format(show(value[1], digits), show(value[2], digits))
  elseif value ~= value then
    return "NaN"
  end
  return math.type(value) == "integer" and tostring(value) or ("%." .. digits .. "g"):format(value)
end

local function explain(problem, verdict)
  local first = verdict.first_wrong
  if not first then
    return ("all %d checked elements are within tolerance"):format(verdict.checked)
  end
  local digits = (problem.scalar_type == "f32" or problem.scalar_type == "c64") and 9 or 17
  return ("out(%s) is %s but should be %s%s; %d of %d checked elements are wrong"):format(
    coordinates(problem, first), show(first.got, digits), show(first.expected, digits),
    first.tolerance > 0 and (" to within %.3g"):format(first.tolerance) or "",
    verdict.wrong, verdict.checked)
end

---Checks that out = alpha * einsum(a, b) + beta * c. A wrong output is a result, not an error.
---@param options table {einsum, a, b, out=, c=, alpha=, beta=, samples=, seed=, edges=}
---@return lunatile.Verdict
function M.verify(options)
  options = read_options(options)
  local text, edges = options[1], options.edges
  args.expect(type(text) == "string", text, "verify: the einsum", "a string")
  args.expect(edges == nil or type(edges) == "boolean", edges, "verify: edges", "a boolean")
  local a, b, out = tensor(options[2], "a"), tensor(options[3], "b"), tensor(options.out, "out")
  local c = options.c ~= nil and tensor(options.c, "c") or nil
  local problem = contraction.new(text, a, b, out, c)

  local function given(name, default)
    if options[name] == nil then
      return default
    end
    return options[name]
  end
  local alpha, beta = given("alpha", 1), given("beta", c and 1 or 0)
  local reads_c = beta ~= 0 and not (type(beta) == "table" and beta[1] == 0 and beta[2] == 0)
  if reads_c and c and c:device() == out:device() and c:pointer() == out:pointer()
    and c:layout():size() > 0 then
    args.fail "verify: c is out itself, so its values are gone; pass a copy made before the launch"
  end

  local host_a <close> = on_cpu(a)
  local host_b <close> = on_cpu(b)
  local host_out <close> = on_cpu(out)
  local host_c <close> = c and on_cpu(c)
  local verdict = core.verify(text, host_a, host_b, host_out, host_c, alpha, beta,
    given("samples", default_samples(problem)), given("seed", 0), edges ~= false)
  return {
    ok = verdict.wrong == 0,
    error = verdict.error,
    checked = verdict.checked,
    message = explain(problem, verdict),
  }
end

return M

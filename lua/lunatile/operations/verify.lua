---Checks a contraction's output against the CPU's reference arithmetic.
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local device = require("lunatile.tensor.device").device
local SIDE_TENSORS = require("lunatile.families.fused").SIDE_TENSORS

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
  { 1, 2, 3, "samples", "seed", "edges", table.unpack(contraction.OPTIONS) })

local function spec_of(value, what)
  what = what:gsub("^%a+:", "verify:")
  args.expect(args.class(value) == "Tensor", value, what, "a tensor")
  args.not_freed(value, what)
  return value:spec()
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

---@param value lunatile.Scalar
---@param digits integer
---@return string
function M.show(value, digits)
  if type(value) == "table" then
    return ("{%s, %s}"):format(M.show(value[1], digits), M.show(value[2], digits))
  elseif value ~= value then
    return "NaN"
  end
  return math.type(value) == "integer" and tostring(value) or ("%." .. digits .. "g"):format(value)
end

local function explain(problem, verdict)
  local first = verdict.first_wrong
  if not first and verdict.whole_share > 1 then
    return ("no one element is wrong, but the %d checked are %.3g times as far off as rounding "
      .. "explains; their relative error is %.3g"):format(verdict.checked, verdict.whole_share,
      verdict.error)
  elseif not first then
    return ("all %d checked elements are within tolerance"):format(verdict.checked)
  end
  local digits = (problem.scalar_type == "f32" or problem.scalar_type == "c64") and 9 or 17
  return ("out(%s) is %s but should be %s%s; %d of %d checked elements are wrong"):format(
    coordinates(problem, first), M.show(first.got, digits), M.show(first.expected, digits),
    first.tolerance > 0 and (" to within %.3g"):format(first.tolerance) or "",
    verdict.wrong, verdict.checked)
end

---The metatable of a table that frees its tensors when it is closed.
M.CLOSES_ALL = {
  __close = function(tensors)
    for _, tensor in pairs(tensors) do
      tensor:free()
    end
  end,
}

---Checks a contraction's `out`. A wrong output is a result, not an error.
---@param options table A request as for lt.plan, and `samples`, `seed` and `edges`.
---@return lunatile.Verdict
function M.verify(options)
  if type(options) == "table" and options[4] ~= nil then
    args.fail "verify: more than two operands are not supported; check one pair at a time"
  end
  options = read_options(options)
  local subject, edges, out, c = options[1], options.edges, options.out, options.c
  args.expect(type(subject) == "string" or contraction.is_problem(subject), subject,
    "verify: the einsum", "a string or a problem")
  args.expect(edges == nil or type(edges) == "boolean", edges, "verify: edges", "a boolean")
  spec_of(options[2], "verify: a")
  if options[3] ~= nil or type(subject) ~= "string" then
    spec_of(options[3], "verify: b")
  end
  spec_of(out, "verify: out")
  local problem = contraction.read(options, spec_of)
  for _, name in ipairs(SIDE_TENSORS) do
    if problem.operands[name] then -- A Tensile problem may have one that the request lacks.
      spec_of(options[name], "verify: " .. name)
    end
  end
  if problem.activation and problem.activation.cuda then
    args.fail "verify: the activation is a CUDA expression, which the CPU cannot run"
  end

  local beta = args.default(options.beta, c and 1 or 0)
  if c and not contraction.is_zero(beta) and c:device() == out:device()
    and c:pointer() == out:pointer() and c:layout():size() > 0 then
    args.fail "verify: c is out itself, so its values are gone; pass a copy made before the launch"
  end

  local host <close> = setmetatable({}, M.CLOSES_ALL)
  for name, key in pairs(contraction.TENSOR_KEYS) do
    host[name] = options[key] and on_cpu(options[key])
  end
  local verdict = problem.contraction:verify(host, args.default(options.alpha, 1), beta,
    args.default(options.samples, default_samples(problem)), args.default(options.seed, 0),
    edges ~= false, options.samples == nil, problem.compute)
  local share = math.max(verdict.peak_share, verdict.whole_share)
  return {
    ok = share <= 1,
    share = share,
    error = verdict.error,
    checked = verdict.checked,
    message = explain(problem, verdict),
  }
end

return M

---How far two right results may be from each other.
local args = require "lunatile.support.args"
local core = require "lunatile.core"

local M = {}

---A candidate and the reference are each in error.
local SIDES = 2

---The norm of a few normal products is often well above its mean.
local NORM_SPREAD = 4

---Epsilons of a typical result, for what is added to the sum and for the activation.
local EPILOGUE_ERROR = 64

---Of a typical value: the most that a default allows, so that zeros fail even as 8-bit floats.
local WIDEST_SHARE = 1 / 8

local SAMPLES = 257
local MOST_DEVIATIONS = 5 -- Of a normal value, among a tensor's.

---A value may be this far from the expected one: absolute + relative * |expected|, beyond
---rounding * |expected|. Its share is how much of that it uses.
---@class lunatile.Tolerance
---@field relative number
---@field absolute number
---@field rounding number?
---@field largest number? What an infinity counts as, beside a finite value.
---@field bounds_whole boolean? Whether the shares must also be small on average.

---Takes an output's type, the root mean square of its values, and a function that gives the values
---of any argument. Nil means equal bits.
---@alias lunatile.ToleranceRule
---| fun(type: string, typical: number, values: fun(key: any): lunatile.Tensor): lunatile.Tolerance?

---@type lunatile.ToleranceRule
function M.equal_bits() return nil end

---@param value lunatile.Scalar
---@return number
function M.modulus(value)
  return type(value) == "table" and math.sqrt(value[1] ^ 2 + value[2] ^ 2) or math.abs(value + 0.0)
end

---An element as a number to compute with: 0 or 1 for a bool, and a float for a u64 from 2^63.
---@param tensor lunatile.Tensor
---@param index integer
---@return lunatile.Scalar
function M.number(tensor, index)
  local value = tensor:get(index)
  if type(value) == "boolean" then
    return value and 1 or 0
  end
  return tensor:type() == "u64" and value < 0 and value + 2.0 ^ 64 or value
end

---The root mean square of a sample of the finite elements; nil if there are none.
---@param tensor lunatile.Tensor
---@return number?
function M.typical(tensor)
  local size, squares, finite = tensor:layout():size(), 0, 0
  for sample = 0, math.min(size, SAMPLES) - 1 do
    local index = size <= SAMPLES and sample or math.floor(sample * 0.618034 % 1 * size)
    local square = M.modulus(M.number(tensor, index)) ^ 2
    if square < math.huge then
      squares, finite = squares + square, finite + 1
    end
  end
  return finite > 0 and math.sqrt(squares / finite) or nil
end

---@param tensor lunatile.Tensor Of normal values.
---@return number
local function largest_of(tensor)
  return (M.typical(tensor) or 0) * math.min(tensor:layout():size() ^ 0.5, MOST_DEVIATIONS)
end

---Whether a sum takes one element of a or b more than once, so that its errors may agree.
---@param problem lunatile.Problem
---@return boolean
local function repeats_terms(problem)
  local function repeats(role) return not problem.grouped[role]:inner():mode(1):is_injective() end
  return repeats "a" or not problem.unary and repeats "b"
end

---Results may differ by one rounding, and by what lt.verify allows a sum of standard normal values.
---@param problem lunatile.Problem
---@param alpha lunatile.Scalar A factor on the sum.
---@param scales string[] The tensors that are further factors.
---@return lunatile.ToleranceRule
---@return boolean? whole_numbers Whether the inputs must be, for the rule to hold.
function M.of_sums(problem, alpha, scales)
  if problem.scalar_type == "i64" then
    return M.equal_bits
  end
  local peak = SIDES * core.peak_ratio
  local term = core.types[problem.scalar_type].kind == "complex" and 2 or 1
  local norm = term * (math.sqrt(problem.k) + NORM_SPREAD)
  local of_terms = core.sum_error(problem, norm, norm, term * problem.k)
  local likely, worst = core.sum_error(problem, 1, 1, 1)
  local drift = repeats_terms(problem) and SIDES * worst or 0
  local of_typical = drift + EPILOGUE_ERROR * core.precision(problem.scalar_type)
  return function(type, typical, values_of)
    local epsilon, smallest, largest = core.precision(type)
    local factor = M.modulus(alpha)
    for _, name in ipairs(scales) do
      factor = factor * (problem.operands[name] and largest_of(values_of(name)) or 1)
    end
    return {
      rounding = epsilon, largest = largest, bounds_whole = true, relative = peak * likely + drift,
      absolute = smallest + peak * factor * of_terms + of_typical * typical,
    }
    -- What the script wrote may magnify any difference between two sums.
  end, problem.epilogue ~= nil or problem.activation and not problem.activation.name
end

---@param share any
---@param what string
function M.check_share(share, what)
  args.expect(share == nil or math.type(share) and share >= 0 and share < math.huge, share, what,
    "a finite number of at least 0")
end

---@param share number? Of the expected value plus a typical one. By default it follows the type.
---@param slack number? A share that is added to that default.
---@return lunatile.ToleranceRule
function M.of_share(share, slack)
  return function(type, typical)
    local epsilon, _, largest = core.precision(type)
    if share or epsilon == 0 then
      return share and { relative = share, absolute = share * typical }
    end
    -- A narrow type's own rounding is most of its bound, which leaves room for a small error in
    -- every element.
    local bound = math.max(2 * epsilon, math.sqrt(epsilon) / 16)
      + math.min(slack or 0, WIDEST_SHARE)
    return {
      rounding = epsilon, largest = largest, bounds_whole = core.types[type].bits <= 16,
      relative = bound - epsilon, absolute = math.min(bound, WIDEST_SHARE) * typical,
    }
  end
end

---How many times as far off a whole tensor is as rounding explains.
---@param squares number The sum of the squares of its elements' shares.
---@param size integer
---@return number
function M.whole_share(squares, size)
  return math.sqrt(squares / (1 + size / core.peak_ratio ^ 2))
end

---@param value lunatile.Scalar|boolean
---@param digits integer
---@return string
function M.show(value, digits)
  if type(value) == "table" then
    return ("{%s, %s}"):format(M.show(value[1], digits), M.show(value[2], digits))
  end
  return value ~= value and "NaN" or math.type(value) ~= "float" and tostring(value)
    or ("%." .. digits .. "g"):format(value)
end

return M

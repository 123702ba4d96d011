-- What each operation means, stated in Lua apart from src/ir/. Each gives an exact or f64 result,
-- which the caller wraps or rounds to the type.
local M = {}

local function same(a) return a end

M.bool = {
  bit_and = function(a, b) return a and b end, bit_or = function(a, b) return a or b end,
  bit_xor = function(a, b) return a ~= b end, bit_not = function(a) return not a end,
  less = function(a, b) return b and not a end, less_equal = function(a, b) return b or not a end,
  greater = function(a, b) return a and not b end,
  greater_equal = function(a, b) return a or not b end,
  equal = function(a, b) return a == b end, not_equal = function(a, b) return a ~= b end,
}
M.bool.maximum, M.bool.minimum = M.bool.bit_or, M.bool.bit_and

local function real(less)
  local function at_most(a, b) return less(a, b) or a == b end
  local function extreme(a, b, takes_b)
    return a ~= a and a or (b ~= b or takes_b) and b or a
  end
  local function is_below(a, b) return less(a, b) or a == 0 and b == 0 and 1 / a < 1 / b end
  local function maximum(a, b) return extreme(a, b, is_below(a, b)) end
  local function minimum(a, b) return extreme(a, b, is_below(b, a)) end
  return {
    add = function(a, b) return a + b end, subtract = function(a, b) return a - b end,
    multiply = function(a, b) return a * b end, negative = function(a) return -a end,
    less = less, greater = function(a, b) return less(b, a) end, less_equal = at_most,
    greater_equal = function(a, b) return at_most(b, a) end,
    equal = M.bool.equal, not_equal = M.bool.not_equal, maximum = maximum, minimum = minimum,
    relu = function(a) return maximum(a, 0) end,
    clamp = function(a, b, c) return minimum(maximum(a, b), c) end,
    conj = same, real = same, imag = function() return 0 end,
  }
end

local function is_less(a, b) return a < b end

local function split_mix(key, counter)
  local x = key + (counter + 1) * 0x9e3779b97f4a7c15
  x = (x ~ x >> 30) * 0xbf58476d1ce4e5b9
  x = (x ~ x >> 27) * 0x94d049bb133111eb
  return x ~ x >> 31
end

local function normal(seed, index, part)
  local function uniform(counter)
    return (split_mix(split_mix(seed, part & 0xffffffff), counter) >> 11 | 1) * 2 ^ -53
  end
  return math.sqrt(-2 * math.log(uniform(2 * index)))
    * math.sin((uniform(2 * index + 1) - 0.5) * math.pi)
end

function M.integer(bits, is_signed)
  local less = is_signed and is_less or math.ult
  local meanings = real(less)
  local function quotient(a, b)
    if is_signed or a >= 0 and b >= 0 then
      return a // b
    end
    local most = b < 0 and 0 or (a >> 1) // b << 1
    return most + (less(a - most * b, b) and 0 or 1)
  end
  local function pow(a, b)
    if less(b, 0) then
      return a == 1 and 1 or a == -1 and 1 - 2 * (b & 1) or 0
    end
    return b == 0 and 1 or pow(a * a, b >> 1) * (b & 1 == 1 and a or 1)
  end
  function meanings.floor_divide(a, b) return b == 0 and 0 or quotient(a, b) end
  function meanings.remainder(a, b) return b == 0 and 0 or a - quotient(a, b) * b end
  function meanings.fma(a, b, c) return a * b + c end
  function meanings.abs(a) return less(a, 0) and -a or a end
  function meanings.bit_and(a, b) return a & b end
  function meanings.bit_or(a, b) return a | b end
  function meanings.bit_xor(a, b) return a ~ b end
  function meanings.bit_not(a) return ~a end
  function meanings.shift_left(a, b) return math.ult(b, bits) and a << b or 0 end
  function meanings.shift_right(a, b)
    b = math.ult(b, bits) and b or 64
    return less(a, 0) and ~(~a >> b) or a >> b
  end
  meanings.pow, meanings.floor, meanings.round, meanings.normal = pow, same, same, normal
  return meanings
end

local function with_sign_of(x, other) return (other < 0 or 1 / other < 0) and -x or x end
local function floor(a) return math.abs(a) < 2 ^ 52 and a ~= 0 and math.floor(a) + 0.0 or a end

local function round(a)
  local size = math.abs(a)
  return size < 2 ^ 52 and with_sign_of(size + 2 ^ 52 - 2 ^ 52, a) or a
end

local function erf(a)
  if a ~= a or math.abs(a) > 6 then
    return a ~= a and a or with_sign_of(1.0, a)
  end
  local term, sum = a, a
  for n = 1, 150 do
    term = term * 2 * a * a / (2 * n + 1)
    sum = sum + term
  end
  return 2 / math.sqrt(math.pi) * math.exp(-a * a) * sum
end

local function remainder(a, b) return a % b == 0 and with_sign_of(0.0, b) or a % b end
local function sigmoid(a) return 1 / (1 + math.exp(-a)) end

M.float = real(is_less)
for name, meaning in pairs {
  abs = math.abs, exp = math.exp, log = math.log, sqrt = math.sqrt, sin = math.sin, cos = math.cos,
  floor = floor, round = round, erf = erf, remainder = remainder, sigmoid = sigmoid,
  divide = function(a, b) return a / b end, pow = function(a, b) return a ^ b end,
  exp2 = function(a) return 2 ^ a end, log2 = function(a) return math.log(a, 2) end,
  rsqrt = function(a) return 1 / math.sqrt(a) end, silu = function(a) return a * sigmoid(a) end,
  fma = function(a, b, c) return a * b + c end,
  gelu = function(a) return a / 2 * (1 + erf(a / math.sqrt(2))) end,
  tanh = function(a)
    return math.abs(a) < 1e-4 and a * (1 - a * a / 3) or 2 * sigmoid(2 * a) - 1
  end,
  floor_divide = function(a, b)
    local whole = b * b == math.huge and math.abs(a) < math.abs(b)
      and (remainder(a, b) == a and 0 or -1) or round((a - remainder(a, b)) / b)
    return whole ~= whole and a / b or whole == 0 and with_sign_of(0.0, a / b) or whole
  end,
} do
  M.float[name] = meaning
end

-- Complex numbers are pairs. These hold only for finite ones of moderate size.
local function add(a, b) return { a[1] + b[1], a[2] + b[2] } end
local function multiply(a, b) return { a[1] * b[1] - a[2] * b[2], a[1] * b[2] + a[2] * b[1] } end
local function abs(a) return math.sqrt(a[1] ^ 2 + a[2] ^ 2) end
local function conj(a) return { a[1], -a[2] } end
local function negative(a) return { -a[1], -a[2] } end
local function divide(a, b) return multiply(multiply(a, conj(b)), { abs(b) ^ -2, 0 }) end
local function exp(a) return multiply({ math.exp(a[1]), 0 }, { math.cos(a[2]), math.sin(a[2]) }) end
local function log(a) return { math.log(abs(a)), math.atan(a[2], a[1]) } end
local function pow(a, b) return exp(multiply(b, log(a))) end
local function cosh(a) return multiply(add(exp(a), exp(negative(a))), { 0.5, 0 }) end
local function sinh(a) return add(exp(a), negative(cosh(a))) end
local function equal(a, b) return a[1] == b[1] and a[2] == b[2] end

M.complex = {
  add = add, multiply = multiply, abs = abs, conj = conj, negative = negative, divide = divide,
  exp = exp, log = log, pow = pow, equal = equal,
  not_equal = function(a, b) return not equal(a, b) end,
  subtract = function(a, b) return add(a, negative(b)) end,
  sqrt = function(a) return pow(a, { 0.5, 0 }) end,
  cos = function(a) return cosh { -a[2], a[1] } end,
  sin = function(a) return multiply(sinh { -a[2], a[1] }, { 0, -1 }) end,
  tanh = function(a) return divide(sinh(a), cosh(a)) end,
  round = function(a) return { round(a[1]), round(a[2]) } end,
  real = function(a) return a[1] end, imag = function(a) return a[2] end,
}

return M

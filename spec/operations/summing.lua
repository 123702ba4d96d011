---Dot products as hardware rounds them, and data to try them on.
local lt = require "lunatile"

local M = {}

local cpu = lt.device "cpu"

local function single(x) return (string.unpack("f", string.pack("f", x))) end

local function truncated(x, beside, bits)
  local grid = beside > 0 and 2 ^ (math.floor(math.log(beside, 2)) - bits) or 1
  return math.modf(x / grid) * grid
end

---Adds in f32, with every `lanes`-th term in one accumulator, and then adds those as a tree.
function M.in_lanes(lanes)
  return function(terms)
    local sums = {}
    for k, term in ipairs(terms) do
      sums[k % lanes] = single((sums[k % lanes] or 0) + term)
    end
    local half = lanes // 2
    while half > 0 do
      for lane = 0, half - 1 do
        sums[lane] = single((sums[lane] or 0) + (sums[lane + half] or 0))
      end
      half = half // 2
    end
    return sums[0]
  end
end

---Adds `group` terms at a time, each cut to `bits` below the largest, and cuts the sum too. After
---`run` terms the sum is added to a total in f32.
function M.in_tensor_cores(group, bits, run)
  return function(terms)
    local total, sum = 0, 0
    for first = 1, #terms, group do
      local last, largest = math.min(first + group - 1, #terms), math.abs(sum)
      for k = first, last do
        largest = math.max(largest, math.abs(terms[k]))
      end
      sum = truncated(sum, largest, bits)
      for k = first, last do
        sum = sum + truncated(terms[k], largest, bits)
      end
      sum = truncated(sum, math.abs(sum), math.min(bits, 23))
      if last % run == 0 or last == #terms then
        total, sum = single(total + sum), 0
      end
    end
    return total
  end
end

---Each gives element k, from 0, of a and of b, given two standard normal values and K.
M.DATA = {
  normal = function(_, x, y) return x, y end,
  shifted = function(_, x, y) return x + 0.25, y + 0.25 end,
  positive = function(_, x, y) return math.abs(x), math.abs(y) end,
  constant = function() return 0.3, 0.7 end,
  halves = function(k, x, _, size) return x * x, k < size // 2 and 0.7 or -0.7 end,
  alternating = function(k, x) return math.abs(x), k % 2 == 0 and 0.7 or -0.7 end,
  periodic = function(k) return k % 4 == 0 and 0.3 or -0.1, 0.7 end,
  spike = function(k, x, y) return k == 0 and 256 or math.abs(x) / 16, k == 0 and 256 or y / 16 end,
  stagnant = function(k) return k == 0 and 256 or 0.06, k == 0 and 256 or 0.06 end,
}

---Two vectors of that data, and their products once each value has been through `narrow`.
function M.operands(data, type, size, narrow, seed)
  local normal = cpu:tensor("f32", lt.layout(2 * size)):randn(seed or 1)
  local a, b, terms = cpu:tensor(type, lt.layout(size)), cpu:tensor(type, lt.layout(size)), {}
  for k = 0, size - 1 do
    local x, y = data(k, normal:get(2 * k), normal:get(2 * k + 1), size)
    a:set(k, x)
    b:set(k, y)
    x, y = a:get(k), b:get(k)
    terms[k + 1] = narrow and narrow(x) * narrow(y) or x * y
  end
  return a, b, terms
end

function M.to_tf32(x) return truncated(x, math.abs(x), 10) end

local bf16 = cpu:tensor("bf16", lt.layout(1))

function M.to_bf16(x)
  bf16:set(0, x)
  return bf16:get(0)
end

return M

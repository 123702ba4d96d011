---What the functions must give, in plain Lua. Each takes the arguments and then the results, and
---checks one sample, such as a row. `x(i, j)` reads an element, `x:pick()` draws a coordinate,
---and `out:expect(value, slack, i, j)` allows the type's rounding and that much more.
local M = {}

---What arithmetic in f32 may lose, of values near 1.
local F32 = 2e-5
---A product may be rounded to bf16 before it is used.
local BF16 = 2 ^ -8

local function sum(count, term)
  local total = 0
  for i = 0, count - 1 do
    total = total + term(i)
  end
  return total
end

---The largest term, and its first place.
local function largest(count, term)
  local best, place = -math.huge, 0
  for i = 0, count - 1 do
    local value = term(i)
    if value > best then
      best, place = value, i
    end
  end
  return best, place
end

---Calls `action` with both ends of a range, and with up to 1,000 places between.
local function along(count, action)
  for i = 0, count - 2, count // 1000 + 1 do
    action(i)
  end
  action(count - 1)
end

local function moments(count, term)
  local squares = 0
  local mean = sum(count, function(i)
    local value = term(i)
    squares = squares + value * value
    return value
  end) / count
  return mean, squares / count - mean * mean
end

---The data are standard normal, so no power overflows.
local function log_sum_exp(count, term)
  return math.log(sum(count, function(i) return math.exp(term(i)) end))
end

local function silu(x) return x / (1 + math.exp(-x)) end

local function gelu(x) -- By the series of the normal distribution's integral.
  if math.abs(x) > 8 then
    return math.max(x, 0)
  end
  local term, series = x, x
  for odd = 3, 401, 2 do
    term = term * x * x / odd
    series = series + term
  end
  return x * (0.5 + series * math.exp(-x * x / 2) / math.sqrt(2 * math.pi))
end

function M.swiglu(g, u, out)
  local i, j = out:pick()
  out:expect(silu(g(i, j)) * u(i, j), F32, i, j)
end

function M.bias_gelu(x, b, out)
  local i, j = out:pick()
  out:expect(gelu(x(i, j) + b(j)), F32, i, j)
end

function M.add_transposed(a, b, out)
  local i, j = out:pick()
  assert(out.tensor:layout()(0, 1) == 1, "the result is not row-major")
  out:expect(a(i, j) + b(j, i), 0, i, j)
end

function M.adamw(p, g, m, v, rate, step, new_p, new_m, new_v)
  local i = p:pick()
  local first, second = m(i) + (g(i) - m(i)) / 10, v(i) + (g(i) ^ 2 - v(i)) / 1000
  local update = first / (1 - 0.9 ^ step) / (math.sqrt(second / (1 - 0.999 ^ step)) + 1e-8)
  new_p:expect(p(i) * (1 - rate * 0.01) - rate * update, 1e-6, i)
  new_m:expect(first, 1e-6, i)
  new_v:expect(second, 0, i)
end

M.adamw_in_place = M.adamw

function M.rope(x, cos, sin, out)
  local i, head, j = out:pick()
  local half = x.shape[3] // 2
  local partner, angle = j < half and -x(i, head, j + half) or x(i, head, j - half),
    j % cos.shape[3]
  out:expect(x(i, head, j) * cos(i, 0, angle) + partner * sin(i, 0, angle), F32, i, head, j)
end

M.rotate_half = M.rope

local function check_rmsnorm(row, w, out, i)
  local width = w.shape[1]
  local root = math.sqrt(sum(width, function(j) return row(j) ^ 2 end) / width + 1e-6)
  along(width, function(j) out:expect(row(j) / root * w(j), F32, i, j) end)
end

function M.rmsnorm(x, w, out)
  local i = x:pick()
  check_rmsnorm(function(j) return x(i, j) end, w, out, i)
end

function M.add_rmsnorm(x, r, w, out, total)
  local i = x:pick()
  local function row(j) return x(i, j) + r(i, j) end
  check_rmsnorm(row, w, out, i)
  along(x.shape[2], function(j) total:expect(row(j), 0, i, j) end)
end

function M.layernorm(x, w, b, out)
  local i = x:pick()
  local mean, variance = moments(x.shape[2], function(j) return x(i, j) end)
  along(x.shape[2], function(j)
    out:expect((x(i, j) - mean) / math.sqrt(variance + 1e-5) * w(j) + b(j), F32, i, j)
  end)
end

M.layernorm_by_width = M.layernorm

function M.groupnorm_silu(x, out)
  local n, _, group = x:pick()
  local count, width = x.shape[2] * x.shape[4], x.shape[4]
  local function term(i) return x(n, i // width, group, i % width) end
  local mean, variance = moments(count, term)
  along(count, function(i)
    out:expect(silu((term(i) - mean) / math.sqrt(variance + 1e-5)), F32, n, i // width, group,
      i % width)
  end)
end

---@param at fun(k: integer): ... The coordinate of each element of the line.
---@param seen integer? How many are not masked.
local function check_softmax(x, out, count, at, seen)
  seen = seen or count
  local total = log_sum_exp(seen, function(k) return x(at(k)) end)
  along(count, function(k) out:expect(k < seen and math.exp(x(at(k)) - total) or 0, 0, at(k)) end)
end

function M.softmax(x, out)
  local i = x:pick()
  check_softmax(x, out, x.shape[2], function(k) return i, k end)
end

function M.softmax_columns(x, out)
  local _, j = x:pick()
  check_softmax(x, out, x.shape[1], function(k) return k, j end)
end

function M.causal_softmax(x, out)
  local head, i = x:pick()
  check_softmax(x, out, x.shape[3], function(k) return head, i, k end, i + 1)
end

function M.cross_entropy(x, labels, out)
  local i = x:pick()
  out:expect(log_sum_exp(x.shape[2], function(j) return x(i, j) end) - x(i, labels(i)), F32, i)
end

function M.channel_moments(x, means, variances)
  local images, _, height, width = table.unpack(x.shape)
  local channel = means:pick()
  local mean, variance = moments(images * height * width, function(i)
    return x(i // (height * width), channel, i // width % height, i % width)
  end)
  means:expect(mean, 1e-6, channel)
  variances:expect(variance, 0, channel)
end

function M.quantise_fp8(x, out, scales)
  local i, group = x:pick()
  local scale = largest(x.shape[3], function(j) return math.abs(x(i, group, j)) end) / 448
  scales:expect(scale, 0, i, group, 0)
  along(x.shape[3], function(j) out:expect(x(i, group, j) / scale, 2 ^ -10, i, group, j) end)
end

function M.argmax(x, out)
  local i = x:pick()
  out:expect(select(2, largest(x.shape[2], function(j) return x(i, j) end)), 0, i)
end

function M.cumsum(x, out)
  local i, total = x:pick(), 0
  for j = 0, x.shape[2] - 1 do
    total = total + x(i, j)
    out:expect(total, F32 * math.sqrt(j + 1), i, j)
  end
end

---The whole is too long to add up, so a stretch is added to the result before it.
function M.long_cumsum(x, out)
  local last = x:pick()
  local first = math.max(last - 50000, 0)
  local before = first > 0 and out(first - 1) or 0
  out:expect(before + sum(last - first + 1, function(i) return x(first + i) end),
    F32 * math.sqrt(last + 1), last)
end

function M.row_sums(x, out)
  local i = out:pick()
  out:expect(sum(x.shape[2], function(j) return x(i, j) end), F32 * math.sqrt(x.shape[2]), i)
end

function M.column_sums(x, out)
  local j = out:pick()
  out:expect(sum(x.shape[1], function(i) return x(i, j) end), F32 * math.sqrt(x.shape[1]), j)
end

---Its rows are all the same.
function M.full_sum(x, out)
  local rows, width = table.unpack(x.shape)
  out:expect(rows * sum(width, function(j) return x(0, j) end), F32 * rows * math.sqrt(width), 0)
end

function M.transposed_norms(x, out)
  local j = out:pick()
  out:expect(math.sqrt(sum(x.shape[1], function(i) return x(i, j) ^ 2 end)), 0, j)
end

function M.max_pool(x, out)
  local n, c, i, j = out:pick()
  out:expect((largest(4, function(k) return x(n, c, 2 * i + k // 2, 2 * j + k % 2) end)), 0, n, c,
    i, j)
end

function M.embed(rows, indices, out)
  local i, j = out:pick()
  out:expect(rows(indices(i), j), 0, i, j)
end

function M.stencil_7(u, out)
  local i, j, k = out:pick()
  local around = sum(2, function(side)
    local far = 2 * side
    return u(i + far, j + 1, k + 1) + u(i + 1, j + far, k + 1) + u(i + 1, j + 1, k + far)
  end)
  out:expect(around - 6 * u(i + 1, j + 1, k + 1), F32, i, j, k)
end

local function dot(x, i, w, j)
  return sum(x.shape[2], function(k) return x(i, k) * w(j, k) end)
end

function M.gemm_swiglu(x, g, u, out)
  local i, j = out:pick()
  local gate, up = dot(x, i, g, j), dot(x, i, u, j)
  out:expect(silu(gate) * up, 3 * BF16 * (math.abs(silu(gate)) + 1) * (math.abs(up) + 1), i, j)
end

function M.gemm_gelu_residual(x, w, b, r, out)
  local i, j = out:pick()
  local product = dot(x, i, w, j)
  out:expect(gelu(product + b(j)) + r(i, j), 2 * BF16 * (math.abs(product) + 1), i, j)
end

function M.nearest_centroid(x, c, norms, out)
  local i = x:pick()
  local function nearness(j) return 2 * dot(x, i, c, j) - norms(j) end
  local best, place = largest(c.shape[1], nearness)
  local chosen = out(i)
  local is_as_near = chosen >= 0 and chosen < c.shape[1]
    and nearness(chosen) >= best - 2 * BF16 * (math.abs(best) + 4)
  out:expect(is_as_near and chosen or place, 0, i)
end

return M

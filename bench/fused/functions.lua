---The functions of bench/fused.tsv, as a user would write them. references.lua checks each.
local lt = require "lunatile"

local M = {}

local KEEP = { keep = true }

function M.swiglu(g, u) return lt.silu(g) * u end

function M.bias_gelu(x, b) return lt.gelu(x + b) end

function M.add_transposed(a, b) return a + b:permute { 1, 0 } end

function M.adamw(p, g, m, v, rate, step)
  m = 0.9 * m + 0.1 * g
  v = 0.999 * v + 0.001 * g * g
  local update = m / (1 - 0.9 ^ step) / (lt.sqrt(v / (1 - 0.999 ^ step)) + 1e-8)
  return p - rate * (update + 0.01 * p), m, v
end

function M.adamw_in_place(p, g, m, v, rate, step)
  local new_p, new_m, new_v = M.adamw(p, g, m, v, rate, step)
  lt.copy(p, new_p)
  lt.copy(m, new_m)
  lt.copy(v, new_v)
end

local function halves(x)
  local width = x:shape()[3]
  return x:slice(lt.all, lt.all, lt.span(0, width // 2)),
    x:slice(lt.all, lt.all, lt.span(width // 2, width))
end

function M.rope(x, cos, sin)
  local a, b = halves(x)
  return lt.concat({ a * cos - b * sin, b * cos + a * sin }, -1):to "bf16"
end

function M.rotate_half(x, cos, sin)
  local a, b = halves(x)
  return x * cos + lt.concat({ -b, a }, -1) * sin
end

function M.rmsnorm(x, w) return x * lt.rsqrt((x * x):mean(-1, KEEP) + 1e-6) * w end

function M.add_rmsnorm(x, r, w)
  local sum = x + r
  return M.rmsnorm(sum, w), sum
end

local function normalised(x, modes)
  local centred = x - x:mean(modes, KEEP)
  return centred * lt.rsqrt((centred * centred):mean(modes, KEEP) + 1e-5)
end

function M.layernorm(x, w, b) return normalised(x, -1) * w + b end

function M.layernorm_by_width(x, w, b)
  local width = x:shape()[2]
  local centred = x - x:sum(-1, KEEP) / width
  return centred * lt.rsqrt((centred * centred):sum(-1, KEEP) / width + 1e-5) * w + b
end

function M.groupnorm_silu(x) return lt.silu(normalised(x, { 1, 3 })) end

local function softmax(x, mode)
  local powers = lt.exp(x - x:max(mode, KEEP))
  return powers / powers:sum(mode, KEEP)
end

function M.softmax(x) return softmax(x, -1) end

function M.softmax_columns(x) return softmax(x, 0) end

function M.causal_softmax(x)
  return softmax(lt.where(x:coordinates(2):less_equal(x:coordinates(1)), x, -math.huge), -1)
end

function M.cross_entropy(x, labels)
  x = x:to "f32"
  local top = x:max(-1, KEEP)
  local total = top + lt.log(lt.exp(x - top):sum(-1, KEEP))
  return (total - x:gather_along(1, labels:reshape { -1, 1 })):reshape { -1 }
end

function M.channel_moments(x)
  local mean = x:mean({ 0, 2, 3 }, KEEP)
  local centred = x - mean
  return mean:reshape { -1 }, (centred * centred):mean { 0, 2, 3 }
end

function M.quantise_fp8(x)
  local scale = lt.maximum(lt.abs(x):max(-1, KEEP):to "f32", 1e-4) / 448
  return (x / scale):to "e4m3", scale
end

function M.argmax(x) return x:argmax(-1) end

function M.cumsum(x) return x:cumsum(-1) end

function M.long_cumsum(x) return x:cumsum(0) end

function M.row_sums(x) return x:sum(1) end

function M.column_sums(x) return x:sum(0) end

function M.full_sum(x) return x:sum() end

function M.transposed_norms(x)
  local transposed = x:permute { 1, 0 }:to "f32"
  return lt.sqrt((transposed * transposed):sum(-1))
end

function M.max_pool(x)
  local n, c, h, w = table.unpack(x:shape())
  return x:reshape { n, c, h // 2, 2, w // 2, 2 }:max { 3, 5 }
end

function M.embed(rows, indices) return rows:gather(0, indices) end

function M.stencil_7(u)
  local shape = u:shape()
  local function moved(i, j, k)
    return u:slice(lt.span(1 + i, shape[1] - 1 + i), lt.span(1 + j, shape[2] - 1 + j),
      lt.span(1 + k, shape[3] - 1 + k))
  end
  return moved(-1, 0, 0) + moved(1, 0, 0) + moved(0, -1, 0) + moved(0, 1, 0) + moved(0, 0, -1)
    + moved(0, 0, 1) - 6 * moved(0, 0, 0)
end

local function linear(x, w) return lt.einsum("mk,nk->mn", x, w) end

function M.gemm_swiglu(x, g, u) return lt.silu(linear(x, g)) * linear(x, u) end

function M.gemm_gelu_residual(x, w, b, r) return lt.gelu(linear(x, w) + b) + r end

function M.nearest_centroid(x, c, norms) return (norms - 2 * linear(x, c)):argmin(-1) end

return M

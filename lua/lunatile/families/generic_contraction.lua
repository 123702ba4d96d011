---Contracts any layouts and types on a CUDA device, without tensor cores.
local core = require "lunatile.core"
local fallback = require "lunatile.families.fallback"

local SIDE, TILE, DEPTH = 16, 64, 16
local MOST_BLOCKS = 1 << 20 -- Each block takes several tiles beyond this.

local function ceil_div(a, b) return (a - 1) // b + 1 end

local function tile_count(problem)
  return ceil_div(problem.m, TILE) * ceil_div(problem.n, TILE) * problem.batch
end

---1 if a step along mode 1 moves less far in memory than a step along mode 0, else 0.
local function runs_along_mode_1(layout)
  if layout:inner():mode(0):size() <= 1 or layout:size() == 0 then
    return 1
  elseif layout:inner():mode(1):size() == 1 then
    return 0
  end
  local origin = layout(0, 0, 0)
  return math.abs(layout(0, 1, 0) - origin) < math.abs(layout(1, 0, 0) - origin) and 1 or 0
end

---Whether the sum could pass 64 bits, whatever the operands hold.
local function needs_wide_sum(problem)
  local a, b = problem.operands.a:type(), problem.operands.b:type()
  local spare_bits = 63 - 8 * (core.types[a].bytes + core.types[b].bytes)
  return problem.scalar_type == "i64" and (spare_bits < 0 or problem.k >= 1 << spare_bits)
end

---A rough figure: two blocks on each SM take 1.5 microseconds over a step of k.
local function cost(problem)
  local waves = ceil_div(tile_count(problem), 2 * problem.device:info().sms)
  return 4e-6 + 1.5e-6 * waves * (ceil_div(problem.k, DEPTH) + 1)
end

local function build(problem)
  local operands, grouped = problem.operands, problem.grouped
  local params = fallback.contraction_slots(problem)
  for _, name in ipairs { "a", "b", "out", "c" } do
    params[#params + 1] = { name = name .. "_layout", type = "layout", layout = grouped[name] }
  end
  for _, name in ipairs { "a_along_k", "b_along_k", "out_along_n" } do
    params[#params + 1] = { name = name, type = "i32" }
  end
  local kernel = problem.device:kernel {
    name = "generic_contraction",
    file = "lunatile:generic_contraction.cu",
    options = { "--device-int128" },
    types = {
      A = operands.a:type(),
      B = operands.b:type(),
      C = operands.c:type(),
      Out = operands.out:type(),
      Scalar = problem.scalar_type,
    },
    constants = { SIDE = SIDE, TILE = TILE, DEPTH = DEPTH, WIDE = needs_wide_sum(problem) },
    params = params,
  }
  return kernel:plan({ grid = math.min(tile_count(problem), MOST_BLOCKS), block = SIDE * SIDE }, {
    a_along_k = runs_along_mode_1(grouped.a),
    b_along_k = runs_along_mode_1(grouped.b),
    out_along_n = runs_along_mode_1(grouped.out),
  })
end

return fallback.family("cuda", {
  name = "generic_contraction",
  operation = "contraction",
  cost = cost,
  build = build,
})

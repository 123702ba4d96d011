---Contracts any layouts and types on a CUDA device, without tensor cores.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local fallback = require "lunatile.families.common.fallback"
local fused = require "lunatile.families.fused"
local long_sum = require "lunatile.families.common.long_sum"
local matrices = require "lunatile.families.common.matrices"
local rates = require "lunatile.families.common.rates"
local workspace = require "lunatile.plan.workspace"

local SIDE, TILE, DEPTH = 16, 64, 16
local THREADS = SIDE * SIDE
local MOST_BLOCKS = 1 << 20 -- Each block takes several turns beyond this.

---K is split until there are about this many blocks. It is the same for every GPU, so that the
---order of the additions is too.
local BUSY_BLOCKS = 1024
local LEAST_STEPS = 16 -- Of a block's loop over k, in a share.
local RUN_BYTES = 32 -- Of the products that a thread holds at once, when nothing is summed.

local ceil_div = extent.ceil_div

---How far the first step along a mode moves in memory; infinite if it does not.
local function step_along(layout, mode)
  if layout:size() == 0 or layout:inner():mode(mode):size() == 1 then
    return math.huge
  end
  local moved = { 0, 0, 0 }
  moved[mode + 1] = 1
  local step = math.abs(layout(table.unpack(moved)) - layout(0, 0, 0))
  return step > 0 and step or math.huge
end

local function runs_along_mode_1(layout) return step_along(layout, 1) <= step_along(layout, 0) end

---Whether the sum could pass 64 bits, whatever the operands hold.
local function needs_wide_sum(problem)
  local a, b = problem.operands.a:type(), problem.operands.b:type()
  local spare_bits = 63 - core.types[a].bits - (problem.unary and 0 or core.types[b].bits)
  local k = (problem.highest or problem).k
  return problem.scalar_type == "i64" and (spare_bits < 0 or k >= 1 << spare_bits)
end

---Quantised integers are summed exactly, although they are scaled in f32.
local function term_type(problem)
  local a, b = core.types[problem.operands.a:type()], core.types[problem.operands.b:type()]
  return problem.scalar_type == "f32" and a.kind == "integer" and b.kind == "integer" and "i64"
    or problem.scalar_type
end

local function sum_bytes(problem)
  return needs_wide_sum(problem) and 32 or core.types[term_type(problem)].bytes
end

---The threads that share one result. They fill a warp if the terms are neighbours in memory, and
---otherwise grow only while there are too few results to occupy the device.
local function lanes_for(results, terms, along_k)
  local lanes = 1
  while lanes < THREADS and lanes * 4 <= terms and (along_k and lanes < 32
      or lanes * (results + 0.0) < BUSY_BLOCKS * THREADS
      and (along_k or lanes * math.min(results, 32) < THREADS)) do
    lanes = lanes * 2
  end
  return lanes
end

---The blocks for each slice of K.
local function blocks_of(plan, m, n, _, batch)
  if plan.tiled then
    return ceil_div(m, TILE) * ceil_div(n, TILE) * batch
  elseif plan.run then
    local sizes = { m, n, batch }
    sizes[plan.run_mode + 1] = ceil_div(sizes[plan.run_mode + 1], THREADS * plan.run)
    return sizes[1] * sizes[2] * sizes[3]
  end
  return ceil_div(m * n * batch, THREADS // plan.lanes)
end

---How the work is spread: by tiles, runs or lanes, and in how many slices of K. It is decided at
---the highest extents.
local function schedule(problem)
  problem = problem.highest or problem
  local m, n, k, grouped = problem.m, problem.n, problem.k, problem.grouped
  local results = m * n * problem.batch
  local plan = {
    tiled = problem.batch_invariant or math.min(m, TILE) * math.min(n, TILE) > THREADS, lanes = 1,
    a_along_k = runs_along_mode_1(grouped.a), b_along_k = runs_along_mode_1(grouped.b),
    along_n = runs_along_mode_1(grouped.out), results = results,
  }
  local run_mode = step_along(grouped.out, 1) < step_along(grouped.out, 0) and 1 or 0
  run_mode = step_along(grouped.out, 2) < step_along(grouped.out, run_mode) and 2 or run_mode
  if plan.tiled then
    plan.step = DEPTH
  elseif k == 1 and select(run_mode + 1, m, n, problem.batch) > THREADS then
    plan.run, plan.run_mode, plan.step = RUN_BYTES // sum_bytes(problem), run_mode, 1
  else -- The larger input decides what is read side by side.
    plan.along_n, plan.a_along_k = n > m, plan[n > m and "b_along_k" or "a_along_k"]
    plan.lanes = lanes_for(results, k, plan.a_along_k)
    plan.step = plan.lanes
  end
  plan.blocks = blocks_of(plan, m, n, k, problem.batch)

  local room = workspace.limit(problem) // workspace.ALIGN * workspace.ALIGN
  local shares = math.floor(math.min(BUSY_BLOCKS // math.max(plan.blocks, 1),
    k // (LEAST_STEPS * plan.step), room / math.max(results, 1) / sum_bytes(problem)))
  if problem.batch_invariant or shares < 4 then
    plan.shares, plan.share = 1, k
  else
    plan.share = ceil_div(ceil_div(k, shares), plan.step) * plan.step
    plan.shares = ceil_div(k, plan.share)
  end
  return plan
end

---A rough figure: two blocks on each SM take 0.15 microseconds over a step of a lane's loop, and
---0.7 over a run's loads or stores. Over a step of a tile's loop they take 1.5, or longer if half
---the rate of the type's multiply-adds is less.
local function cost(problem)
  local plan, device, type = schedule(problem), problem.device, term_type(problem)
  local rate = rates.fma(device, type == "i64" and "f64" or type) * rates.of(device).clock_hz
  local step = plan.tiled and math.max(1.5e-6, 4 * TILE * TILE * DEPTH / rate)
    or plan.run and 0.7e-6 or 0.15e-6
  local waves = ceil_div(plan.blocks * plan.shares, 2 * device:info().sms)
  return (plan.shares > 1 and 8e-6 or 4e-6) + step * waves * (ceil_div(plan.share, plan.step) + 1)
end

---Adds a position and two bounds for each pad, and the macros that test them.
local function add_padding(description, problem, fixed)
  local parameters, macros = {}, {}
  for _, operand in ipairs { "a", "b" } do
    local tests = { "true" }
    for i, pad in ipairs(problem.padding and problem.padding[operand] or {}) do
      local name = operand .. "_pad" .. i
      table.insert(description.params, { name = name, type = "layout", layout = pad.position })
      for _, bound in ipairs { "low", "high" } do
        table.insert(description.params, { name = name .. bound, type = "i64" })
        fixed[name .. bound] = pad[bound]
      end
      parameters[#parameters + 1] =
        (", const __grid_constant__ $_t $, lnt::i64 $low, lnt::i64 $high"):gsub("%$", name)
      tests[i + 1] = ("$low <= $(row, k, batch) && $(row, k, batch) < $high"):gsub("%$", name)
    end
    macros[#macros + 1] = ("#define %s_IS_STORED(row, k, batch) (%s)\n")
      :format(operand:upper(), table.concat(tests, " && "))
  end
  description.headers["padding_request.cuh"] =
    ("#define PADDING_PARAMETERS %s\n%s"):format(table.concat(parameters), table.concat(macros))
end

---One launch. `plan` is a schedule, with `gathered` if the launch adds up the partial sums.
local function launch(problem, plan)
  local operands, conjugate = problem.operands, problem.conjugate or {}
  local params = fused.plain_params(problem)
  params[#params + 1] = { name = "partial", type = "u8", access = "write", optional = true }
  for _, name in ipairs { "a", "b", "out", "c" } do
    params[#params + 1] =
      { name = name .. "_layout", type = "layout", layout = problem.grouped[name] }
  end
  params[#params + 1] = { name = "share", type = "i64" }
  local fixed = { share = plan.share }
  for _, name in ipairs { "gathered", "lanes", "a_along_k", "b_along_k", "along_n" } do
    params[#params + 1] = { name = name, type = "i32" }
    fixed[name] = plan[name] == true and 1 or plan[name] or 0
  end
  local description = {
    name = "generic_contraction",
    file = "lunatile:generic_contraction.cu",
    types = {
      A = operands.a:type(), B = operands.b:type(), C = operands.c:type(),
      Out = operands.out:type(), Term = term_type(problem),
    },
    constants = {
      SIDE = SIDE, TILE = TILE, DEPTH = DEPTH, TILED = plan.tiled, UNARY = problem.unary == true,
      WIDE = needs_wide_sum(problem), SUM_BYTES = sum_bytes(problem),
      RUN = plan.run or 0, RUN_MODE = plan.run_mode or 0,
      CARRY_TERMS = long_sum.run("fma", term_type(problem), ceil_div(plan.share, plan.lanes)),
      CONJUGATE_A = conjugate.a == true, CONJUGATE_B = conjugate.b == true,
    },
    headers = {},
    params = params,
  }
  add_padding(description, problem, fixed)
  fused.add(description, problem)
  return problem.device:kernel(description):plan({
    grid = { extent.minimum(blocks_of(plan, matrices.sizes(problem)), MOST_BLOCKS), plan.shares },
    block = THREADS,
  }, fixed)
end

local function build(problem)
  local plan = schedule(problem)
  if plan.shares == 1 then
    return launch(problem, plan)
  end
  local gather = {
    tiled = false, gathered = plan.shares, lanes = lanes_for(plan.results, plan.shares, false),
    along_n = plan.along_n, share = 0, shares = 1,
  }
  local bytes = plan.results * plan.shares * sum_bytes(problem)
  return {
    { launch(problem, plan) }, { launch(problem, gather) },
    scratch = { { name = "partial", type = "u8", layout = algebra.layout(bytes) } },
    notes = { ("split-K: %d slices, whose sums are added in a fixed order"):format(plan.shares) },
  }
end

return fallback.family("cuda", "contraction", cost, build)

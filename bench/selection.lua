---The cost model's choice beside our own tuned best, on random shapes that it was not fitted to.
local lt = require "lunatile"
local report = require "bench.report"
local timing = require "bench.timing"
local workload = require "bench.workload"

local SHAPES, SEED = 40, 7
local BRIEF_BUDGET, ROUNDS = 1, 21

---Each extent is uniform in its logarithm. N and K are multiples of 8, as weights' are.
local function random_cases()
  local function draw(least, most, multiple)
    return math.floor(least * (most / least) ^ math.random() / multiple) * multiple
  end
  math.randomseed(SEED)
  local cases = {}
  for i = 1, SHAPES do
    cases[i] = { name = "random_" .. i, m = draw(1, 8192, 1), n = draw(256, 16384, 8),
                 k = draw(256, 16384, 8) }
  end
  return cases
end

---The tuner's pick is partly luck, so both plans are timed afresh.
---@return number ratio
---@return number tuning_seconds
local function run_case(dev, case, budget)
  report.note("%s: bf16 mk,nk->mn, M=%d N=%d K=%d", case.name, case.m, case.n, case.k)
  local load <close> = workload.new(dev, { input = "bf16", out = "bf16" },
    { lt.row_major { case.m, case.k }, lt.row_major { case.n, case.k } },
    lt.row_major { case.m, case.n })
  local first = load.sets[1]
  local request = { "mk,nk->mn", first[1], first[2], out = first.out, select = "model" }
  local tuned = lt.tune(request, { records = false, budget = budget })
  local contenders = { load:contender(lt.plan(request)), load:contender(tuned.plan) }
  contenders[2] = contenders[2].name ~= contenders[1].name and contenders[2] or nil
  local results = timing.briefly(dev, #load.sets, contenders, ROUNDS)
  for _, result in ipairs(results) do
    report.measurement(result, { flops = tuned.flops, bytes = load.bytes })
  end
  report.note("  tuned in %.1f s", tuned.tuning_s)
  local untuned, best = results[1].seconds, math.min(results[1].seconds, results[#results].seconds)
  report.row(case.name, untuned, "tuned", best)
  return best / untuned, tuned.tuning_s
end

---@param request bench.Request
return function(request)
  local selected, by_name = random_cases(), {}
  for _, case in ipairs(selected) do
    by_name[case.name] = case
  end
  selected = #request.names > 0 and {} or selected
  for i, name in ipairs(request.names) do
    selected[i] = by_name[name]
      or error(("there is no case %s (known: random_1 to random_%d)"):format(name, SHAPES), 0)
  end

  local dev = workload.gpu()
  local logarithms, count, worst, longest = 0, 0, 1, 0
  for _, case in ipairs(selected) do
    report.attempt(case.name, function()
      local ratio, seconds = run_case(dev, case, request.brief and BRIEF_BUDGET or nil)
      logarithms, count = logarithms + math.log(ratio), count + 1
      worst, longest = math.min(worst, ratio), math.max(longest, seconds)
    end)
  end
  report.note("%d shapes: geometric mean %.3f, worst %.3f; the longest tuning took %.1f s", count,
    math.exp(logarithms / count), worst, longest)
end

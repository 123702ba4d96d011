---The one timer. It times a plan in a burst, and candidates briefly and then against each other.
local core = require "lunatile.core"
local new_owner = require "lunatile.tensor.owner"

local M = {}

local ROUND_SECONDS = 1e-3 -- Long enough to hide the gap between two graph launches.
local MOST_LAUNCHES = 256 -- In a round.
local SHORTEST_SECONDS = 1e-9 -- A plan that does nothing takes this long, so times can divide.
local SECOND_CHANCE_SECONDS = 30e-3
local BRIEF_ROUNDS, FINAL_ROUNDS = 5, 31

---Launches longer than this hold a GPU at its power limit, where a kernel that uses less energy
---gets a faster clock. That shows only when it runs alone for a while.
local LONG_SECONDS = 100e-6
local MOST_ALONE, PASSES_ALONE = 3, 4
local INTERLEAVED_SHARE = 0.3 -- Of a final between long launches. It also warms the chip.
local SETTLING_SHARE = 0.4 -- Of each run alone, which is not counted.

---A plan as rounds of launches that take the sets of arguments in turn.
---@class lunatile.Runner
---@field launch fun()
---@field launches integer
---@field graph lunatile.Graph?
---@field samples number[] Seconds for one launch, in each round.

---@param plan lunatile.Plan
---@param sets table[]
---@param once number About how long a launch takes.
---@param graphs table Gets its graph, to free.
---@return lunatile.Runner
local function runner_of(plan, sets, once, graphs)
  once = math.max(once, SHORTEST_SECONDS)
  local launches = math.min(MOST_LAUNCHES, math.ceil(ROUND_SECONDS / once))
  local runner = { launches = (launches + #sets - 1) // #sets * #sets, samples = {} }
  function runner.launch()
    for i = 0, runner.launches - 1 do
      plan(sets[i % #sets + 1])
    end
  end
  if plan:device():info().kind == "cuda" then
    plan(sets[1]) -- The stream's workspace cannot grow during a capture.
    runner.graph = plan:device():capture(runner.launch)
    runner.launch = function() runner.graph:launch() end
    table.insert(graphs, runner.graph)
  end
  return runner
end

---Runs rounds back to back, and adds each one's time to its runner's samples. The host stays two
---rounds ahead, so the device never waits for it.
---@param device lunatile.Device
---@param next_runner fun(round: integer): lunatile.Runner? Nil ends the run.
function M.run(device, next_runner)
  local events, order = { [0] = device:event() }, {}
  for runner in function() return next_runner(#order + 1) end do
    runner.launch()
    order[#order + 1] = runner
    events[#order] = device:event()
    events[math.max(#order - 2, 0)]:synchronize()
  end
  for round, runner in ipairs(order) do
    local seconds = events[round]:since(events[round - 1]) / runner.launches
    table.insert(runner.samples, math.max(seconds, SHORTEST_SECONDS))
  end
end

---@param plan lunatile.Plan
---@param sets table[]
---@return number seconds
local function launch_once(plan, sets)
  local single = { launch = function() plan(sets[#sets]) end, launches = 1, samples = {} }
  M.run(plan:device(), function(round) return round == 1 and single or nil end)
  return single.samples[1]
end

---@param samples number[] Which it sorts.
---@return number
local function median(samples)
  table.sort(samples)
  return samples[(#samples + 1) // 2]
end

---Rounds of a plan's launches: at least three, and more until the rounds or the seconds are spent.
---@param plan lunatile.Plan
---@param sets table[]
---@param rounds integer
---@param seconds number
---@return lunatile.Timing
function M.burst(plan, sets, rounds, seconds)
  local graphs <close> = new_owner()
  local runner = runner_of(plan, sets, launch_once(plan, sets), graphs)
  local deadline = core.now() + seconds
  if runner.graph then
    runner.launch() -- The first launch of a graph uploads it.
  end
  M.run(plan:device(), function(round)
    return (round <= 3 or round <= rounds and core.now() < deadline) and runner or nil
  end)
  local samples, middle = runner.samples, median(runner.samples)
  return { median_s = middle, min_s = samples[1], max_s = samples[#samples],
    launches = runner.launches * #samples }
end

---A plan's seconds for one launch, from a few milliseconds of them.
---@param plan lunatile.Plan
---@param sets table[]
---@param hopeless number If single launches take longer than this, no rounds are run.
---@return number
function M.briefly(plan, sets, hopeless)
  local once, patience = math.huge, core.now() + SECOND_CHANCE_SECONDS
  repeat -- One slow launch may be the machine's fault.
    once = math.min(once, launch_once(plan, sets))
    local hopeful = once <= math.max(hopeless, ROUND_SECONDS)
    if not hopeful and core.now() > patience then
      return once
    end
  until hopeful
  local graphs <close> = new_owner()
  local runner = runner_of(plan, sets, once, graphs)
  M.run(plan:device(), function(round) return round <= BRIEF_ROUNDS and runner or nil end)
  return median(runner.samples)
end

---@class lunatile.Finalist
---@field plan lunatile.Plan
---@field seconds number
---@field required boolean? The model's choice or an earlier winner, which is never left out.

---Rounds in which each runner goes once, and no runner always follows the same one.
---@param device lunatile.Device
---@param runners lunatile.Runner[]
---@param rounds number
---@param deadline number
local function interleave(device, runners, rounds, deadline)
  M.run(device, function(turn)
    local round, place = (turn - 1) // #runners, (turn - 1) % #runners
    if round == 0 or round < rounds and core.now() < deadline then
      return runners[(round // 2 + (round % 2 == 0 and place or -place)) % #runners + 1]
    end
  end)
end

---The mean over the settled part of a run.
---@param device lunatile.Device
---@param runner lunatile.Runner
---@param seconds number
---@return number
local function alone(device, runner, seconds)
  local deadline, sum = core.now() + seconds, 0
  runner.samples = {}
  M.run(device, function(round) return (round == 1 or core.now() < deadline) and runner or nil end)
  local settling = math.floor(#runner.samples * SETTLING_SHARE)
  for i = settling + 1, #runner.samples do
    sum = sum + runner.samples[i]
  end
  return sum / (#runner.samples - settling)
end

---@param a lunatile.Finalist
---@param b lunatile.Finalist
---@return boolean
function M.faster(a, b) return a.seconds < b.seconds end

---Times the finalists afresh, because the best of many brief timings is partly luck. Sets their
---seconds, and puts them in the order of finishing.
---@param finalists lunatile.Finalist[] The fastest first.
---@param sets table[]
---@param seconds number The most time to take, given one round for each.
function M.race(finalists, sets, seconds)
  local device, deadline = finalists[1].plan:device(), core.now() + seconds
  local long = device:info().kind == "cuda" and finalists[1].seconds > LONG_SECONDS
  local runners, runner_for = {}, {}
  local graphs <close> = new_owner()
  for i, finalist in ipairs(finalists) do
    runners[i] = runner_of(finalist.plan, sets, finalist.seconds, graphs)
    runner_for[finalist] = runners[i]
  end
  interleave(device, runners, long and math.huge or FINAL_ROUNDS,
    long and core.now() + INTERLEAVED_SHARE * seconds or deadline)
  for _, finalist in ipairs(finalists) do
    finalist.seconds = median(runner_for[finalist].samples)
  end
  table.sort(finalists, M.faster)

  local best, total = {}, {}
  for place, finalist in ipairs(finalists) do
    best[#best + 1] = (place <= MOST_ALONE or finalist.required) and finalist or nil
  end
  local slice = (deadline - core.now()) / (PASSES_ALONE * #best)
  if not long or slice < 4 * best[#best].seconds then
    return
  end
  -- There and back, more than once, so that the clock's drift and swings favour nobody.
  for pass = 1, PASSES_ALONE do
    for i = 1, #best do
      local finalist = best[pass % 2 == 1 and i or #best + 1 - i]
      total[finalist] = (total[finalist] or 0) + alone(device, runner_for[finalist], slice)
      finalist.seconds = total[finalist] / pass
    end
  end
  table.sort(best, M.faster)
  for _, finalist in ipairs(finalists) do
    best[#best + 1] = not total[finalist] and finalist or nil
  end
  table.move(best, 1, #best, 1, finalists)
end

return M

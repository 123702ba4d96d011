---How GPU work is timed. docs/benchmarks.md gives the reasons.
---
---A contender becomes a CUDA graph of several milliseconds that visits every set of buffers
---equally often. Short work is timed interleaved with its rivals, so that all share one clock.
---Long work runs at the power limit, so it is timed alone, at the clock its energy use allows.
local lt = require "lunatile"
local measure = require "lunatile.tuning.measure"
local shell = require "bench.shell"

local M = { brief = false }

local GRAPH_SECONDS = 4e-3
local LONG_SECONDS = 100e-6
local WARM_UP_SECONDS = 1.5
local ALONE_SECONDS, JUDGED_SECONDS = 1.5, 0.8
local PICKING_ROUNDS, JUDGED_ROUNDS = 15, 41

---Keeps the method, but cuts each warm-up and run to about a quarter.
function M.shorten()
  M.brief = true
  WARM_UP_SECONDS, ALONE_SECONDS = WARM_UP_SECONDS / 4, ALONE_SECONDS / 4
  JUDGED_SECONDS, PICKING_ROUNDS, JUDGED_ROUNDS = JUDGED_SECONDS / 4, 5, 11
end

---@class bench.Contender
---@field name string
---@field launch fun(set: integer) Enqueues the work once, on that set of buffers.

---@class bench.Runner: lunatile.Runner A contender as a graph.
---@field contender bench.Contender

---@class bench.Result
---@field contender bench.Contender
---@field seconds number For one launch.
---@field spread number The interquartile range of the samples, as a share of their median.
---@field method "alone"|"interleaved"
---@field sensors string? Clock and power meanwhile.
---@field interleaved number? For work timed alone, its seconds among its rivals.

---@param samples number[]
---@return number median
---@return number spread
function M.median(samples)
  local sorted = table.move(samples, 1, #samples, 1, {})
  table.sort(sorted)
  local function quantile(share)
    local position = 1 + share * (#sorted - 1)
    local below, above = sorted[math.floor(position)], sorted[math.ceil(position)]
    return below + (above - below) * (position % 1)
  end
  return quantile(0.5), (quantile(0.75) - quantile(0.25)) / quantile(0.5)
end

---Reads the clock and power in the background, after a delay. The returned function waits for it.
---@param delay number
---@return fun(): string?
local function read_sensors(delay)
  local gpu = (os.getenv "CUDA_VISIBLE_DEVICES" or ""):match "^[^,]+" or "0"
  local query = shell.command { "nvidia-smi", "--id=" .. gpu, "--format=csv,noheader",
                                "--query-gpu=clocks.sm,power.draw" }
  local pipe = assert(io.popen(("sleep %.2f; %s 2>/dev/null"):format(delay, query)))
  return function()
    local line = pipe:read "l"
    return pipe:close() and line or nil
  end
end

---@param dev lunatile.Device
---@param contender bench.Contender
---@param sets integer
---@return bench.Runner
local function capture(dev, contender, sets)
  local function graph_of(laps)
    return dev:capture(function()
      for i = 0, laps * sets - 1 do
        contender.launch(i % sets + 1)
      end
    end)
  end
  contender.launch(1) -- Whatever loads on first use must not do so during capture.
  local lap = graph_of(1)
  lap:launch()
  local start = dev:event()
  lap:launch()
  local finish = dev:event()
  finish:synchronize()
  lap:free()
  local laps = math.ceil(GRAPH_SECONDS / finish:since(start))
  local graph = graph_of(laps)
  return { contender = contender, graph = graph, launches = laps * sets, samples = {},
           launch = function() graph:launch() end }
end

---Takes the runners in turn, until the time is up and each has run.
---@param dev lunatile.Device
---@param runners bench.Runner[]
---@param seconds number
local function run_for(dev, runners, seconds)
  local deadline = lt.now() + seconds
  measure.run(dev, function(round)
    if round <= #runners or lt.now() < deadline then
      return runners[(round - 1) % #runners + 1]
    end
  end)
end

---The mean over the last part of a long run.
---@param dev lunatile.Device
---@param runner bench.Runner
---@return bench.Result
local function alone(dev, runner)
  local sensors = read_sensors(ALONE_SECONDS - JUDGED_SECONDS / 2)
  runner.samples = {}
  run_for(dev, { runner }, ALONE_SECONDS)
  local judged, total = {}, 0
  repeat
    judged[#judged + 1] = table.remove(runner.samples) * runner.launches
    total = total + judged[#judged]
  until total >= JUDGED_SECONDS or #runner.samples == 0
  return { contender = runner.contender, seconds = total / #judged / runner.launches,
           spread = select(2, M.median(judged)), method = "alone", sensors = sensors() }
end

---The median over rounds, in each of which every runner goes once, in shuffled order.
---@param dev lunatile.Device
---@param runners bench.Runner[]
---@param rounds integer
---@param without_sensors boolean?
---@return table<bench.Runner, bench.Result>
local function interleaved(dev, runners, rounds, without_sensors)
  local order = {}
  for round = 0, rounds - 1 do
    for i, runner in ipairs(runners) do
      table.insert(order, round * #runners + math.random(i), runner)
      runner.samples = {}
    end
  end
  local sensors = not without_sensors and read_sensors(0.1)
  measure.run(dev, function() return table.remove(order) end)
  local results, reading = {}, sensors and sensors() or nil
  for _, runner in ipairs(runners) do
    local median, spread = M.median(runner.samples)
    results[runner] = { contender = runner.contender, seconds = median, spread = spread,
                        method = "interleaved", sensors = reading }
  end
  return results
end

local function map(list, transform)
  local mapped = {}
  for i, item in ipairs(list) do
    mapped[i] = transform(item)
  end
  return mapped
end

local function append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

local function faster(a, b)
  return a.seconds < b.seconds
end

---Times one contender alone, for a peer that runs in another process.
---@param dev lunatile.Device
---@param sets integer
---@param contender bench.Contender
---@return bench.Result
function M.sustained(dev, sets, contender)
  local runner = capture(dev, contender, sets)
  run_for(dev, { runner }, WARM_UP_SECONDS)
  local result = alone(dev, runner)
  runner.graph:free()
  return result
end

---Times work that memory bounds. Its speed hardly follows the SM clock, so it needs no long
---warm-up, and contenders are interleaved whatever their length.
---@param dev lunatile.Device
---@param sets integer
---@param contenders bench.Contender[]
---@param rounds integer
---@return bench.Result[] results In the order given.
function M.briefly(dev, sets, contenders, rounds)
  local runners = map(contenders, function(contender) return capture(dev, contender, sets) end)
  run_for(dev, runners, 0)
  local results = interleaved(dev, runners, rounds, true)
  return map(runners, function(runner)
    runner.graph:free()
    return results[runner]
  end)
end

---Times our contenders beside a peer's candidates. Picking a winner is noisy, so the peer's first
---candidate and the best two of an interleaved round are all timed afresh.
---@param dev lunatile.Device
---@param sets integer How many sets of buffers the contenders rotate over.
---@param ours bench.Contender[]
---@param candidates bench.Contender[] At least one; the peer's own choice comes first.
---@return bench.Result[] ours In the order given.
---@return bench.Result[] finalists The fastest first.
function M.compare(dev, sets, ours, candidates)
  local function to_runner(contender) return capture(dev, contender, sets) end
  local our_runners, rivals = map(ours, to_runner), map(candidates, to_runner)
  local everyone = append(append({}, our_runners), rivals)
  run_for(dev, everyone, WARM_UP_SECONDS)

  local picking = interleaved(dev, everyone, PICKING_ROUNDS, true)
  local finalists = { rivals[1] }
  table.sort(rivals, function(a, b) return faster(picking[a], picking[b]) end)
  for place = 1, math.min(2, #rivals) do
    finalists[#finalists + 1] = rivals[place] ~= finalists[1] and rivals[place] or nil
  end

  -- The chip warms as the final goes on, so ours run between the peer's, not before them all.
  local final = append(append({ finalists[1] }, our_runners), { table.unpack(finalists, 2) })
  local results = {}
  if picking[rivals[1]].seconds > LONG_SECONDS then
    for _, runner in ipairs(final) do
      results[runner] = alone(dev, runner)
      results[runner].interleaved = picking[runner].seconds
    end
  else
    results = interleaved(dev, final, JUDGED_ROUNDS)
  end
  for _, runner in ipairs(everyone) do
    runner.graph:free()
  end

  local function to_result(runner) return results[runner] end
  local ranked = map(finalists, to_result)
  table.sort(ranked, faster)
  return map(our_runners, to_result), ranked
end

return M

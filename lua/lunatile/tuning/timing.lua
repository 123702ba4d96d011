---`plan:time()`: a quick measurement of one plan. bench/ has the slower, sustained method.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local devices = require "lunatile.tensor.device"

local ROUNDS = 15
local ROUND_SECONDS = 2e-3 -- Long enough to hide the gaps between graph launches.
local BUDGET_SECONDS = 1 -- A slow plan gets fewer rounds, but at least three.
local MOST_LAUNCHES = 1024 -- In a round.
local MOST_SETS = 32

---@class lunatile.Timing
---@field median_s number Seconds for one launch.
---@field min_s number
---@field max_s number
---@field launches integer How many were timed.
---@field tflops number? From the median, for a contraction.

---Random tensors for the slots, enough sets of them that launches do not find their data in L2.
---@param plan lunatile.Plan
---@return table[]
local function scratch_arguments(plan)
  local notes, device = descriptions.of(plan).notes, plan:device()
  if not (notes.problem or notes.parts) then
    args.fail("time: a kernel's plan needs its arguments, as in plan:time{x, 2.0}")
  end
  local wanted = 2 * (device:info().l2_bytes or 0) / math.max(plan:info().bytes, 1)
  local sets = {}
  for set = 1, math.max(1, math.min(MOST_SETS, math.ceil(wanted))) do
    sets[set] = {}
    for position, slot in ipairs(plan:slots()) do
      if slot.access then
        -- Through a flat span, because an input may repeat elements and could not be written.
        local lowest, highest = slot.layout:range()
        local before = (math.max(-lowest, 0) + 15) // 16 * 16 -- Offset 0 stays aligned.
        local span <close> = device:tensor(slot.type, algebra.layout(before + highest + 1))
        sets[set][slot.name] = span:randn(set * 8 + position):view(slot.layout, before)
      elseif slot.default == nil then
        sets[set][slot.name] = 1
      elseif slot.name == "beta" and slot.default == 0 then
        sets[set].c:free()
        sets[set].c = nil
      end
    end
  end
  return sets
end

---@param device lunatile.Device
---@param run fun()
---@return number seconds
local function measure(device, run)
  local start = device:event()
  run()
  local stop = device:event()
  stop:synchronize()
  return stop:since(start)
end

---@class lunatile.Plan
local Plan = core.classes.Plan

---Times the plan, on the given launch arguments or else on random tensors of its own. On a GPU the
---launches are replayed from a graph, so host time is left out.
---@param arguments table?
---@return lunatile.Timing
function Plan:time(arguments)
  local device = self:device()
  devices.check_timed(device, "time")
  local sets = arguments ~= nil and { arguments } or scratch_arguments(self)
  for _, set in ipairs(sets) do -- Outside the graph, where a launch can still be refused.
    self(set)
  end
  local once = measure(device, function() self(sets[1]) end)
  local launches = math.min(MOST_LAUNCHES, math.ceil(ROUND_SECONDS / math.max(once, 1e-9)))
  launches = (launches + #sets - 1) // #sets * #sets

  local function launch_all()
    for i = 0, launches - 1 do
      self(sets[i % #sets + 1])
    end
  end
  local round, graph = launch_all, nil
  if device:info().kind == "cuda" then
    graph = device:capture(launch_all)
    round = function() graph:launch() end
    round()
  end

  local times, spent = {}, 0
  while #times < 3 or #times < ROUNDS and spent < BUDGET_SECONDS do
    local seconds = measure(device, round)
    times[#times + 1], spent = seconds / launches, spent + seconds
  end
  if graph then
    graph:free()
  end
  for _, set in ipairs(arguments == nil and sets or {}) do
    for _, value in pairs(set) do
      if args.class(value) == "Tensor" then
        value:free()
      end
    end
  end

  table.sort(times)
  local median, flops = times[(#times + 1) // 2], self:info().flops or 0
  return {
    median_s = median, min_s = times[1], max_s = times[#times], launches = launches * #times,
    tflops = flops > 0 and flops / median / 1e12 or nil,
  }
end

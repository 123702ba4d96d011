---`plan:time()`: a quick measurement of one plan. bench/ has the slower, sustained method.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local descriptions = require "lunatile.kernel.description"
local devices = require "lunatile.tensor.device"
local measure = require "lunatile.tuning.measure"
local new_owner = require "lunatile.tensor.owner"
local references = require "lunatile.operations.reference"

local M = {}

local ROUNDS, BUDGET_SECONDS = 31, 1
local MOST_SETS = 32

---@class lunatile.Timing
---@field median_s number Seconds for one launch.
---@field min_s number
---@field max_s number
---@field launches integer How many were timed.
---@field tflops number? From the median, for a contraction.

---@param device lunatile.Device
---@param slot table One of `plan:slots()`.
---@param seed integer? Of its random values. Without one it is poisoned.
---@return lunatile.Tensor
function M.sample(device, slot, seed)
  -- Through a flat span, because an input may repeat elements and could not be written.
  local lowest, highest = slot.layout:range()
  local before = (math.max(-lowest, 0) + 15) // 16 * 16 -- Offset 0 stays aligned.
  local span <close> =
    device:tensor(slot.type, algebra.layout(before + highest + 1), { zero = false })
  return (seed and span:randn(seed) or references.poison(span)):view(slot.layout, before)
end

---Random tensors for the slots, enough sets of them that launches do not find their data in L2.
---@param plan lunatile.Plan
---@param owned table Gets the tensors, to free.
---@return table[]
local function scratch_arguments(plan, owned)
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
        owned[#owned + 1] = M.sample(device, slot, set * 8 + position)
        sets[set][slot.name] = owned[#owned]
      elseif slot.default == nil then
        sets[set][slot.name] = 1
      elseif slot.needs == "c" and slot.default == 0 then
        sets[set].c:free()
        sets[set].c = nil
      end
    end
  end
  return sets
end

---Times the plan, on the given launch arguments or else on random tensors of its own. On a GPU the
---launches are replayed from a graph, so host time is left out.
---@param plan lunatile.Plan
---@param arguments table?
---@return lunatile.Timing
function M.time(plan, arguments)
  devices.check_timed(plan:device(), "time")
  local owned <close> = new_owner()
  local sets = arguments ~= nil and { arguments } or scratch_arguments(plan, owned)
  for _, set in ipairs(sets) do -- Outside the graph, where a launch can still be refused.
    plan(set)
  end
  local timing, flops = measure.burst(plan, sets, ROUNDS, BUDGET_SECONDS), plan:info().flops or 0
  timing.tflops = flops > 0 and flops / timing.median_s / 1e12 or nil
  return timing
end

return M

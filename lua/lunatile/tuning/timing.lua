---`plan:time()`: a quick measurement of one plan. bench/ has the slower, sustained method.
local accuracy = require "lunatile.plan.accuracy"
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local descriptions = require "lunatile.kernel.description"
local devices = require "lunatile.tensor.device"
local extent = require "lunatile.algebra.extent"
local measure = require "lunatile.tuning.measure"
local new_owner = require "lunatile.tensor.owner"
local over_extents = require "lunatile.algebra.dynamic_layout"
local spec = require("lunatile.tensor.spec").new

local M = {}

local ROUNDS, BUDGET_SECONDS = 31, 1
local MOST_SETS = 32

---@class lunatile.Timing
---@field median_s number Seconds for one launch.
---@field min_s number
---@field max_s number
---@field launches integer How many were timed.
---@field tflops number? From the median, for a contraction.

---Specs and scalars for a launch as the request describes it.
---@param request table
---@param slots lunatile.Slot[]
---@return table arguments
function M.specs(request, slots)
  local arguments, needed = {}, {}
  for _, slot in ipairs(slots) do
    if slot.needs then
      needed[slot.needs] = request[slot.needs] ~= nil or accuracy.modulus(slot.default or 1) ~= 0
    end
  end
  for _, slot in ipairs(slots) do
    if slot.access and (not slot.optional or needed[slot.name]) then
      arguments[slot.name] = spec(slot.type, slot.layout, { align = slot.align })
    elseif not slot.access and slot.default == nil then
      arguments[slot.name] = 1
    end
  end
  return arguments
end

---Launch arguments for a plan's slots: random tensors, and 1 for each scalar that has no default.
---@param plan lunatile.Plan
---@param seed integer
---@param owned table Gets the tensors, to free.
---@return table arguments
function M.sample(plan, seed, owned)
  local slots, bounds = descriptions.of(plan).slots, {}
  local arguments = M.specs({}, slots)
  for name, range in pairs(plan:extents()) do
    arguments.extents, bounds[name] = bounds, range[2]
  end
  for position, slot in ipairs(slots) do
    if slot.access and arguments[slot.name] then
      local layout = over_extents.substitute(slot.layout, extent.values(bounds))
      -- Through a flat span, because an input may repeat elements and could not be written.
      local lowest, highest = layout:range()
      local before = (math.max(-lowest, 0) + 15) // 16 * 16 -- Offset 0 stays aligned.
      local span <close> =
        plan:device():tensor(slot.type, algebra.layout(before + highest + 1), { zero = false })
      local is_index = descriptions.of(plan).notes.has_indices
        and algebra.types[slot.type].kind == "integer"
      owned[#owned + 1] =
        (is_index and span:fill(0) or span:randn(seed * 8 + position)):view(layout, before)
      arguments[slot.name] = owned[#owned]
    end
  end
  return arguments
end

---Times the plan, on the given launch arguments or else on random tensors of its own. On a GPU the
---launches are replayed from a graph, so host time is left out.
---@param plan lunatile.Plan
---@param arguments table?
---@return lunatile.Timing
function M.time(plan, arguments)
  devices.check_timed(plan:device(), "time")
  local owned <close> = new_owner()
  local sets = { arguments }
  if arguments == nil then
    local notes = descriptions.of(plan).notes
    if not (notes.problem or notes.parts) then
      args.fail("time: a kernel's plan needs its arguments, as in plan:time{x, 2.0}")
    elseif descriptions.of(plan).holds_written then
      args.fail("time: the plan writes a tensor that it holds; if many launches may, give their "
        .. "arguments, as in plan:time{x}")
    end
    -- Enough sets that launches do not find their data in L2.
    local wanted = 2 * (plan:device():info().l2_bytes or 0) / math.max(plan:info().bytes, 1)
    for set = 1, math.max(1, math.min(MOST_SETS, math.ceil(wanted))) do
      sets[set] = M.sample(plan, set, owned)
    end
  end
  for _, set in ipairs(sets) do -- Outside the graph, where a launch can still be refused.
    plan(set)
  end
  local timing, flops = measure.burst(plan, sets, ROUNDS, BUDGET_SECONDS), plan:info().flops or 0
  timing.tflops = flops > 0 and flops / timing.median_s / 1e12 or nil
  return timing
end

return M

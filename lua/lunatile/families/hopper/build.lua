---Turns a Hopper GEMM config into the steps of a plan: repacking, the kernel, and what finishes it.
local budget_of = require("lunatile.families.hopper.budget").of
local compile = require "lunatile.families.hopper.kernel"
local plans = require "lunatile.plan"
local matrices = require "lunatile.families.common.matrices"
local extent = require "lunatile.algebra.extent"
local routes = require "lunatile.families.hopper.routes"
local schedules = require "lunatile.families.hopper.schedule"
local specs = require "lunatile.tensor.spec"
local split_k = require "lunatile.families.common.split_k"
local tables = require "lunatile.support.tables"
local views = require "lunatile.families.hopper.views"

---Adds the scratch tensor of a repacked operand, and gives the step that fills or empties it.
---@param steps lunatile.Steps
---@param route lunatile.HopperRoute
---@param name "a"|"b"|"out"
---@return table step
---@return string scratch
local function repack(steps, route, name)
  local view, operand = route.view, route[name]
  local slot, spec = view.slots[name], view.operands[name]
  local scratch = "packed_" .. slot
  table.insert(steps.scratch, { name = scratch, type = operand.type, layout = operand.memory })
  table.insert(steps.notes, ("%s is repacked as %s: %s"):format(slot, operand.packing.to,
    routes.operand(view, name, false).obstacle or "that is asked for, or cheaper than small boxes"))

  local given = specs.new(spec:type(), operand.packing.from, { align = spec:align() })
  local packed = specs.new(operand.type, operand.packing.to)
  local source, target, names = given, packed, { src = slot, out = scratch }
  if name == "out" then
    source, target, names = packed, given, { src = scratch }
  end
  return { plans.plan { "copy", source, out = target, device = view.device }, names }, scratch
end

local STORES = {
  realigned = "out is realigned on its way from shared memory: %s",
  scattered = "out is written an element at a time: %s",
}

---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return lunatile.Steps
return function(view, config)
  local route = assert(routes.of(views.oriented(view, config.swap), config.repack, config.split))
  local budget = assert(budget_of(route, config))
  local schedule = schedules.of(route.view, config.tile, config.cluster, config.split)
  local steps = { scratch = {}, notes = {} }
  local names = { a = route.view.slots.a, b = route.view.slots.b }
  for _, name in ipairs { "a", "b" } do
    if route[name].packing then
      steps[#steps + 1], names[name] = repack(steps, route, name)
    end
  end
  for _, name in ipairs { "a", "b", "out" } do
    local operand, boxes = route[name], budget.boxes[name]
    if boxes and not operand.packing and (name ~= "out" or route.shares == 1) then
      table.insert(steps.notes, ("%s goes through TMA where it lies, as %s, in boxes of %d x %d%s")
        :format(route.view.slots[name], operand.dimensions, boxes.shape[1], boxes.shape[2],
          operand.windows and " that gather the windows" or ""))
    end
  end
  steps.notes[#steps.notes + 1] = STORES[budget.store]
    and STORES[budget.store]:format(route.slow_store or "the tile is too narrow")
  -- By the kernel's names. A swap is its own inverse.
  local streamed = tables.set(tables.map(config.stream,
    function(name) return route.view.slots[name] end))

  local kernel = compile(config, route, budget, schedule.steps, streamed)
  local cluster, m, n, _, batch = schedule.cluster_size, matrices.sizes(route.view)
  local blocks = extent.ceil_div(m, config.tile[1] * config.cluster[1])
    * extent.ceil_div(n, config.tile[2] * config.cluster[2]) * batch * (config.split * cluster)
  local geometry = {
    grid = extent.minimum(blocks, 0x7fffffff // cluster * cluster), block = budget.threads,
    cluster = cluster > 1 and cluster or nil, smem = budget.shared_bytes, programmatic = true,
    persistent = config.persistent,
  }
  local fixed = {
    band = math.min(config.band, 0x7fffffff), shares = config.split, prefetch = config.prefetch,
    streamed = (streamed.a and 1 or 0) | (streamed.b and 2 or 0) | (streamed.out and 4 or 0),
  }
  if config.split > 1 then
    fixed.alpha, fixed.beta, names.out, names.c = 1, 0, "partial", false
  end
  steps[#steps + 1] = { kernel:plan(geometry, fixed), names }
  table.insert(steps.notes, ("%s tiles, on %sblocks of %d threads and %d bytes of shared memory")
    :format(blocks, config.persistent and "persistent " or "", budget.threads, budget.shared_bytes))

  if config.split > 1 then
    split_k.append(steps, route.view, route.inputs.sum, config.split)
  elseif route.out.packing then
    steps[#steps + 1], names.out = repack(steps, route, "out")
  end
  return steps
end

---fused_tiles: any formula with no product, on any device.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local descriptions = require "lunatile.kernel.description"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local histories = require "lunatile.plan.fusion.history"
local rates = require "lunatile.families.common.rates"
local script = require "lunatile.families.fusion.script"
local shapes = require "lunatile.kernel.trace.shapes"
local shares = require "lunatile.families.fusion.shares"
local tables = require "lunatile.support.tables"
local tiling = require "lunatile.families.fusion.tiling"

local LAUNCH_SECONDS = 2e-6

---@class lunatile.FusedView
---@field generic lunatile.Generic
---@field actual fun(size: lunatile.Size): integer
---@field survey lunatile.Outline
---@field config table The model's.

---@type table<lunatile.FusionProblem, lunatile.FusedView>
local known = setmetatable({}, { __mode = "k" })

---@param problem lunatile.FusionProblem
---@param generic lunatile.Generic
---@return lunatile.FusedView
local function new_view(problem, generic)
  local function actual(size)
    return extent.furthest(
      generic.extents and extent.substitute(size, extent.values(generic.extents)) or size)
  end
  local survey = tiling.survey(generic.formula, actual)
  return { generic = generic, actual = actual, survey = survey,
    config = tiling.choose(survey, problem.device) }
end

---@param problem lunatile.FusionProblem
---@return lunatile.FusedView
local function view_of(problem)
  known[problem] = known[problem] or new_view(problem, histories.generic(problem))
  return known[problem]
end

---@param view lunatile.FusedView
---@param config table
---@return boolean
local function is_modelled(view, config)
  return shapes.same(config.tile, view.config.tile) and config.split == view.config.split
    and config.threads == view.config.threads
end

---The model's config, and for measuring, others with a side halved or doubled.
---@param problem lunatile.FusionProblem
---@param fixed table
---@param wide boolean?
---@return table[]
local function configs(problem, fixed, wide)
  local view = view_of(problem)
  local first = tables.merged(view.config, fixed)
  if fixed.tile and not fixed.threads then
    first.threads = nil
  end
  local list, seen = { first }, {}
  for axis, size in ipairs(wide and not fixed.tile and view.survey.sizes or {}) do
    for _, factor in ipairs { 0.25, 0.5, 2, 4 } do
      local tile = args.joined(first.tile)
      tile[axis] = math.min(math.ceil(tile[axis] * factor), size)
      list[#list + 1] = not seen[shapes.text(tile)] and tile[axis] ~= first.tile[axis]
        and tables.merged(first, { tile = tile }) or nil
      seen[shapes.text(tile)] = true
    end
  end
  if wide and problem.device:info().kind ~= "cpu" then
    list = args.joined(list, tables.crossed(list, { "threads" }, { 128, 256, 512 }))
    list = next(problem.formula.reduced) and args.joined(list,
      tables.crossed(list, { "split" }, { not first.split })) or list
  end
  return list
end

---@param problem lunatile.FusionProblem
---@param config table
---@return number?
---@return string?
local function cost(problem, config)
  local view, device = view_of(problem), problem.device
  local survey = view.survey
  if not check.are_within(config.tile, tables.map(survey.sizes, function() return 1 << 22 end)) then
    return nil, ("tile must have a size for each of the axes, %s"):format(shapes.text(survey.sizes))
  elseif config.threads ~= nil and not check.is_within(config.threads, 1, 1024) then
    return nil, "threads must be from 1 to 1024"
  elseif config.split ~= false and not (config.split == true and next(survey.formula.reduced)) then
    return nil, "split must be false, or true for a formula with a reduction"
  end
  local passes = config.split and #survey.passes + (survey.has_wide_store and 1 or 0) or 1
  local rate = device:info().kind == "cpu" and 5e9 or rates.of(device).memory_bytes_per_second
  return (passes * LAUNCH_SECONDS + (passes + 1) / 2 * survey.moved / rate)
    * (is_modelled(view, config) and 1 or 1.25)
end

---@param view lunatile.FusedView
---@param config table
---@param device lunatile.Device
---@return lunatile.Steps
local function steps_of(view, config, device)
  local generic, steps = view.generic, { scratch = {}, notes = {} }
  local parts, scratch = { { formula = generic.formula } }, {}
  if config.split then
    parts, scratch = shares.split(generic.formula, config.tile)
    steps.notes[1] = "each tile is reduced by a block of its own, and the results merged in order"
  end
  for i, part in ipairs(parts) do
    local own = config.split and not part.per_tile
      and tiling.unsplit(tiling.survey(part.formula, view.actual), device) or config
    local plan = script.plan(part.formula,
      { tile = own.tile, threads = own.threads, per_tile = part.per_tile }, device)
    local names = {}
    for _, slot in ipairs(descriptions.of(plan).slots) do
      names[slot.name] = generic.constants[slot.name]
        or generic.extents and slot.access and { slot.name, offset = 0 } or nil
    end
    steps[i] = { plan, names, generic.extents }
  end
  for i, operand in ipairs(scratch) do
    steps.scratch[i] = { name = operand.name, type = operand.type, layout = generic.extents
      and dynamic_layout.substitute(operand.layout, view.actual) or operand.layout }
  end
  if generic.extents and next(generic.extents) then
    table.insert(steps.notes, "its kernels also serve other sizes")
  end
  if generic.note then
    generic.note(descriptions.kernels(tables.map(steps, function(step) return step[1] end)))
  end
  return steps
end

---Sizes are compiled in if a script or a record names the config, or if no kernel can serve others.
---@param problem lunatile.FusionProblem
---@param config table
---@return lunatile.Steps
local function build(problem, config)
  local view, device = view_of(problem), problem.device
  local is_exact = view.generic.formula == problem.formula
  local shared = not is_exact and is_modelled(view, config)
    and args.if_possible(steps_of, view, config, device)
  return shared or steps_of(is_exact and view
    or new_view(problem, { formula = problem.formula, constants = {} }), config, device)
end

---@type lunatile.Family
return {
  name = "fused_tiles",
  operation = "fusion",
  options = { "tile", "threads", "split" },
  handles = { extents = true },
  ---@param problem lunatile.FusionProblem
  ---@return boolean
  ---@return string
  accepts = function(problem) return not problem.parts.products[1], "it has a product" end,
  configs = configs,
  cost = cost,
  build = build,
}

---Runs the random contractions of random_cases.lua on one family after another. Each output starts
---as NaN among guard bytes, and each input lies among NaN, so a stray read or write shows.
local lt = require "lunatile"
local requests = require "lunatile.plan.request"
local workspace = require "lunatile.plan.workspace"
local cases = require "spec.families.common.random_cases"
local config_text = require("lunatile.plan.selection").config_text

local M = {}

local cpu = lt.device "cpu"
local MARGIN = 256 -- Elements on each side of a tensor.
local BLANK = "\xff" -- NaN in every float type.
local MOST_REFUSED = 150 -- Templates in a row, before a family is taken to accept none.
local KEYS = { a = 2, b = 3 }
local ROLES = { "a", "b", "out", "c", "bias", "scale_a", "scale_b" }

local function with(request, more)
  for key, value in pairs(request) do
    more[key] = more[key] == nil and value or more[key]
  end
  return more
end

---The request over specs, for `family` alone.
local function over_specs(request, tensors, dev, family)
  local specs = with(request, { device = dev, family = family })
  for name, tensor in pairs(tensors) do
    local bytes = (tensor.offset | 16) * lt.types[tensor.type].bytes
    specs[KEYS[name] or name] =
      lt.spec(tensor.type, tensor.layout, { align = math.min(bytes & -bytes, 16) })
  end
  return specs
end

local function configs_for(specs)
  local configs = {}
  for _, candidate in ipairs(lt.candidates(specs)) do
    configs[#configs + 1] = candidate.estimate_s and candidate.config
  end
  return configs
end

---A blank buffer around a tensor, and the offset of the tensor in it.
local function blank_buffer(tensor)
  local lowest, highest = tensor.layout:range()
  local origin = MARGIN + (15 - lowest) // 16 * 16 + tensor.offset
  local count = origin + highest + 1 + MARGIN
  local buffer = cpu:tensor(tensor.type, lt.layout(count), { zero = false })
  return buffer:set_bytes(BLANK:rep(count * lt.types[tensor.type].bytes)), origin
end

---Integers use their whole range of 8 bits.
local function randomise(buffer, origin, tensor, seed)
  local layout = tensor.filled or tensor.layout
  if not layout:is_injective() then
    layout = lt.layout(layout:cosize())
  end
  local view <close> = buffer:view(layout, origin)
  if lt.types[tensor.type].kind ~= "integer" then
    view:randn(seed)
    return
  end
  local normal <close> = cpu:tensor("f32", lt.layout(layout:shape())):randn(seed)
  lt.einsum("...->...", normal, { out = view, alpha = 60 })
end

---Launches the plan on fresh tensors. Returns nil if all is well, or else what is wrong.
local function check(plan, request, tensors, in_place, seed)
  local dev, host, launch = plan:device(), with(request, {}), {}
  local out_buffer, out_origin, before, device_out
  for position, name in ipairs(ROLES) do
    local tensor = tensors[name]
    if tensor then
      local buffer, origin = blank_buffer(tensor)
      if name ~= "out" and (name ~= "c" or request.beta ~= 0)
        or name == "out" and in_place and request.beta ~= 0 then
        randomise(buffer, origin, tensor, seed * 8 + position)
      end
      local moved = dev:tensor(tensor.type, buffer:layout(), { zero = false })
      launch[name] = moved:set_bytes(buffer:bytes()):view(tensor.layout, origin)
      host[KEYS[name] or name] = buffer:view(tensor.layout, origin)
      if name == "out" then
        before, device_out, out_origin = buffer, moved, origin
      end
    end
  end
  if in_place then
    launch.c, host.c = launch.out, host.out
  end
  plan(launch)

  out_buffer = cpu:tensor(before:type(), before:layout()):set_bytes(device_out:bytes())
  local earlier = host.out
  host.out = out_buffer:view(tensors.out.layout, out_origin)
  local verdict = lt.verify(host)
  lt.copy(host.out, earlier)
  return not verdict.ok and verdict.message
    or out_buffer:bytes() ~= before:bytes() and "bytes outside out were written" or nil
end

local function describe(request, tensors, in_place)
  local parts = { tostring(request[1]), in_place and "c is out" or nil }
  for _, name in ipairs(ROLES) do
    local tensor = tensors[name]
    parts[#parts + 1] = tensor
      and ("%s %s %s + %d"):format(name, tensor.type, tensor.layout, tensor.offset)
  end
  local options = with(request, {})
  options[1] = nil
  return table.concat(parts, "; ") .. "; " .. config_text(options)
end

---The templates that a family accepts, in order, until it has refused many in a row.
local function templates_of(dev, family, seed)
  local number = 0
  return function()
    for _ = 1, MOST_REFUSED do
      number = number + 1
      local template = cases.template(seed, number)
      local request, tensors = cases.case(template, 1)
      if #configs_for(over_specs(request, tensors, dev, family)) > 0 then
        return template
      end
    end
  end
end

---Every other template keeps the family's favourite config, and the rest take another. Either way
---its cases stay with one config while they can, which is what keeps the kernels few.
local function keep_config(kept, configs, template)
  for _, config in ipairs(configs) do
    if kept and config_text(config) == config_text(kept) then
      return kept
    end
  end
  return configs[(kept or template.number % 2 == 0) and 1 or template.number * 7 % #configs + 1]
end

local function run_template(dev, family, template, count, options, tally)
  local config, done = nil, 0
  for number = 1, 20 * count do
    if done == count or lt.now() > (options.deadline or math.huge) then
      break
    end
    local request, tensors = cases.case(template, number)
    local specs, in_place = over_specs(request, tensors, dev, family), template.c == "out"
    local configs = configs_for(specs)
    if #configs > 0 then
      config = keep_config(config, configs, template)
      specs.config, done = config, done + 1
      local label = ("%s %s, seed %d template %d case %d: %s"):format(family, config_text(config),
        template.seed, template.number, number, describe(request, tensors, in_place))
      if options.starting then
        options.starting(label)
      end
      local ok, fault = pcall(function()
        local plan = lt.plan(specs)
        local problem = requests.read(specs)
        assert(not problem.grouped or plan:workspace_bytes() <= workspace.limit(problem),
          "its workspace is larger than its tensors")
        for _, kernel in ipairs(plan:info().kernels) do
          tally.compiled = tally.compiled + (kernel.cached and 0 or 1)
          if options.inspect then
            options.inspect(kernel)
          end
        end
        return dev:info().kind ~= "offline" and check(plan, request, tensors, in_place, number)
      end)
      tally.cases = tally.cases + 1
      if fault then
        tally.failures[#tally.failures + 1] = label .. "\n    " .. fault
      end
      if not ok then
        dev:synchronize() -- Raises after a kernel fault, from which nothing recovers.
      end
    end
  end
end

---The contraction families that run anything on this device.
---@param dev lunatile.Device
---@return string[]
function M.families(dev)
  local matrix, names, seen = lt.spec("f32", lt.row_major { 8, 8 }), {}, {}
  for _, candidate in ipairs(lt.candidates { "mk,nk->mn", matrix, matrix, device = dev }) do
    local name = candidate.family
    names[#names + 1] = not seen[name] and templates_of(dev, name, 0)() and name or nil
    seen[name] = true
  end
  table.sort(names)
  return names
end

---@class spec.RandomOptions
---@field templates integer How many, over all shards.
---@field cases integer For each template.
---@field seed integer?
---@field shard integer? From 1.
---@field shards integer?
---@field deadline number? By lt.now(): no case starts later.
---@field starting fun(label: string)? Is told of each case before it runs.
---@field inspect fun(kernel: table)? Is given each kernel's info, and may raise.

---On an offline device the cases are only planned and compiled.
---@param dev lunatile.Device
---@param family string
---@param options spec.RandomOptions
---@return {cases: integer, compiled: integer, failures: string[]}
function M.run(dev, family, options)
  local tally = { cases = 0, compiled = 0, failures = {} }
  local next_template = templates_of(dev, family, options.seed or 1)
  for position = 0, options.templates - 1 do
    local template = next_template()
    if template and position % (options.shards or 1) + 1 == (options.shard or 1) then
      run_template(dev, family, template, options.cases, options, tally)
    end
  end
  return tally
end

return M

---Builds the static plans that a dynamic one is made of, and bounds the kernels that they compile.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local modules = require "lunatile.kernel.module"
local plans = require "lunatile.plan.single"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"

local M = {}

---Kernels are counted whether or not a cache has them, so a plan is the same on every run.
---@class lunatile.Builder
---@field shapes lunatile.Shapes
---@field kernel_count integer
---@field most_kernels number While there are this many, builds must make do with them.
---@field private known table<string, lunatile.Module>
local Builder = {}
Builder.__index = Builder

---@param shapes lunatile.Shapes
---@return lunatile.Builder
function M.new(shapes)
  return setmetatable({ shapes = shapes, kernel_count = 0, most_kernels = 0, known = {} }, Builder)
end

local NEW_KERNEL = "it needs another kernel for other extents"
M.NEW_KERNEL = NEW_KERNEL

---Calls `action`, but gives up at the first kernel that would pass the bound.
---@param action fun(): any
---@param frozen boolean? Allows no new kernel at all.
---@return any result
---@return string? why
function Builder:attempt(action, frozen)
  local load, stopped = modules.load, false
  local _ <close> = setmetatable({}, { __close = function() modules.load = load end })
  ---@diagnostic disable-next-line: duplicate-set-field
  function modules.load(device, request)
    local key = table.concat({ request.folder or "", table.concat(request.options, "\0"),
      table.concat(request.headers, "\0"), request.text }, "\0\0")
    if self.known[key] then
      return self.known[key], true
    elseif frozen or self.kernel_count >= self.most_kernels then
      stopped = true
      args.fail(NEW_KERNEL)
    end
    local module, cached = load(device, request)
    self.known[key], self.kernel_count = module, self.kernel_count + 1
    return module, cached
  end
  local ok, result = pcall(action)
  modules.load = load -- An interruption can prevent this or the closing, but not both.
  if stopped then
    return nil, NEW_KERNEL
  elseif not ok then
    error(result, 0)
  end
  return result
end

---The static plan of a request, by exactly this candidate.
---@param request table
---@param candidate lunatile.Candidate
---@param frozen boolean?
---@return lunatile.Plan?
---@return string? why
function Builder:static(request, candidate, frozen)
  local offered, families =
    selection.candidates(requests.read(request), candidate.family, candidate.config)
  if offered[1].refusal then
    return nil, offered[1].refusal
  end
  request.family, request.config, request.select = candidate.family, candidate.config, "model"
  local family = families[candidate.family]
  if request.batch_invariant and not (family.handles or {}).batch_invariant then
    request.config = selection.pin(family, offered[1]) -- It will be the only piece, so it may run.
  end
  return self:attempt(function() return plans.plan(request) end, frozen)
end

---The plan for all extents up to `at`, from those for `at` and for one less of each index.
---@param at integer[]
---@param sample fun(at: integer[], first: boolean): lunatile.Plan?, string?
---@return lunatile.Plan?
---@return string? why
function Builder:generalize(at, sample)
  local first, why = sample(at, true)
  local extents, samples = {}, { first }
  for i, range in ipairs(self.shapes.ranges) do
    extents[i] = { name = range.name, low = range.low, high = at[i] }
    samples[i + 1] = samples[i] and first
    if samples[i] and range.low < range.high then
      local less = { table.unpack(at) }
      less[i] = at[i] - 1
      samples[i + 1], why = sample(less, false)
    end
  end
  if not samples[#at + 1] then
    return nil, why
  end
  return core.generalize(extents, samples)
end

return M

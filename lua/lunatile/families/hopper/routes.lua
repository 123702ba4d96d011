---The ways from a problem's tensors to the kernel and back: which operand takes which side of the
---MMA, what is repacked, and how the result is written.
local extent = require "lunatile.algebra.extent"
local inputs_of = require("lunatile.families.hopper.inputs").of
local lt = require "lunatile.algebra"
local matrices = require "lunatile.families.common.matrices"
local operands = require "lunatile.families.hopper.operands"
local split_k = require "lunatile.families.common.split_k"
local views = require "lunatile.families.hopper.views"
local workspace = require "lunatile.plan.workspace"

local M = {}

---@class lunatile.HopperRoute
---@field view lunatile.HopperView
---@field inputs lunatile.HopperInputs
---@field a lunatile.HopperOperand
---@field b lunatile.HopperOperand
---@field out lunatile.HopperOperand What the kernel writes: the result, its copy, or partial sums.
---@field c lunatile.HopperOperand
---@field scalar_type string The kernel's.
---@field shares integer
---@field partial_sums integer? The most that split-K writes.
---@field store "tma"|"realigned"|"scattered"
---@field slow_store string? Why it is not "tma".
---@field workspace_bytes number
---@field traffic lunatile.HopperTraffic? Kept here by the cost model,
---@field budgets table? and these by budget.lua.

---Views, operands and routes are worked out once for each problem.
---@type table<lunatile.Problem, table<string, any>>
local known = setmetatable({}, { __mode = "k" })

---@param problem lunatile.Problem
---@param key string
---@param make function
---@param ... any
---@return any
local function remembered(problem, key, make, ...)
  local memory = known[problem] or {}
  known[problem] = memory
  memory[key] = memory[key] or make(...)
  return memory[key]
end

---@param problem lunatile.Problem
---@param swap boolean
---@return lunatile.HopperView
function M.view(problem, swap)
  local direct = remembered(problem, "direct", views.direct, problem)
  return swap and remembered(problem, "swapped", views.swapped, direct) or direct
end

---@param view lunatile.HopperView
---@param name "a"|"b"|"out"|"c"
---@param packed boolean
---@return lunatile.HopperOperand
function M.operand(view, name, packed)
  local direct, given = view.direct, view.operands
  if direct and (name == "a" or name == "b") then -- An input is reached alike from either side.
    return M.operand(direct, view.slots[name] --[[@as any]], packed)
  elseif name == "c" and given.c == given.out and not M.operand(view, "out", false).obstacle then
    return M.operand(view, "out", false)
  end
  return remembered(view, name .. tostring(packed), function()
    local element = assert(inputs_of(view))[name] or view.operands[name]:type()
    if name == view.images then
      return operands.images(view, element, packed)
    end
    return (packed and operands.packed or operands.in_place)(view, name --[[@as any]], element)
  end)
end

---A staged block holds out's type, and c comes in through it.
---@param route lunatile.HopperRoute
---@return "tma"|"realigned"|"scattered"
---@return string? why
local function store_of(route)
  local out = route.out
  if lt.types[out.type].bytes > 4 or route.scalar_type == "i64" and out.type ~= "i32" then
    return "scattered", ("%s results are not staged"):format(out.type)
  elseif route.c.type ~= out.type then
    return "scattered", "c has another type"
  elseif not out.obstacle then
    return "tma"
  end
  local _, strides = out.modes:inner():mode(out.contiguous):leaves()
  local in_lines = out.dimensions and out.runs[1] == 0 and out.runs[2] == 0 and strides[1] == 1
  return in_lines and "realigned" or "scattered", out.obstacle
end

---@param view lunatile.HopperView
---@param repack string[] The caller's names.
---@param shares integer
---@return lunatile.HopperRoute|string route Or why there is none.
local function make_route(view, repack, shares)
  local packed = {}
  for _, name in ipairs(repack) do
    packed[name] = true
  end
  local route = {
    view = view, inputs = assert(inputs_of(view)), shares = shares, workspace_bytes = 0.0,
    scalar_type = view.scalar_type, c = M.operand(view, "c", false),
  }
  for _, name in ipairs { "a", "b", "out" } do
    local operand = M.operand(view, name, packed[view.slots[name]] or false)
    if operand.obstacle and name ~= "out" then
      return ("TMA cannot read %s%s: %s"):format(view.slots[name],
        operand.packing and "" or " unless it is repacked", operand.obstacle)
    end
    route[name] = operand
    route.workspace_bytes = route.workspace_bytes
      + workspace.rounded(operand.packing and operand.packing.bytes or 0)
  end
  if shares > 1 then
    if packed.out then
      return "split-K is added up straight into out, so out is not repacked"
    elseif (view.m + 0.0) * view.n * view.batch * shares > split_k.MOST_SUMS then
      return ("split-K has at most %d partial sums"):format(split_k.MOST_SUMS)
    end
    local sum, contiguous = route.inputs.sum, matrices.fastest_mode(view.grouped.out)
    local layout, bytes = split_k.layout(view, sum, shares)
    route.out = operands.matrices(sum, matrices.padded(layout, contiguous), contiguous)
    route.partial_sums = extent.high(route.out.memory:size())
    route.c, route.scalar_type = route.out, sum == "i32" and "i64" or "f32"
    route.workspace_bytes = route.workspace_bytes + workspace.rounded(bytes)
  end
  if route.workspace_bytes > 0 and route.workspace_bytes > workspace.limit(view) then
    return ("it needs %.0f bytes of workspace, and may have %.0f")
      :format(route.workspace_bytes, workspace.limit(view))
  end
  route.store, route.slow_store = store_of(route)
  return route
end

---@param view lunatile.HopperView
---@param repack string[]
---@param split integer
---@return lunatile.HopperRoute?
---@return string? why
function M.of(view, repack, split)
  local route =
    remembered(view, table.concat(repack, " ") .. split, make_route, view, repack, split)
  if type(route) == "string" then
    return nil, route
  end
  return route
end

return M

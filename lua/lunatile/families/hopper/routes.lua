---The ways from a problem's tensors to the kernel and back: which operand takes which side of the
---MMA, what is repacked, and how the result is written.
local extent = require "lunatile.algebra.extent"
local lt = require "lunatile.algebra"
local matrices = require "lunatile.families.common.matrices"
local operands = require "lunatile.families.hopper.operands"
local split_k = require "lunatile.families.common.split_k"
local tables = require "lunatile.support.tables"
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
---@field traffic table<"a"|"b"|"out", number> The bytes that the kernel moves.
---@field copying_s number The time of the repacking.
---@field budgets table? Kept here by budget.lua.

local COPY_SECONDS, COPY_BYTES_PER_SECOND = 2e-6, 2.85e12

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
  local key, element = name .. tostring(packed), view.inputs[name] or given[name]:type()
  view.known[key] = view.known[key]
    or name == view.images and operands.images(view, element, packed)
    or (packed and operands.packed or operands.in_place)(view, name --[[@as any]], element)
  return view.known[key]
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
  local packed = tables.set(repack)
  local route = {
    view = view, inputs = view.inputs, shares = shares, traffic = {}, copying_s = 0,
    scalar_type = view.scalar_type, c = M.operand(view, "c", false),
  }
  local workspace_bytes = 0.0
  for _, name in ipairs { "a", "b", "out" } do
    local operand = M.operand(view, name, packed[view.slots[name]] or false)
    if operand.obstacle and name ~= "out" then
      return ("TMA cannot read %s%s: %s"):format(view.slots[name],
        operand.packing and "" or " unless it is repacked", operand.obstacle)
    end
    route[name], route.traffic[name] = operand, view.bytes[name]
    if operand.packing then
      local bytes = operand.packing.bytes
      route.copying_s = route.copying_s + COPY_SECONDS
        + (view.bytes[name] + bytes) / COPY_BYTES_PER_SECOND
      route.traffic[name], workspace_bytes = bytes, workspace_bytes + workspace.rounded(bytes)
    end
  end
  if shares > 1 then
    if packed.out then
      return "split-K is added up straight into out, so out is not repacked"
    elseif (view.m + 0.0) * view.n * view.batch * shares > split_k.MOST_SUMS then
      return ("split-K has at most %d partial sums"):format(split_k.MOST_SUMS)
    end
    local sum = view.inputs.sum
    local _, bytes, padded = split_k.layout(view, sum, shares)
    route.out = operands.matrices(sum, padded, (matrices.fastest_mode(view.grouped.out)))
    route.partial_sums = extent.high(padded:size())
    route.c, route.scalar_type = route.out, sum == "i32" and "i64" or "f32"
    workspace_bytes = workspace_bytes + workspace.rounded(bytes)
  end
  if workspace_bytes > 0 and workspace_bytes > workspace.limit(view) then
    return ("it needs %.0f bytes of workspace, and may have %.0f")
      :format(workspace_bytes, workspace.limit(view))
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
  local key = table.concat(repack, " ") .. split
  local route = view.known[key] or make_route(view, repack, split)
  view.known[key] = route
  if type(route) == "string" then
    return nil, route
  end
  return route
end

return M

---The shape of a launch, as scripts write it.
local args = require "lunatile.args"
local check = require "lunatile.kernel.check"

local M = {}

---@class lunatile.KernelGeometry
---@field grid (integer|integer[])? In blocks: x, or {x, y, z}. Only resident_clusters may omit it.
---@field block integer|integer[] In threads.
---@field cluster (integer|integer[])? In blocks.
---@field smem integer? Bytes of dynamic shared memory.
---@field programmatic boolean? Whether it may start before the previous kernel has ended.
---@field stream lunatile.Stream? Only for kernel:launch.

local KEYS = { "grid", "block", "cluster", "smem", "programmatic" }
local check_keys = {
  plan = args.options("kernel:plan", KEYS),
  resident_clusters = args.options("kernel:resident_clusters", KEYS),
  launch = args.options("kernel:launch", table.move(KEYS, 1, #KEYS, 2, { "stream" })),
}

---@param value any
---@param what string
---@return integer[]
local function three_extents(value, what)
  if type(value) ~= "table" then
    args.expect(type(value) == "number", value, what, "an integer or a list of 1 to 3")
    return { args.integer(value, what), 1, 1 }
  elseif #check.list(value, what) < 1 or #value > 3 then
    args.fail("%s must have 1 to 3 extents, got %d", what, #value)
  end
  local extents = { 1, 1, 1 }
  for i, extent in ipairs(value) do
    extents[i] = args.integer(extent, ("%s[%d]"):format(what, i))
  end
  return extents
end

---Checks a geometry's form; the runtime checks its numbers against the device.
---@param given any
---@param method "plan"|"launch"|"resident_clusters"
---@return table geometry As the core takes it.
function M.read(given, method)
  args.expect(type(given) == "table", given, ("kernel:%s: the geometry"):format(method), "a table")
  check_keys[method](given)
  local geometry = { block = three_extents(given.block, "block"), smem = given.smem }
  if given.cluster ~= nil then
    geometry.cluster = three_extents(given.cluster, "cluster")
  end
  if method ~= "resident_clusters" then
    geometry.grid, geometry.programmatic = three_extents(given.grid, "grid"), given.programmatic
  end
  return geometry
end

---A copy of a checked geometry, without its stream, for `unchanged`.
---@param given table
---@return table
function M.snapshot(given)
  local copy = {}
  for _, key in ipairs(KEYS) do
    local value = given[key]
    copy[key] = type(value) == "table" and table.move(value, 1, #value, 1, {}) or value
  end
  return copy
end

---Whether two tables are equal but for a stream. Allocates nothing, as every launch asks.
---@param snapshot any
---@param given any
---@param ignored string?
---@return boolean
local function equal_tables(snapshot, given, ignored)
  if type(snapshot) ~= "table" or type(given) ~= "table" then
    return false
  end
  for key, value in next, snapshot do
    if given[key] ~= value and not equal_tables(value, given[key]) then
      return false
    end
  end
  for key in next, given do
    if snapshot[key] == nil and key ~= ignored then
      return false
    end
  end
  return true
end

---@param snapshot table?
---@param given any
---@return boolean
function M.unchanged(snapshot, given)
  return equal_tables(snapshot, given, "stream")
end

return M

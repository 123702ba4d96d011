---Tells whether a launch has the geometry of the one before it, and whether it has any block.
local args = require "lunatile.support.args"

local M = {}

---@class lunatile.LaunchGeometry: lunatile.Geometry
---@field stream lunatile.Stream?

local check_keys = args.options("kernel:launch",
  { "grid", "block", "cluster", "smem", "programmatic", "persistent", "stream" })

---A launch's geometry as a plan takes it, which later changes to `given` do not reach.
---@param given any
---@return table
function M.snapshot(given)
  args.expect(type(given) == "table", given, "kernel:launch: the geometry", "a table")
  local snapshot = args.copy(check_keys(given), 2)
  snapshot.stream = nil
  return snapshot
end

---Allocates nothing, because every launch asks.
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

---@param geometry lunatile.Geometry
---@return boolean
function M.is_empty(geometry)
  local grid = geometry.grid
  return grid == 0 or type(grid) == "table" and (grid[1] == 0 or grid[2] == 0 or grid[3] == 0)
end

return M

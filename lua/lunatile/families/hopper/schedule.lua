---How a Hopper GEMM config cuts a problem into tiles and steps, as schedule.cuh does.
local ceil_div = require("lunatile.families.common.matrices").ceil_div

local M = {}

---So many in a row run near enough to one another for their requests for one line to be merged.
local NEAR_BLOCKS, NEAR_CLUSTERS = 8, 2

---@param config lunatile.HopperConfig
---@return integer blocks
function M.cluster_size(config)
  return config.cluster[1] * config.cluster[2]
end

---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return integer rows Of clusters, in one matrix of the result.
---@return integer columns
function M.grid(view, config)
  return ceil_div(view.m, config.tile[1] * config.cluster[1]),
    ceil_div(view.n, config.tile[2] * config.cluster[2])
end

---How many tiles the clusters take, counting each share of K.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return number
function M.tiles(view, config)
  local rows, columns = M.grid(view, config)
  return (rows + 0.0) * columns * view.batch * config.split
end

---Tiles for each SM: below 1, the share of the SMs that have one.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return number
function M.waves(view, config)
  return M.tiles(view, config) / (view.machine.sms // M.cluster_size(config))
end

---How many clusters that run side by side have the same tile of each operand. They are numbered
---down a band first.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return table<"a"|"b", number>
function M.neighbours(view, config)
  local rows, columns = M.grid(view, config)
  local group = M.cluster_size(config) > 1 and NEAR_CLUSTERS or NEAR_BLOCKS
  local height = math.min(config.band, rows)
  return { a = math.min(columns, math.max(1, group / height)), b = math.min(height, group) }
end

---The stages of K in one tile.
---@param view lunatile.HopperView
---@param config lunatile.HopperConfig
---@return integer
function M.steps(view, config)
  return ceil_div(ceil_div(view.k, config.tile[3]), config.split)
end

return M

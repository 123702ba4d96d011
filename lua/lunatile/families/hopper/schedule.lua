---How a Hopper GEMM config cuts a problem into tiles and steps, as schedule.cuh does.
local M = {}

---@class lunatile.HopperSchedule
---@field cluster_size integer Blocks.
---@field rows integer Of clusters, in one matrix of the result.
---@field columns integer
---@field tiles number How many the clusters take, counting each slice of K.
---@field waves number Tiles for each SM: below 1, the share of the SMs that have one.
---@field steps integer The stages of K in one tile.

---@param view lunatile.HopperView
---@param tile integer[]
---@param cluster integer[]
---@param split integer
---@return lunatile.HopperSchedule
function M.of(view, tile, cluster, split)
  local size = cluster[1] * cluster[2]
  local rows = (view.m - 1) // (tile[1] * cluster[1]) + 1
  local columns = (view.n - 1) // (tile[2] * cluster[2]) + 1
  local tiles = (rows + 0.0) * columns * view.batch * split
  return {
    cluster_size = size, rows = rows, columns = columns, tiles = tiles,
    waves = tiles / (view.machine.sms // size), steps = (view.k - 1) // (tile[3] * split) + 1,
  }
end

return M

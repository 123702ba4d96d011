---`dev:profile(f)`: what the emulator's kernels asked of memory, by source line.
local core = require "lunatile.core"

---One line of one kernel, in one of the two memories.
---@class lunatile.ProfileRow
---@field kernel string
---@field file string
---@field line integer
---@field memory "shared"|"global"
---@field requests integer Each is one instruction of one warp.
---@field wavefronts integer? In shared memory.
---@field sectors integer? In global memory.
---@field ideal integer The fewest wavefronts or sectors that could serve the same requests.

---The rows come in order of their excess over the ideal, the greatest first.
---@class lunatile.Profile
---@field [integer] lunatile.ProfileRow
---@field instructions integer Counted for each thread.

---@param row lunatile.ProfileRow
---@return integer
local function cost(row) return row.wavefronts or row.sectors --[[@as integer]] end

---@param a lunatile.ProfileRow
---@param b lunatile.ProfileRow
---@return boolean
local function comes_first(a, b)
  if cost(a) - a.ideal ~= cost(b) - b.ideal then
    return cost(a) - a.ideal > cost(b) - b.ideal
  end
  for _, key in ipairs { "kernel", "file", "line" } do
    if a[key] ~= b[key] then
      return a[key] < b[key]
    end
  end
  return a.memory < b.memory
end

local HEADINGS = { "kernel", "line", "memory", "requests", "cost", "ideal", "ratio" }
local TEXT_COLUMNS = 3 -- These go to the left, and numbers to the right.

---@param profile lunatile.Profile
---@return string
local function as_text(profile)
  local grid, widths = { HEADINGS }, {}
  for i, row in ipairs(profile) do
    grid[i + 1] = {
      row.kernel, ("%s:%d"):format(row.file, row.line),
      row.memory .. (row.wavefronts and " wavefronts" or " sectors"), tostring(row.requests),
      tostring(cost(row)), tostring(row.ideal), ("%.2f"):format(cost(row) / row.ideal),
    }
  end
  for _, cells in ipairs(grid) do
    for column, cell in ipairs(cells) do
      widths[column] = math.max(widths[column] or 0, #cell)
    end
  end
  local lines = {}
  for i, cells in ipairs(#profile > 0 and grid or {}) do
    local padded = {}
    for column, cell in ipairs(cells) do
      local space = (" "):rep(widths[column] - #cell)
      padded[column] = column <= TEXT_COLUMNS and cell .. space or space .. cell
    end
    lines[i] = table.concat(padded, "  ")
  end
  lines[#lines + 1] = ("%d thread-instructions"):format(profile.instructions)
  return table.concat(lines, "\n")
end

local metatable = { __name = "lunatile.Profile", __tostring = as_text }

local M = {}

---Calls `body`, and counts the requests of every kernel that the emulator runs meanwhile.
---@param device lunatile.Device
---@param body fun()
---@return lunatile.Profile
function M.profile(device, body)
  local profile = core.profile(device, body)
  table.sort(profile, comes_first)
  return setmetatable(profile, metatable)
end

return M

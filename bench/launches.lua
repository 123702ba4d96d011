---How the host's cost of a launch is timed: in batches, which take turns.
local lt = require "lunatile"
local peers = require "bench.peers"
local report = require "bench.report"
local timing = require "bench.timing"

-- The driver queues about a thousand launches, and then makes the host wait for the GPU.
local M = { BATCH = 200 }

local WARM_UP_ROUNDS, ROUNDS = 50, 301

---@class bench.Loop
---@field name string
---@field batch fun(count: integer) Makes that many launches.
---@field count integer
---@field median number? Seconds for one launch.

---The module of bench/bare_launch.c.
---@return table
function M.bare()
  return peers.module("bare_launch", "the CUDA driver's headers and stub library")
end

---Sets each loop's median.
---@param dev lunatile.Device
---@param loops bench.Loop[]
function M.time(dev, loops)
  local samples = {}
  for round = 1 - WARM_UP_ROUNDS, ROUNDS do
    for turn = 1, #loops do
      local loop = loops[(round + turn) % #loops + 1]
      dev:synchronize()
      local start = lt.now()
      loop.batch(loop.count)
      local seconds = (lt.now() - start) / loop.count
      if round >= 1 then
        samples[loop] = samples[loop] or {}
        samples[loop][round] = seconds
      end
    end
  end
  dev:synchronize()

  for _, loop in ipairs(loops) do
    local median, spread = timing.median(samples[loop])
    loop.median = median
    report.note("  %s: %.2f us, spread %.1f%%", loop.name, median * 1e6, spread * 100)
  end
end

return M

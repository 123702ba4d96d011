---When a kernel sums floats in two levels, with kernels/lunatile/long_sum.cuh.
local types = require("lunatile.core").types

local M = {}

---Rounding can cost a plain sum one part in 2^24 at each addition. `longest` is the most terms that
---are summed so, and longer sums are carried after each `run`. An MMA adds many terms at once.
---A carry moves every SM's accumulators through L2, about 12 microseconds on an H100, so shorter
---runs would show in the time.
local LIMITS = {
  fma = { longest = 1 << 14, run = 1 << 12 },
  mma = { longest = 1 << 16, run = 1 << 16 },
}

---The terms between two carries, or 0 for a plain sum. It does not depend on the tile, so neither
---do the bits of the result.
---@param unit "fma"|"mma"
---@param sum string The type of the accumulators.
---@param terms integer That each of them takes.
---@return integer
function M.run(unit, sum, terms)
  return types[sum].kind ~= "integer" and terms > LIMITS[unit].longest and LIMITS[unit].run or 0
end

return M

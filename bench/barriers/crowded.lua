---Holds persistent grids to so few clusters that a small product gives each block several tiles.
local lt = require "lunatile"
local Kernel = require "lunatile.kernel"

local CLUSTERS = 2

---@return table closer Plans are made as before once it is closed.
return function()
  local plan = Kernel.plan
  function Kernel.plan(kernel, geometry, ...)
    if geometry and geometry.persistent then
      geometry.grid = lt.minimum(geometry.grid, CLUSTERS * (geometry.cluster or 1))
    end
    return plan(kernel, geometry, ...)
  end
  return setmetatable({}, { __close = function() Kernel.plan = plan end })
end

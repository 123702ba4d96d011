---The step that refuses a partial result of integers which has saturated.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local extent = require "lunatile.algebra.extent"
local link = require "lunatile.kernel.link"

local THREADS = 256
local MOST_BLOCKS = 4096 -- Each thread reads several elements beyond this.

---A plan whose one slot is `values`.
---@param device lunatile.Device
---@param count lunatile.Size Of the partial result's elements, which are compact.
---@param message string
---@return lunatile.Description
return function(device, count, message)
  local slot = { name = "values", type = "i64", layout = algebra.layout(count), access = "write" }
  local search = device:info().kind ~= "cpu" and link.deferring(function()
    return device:kernel {
      name = "find_saturated",
      file = "lunatile:find_saturated.cu",
      constants = { THREADS = THREADS },
      params = { slot, { name = "in_graph", type = "i32" }, { name = "count", type = "i64" } },
    }:plan({ grid = extent.minimum((count - 1) // THREADS + 1, MOST_BLOCKS), block = THREADS },
      { count = count })
  end)
  return descriptions.new(device, { slot }, { search and { search } or nil }, function(calls)
    return core.refuse_saturated(device, { slot }, message, calls[1] and calls[1][1])
  end)
end

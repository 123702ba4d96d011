---The step that refuses a partial result of integers which has saturated.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"

local THREADS = 256
local MOST_BLOCKS = 4096 -- Each thread reads several elements beyond this.

---A plan whose one slot is `values`.
---@param device lunatile.Device
---@param count integer Of the partial result's elements, which are compact.
---@param message string
---@return lunatile.Plan
return function(device, count, message)
  local slot = { name = "values", type = "i64", layout = algebra.layout(count), access = "write" }
  if device:info().kind == "cpu" then
    return core.refuse_saturated(device, { slot }, message)
  end
  local kernel = device:kernel {
    name = "find_saturated",
    file = "lunatile:find_saturated.cu",
    constants = { THREADS = THREADS },
    params = { slot, { name = "in_graph", type = "i32" }, { name = "count", type = "i64" } },
  }
  local grid = math.min((count - 1) // THREADS + 1, MOST_BLOCKS)
  local search = kernel:plan({ grid = grid, block = THREADS }, { count = count })
  local plan = core.refuse_saturated(device, { slot }, message, search)
  core.notes(plan).kernels = { kernel }
  return plan
end

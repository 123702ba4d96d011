---The operations that move or set elements: copy and fill.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local operations = require "lunatile.plan.operation"

local M = {}

---Two layouts share their coordinates if their modes match in size, or one has only an index.
---@param a lunatile.Layout|lunatile.Composed
---@param b lunatile.Layout|lunatile.Composed
function M.check_same_coordinates(a, b)
  if not (operations.same_extents(a, b)
      or a:size() == b:size() and (a:depth() == 0 or b:depth() == 0)) then
    args.fail("copy: the source %s and the destination %s have different extents", a, b)
  end
end

M.copy = operations.declare {
  name = "copy",
  inputs = { "src" },
  check = function(problem)
    local src, out = problem.operands.src, problem.operands.out
    M.check_same_coordinates(src:layout(), out:layout())
    if core.types[src:type()].kind == "complex" and core.types[out:type()].kind ~= "complex" then
      args.fail("copy: %s to %s would drop the imaginary parts", src:type(), out:type())
    end
  end,
  reference = { cpu = "reference_copy", gpu = "generic_copy" },
  tolerance = "bits",
}

M.fill = operations.declare {
  name = "fill",
  words = { "fill", "randn" },
  scalars = {
    value = { type = function(p) return p.pattern == "constant" and p.operands.out:type() end },
    seed = { type = function(p) return p.pattern == "normal" and "i64" end },
  },
  check = function(p) p.pattern = p.text == "randn" and "normal" or "constant" end,
  key = { structure = { "pattern" } },
  reference = { cpu = "reference_fill", gpu = "generic_fill" },
  tolerance = "bits",
}

return M

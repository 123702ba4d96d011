---The form of a family that runs every problem of one operation on one kind of device, and has
---nothing to configure.
local M = {}

---The slot that takes one of a problem's tensors, at any alignment.
---@param problem table
---@param name string
---@return table
function M.tensor(problem, name)
  local operand = problem.operands[name]
  return {
    name = name,
    type = operand:type(),
    layout = operand:layout(),
    access = name == "out" and "write" or "read",
    optional = name == "c" or name == "b" and problem.unary or nil,
    same_as = name == "c" and "out" or nil,
  }
end

---The slots of a contraction, in order.
---@param problem table
---@return table[]
function M.contraction_slots(problem)
  return {
    M.tensor(problem, "a"),
    M.tensor(problem, "b"),
    M.tensor(problem, "out"),
    M.tensor(problem, "c"),
    { name = "alpha", type = problem.scalar_type, default = 1 },
    { name = "beta", type = problem.scalar_type, default = 0, needs = "c" },
  }
end

---The slots of a fill, in order.
---@param problem table
---@return table[]
function M.fill_slots(problem)
  local out = M.tensor(problem, "out")
  if problem.pattern == "normal" then
    return { out, { name = "seed", type = "i64" } }
  end
  return { out, { name = "value", type = out.type } }
end

---@param runs_on "cpu"|"cuda"
---@param family {name: string, operation: string, cost: function, build: function}
---@return table
function M.family(runs_on, family)
  return {
    name = family.name,
    operation = family.operation,
    options = {},
    handles = {
      padding = true, conjugate = true, fused = true, unary = true, batch_invariant = true,
    },
    accepts = function(problem)
      if (problem.device:info().kind == "cpu") == (runs_on == "cpu") then
        return true
      end
      return false, runs_on == "cpu" and "it runs only on the CPU" or "it needs a CUDA device"
    end,
    configs = function() return { {} } end,
    cost = family.cost,
    build = family.build,
  }
end

return M

---Tensile's problems: one from a type and sizes, or all those of a config.
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local epilogue = require "lunatile.plan.epilogue"
local files = require "lunatile.support.files"

local M = {}

---Makes a problem that `lt.plan` takes in place of an einsum string.
---@param problem_type table A ProblemType, with Tensile's keys and defaults.
---@param sizes table An Exact entry: a list of sizes, or `{sizes = ..., stridesA = ...}`.
---@return lunatile.TensileProblem
function M.problem(problem_type, sizes)
  return core.tensile_problem(problem_type, sizes)
end

---Lists the problems of a Tensile config, in Tensile's order.
---@param path string
---@return lunatile.TensileProblem[]
function M.problems(path)
  local text, why = files.read(files.path(path, "problems: the file"), core.tensile_config_bytes)
  return core.tensile_problems(text or args.fail("cannot read %s", why) --[[@as string]], path)
end

---@class lunatile.TensileProblem
local Problem = core.classes.TensileProblem

---The type and layout of each tensor. D is `out`.
Problem.specs = contraction.specs

---Allocates the problem's tensors, zeroed.
---@param device lunatile.Device
---@return lunatile.Tensor a
---@return lunatile.Tensor b
---@return lunatile.Tensor out
---@return lunatile.Tensor? c Only if the type uses beta.
---@return table<string, lunatile.Tensor>? sides Only if it has a bias or a scale, by option.
function Problem:tensors(device)
  local specs = self:specs()
  args.expect(args.class(device) == "Device", device, "tensors: the argument", "a device")
  local function new(name) return device:tensor(specs[name]:type(), specs[name]:layout()) end
  local c, sides = self.use_beta and new "c" or nil, {}
  for _, name in ipairs(epilogue.SIDE_TENSORS) do
    sides[name] = specs[name] and new(name)
  end
  if next(sides) then
    return new "a", new "b", new "out", c, sides
  end
  return new "a", new "b", new "out", c
end

core.guard(Problem, "TensileProblem")

return M

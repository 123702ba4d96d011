---Turns what a script asks for into a problem for the families, and the slots of its plan.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local contraction = require "lunatile.plan.contraction"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local fused = require "lunatile.families.fused"

local M = {}

---@class lunatile.Problem: lunatile.ContractionProblem
---@field operation "contraction"|"copy"|"fill"
---@field device lunatile.Device
---@field operands table<string, lunatile.Spec> A contraction's; src and out; or out.
---@field pattern "constant"|"normal" Fills only.
---@field explicit boolean? The request names a family or a config.
---@field workspace_limit integer?
---@field batch_invariant boolean?
---@field is_bound boolean? It stands for smaller extents too, in a dynamic plan.
---@field source_slot string? What a copy's launch calls `src`, if something else.

---No kernel makes a wider access, so a plan never asks for more alignment than this.
local WIDEST_ACCESS = 16

---@param value any
---@param what string
---@return lunatile.Spec
function M.spec_of(value, what)
  local class = args.class(value)
  args.expect(class == "Tensor" or class == "Spec", value, what, "a tensor or a spec")
  args.not_freed(value, what)
  return devices.spec(value:type(), value:layout(),
    { align = math.min(value:align(), WIDEST_ACCESS) })
end

---The device that the request names, which its tensors must be on, or else theirs.
---@param request table
---@return lunatile.Device
function M.device_of(request)
  local device = request.device
  if device ~= nil and args.class(device) ~= "Device" then
    device = devices.device(device)
  end
  for _, key in ipairs(args.sorted_keys(request)) do
    if args.class(request[key]) == "Tensor" then
      local own = request[key]:device()
      device = device or own
      if own ~= device and not (own:info().kind == "cpu" and device:info().kind == "cpu") then
        args.fail("plan: %s is on %s, but the plan is for %s; lt.copy moves data between devices",
          type(key) == "string" and key or ("operand %d"):format(key - 1), own, device)
      end
    end
  end
  return device or devices.device()
end

---@param name string
---@param spec lunatile.Spec
---@param access "read"|"write"
---@return table
function M.tensor_slot(name, spec, access)
  return {
    name = name, type = spec:type(), layout = spec:layout(), align = spec:align(), access = access,
  }
end

---Two layouts share their coordinates if one shape refines the other, or their modes match in size.
---@param a lunatile.Layout|lunatile.Composed
---@param b lunatile.Layout|lunatile.Composed
function M.check_same_coordinates(a, b)
  local same = a:rank() == b:rank()
  for mode = 0, a:rank() - 1 do
    same = same and a:inner():mode(mode):size() == b:inner():mode(mode):size()
  end
  if not (same or algebra.compatible(a:shape(), b:shape())
      or algebra.compatible(b:shape(), a:shape())) then
    args.fail("copy: the source %s and the destination %s have different extents", a, b)
  end
end

local CHOICE = { "device", "family", "config", "select" }
local check_copy = args.options("plan", { 1, 2, "out", table.unpack(CHOICE) })
local check_fill = args.options("plan", { 1, "out", table.unpack(CHOICE) })
local check_contraction = args.options("plan", { 1, 2, 3, "workspace_limit", "batch_invariant",
  "device", "family", "config", "select", table.unpack(contraction.OPTIONS) })

---@param request table
---@return table problem
---@return table[] slots
local function copy(request)
  check_copy(request)
  local src = M.spec_of(request[2], "copy: the source")
  local out = M.spec_of(request.out, "copy: out")
  M.check_same_coordinates(src:layout(), out:layout())
  if core.types[src:type()].kind == "complex" and core.types[out:type()].kind ~= "complex" then
    args.fail("copy: %s to %s would drop the imaginary parts", src:type(), out:type())
  end
  return { operation = "copy", operands = { src = src, out = out } },
    { M.tensor_slot("src", src, "read"), M.tensor_slot("out", out, "write") }
end

---@param request table
---@return table problem
---@return table[] slots
local function fill(request)
  check_fill(request)
  local out, normal = M.spec_of(request.out, request[1] .. ": out"), request[1] == "randn"
  local scalar = normal and { name = "seed", type = "i64" } or { name = "value", type = out:type() }
  local pattern = normal and "normal" or "constant"
  return { operation = "fill", operands = { out = out }, pattern = pattern },
    { M.tensor_slot("out", out, "write"), scalar }
end

---Whether a one-operand einsum only moves elements.
---@param problem lunatile.Problem
---@param request table
---@return boolean
local function only_moves(problem, request)
  return problem.unary == true and problem.indices.k == "" and not fused.active(problem)
    and request.alpha == nil and request.beta == nil and request.c == nil
end

---@param problem lunatile.Problem
---@return table
local function as_copy(problem)
  local function regrouped(name)
    local spec = problem.operands[name]
    return devices.spec(spec:type(), problem.grouped[name], { align = spec:align() })
  end
  return { operation = "copy", operands = { src = regrouped "a", out = regrouped "out" },
    text = problem.text, source_slot = "a" }
end

---@param request table
---@return table problem
---@return table[] slots
local function contract(request)
  if request[4] ~= nil then
    args.fail("%s has more than two operands, so it is a chain of problems rather than one",
      core.describe(request[1]))
  end
  check_contraction(request)
  local problem, specs = contraction.read(request, M.spec_of)
  ---@cast problem lunatile.Problem
  local slots = { M.tensor_slot("a", specs.a, "read") }
  slots[2] = specs.b and M.tensor_slot("b", specs.b, "read")
  slots[#slots + 1] = M.tensor_slot("out", specs.out, "write")
  if only_moves(problem, request) then
    return as_copy(problem), slots
  end

  local c = M.tensor_slot("c", specs.c, "read")
  c.optional, c.same_as = true, "out"
  slots[#slots + 1] = c
  slots[#slots + 1] =
    { name = "alpha", type = problem.scalar_type, default = args.default(request.alpha, 1) }
  slots[#slots + 1] = {
    name = "beta", type = problem.scalar_type, needs = "c",
    default = args.default(request.beta, 0), default_with = args.default(request.beta, 1),
  }
  for _, name in ipairs(fused.SIDE_TENSORS) do
    slots[#slots + 1] = specs[name] and M.tensor_slot(name, specs[name], "read")
  end
  return problem, slots
end

local READERS = { copy = copy, fill = fill, randn = fill }

---@param request lunatile.Request
---@return lunatile.Problem
---@return table[] slots
function M.read(request)
  args.expect(type(request) == "table", request, "plan: the argument", "a table")
  args.expect(type(request[1]) == "string" or contraction.is_problem(request[1]), request[1],
    "plan: the first item",
    'an einsum string, a problem, "matmul", "conv", "copy", "fill" or "randn"')
  args.expect(request.select == nil or request.select == "model", request.select, "plan: select",
    '"model"')
  local problem, slots = (request[3] == nil and READERS[request[1]] or contract)(request)
  problem.text, problem.device = problem.text or request[1], M.device_of(request)
  problem.explicit = request.family ~= nil or request.config ~= nil
  if request.workspace_limit ~= nil then
    problem.workspace_limit = args.integer(request.workspace_limit, "workspace_limit", 0)
  end
  args.expect(request.batch_invariant == nil or type(request.batch_invariant) == "boolean",
    request.batch_invariant, "plan: batch_invariant", "a boolean")
  problem.batch_invariant = request.batch_invariant
  return problem, slots
end

return M

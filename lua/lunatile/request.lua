---Turns what a script asks for into a problem for the families, and the slots of its plan.
local algebra = require "lunatile.algebra"
local args = require "lunatile.args"
local contraction = require "lunatile.contraction"
local core = require "lunatile.core"
local devices = require "lunatile.device"

local M = {}

---@class lunatile.Problem
---@field operation "contraction"|"copy"|"fill"
---@field text string
---@field device lunatile.Device
---@field operands table<string, lunatile.Spec> a, b, out and c; src and out; or out.
---@field grouped table<string, lunatile.Layout|lunatile.Composed> Contractions: rank-3 operands.
---@field m integer
---@field n integer
---@field k integer
---@field batch integer
---@field scalar_type string The type of alpha and beta.
---@field pattern "constant"|"normal" Fills only.

---No kernel makes a wider access, so a plan never asks for more alignment than this.
local WIDEST_ACCESS = 16

---@param value any
---@param what string
---@return lunatile.Spec
local function spec_of(value, what)
  local class = args.class(value)
  args.expect(class == "Tensor" or class == "Spec", value, what, "a tensor or a spec")
  args.not_freed(value, what)
  return devices.spec(value:type(), value:layout(),
    { align = math.min(value:align(), WIDEST_ACCESS) })
end

---The device that the request names, which its tensors must be on, or else theirs.
---@param request table
---@return lunatile.Device
local function device_of(request)
  local device = request.device
  if device ~= nil and args.class(device) ~= "Device" then
    device = devices.device(device)
  end
  for _, key in ipairs { 2, 3, "out", "c" } do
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
local function tensor_slot(name, spec, access)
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
local check_contraction = args.options("plan",
  { 1, 2, 3, "out", "c", "alpha", "beta", "type", table.unpack(CHOICE) })

---@param request table
---@return table problem
---@return table[] slots
local function copy(request)
  check_copy(request)
  local src, out = spec_of(request[2], "copy: the source"), spec_of(request.out, "copy: out")
  M.check_same_coordinates(src:layout(), out:layout())
  if core.types[src:type()].kind == "complex" and core.types[out:type()].kind ~= "complex" then
    args.fail("copy: %s to %s would drop the imaginary parts", src:type(), out:type())
  end
  return { operation = "copy", operands = { src = src, out = out } },
    { tensor_slot("src", src, "read"), tensor_slot("out", out, "write") }
end

---@param request table
---@return table problem
---@return table[] slots
local function fill(request)
  check_fill(request)
  local out, normal = spec_of(request.out, request[1] .. ": out"), request[1] == "randn"
  local scalar = normal and { name = "seed", type = "i64" } or { name = "value", type = out:type() }
  local pattern = normal and "normal" or "constant"
  return { operation = "fill", operands = { out = out }, pattern = pattern },
    { tensor_slot("out", out, "write"), scalar }
end

---@param request table
---@return table problem
---@return table[] slots
local function contract(request)
  if request[3] == nil or request[4] ~= nil then
    args.fail("einsum: %s needs exactly two operands", core.describe(request[1]))
  end
  check_contraction(request)
  local problem = contraction.new(request[1], spec_of(request[2], "einsum: the first operand"),
    spec_of(request[3], "einsum: the second operand"),
    request.out ~= nil and spec_of(request.out, "einsum: out") or nil,
    request.c ~= nil and spec_of(request.c, "einsum: c") or nil, request.type)
  local operands, scalar_type = problem.operands, problem.scalar_type
  local c = tensor_slot("c", operands.c, "read")
  c.optional, c.same_as = true, "out"
  return problem, {
    tensor_slot("a", operands.a, "read"), tensor_slot("b", operands.b, "read"),
    tensor_slot("out", operands.out, "write"), c,
    { name = "alpha", type = scalar_type, default = args.default(request.alpha, 1) },
    {
      name = "beta", type = scalar_type, needs = "c",
      default = args.default(request.beta, 0), default_with = args.default(request.beta, 1),
    },
  }
end

local READERS = { copy = copy, fill = fill, randn = fill }

---@param request lunatile.Request
---@return lunatile.Problem
---@return table[] slots
function M.read(request)
  args.expect(type(request) == "table", request, "plan: the argument", "a table")
  args.expect(type(request[1]) == "string", request[1], "plan: the first item",
    'an einsum string, "copy", "fill" or "randn"')
  args.expect(request.select == nil or request.select == "model", request.select, "plan: select",
    '"model"')
  local problem, slots = (request[3] == nil and READERS[request[1]] or contract)(request)
  problem.text, problem.device = request[1], device_of(request)
  return problem, slots
end

return M

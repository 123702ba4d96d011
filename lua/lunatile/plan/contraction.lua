---The contraction: turns an einsum, a convolution or a Tensile problem into what families plan.
local accuracy = require "lunatile.plan.accuracy"
local args = require "lunatile.support.args"
local convolution = require "lunatile.plan.convolution"
local core = require "lunatile.core"
local epilogue = require "lunatile.plan.epilogue"
local grouping = require "lunatile.plan.grouping"
local operations = require "lunatile.plan.operation"
local over_extents = require "lunatile.algebra.dynamic_layout"
local products = require "lunatile.tensor.products"
local spec = require("lunatile.tensor.spec").new
local tables = require "lunatile.support.tables"

local M = {}

---@alias lunatile.Operand lunatile.Tensor|lunatile.Spec

---@class lunatile.ContractionOptions
---@field out lunatile.Operand? Where to write; by default a new row-major tensor.
---@field c lunatile.Operand?
---@field alpha lunatile.Scalar? Default 1.
---@field beta lunatile.Scalar? Default 1 with `c`, else 0.
---@field bias lunatile.Operand? Broadcast against out.
---@field scale_a lunatile.Operand? One element, or one for each row.
---@field scale_b lunatile.Operand? One element, or one for each column.
---@field activation (string|function)? A name, a function of x, or a CUDA expression in x.
---@field epilogue lunatile.Epilogue? Only for a plan.
---@field type string? The new result's type.
---@field compute ("tf32"|"bf16"|"f16")? Permits rounding the inputs to this type.
---@field stride (integer|integer[])? Of a convolution, as are the next two.
---@field padding (integer|integer[])?
---@field dilation (integer|integer[])?
---@field workspace_limit integer? In bytes.
---@field batch_invariant boolean? Makes the bits of a row independent of M.
---@field family string?
---@field config table?
---@field select "model"?

---@class lunatile.ContractionProblem: lunatile.Grouping
---@field text string
---@field note string? A Tensile problem's.
---@field operands table<string, lunatile.Spec> a, b, out and c, and any side tensors.
---@field unary true? There is no b: it counts as 1.
---@field sides string[] The names of those, in the order of their slots.
---@field numbers lunatile.Slot[] Those of the `epilogue`.
---@field activation {name: string?, cuda: string?, traced: string?}?
---@field epilogue {traced: string}?
---@field trace_epilogue (fun(on_cpu: boolean): lunatile.TracedEpilogue)? If it is fused.
---@field compute ("tf32"|"bf16"|"f16")?
---@field conv lunatile.Convolution?

local SCALES, SIDE_TENSORS = epilogue.SCALES, epilogue.SIDE_TENSORS

---The keys that an einsum of more than two operands cannot have.
M.PAIR_KEYS = args.joined(SCALES, convolution.OPTIONS, { "batch_invariant", "epilogue" })

local ROLES = { "a", "b", "out", "c", table.unpack(SIDE_TENSORS) }
local COMPUTE = { tf32 = true, bf16 = true, f16 = true }

---@param position integer
---@return string
function M.ordinal(position)
  return ({ "the first operand", "the second operand" })[position] or ("operand " .. position)
end

---@param value any
---@return boolean
function M.is_zero(value)
  return value == 0 or type(value) == "table" and value[1] == 0 and value[2] == 0
end

---Whether the value is one that `lt.problem` makes.
---@param value any
---@return boolean
function M.is_problem(value)
  return args.class(value) == "TensileProblem"
end

---Reads the arguments of lt.einsum.
---@param text any
---@param ... any The operands, and then any options.
---@return integer operands
---@return table? options
function M.split_operands(text, ...)
  if type(text) ~= "string" and not M.is_problem(text) then
    args.expect(false, text, "einsum: the first argument", "an einsum string or a problem")
  end
  local count = select("#", ...)
  local last = count > 1 and select(count, ...)
  if count > 1 and (last == nil or type(last) == "table" and not args.class(last)) then
    return count - 1, last
  end
  return count > 0 and count or 1
end

---A Tensile problem may have one of its own, which a request cannot change.
---@param request table
---@return string|function|nil
local function read_activation(request)
  local subject, given = request[1], request.activation
  if M.is_problem(subject) and subject.activation then
    args.expect(given == nil or given == subject.activation, given, subject.name .. ": activation",
      "the problem's own, " .. subject.activation)
    given = subject.activation
  end
  products.check_activation(given, "activation")
  return given
end

---@param a lunatile.Spec
---@param b lunatile.Spec
---@return string
local function matmul_text(a, b)
  local depth_a = a:layout():inner():mode(a:layout():rank() - 1):size()
  local depth_b = b:layout():inner():mode(math.max(b:layout():rank() - 2, 0)):size()
  if depth_a ~= depth_b then -- Unlike in an einsum, an extent of 1 does not stretch here.
    args.fail("matmul: the summed mode has extent %d in a but %d in b, which are %s and %s",
      depth_a, depth_b, a:layout(), b:layout())
  end
  return products.matmul_text(a:layout():rank(), b:layout():rank())
end

---A problem fixes its own strides, so a tensor only has to hold what those reach.
---@param name string
---@param given lunatile.Spec
---@param own {type: string, layout: lunatile.Layout}
---@param problem table
local function check_holds(name, given, own, problem)
  if given:type() ~= own.type then
    args.fail("%s: %s must be %s, but is %s", problem.text, name, own.type, given:type())
  end
  local layout = given:layout()
  local first, last = own.layout:range()
  local lowest, highest = layout:range()
  if layout == own.layout or last < first then
    return
  elseif first < lowest or last > highest then
    args.fail("%s: the problem reaches elements %d to %d of %s, which would leave its buffer: "
      .. "the layout %s holds %d to %d", problem.text, first, last, name, layout, lowest, highest)
  elseif layout:size() ~= highest - lowest + 1 or not layout:is_injective() then
    args.fail("%s: %s must have the problem's layout %s or one without gaps, but has %s",
      problem.text, name, own.layout, layout)
  elseif tables.set(SIDE_TENSORS)[name] and layout:size() > last + 1 then
    -- This side tensor was meant for another problem.
    args.fail("%s: %s has the layout %s, so it cannot take the %d values of %s", problem.text, name,
      own.layout, layout:size(), layout)
  end
end

---@param type string
---@return boolean
local function is_complex(type) return core.types[type].kind == "complex" end

---An epilogue's result may have any type, so C is given one for out that changes nothing.
---@param operands lunatile.Operands
---@return string type That of out.
local function hide_out_type(operands)
  local type = epilogue.check_type(operands.out.type, "out")
  operands.out.type = operands.a.type
  for _, name in ipairs(ROLES) do
    if operands[name] and is_complex(operands[name].type) then
      operands.out.type = operands[name].type
    end
  end
  return type
end

---Has C check and group the contraction, at fixed sizes.
---@param request table
---@param specs table<string, lunatile.Spec>
---@return lunatile.Problem
---@return lunatile.Operands own As given or inferred.
local function group(request, specs)
  local subject, operands, conv, groups = request[1], {}, nil, nil
  for _, key in ipairs(subject ~= "conv" and convolution.OPTIONS or {}) do
    if request[key] ~= nil then
      args.fail("%s is an option of conv alone", key)
    end
  end
  for name, given in pairs(specs) do
    operands[name] = { type = given:type(), layout = given:layout() }
  end
  operands.out = operands.out or request.type ~= nil and { type = request.type } or nil
  if subject == "conv" then
    conv, operands.a.layout = convolution.unfold(request, specs.a:layout(), specs.b:layout())
    subject, groups = convolution.notation(conv)
  elseif subject == "matmul" then
    subject = matmul_text(specs.a, specs.b)
  elseif M.is_problem(subject) and not subject.use_beta
    and not M.is_zero(args.default(request.beta, specs.c and 1 or 0)) then
    args.fail("%s has UseBeta false, so beta must be 0", subject.name)
  end
  local activation = read_activation(request)
  local out_type = request.epilogue ~= nil and operands.out and hide_out_type(operands)
  local problem, own = core.contraction(subject, operands,
    products.ACTIVATIONS[activation] and tostring(activation) or activation and "cuda", groups)
  ---@cast problem lunatile.Problem
  problem.operation = "contraction"
  if out_type then -- An absent c is like out, if the scalar type can take that.
    own.out.type, own.c.type = out_type, specs.c and own.c.type
      or is_complex(out_type) and not is_complex(problem.scalar_type) and problem.scalar_type
      or out_type
  end
  if conv then
    own.a.layout = specs.a:layout()
    convolution.describe(problem, conv)
  end
  return problem, own
end

---@param request table
---@param spec_of fun(value: any, what: string): lunatile.Spec
---@return table<string, lunatile.Spec> specs
---@return string[] sides The names of the epilogue's.
local function read_specs(request, spec_of)
  local subject, specs, sides = request[1], {}, {}
  local named = subject == "conv" or subject == "matmul"
  for position, name in ipairs(ROLES) do
    local value = request[M.operation.tensor_keys[name]]
    if value ~= nil or position <= (named and 2 or M.is_problem(subject) and 0 or 1) then
      specs[name] = spec_of(value,
        (named and subject or "einsum") .. ": " .. (position <= 2 and M.ordinal(position) or name))
    end
  end
  args.expect(request.epilogue == nil or not M.is_problem(subject), request.epilogue,
    "with a Tensile problem, epilogue", "nil")
  for i, value in ipairs(epilogue.tensors(request)) do
    sides[i], specs["side" .. i] = "side" .. i, spec_of(value, "epilogue: side" .. i)
  end
  return specs, sides
end

---@param request table With checked keys.
---@param spec_of fun(value: any, what: string): lunatile.Spec Checks one of its tensors.
---@return lunatile.ContractionProblem
---@return table<string, lunatile.Spec> specs What a launch is given. There is no b if `unary`.
function M.read(request, spec_of)
  local subject, specs, sides = request[1], read_specs(request, spec_of)
  local is_problem, varying = M.is_problem(subject), nil
  for name, given in pairs(specs) do
    if over_extents.is(given:layout()) then
      args.expect(not is_problem, given:layout(), "with a Tensile problem, " .. name,
        "of fixed size")
      varying = varying or args.copy(specs, 1)
      specs[name] =
        spec(given:type(), over_extents.highest(given:layout()), { align = given:align() })
    end
  end
  local problem, own = group(request, specs)
  problem.text = is_problem and subject.name or subject
  problem.note = is_problem and subject.note or nil
  problem.unary = not (is_problem or specs.b) or nil
  problem.compute = args.default(request.compute, is_problem and subject.compute or nil)
  args.expect(problem.compute == nil or COMPUTE[problem.compute], problem.compute, "compute",
    '"tf32", "bf16" or "f16"')
  if problem.compute and problem.scalar_type == "i64" then
    args.fail "compute does not apply to integers, which are always exact"
  elseif request.type ~= nil and request.type ~= own.out.type then
    args.fail("einsum: type is %s, but out is %s", core.describe(request.type), own.out.type)
  end

  if not specs.c and own.c.layout == own.out.layout and own.c.type == own.out.type then
    specs.c = specs.out
  end
  problem.operands = {}
  for _, name in ipairs(ROLES) do
    local given = specs[name]
    if given and is_problem then
      check_holds(name, given, own[name], problem)
    end
    local align = given and given:align()
    problem.operands[name] = own[name] and spec(own[name].type, own[name].layout, { align = align })
    specs[name] = given or (name ~= "b" or not problem.unary) and problem.operands[name] or nil
  end
  for _, name in ipairs(sides) do
    problem.operands[name] = specs[name]
    epilogue.group_side(problem, name, specs[name], own.out.layout)
  end
  epilogue.attach(problem, read_activation(request), request.epilogue)
  if varying and problem.conv then
    local conv, view = convolution.unfold(request, varying.a:layout(), varying.b:layout())
    problem = grouping.over_extents(problem, varying, view)
    convolution.describe(problem, conv)
  elseif varying then
    problem = grouping.over_extents(problem, varying)
  end
  for name in pairs(varying and specs or {}) do
    specs[name] = problem.operands[name]
  end
  return problem, specs
end

---An einsum of one operand that only moves elements is a copy.
---@param request table
---@param spec_of function
---@return table problem
---@return table<string, lunatile.Spec> specs
local function read_request(request, spec_of)
  args.expect(request.batch_invariant == nil or type(request.batch_invariant) == "boolean",
    request.batch_invariant, "plan: batch_invariant", "a boolean")
  local problem, specs = M.read(request, spec_of)
  ---@cast problem lunatile.Problem
  if not problem.unary or problem.indices.k ~= "" or epilogue.is_fused(problem)
    or request.alpha ~= nil or request.beta ~= nil or request.c ~= nil then
    problem.batch_invariant = request.batch_invariant
    return problem, specs
  end
  local function regrouped(name)
    local own = problem.operands[name]
    return spec(own:type(), problem.grouped[name], { align = own:align() })
  end
  return {
    operation = "copy", operands = { src = regrouped "a", out = regrouped "out" },
    text = problem.text, source_slot = "a",
  }, { a = specs.a, out = specs.out }
end

local function scalar_type(problem) return problem.scalar_type end

M.operation = operations.declare {
  name = "contraction",
  words = { "matmul", "conv" },
  inputs = { "a", "b" },
  optional = { "c", table.unpack(SIDE_TENSORS) },
  same_as = { c = "out" },
  scalars = {
    alpha = { type = scalar_type, default = 1 },
    beta = { type = scalar_type, default = 0, needs = "c", default_with = 1 },
  },
  options = args.joined({ "activation", "epilogue", "type", "compute", "batch_invariant" },
    convolution.OPTIONS),
  features = {
    padding = { words = "zero padding" },
    conjugate = { words = "conjugation" },
    fused = { words = "scales, a bias or an activation", needed = epilogue.is_fused },
    functions = { words = "a function in Lua after the sum", needed = epilogue.has_function },
    unary = { words = "a single operand" },
  },
  read = read_request,
  flops = function(p)
    return (core.types[p.scalar_type].kind == "complex" and 8.0 or 2.0) * p.m * p.n * p.k * p.batch
  end,
  sizes = function(p) return p.m, p.n, p.k, p.batch end,
  key = {
    structure = { "activation", "conjugate", "compute", "unary", "epilogue" },
    sized = { "padding", "conv" },
  },
  reference = { cpu = "reference_contraction", gpu = "generic_contraction" },
  tolerance = function(p, scalars) return accuracy.of_sums(p, scalars.alpha, SCALES) end,
}
M.operation.more_slots = epilogue.slots

local function own_spec(operand) return operand:spec() end

---The problem of an einsum with no options but these.
---@param text string
---@param a lunatile.Operand
---@param b lunatile.Operand?
---@param out lunatile.Operand? By default row-major.
---@param c lunatile.Operand? By default like out.
---@param type string? The type of that default out; by default the promoted type.
---@return lunatile.ContractionProblem
function M.new(text, a, b, out, c, type)
  return (M.read({ text, a, b, out = out, c = c, type = type }, own_spec))
end

---The types and layouts that a problem gives its own tensors.
---@param problem table From `lt.problem`.
---@return table<string, lunatile.Spec>
function M.specs(problem)
  return (M.read({ problem }, own_spec)).operands
end

return M

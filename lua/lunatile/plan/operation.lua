---Operations as values: the one place that says what each takes, and what its right answer is.
local accuracy = require "lunatile.plan.accuracy"
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local over_extents = require "lunatile.algebra.dynamic_layout"

local M = {}

---@class lunatile.ScalarDeclaration
---@field type (string|fun(problem: lunatile.Problem): string|false|nil)? If it gives none, no slot.
---@field default lunatile.Scalar?
---@field needs string? An optional tensor that each launch may give, and must unless this is zero.
---@field default_with lunatile.Scalar? The default when it does.

---What a problem may need beyond its plainest form. A family that ignored it would be silently
---wrong, so it is offered the problem only if its `handles` names it.
---@class lunatile.Feature
---@field words string? What a refusal calls it.
---@field needed (fun(problem: lunatile.Problem): any)? By default, the operand or field so named.

---A declaration, as docs/operations.md describes it, with its defaults and what follows from it.
---@class lunatile.Operation
---@field name string
---@field words string[] The first items of its requests.
---@field inputs string[]
---@field outputs string[]
---@field optional string[]
---@field same_as table<string, string>
---@field scalars table<string, lunatile.ScalarDeclaration>
---@field options string[]
---@field features table<string, lunatile.Feature>
---@field check fun(problem: lunatile.Problem)?
---@field infer (fun(problem: lunatile.Problem): lunatile.Spec, ...)?
---@field read (fun(request: table, spec_of: function): lunatile.Problem, table)?
---@field flops (fun(problem: lunatile.Problem): number)?
---@field sizes (fun(problem: lunatile.Problem): integer, ...)?
---@field key {structure: string[], sized: string[]?}
---@field reference function|{cpu: string, gpu: string}
---@field rule fun(problem: lunatile.Problem, scalars: table): lunatile.ToleranceRule, boolean?
---@field defaults table<string, any> Of the options.
---@field kinds table<string, string> For each name, the key of the declaration that has it.
---@field tensor_keys table<string, string|integer> Where a request has each tensor.
---@field at_launch table<string, true> The named keys that a launch is given too.
---@field keys string[] The named keys that say what is computed.
---@field needed_by table<string, string> For a tensor, the scalar that `needs` it.
---@field more_slots (fun(problem: lunatile.Problem, specs: table): lunatile.Slot[])? The last ones.
---@overload fun(...: any): lunatile.Tensor, ...

M.metatable = {
  __name = "lunatile.Operation",
  __tostring = function(operation) return operation.name end,
}

---The keys of any request that say how to run it.
M.CHOICE = { "family", "config", "select", "workspace_limit" }

---Open to every operation. Selection has a rule of its own for batch invariance.
---@type table<string, lunatile.Feature>
local COMMON_FEATURES = {
  batch_invariant = { needed = function() return false end },
  extents = { needed = function(problem) return problem.highest end },
}

---What any request, problem, launch or tuning may have.
local RESERVED = {
  "device", "dynamic", "operation", "operands", "text", "explicit", "grouped", "note", "stream",
  "workspace", "extents", "highest", "adapt", "source_slot", "budget", "progress", "records",
  "reuse", table.unpack(M.CHOICE),
}

---@type table<string, lunatile.Operation>, table<string, lunatile.Operation>
M.by_name, M.by_word = {}, {}

local check_declaration = args.fields("operation", {
  name = "string", words = "table?", inputs = "table?", outputs = "table?", optional = "table?",
  same_as = "table?", scalars = "table?", options = "table?", features = "table?", key = "table?",
  check = "function?", infer = "function?", read = "function?", flops = "function?",
  sizes = "function?", reference = "function|table", tolerance = "number|string|function?",
})
local check_scalar = args.fields("operation: a scalar", {
  type = "string|function?", default = "number|table?", needs = "string?",
  default_with = "number|table?",
})
local check_feature =
  args.fields("operation: a feature", { words = "string?", needed = "function?" })
local check_families = args.fields("operation: reference", { cpu = "string", gpu = "string" })

---Fills in the operation's tensors, scalars and options, no two of which may share a name.
---@param new lunatile.Operation
---@param given table
local function read_names(new, given)
  local kinds = new.kinds
  for _, name in ipairs(RESERVED) do
    kinds[name] = "the reserved names"
  end
  local function claim(name, kind)
    check.identifier(name, "operation: a name in " .. kind)
    if kinds[name] then
      args.fail("operation: %s cannot be in %s, as it is in %s", name, kind, kinds[name])
    end
    kinds[name] = kind
    new.keys[#new.keys + 1] = kind ~= "inputs" and name or nil
    new.at_launch[name] = kind ~= "inputs" and kind ~= "options" or nil
    return name
  end
  for _, kind in ipairs { "inputs", "outputs", "optional" } do
    local names = given[kind] or { kind == "outputs" and "out" or nil }
    for position = 1, math.max(#args.sorted_keys(names), kind == "outputs" and 1 or 0) do
      new[kind][position] = claim(names[position], kind)
      new.tensor_keys[names[position]] = kind == "inputs" and position + 1 or names[position]
    end
  end
  for input, output in pairs(new.same_as) do
    args.expect(new.tensor_keys[input] and kinds[output] == "outputs", output,
      ("operation: same_as.%s"):format(input), "an output's name, under an input's")
  end
  for _, name in ipairs(args.sorted_keys(given.scalars or {})) do
    local scalar = given.scalars[claim(name, "scalars")]
    scalar = type(scalar) == "number" and { default = scalar } or check_scalar(scalar)
    new.scalars[name] = scalar
    if scalar.needs then
      args.expect(kinds[scalar.needs] == "optional", scalar.needs,
        ("operation: what %s needs"):format(name), "an optional tensor's name")
      new.needed_by[scalar.needs] = name
    end
  end
  for i, key in ipairs(args.sorted_keys(given.options or {})) do
    local name = claim(math.type(key) and given.options[key] or key, "options")
    new.options[i], new.defaults[name] = name, given.options[name]
  end
  table.sort(new.options)
end

---Registers an operation. It replaces one of the same name, whose families stay.
---@param given table
---@return lunatile.Operation
function M.declare(given)
  check.identifier(check_declaration(given).name, "operation: name")
  local new = setmetatable(args.copy(given, 1), M.metatable)
  for _, field in ipairs { "inputs", "outputs", "optional", "scalars", "options", "defaults",
    "kinds", "tensor_keys", "at_launch", "keys", "needed_by" } do
    new[field] = {}
  end
  new.words, new.same_as = given.words or { given.name }, given.same_as or {}
  new.key, new.features = given.key or { structure = new.options }, args.copy(COMMON_FEATURES, 1)
  read_names(new, given)
  for name, feature in pairs(given.features or {}) do
    local listed = math.type(name) and feature
    check.identifier(listed or name, "operation: a feature's name")
    new.features[listed or name] = listed and {} or check_feature(feature)
  end
  if type(given.reference) == "table" then
    check_families(given.reference)
  end
  local tolerance = given.tolerance
  if type(tolerance) ~= "function" and tolerance ~= "bits" then
    accuracy.check_share(tolerance, "operation: tolerance")
  end
  new.rule = type(tolerance) == "function" and tolerance or function()
    return tolerance == "bits" and accuracy.equal_bits or accuracy.of_share(tolerance)
  end
  for _, word in ipairs(new.words) do
    if (M.by_word[word] or new).name ~= new.name then
      args.fail("operation: %s already asks for the operation %s", word, M.by_word[word])
    end
  end
  for _, word in ipairs((M.by_name[new.name] or new).words) do
    M.by_word[word] = nil
  end
  for _, word in ipairs(new.words) do
    M.by_word[word] = new
  end
  M.by_name[new.name] = new
  return new
end

---@param owner {operation: string} A problem or a family.
---@return lunatile.Operation
function M.of(owner) return M.by_name[owner.operation] end

---Reads the arguments of an operation's call.
---@param operation lunatile.Operation
---@param ... any
---@return lunatile.Operation operation It may have been declared again.
---@return integer inputs
---@return table? options
function M.split_call(operation, ...)
  operation = M.by_name[operation.name]
  local count = #operation.inputs
  if select("#", ...) > count + 1 then
    args.fail("%s takes %d inputs and then its options, but got %d arguments", operation.name,
      count, select("#", ...))
  end
  return operation, count, ({ ... })[count + 1]
end

---Whether there is nothing to write. A family never sees such a problem.
---@param problem lunatile.Problem
---@return boolean
function M.is_empty(problem)
  for _, name in ipairs(M.of(problem).outputs) do
    if problem.operands[name]:layout():size() ~= 0 then
      return false
    end
  end
  return true
end

---@param a lunatile.Layout|lunatile.Composed
---@param b lunatile.Layout|lunatile.Composed
---@return boolean
function M.same_extents(a, b)
  local same, others = a:rank() == b:rank(), over_extents.sizes(b)
  for i, size in ipairs(over_extents.sizes(a)) do
    same = same and size == others[i]
  end
  return same
end

---@param operation lunatile.Operation
---@param name string
---@param spec lunatile.Spec
---@return lunatile.Slot
function M.tensor_slot(operation, name, spec)
  return {
    name = name, type = spec:type(), layout = spec:layout(), align = spec:align(),
    access = operation.kinds[name] == "outputs" and "write" or "read",
    optional = operation.needed_by[name] and true, same_as = operation.same_as[name],
  }
end

---The slots of a launch: the inputs, the outputs, the tensors that scalars need, the scalars, and
---the other optional tensors that were planned.
---@param operation lunatile.Operation
---@param problem lunatile.Problem
---@param specs table<string, lunatile.Spec>
---@param defaults table What the request gives for the scalars.
---@return lunatile.Slot[]
function M.slots(operation, problem, specs, defaults)
  local slots = {}
  local function add_tensors(names, needed)
    for _, name in ipairs(names) do
      if specs[name] and (operation.needed_by[name] ~= nil) == needed then
        slots[#slots + 1] = M.tensor_slot(operation, name, specs[name])
      end
    end
  end
  add_tensors(operation.inputs, false)
  add_tensors(operation.outputs, false)
  add_tensors(operation.optional, true)
  for _, name in ipairs(args.sorted_keys(operation.scalars)) do
    local scalar = operation.scalars[name]
    local element = scalar.type or "f32"
    if type(element) == "function" then
      element = element(problem)
    end
    local needs = specs[scalar.needs] and scalar.needs
    slots[#slots + 1] = element and {
      name = name, type = element, default = args.default(defaults[name], scalar.default),
      needs = needs,
      default_with = needs and scalar.default_with
        and args.default(defaults[name], scalar.default_with),
    } or nil
  end
  add_tensors(operation.optional, false)
  return operation.more_slots and args.joined(slots, operation.more_slots(problem, specs)) or slots
end

---Why the family may not be offered the problem, if it may not.
---@param family lunatile.Family
---@param problem lunatile.Problem
---@return string?
function M.refusal(family, problem)
  local features = M.of(problem).features
  for _, name in ipairs(args.sorted_keys(features)) do
    local feature = features[name]
    if not (family.handles or {})[name] and (feature.needed and feature.needed(problem)
        or not feature.needed and (problem.operands[name] or problem[name])) then
      return ("it does not handle %s (its `handles` lacks %s)"):format(feature.words or name, name)
    end
  end
  return nil
end

return M

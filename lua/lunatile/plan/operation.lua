---Operations as values: the one place that says what each takes, and what its right answer is.
local args = require "lunatile.support.args"

local M = {}

---What a problem may need beyond its plainest form. A family that ignored it would be silently
---wrong, so it is offered the problem only if its `handles` names it.
---@class lunatile.Feature
---@field name string
---@field words string? What a refusal calls it.
---@field needed (fun(problem: lunatile.Problem): any)? By default, the operand or field so named.

---@class lunatile.ScalarDeclaration
---@field type (string|fun(problem: lunatile.Problem): string?)? Nil from it leaves the scalar out.
---@field default lunatile.Scalar?
---@field needs string? An optional tensor that each launch may give, and must unless this is zero.
---@field default_with lunatile.Scalar? The default when it does.

---@class lunatile.Declaration
---@field name string
---@field words string[]? The first items of its requests; by default its name.
---@field inputs string[]? Tensors by position.
---@field outputs string[]? By default just `out`.
---@field optional string[]? Further inputs, by name.
---@field same_as table<string, string>? For an input, the output that may be the very same view.
---@field scalars table<string, number|lunatile.ScalarDeclaration>? A number is an f32's default.
---@field options table? They choose the plan: names, and `name = default` pairs.
---@field features lunatile.Feature[]?
---@field check fun(problem: lunatile.Problem)? Raises for a bad problem. It may add fields.
---@field infer (fun(problem: lunatile.Problem): lunatile.Spec, ...)? A spec for each output.
---Replaces the reading of tensors and options, `check` and `infer`. It gives the problem, and the
---specs of a launch.
---@field read (fun(request: table, spec_of: function): lunatile.Problem, table)?
---@field flops (fun(problem: lunatile.Problem): number)?
---@field sizes (fun(problem: lunatile.Problem): integer, ...)? Up to four, to find nearby records.
---The problem's fields that key its records, and those of them that change with its sizes.
---@field key {structure: string[], sized: string[]?}?
---A function of CPU tensors, or the families that are right by definition.
---@field reference fun(arguments: table, problem: lunatile.Problem)|{cpu: string, gpu: string}
---@field tolerance (number|"bits"|fun(problem: lunatile.Problem, scalars: table): function)?

---@class lunatile.Operation: lunatile.Declaration
---@field words string[]
---@field inputs string[]
---@field outputs string[]
---@field optional string[]
---@field same_as table<string, string>
---@field scalars table<string, lunatile.ScalarDeclaration>
---@field options string[]
---@field defaults table<string, any> Of the options.
---@field features lunatile.Feature[] With the common ones.
---@field key {structure: string[], sized: string[]?}
---@field tensor_keys table<string, string|integer> Where a request has each tensor.
---@field at_launch table<string, true> The named keys that a launch is given too.
---@field keys string[] The named keys that say what is computed.
---@field needed_by table<string, string> For a tensor, the scalar that `needs` it.
---@field check_request fun(request: table)
---@overload fun(...: any): lunatile.Tensor, ...

M.metatable = {
  __name = "lunatile.Operation",
  __tostring = function(operation) return "operation " .. operation.name end,
}

---The keys of any request that say how to run it.
M.CHOICE = { "family", "config", "select", "workspace_limit" }

---Open to every operation. Selection has a rule of its own for batch invariance.
---@type lunatile.Feature[]
local COMMON_FEATURES = { { name = "batch_invariant", needed = function() return false end } }

---What any request, problem or launch may have.
local RESERVED = {
  "device", "dynamic", "operation", "operands", "text", "explicit", "grouped", "stream",
  "workspace", "extents", table.unpack(M.CHOICE),
}

---@type table<string, lunatile.Operation>
M.by_name = {}

---@type table<string, lunatile.Operation>
M.by_word = {}

---The Lua types that each key of a declaration may have.
local KINDS = {
  name = "string", words = "table", inputs = "table", outputs = "table", optional = "table",
  same_as = "table", scalars = "table", options = "table", features = "table", key = "table",
  check = "function", infer = "function", read = "function", flops = "function",
  sizes = "function", reference = "function or table",
  tolerance = "number or string or function",
}
local check_keys = args.options("operation", args.sorted_keys(KINDS))
local check_scalar = args.options("operation: a scalar",
  { "type", "default", "needs", "default_with" })
local check_feature = args.options("operation: a feature", { "name", "words", "needed" })

---@param name any
---@param what string
local function check_name(name, what)
  args.expect(type(name) == "string" and name:find "^[A-Za-z_][A-Za-z0-9_]*$", name,
    "operation: " .. what, "an identifier")
end

---Fills in the operation's tensors, scalars and options, no two of which may share a name.
---@param operation lunatile.Operation
---@param given lunatile.Declaration
local function read_names(operation, given)
  local kinds = {}
  for _, name in ipairs(RESERVED) do
    kinds[name] = "reserved"
  end
  local function claim(name, kind)
    check_name(name, "a name in " .. kind)
    if kinds[name] then
      args.fail("operation: %s cannot be in %s, as it is %s", name, kind, kinds[name])
    end
    kinds[name] = "in " .. kind
    operation.keys[#operation.keys + 1] = kind ~= "inputs" and name or nil
    operation.at_launch[name] = kind ~= "inputs" and kind ~= "options" or nil
  end
  for _, kind in ipairs { "inputs", "outputs", "optional" } do
    local names = given[kind] or { kind == "outputs" and "out" or nil }
    for position = 1, math.max(#args.sorted_keys(names), kind == "outputs" and 1 or 0) do
      local name = names[position]
      claim(name, kind)
      operation[kind][position] = name
      operation.tensor_keys[name] = kind == "inputs" and position + 1 or name
    end
  end
  for input, output in pairs(operation.same_as) do
    args.expect(operation.tensor_keys[input] and kinds[output] == "in outputs", output,
      ("operation: same_as.%s"):format(input), "an output's name, under an input's")
  end
  for _, name in ipairs(args.sorted_keys(given.scalars or {})) do
    claim(name, "scalars")
    local scalar = given.scalars[name]
    scalar = type(scalar) == "number" and { default = scalar } or check_scalar(scalar)
    operation.scalars[name] = scalar
    if scalar.needs ~= nil then
      args.expect(kinds[scalar.needs] == "in optional", scalar.needs,
        ("operation: what %s needs"):format(name), "an optional tensor's name")
      operation.needed_by[scalar.needs] = name
    end
  end
  for _, key in ipairs(args.sorted_keys(given.options or {})) do
    local name = math.type(key) and given.options[key] or key
    claim(name, "options")
    table.insert(operation.options, name)
    operation.defaults[name] = given.options[name]
  end
  table.sort(operation.options)
end

---Registers an operation. One of the same name becomes the new one, and keeps its families.
---@param given lunatile.Declaration
---@return lunatile.Operation
function M.declare(given)
  given = check_keys(given)
  for key, kinds in pairs(KINDS) do
    local value = given[key]
    args.expect(value == nil and key ~= "reference" or kinds:find(type(value)), value,
      "operation: " .. key, "a " .. kinds)
  end
  check_name(given.name, "name")
  local tolerance, reference = given.tolerance, given.reference
  args.expect(tolerance == nil or tolerance == "bits" or type(tolerance) == "function"
    or math.type(tolerance) and tolerance >= 0 and tolerance < math.huge, tolerance,
    "operation: tolerance", 'a finite number of at least 0, or "bits"')
  args.expect(type(reference) == "function"
    or type(reference.cpu) == "string" and type(reference.gpu) == "string", reference,
    "operation: reference", "a function, or the names of a `cpu` and a `gpu` family")

  local new = {
    words = given.words or { given.name }, same_as = given.same_as or {}, inputs = {}, outputs = {},
    optional = {}, scalars = {}, options = {}, defaults = {}, tensor_keys = {}, at_launch = {},
    keys = {}, needed_by = {}, features = { table.unpack(COMMON_FEATURES) },
  }
  read_names(new, given)
  local keys = args.joined({ 1, "device" }, new.keys, M.CHOICE)
  for position in ipairs(new.inputs) do
    keys[#keys + 1] = position + 1
  end
  new.check_request = args.options("plan", keys)
  new.key = given.key or { structure = new.options }
  for i, feature in ipairs(given.features or {}) do
    check_name(check_feature(feature).name, "a feature's name")
    table.insert(new.features, i, feature)
  end
  local operation = M.by_name[given.name] or setmetatable({}, M.metatable)
  for _, word in ipairs(new.words) do
    if (M.by_word[word] or operation) ~= operation then
      args.fail("operation: %s already asks for the %s", word, M.by_word[word])
    end
  end
  for key in pairs(KINDS) do
    operation[key] = given[key]
  end
  for key, value in pairs(new) do
    operation[key] = value
  end
  for _, word in ipairs(new.words) do
    M.by_word[word] = operation
  end
  M.by_name[given.name] = operation
  return operation
end

---@param owner {operation: string} A problem or a family.
---@return lunatile.Operation
function M.of(owner) return M.by_name[owner.operation] end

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
  local same = a:rank() == b:rank()
  for mode = 0, a:rank() - 1 do
    same = same and a:inner():mode(mode):size() == b:inner():mode(mode):size()
  end
  return same
end

---@param operation lunatile.Operation
---@param name string
---@param spec lunatile.Spec
---@return lunatile.Slot
function M.tensor_slot(operation, name, spec)
  local access = "read"
  for _, output in ipairs(operation.outputs) do
    access = output == name and "write" or access
  end
  return {
    name = name, type = spec:type(), layout = spec:layout(), align = spec:align(), access = access,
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
  return slots
end

---Why the family may not be offered the problem, if it may not.
---@param family lunatile.Family
---@param problem lunatile.Problem
---@return string?
function M.refusal(family, problem)
  for _, feature in ipairs(M.of(problem).features) do
    local name = feature.name
    if not (family.handles or {})[name] and (feature.needed and feature.needed(problem)
        or not feature.needed and (problem.operands[name] or problem[name])) then
      return ("it does not handle %s (its `handles` lacks %s)"):format(feature.words or name, name)
    end
  end
  return nil
end

return M

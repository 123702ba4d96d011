---The template parameters of atoms. A template lists its types, which may all be left out, then its
---sizes, and then modes such as a major, which change no layout and are no part of the name.
local args = require "lunatile.support.args"
local core = require "lunatile.core"

local M = {}

---@class lunatile.TemplateParameter
---@field name string
---@field role "type"|"size"|"mode"
---@field values (string|integer)[]|fun(earlier: table): (string|integer)[] The default comes first.
---@field required boolean?

---@param role "type"|"size"|"mode"
---@param required boolean?
---@return fun(name: string, values: table|function): lunatile.TemplateParameter
local function maker(role, required)
  return function(name, values)
    return { name = name, values = values, role = role, required = required }
  end
end

M.type, M.mode = maker "type", maker "mode"
M.size, M.optional_size = maker("size", true), maker "size"

---The type of the scales of 4-bit floats, and how many elements share one.
M.FP4_SCALE = M.type("scale", { "ue4m3", "ue8m0" })
M.FP4_BLOCK = M.optional_size("V",
  function(given) return given.scale == "ue8m0" and { 32, 16 } or { 16 } end)

---A template that starts with the types of A, B and C.
---@param inputs string[]
---@param sums string[]|function
---@param ... lunatile.TemplateParameter
---@return lunatile.TemplateParameter[]
function M.of_inputs(inputs, sums, ...)
  return { M.type("A", inputs), M.type("B", inputs), M.type("C", sums), ... }
end

---@param operand "A"|"B"
---@param transposable boolean
---@return lunatile.TemplateParameter
function M.major(operand, transposable)
  return M.mode(("the major of %s"):format(operand), { "K", transposable and "MN" or nil })
end

---@param operand "A"|"B"
---@return lunatile.TemplateParameter
function M.sign(operand)
  return M.mode(("the ScaleIn of %s"):format(operand), { "One", "Neg" })
end

---@param parameter lunatile.TemplateParameter
---@param earlier table
---@return (string|integer)[]
local function values_of(parameter, earlier)
  local values = parameter.values
  return type(values) == "function" and values(earlier) or values --[[@as table]]
end

---@param values (string|integer)[]
---@return string
local function choices(values)
  local words = table.move(values, 1, #values, 1, {})
  if #words > 8 and math.type(words[1]) then
    words = { words[1], words[2], words[3], "...", words[#words] }
  end
  local last = table.remove(words)
  return #words > 0 and ("%s or %s"):format(table.concat(words, ", "), last) or tostring(last)
end

---@param name string
---@param shown (string|integer)[]
---@return string
local function spelled(name, shown)
  return #shown > 0 and ("%s<%s>"):format(name, table.concat(shown, ",")) or name
end

---Checks an atom's template arguments.
---@param name string
---@param template lunatile.TemplateParameter[]
---@param arguments (string|integer)[]
---@return table given Each parameter's value, by its name.
---@return string name With the arguments that tell it from other atoms.
function M.bind(name, template, arguments)
  local given, taken, shown, differs = {}, 0, { type = {}, size = {}, mode = {} }, {}
  for _, parameter in ipairs(template) do
    local values, value, role = values_of(parameter, given), nil, parameter.role
    if role ~= "type" or type(arguments[1]) == "string" then
      taken = taken + 1
      value = arguments[taken]
    end
    local known = value == nil and not parameter.required
    for _, allowed in ipairs(values) do
      known = known or value == allowed
    end
    if not known then
      args.fail("atom: %s takes %s for %s, template argument %d, but got %s", name, choices(values),
        parameter.name, taken, value == nil and "none" or core.describe(value))
    end
    value = value or values[1]
    given[parameter.name], differs[role] = value, differs[role] or value ~= values[1]
    if role ~= "size" or parameter.required or value ~= values[1] then
      table.insert(shown[role], value)
    end
  end
  if #arguments > taken then
    args.fail("atom: %s takes %s template arguments, but got %d", name,
      taken > 0 and "at most " .. taken or "no", #arguments)
  end
  local all = differs.type and shown.type or {}
  return given, spelled(name, table.move(shown.size, 1, #shown.size, #all + 1, all))
end

---Adds to a list an atom's name in each of its sizes.
---@param list string[]
---@param name string
---@param template lunatile.TemplateParameter[]
function M.list(list, name, template)
  local given, sizes = {}, {}
  local function visit(place)
    local parameter = template[place]
    if not parameter then
      list[#list + 1] = spelled(name, sizes)
    elseif not parameter.required then
      given[parameter.name] = values_of(parameter, given)[1]
      visit(place + 1)
    else
      for _, value in ipairs(values_of(parameter, given)) do
        given[parameter.name], sizes[#sizes + 1] = value, value
        visit(place + 1)
        sizes[#sizes] = nil
      end
    end
  end
  visit(1)
end

return M

---Holds a kernel's params to the names of its parameters, which C++ cannot ask for. So this reads
---the text, once it has compiled. It judges no `#if`, and passes whatever it cannot be sure of.
local args = require "lunatile.support.args"
local headers = require "lunatile.kernel.headers"
local tables = require "lunatile.support.tables"

local M = {}

local WORD = "[%a_][%w_]*"
local TO_MARK = "^[^/\"']*()" -- Where a comment or a literal may start.
local MOST_EXPANSIONS, MOST_EXPANDED_BYTES = 16, 1 << 16
local GAP = "@" -- Stands for text that may hold any number of parameters.

local QUALIFIERS = tables.set [[const volatile __restrict__ __restrict __grid_constant__ struct
  class enum union typename register]]
local TYPE_WORDS = tables.set "void bool char short int long float double signed unsigned __int128"

---The text with no comments, line splices or contents of literals.
---@param text string
---@return string
local function code_of(text)
  text = text:find("\\", 1, true) and text:gsub("\\\r?\n", "") or text
  local pieces, from, at = {}, 1, text:match(TO_MARK)
  while at <= #text do
    local opening, last = text:sub(at, at + 1), nil
    if opening == "//" then
      last = (text:find("\n", at, true) or #text + 1) - 1
    elseif opening == "/*" then
      last = select(2, text:find("*/", at + 2, true))
    elseif text:find('^R"[^%s(]*%(', at - 1) then
      last = select(2, text:find(")" .. text:match("^[^(]*", at + 1) .. '"', at, true))
    elseif text:find("^'", at) then -- Or it separates digits.
      last = select(2, text:find("^'\\?[^\n]'", at))
    elseif text:find('^"', at) then
      last = text:find('["\\\n]', at + 1)
      while last and text:find("^\\", last) do
        last = text:find('["\\\n]', last + 2)
      end
    end
    if last then
      pieces[#pieces + 1], from = text:sub(from, at - 1), last + 1
    end
    at = text:match(TO_MARK, (last or at) + 1)
  end
  pieces[#pieces + 1] = text:sub(from)
  return table.concat(pieces, " ")
end

---@param text string
---@param word string
---@param rest string A pattern for what follows the word.
---@return fun(): any, any
local function matches(text, word, rest)
  return headers.matches(text, word, "^%f[%w_]" .. word .. rest)
end

---@param list string
---@return string[] entries Split at the commas that no bracket encloses.
local function split(list)
  local function hide(group) return (group:gsub(",", ";")) end
  local entries, outermost = {}, list:gsub("%b()", hide):gsub("%b<>", hide):gsub("%b{}", hide)
  for entry in (outermost .. ","):gmatch "([^,]*)," do
    entries[#entries + 1] = entry
  end
  return entries
end

---What follows each macro's name in its definition. One with several has none that is sure.
---@param code string
---@param options string[]
---@return table<string, string>
local function macros_of(code, options)
  local macros = {}
  for _, option in ipairs(options) do
    local name = option:match("^%-D%s*(" .. WORD .. ")")
      or option:match("^%-%-define%-macro.(" .. WORD .. ")")
    code = name and ("%s\n#define %s %s"):format(code, name, GAP) or code
  end
  for name, rest in matches(code, "define", "%s+(" .. WORD .. ")([^\n]*)") do
    macros[name] = (macros[name] or rest) == rest and rest or " " .. GAP
  end
  return macros
end

---@param definition string?
---@param call string The bracketed text that follows the macro's name, if any.
---@return string?
local function expansion(definition, call)
  local formals, body = (definition or ""):match "^%((.-)%)(.*)"
  if not formals then
    return definition and definition .. " " .. call
  elseif call == "" then
    return nil
  elseif formals:find("...", 1, true) then
    return GAP
  end
  local actuals, bound = split(call:sub(2, -2)), {}
  for i, formal in ipairs(split(formals)) do
    bound[formal:match(WORD) or i] = actuals[i] and actuals[i]:match "^%s*(.-)%s*$"
  end
  return " " .. body:gsub(WORD, bound):gsub("%s*##%s*", "") .. " "
end

---@param list string
---@param macros table<string, string>
---@return string
local function expand(list, macros)
  for _ = 1, MOST_EXPANSIONS do
    local before = list
    list = list:gsub("(" .. WORD .. ")%s*(%b())",
      function(name, call) return expansion(macros[name], call) end)
    list = list:gsub(WORD, function(name) return expansion(macros[name], "") end)
    if list == before then
      return list
    elseif #list > MOST_EXPANDED_BYTES then
      break
    end
  end
  return GAP
end

---@param declaration string
---@return string? name Nil if the parameter has none.
local function declared_name(declaration)
  local words = {}
  for word in declaration:gsub("%b[]", " "):gsub("%b<>", " "):gsub("=.*", ""):gsub("%s*::%s*", "_")
    :gsub("__%w+__%s*%b()", " "):gsub("decltype%s*%b()", " type "):gmatch(WORD) do
    words[#words + 1] = not QUALIFIERS[word] and word or nil
  end
  return #words > 1 and not TYPE_WORDS[words[#words]] and words[#words] or nil
end

---The declarations whose positions are sure: those before the first gap and after the last.
---@param list string
---@param count integer How many parameters the compiler found.
---@return table<integer, string>?
local function placed(list, count)
  local head = split(list:match("^[^" .. GAP .. "]*"))
  if not list:find(GAP, 1, true) then
    return #head == count and head or nil
  end
  local tail = split(list:match("^.*" .. GAP .. "(.*)"))
  return table.move(tail, 1, #tail, count - #tail + 1, head)
end

---@param declarations table<integer, string>
---@param names string[]
---@return string? complaint
local function disagreement(declarations, names)
  for i, name in ipairs(names) do
    -- The name need not come last: a macro that is defined out of sight may follow it.
    local text = declarations[i]
    local declared = text and not matches(text, name, "%f[^%w_]")() and declared_name(text)
    if declared then
      return ("params[%d] is %s, but parameter %d is called %s; params takes the parameters' "
        .. "names, in their order"):format(i, name, i, declared)
    end
  end
end

---A partition that is opened on another array's pointer would index it by the wrong layout.
---@param body string
---@param foreign table<string, string[]>
---@return string? complaint
local function misdirection(body, foreign)
  for _, partition in ipairs(args.sorted_keys(foreign)) do
    for _, name in ipairs(foreign[partition]) do
      if matches(body, partition, "%s*%(%s*" .. name .. "%s*%)")()
        -- The name may have been declared again, or given another address.
        and not (body:find("[%w_*&][%s*&]+" .. name .. "%s*[,)]")
          or matches(body, name, "%s*[+-]?=")()) then
        return ("in %s(%s), %s is a partition of another array, whose layout differs")
          :format(partition, name, partition)
      end
    end
  end
end

---All that the latest check to pass had read. Kernels that are loaded together mostly differ only
---in their definitions.
local passed

---Raises if every definition of the kernel that the text holds misplaces a name.
---@param request lunatile.ModuleRequest
function M.check(request)
  local texts, names, complaint = headers.authored(request), request.params, nil
  local subject = table.concat({ request.name, table.concat(names, " "),
    table.concat(request.options, " "), table.unpack(texts) }, "\0")
  if subject == passed and not next(request.foreign) then
    return
  end
  local code = table.concat(tables.map(texts, code_of), "\n")
  local macros = macros_of(code, request.options)
  for name, definition in pairs(macros) do
    if definition:find("^%s*" .. request.name .. "%s*$") then
      code = code:gsub("%f[%w_]" .. name .. "%f[^%w_]", request.name)
    end
  end
  -- Unlike a declaration or a call, a definition goes on to its body, its type or a directive.
  for list, rest in matches(code, request.name, "%s*(%b())%s*()[-{#]") do
    list = list:sub(2, -2):gsub("\n%s*#.*\n%s*#[^\n]*", GAP)
    local declarations = placed(expand(list, macros), #names)
    if declarations then -- Else something other than the kernel has its name.
      complaint = disagreement(declarations, names) or next(request.foreign)
        and misdirection(code:match("^[^{]*(%b{})", rest) or "", request.foreign)
      if not complaint then
        break
      end
    end
  end
  if complaint then
    args.fail("kernel %s does not match its params: %s", request.name, complaint)
  end
  passed = subject
end

return M

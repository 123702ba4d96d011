---Checks a seeded random kernel: the CPU and a GPU must each give what the model allows, in every
---element of every buffer, and the same as each other unless something in it is approximate.
local lt = require "lunatile"
local core = require "lunatile.core"
local draw = require "spec.language.random.draw.kernel"
local model = require "spec.language.random.model.language"
local numbers = require "spec.language.random.model.numbers"
local scripts = require "spec.language.random.script"

local M = {}

local FILE = "random.lua"

---What a careless kernel may do. It must then raise one of these, and touch no memory for it.
local MISTAKES = { "an absent value is stored", "is out of range" }

---The limits that a kernel may meet and yet be right. Any other error is a failure.
local REFUSALS = { "too many registers", "too much shared memory" }

---@class spec.Outcome
---@field case spec.Case
---@field message string? What was raised, and where.
---@field failure string? The same, unless it is a refusal.
---@field refusal string? Its kind.
---@field counts table<string, integer> Of the elements that changed: exact, bounded and unknown.
---@field features table<string, true>

---@return string? phrase The one that the text holds.
local function one_of(phrases, text)
  for _, phrase in ipairs(phrases) do
    if text:find(phrase, 1, true) then
      return phrase
    end
  end
end

local function loaded(case, module)
  local environment = setmetatable({ require = function() return module end }, { __index = _G })
  return assert(load(scripts.text(case), "@" .. FILE, "t", environment))(true)
end

local function with_line(problem)
  if type(problem) ~= "table" then
    return debug.traceback(problem)
  end
  problem.line = debug.traceback():match("\n%s*" .. FILE .. ":(%d+):") - scripts.FIRST_LINES
  return problem
end

---What a case is given, and what it should leave there.
---@class spec.Trial
---@field case spec.Case
---@field given any[] On the CPU, like `buffers`.
---@field buffers table<integer, lunatile.Tensor>
---@field expected table<lunatile.Tensor, any[]>? By buffer. Nil if the kernel must raise.
---@field is_loose boolean? Whether devices may differ within that.
---@field has_effect boolean? If not, it may be refused for that.

---Runs the model, and drops each statement that it rejects.
---@return spec.Trial
local function modelled(case)
  while true do
    local body, allocate = loaded(case, model.lt)
    local given, buffers = allocate(lt.device "cpu")
    local ok, result, is_loose, has_effect = xpcall(model.run, with_line, body, given, buffers)
    assert(ok or type(result) == "table", result)
    if ok or case.is_careless and one_of(MISTAKES, result.why) then
      return { case = case, given = given, buffers = buffers, expected = ok and result or nil,
        is_loose = is_loose, has_effect = has_effect }
    end
    case = scripts.without(case, result.line)
  end
end

local function text_of(x)
  return type(x) ~= "table" and tostring(x) or x.low and ("%.9g to %.9g"):format(x.low, x.high)
    or ("{%s, %s}"):format(text_of(x.re or x[1]), text_of(x.im or x[2]))
end

---Two zeros may differ in sign, and two NaNs in anything.
local function is_same(a, b)
  if type(a) == "table" then
    return is_same(a[1], b[1]) and is_same(a[2], b[2])
  end
  return a == b or a ~= a and b ~= b
end

---What `explain` shows of the ways in which a kernel was lowered.
local LOWERINGS = { "wgmma", "SM80_", "FMA", "TMA", "cp.async", "ldmatrix", "slid", "shifted",
  "shuffles", "selections", "converts from", "in each of", "of the cluster", "barrier",
    "persistent",
  "overlaps:", "stmatrix", "neighbours" }

---Runs the kernel on a copy of the trial's buffers.
---@param trial spec.Trial
---@return table<lunatile.Tensor, lunatile.Tensor> copies
local function run(trial, dev, features)
  local given, copies = { table.unpack(trial.given) }, {}
  for i, buffer in pairs(trial.buffers) do
    copies[buffer] = copies[buffer] or dev:tensor(buffer:type(), buffer:layout(), { zero = false })
    copies[buffer]:set_bytes(buffer:bytes())
    given[i] = copies[buffer]:view(given[i]:layout(), given[i]:offset())
  end
  local plan = select(3, loaded(trial.case, lt))(dev, given)
  local explain = core.notes(plan).description.notes.explain -- The plan's own would run ptxas.
  local explained = table.concat(explain and explain() or {}, "\n")
  for _, way in ipairs(LOWERINGS) do
    features["explain: " .. way] = explained:find(way, 1, true) and true
  end
  plan(given)
  dev:synchronize()
  assert(trial.expected, "nothing was raised for its mistake")
  return copies
end

---@param trial spec.Trial
---@param i integer Which argument.
---@param got lunatile.Tensor Its buffer afterwards.
---@param cpu lunatile.Tensor? What the CPU left, unless this is that.
local function compare(trial, i, got, cpu, counts)
  local buffer, argument = trial.buffers[i], trial.case.arguments[i]
  if (cpu or not argument.is_written) and got:bytes() == (cpu or buffer):bytes()
    or argument.same then
    return
  end
  local expected, others = trial.expected[buffer], (cpu or buffer):to_table()
  for place, element in ipairs(got:to_table()) do
    local wanted, other = expected[place], others[place]
    local is_allowed = element == wanted or numbers.allows(wanted, element)
    if not is_allowed or cpu and not trial.is_loose and not is_same(element, other) then
      error(("wrong result: %s has %s at offset %d, but the %s has %s"):format(argument.name,
        text_of(element), place - 1 - trial.given[i]:offset(), is_allowed and "CPU" or "model",
        text_of(is_allowed and other or wanted)), 0)
    elseif not cpu and element ~= other and not is_same(element, other) then
      wanted = type(wanted) == "table" and wanted.re or wanted
      local kind = math.type(wanted) and "exact" or not trial.is_loose and "as the CPU's"
        or wanted == numbers.UNKNOWN and "unchecked" or "bounded"
      counts[kind] = (counts[kind] or 0) + 1
    end
  end
end

---@param case spec.Case
---@param dev lunatile.Device? Besides the CPU.
---@return spec.Outcome
local function check(case, dev)
  local trial, first = modelled(case), {}
  local outcome = { case = trial.case, counts = {}, features = scripts.features(trial.case) }
  for _, device in ipairs { lt.device "cpu", dev } do
    local ok, message = pcall(function()
      local copies = run(trial, device, outcome.features)
      for i, buffer in pairs(trial.buffers) do
        compare(trial, i, copies[buffer], first[buffer], outcome.counts)
      end
      first = copies
    end)
    local said = not ok and tostring(message):match(FILE .. ":%d+: (.*)") or ""
    if not trial.expected and one_of(MISTAKES, said) then
      outcome.features["raises: " .. one_of(MISTAKES, said)] = true
    elseif not ok then
      outcome.refusal = one_of(REFUSALS, said)
        or case.is_careless and one_of({ "is out of range: it is " }, said) -- Even if never run.
        or not trial.has_effect and one_of({ "only renames a variable" }, said) or nil
      outcome.message = ("on the %s: %s"):format(device:info().kind, message)
      outcome.failure = not outcome.refusal and outcome.message or nil
      break
    end
  end
  return outcome
end

---@param seed integer
---@param device_of fun(arch: string): lunatile.Device? For a kernel that is meant for that.
---@param shrinks boolean? Whether to drop each statement that a failure or refusal does not need.
---@return spec.Outcome
function M.check(seed, device_of, shrinks)
  local case = scripts.without(draw.case(seed))
  local dev = device_of(case.arch)
  local outcome = check(case, dev)
  local function kind(of) return of.refusal or of.failure and of.failure:gsub("%d+", ""):sub(1,
    30) end
  local line = shrinks and kind(outcome) and #outcome.case.lines or 0
  while line > 0 do
    local text = outcome.case.lines[line]
    local shorter = text and not text:find "^ *local" and not text:find "^ *end"
      and check(scripts.without(outcome.case, line), dev)
    outcome, line = shorter and kind(shorter) == kind(outcome) and shorter or outcome, line - 1
  end
  return outcome
end

---The seed, what went wrong, and the script.
---@param outcome spec.Outcome
---@return string
function M.report(outcome)
  return ("seed %d, for %s, %s\n%s"):format(outcome.case.seed, outcome.case.arch, outcome.message,
    scripts.text(outcome.case))
end

return M

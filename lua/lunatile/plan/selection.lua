---The kernel families, and the choice among them.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local new_cache = require "lunatile.support.cache"
local operations = require "lunatile.plan.operation"
local serial = require "lunatile.support.serial"
local tables = require "lunatile.support.tables"

local M = {}

---What a family's `build` may return instead of one plan: a list of `{plan, names?}` to run in
---order, where `names` maps that plan's slots to the problem's or to scratch.
---@class lunatile.Steps
---@field scratch table[]? Tensor slots to carve from the workspace.
---@field notes string[]? Lines for `plan:explain()`.

---@class lunatile.Family
---@field name string
---@field operation string
---@field options string[]? The keys of its configs.
---@field version (string|number)? Changing it retires the family's tuning records.
---@field handles table<string, boolean>? By the names of features.
---@field padded boolean? It stands for one that knows no extents.
---@field accepts fun(problem: lunatile.Problem): boolean, string?
---Each config keeps what is fixed. `wide` asks for all that are worth measuring. With `rival_s`,
---only the cheapest is wanted, and only if it costs no more than that. The rest do no harm.
---@field configs fun(problem: lunatile.Problem, fixed: table, wide: boolean?, rival_s: number?):
---  table[]
---@field cost fun(problem: lunatile.Problem, config: table): number?, string? Seconds, or why not.
---@field build fun(problem: lunatile.Problem, config: table): lunatile.Plan|lunatile.Steps

---@class lunatile.Candidate
---@field family string
---@field config table?
---@field estimate_s number? Absent when refused.
---@field refusal string?
---@field chosen_by ("script"|"record"|"nearby"|"model")? On the choice alone.
---@field measured_s number? On a choice by record.

---@class lunatile.Candidates
---@field [integer] lunatile.Candidate
---@field reasons string[]? What decided, as lines for `plan:explain()`.
---@field is_short boolean? Whether families may have left out what cannot be first.

---What the rooms above supply, each loaded when it is first needed: the families that are
---registered before any other, and the function that reorders candidates by a store's records.
---@type {families: (fun(): table), consult: function}
M.sources = nil

---@type table<string, lunatile.Family[]> By operation.
local registered = {}

---What was chosen for calls such as `lt.matmul`, under core.call_key.
M.plans = new_cache(0)

---Each drops the plans that another cache has.
---@type function[]
M.dependants = {}

---Marks every earlier choice as stale. Each registration and each change to the records does.
function M.next_generation()
  M.plans = new_cache(M.plans.generation)
  for _, forget in ipairs(M.dependants) do
    forget()
  end
end

local check_family = args.fields("register", {
  name = "string", operation = "string", options = "table?", version = "string|number?",
  handles = "table?", accepts = "function", configs = "function", cost = "function",
  build = "function",
})

---@param list lunatile.Family[]
---@param family lunatile.Family
local function add(list, family)
  local operation = operations.of(check_family(family))
  args.expect(operation, family.operation, "register: operation",
    "one of " .. table.concat(args.sorted_keys(operations.by_name), ", "))
  args.options("register: handles", args.sorted_keys(operation.features))(family.handles)
  local position = #list + 1
  for i, other in ipairs(list) do
    position = other.name == family.name and i or position
  end
  list[position] = family
end

---@param operation string
---@return lunatile.Family[]
local function families(operation)
  if not registered[operation] then
    local list, built_in = {}, M.sources.families()
    local later = built_in.later[operation]
    for _, family in ipairs(later and later() or built_in) do
      if family.operation == operation then
        add(list, family)
      end
    end
    registered[operation] = list
  end
  return registered[operation]
end

---Adds a family. It replaces one of the same name and operation.
---@param family lunatile.Family
function M.register(family)
  add(families(check_family(family).operation), family)
  M.next_generation()
end

local MOST_CONFIG_DEPTH = 8

---A private copy of a config, in which 2.0 has become 2.
---@generic T
---@param value T
---@param depth integer?
---@return T
function M.copy_config(value, depth)
  depth = depth or 0
  if type(value) ~= "table" then
    return type(value) == "number" and math.tointeger(value) or value
  elseif depth >= MOST_CONFIG_DEPTH then
    args.fail("a config may nest at most %d tables deep", MOST_CONFIG_DEPTH)
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = M.copy_config(item, depth + 1)
  end
  return copy
end

---A config as a Lua constructor with sorted keys, so equal configs give equal text.
---@param value any
---@return string
function M.config_text(value)
  return serial.text(value, tostring)
end

---@param family lunatile.Family
---@param fixed table
---@return string? why
local function unknown_option(family, fixed)
  local options = family.options or {}
  local known = tables.set(options)
  for _, key in ipairs(args.sorted_keys(fixed)) do
    if not known[key] then
      return ("unknown config key %s (known: %s)"):format(core.describe(key),
        #options > 0 and table.concat(options, ", ") or "none")
    end
  end
  return nil
end

---Whether a config has all the fixed values.
---@param config table
---@param fixed table
---@return boolean
function M.honours(config, fixed)
  for key, value in pairs(fixed) do
    if M.config_text(config[key]) ~= M.config_text(value) then
      return false
    end
  end
  return true
end

---@param family lunatile.Family
---@param problem lunatile.Problem
---@param fixed table
---@param wide boolean?
---@param rival_s number?
---@return lunatile.Candidate[]
local function candidates_of(family, problem, fixed, wide, rival_s)
  local why = operations.refusal(family, problem)
  if not why then
    local accepted, reason = family.accepts(problem)
    why = not accepted and (reason or "it gives no reason") or unknown_option(family, fixed)
  end
  if why then
    return { { family = family.name, refusal = why } }
  end
  local list = {}
  for _, config in ipairs(family.configs(problem, M.copy_config(fixed), wide, rival_s)) do
    if M.honours(config, fixed) then
      local seconds, refusal = family.cost(problem, config)
      args.expect(not seconds or type(seconds) == "number" and seconds == seconds, seconds,
        family.name .. ": the cost", "a number of seconds, or nil and a reason")
      list[#list + 1] = {
        family = family.name, config = M.copy_config(config), estimate_s = seconds or nil,
        refusal = not seconds and (refusal or "it gives no reason") or nil,
      }
    end
  end
  if #list == 0 and not wide and next(fixed) ~= nil then -- A script may name any tuned config.
    return candidates_of(family, problem, fixed, true)
  end
  list[1] = list[1]
    or { family = family.name, refusal = "it has no config with " .. M.config_text(fixed) }
  return list
end

---Every family's answer to a problem: those that can run it, fastest first, then the refusals.
---@param problem lunatile.Problem
---@param name string? Only this family.
---@param config table? Only configs with these values.
---@param wide boolean? Also the configs that families offer only for tuning.
---@param rival_s number? Lets each family leave out what costs more than this, or than an earlier.
---@return lunatile.Candidates
---@return table<string, lunatile.Family> by_name
function M.candidates(problem, name, config, wide, rival_s)
  args.expect(config == nil or type(config) == "table", config, "config", "a table")
  local fixed = M.copy_config(config or {})
  local list, by_name = {}, {}
  for _, family in ipairs(families(problem.operation)) do
    local asked = problem.adapt and not (family.handles or {}).extents and problem.adapt(family)
      or family
    by_name[family.name] = asked
    for _, candidate in ipairs((name == nil or name == family.name)
      and candidates_of(asked, problem, fixed, wide, rival_s) or {}) do
      list[#list + 1] = candidate
      rival_s = rival_s and math.min(rival_s, candidate.estimate_s or rival_s)
    end
  end
  if not name and type(operations.of(problem).reference) == "function"
    and (#list == 0 or problem.device:info().kind == "cpu") then
    list[#list + 1] = { family = "the reference", refusal = "a plan cannot run Lua; register a "
      .. "family, or call the operation itself on CPU tensors" }
  elseif not next(by_name) then
    args.fail("no %s family is registered", problem.operation)
  elseif #list == 0 then
    args.fail("no %s family is called %s (known: %s)", problem.operation, core.describe(name),
      table.concat(args.sorted_keys(by_name), ", "))
  end
  local running = tables.map(list, function(item) return item.estimate_s and item end)
  return args.joined(tables.sorted_by(running, function(item) return item.estimate_s end),
    tables.map(list, function(item) return item.refusal and item end)), by_name
end

---As `candidates`, in a fraction of the time, for a caller that needs only the first.
---@param problem lunatile.Problem
---@param name string?
---@param config table?
---@return lunatile.Candidates
---@return table<string, lunatile.Family> by_name
function M.shortlist(problem, name, config)
  local list, by_name = M.candidates(problem, name, config, false, math.huge)
  if list[1].refusal then
    return M.candidates(problem, name, config)
  end
  list.is_short = true
  return list, by_name
end

---Puts every other candidate behind the first of a list, if it is the shortlist of all families.
---@param problem lunatile.Problem
---@param list lunatile.Candidates
function M.complete(problem, list)
  local first, text = list[1], M.config_text(list[1].config)
  local others = tables.map(list.is_short and M.candidates(problem) or {}, function(other)
    return (other.family ~= first.family or M.config_text(other.config) ~= text) and other
  end)
  table.move(others, 1, #others, 2, list).is_short = nil
end

---Raises, with each family's reason, unless some candidate can run.
---@param problem lunatile.Problem
---@param list lunatile.Candidate[]
function M.require_candidate(problem, list)
  if list[1].refusal then
    local reasons, seen = {}, {}
    for _, candidate in ipairs(list) do
      reasons[#reasons + 1] = not seen[candidate.family]
        and ("%s declines: %s"):format(candidate.family, candidate.refusal) or nil
      seen[candidate.family] = true
    end
    args.fail("cannot plan %s: %s", problem.text, table.concat(reasons, "; "))
  end
end

---The store that selection reads, if any: this host's, unless the Lua state was told otherwise.
---@return string?
function M.store_path()
  local path = core.settings.store
  return path == nil and core.default_store() or path or nil
end

---Families sum in different orders, and their estimates change places as M grows. So the plans of
---one batch-invariant request at different M all take the first family that accepts it, as if the
---script had named that, and none falls back on the next.
---@param problem lunatile.Problem
---@param name string?
---@param config table?
---@return lunatile.Candidates
---@return table<string, lunatile.Family> by_name
local function invariant_candidates(problem, name, config)
  problem.explicit = true
  local list, by_name = M.candidates(problem, name, config)
  for _, family in ipairs(families(problem.operation)) do
    local handles = (family.handles or {}).batch_invariant
    if family == by_name[name] and not handles then
      args.fail("%s cannot run this request: its `handles` lacks batch_invariant", name)
    elseif not name and handles
      and not (operations.refusal(family, problem) or unknown_option(family, config or {}))
      and family.accepts(problem) then
      list = M.candidates(problem, family.name, config)
      if list[1].refusal then
        args.fail("cannot plan %s as batch-invariant: %s runs its other sizes, but declines this "
          .. "one: %s; name another `family` for every size", problem.text, family.name,
          list[1].refusal)
      end
      return list, by_name
    end
  end
  if not (name or list[1].refusal) then
    return invariant_candidates(problem, list[1].family, config)
  end
  return list, by_name
end

---The script's choice if it made one, else a tuning record's, else the lowest estimate.
---@param problem lunatile.Problem
---@param name string?
---@param config table?
---@param select "model"? Skips the records.
---@return lunatile.Candidates candidates The first is the choice, or a refusal if nothing can run.
---@return table<string, lunatile.Family> by_name
function M.choose(problem, name, config, select)
  local is_invariant = problem.batch_invariant
  local list, by_name = (is_invariant and invariant_candidates
    or (name or config) and M.candidates or M.shortlist)(problem, name, config)
  if list[1].refusal then
    return list, by_name
  end
  list.reasons = {}
  local forced = (name or config) and not (list[2] and list[2].estimate_s)
  local whole = forced and config and M.honours(M.copy_config(config), list[1].config)
  -- A record is about one size, so it would let a row's bits depend on M.
  local path = not (whole or select == "model" or problem.batch_invariant) and M.store_path()
  if path and core.store_exists(path) then
    M.sources.consult(path, problem, list, by_name,
      { family = name, config = M.copy_config(config) })
  end
  if not list[1].chosen_by then
    list[1].chosen_by = forced and "script" or "model"
    table.insert(list.reasons, 1,
      forced and "the script named it" or "the cost model gives it the lowest estimate"
      .. (is_invariant and ", within the one family that batch invariance allows" or ""))
  end
  return list, by_name
end

return M

---How tuning records change the cost model's choice. A store may hold anything, so what refuses a
---record only rules that record out.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local data = require "lunatile.tuning.records.data"
local keys = require "lunatile.tuning.records.key"
local operations = require "lunatile.plan.operation"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"
local tables = require "lunatile.support.tables"

local M = {}

---The model agrees with a nearby size's winner if it estimates it within this of its own choice.
local AGREEMENT = 1.1

---Checking a record's version describes its plan, so only the nearest few are considered.
local MOST_NEIGHBOURS = 3

---What a request or a tuning run was held to.
---@class lunatile.Scope
---@field family string?
---@field config table?

---@param scope lunatile.Scope?
---@param candidate lunatile.Candidate
---@return boolean
local function admits(scope, candidate)
  return scope ~= nil and (scope.family == nil or scope.family == candidate.family)
    and (scope.config == nil
      or type(scope.config) == "table" and selection.honours(candidate.config, scope.config))
end

---The record's config as a candidate for this problem, if its family offers it and can run it.
---@param problem lunatile.Problem
---@param record lunatile.Record
---@return lunatile.Candidate?
local function offered(problem, record)
  local config = data.decode(record.config)
  for _, candidate in ipairs(config and selection.candidates(problem, record.family, config, true)
    or {}) do
    if candidate.estimate_s and data.encode(candidate.config) == record.config then
      return candidate
    end
  end
  return nil
end

---Whether a config still builds the kernels that the record was made with.
---@param record lunatile.Record
---@param family lunatile.Family
---@param problem lunatile.Problem
---@param config table
---@return boolean?
local function is_current(record, family, problem, config)
  return args.if_possible(function()
    local steps = single.steps(family, problem.highest or problem, config)
    return record.version
      == keys.version(family.version, tables.map(steps, function(step) return step[1] end))
  end)
end

---@param record lunatile.Record
---@param key lunatile.RecordKey
---@return number
local function distance(record, key)
  local sum = 0
  for _, extent in ipairs { "m", "n", "k", "batch" } do
    sum = sum + math.abs(math.log(math.max(record[extent], 1) / math.max(key[extent], 1)))
  end
  return sum
end

---This problem's winners, the fastest first, and then those of the nearest few sizes.
---@param records lunatile.Record[]
---@param key lunatile.RecordKey
---@return lunatile.Record[] winners
---@return lunatile.Record[] failures Of this very problem.
local function rank(records, key)
  local exact, nearby, failures = {}, {}, {}
  for _, record in ipairs(records) do
    local won = record.outcome == "best" or record.outcome == "partial"
    if keys.matches(record, key) then
      table.insert(won and exact or failures, record)
    elseif won then
      table.insert(nearby, record)
    end
  end
  exact = tables.sorted_by(exact, function(record) return record.seconds end)
  nearby = tables.sorted_by(nearby, function(record) return distance(record, key) end)
  return table.move(nearby, 1, MOST_NEIGHBOURS, #exact + 1, exact), failures
end

---Moves the model's choice to the refusals for as long as it is known to fail, and has a rival.
---@param problem lunatile.Problem
---@param list lunatile.Candidates
---@param failure_of fun(candidate: lunatile.Candidate): lunatile.Record?
local function drop_failures(problem, list, failure_of)
  for failure in function() return failure_of(list[1]) end do
    local why = ("%s %s %s when it was tuned: %s"):format(failure.family, failure.config,
      failure.outcome == "wrong" and "was wrong" or "faulted", failure.note)
    table.insert(list.reasons, why)
    selection.complete(problem, list)
    if not (list[2] and list[2].estimate_s) then
      return
    end
    local dropped = table.remove(list, 1)
    list[#list + 1] = { family = dropped.family, config = dropped.config, refusal = why }
  end
end

---Puts a record's candidate first.
---@param list lunatile.Candidates
---@param candidate lunatile.Candidate
---@param record lunatile.Record
---@param is_exact boolean Whether the record is of this very problem.
local function choose(list, candidate, record, is_exact)
  local text = selection.config_text(candidate.config)
  for i, other in ipairs(list) do
    if other.family == candidate.family and selection.config_text(other.config) == text then
      table.remove(list, i)
      break
    end
  end
  candidate.chosen_by = is_exact and "record" or "nearby"
  candidate.measured_s = is_exact and record.seconds or nil
  table.insert(list, 1, candidate)
  table.insert(list.reasons, 1, is_exact
    and ("a tuning record measured it fastest, at %.1f us"):format(record.seconds * 1e6)
    or ("a tuning record has it fastest at the nearby size M = %d, N = %d, K = %d, batch = %d, "
      .. "and the cost model agrees"):format(record.m, record.n, record.k, record.batch))
end

---Reorders the model's list by what the store knows, and adds to its reasons. A store that cannot
---be read is one more reason, and changes nothing.
---@param path string
---@param problem lunatile.Problem
---@param list lunatile.Candidates
---@param families table<string, lunatile.Family>
---@param scope lunatile.Scope What the script has fixed.
function M.consult(path, problem, list, families, scope)
  local key = keys.problem(problem.highest or problem)
  local records, why = core.read_store(path, key)
  if not records or operations.is_empty(problem) then
    list.reasons[#list.reasons + 1] = why
    return
  end
  local winners, failures = rank(records, key)
  local function failure_of(candidate)
    for _, record in ipairs(failures) do
      if record.family == candidate.family
        and record.config == args.if_possible(data.encode, candidate.config)
        and is_current(record, families[record.family], problem, candidate.config) then
        return record
      end
    end
  end
  drop_failures(problem, list, failure_of)

  for _, record in ipairs(winners) do
    local is_exact = keys.matches(record, key)
    -- A record overrules only a choice that it was free to be measured against.
    local candidate = admits(record.scope == "" and {} or data.decode(record.scope), list[1])
      and args.if_possible(offered, problem, record)
    if candidate and admits(scope, candidate)
      and (is_exact or candidate.estimate_s <= AGREEMENT * list[1].estimate_s)
      and not failure_of(candidate) then
      if is_current(record, families[record.family], problem, candidate.config) then
        choose(list, candidate, record, is_exact)
        return
      elseif is_exact then
        table.insert(list.reasons, ("the record of %s %s is stale: its kernel has changed")
          :format(record.family, record.config))
      end
    end
  end
end

return M

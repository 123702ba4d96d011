---How tuning records change the cost model's choice.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local data = require "lunatile.tuning.records.data"
local keys = require "lunatile.tuning.records.key"
local operations = require "lunatile.plan.operation"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"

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

---Calls `action` on what a store holds, which may be anything.
---@param action function
---@param ... any
---@return any result Nil after a refusal.
local function guarded(action, ...)
  local ok, result = args.try(action, ...)
  return ok and result or nil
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

---@param family lunatile.Family
---@param problem lunatile.Problem
---@param config table
---@return string
local function version_of(family, problem, config)
  local built = {}
  for i, step in ipairs(single.steps(family, problem.highest or problem, config)) do
    built[i] = step[1]
  end
  return keys.version(family.version, built)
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

---@class lunatile.Consultation
---@field problem lunatile.Problem
---@field list lunatile.Candidates
---@field families table<string, lunatile.Family>
---@field scope lunatile.Scope
---@field failures lunatile.Record[] Of this very problem.
local Consultation = {}
Consultation.__index = Consultation

---@param record lunatile.Record
---@param candidate lunatile.Candidate
---@return boolean
function Consultation:is_current(record, candidate)
  return guarded(version_of, self.families[record.family], self.problem, candidate.config)
    == record.version
end

---@param candidate lunatile.Candidate
---@return lunatile.Record? failure
function Consultation:failure_of(candidate)
  for _, record in ipairs(self.failures) do
    if record.family == candidate.family and record.config == guarded(data.encode, candidate.config)
      and self:is_current(record, candidate) then
      return record
    end
  end
  return nil
end

---Moves the model's choice to the refusals for as long as it is known to fail, and has a rival.
function Consultation:drop_failures()
  local list = self.list
  for failure in function() return self:failure_of(list[1]) end do
    local why = ("%s %s %s when it was tuned: %s"):format(failure.family, failure.config,
      failure.outcome == "wrong" and "was wrong" or "faulted", failure.note)
    table.insert(list.reasons, why)
    selection.complete(self.problem, list)
    if not (list[2] and list[2].estimate_s) then
      return
    end
    local dropped = table.remove(list, 1)
    list[#list + 1] = { family = dropped.family, config = dropped.config, refusal = why }
  end
end

---A record overrules only a choice that it was free to be measured against.
---@param record lunatile.Record
---@param most_seconds number The highest estimate that is acceptable.
---@return lunatile.Candidate?
function Consultation:usable(record, most_seconds)
  local scope = record.scope == "" and {} or data.decode(record.scope)
  local candidate = admits(scope, self.list[1]) and guarded(offered, self.problem, record)
  return candidate and admits(self.scope, candidate) and candidate.estimate_s <= most_seconds
    and not self:failure_of(candidate) and candidate or nil
end

---@param candidate lunatile.Candidate
---@param chosen_by "record"|"nearby"
---@param reason string
function Consultation:choose(candidate, chosen_by, reason)
  local list, text = self.list, selection.config_text(candidate.config)
  for i, other in ipairs(list) do
    if other.family == candidate.family and selection.config_text(other.config) == text then
      table.remove(list, i)
      break
    end
  end
  candidate.chosen_by = chosen_by
  table.insert(list, 1, candidate)
  table.insert(list.reasons, 1, reason)
end

---@param records lunatile.Record[] This problem's winners.
---@return boolean chosen
function Consultation:try_exact(records)
  for _, record in ipairs(records) do
    local candidate = self:usable(record, math.huge)
    if candidate and self:is_current(record, candidate) then
      candidate.measured_s = record.seconds
      self:choose(candidate, "record",
        ("a tuning record measured it fastest, at %.1f us"):format(record.seconds * 1e6))
      return true
    elseif candidate then
      table.insert(self.list.reasons, ("the record of %s %s is stale: its kernel has changed")
        :format(record.family, record.config))
    end
  end
  return false
end

---@param records lunatile.Record[] Other sizes' winners, the nearest first.
function Consultation:try_nearby(records)
  for _, record in ipairs { table.unpack(records, 1, MOST_NEIGHBOURS) } do
    local candidate = self:usable(record, AGREEMENT * self.list[1].estimate_s)
    if candidate and self:is_current(record, candidate) then
      self:choose(candidate, "nearby", ("a tuning record has it fastest at the nearby size "
        .. "M = %d, N = %d, K = %d, batch = %d, and the cost model agrees")
        :format(record.m, record.n, record.k, record.batch))
      return
    end
  end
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
  local exact, nearby, failures, rank, position = {}, {}, {}, {}, {}
  for i, record in ipairs(records) do
    local matches = keys.matches(record, key)
    if record.outcome == "best" or record.outcome == "partial" then
      table.insert(matches and exact or nearby, record)
      rank[record], position[record] = matches and record.seconds or distance(record, key), i
    elseif matches then
      table.insert(failures, record)
    end
  end
  local function before(a, b)
    return rank[a] < rank[b] or rank[a] == rank[b] and position[a] < position[b]
  end
  table.sort(exact, before)
  table.sort(nearby, before)

  local consultation = setmetatable(
    { problem = problem, list = list, families = families, scope = scope, failures = failures },
    Consultation)
  consultation:drop_failures()
  if not consultation:try_exact(exact) then
    consultation:try_nearby(nearby)
  end
end

return M

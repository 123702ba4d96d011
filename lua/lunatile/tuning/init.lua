---`lt.tune` and `lt.sweep`: reads what to tune, runs a search for each, and keeps the records.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local is_tensile = require("lunatile.plan.contraction").is_problem
local kernel_subjects = require "lunatile.tuning.kernel"
local keys = require "lunatile.tuning.records.key"
local problem_subjects = require "lunatile.tuning.problem"
local records = require "lunatile.tuning.records"
local searches = require "lunatile.tuning.search"
local tables = require "lunatile.support.tables"

local M = {}

local DEFAULT_BUDGET = 8

---@class lunatile.Progress
---@field stage "compiling"|"trying"|"tried"|"racing"|"finished"
---@field problem string
---@field position integer The problem's, in the list.
---@field problems integer
---@field fraction number Of this problem's work, from 0 to 1.
---@field row lunatile.Row? While trying and once tried.
---@field result lunatile.Tuned? Once finished.

---@class lunatile.TuneOptions
---@field budget number? Seconds for each problem.
---@field progress fun(event: lunatile.Progress)?
---@field records (string|false)? The store's path.
---@field reuse boolean? Takes a finished record instead of tuning again.
---@field device (lunatile.Device|string)? This and the next two are defaults for each request.
---@field family string?
---@field config table?

---The winner's row, and more.
---@class lunatile.Tuned: lunatile.Row
---@field plan lunatile.Plan?
---@field rows lunatile.Row[] One for each config.
---@field reused boolean? Whether it came from a record.
---@field tuning_s number How long the tuning took.

local OPTIONS = {
  tune = { "budget", "progress", "records", "reuse", "device", "family", "config" },
  sweep = { "progress", "device", "family", "config" },
}

---Options may be in the first argument too. Returns it without them.
---@param mode "tune"|"sweep"
---@param given table
---@param more any
---@return table
---@return lunatile.TuneOptions
local function split_options(mode, given, more)
  local rest, options = tables.merged(given), {}
  more = args.options(mode, OPTIONS[mode])(more)
  for _, key in ipairs(OPTIONS[mode]) do
    options[key], rest[key] = args.default(rest[key], more[key]), nil
  end
  args.expect(options.budget == nil or type(options.budget) == "number" and options.budget > 0,
    options.budget, "tune: budget", "a positive number of seconds")
  args.expect(options.progress == nil or type(options.progress) == "function", options.progress,
    mode .. ": progress", "a function")
  args.expect(options.reuse == nil or type(options.reuse) == "boolean", options.reuse,
    "tune: reuse", "a boolean")
  return rest, options
end

---The device that is named, else that of the tensors, else the host's, else that of
---LUNATILE_DEVICE, else the first GPU. Never a fallback.
---@param named any
---@param default any
---@param operands any
---@return lunatile.Device
local function device_of(named, default, operands)
  local device = args.default(named, default)
  for _, value in pairs(type(operands) == "table" and operands or {}) do
    device = device or args.class(value) == "Tensor" and value:device() or nil
  end
  device = device or core.settings.device
  device = args.class(device) == "Device" and device
    or devices.device(device or devices.preferred() or "cuda")
  devices.check_timed(device, "tune")
  if named ~= "cpu" and default ~= "cpu" and tostring(device):find "no GPU is available" then
    args.fail('tune: the device is %s; to time the CPU itself, pass device = "cpu"', device)
  end
  return device
end

---@param item any
---@param options lunatile.TuneOptions
---@return lunatile.Subject
local function subject_of(item, options)
  item = is_tensile(item) and { item } or item
  args.expect(type(item) == "table", item, "tune: a problem", "a request, or a kernel to tune")
  local given = tables.merged({ family = options.family, config = options.config }, item)
  local is_kernel = given[1] == nil
  given.device = device_of(given.device, options.device, is_kernel and given.arguments or given)
  return (is_kernel and kernel_subjects or problem_subjects).subject(given)
end

---@param given table
---@return boolean
local function is_list(given)
  for key, item in pairs(given) do
    if math.type(key) ~= "integer" or key < 1 or key > #given
      or not (is_tensile(item) or type(item) == "table" and not args.class(item)) then
      return false
    end
  end
  return true
end

---@param search lunatile.Search
---@param entry lunatile.Entry
---@param outcome string
---@return lunatile.Record
local function record_of(search, entry, outcome)
  local won = outcome == "best" or outcome == "partial"
  return tables.merged(search.subject.key, {
    scope = won and search.subject.scope or "", family = entry.row.family, version = entry.version,
    config = entry.text, outcome = outcome, note = (entry.row.reason or ""):gsub("%z", " "),
    seconds = won and entry.seconds or 0,
  })
end

---Gives each entry its records. Earlier winners are tried whatever the budget, so that a new record
---is never worse.
---@param search lunatile.Search
---@param path string|false
local function read_history(search, path)
  for _, record in ipairs(records.read(path, search.subject.key)) do
    local entry = keys.matches(record, search.subject.key)
      and search.by_config[record.family .. record.config]
    if entry then
      entry.required = entry.required or record.seconds > 0
      table.insert(entry.history, record)
    end
  end
end

---Stores the failures and the winner, in place of the records that this search has outdated. The
---best of an unfinished search never displaces that of a finished one.
---@param search lunatile.Search
---@param path string
---@param outcome "best"|"partial"
local function save(search, path, outcome)
  local removed, added, outranked = {}, {}, false
  for _, entry in ipairs(search.entries) do
    local status = entry.row.status
    for _, record in ipairs(entry.history) do
      local rival = record.seconds > 0 and record.scope == search.subject.scope
      if record.version == entry.version and (status == "ok" or status == "wrong")
        and (record.seconds == 0 or rival and (outcome == "best" or record.outcome == outcome)) then
        removed[#removed + 1] = record
      elseif rival and record.outcome == "best" and outcome == "partial" then
        outranked = outranked or entry.version == nil or entry.version == record.version
      end
    end
    if status == "wrong" or status == "fault" then
      added[#added + 1] = record_of(search, entry, status)
    end
  end
  if search.best and not outranked then
    added[#added + 1] = record_of(search, search.best, outcome)
  end
  if #removed + #added > 0 then
    records.write(path, removed, added)
  end
end

---@param search lunatile.Search
---@param position integer
---@return lunatile.Tuned
local function result_of(search, position)
  local rows, reasons, seen = {}, {}, {}
  for _, entry in ipairs(search.entries) do
    local row = entry.row
    rows[#rows + 1] = row.status and row or nil
    if row.reason and not seen[row.family] then
      seen[row.family] = true
      table.insert(reasons,
        ("%s %s (%s): %s"):format(row.family, entry.text, row.status, row.reason))
    end
  end
  local best = search.best or { row = { problem = search.subject.name, position = position,
    status = "failed", reason = "no candidate is right: " .. table.concat(reasons, "; ") } }
  return tables.merged(best.row, { rows = rows, plan = best.plan })
end

---@param mode "tune"|"sweep"
---@param subject lunatile.Subject
---@param options lunatile.TuneOptions Whose `records` is resolved.
---@param position integer
---@param problems integer
---@param recall lunatile.Recall?
---@return lunatile.Tuned
local function run_one(mode, subject, options, position, problems, recall)
  local start, path, done = core.now(), options.records or false, 0
  local budget = mode == "tune" and (options.budget or DEFAULT_BUDGET) or math.huge
  local search <close> = searches.new(subject, position, budget)
  read_history(search, path)
  search.recall = recall
  function search.notify(stage, row, result)
    done = done + (stage == "tried" and 1 or 0)
    local fraction = math.max(done / (#search.entries + 1), (core.now() - start) / budget)
    if options.progress then
      options.progress { stage = stage, problem = subject.name, position = position, row = row,
        problems = problems, fraction = result and 1 or math.min(fraction, 1), result = result }
    end
  end

  local reused = options.reuse and search:reuse()
  local ok, failure = pcall(function()
    if not reused then
      search:screen()
    end
    if not reused and mode == "tune" then
      search:finish()
      return path and save(search, path, "best")
    end
  end)
  if not ok then
    if path then
      save(search, path, "partial")
    end
    error(failure, 0)
  end
  local result = result_of(search, position)
  result.reused, result.tuning_s = reused or nil, core.now() - start
  search.notify("finished", nil, result)
  return result
end

---Tunes or sweeps. Every problem, and the store, is checked before anything is timed.
---@param mode "tune"|"sweep"
---@param given any
---@param more any
---@param recall lunatile.Recall?
---@return lunatile.Tuned[]
---@return boolean is_list
function M.run(mode, given, more, recall)
  local items = is_tensile(given) and { given } or given
  args.expect(type(items) == "table", items, mode .. ": the first argument",
    "a request, a list of them, or a kernel to tune")
  local rest, options = split_options(mode, items, more)
  local listed, results = items == given and is_list(rest), {}
  local subjects =
    tables.map(listed and rest or { rest }, function(item) return subject_of(item, options) end)
  options.records = mode == "tune" and records.resolve(options.records, "tune: records")
  if options.records then
    local usable, why = core.write_store(options.records --[[@as string]], {}, {})
    if not usable then
      args.fail("tune: %s; move it away, or name another with `records`", why)
    end
  end
  for i, subject in ipairs(subjects) do
    results[i] = run_one(mode, subject, options, i, #subjects, recall)
  end
  return results, listed
end

---Finds and records the fastest right config for a request, each of a list, or a script's kernel.
---@param what lunatile.Request|lunatile.TunedKernel|table[]
---@param options lunatile.TuneOptions?
---@return lunatile.Tuned|lunatile.Tuned[]
function M.tune(what, options)
  local results, listed = M.run("tune", what, options)
  if not listed and not results[1].plan then
    args.fail("cannot tune %s: %s", results[1].problem, results[1].reason)
  end
  return listed and results or results[1]
end

---Checks and times every config, and records nothing: one row for each problem and config.
---@param what lunatile.Request|lunatile.TunedKernel|table[]
---@param options lunatile.TuneOptions?
---@return lunatile.Row[]
function M.sweep(what, options)
  local rows = {}
  for _, result in ipairs((M.run("sweep", what, options))) do
    table.move(result.rows, 1, #result.rows, #rows + 1, rows)
  end
  return rows
end

return M

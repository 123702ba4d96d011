---`lunatile tune`: finds each problem's fastest right kernel, in child processes, and shows it.
local args = require "lunatile.support.args"
local bar = require "lunatile.cli.tuning.bar"
local children = require "lunatile.cli.tuning.children"
local data = require "lunatile.tuning.records.data"
local lt = require "lunatile"
local options = require "lunatile.cli.common.options"
local outputs = require "lunatile.cli.common.outputs"
local plot = require "lunatile.cli.common.plot"
local process = require "lunatile.process"
local rows = require "lunatile.cli.common.rows"
local sources = require "lunatile.cli.common.sources"
local tables = require "lunatile.support.tables"

local M = {}

M.summary = "find and record the fastest kernel for each problem"

M.usage = [[
usage: lunatile tune PROBLEMS [OPTION]...
Checks and times each problem's candidates, and records the fastest right one for later plans.
One that faults or hangs is recorded too, and tuning goes on. Ctrl-C keeps what is finished.
The status is 1 if a problem has no right candidate.
]] .. sources.USAGE .. rows.USAGE .. plot.USAGE .. [[
  --family NAME      try only this kernel family
  --budget SECONDS   for each problem (default: 8)
  --timeout SECONDS  a candidate that runs this long has hung (default: 60)
  --records FILE     the store to write (default: this host's)
  --reuse            skip problems that have a finished record
  --sweep            time every config and write a row for each, with no budget and no records
]]

local OPTIONS = {
  family = "text", budget = "number", timeout = "count", records = "text", reuse = "flag",
  sweep = "flag",
}

local BAD = { wrong = true, fault = true, failed = true }

---@param sweep boolean?
---@return lunatile.Column[]
local function columns(sweep)
  return args.joined(
    { { key = "status", width = 7 }, { key = "time_us", width = 10, format = "%.2f" },
      { key = "estimate_us", format = "%.2f", detail = not sweep },
      { key = "tflops", width = 9, format = "%.4g" } },
    sweep and {} or { { key = "tried", width = 7 }, { key = "tuning_s", format = "%.1f" } },
    { { key = "family", width = 21 }, { key = "config" } })
end

---@param arguments string[]
---@return integer status
function M.run(arguments)
  local values, words =
    options.parse(arguments, sources.OPTIONS, rows.OPTIONS, plot.OPTIONS, OPTIONS)
  for _, name in ipairs(values.sweep and { "budget", "records", "reuse" } or {}) do
    if values[name] then
      args.fail("--%s is not for --sweep, which times everything and records nothing", name)
    end
  end
  if values.budget and values.budget <= 0 then
    args.fail("--budget must be a positive number of seconds, got %s", values.budget)
  end
  values.timeout = values.timeout or 60
  outputs.check(values, words[1])
  if (words[1] and process.file(words[1]) or {}).is_stream then
    args.fail("%s is a pipe or a device, but tune must read its problems again: name a file",
      words[1])
  end
  local cases, notes = sources.load(words, values)
  local drawing <close> = plot.open(values, ("%s, tuned"):format(words[1]))
  if not values.sweep then
    local store = lt.records(values.records):path()
    notes[#notes + 1] = store and "recording in " .. store
      or "recording nothing, as there is no cache folder: set LUNATILE_CACHE, or give --records"
  end
  io.stderr:write(table.concat(notes, "\n"), "\n")

  local sink <close> = rows.open(sources.columns(cases, columns(values.sweep)), values)
  local _ <close> = setmetatable({}, { __close = bar.clear })

  local device, failures = "", 0
  local function add(case, row) -- A candidate's row, or a child's summary of a result.
    local cells = tables.merged(row, case, {
      problem = case.position, device = device, status = row.reused and "reused",
      time_us = row.median_s and row.median_s * 1e6,
      estimate_us = row.estimate_s and row.estimate_s * 1e6,
      config = row.config and data.encode(row.config),
    })
    sink:add(cells)
    drawing:add(cells, values.sweep and ("%s %s"):format(row.family, cells.config))
  end
  children.supervise(values, words, #cases, function(message)
    local case, stage, row = cases[message.position], message.stage, message.row
    bar.clear()
    if stage == "started" then
      device = message.device
    elseif stage == "tried" and values.sweep then
      add(case, row)
    elseif stage == "tried" and row and BAD[row.status] then
      io.stderr:write(("problem %d: %s %s: %s: %s\n"):format(case.position, row.family,
        data.encode(row.config), row.status, row.reason))
    elseif stage == "finished" or stage == "failed" then
      local result = message.result or { status = "failed", reason = message.reason }
      failures = failures + (result.status == "ok" and 0 or 1)
      if stage == "failed" or not values.sweep then
        add(case, result)
      end
    end
    if message.fraction then
      bar.draw((message.position - 1 + message.fraction) / #cases, ("%d of %d: %s %s, %s"):format(
        message.position, #cases, case.name, case.sizes, stage == "tried" and "trying" or stage))
    end
  end)
  return failures > 0 and 1 or 0
end

return M

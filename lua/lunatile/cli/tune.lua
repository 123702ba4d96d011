---`lunatile tune`: finds each problem's fastest right kernel, in child processes, and shows it.
local bar = require "lunatile.cli.tuning.bar"
local children = require "lunatile.cli.tuning.children"
local data = require "lunatile.tuning.records.data"
local fail = require("lunatile.cli.common.options").fail
local lt = require "lunatile"
local options = require "lunatile.cli.tuning.options"
local outputs = require "lunatile.cli.common.outputs"
local plot = require "lunatile.cli.common.plot"
local process = require "lunatile.process"
local rows = require "lunatile.cli.common.rows"
local sources = require "lunatile.cli.common.sources"

local M = {}

M.summary = "find and record the fastest kernel for each problem"

M.usage = [[
usage: lunatile tune PROBLEMS [OPTION]...
Checks and times each problem's candidates, and records the fastest right one for later plans.
One that faults or hangs is recorded too, and tuning goes on. Ctrl-C keeps what is finished.
The status is 1 if a problem has no right candidate.
]] .. options.USAGE

local BAD = { wrong = true, fault = true, failed = true }

---@param cases lunatile.Case[]
---@param sweep boolean?
---@return lunatile.Column[]
local function columns(cases, sweep)
  local function fitted(key) return sources.column(cases, key) end
  local list = {
    { key = "problem", format = "%d" }, fitted "name", fitted "types", fitted "sizes",
    { key = "status", width = 7 }, { key = "time_us", width = 10, format = "%.2f" },
    { key = "estimate_us", format = "%.2f", detail = not sweep },
    { key = "tflops", width = 9, format = "%.4g" }, { key = "family", width = 21 },
    { key = "config" }, { key = "flops", detail = true }, { key = "bytes", detail = true },
    { key = "device", detail = true }, { key = "reason" }, fitted "note",
  }
  if not sweep then
    table.insert(list, 9, { key = "tried", width = 7 })
    table.insert(list, 10, { key = "tuning_s", format = "%.1f" })
  end
  return list
end

---@param case lunatile.Case
---@param row table A candidate's row, or a child's summary of a result.
---@param device string
---@return table
local function cells(case, row, device)
  return {
    problem = case.position, name = case.name, types = case.types, sizes = case.sizes,
    status = row.reused and "reused" or row.status, time_us = row.median_s and row.median_s * 1e6,
    estimate_us = row.estimate_s and row.estimate_s * 1e6, tflops = row.tflops,
    tried = row.tried and ("%d of %d"):format(row.tried, row.candidates), tuning_s = row.tuning_s,
    family = row.family, config = row.config and data.encode(row.config), flops = row.flops,
    bytes = row.bytes, device = device, reason = row.reason, note = case.note,
  }
end

---@param arguments string[]
---@return integer status
function M.run(arguments)
  local values, words = options.parse(arguments)
  outputs.check(values, words[1])
  if (words[1] and process.file(words[1]) or {}).is_stream then
    fail("%s is a pipe or a device, but tune must read its problems again: name a file",
      words[1])
  end
  local cases, notes = sources.load(words, values)
  local drawing <close> = plot.open(values, ("%s, tuned"):format(words[1]))
  if not values.sweep then
    local store = lt.records(values.records):path()
    notes[#notes + 1] = store and "recording in " .. store
      or "recording nothing, as there is no cache folder: set LUNATILE_CACHE, or give --records"
  end
  rows.note(table.concat(notes, "\n"))

  local sink <close> = rows.open(columns(cases, values.sweep), values)
  local _ <close> = setmetatable({}, { __close = function() bar.clear() end })

  local device, failures = "", 0
  local function add(case, row)
    sink:add(cells(case, row, device))
    if row.status == "ok" and row.bytes then
      drawing:add {
        series = values.sweep and ("%s %s"):format(row.family, data.encode(row.config))
          or ("%s %s"):format(case.name, case.types),
        label = case.name .. " " .. case.sizes, flops = row.flops, bytes = row.bytes,
        seconds = row.median_s,
      }
    end
  end
  children.supervise(arguments, #cases, values.timeout, function(message)
    local case, stage, row = cases[message.position], message.stage, message.row
    bar.clear()
    if stage == "started" then
      device = message.device
    elseif stage == "tried" and values.sweep then
      add(case, row)
    elseif stage == "tried" and row and BAD[row.status] then
      rows.note(("problem %d: %s %s: %s: %s"):format(case.position, row.family,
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

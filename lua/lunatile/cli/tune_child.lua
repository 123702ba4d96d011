---The process in which `lunatile tune` runs candidates. It reports in lines on standard output.
local children = require "lunatile.cli.tuning.children"
local data = require "lunatile.tuning.records.data"
local process = require "lunatile.process"
local sources = require "lunatile.cli.common.sources"
local tables = require "lunatile.support.tables"
local tuning = require "lunatile.tuning"

local M = { usage = "usage: `lunatile tune` starts this by itself" }

---How many times the timeout each stage that runs candidates may take.
local TIMEOUTS = { trying = 1, racing = 10 }

---Whether the parent has gone.
local orphaned = false

---@param message table
local function send(message)
  if not orphaned
    and not (io.stdout:write(children.MARK, data.encode(message), "\n") and io.stdout:flush()) then
    orphaned = true
    error("interrupted!", 0)
  end
end

---A result without what only this process can use, and with how many candidates it tried.
---@param result lunatile.Tuned
---@return table
local function summary(result)
  local fields, tried, candidates = tables.merged(result), 0, 0
  for _, row in ipairs(result.rows) do
    candidates = candidates + (row.status == "refused" and 0 or 1)
    tried = tried + ((row.status == "refused" or row.status == "skipped") and 0 or 1)
  end
  fields.plan, fields.rows, fields.tried = nil, nil, ("%d of %d"):format(tried, candidates)
  return fields
end

---@param handover lunatile.Handover
local function work(handover)
  local values = handover.values
  local cases, device = sources.load(handover.words, values), sources.device(values)
  local mode = values.sweep and "sweep" or "tune"
  local settings = {
    family = values.family, budget = values.budget, records = values.records, reuse = values.reuse,
  }
  tuning.run(mode, {}, settings) -- Refuses a store that cannot be written.
  send { stage = "started", device = device:info().name }

  for position = handover.next, #cases do
    local known = position == handover.next and handover.known or {}
    local request = tables.merged(cases[position].request, { device = values.device or device })
    function settings.progress(event)
      process.alarm(math.min(values.timeout, 1 << 24) * (TIMEOUTS[event.stage] or 0))
      send { stage = event.stage, position = position, fraction = event.fraction, row = event.row,
        result = event.result and summary(event.result) }
    end
    local ok, why = pcall(tuning.run, mode, { request }, settings,
      function(row) return known[children.key(row)] end)
    process.alarm(0)
    if not ok then
      if orphaned or process.interrupted() then
        error(why, 0)
      end
      local fatal = not pcall(device.synchronize, device)
      send { stage = "failed", position = position, reason = tostring(why), fatal = fatal }
      if fatal then
        return
      end
    end
  end
end

---@param arguments string[] The handover's file.
function M.run(arguments)
  local file <close> = assert(io.open(arguments[1] or error(M.usage, 0), "rb"))
  local ok, why = pcall(work, assert(data.decode(file:read "a")))
  if not ok then
    local interrupted = process.interrupted()
    pcall(send, { stage = interrupted and "interrupted" or "refused",
      reason = interrupted and "interrupted!" or tostring(why) })
  end
  -- Closing the state would wait for the device, where a kernel may be running still.
  os.exit(ok)
end

return M

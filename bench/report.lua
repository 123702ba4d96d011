---Benchmark output: rows on standard output, everything else on standard error.
local M = { failures = 0 }

---@param format string
---@param ... any
function M.note(format, ...)
  io.stderr:write(format:format(...), "\n")
end

---@param name string
---@param seconds number
---@param peer string
---@param peer_seconds number
---@param result_error number? Nil where there is no result to check.
function M.row(name, seconds, peer, peer_seconds, result_error)
  io.stdout:write(("%s\t%.2f\t%s\t%.2f\t%.3f\t%s\n"):format(name, seconds * 1e6, peer,
    peer_seconds * 1e6, peer_seconds / seconds,
    result_error and ("%.1e"):format(result_error) or "-")):flush()
end

---Calls `action`. An error in it is reported and fails the run, but lets later cases go on.
---@param name string
---@param action function
---@param ... any
---@return any result Nil after an error.
function M.attempt(name, action, ...)
  local ok, result = pcall(action, ...)
  if ok then
    return result
  end
  M.failures = M.failures + 1
  M.note("%s: FAILED: %s", name, result)
end

---A config as the text that --config takes.
---@param config table
---@return string
function M.config(config)
  local fields = {}
  for key, value in pairs(config) do
    local text = type(value) == "table" and "{" .. table.concat(value, ",") .. "}"
      or type(value) == "string" and ("%q"):format(value) or tostring(value)
    fields[#fields + 1] = key .. "=" .. text
  end
  table.sort(fields)
  return table.concat(fields, ",")
end

---The family and config that a plan uses.
---@param plan lunatile.Plan
---@return string
function M.choice(plan)
  local info = plan:info()
  return ("%s{%s}"):format(info.family, M.config(info.config or {}))
end

---Notes one contender's measurement.
---@param result bench.Result
---@param work {flops: number?, bytes: number?} What one launch does.
function M.measurement(result, work)
  local parts = { ("%.2f us"):format(result.seconds * 1e6) }
  if work.flops then
    parts[#parts + 1] = ("%.1f TFLOP/s"):format(work.flops / result.seconds / 1e12)
  end
  if work.bytes then
    parts[#parts + 1] = ("%.2f TB/s"):format(work.bytes / result.seconds / 1e12)
  end
  parts[#parts + 1] = ("%s, spread %.1f%%"):format(result.method, result.spread * 100)
  parts[#parts + 1] = result.sensors
  if result.interleaved then
    parts[#parts + 1] = ("%.2f us interleaved"):format(result.interleaved * 1e6)
  end
  M.note("  %s: %s", result.contender.name, table.concat(parts, ", "))
end

return M

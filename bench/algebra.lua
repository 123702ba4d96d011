---Layout operations called from Lua, beside pycute.
---
---pycute is timed directly if `python3` can import it (it comes with the nvidia-cutlass package).
---Otherwise its times on a reference core are scaled by the cost of an empty Python call here.
local lt = require "lunatile"
local report = require "bench.report"
local shell = require "bench.shell"

local a, b = lt.layout "(6,2):(8,2)", lt.layout "(4,3):(3,1)"

---pycute's `reference` seconds are for a core on which an empty Python call takes this long.
local REFERENCE_CALL = 25e-9
local cases = {
  { name = "composition", reference = 12.5e-6, result = "((2,2),3):((24,2),8)" },
  { name = "logical_divide", reference = 22e-6, result = "(((2,2),3),1):(((24,2),8),0)" },
}

---Rounds of a millisecond or two, so that some go uninterrupted on a busy machine.
local ROUNDS, CALLS = 300, 3000

---The least time of a call over several rounds, garbage collection included.
---@param operation function
---@return number seconds
local function time_lua(operation)
  local least = math.huge
  for _ = 1, ROUNDS do
    local start = lt.now()
    for _ = 1, CALLS do
      operation(a, b)
    end
    least = math.min(least, (lt.now() - start) / CALLS)
  end
  return least
end

---The same for a Python statement.
---@param setup string
---@param statement string
---@return number seconds
local function time_python(setup, statement)
  return assert(tonumber(shell.output { "python3", "-c", [[
import sys, timeit
timer = timeit.Timer(sys.argv[2], sys.argv[1])
calls = max(timer.autorange()[0] // 100, 1)
print(min(timer.repeat(int(sys.argv[3]), calls)) / calls)]], setup, statement, tostring(ROUNDS) }))
end

---@return boolean
local function has_pycute()
  return shell.output { "python3", "-c",
    "import importlib.util; print(importlib.util.find_spec('pycute') is not None)" } == "True\n"
end

---@param request bench.Request
return function(request)
  local wanted = {}
  for _, name in ipairs(request.names) do
    assert(name == cases[1].name or name == cases[2].name, "there is no case called " .. name)
    wanted[name] = true
  end
  local scale = not has_pycute() and time_python("def f(): pass", "f()") / REFERENCE_CALL
  if scale then
    report.note("pycute is not installed: its reference times are scaled by %.2f", scale)
  end
  for _, case in ipairs(cases) do
    if wanted[case.name] or #request.names == 0 then
      local result = lt[case.name](a, b)
      assert(result == lt.layout(case.result), case.name .. " gives " .. tostring(result))
      local peer_seconds = scale and case.reference * scale or time_python(
        ("from pycute import Layout, %s as f; a, b = Layout((6,2),(8,2)), Layout((4,3),(3,1))")
          :format(case.name), "f(a, b)")
      report.row(case.name, time_lua(lt[case.name]), scale and "pycute (scaled)" or "pycute",
        peer_seconds, 0)
    end
  end
end

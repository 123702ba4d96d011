---From a changed script to a result, in a process that has run the script before. Each round
---gives a constant of the kernel a new value, so no cache has the cubin: neither ours nor NVRTC's.
local lt = require "lunatile"
local problems = require "bench.language.problems"
local report = require "bench.report"
local stopwatch = require "bench.stopwatch"
local timing = require "bench.timing"

local ROUNDS = 5

---The text of a constant in each example, which is scaled.
local CONSTANTS = { rmsnorm = "1e%-6", attention = "%-0%.5" }

---@param name string
---@return fun(text: string): string
local function edit_of(name)
  return function(text)
    local factor = 1 + math.random() / 4
    local changed, count = text:gsub(CONSTANTS[name], function(number)
      return ("%.9g"):format(tonumber(number) * factor)
    end)
    return count > 0 and changed or error(("examples/%s.lua has lost its constant"):format(name), 0)
  end
end

---@param dev lunatile.Device An offline one stops at the compiled plan.
---@param root string
---@param case bench.LanguageCase
return function(dev, root, case)
  local launches = dev:info().kind ~= "offline"
  local instance <close> = problems.instance(problems.of(case),
    problems.example(root, case.example), launches and dev or lt.device "cpu", 1)
  local totals, theirs, ours, our_error = {}, {}, {}, nil
  for round = 0, ROUNDS do -- The first loads the modules and NVRTC.
    local watch <close> = stopwatch()
    collectgarbage() -- What the last check left is no part of this round.
    local start = lt.now()
    local example = problems.example(root, case.example, edit_of(case.example))
    local plan = instance:plan(example.kernel, dev)
    if launches then
      plan(instance.arguments[1])
      dev:synchronize()
    end
    local seconds = lt.now() - start
    if round > 0 and watch.compilations > 0 then
      table.insert(totals, seconds)
      table.insert(theirs, watch.seconds)
      table.insert(ours, seconds - watch.seconds)
    end
    our_error = launches and round == ROUNDS and instance:checked(case.name, plan, example).error
  end
  assert(#totals > ROUNDS // 2, "the changed script was not compiled afresh")
  report.note("  %.1f ms to %s, of which %.1f ms are ours", timing.median(totals) * 1e3,
    launches and "a result" or "a compiled plan", timing.median(ours) * 1e3)
  report.row(case.name, timing.median(totals), "NVRTC and loading", timing.median(theirs),
    our_error or nil)
end

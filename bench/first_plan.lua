---The process in which the dynamic suite times planning. It is given the project's root, a case's
---number and perhaps an extent, and prints the seconds that its first and second plans take.
local root, number, extent = ...
package.path = root .. "/?.lua"
local lt = require "lunatile"
local cases = require "bench.dynamic_cases"

local dev = lt.device "cuda"
for _ = 1, 2 do
  local start = lt.now()
  cases.plan(cases[tonumber(number)], dev, tonumber(extent))
  print(lt.now() - start)
end

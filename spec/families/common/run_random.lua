---Checks every contraction family on seeded random problems; by default 1,008 for each.
---
---    tools/run spec/families/common/run_random.lua [device=cuda] [family=NAME] [seed=1]
---      [templates=24]
---        [cases=42] [shard=1] [shards=1] [seconds=N] [trace=FILE]
---
---A device such as sm_90a only compiles. `trace` names the running case, in case the process dies.
package.path = (arg[0]:match "^(.*)spec/families/common/[^/]*$" or "../../../")
  .. "?.lua;" .. package.path
local lt = require "lunatile"
local runs = require "spec.families.common.random_runs"

local options = {
  device = "cuda", family = false, trace = false, seed = 1, templates = 24, cases = 42, shard = 1,
  shards = 1, seconds = math.huge,
}
for _, word in ipairs(arg) do
  local key, value = word:match "^(%l+)=(.+)$"
  assert(options[key or ""] ~= nil, "unknown argument " .. word)
  options[key] = type(options[key]) ~= "number" and value
    or assert(tonumber(value), key .. " must be a number")
end

local dev = lt.device(options.device:find "^sm_" and { arch = options.device } or options.device)
local families = options.family and { options.family } or runs.families(dev)
local finish, failures = lt.now() + options.seconds, 0
function options.starting(label)
  local file <close> = options.trace and assert(io.open(options.trace, "w")) or nil
  options.latest = label
  if file then
    file:write(label, "\n")
  end
end

for i, family in ipairs(families) do
  local start = lt.now()
  options.deadline = start + (finish - start) / math.min(#families - i + 1, 2)
  local ok, tally = pcall(runs.run, dev, family, options)
  if not ok then
    error(("FAILED %s\n    %s"):format(options.latest, tally), 0)
  end
  for _, failure in ipairs(tally.failures) do
    print("FAILED " .. failure)
  end
  failures = failures + #tally.failures
  print(("%s: %d cases, %d failed, %d kernels compiled, %.1f s"):format(family, tally.cases,
    #tally.failures, tally.compiled, lt.now() - start))
  io.stdout:flush()
end
os.exit(failures == 0, true)

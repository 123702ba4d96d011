---The process that runs cases of bench/fused.tsv, with an empty cache. It is given the project's
---root, "full", "brief" or "first_call", and their names. For each it prints a line: the name, the
---seconds of the first call and of NVRTC within it, the seconds of a launch, the error and the
---bytes moved. It stops after a failure, which may have left the GPU unusable.
local root, mode = ...
package.path = root .. "/?.lua"
local lt = require "lunatile"
local new_owner = require "lunatile.tensor.owner"
local problems = require "bench.fused.problems"
local report = require "bench.report"
local stopwatch = require "bench.stopwatch"
local timing = require "bench.timing"

local ROTATED_BYTES, MOST_SETS = 256 << 20, 64
local ROUNDS = mode == "brief" and 11 or 25

local has_gpu = mode ~= "first_call" or pcall(lt.device, "cuda")
local dev = has_gpu and lt.device "cuda" or lt.device { arch = "sm_90a" }

local function append(list, more) return table.move(more, 1, #more, #list + 1, list) end

local function bytes_of(values)
  local bytes = 0
  for _, value in ipairs(values) do
    bytes = bytes + (type(value) == "number" and 0
      or value:layout():size() * lt.types[value:type()].bytes)
  end
  return bytes
end

---An offline device stops at the compiled plan.
---@param case bench.FusedCase
---@param arguments any[]?
local function first_call(case, arguments)
  collectgarbage()
  local watch <close> = stopwatch()
  local start, results = lt.now(), {}
  if arguments then
    results = { case.fn(table.unpack(arguments)) }
    dev:synchronize()
  else
    case.fn:plan(case:specs { device = dev })
  end
  return lt.now() - start, watch.seconds, results
end

---Checks and times the plan's launches, over sets of buffers that do not stay in L2.
---@param case bench.FusedCase
---@param arguments any[] Those of the first call.
---@param results lunatile.Tensor[]
local function launches(case, arguments, results)
  local plan, sets, checked = case.fn:plan(table.unpack(arguments)), {}, {}
  local owned <close> = new_owner()
  local bytes = bytes_of(arguments) + bytes_of(results)
  for i = 1, math.min(math.ceil(ROTATED_BYTES / bytes), MOST_SETS) do
    local set, outs = case:arguments(dev, i), {}
    for j, result in ipairs(results) do
      outs[j] = dev:tensor(result:type(), result:layout(), { zero = false })
    end
    append(append(owned, set), outs)
    sets[i], set.out = set, #outs > 1 and outs or outs[1]
    if i == 1 then
      for _, out in ipairs(outs) do
        out:fill(lt.types[out:type()].kind == "float" and 0 / 0 or -1)
      end
      checked = outs[1] and outs or case:written(set)
    end
  end
  plan(sets[1])
  local written = case:written(arguments)
  local before = written[1] and case:arguments(dev, 1) or sets[1]
  append(owned, before)
  local our_error = case:check(before, checked)

  bytes = bytes + bytes_of(written)
  local kernels = #plan:info().kernels
  local contender = { name = ("%s, %d kernel%s"):format(case.name, kernels,
    kernels == 1 and "" or "s"), launch = function(i) plan(sets[i]) end }
  local result = case.group == "product" and timing.sustained(dev, #sets, contender)
    or timing.briefly(dev, #sets, { contender }, ROUNDS)[1]
  report.measurement(result, { bytes = bytes })
  return result.seconds, our_error, bytes
end

local function run(case)
  local owned <close> = new_owner()
  local arguments = has_gpu and case:arguments(dev) or nil
  if arguments then
    dev:synchronize()
  end
  local seconds, theirs, results = first_call(case, arguments)
  append(append(owned, arguments or {}), results)
  report.note("%s: the first call took %.0f ms, of which %.0f are ours", case.name, seconds * 1e3,
    (seconds - theirs) * 1e3)
  if mode == "first_call" then
    print(case.name, seconds, theirs)
  else
    print(case.name, seconds, theirs, launches(case, arguments or {}, results))
  end
  io.stdout:flush()
end

if mode == "brief" then
  timing.shorten()
end
-- This loads NVRTC and our modules.
lt.fn(function(x) return lt.cos(x) end):plan(lt.spec("f32", lt.layout(4096)), { device = dev })
local all = problems.read(root)
for _, name in ipairs { select(3, ...) } do
  local ok, problem = pcall(run, all[name])
  if not ok then
    report.note("%s: %s", name, problem)
    os.exit(1)
  end
end

---Permutations, beside a kernel that copies the same bytes in order.
local lt = require "lunatile"
local cases = require "bench.cases"
local report = require "bench.report"
local stream_copy = require "bench.stream_copy"
local timing = require "bench.timing"
local workload = require "bench.workload"

local columns = {
  { "name", cases.text }, { "type", cases.text },
  { "shape", cases.list(cases.integer(1)) }, { "permutation", cases.list(cases.integer(0)) },
}

---The layouts of the source and the destination, both over the destination's coordinates.
local function describe(case)
  local source, modes, shape, used = lt.row_major(case.shape), {}, {}, {}
  for i, axis in ipairs(case.permutation) do
    if #case.permutation ~= #case.shape or axis >= #case.shape or used[axis] then
      error(("%s: the permutation must name each of %d axes once"):format(case.where,
        #case.shape), 0)
    end
    modes[i], shape[i], used[axis] = source:mode(axis), case.shape[axis + 1], true
  end
  return lt.make_layout(table.unpack(modes)), lt.row_major(shape)
end

local function run_case(dev, root, case)
  local source, destination = describe(case)
  report.note("%s: %s %s", case.name, case.type, source)
  local load <close> = workload.new(dev, case.type, { source }, destination)
  local first = load.sets[1]

  local ours = load:contender(lt.plan { "copy", first[1], out = first.out })
  local our_error = load:check(ours, workload.verify_copy)
  local peer = stream_copy(dev, root, case.type, load)
  load:check(peer, function(set)
    local in_order <close> = set[1]:view(destination)
    return workload.verify_copy { in_order, out = set.out }
  end)

  local results, finalists = timing.compare(dev, #load.sets, { ours }, { peer })
  report.measurement(finalists[1], { bytes = load.bytes })
  report.measurement(results[1], { bytes = load.bytes })
  report.row(case.name, results[1].seconds, "copy", finalists[1].seconds, our_error)
end

---@param request bench.Request
return function(request)
  local selected = cases.load(request, "copy", columns)
  local dev = workload.gpu()
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, request.root, case)
  end
end

---Tensor contractions, beside XLA.
local lt = require "lunatile"
local cases = require "bench.cases"
local peers = require "bench.peers"
local report = require "bench.report"
local timing = require "bench.timing"
local workload = require "bench.workload"

---@type bench.Reader
local function read_einsum(text)
  return text:match "^%a+,%a+%->%a+$", "like mk,nk->mn"
end

---@type bench.Reader
local function read_extent(text)
  local index, digits = text:match "^(%a)=(%d+)$"
  local extent = index and cases.integer(1)(digits)
  return extent and { index = index, extent = extent }, "like k=64"
end

local columns = {
  { "name", cases.text }, { "type", cases.one_of("bf16", "f16") },
  { "einsum", read_einsum }, { "extents", cases.list(read_extent) },
}

---The row-major layouts of a, b and out.
local function describe(case)
  local extents, layouts = {}, {}
  for _, item in ipairs(case.extents) do
    extents[item.index] = item.extent
  end
  for indices in case.einsum:gmatch "%a+" do
    local shape = {}
    for index in indices:gmatch "." do
      shape[#shape + 1] = extents[index]
        or error(("%s: index %s has no extent"):format(case.where, index), 0)
    end
    layouts[#layouts + 1] = lt.row_major(shape)
  end
  return table.unpack(layouts)
end

local function run_case(dev, case, peer_seconds, family)
  local a, b, out = describe(case)
  report.note("%s: %s %s", case.name, case.type, case.einsum)
  local load <close> = workload.new(dev, case.type, { a, b }, out)
  local first = load.sets[1]
  local plan =
    lt.plan { case.einsum, first[1], first[2], out = first.out, family = family, select = "model" }
  local ours = load:contender(plan)
  local our_error = load:check(ours, function(set) return workload.verify(case.einsum, set) end)

  local result = timing.sustained(dev, #load.sets, ours)
  report.measurement(result, { flops = plan:info().flops, bytes = load.bytes })
  report.row(case.name, result.seconds, "XLA", peer_seconds, our_error)
end

---@param request bench.Request
return function(request)
  local selected = cases.load(request, "contract", columns)
  for _, case in ipairs(selected) do
    describe(case) -- A bad line is refused here, by its number, rather than by Python.
  end
  local dev = workload.gpu()
  local peer_seconds = peers.python(request, "xla", selected)
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, case, peer_seconds[case.name], request.family)
  end
end

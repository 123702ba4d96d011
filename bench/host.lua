---Operations on whole tensors on the CPU, beside NumPy. Both use one thread, and allocate results.
local lt = require "lunatile"
local cases = require "bench.cases"
local report = require "bench.report"
local shell = require "bench.shell"

local RUNS, SAMPLES, TOLERANCE = 7, 64, 1e-4

local columns = {
  { "name", cases.text }, { "group", cases.text }, { "type", cases.text },
  { "shape", cases.list(cases.integer(1)) }, { "ours", cases.text }, { "numpy", cases.text },
}

---@param result lunatile.Tensor
---@param expected string[] Along the diagonal, as host.py prints them.
---@return number error The largest, relative.
local function compare(result, expected)
  local worst = 0
  for i = 1, SAMPLES do
    local at, wanted = result:shape(), assert(tonumber(expected[i]))
    for mode, size in ipairs(at) do
      at[mode] = (size - 1) * i // SAMPLES
    end
    local gap = math.abs(result:get(table.unpack(at)) - wanted) / math.max(math.abs(wanted), 1)
    assert(gap <= TOLERANCE, "the result is not NumPy's")
    worst = math.max(worst, gap)
  end
  return worst
end

---@param request bench.Request
---@param case table
---@param paths string[] For the two operands.
local function run(request, case, paths)
  local printed, cpu = {}, lt.device "cpu"
  for word in shell.output { "python3", request.root .. "/bench/host.py", case.line, paths[1],
    paths[2], tostring(RUNS), tostring(SAMPLES) }:gmatch "%S+" do
    printed[#printed + 1] = word
  end
  local peer_seconds = assert(tonumber(table.remove(printed, 1)))
  local a <close> = cpu:load_npy(paths[1])
  local b <close> = cpu:load_npy(paths[2])
  local compute = assert(load("return " .. case.ours, case.where, "t", { lt = lt, cpu = cpu,
    a = a, b = b, path = paths[1], values = case.ours:find "values" and a:to_table() }))

  local fastest, result_error = math.huge, 0
  for _ = 1, RUNS do
    local start = lt.now()
    local result <close> = compute()
    fastest = math.min(fastest, lt.now() - start)
    result_error = compare(result, printed)
  end
  report.row(case.name, fastest, "NumPy", peer_seconds, result_error)
end

---@param request bench.Request
return function(request)
  local selected = cases.load(request, "host", columns)
  local paths <close> = setmetatable({ os.tmpname(), os.tmpname() }, {
    __close = function(self)
      os.remove(self[1])
      os.remove(self[2])
    end,
  })
  for _, case in ipairs(selected) do
    report.attempt(case.name, run, request, case, paths)
  end
end

---From spawning a process to its first GEMM result, beside a process that only creates the CUDA
---context. This process leaves the GPU alone, so that it keeps nothing warm for them.
local lt = require "lunatile"
local cases = require "bench.cases"
local report = require "bench.report"
local shell = require "bench.shell"
local timing = require "bench.timing"

local RUNS = 5
local PHASES = { "process", "device", "randn", "plan", "launch and read" }

local all = { { name = "startup_cold" }, { name = "startup_warm", cached = true } }

---Times a program up to its first line. The monotonic clock is the same in every process.
---@param words string[]
---@return {start: number, seconds: number, numbers: number[]}
local function spawn(words)
  local command = "exec " .. shell.command(words)
  local start = lt.now()
  local pipe = assert(io.popen(command))
  local line = pipe:read "L"
  local run = { start = start, seconds = lt.now() - start, numbers = {} }
  for word in ((line or "") .. pipe:read "a"):gmatch "%S+" do
    table.insert(run.numbers, tonumber(word) or 0 / 0)
  end
  if not pipe:close() or not line then
    error(table.concat(words, " ") .. " failed", 0)
  end
  return run
end

local function median_of(runs, measure)
  local samples = {}
  for i, run in ipairs(runs) do
    samples[i] = measure(run)
  end
  return timing.median(samples)
end

local function seconds_of(run)
  return run.seconds
end

local function note_phases(case, runs)
  local parts = {}
  for i, phase in ipairs(PHASES) do
    parts[i] = ("%s %.0f ms"):format(phase, 1e3 * median_of(runs, function(run)
      return run.numbers[i + 1] - (i == 1 and run.start or run.numbers[i])
    end))
  end
  local seconds, spread = median_of(runs, seconds_of)
  report.note("%s: %.3f s, spread %.1f%%: %s", case.name, seconds, spread * 100,
    table.concat(parts, ", "))
end

---@param request bench.Request
return function(request)
  local selected = cases.select(all, request.names)
  local folder = shell.output { "mktemp", "-d" }:gsub("\n$", "")
  local _ <close> = setmetatable({}, {
    __close = function() shell.output { "rm", "-rf", folder } end,
  })
  local function first_result(cache, option)
    return spawn { "env", ("LUNATILE_CACHE=%s/%s"):format(folder, cache),
                   request.build .. "/lunatile", request.root .. "/bench/first_result.lua", option }
  end

  -- This run checks the result, fills the warm cache, and brings the libraries in from disk.
  local checked = first_result("warm", "check")
  local element, our_error = checked.numbers[1], checked.numbers[#checked.numbers]
  report.note("first run, not counted: %.3f s", checked.seconds)

  local contexts, runs = {}, {}
  for round = 1, RUNS do
    contexts[round] = spawn { "env", request.build .. "/bench/bare_context" }
    for i, case in ipairs(selected) do
      local run = first_result(case.cached and "warm" or "cold" .. round)
      if run.numbers[1] ~= element then
        error(("%s gave %s, the checked run %s"):format(case.name, run.numbers[1], element), 0)
      end
      runs[i] = runs[i] or {}
      runs[i][round] = run
    end
  end

  local peer_seconds = median_of(contexts, seconds_of)
  for i, case in ipairs(selected) do
    note_phases(case, runs[i])
    report.row(case.name, median_of(runs[i], seconds_of), "CUDA context", peer_seconds, our_error)
  end
end

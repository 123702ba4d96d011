---From spawning a process to its first GEMM result, beside a process that only creates the CUDA
---context; and the command's own start-up, beside lua5.4's, which needs no GPU. This process leaves
---the GPU alone, so that it keeps nothing warm for them.
local lt = require "lunatile"
local cases = require "bench.cases"
local report = require "bench.report"
local shell = require "bench.shell"
local timing = require "bench.timing"

local RUNS = 5
local PHASES = { "process", "device", "randn", "plan", "launch and read" }

local COMMAND_ROUNDS, COMMAND_RUNS = 15, 20
local ALGEBRA = 'assert(require "lunatile".row_major{128, 64}:zipped_divide{16, 8}(1, 1) == 1088)'

local all = {
  { name = "command_empty", group = "command", words = { "-e", "x=1" } },
  { name = "command_algebra", group = "command", words = { "-e", ALGEBRA } },
  { name = "command_prompt", group = "command", words = { "-i" } },
  { name = "startup_cold", group = "gpu" },
  { name = "startup_warm", group = "gpu", cached = true },
}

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

---The seconds that a program takes from start to exit. One shell runs it many times, so that the
---shell's own start-up hardly counts.
---@param words string[]
---@return number
local function time_to_exit(words)
  local command = (shell.command(words) .. " && "):rep(COMMAND_RUNS)
  local start = lt.now()
  if not os.execute("exec </dev/null >/dev/null; " .. command .. ":") then
    error(table.concat(words, " ") .. " failed", 0)
  end
  return (lt.now() - start) / COMMAND_RUNS
end

local function time_command(case, request)
  local bundled = request.root .. "/bundled/bin/lua5.4"
  local file <close> = io.open(bundled)
  local ours, theirs = {}, {}
  for round = 1, COMMAND_ROUNDS do
    ours[round] = time_to_exit { request.build .. "/lunatile", table.unpack(case.words) }
    theirs[round] = time_to_exit { file and bundled or "lua5.4", "-e", "x=1" }
  end
  report.row(case.name, timing.median(ours), "lua5.4", (timing.median(theirs)))
end

local function time_first_results(selected, request)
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

---@param request bench.Request
return function(request)
  local on_gpu = {}
  for _, case in ipairs(cases.select(all, request.names)) do
    if case.words then
      time_command(case, request)
    else
      on_gpu[#on_gpu + 1] = case
    end
  end
  if #on_gpu > 0 then
    time_first_results(on_gpu, request)
  end
end

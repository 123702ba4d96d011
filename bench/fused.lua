---Functions of whole tensors: their speed beside PyTorch and torch.compile, and what it costs to
---call, compile and plan them.
local lt = require "lunatile"
local cases = require "bench.cases"
local launches = require "bench.launches"
local peers = require "bench.peers"
local problems = require "bench.fused.problems"
local report = require "bench.report"
local shell = require "bench.shell"
local timing = require "bench.timing"
local workload = require "bench.workload"

local BYTES_PER_SECOND = 3e12

---The groups that run when none is named.
local USUAL = { "memory", "product", "first_call", "call" }

---Starts a script of bench/fused/ with an empty cache, which is removed afterwards.
---@param request bench.Request
---@param script string
---@param ... string
---@return file* output
local function start(request, script, ...)
  return assert(io.popen(shell.command { "sh", "-c",
    [[cache=$(mktemp -d) && LUNATILE_CACHE=$cache "$@"; rm -rf "$cache"]], "sh",
    request.build .. "/lunatile", ("%s/bench/fused/%s.lua"):format(request.root, script), ... }))
end

---@param line string?
---@return number ...
local function numbers_in(line)
  local numbers = {}
  for field in (line or error("its process failed", 0)):gmatch "[^\t]+" do
    numbers[#numbers + 1] = tonumber(field)
  end
  return table.unpack(numbers)
end

---Runs cases in a process, and in another after each that fails.
---@param request bench.Request
---@param mode string
---@param list bench.FusedCase[]
---@param receive fun(case: bench.FusedCase, ...: number)
local function run_cases(request, mode, list, receive)
  local output
  for i, case in ipairs(list) do
    if not output then
      local names = {}
      for j = i, #list do
        names[#names + 1] = list[j].name
      end
      output = start(request, "timed", request.root, mode, table.unpack(names))
    end
    local line = output:read "l"
    report.attempt(case.name, function() receive(case, numbers_in(line)) end)
    if not line or i == #list then
      output:close()
      output = nil
    end
  end
end

---@param case bench.FusedCase
---@param torch table<string, number>? Without it, the table's figures serve.
---@param bytes number
---@return string name
---@return number seconds
local function peer_of(case, torch, bytes)
  if case.group == "untuned" then
    return "floor", case.floor or bytes / BYTES_PER_SECOND
  end
  local eager, compiled, source = case.eager, case.compiled, " (table)"
  if torch and torch[case.name .. " eager"] and torch[case.name .. " compiled"] then
    eager, compiled, source = torch[case.name .. " eager"], torch[case.name .. " compiled"], ""
  elseif torch then
    report.attempt(case.name, error, "PyTorch has no time, so the table's serves", 0)
  end
  return (eager < compiled and "PyTorch" or "torch.compile") .. source, math.min(eager, compiled)
end

local function summarise(group, ratios, count)
  local logarithms, worst = 0, ratios[1]
  for _, one in ipairs(ratios) do
    logarithms, worst = logarithms + math.log(one.ratio), one.ratio < worst.ratio and one or worst
  end
  report.note("%s, %d of %d cases: geometric mean %.3f, worst %.3f (%s)", group, #ratios, count,
    math.exp(logarithms / #ratios), worst.ratio, worst.name)
end

---Times the chosen cases, and reports on the first calls of all that have peers if that is wanted.
local function run_table(request, all, chosen)
  local timed, with_peers, others, counts, ratios = {}, {}, {}, {}, {}
  for _, case in ipairs(all) do
    local has_peers = case.group ~= "untuned"
    if chosen[case.name] then
      timed[#timed + 1], with_peers[#with_peers + 1] = case, has_peers and case or nil
      counts[case.group], ratios[case.group] = (counts[case.group] or 0) + 1, {}
    elseif chosen.first_call and has_peers then
      others[#others + 1] = case
    end
  end
  if timed[1] then
    workload.gpu()
  end
  local torch = with_peers[1] and not request.brief
    and (report.attempt("PyTorch", peers.python, request, "fused", with_peers) or {}) or nil

  local firsts, in_nvrtc, in_torch = {}, {}, {}
  local function receive(case, first, theirs, seconds, our_error, bytes)
    if case.group ~= "untuned" then
      firsts[#firsts + 1], in_nvrtc[#in_nvrtc + 1] = first, theirs
      in_torch[#in_torch + 1] = torch and torch[case.name .. " first_call"]
    end
    if seconds then
      local peer, peer_seconds = peer_of(case, torch, bytes)
      report.row(case.name, seconds, peer, peer_seconds, our_error)
      table.insert(ratios[case.group], { name = case.name, ratio = peer_seconds / seconds })
    end
  end
  run_cases(request, request.brief and "brief" or "full", timed, receive)
  run_cases(request, "first_call", others, receive)

  if chosen.first_call and firsts[1] then
    local has_torch = #in_torch == #firsts
    report.note("first_call, %d cases: median %.0f ms, longest %.0f ms", #firsts,
      timing.median(firsts) * 1e3, math.max(table.unpack(firsts)) * 1e3)
    report.row("first_call", timing.median(firsts),
      has_torch and "torch.compile" or "NVRTC and loading",
      (timing.median(has_torch and in_torch or in_nvrtc)))
  end
  for _, group in ipairs { "untuned", "product", "memory" } do
    if ratios[group] and ratios[group][1] then
      summarise(group, ratios[group], counts[group])
    end
  end
end

---A call finds its plan, checks what the function captures, and allocates its result.
local function run_call()
  local dev, operand = workload.gpu(), { type = "bf16", shape = { 128, 64 } }
  local case = problems.new { definition = "swiglu", operands = { operand, operand } }
  local fn, g, u = case.fn, table.unpack(case:arguments(dev))
  local our_error = case:check({ g, u }, { fn(g, u) })
  local function closed(count)
    for _ = 1, count do
      local _ <close> = fn(g, u)
    end
  end
  local function collected(count)
    for _ = 1, count do
      fn(g, u)
    end
  end
  local bare = { name = "cuLaunchKernelEx", count = launches.BATCH,
    batch = launches.bare().load("three_pointers", dev:current_stream():handle()) }
  local loops = { { name = "call", batch = closed, count = launches.BATCH },
    { name = "call_collected", batch = collected, count = launches.BATCH }, bare }
  launches.time(dev, loops)
  for i = 1, 2 do
    report.note("  %s: ours costs %.2f times the peer's", loops[i].name,
      loops[i].median / bare.median)
    report.row(loops[i].name, loops[i].median, bare.name, bare.median, our_error)
  end
end

---@param request bench.Request
local function run_sizes(request)
  for _, definition in ipairs { "swiglu", "softmax", "layernorm_by_width" } do
    local kinds, outputs = { "rows", "width", "both" }, {}
    for i, varied in ipairs(kinds) do
      outputs[i] = start(request, "sizes", request.root, definition, varied)
    end
    for i, varied in ipairs(kinds) do
      local name, output <close> = ("sizes_%s_%s"):format(definition, varied), outputs[i]
      report.attempt(name, function()
        io.stdout:write(("%s\t%d compilations\t%.2f s\n"):format(name, numbers_in(output:read "l")))
          :flush()
      end)
    end
  end
end

---@param request bench.Request
local function run_planning(request)
  for _, form in ipairs { "chain", "reductions", "wide" } do
    for _, count in ipairs { 100, 1000, 10000 } do
      local name = ("planning_%s_%d"):format(form, count)
      report.attempt(name, function()
        local output <close> = start(request, "planning", form, tostring(count))
        local seconds, bytes = numbers_in(output:read "l")
        io.stdout:write(("%s\t%.3f s\t%.1f MiB\n"):format(name, seconds, bytes / 2 ^ 20)):flush()
      end)
    end
  end
end

---@param request bench.Request
return function(request)
  local all, chosen = problems.read(request.root), {}
  local known = table.move(all, 1, #all, 5,
    { { name = "first_call" }, { name = "call" }, { name = "sizes" }, { name = "planning" } })
  for _, case in ipairs(cases.select(known, request.names[1] and request.names or USUAL)) do
    chosen[case.name] = true
  end
  local began = lt.now()
  report.attempt("fused", run_table, request, all, chosen)
  for _, part in ipairs { { "call", run_call }, { "sizes", run_sizes },
    { "planning", run_planning } } do
    if chosen[part[1]] then
      report.attempt(part[1], part[2], request)
    end
  end
  report.note("The run took %.0f s", lt.now() - began)
end

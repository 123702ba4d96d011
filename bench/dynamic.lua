---Dynamic plans beside static ones: the time to make them with a warm cache, and that of each piece
---at its bound and at a ragged extent inside it.
local all = require "bench.dynamic_cases"
local cases = require "bench.cases"
local report = require "bench.report"
local shell = require "bench.shell"
local timing = require "bench.timing"
local workload = require "bench.workload"

local PROCESSES, ROUNDS, BRIEF_ROUNDS = 5, 41, 11
local ROTATED_BYTES, MOST_SETS = 256 << 20, 64

---@return number first The median seconds of a new process's first plan,
---@return number second and of the same plan made again.
local function time_to_make(request, number, extent)
  local firsts, seconds = {}, {}
  for i = 1, request.brief and 3 or PROCESSES do
    local first, second = shell.output { request.build .. "/lunatile",
      request.root .. "/bench/first_plan.lua", request.root, tostring(number),
      extent and tostring(extent) }:match "(%S+)%s+(%S+)"
    firsts[i], seconds[i] = tonumber(first), tonumber(second)
  end
  return timing.median(firsts), (timing.median(seconds))
end

---@return number ratio The static plan's time over the dynamic plan's.
local function compare_at(dev, case, dynamic, extent, rounds)
  local a, b, out = table.unpack(all.layouts(case, extent))
  local load <close> = workload.new(dev, "bf16", { a, b }, out,
    math.min(ROTATED_BYTES, MOST_SETS * 2 * (a:size() + b:size() + out:size())))
  local ours, static = load:contender(dynamic), load:contender(all.plan(case, dev, extent))
  local our_error = load:check(ours, function() return load:check_peer(ours, case.einsum) end)
  local results = timing.briefly(dev, #load.sets, { ours, static }, rounds)
  report.row(("%s_at_%d"):format(case.name, extent), results[1].seconds, "static",
    results[2].seconds, our_error)
  return results[2].seconds / results[1].seconds
end

local function summary(ratios)
  local logarithms = 0
  for _, ratio in ipairs(ratios) do
    logarithms = logarithms + math.log(ratio)
  end
  return ("geometric mean %.3f, worst %.3f"):format(math.exp(logarithms / #ratios),
    math.min(1 / 0, table.unpack(ratios)))
end

local function run_case(dev, case, number, request)
  local dynamic = all.plan(case, dev)
  local info, rounds = dynamic:info(), request.brief and BRIEF_ROUNDS or ROUNDS
  local at_bounds, inside, below, padded = {}, {}, 0, 0
  for _, piece in ipairs(info.pieces) do
    local bound = piece.up_to[case.index]
    padded = padded + (piece.padded and 1 or 0)
    if bound > below then -- A piece for aligned extents comes before the one for the others.
      local ragged = (below + bound) // 2 | 1
      inside[#inside + 1] = ragged < bound and compare_at(dev, case, dynamic, ragged, rounds) or nil
      at_bounds[#at_bounds + 1], below = compare_at(dev, case, dynamic, bound, rounds), bound
    end
  end
  local first, second = time_to_make(request, number)
  local static_first, static_second = time_to_make(request, number, case.most)
  report.row(case.name .. "_first_plan", first, "static", static_first)
  report.row(case.name .. "_second_plan", second, "static", static_second)
  report.note("%s: %d pieces, %d padded, %d kernels; at the bounds: %s; inside: %s", case.name,
    #info.pieces, padded, #info.kernels, summary(at_bounds), summary(inside))
end

---@param request bench.Request
return function(request)
  local selected, numbers = cases.select(all, request.names), {}
  for number, case in ipairs(all) do
    numbers[case] = number
  end
  local dev = workload.gpu()
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, case, numbers[case], request)
  end
end

---What a launch costs the host: a plan called from a Lua loop, beside a C loop of bare driver
---calls on the same stream.
local lt = require "lunatile"
local cases = require "bench.cases"
local peers = require "bench.peers"
local report = require "bench.report"
local timing = require "bench.timing"
local workload = require "bench.workload"

local EINSUM = "mk,nk->mn"
-- The driver queues about a thousand launches, and then makes the host wait for the GPU.
local BATCH = 200
local WARM_UP_ROUNDS, ROUNDS = 50, 301

local all = {
  { name = "launch", kernel = "three_pointers" },
  -- A GEMM passes four tensor maps of 128 bytes by value, which the driver must copy.
  { name = "launch_600_bytes", kernel = "many_bytes" },
}

---@param request bench.Request
return function(request)
  local selected = cases.select(all, request.names)
  local dev = workload.gpu()
  local bare = peers.module("bare_launch", "the CUDA driver's headers and stub library")

  local operand = lt.row_major { 128, 64 }
  local load <close> = workload.new(dev, "bf16", { operand, operand }, lt.row_major { 128, 128 }, 1)
  local a, w, d = load.sets[1][1], load.sets[1][2], load.sets[1].out
  local plan = lt.plan { EINSUM, a, w, out = d, family = "hopper_gemm" }
  local contender = load:contender(plan)
  local our_error = load:check(contender, function(set) return workload.verify(EINSUM, set) end)

  local ours = {
    name = contender.name,
    batch = function()
      for _ = 1, BATCH do
        plan { a, w, out = d }
      end
    end,
  }
  local stream, loops = dev:current_stream():handle(), { ours }
  for i, case in ipairs(selected) do
    local launch = bare.load(case.kernel, stream)
    loops[i + 1] = { name = "cuLaunchKernelEx " .. case.kernel,
                     batch = function() launch(BATCH) end }
  end

  for round = 1 - WARM_UP_ROUNDS, ROUNDS do
    for turn = 1, #loops do
      local loop = loops[(round + turn) % #loops + 1]
      dev:synchronize()
      local start = lt.now()
      loop.batch()
      local seconds = (lt.now() - start) / BATCH
      if round >= 1 then
        loop[round] = seconds
      end
    end
  end
  dev:synchronize()

  for _, loop in ipairs(loops) do
    loop.median, loop.spread = timing.median(loop)
    report.note("  %s: %.2f us, spread %.1f%%", loop.name, loop.median * 1e6, loop.spread * 100)
  end
  for i, case in ipairs(selected) do
    report.note("  %s: ours costs %.2f times the peer's", case.name,
      ours.median / loops[i + 1].median)
    report.row(case.name, ours.median, "cuLaunchKernelEx", loops[i + 1].median, our_error)
  end
end

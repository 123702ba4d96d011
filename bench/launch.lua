---What a launch costs the host: a plan, lt.matmul or a Lua kernel called from a Lua loop, beside a
---C loop of bare driver calls on the same stream.
local lt = require "lunatile"
local cases = require "bench.cases"
local copy_to_host = require("lunatile.operations.reference").copy_to_host
local core = require "lunatile.core"
local launches = require "bench.launches"
local report = require "bench.report"
local workload = require "bench.workload"

local EINSUM = "mk,nk->mn"
local BATCH = launches.BATCH

local all = {
  { name = "launch", ours = "plan", kernel = "three_pointers" },
  -- A GEMM passes four tensor maps of 128 bytes by value, which the driver must copy.
  { name = "launch_600_bytes", ours = "plan", kernel = "many_bytes" },
  -- These find their plan on each call, and the second also makes and frees its result.
  { name = "matmul", ours = "matmul", kernel = "three_pointers" },
  { name = "matmul_new_result", ours = "matmul_new_result", kernel = "three_pointers" },
  -- A Lua kernel's call finds its plan too, and checks what the function captures.
  { name = "kernel", ours = "kernel", kernel = "three_pointers" },
  { name = "kernel_plan", ours = "kernel_plan", kernel = "three_pointers" },
  -- The same GEMM in a plan of 4,096 slots, given at each launch or with the others bound.
  { name = "slots_4096", ours = "slots_4096", kernel = "three_pointers", batch = 4 },
  { name = "slots_4096_bound", ours = "slots_4096_bound", kernel = "three_pointers" },
}

---The plan with more tensor slots, of which every second one is written, and tensors for them.
---@param plan lunatile.Plan
---@param count integer Of the slots in all.
---@return lunatile.Plan
---@return table<string, lunatile.Tensor>
local function widen(plan, count)
  local slots, tensors, layout = plan:slots(), {}, lt.layout(64)
  local pool = plan:device():tensor("f32", lt.layout(64 * count))
  for i = #slots + 1, count do
    local access = i % 2 == 0 and "write" or "read"
    slots[i] = { name = "t" .. i, type = "f32", layout = layout, access = access }
    tensors["t" .. i] = pool:view(layout, 64 * (i * 1543 % count)) -- In no order of address.
  end
  return core.sequence(plan:device(), slots, {}, { { plan } }), tensors
end

local TILE = { 32, 64 }

local add = lt.kernel(function(x, y, out)
  local at = { lt.block_coordinates(lt.ceil_div(out:shape(), TILE)) }
  lt.copy(out:local_tile(TILE, at), x:local_tile(TILE, at) + y:local_tile(TILE, at))
end, { name = "add" })

---@param request bench.Request
return function(request)
  local selected = cases.select(all, request.names)
  local dev = workload.gpu()
  local bare = launches.bare()

  local operand = lt.row_major { 128, 64 }
  local load <close> = workload.new(dev, "bf16", { operand, operand }, lt.row_major { 128, 128 }, 1)
  local a, w, d = load.sets[1][1], load.sets[1][2], load.sets[1].out
  local plan = lt.plan { EINSUM, a, w, out = d, family = "hopper_gemm" }
  local contender = load:contender(plan)
  local our_error = load:check(contender, function(set) return workload.verify(EINSUM, set) end)

  local transposed <close> = w:view(lt.layout { 64, 128 })
  load:check({ name = "lt.matmul", launch = function() lt.matmul(a, transposed, { out = d }) end },
    function(set) return workload.verify(EINSUM, set) end)

  local wide, all_given = widen(plan, 4096)
  local bound = wide:bind(all_given)
  all_given.a, all_given.b, all_given.out = a, w, d

  local sum <close> = dev:tensor("bf16", operand)
  local add_plan = add:plan(a, w, sum)
  local expected <close> = lt.device "cpu":tensor("bf16", operand)
  add(a, w, sum)
  add(copy_to_host(a), copy_to_host(w), expected)
  assert(sum:bytes() == expected:bytes(), "the Lua kernel disagrees with the CPU")

  local batches = {}
  function batches.kernel()
    for _ = 1, BATCH do
      add(a, w, sum)
    end
  end
  function batches.kernel_plan()
    for _ = 1, BATCH do
      add_plan { a, w, sum }
    end
  end
  function batches.slots_4096(count)
    for _ = 1, count do
      wide(all_given)
    end
  end
  function batches.slots_4096_bound()
    for _ = 1, BATCH do
      bound { a, w, out = d }
    end
  end
  function batches.plan()
    for _ = 1, BATCH do
      plan { a, w, out = d }
    end
  end
  function batches.matmul()
    for _ = 1, BATCH do
      lt.matmul(a, transposed, { out = d })
    end
  end
  function batches.matmul_new_result()
    for _ = 1, BATCH do
      local _ <close> = lt.matmul(a, transposed)
    end
  end

  local stream, loops, named = dev:current_stream():handle(), {}, {}
  local function enter(key, name, batch, count)
    if not named[key] then
      named[key] = { name = name, batch = batch, count = count or BATCH }
      loops[#loops + 1] = named[key]
    end
  end
  for _, case in ipairs(selected) do
    local launch = bare.load(case.kernel, stream)
    enter(case.ours, case.ours == "plan" and contender.name or case.ours, batches[case.ours],
      case.batch)
    enter(case.kernel, "cuLaunchKernelEx " .. case.kernel, function() launch(BATCH) end)
  end

  launches.time(dev, loops)
  for _, case in ipairs(selected) do
    local ours, peer = named[case.ours].median, named[case.kernel].median
    report.note("  %s: ours costs %.2f times the peer's", case.name, ours / peer)
    report.row(case.name, ours, "cuLaunchKernelEx", peer, our_error)
  end
end

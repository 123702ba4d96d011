---Forward convolutions, beside cuDNN. Ours copies the images into a zero-padded tensor, and
---contracts the filters with a view in which the patches overlap.
local lt = require "lunatile"
local cases = require "bench.cases"
local peers = require "bench.peers"
local report = require "bench.report"
local timing = require "bench.timing"
local workload = require "bench.workload"

local EINSUM = "npqrsc,krsc->npqk"

local extent = cases.integer(1)
local columns = {
  { "name", cases.text }, { "type", cases.one_of("bf16", "f16") },
  { "n", extent }, { "h", extent }, { "w", extent }, { "c", extent },
  { "k", extent }, { "r", extent }, { "s", extent }, { "stride", extent },
  { "pad", cases.integer(0) },
}

local function run_case(dev, case, peer_seconds)
  local n, c, stride, pad = case.n, case.c, case.stride, case.pad
  local height, width = case.h + 2 * pad, case.w + 2 * pad
  local p, q = (height - case.r) // stride + 1, (width - case.s) // stride + 1
  local row, image = width * c, height * width * c

  local padded <close> = dev:tensor(case.type, lt.row_major { n, height, width, c })
  local interior <close> =
    padded:view(lt.layout({ n, case.h, case.w, c }, { image, row, c, 1 }), pad * row + pad * c)
  local patches <close> = padded:view(lt.layout({ n, p, q, case.r, case.s, c },
    { image, stride * row, stride * c, row, c, 1 }))
  report.note("%s: %s patches %s", case.name, case.type, patches:layout())

  local load <close> = workload.new(dev, case.type,
    { lt.row_major { n, case.h, case.w, c }, lt.row_major { case.k, case.r, case.s, c } },
    lt.row_major { n, p, q, case.k })
  local first = load.sets[1]
  local copy = lt.plan { "copy", first[1], out = interior }
  local contract = lt.plan { EINSUM, patches, first[2], out = first.out }
  local ours = {
    name = report.choice(copy) .. " then " .. report.choice(contract),
    launch = function(i)
      local set = load.sets[i]
      copy { set[1], out = interior }
      contract { patches, set[2], out = set.out }
    end,
  }
  local our_error = load:check(ours, function(set)
    workload.verify_copy { set[1], out = interior }
    return workload.verify(EINSUM, { patches, set[2], out = set.out })
  end)

  local result = timing.sustained(dev, #load.sets, ours)
  report.measurement(result, { flops = contract:info().flops, bytes = load.bytes })
  report.row(case.name, result.seconds, "cuDNN", peer_seconds, our_error)
end

---@param request bench.Request
return function(request)
  local selected = cases.load(request, "conv", columns)
  local dev = workload.gpu()
  local peer_seconds = peers.python(request, "cudnn", selected)
  for _, case in ipairs(selected) do
    report.attempt(case.name, run_case, dev, case, peer_seconds[case.name])
  end
end

---Usage: tools/run bench/dynamic_kinds.lua
---Times dynamic plans of other types and kinds than the dynamic suite's, beside static plans. A row
---has the case, the extent, both times in microseconds, and the static plan's over the dynamic's.
local lt = require "lunatile"

local dev = lt.device "cuda"

local function spec(type, ...) return lt.spec(type, lt.row_major { ... }) end

local function linear(type, out_type)
  return function(m)
    return { "mk,nk->mn", spec(type, m, 3072), spec(type, 1280, 3072),
      out = spec(out_type or type, m, 1280) }
  end
end

local cases = {
  { "f32", linear "f32" }, { "f64", linear "f64" }, { "e4m3", linear("e4m3", "bf16") },
  { "i8", linear("i8", "i32") },
  { "f16_k", function(k)
    return { "km,kn->mn", spec("f16", k, 1024), spec("f16", k, 2048),
      out = spec("f16", 1024, 2048) }
  end },
  { "conv", function(n)
    return { "conv", spec("bf16", n, 7, 7, 128), spec("bf16", 256, 3, 3, 128), padding = 1,
      out = spec("bf16", n, 7, 7, 256) }
  end },
  { "chain", function(m)
    return { "mk,rk,nr->mn", spec("bf16", m, 4096), spec("bf16", 64, 4096), spec("bf16", 4096, 64),
      out = spec("bf16", m, 4096) }
  end },
}

local function plan_of(request)
  request.device = dev
  return lt.plan(request)
end

for _, case in ipairs(cases) do
  local name, request_at = table.unpack(case)
  local dynamic = plan_of(request_at(lt.extent("x", 1, 2048)))
  for _, extent in ipairs { 3, 100, 700, 2048 } do
    local request = request_at(extent)
    local launch = { out = dev:tensor(request.out:type(), request.out:layout()) }
    for i = 2, #request do
      launch[i - 1] = dev:tensor(request[i]:type(), request[i]:layout()):randn(i)
    end
    local ours, static = dynamic:time(launch).median_s, plan_of(request):time(launch).median_s
    print(("%s\t%d\t%.2f\t%.2f\t%.3f"):format(name, extent, ours * 1e6, static * 1e6,
      static / ours))
  end
end

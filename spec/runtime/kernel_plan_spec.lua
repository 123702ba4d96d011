local lt = require "lunatile"
local core = require "lunatile.core"
local support = require "spec.support"

local refuses = support.refuses
local on_gpu = support.on_gpu(it, pending)
local with_compiler = support.with_compiler(it, pending)

local SOURCE = [[
// The first thread reports its arguments and its geometry.
extern "C" __global__ void report(int *out, const int *optional, signed char small, long long wide,
                                  int fixed) {
  unsigned shared_bytes, cluster_blocks = 1;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster_blocks));
#endif
  if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z > 0)
    return;
  const int values[] = {optional ? *optional : -1, small, int(wide >> 32), fixed,
                        int(gridDim.x * 100 + gridDim.y * 10 + gridDim.z),
                        int(blockDim.x * 100 + blockDim.y * 10 + blockDim.z),
                        int(shared_bytes), int(cluster_blocks)};
  for (int i = 0; i < 8; i++)
    out[i] = values[i];
}

__global__ void mangled() {}
]]

local row = lt.layout(8)
local SLOTS = {
  { name = "out", type = "i32", layout = row, access = "write" },
  { name = "optional", type = "i32", access = "read", optional = true },
  { name = "small", type = "i8", default = 0 },
  { name = "wide", type = "i64", default = 0 },
}
local ARGUMENTS = {
  { slot = "out" }, { slot = "optional" }, { slot = "small" }, { slot = "wide" },
  { bytes = string.pack("i4", 77) },
}

local cubins = {}
local function cubin(dev)
  cubins[dev] = cubins[dev]
    or core.compile(dev, { { text = SOURCE, headers = {}, options = {} } })[1].image
  return cubins[dev]
end

local function load_report(dev) return core.load_kernel(dev, cubin(dev), "report") end

local function reported(plan, arguments)
  arguments.out = plan:device():tensor("i32", row)
  plan(arguments)
  return { table.unpack({ string.unpack(("i4"):rep(8), arguments.out:bytes()) }, 1, 8) }
end

describe("loading a kernel", function()
  with_compiler("refuses a missing name, a damaged cubin and the CPU", function(dev)
    local image = cubin(dev)
    refuses(function() core.load_kernel(dev, image, "mangled") end, "mangled", 'extern "C"')
    refuses(function() core.load_kernel(dev, image, "repor") end, "no kernel named repor")
    for _, length in ipairs { 0, 63, #image // 2, #image - 1 } do
      refuses(function() core.load_kernel(dev, image:sub(1, length), "report") end, "whole cubin")
    end
    refuses(function() core.load_kernel(lt.device "cpu", image, "report") end, "CPU")
  end)

  with_compiler("estimates occupancy offline", function(dev)
    local report, sms = load_report(dev), dev:info().sms
    assert.equal(2 * sms, report:resident_clusters { block = 1024 })
    assert.equal(sms, report:resident_clusters { block = 128, smem = 200000 })
    assert.equal(sms // 2, report:resident_clusters { block = 128, smem = 200000, cluster = 2 })
  end)
end)

describe("a kernel's plan", function()
  with_compiler("refuses a geometry that the device cannot take", function(dev)
    local report = load_report(dev)
    local function refused(geometry, ...)
      geometry.grid, geometry.block = geometry.grid or 8, geometry.block or 32
      refuses(function() core.kernel_plan(report, geometry, SLOTS, ARGUMENTS) end, ...)
    end
    refused({ grid = 1 << 31 }, "kernel report", "grid x", "2147483647")
    refused({ grid = { 1, 65536 } }, "grid y", "65535")
    refused({ grid = -1 }, "grid x is -1")
    refused({ grid = { 1, 1, 1, 1 } }, "grid", "at most 3")
    refused({ block = 0 }, "block x is 0")
    refused({ block = { 1, 1, 65 } }, "block z", "64")
    refused({ block = { 64, 32 } }, "2048 threads", "1024")
    refused({ smem = 232449 }, "232449", "232448", "shared memory")
    refused({ cluster = 3 }, "cluster x is 3", "does not divide")
    refused({ cluster = { 4, 4 } }, "16 blocks", "8")
    refused({ threads = 1 }, "unknown key", "threads")
  end)

  with_compiler("refuses a tensor map that its slot does not cover", function(dev)
    local report, whole = load_report(dev), lt.row_major { 64, 64 }
    local tma = lt.tma("f32", whole, lt.row_major { 8, 8 })
    local function plan(type, layout, align, name)
      return core.kernel_plan(report, { grid = 1, block = 1 },
        { { name = "x", type = type, layout = layout, align = align, access = "read" } },
        { { slot = name or "x", tma = tma } })
    end
    plan("f32", whole, 16)
    refuses(function() plan("f32", whole, 16, "y") end, "y, which is not a slot")
    refuses(function() plan("f32", nil, 16) end, "with a layout")
    refuses(function() plan("f32", whole, 8) end, "aligned to 16")
    refuses(function() plan("f64", whole, 16) end, "elements of 4 bytes")
    refuses(function() plan("f32", lt.row_major { 63, 64 }, 16) end, "reaches outside")
  end)

  on_gpu("passes its arguments and geometry, and outlives its function", function(dev)
    local plan = core.kernel_plan(load_report(dev), { grid = { 4, 3, 2 }, block = { 5, 6, 7 } },
      SLOTS, ARGUMENTS)
    collectgarbage()
    dev:synchronize()
    local optional = dev:tensor("i32", row)
    optional:set(2, 9)
    assert.same({ -1, 0, 0, 77, 432, 567, 0, 1 }, reported(plan, {}))
    assert.same({ 9, -5, 6, 77, 432, 567, 0, 1 },
      reported(plan, { optional = optional:view(lt.layout(1), 2), small = -5, wide = 6 << 32 }))
  end)

  on_gpu("keeps its shared memory when a later plan asks for less", function(dev)
    local report, most = load_report(dev), dev:info().shared_bytes
    local large = core.kernel_plan(report, { grid = 1, block = 1, smem = most }, SLOTS, ARGUMENTS)
    local small = core.kernel_plan(report, { grid = 1, block = 1, smem = 50000 }, SLOTS, ARGUMENTS)
    assert.equal(50000, reported(small, {})[7])
    assert.equal(most, reported(large, {})[7])
    assert.equal(dev:info().sms, report:resident_clusters { block = 32, smem = most })
  end)

  on_gpu("launches clusters, where the GPU has them", function(dev)
    local function plan()
      return core.kernel_plan(load_report(dev),
        { grid = { 4, 2 }, block = 1, cluster = { 2, 2 }, programmatic = true }, SLOTS, ARGUMENTS)
    end
    if tonumber(dev:info().arch:match "%d+") >= 90 then
      assert.equal(4, reported(plan(), {})[8])
    else
      refuses(plan, "sm_90")
    end
  end)

  on_gpu("does nothing with an empty grid", function(dev)
    local plan = core.kernel_plan(load_report(dev), { grid = 0, block = 1 }, SLOTS, ARGUMENTS)
    assert.same({ 0, 0, 0, 0, 0, 0, 0, 0 }, reported(plan, {}))
  end)

  on_gpu("is kept alive by a graph, with its operands", function(dev)
    local out, optional = dev:tensor("i32", row), dev:tensor("i32", row)
    optional:set(0, 42)
    local plans = { core.kernel_plan(load_report(dev), { grid = 1, block = 1 }, SLOTS, ARGUMENTS) }
    local graph = dev:capture(function() table.remove(plans) { out, optional } end)
    optional:free()
    collectgarbage()
    dev:synchronize()
    dev:tensor("i32", row):set(0, 1)
    graph:launch()
    assert.equal(42, out:get(0))
  end)
end)

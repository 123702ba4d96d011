local core = require "lunatile.core"
local lt = require "lunatile"
local support = require "spec.support"

local refuses = support.refuses
local on_devices, on_gpu = support.on_devices(it, pending), support.on_gpu(it, pending)
local with_all_memory = support.on_devices(it, pending, "the size of its memory")

---A plan that does nothing with a workspace of that size, so the memory is never touched.
local function needing(dev, bytes)
  local stage = { { name = "stage", type = "u8", layout = lt.layout(bytes) } }
  return core.sequence(dev, {}, stage, { { core.sequence(dev, stage, {}, {}) } })
end

---Another opening of the device, which holds nothing yet.
local function fresh(dev, plain)
  local info = dev:info()
  return assert(core.open_device(info.kind == "emulator" and tostring(dev) or info.kind, plain))
end

local function fifths(dev, count) return dev:info().memory_bytes // 5 * count // 256 * 256 end

describe("the default workspace", function()
  on_devices("is not reserved by planning", function(dev)
    dev = fresh(dev)
    local edges = lt.spec("f32", lt.row_major { 2048, 2048 })
    local plan =
      lt.plan { "ij,ik,il,jk,jl,kl->", edges, edges, edges, edges, edges, edges, device = dev }
    assert.is_true(plan:workspace_bytes() >= 1 << 35)
    assert.same({ used = 0, reserved = 0 }, dev:memory())
  end)

  on_devices("grows to the largest need on each stream, until a trim", function(dev)
    dev = fresh(dev)
    local side, small = dev:stream(), needing(dev, 256)
    for _, plan in ipairs { small, needing(dev, 1024), small } do
      plan {}
    end
    small { stream = side }
    assert.equal(1024 + 256, dev:memory().used)
    dev:trim()
    assert.same({ used = 0, reserved = 0 }, dev:memory())
    small {}
    assert.equal(256, dev:memory().used)
  end)

  on_devices("is not lost by a launch that is refused", function(dev)
    dev = fresh(dev)
    local plan = core.sequence(dev, { { name = "x", type = "f32" } },
      { { name = "stage", type = "u8", layout = lt.layout(256) } }, {})
    refuses(function() plan {} end, "x is missing")
    dev:trim()
    assert.equal(0, dev:memory().used)
  end)

  with_all_memory("makes way for a tensor, a larger one or another stream's #alone", function(dev)
    dev = fresh(dev)
    collectgarbage "stop"
    finally(function()
      collectgarbage "restart"
      dev:trim()
    end)
    local most = fifths(dev, 3)
    needing(dev, most - 256) {}
    needing(dev, most) {}
    needing(dev, most) { stream = dev:stream() }
    dev:tensor("u8", lt.layout(most), { zero = false })
    assert.equal(most, dev:memory().used)
    needing(dev, most) {} -- The tensor is garbage.
    assert.equal(most, dev:memory().used)
  end)

  with_all_memory("that does not fit is refused, and leaves no memory held #alone", function(dev)
    dev = fresh(dev)
    local most = fifths(dev, 3)
    finally(function() dev:trim() end)
    local _ <close> = dev:tensor("u8", lt.layout(most), { zero = false })
    for _, attempt in ipairs {
      function() needing(dev, most) {} end,
      function() dev:tensor("u8", lt.layout(most), { zero = false }) end,
    } do
      refuses(attempt, "out of memory")
      assert.is_true(dev:memory().reserved < most + (1 << 28))
    end
  end)

  for _, memory in ipairs { "pooled", "plain" } do
    on_gpu("can be first needed in a graph, which keeps it: " .. memory, function(gpu)
      local dev = fresh(gpu, memory == "plain")
      local function square(n) return dev:tensor("f32", lt.row_major { n, n }):fill(1) end
      local small, large, outs = square(8), square(32), { square(8), square(32) }
      local before = dev:memory().used
      collectgarbage() -- Under compute-sanitizer, closing an earlier opening would end the capture.
      collectgarbage()
      local graph = dev:capture(function()
        lt.einsum("ij,jk,kl", small, small, small, { out = outs[1] })
        lt.einsum("ij,jk,kl", large, large, large, { out = outs[2] })
      end)
      dev:trim()
      local usage = dev:memory()
      assert.is_true(usage.used >= before + 4 * (8 * 8 + 32 * 32) and usage.reserved >= usage.used)
      graph:launch()
      assert.same({ 64, 1024 }, { outs[1]:get(7, 7), outs[2]:get(31, 31) })
      graph:free()
      dev:synchronize()
      assert.equal(before, dev:memory().used)
    end)
  end
end)

local core = require "lunatile.core"
local lt = require "lunatile"
local support = require "spec.support"

local refuses = support.refuses
local used = support.used
local on_devices = support.on_devices(it, pending)
local on_gpu = support.on_gpu(it, pending)

-- Cycles: long enough that work which fails to wait overtakes it.
local SLOW = support.sized(20000000, 1000)

---A plan that idles for `cycles`, and then sets `to` to `from` plus one.
local function increment(dev)
  return dev:kernel {
    name = "increment",
    source = [[
      extern "C" __global__ void increment(int *to, const int *from, long long cycles) {
        for (const long long start = clock64(); clock64() - start < cycles;)
          asm volatile("" ::: "memory");
        *to = *from + 1;
      }]],
    params = {
      { name = "to", type = "i32", access = "write" },
      { name = "from", type = "i32", access = "read" },
      { name = "cycles", type = "i64", default = 0 },
    },
  }:plan { grid = 1, block = 1 }
end

local function cells(dev, count)
  local made = {}
  for i = 1, count do
    made[i] = dev:tensor("i32", lt.layout(1))
  end
  return table.unpack(made)
end

describe("a stream", function()
  on_devices("can be made current, and lives while it is", function(dev)
    local first, t = dev:current_stream(), cells(dev, 1)
    finally(function() dev:use(first) end)
    assert.is_true(rawequal(first, dev:current_stream()))
    t:set(0, 5)
    dev:use(dev:stream())
    collectgarbage()
    dev:synchronize()
    assert.are_not.equal(first, dev:current_stream())
    assert.equal(dev, dev:current_stream():device())
    assert.equal(5, t:get(0))
  end)

  it("belongs to one device", function()
    local cpu, foreign = lt.device "cpu", lt.device { arch = "sm_80" }:stream()
    refuses(function() cpu:use(foreign) end, "another device (offline sm_80)")
    refuses(function() cpu:event(foreign) end, "another device (offline sm_80)")
    refuses(function() cpu:use(0) end, "must be a stream")
  end)

  support.on_hardware(it, pending, "its driver")("has a handle of its own", function(dev)
    local side = dev:stream()
    assert.are_not.equal(0, side:handle())
    assert.are_not.equal(dev:current_stream():handle(), side:handle())
  end)

  on_gpu("on the side starts after the current one's earlier work, and ends before its later",
    function(dev)
      local plan, side, a, b, c, d = increment(dev), dev:stream(), cells(dev, 4)
      plan { b, a, SLOW }
      plan { c, b, stream = side }
      assert.equal(2, c:get(0))
      plan { d, c, SLOW, stream = side }
      plan { a, d }
      assert.equal(4, a:get(0))
    end)

  on_gpu("that becomes current comes after all earlier work", function(dev)
    local first, plan, a, b, c = dev:current_stream(), increment(dev), cells(dev, 3)
    finally(function() dev:use(first) end)
    plan { b, a, SLOW, stream = dev:stream() }
    dev:use(dev:stream())
    plan { c, b, SLOW }
    dev:use(first)
    plan { a, c }
    assert.equal(3, a:get(0))
  end)

  on_gpu("finishes its work though it and the work's input are dropped", function(dev)
    local plan, a, b = increment(dev), cells(dev, 2)
    a:set(0, 41)
    plan { b, a, SLOW, stream = dev:stream() }
    a:free()
    collectgarbage()
    cells(dev, 4) -- These zero whatever memory the pool hands out next.
    assert.equal(42, b:get(0))
  end)

  on_gpu("reuses a block only after another stream's work on it", function(dev)
    local plan, first, second, a, b, c = increment(dev), dev:stream(), dev:stream(), cells(dev, 3)
    a:set(0, 41)
    plan { c, b, stream = second }
    plan { b, a, SLOW, stream = first }
    a:free()
    local reused = dev:tensor("i32", lt.layout(1), { zero = false })
    plan { reused, c, stream = second }
    assert.same({ 42, 2 }, { b:get(0), reused:get(0) })
  end)
end)

describe("an event", function()
  support.on_devices(it, pending, "timing")("measures the time from an earlier one", function(dev)
    local earlier = dev:event()
    dev:tensor("u8", lt.layout(1 << 24)):free()
    local later = dev:event()
    later:synchronize()
    assert.is_true(later:since(earlier) > 0)
    assert.equal(0, later:since(later))
    refuses(function() later:since(1) end, "must be an event")
  end)

  on_gpu("cannot be compared with another device's", function(dev)
    refuses(function() dev:event():since(lt.device "cpu":event()) end, "different devices")
  end)
end)

describe("a graph", function()
  it("needs a GPU", function()
    local ran = false
    refuses(function() lt.device "cpu":capture(function() ran = true end) end,
      "or the emulator, not cpu")
    assert.is_false(ran)
  end)

  on_gpu("runs nothing until it is launched, and then everything each time", function(dev)
    local plan, a, b = increment(dev), cells(dev, 2)
    local graph <close> = dev:capture(function()
      plan { b, a }
      plan { a, b }
    end)
    assert.equal(0, a:get(0))
    for _ = 1, 3 do
      graph:launch()
    end
    assert.equal(6, a:get(0))
    graph:free()
    refuses(function() graph:launch() end, "graph was freed")
  end)

  on_gpu("keeps the memory that it uses, and no other", function(dev)
    local result = cells(dev, 1)
    local before, input, unrelated = used(dev), cells(dev, 2)
    input:set(0, 41)
    local graph = dev:capture(function()
      core.transfer(result, input)
      input:free()
      unrelated:free()
      collectgarbage()
    end)
    assert.equal(before + 4, used(dev))
    graph:launch()
    graph:free()
    assert.equal(41, result:get(0))
    assert.equal(before, used(dev))
  end)

  on_gpu("refuses what cannot be recorded, and records the rest", function(dev)
    local side, event, a, b = dev:stream(), dev:event(), cells(dev, 2)
    local plan, other = increment(dev), dev:capture(function() core.transfer(a, b) end)
    a:set(0, 7)
    local graph = dev:capture(function()
      for action, attempt in pairs {
        ["allocate memory"] = function() cells(dev, 1) end,
        ["read a tensor"] = function() a:get(0) end,
        ["write a tensor"] = function() a:set(0, 1) end,
        ["synchronize"] = function() dev:synchronize() end,
        ["synchronize while"] = function() side:synchronize() end,
        ["switch streams"] = function() dev:use(side) end,
        ["use another stream"] = function() plan { a, b, stream = side } end,
        ["use another"] = support.gpu() and function() side:handle() end,
        ["record an event"] = function() dev:event() end,
        ["wait for an event"] = function() event:synchronize() end,
        ["launch a graph"] = function() other:launch() end,
        ["start another capture"] = function() dev:capture(error) end,
      } do
        refuses(attempt, "cannot " .. action, "being captured")
      end
      core.transfer(b, a)
    end)
    graph:launch()
    assert.equal(7, b:get(0))
  end)

  on_gpu("is dropped if its body fails or yields", function(dev)
    local a, b = cells(dev, 2)
    a:set(0, 7)
    refuses(function()
      dev:capture(function()
        core.transfer(b, a)
        error "the body's own error"
      end)
    end, "the body's own error")
    refuses(coroutine.wrap(function() dev:capture(coroutine.yield) end), "yield")
    assert.equal(0, b:get(0))
  end)
end)

local lt = require "lunatile"
local support = require "spec.support"

local refuses = support.refuses
local on_gpu = support.on_gpu(it, pending)
local on_hardware = support.on_hardware(it, pending, "its driver")

---Runs a script in a process that sees no GPU, and returns what it prints.
local function without_gpu(script)
  local output, ok = support.shell(("CUDA_VISIBLE_DEVICES=-1 %s -e %s"):format(
    support.quote(support.command), support.quote("local lt = require 'lunatile' " .. script)))
  assert(ok, output)
  return output
end

describe("choosing a device", function()
  it("gives the same value each time", function()
    assert.is_true(rawequal(lt.device "cpu", lt.device "cpu"))
    assert.is_true(rawequal(lt.device { "cpu" }, lt.device "cpu"))
    assert.is_true(rawequal(lt.device { arch = "sm_80" }, lt.device { arch = "sm_80" }))
    assert.are_not.equal(lt.device { arch = "sm_80" }, lt.device { arch = "sm_90a" })
  end)

  it("prefers the GPU", function()
    assert.equal(support.gpu() or lt.device "cpu", lt.device())
  end)

  it("falls back to the CPU, and says why", function()
    assert.matches("^cpu\tcpu %(no GPU is available: .+%)\n$",
      without_gpu "print(lt.device():info().kind, lt.device())")
  end)

  it("never falls back from a GPU that was asked for", function()
    assert.matches("^false\t.*cannot open device cuda: .",
      without_gpu "print(pcall(lt.device, 'cuda'))")
    refuses(function() lt.device "cuda:999" end, "cannot open device cuda:999")
  end)

  it("leaves CUDA unloaded until a GPU is asked for", function()
    assert.equal("nil\n", without_gpu [[
      lt.device "cpu":tensor("f32", lt.layout(4)):get(0)
      lt.device{arch = "sm_90a"}:info()
      print((io.open "/proc/self/maps":read "a":find "libcuda"))]])
  end)

  it("refuses what names no device", function()
    for _, name in ipairs { "gpu", "", "cuda:", "cuda:-1", "cuda:0x", "cuda:99999999999", "CPU" } do
      refuses(function() lt.device(name) end, "unknown device", "cpu, cuda, cuda:N")
    end
    refuses(function() lt.device(0) end, "the name must be")
    refuses(function() lt.device {} end, "the name must be")
    refuses(function() lt.device { arch = "sm_75" } end, '"sm_75"', "sm_80, sm_86", "sm_121)")
    refuses(function() lt.device { arch = 90 } end, "arch must be a string")
    refuses(function() lt.device { architecture = "sm_90" } end, 'unknown key "architecture"')
    refuses(function() lt.device { "cpu", arch = "sm_90" } end, "neither a name nor memory")
    refuses(function() lt.device { "cuda", memory = "managed" } end, '"pool" or "plain"')
    refuses(function() lt.device { "cpu", memory = "plain" } end, "an option of CUDA devices")
  end)

  it("blames the script's line", function()
    refuses(function() lt.device "gpu" end, "device_spec.lua:")
  end)
end)

describe("the CPU", function()
  it("describes itself", function()
    local info = lt.device "cpu":info()
    assert.same({ "cpu", "cpu", 0 }, { info.kind, info.arch, info.sms })
    assert.is_true(info.memory_bytes > 0)
  end)

  it("has a clock that never goes back", function()
    local earlier = lt.now()
    assert.is_true(lt.now() >= earlier)
  end)
end)

describe("an offline device", function()
  local dev = lt.device { arch = "sm_90a" }

  it("has its architecture's limits", function()
    local expected = {
      sm_80 = { 108, 166912 }, sm_86 = { 84, 101376 }, sm_89 = { 142, 101376 },
      sm_90 = { 132, 232448 }, sm_90a = { 132, 232448 },
    }
    for arch, limits in pairs(expected) do
      local info = lt.device { arch = arch }:info()
      assert.same({ "offline", arch, limits[1], limits[2] },
        { info.kind, info.arch, info.sms, info.shared_bytes })
    end
    assert.equal("offline sm_90a", tostring(dev))
  end)

  it("gives tensors of any size distinct, aligned addresses", function()
    local a, b = dev:tensor("u8", lt.layout(1 << 40)), dev:tensor("u8", lt.layout(3))
    assert.is_true(math.abs(a:pointer() - b:pointer()) >= 1 << 40)
    assert.same({ 256, 256, 1 }, { a:align(), b:align(), b:view(lt.layout(1), 1):align() })
  end)

  it("checks first, then refuses to touch memory", function()
    local t = dev:tensor("f32", lt.layout(1 << 40))
    refuses(function() t:view(lt.layout(2), -1) end, "out of bounds")
    refuses(function() t:get(-1) end, "out of bounds")
    refuses(function() t:get(0) end, "offline sm_90a", "no hardware")
    refuses(function() t:set(0, 1) end, "no hardware")
    refuses(function() t:bytes() end, "no hardware")
    refuses(function() dev:event() end, "no hardware")
  end)
end)

describe("a GPU", function()
  on_hardware("describes itself", function(dev)
    local info = dev:info()
    assert.equal(dev, lt.device "cuda:0")
    assert.equal("cuda", info.kind)
    assert.equal(("cuda:0 (%s, %s)"):format(info.name, info.arch), tostring(dev))
    assert.is_true(info.sms > 0 and info.l2_bytes > 0 and info.driver_version >= 12000)
    assert.are_not.equal("sm_90", info.arch)
    if info.arch == "sm_90a" then
      local model = lt.device { arch = "sm_90a" }:info()
      for _, key in ipairs { "shared_bytes", "shared_bytes_per_sm", "threads_per_sm" } do
        assert.equal(model[key], info[key], key)
      end
    end
  end)

  on_hardware("keeps freed memory in its pool until it is trimmed", function(dev)
    local size = 1 << 30
    collectgarbage()
    dev:trim()
    local before = dev:memory().reserved
    dev:tensor("u8", lt.layout(size)):free()
    dev:synchronize()
    assert.is_true(dev:memory().reserved >= size)
    dev:trim()
    assert.is_true(dev:memory().reserved < before + size // 2)
  end)

  on_gpu("gives a freed block to one tensor at a time, zeroed", function(dev)
    local live = {}
    for round = 1, 200 do
      local place, size = round * 7 % 23 + 1, 64 * (round % 11 + 1)
      if live[place] then
        assert.equal(place, live[place]:get(0))
        live[place]:free()
      end
      live[place] = dev:tensor("i32", lt.layout(size))
      assert.same({ 0, 0 }, { live[place]:get(0), live[place]:get(size - 1) })
      live[place]:set(0, place)
      live[place]:set(size - 1, -1)
    end
  end)

  on_hardware("gives back small blocks too when it is trimmed", function(dev)
    collectgarbage()
    dev:trim()
    local before, made = dev:memory().reserved, {}
    for i = 1, 64 do
      made[i] = dev:tensor("u8", lt.layout(4 << 20), { zero = false })
    end
    for i = 1, #made do
      made[i * 9 % #made + 1]:free()
    end
    dev:trim()
    assert.is_true(dev:memory().reserved < before + (32 << 20))
  end)

  on_hardware("can allocate without a pool", function(dev)
    local plain = lt.device { "cuda", memory = "plain" }
    assert.are_not.equal(dev, plain)
    local t = plain:tensor("i32", lt.layout(1000))
    t:set(999, 7)
    assert.same({ 0, 7 }, { t:get(0), t:get(999) })
    assert.same({ used = 4000, reserved = 4000 }, plain:memory())
    t:free()
    plain:synchronize()
    assert.same({ used = 0, reserved = 0 }, plain:memory())
  end)

  on_hardware("collects garbage when memory runs out, and then fails cleanly #alone", function(dev)
    local most = lt.layout(dev:info().memory_bytes * 11 // 20)
    collectgarbage "stop"
    finally(function()
      collectgarbage "restart"
      collectgarbage()
      dev:trim()
    end)
    local function allocate() return dev:tensor("u8", most, { zero = false }) end
    assert.equal(256, allocate():align())
    local held <close> = allocate()
    refuses(allocate, "out of memory on cuda:0")
    held:set(0, 3)
    assert.equal(3, held:get(0))
  end)

  on_hardware("names recent kernels after a fault #faults", function()
    local output = support.shell(support.quote(support.command) .. " -e " .. support.quote [=[
      local dev = require "lunatile".device "cuda"
      dev:kernel{name = "crash", params = {},
        source = 'extern "C" __global__ void crash() { __trap(); }'}:launch{grid = 1, block = 1}
      dev:synchronize()]=])
    assert.matches("the device is lost", output)
    assert.matches("until the process restarts; recent kernels, latest first: crash",
      output, 1, true)
  end)
end)

local lt = require "lunatile"
local core = require "lunatile.core"
local support = require "spec.support"

local refuses = support.refuses
local on_devices = support.on_devices(it, pending)
local cpu = lt.device "cpu"
local row, reversed = lt.layout(8), lt.layout(8, -1)

local function slot(name, access, extra)
  local result = { name = name, type = "f32", layout = row, align = 16, access = access }
  for key, value in pairs(extra or {}) do
    result[key] = value
  end
  return result
end

local src, out = slot("src", "read"), slot("out", "write")

local function copier(dev, from, to)
  from, to = lt.spec("f32", from or row), lt.spec("f32", to or row)
  return lt.plan { "copy", from, out = to, device = dev }
end

local function counting(dev)
  local t = dev:tensor("f32", row)
  t:set_bytes(string.pack("ffffffff", 1, 2, 3, 4, 5, 6, 7, 8))
  return t
end

---Copies src to out through one scratch tensor, with `first` as the first step.
local function staged(dev, first, layout)
  return core.sequence(dev, { src, out }, { slot("stage", "write", { layout = layout }) },
    { { first, { out = "stage" } }, { copier(dev, layout), { src = "stage" } } })
end

local function checker(slots) return core.sequence(cpu, slots, {}, {}) end

describe("a sequence", function()
  on_devices("runs its calls in order, and nests their workspaces", function(dev)
    local nested = staged(dev, staged(dev, copier(dev), row), row)
    collectgarbage()
    assert.equal(512, nested:workspace_bytes())
    local x, y = counting(dev), dev:tensor("f32", row)
    nested { x, y }
    assert.equal(x:bytes(), y:bytes())

    local workspace = dev:tensor("u8", lt.layout(512))
    nested { x, y, workspace = workspace }
    assert.equal((x:bytes() .. ("\0"):rep(256 - 32)):rep(2), workspace:bytes())
  end)

  it("makes room below a scratch tensor with negative strides", function()
    local plan = staged(cpu, copier(cpu, row, reversed), reversed)
    local x, y = counting(cpu), cpu:tensor("f32", row)
    local workspace = cpu:tensor("f32", lt.layout(plan:workspace_bytes() // 4))
    plan { x, y, workspace = workspace }
    assert.equal(x:bytes(), y:bytes())
    assert.same({ 8, 1 }, { workspace:get(64 - 7), workspace:get(64) })
  end)

  it("refuses a workspace that it cannot use", function()
    local plan, memory = staged(cpu, copier(cpu), row), cpu:tensor("f32", lt.layout(256))
    local function refused(workspace, ...)
      refuses(function() plan { counting(cpu), memory:view(row), workspace = workspace } end, ...)
    end
    refused(memory:view(lt.layout(63), 64), "252 bytes", "needs 256")
    refused(memory:view(lt.layout(64), 65), "aligned to 256")
    refused(memory:view(lt.layout(64, 2), 64), "no gaps")
    refused(memory, "workspace overlaps out")
    refused(lt.device { arch = "sm_90a" }:tensor("u8", lt.layout(256)), "on device offline")
  end)

  it("lets a call view an outer tensor through another layout", function()
    local transpose = copier(cpu, lt.layout { 2, 4 }, lt.row_major { 2, 4 })
    local y = cpu:tensor("f32", row)
    core.sequence(cpu, { src, out }, {}, { { transpose } }) { counting(cpu), y }
    assert.equal(string.pack("ffffffff", 1, 3, 5, 7, 2, 4, 6, 8), y:bytes())
  end)

  it("gives a scalar a constant, or its default", function()
    local x = lt.spec("f32", row)
    local product = lt.plan { "i,i->i", x, x, out = x, alpha = 2, device = cpu }
    local function last(names)
      local y = cpu:tensor("f32", row)
      names.a, names.b = "src", "src"
      core.sequence(cpu, { src, out }, {}, { { product, names } }) { counting(cpu), y }
      return y:get(7)
    end
    assert.equal(128, last {})
    assert.equal(32, last { alpha = 0.5 })
    assert.equal(136, last { c = "src" })
    refuses(function() last { beta = 1 } end, "beta is not zero", "needs c")
  end)

  it("refuses a call whose checks its own would not imply", function()
    local copy = copier(cpu)
    local function refused(slots, names, ...)
      refuses(function() core.sequence(cpu, slots, {}, { { copy, names } }) end,
        "call 1 of the sequence", ...)
    end
    refused({ src }, nil, "out is given nothing")
    refused({ src, out }, { out = false }, "out is given nothing")
    refused({ src, out }, { dst = "out" }, "no slot dst")
    refused({ src, out }, { out = "dst" }, "dst, which is neither")
    refused({ src, out }, { out = 1 }, "given a number")
    refused({ src, out }, { src = "out" }, "both given out")
    refused({ src, { name = "out", type = "f32" } }, nil, "given the scalar out")
    refused({ src, slot("out", "read") }, nil, "only read")
    refused({ src, slot("out", "write", { type = "i32" }) }, nil, "f32", "i32")
    refused({ src, slot("out", "write", { align = 8 }) }, nil, "16 bytes", "promises 8")
    refused({ src, slot("out", "write", { optional = true }) }, nil, "optional")
    refused({ src, slot("out", "write", { layout = lt.layout(7) }) }, nil, "[0, 32)", "[0, 28)")
    refused({ src, { name = "out", type = "f32", access = "write", align = 16 } }, nil, "takes any")
    refuses(function() core.sequence(lt.device { arch = "sm_90a" }, {}, {}, { { checker {} } }) end,
      "another device")
  end)

  it("refuses scratch that it cannot place", function()
    refuses(function() core.sequence(cpu, { out }, { out }, {}) end, "both a slot and a scratch")
    refuses(function() core.sequence(cpu, {}, { { name = "s", type = "f32" } }, {}) end,
      "must have a layout")
    local huge = { layout = lt.layout(1 << 60) }
    refuses(function()
      local both = { slot("s", "write", huge), slot("t", "write", huge) }
      core.sequence(cpu, {}, both, { { checker(both) } })
    end, "overflows")
  end)

  it("keeps same_as only if every call allows it", function()
    local slots, x = { slot("src", "read", { same_as = "out" }), out }, counting(cpu)
    core.sequence(cpu, slots, {}, { { checker(slots) } }) { x, x }
    local stricter = core.sequence(cpu, slots, {}, { { checker(slots) }, { checker { src, out } } })
    refuses(function() stricter { x, x } end, "overlaps src")
  end)

  it("takes over what a call's scalar needs", function()
    local c = slot("c", "read", { optional = true })
    local inner = checker { c, { name = "beta", type = "f32", needs = "c" } }
    local beta = { name = "beta", type = "f32" }
    local outer = core.sequence(cpu, { c, beta }, {}, { { inner } })
    outer { beta = 0 }
    refuses(function() outer { beta = 1 } end, "needs c")
    refuses(function() core.sequence(cpu, { beta }, {}, { { inner } }) end, "beta needs c")
  end)

  it("has at most 262144 steps", function()
    local plan = copier(cpu)
    local function double() plan = core.sequence(cpu, { src, out }, {}, { { plan }, { plan } }) end
    for _ = 1, 18 do
      double()
    end
    refuses(double, "at most 262144 steps")
  end)
end)

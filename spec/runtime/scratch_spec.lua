local lt = require "lunatile"
local core = require "lunatile.core"
local walks = require "spec.runtime.walks"

local cpu = lt.device "cpu"
local UNIT = 64 -- Elements in 256 bytes.

local function slot(name, units)
  return { name = name, type = "i32", layout = lt.layout(units * UNIT), access = "write" }
end

---A sequence over scratch tensors of {units, first call, last call}, and its peak in bytes. Each is
---filled with its number when it is born, and its two ends are copied to `seen` when it dies.
local function living(lives)
  local seen = { name = "seen", type = "i32", layout = lt.layout(2 * #lives), access = "write" }
  local scratch, events = {}, {}
  for i, life in ipairs(lives) do
    scratch[i] = slot("s" .. i, life[1])
    local out, size = slot("out", life[1]), life[1] * UNIT
    local fill = walks.fill({ out, { name = "value", type = "i32" } }, out.layout)
    local read = walks.copy({ slot("src", life[1]), seen },
      lt.composed(lt.swizzle(0, 0, 0), 2 * i - 2, lt.layout(2)), lt.layout(2, size - 1))
    table.insert(events, { life[2], i, life[1], { fill, { out = "s" .. i, value = i } } })
    table.insert(events, { life[3] + 0.5, i, -life[1], { read, { src = "s" .. i } } })
  end
  table.sort(events, function(a, b) return a[1] < b[1] or a[1] == b[1] and a[2] < b[2] end)
  local calls, live, peak = {}, 0, 0
  for i, event in ipairs(events) do
    calls[i], live = event[4], live + event[3]
    peak = math.max(peak, live)
  end
  local plan, result = core.sequence(cpu, { seen }, scratch, calls), cpu:tensor("i32", seen.layout)
  plan { result }
  for i, value in ipairs(result:to_table()) do
    assert.equal((i + 1) // 2, value)
  end
  return plan:workspace_bytes(), peak * 256
end

describe("a sequence's workspace", function()
  it("never lets tensors that live together share a byte", function()
    math.randomseed(1)
    for _ = 1, 100 do
      local lives = {}
      for i = 1, math.random(20) do
        local first = math.random(12)
        lives[i] = { math.random(8), first, first + math.random(0, 5) }
      end
      local bytes, peak = living(lives)
      assert.is_true(bytes >= peak and bytes <= 1.5 * peak)
    end
  end)

  it("is the peak of what lives together in a chain, even of thousands", function()
    math.randomseed(2)
    for _, length in ipairs { 2, 3, 4, 4, 4, 5, 5, 8, 30, 4096 } do
      local lives = {}
      for i = 1, length do
        lives[i] = { math.random(10), i, i + 1 }
      end
      assert.equal(living(lives))
    end
    assert.equal(living { { 10, 1, 2 }, { 4, 2, 3 }, { 5, 3, 4 }, { 9, 4, 5 } })
  end)

  it("has a call's own workspace only during that call, and nothing for what is unused", function()
    local function using(name, units) return core.sequence(cpu, { slot(name, units) }, {}, {}) end
    local needy = core.sequence(cpu, {}, { slot("own", 3) }, { { using("own", 3) } })
    local scratch, x = { slot("x", 2), slot("unused", 100) }, using("x", 2)
    local function bytes(...) return core.sequence(cpu, {}, scratch, { ... }):workspace_bytes() end
    assert.equal(3 * 256, bytes({ x }, { x }, { needy }, { needy }))
    assert.equal(5 * 256, bytes({ x }, { needy }, { x }))
  end)
end)

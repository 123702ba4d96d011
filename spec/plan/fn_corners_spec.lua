-- What `bench/run random_functions` has found.
local lt = require "lunatile"
local support = require "spec.support"

local cpu = lt.device "cpu"
local on_devices = support.on_devices(it, pending)

local function counting(dev, type, size)
  local values = {}
  for i = 1, size do
    values[i] = i
  end
  return dev:from_table(type, values)
end

describe("a function of tensors", function()
  it("negates a captured tensor", function()
    local x = counting(cpu, "f32", 2)
    assert.same({ -1, -2 }, lt.fn(function() return -x end)():to_table())
  end)

  it("keeps an axis whole where its layouts nest differently", function()
    local x = counting(cpu, "i32", 10):reshape { 2, 5 }:permute { 1, 0 }:reshape { 2, 5 }
    local _, sums = lt.fn(function(a, b)
      return a + a, (b + a):reshape { 10 }:abs()
    end)(x, counting(cpu, "i32", 5))
    assert.same({ 2, 8, 5, 11, 8, 9, 6, 12, 9, 15 }, sums:to_table())
  end)

  it("loops over a constant that was written on another line", function()
    local place = lt.fn(function(x)
      local y = x:tanh()
      lt.copy(y, 5)
      return y:argmin(0)
    end)(cpu:tensor("f32", lt.layout { 523603 }))
    assert.equal(0, place:get())
  end)

  on_devices("joins two products of one row, or of one column", function(dev)
    local difference = lt.fn(function(x, g, u)
      return lt.einsum("mk,nk->mn", x, g) - lt.einsum("mk,nk->mn", x, u)
    end)
    local row = counting(dev, "f16", 2):reshape { 1, 2 }
    local rows = counting(dev, "f16", 4):reshape { 2, 2 }
    assert.same({ { 10, 22 } }, difference(row, rows, -rows):to_table())
    assert.same({ { 10 }, { 22 } }, difference(rows, row, -row):to_table())
  end)

  on_devices("does not round a concat, or what follows it", function(dev)
    local x = counting(dev, "bf16", 2)
    local lost = lt.fn(function(a)
      return (lt.concat({ a + 2 ^ -10, a }, 0) + 2 ^ -12):sum() - 6
    end)(x)
    assert.equal(3 * 2 ^ -10, lost:get())
  end)
end)

describe("an operation on tensors", function()
  on_devices("runs at one size after another", function(dev)
    for size = 2, 9 do
      assert.equal(-size, (-counting(dev, "i32", size)):get(size - 1))
    end
  end)

  it("broadcasts into an empty destination", function()
    local empty = cpu:tensor("f32", lt.row_major { 0, 32 })
    assert.equal(empty, lt.copy(empty, cpu:tensor("f32", lt.row_major { 0, 1 })))
  end)

  it("keeps a long running sum accurate on the CPU", function()
    local sums = cpu:tensor("f32", lt.layout { 8000 }):fill(0.001):cumsum(0)
    assert.near(8, sums:get(7999), 1e-5)
  end)
end)

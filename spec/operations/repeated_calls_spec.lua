local lt = require "lunatile"
local support = require "spec.support"

local on_devices = support.on_devices(it, pending)

local function square(dev, value) return dev:tensor("f32", lt.row_major { 16, 16 }):fill(value) end

describe("a repeated lt.matmul", function()
  on_devices("makes a result of its own each time", function(dev)
    local a, b, kept = square(dev, 1), square(dev, 2), {}
    for alpha = 1, 12 do
      local _ <close> = lt.matmul(a, b)
      kept[alpha] = lt.matmul(a, b, { alpha = alpha })
    end
    for alpha, result in ipairs(kept) do
      assert.same({ 32 * alpha, 32 * alpha }, { result:get(0, 0), result:get(15, 15) })
      assert.equal(dev, result:device())
    end
  end)

  on_devices("returns the out that it is given, or makes one beside other tensors", function(dev)
    local a, b, c, out = square(dev, 1), square(dev, 2), square(dev, 5), square(dev, 0)
    for _ = 1, 3 do
      assert.is_true(rawequal(out, lt.matmul(a, b, { out = out })))
      assert.equal(37, lt.matmul(a, b, { c = c }):get(3, 4))
    end
    assert.same({ 32, 5 }, { out:get(3, 4), c:get(3, 4) })
  end)

  it("refuses an operand that a finalizer frees while the result is made", function()
    local cpu = lt.device "cpu"
    local a = cpu:tensor("f32", lt.row_major { 512, 1 })
    local b = cpu:tensor("f32", lt.row_major { 1, 512 })
    lt.matmul(a, b)
    setmetatable({}, { __gc = function() b:free() end })
    support.refuses(function()
      for _ = 1, 1000 do
        lt.matmul(a, b)
      end
    end, "was freed")
  end)
end)

local lt = require "lunatile"
local plans = require "lunatile.plan"
local selection = require "lunatile.plan.selection"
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

describe("the plans of calls", function()
  local cpu = lt.device "cpu"
  local x = cpu:tensor("c64", lt.row_major { 1, 6, 2 }):fill(1)
  local w = cpu:tensor("c64", lt.row_major { 1, 2, 2 }):fill(1)
  local a = cpu:tensor("f32", lt.row_major { 2, 2 }):fill(-1)

  local function planned(action)
    local describe = spy.on(plans, "describe")
    finally(function() describe:revert() end)
    action()
    describe:revert()
    return #describe.calls
  end

  before_each(selection.next_generation)

  it("follow what a table among the options holds, and not its address", function()
    local stride = { 1 }
    assert.equal(2, planned(function()
      assert.equal(5, lt.conv(x, w, { stride = stride }):layout():size())
      stride[1] = 2
      assert.equal(3, lt.conv(x, w, { stride = stride }):layout():size())
      assert.equal(5, lt.conv(x, w, { stride = { 1.0 } }):layout():size())
    end))
  end)

  it("depend on a scalar only by whether it is zero", function()
    assert.equal(2, planned(function()
      assert.same({ 0, 4 }, lt.conv(x, w, { alpha = { 0, 1 } }):get(0))
      assert.same({ 8, 0 }, lt.conv(x, w, { alpha = 2 }):get(0))
      assert.same({ 0, 0 }, lt.conv(x, w, { alpha = 0 }):get(0))
      assert.same({ 0, 0 }, lt.conv(x, w, { alpha = { 0, 0 } }):get(0))
    end))
  end)

  it("are not mistaken for those of options that hide their entries", function()
    local proxy = setmetatable({}, {
      __index = { alpha = -1, activation = "relu" },
      __pairs = function(self) return pairs(getmetatable(self).__index) end,
    })
    for _ = 1, 2 do
      assert.equal(0, lt.matmul(a, a, proxy):get(0))
      assert.equal(2, lt.matmul(a, a):get(0))
    end
  end)

  it("refuse a config that holds itself", function()
    local config = {}
    config.left, config.right = config, config
    support.refuses(function() lt.matmul(a, a, { config = config }) end, "at most 8 tables deep")
  end)

  it("stay while they are in use, and go once they are not", function()
    local function fill(size) cpu:tensor("u8", lt.layout(size)):fill(0):free() end
    local many = 2 * selection.plans.generation + 1
    assert.equal(many + 2, planned(function()
      for size = 1, many do
        fill(size)
        lt.matmul(a, a)
      end
      fill(1)
    end))
  end)
end)

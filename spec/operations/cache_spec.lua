local lt = require "lunatile"
local plans = require "lunatile.plan"
local selection = require "lunatile.plan.selection"
local support = require "spec.support"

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

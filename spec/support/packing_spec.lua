local lt = require "lunatile"
local packing = require "lunatile.support.packing"
local support = require "spec.support"

describe("the size of elements", function()
  it("is given in bits and in bytes", function()
    for name, type in pairs(lt.types) do
      assert.equal(8 * type.bytes, type.bits, name)
      assert.equal(3 * type.bytes, packing.bytes(name, 3), name)
      assert.equal(3, packing.count(name, 4 * type.bytes - 1), name)
    end
  end)

  describe("of 4 bits", function()
    setup(function() lt.types.nibble = { bits = 4 } end)
    teardown(function() lt.types.nibble = nil end)

    it("rounds up to whole bytes", function()
      for count, bytes in pairs { [0] = 0, 1, 1, 2, 2, 3 } do
        assert.equal(bytes, packing.bytes("nibble", count))
      end
      assert.equal(6, packing.count("nibble", 3))
      assert.equal(4, packing.bytes("nibble", lt.extent("m", 1, 7)).high)
    end)

    it("rounds a span outward at both ends", function()
      assert.equal(2, packing.distinct_bytes("nibble", lt.layout({ 2, 8 }, { -1, 0 })))
      assert.equal(1, packing.distinct_bytes("nibble", lt.layout({ 2, 8 }, { 1, 0 })))
      assert.equal(2, packing.distinct_bytes("nibble", lt.layout(3, 100)))
    end)

    it("needs an alignment of one byte", function()
      assert.equal(1, packing.alignment(1, "nibble", "align"))
      support.refuses(function() packing.alignment(0, "nibble", "align") end, "from 1 to 256")
    end)
  end)
end)

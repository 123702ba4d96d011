-- The five distributions of CuTe's domain_distribute test.
local lt = require "lunatile"

local cases = {
  { "((64,3),(8,8))", 128, "(64,2):(1,192)" },
  { "(192,(8,8))", 128, "(64,2):(1,192)" },
  { "((64,3),(8,8))", 1024, "(64,16):(1,192)" },
  { "(192,(8,8))", 1024, "(64,16):(1,192)" },
  { "((64,3))", 128, "64:1" },
}

describe("CuTe's domain_distribute test", function()
  for _, case in ipairs(cases) do
    local shape, count, expected = table.unpack(case)
    it(("%s over %d gives %s"):format(shape, count, expected), function()
      local result = lt.domain_distribute(lt.parse(shape), count)
      assert.is_true(lt.softly_compatible(count, result))
      local offsets = {}
      for i = 1, result:size() do
        offsets[i] = result(i - 1)
      end
      local out_of_order = 0
      for i = 1, #offsets do
        for j = i + 1, #offsets do
          out_of_order = out_of_order + (offsets[i] < offsets[j] and 0 or 1)
        end
      end
      assert.equal(0, out_of_order)
      assert.equal(expected, tostring(result))
    end)
  end
end)

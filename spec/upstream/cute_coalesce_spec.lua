-- The 20 layouts of CuTe's coalesce test. CuTe repeats some with a run-time integer in place of a
-- compile-time one; Lunatile has one kind of integer, so those rows are alike here.
local lt = require "lunatile"

local cases = {
  { lt.layout(1, 0), "1:0" },
  { lt.layout(1, 1), "1:0" },
  { lt.layout { 2, 4 }, "8:1" },
  { lt.layout { 2, 4, 6 }, "48:1" },
  { lt.layout "(_2,_1,_6):(_1,_6,_2)", "12:1" },
  { lt.layout "(_2,_1,_6):(_1,7,_2)", "12:1" },
  { lt.layout "(_2,_1,_6):(_4,7,_8)", "12:4" },
  { lt.col_major "(2,_4,_6)", "48:1" },
  { lt.col_major "(_2,4,_6)", "48:1" },
  { lt.col_major "(_2,_4,6)", "48:1" },
  { lt.row_major { 2, 4 }, "(2,4):(4,1)" },
  { lt.row_major { 2, 4, 6 }, "(2,4,6):(24,6,1)" },
  { lt.row_major "(2,_4,_6)", "(2,4,6):(24,6,1)" },
  { lt.row_major "(_2,4,_6)", "(2,4,6):(24,6,1)" },
  { lt.row_major "(_2,_4,6)", "(2,4,6):(24,6,1)" },
  { lt.row_major { 2, 1, 3 }, "(2,3):(3,1)" },
  { lt.row_major "(_2,1,_3)", "(2,3):(3,1)" },
  { lt.layout "(_2,1,_3):(_2,4,_4)", "6:2" },
  { lt.layout "(_2,1,_3):(_2,_0,_4)", "6:2" },
  { lt.layout({ { 2, 2 }, { 2, 2 } }, { { 1, 4 }, { 8, 32 } }), "(2,4,2):(1,4,32)" },
}

describe("CuTe's coalesce test", function()
  for number, case in ipairs(cases) do
    local layout, expected = table.unpack(case)
    it(("%d: %s becomes %s"):format(number, layout, expected), function()
      local merged = lt.coalesce(layout)
      assert.is_true(merged:depth() <= 1)
      assert.equal(layout:size(), merged:size())
      for i = 0, layout:size() - 1 do
        assert.equal(layout(i), merged(i))
      end
      assert.equal(expected, tostring(merged))
    end)
  end
end)

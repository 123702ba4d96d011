-- The 12 layouts of pycute's coalesce test.
local lt = require "lunatile"

local cases = {
  { shape = 1, stride = 0, merged = "1:0" },
  { shape = 1, stride = 1, merged = "1:0" },
  { shape = { 2, 4 }, merged = "8:1" },
  { shape = { 2, 4, 6 }, merged = "48:1" },
  { shape = { 2, 4, 6 }, stride = { 1, 6, 2 }, merged = "(2,4,6):(1,6,2)" },
  { shape = { 2, 1, 6 }, stride = { 1, 7, 2 }, merged = "12:1" },
  { shape = { 2, 1, 6 }, stride = { 4, 7, 8 }, merged = "12:4" },
  { shape = { 2, { 4, 6 } }, merged = "48:1" },
  { shape = { 2, 4 }, stride = { 4, 1 }, merged = "(2,4):(4,1)" },
  { shape = { 2, 4, 6 }, stride = { 24, 6, 1 }, merged = "(2,4,6):(24,6,1)" },
  { shape = { 2, 1, 3 }, stride = { 2, 4, 4 }, merged = "6:2" },
  { shape = { { 2, 2 }, { 2, 2 } }, stride = { { 1, 4 }, { 8, 32 } }, merged = "(2,4,2):(1,4,32)" },
}

describe("pycute's coalesce test", function()
  for _, case in ipairs(cases) do
    local layout = lt.layout(case.shape, case.stride)
    it(("%s becomes %s"):format(layout, case.merged), function()
      local merged = lt.coalesce(layout)
      assert.equal(layout:size(), merged:size())
      for i = 0, layout:size() - 1 do
        assert.equal(layout(i), merged(i))
      end
      assert.equal(case.merged, tostring(merged))
    end)
  end
end)

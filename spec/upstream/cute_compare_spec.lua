-- The 59 checks of CuTe's test of shape comparisons, as {first shape, second shape, answer}.
local lt = require "lunatile"

local weakly_congruent = {
  { "1", "1", true },
  { "2", "2", true },
  { "1", "2", true },
  { "1", "(1)", true },
  { "2", "(2)", true },
  { "1", "(2)", true },
  { "2", "(1)", true },
  { "(1)", "1", false },
  { "(2)", "2", false },
  { "(1)", "2", false },
  { "(2)", "1", false },
  { "(1)", "(1)", true },
  { "(2)", "(2)", true },
  { "(1)", "(2)", true },
  { "1", "(1,1)", true },
  { "(1)", "(1,1)", false },
  { "(1,1)", "(1,1)", true },
  { "1", "(1,(1,1))", true },
  { "(1)", "(1,(1,1))", false },
  { "(1,1)", "(1,(1,1))", true },
  { "2", "(2,2)", true },
  { "(2)", "(2,2)", false },
  { "(1,1)", "(2,2)", true },
  { "(1,(1,1))", "(2)", false },
  { "(1,(1,1))", "(1,1)", false },
  { "(1,(1,1))", "(2,(2,2))", true },
  { "(1)", "((2,2),(2,2))", false },
  { "(1,1)", "((2,2),(2,2))", true },
  { "(1,(1,1))", "((2,2),(2,2))", true },
}

local weakly_compatible = {
  { "16", "16", true },
  { "12", "12", true },
  { "8", "8", true },
  { "16", "12", false },
  { "16", "8", false },
  { "8", "16", true },
  { "(16)", "(16)", true },
  { "16", "(16)", true },
  { "(16)", "16", false },
  { "8", "(16)", true },
  { "(16)", "8", false },
  { "12", "(16)", false },
  { "(16)", "12", false },
  { "(2,8)", "(2,8)", true },
  { "16", "(2,8)", true },
  { "(16)", "(2,8)", false },
  { "(2,8)", "(16)", false },
  { "(2,8)", "(2,(2,4))", true },
  { "((2,8))", "((2,8))", true },
  { "16", "((2,8))", true },
  { "8", "((2,8))", true },
  { "(16)", "((2,8))", true },
  { "((2,8))", "(16)", false },
  { "((2,(4,2)))", "((2,(4,2)))", true },
  { "16", "((2,(4,2)))", true },
  { "8", "((2,(4,2)))", true },
  { "(16)", "((2,(4,2)))", true },
  { "((2,(4,2)))", "(16)", false },
  { "((2,8))", "((2,(4,2)))", true },
  { "((2,(4,2)))", "((2,8))", false },
}

local function declare(name, checks)
  describe("CuTe's " .. name .. " test", function()
    for _, check in ipairs(checks) do
      local first, second, answer = table.unpack(check)
      it(("%s and %s: %s"):format(first, second, answer), function()
        assert.equal(answer, lt[name](lt.parse(first), lt.parse(second)))
      end)
    end
  end)
end

declare("weakly_congruent", weakly_congruent)
declare("weakly_compatible", weakly_compatible)

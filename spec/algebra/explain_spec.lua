local lt = require "lunatile"
local refuses = require("spec.support").refuses
local tables = require "spec.algebra.tables"

local function says(text, ...)
  for _, piece in ipairs { ... } do
    assert.matches(piece, text, 1, true)
  end
end

describe("lt.explain", function()
  it("walks a composition leaf by leaf", function()
    assert.equal([[
composition((6,2):(8,2), (4,3):(3,1))
  R(i) = A(B(i)), with A = (6,2):(8,2) and B = (4,3):(3,1).
  Leaf 4:3 of B picks the indices 0, 3, 6, 9, where A has 0, 24, 2, 26.
    A step of 3 is the coordinate (3,0), offset 24, and 2 such steps stay even: 2:24.
    A step of 6 is the coordinate (0,1), offset 2, and 2 such steps stay even: 2:2.
    So it becomes (2,2):(24,2).
  Leaf 3:1 of B picks the indices 0, 1, 2, where A has 0, 8, 16.
    So it becomes 3:8.
Result: ((2,2),3):((24,2),8)]], lt.explain("composition", "(6,2):(8,2)", "(4,3):(3,1)"))
  end)

  it("notes holes and overhang, and only where there are some", function()
    says(lt.explain("complement", "(2,2):(3,11)", 50), "Holes: 6 does not divide 11")
    says(lt.explain(lt.zipped_divide, lt.row_major { 10, 8, 2 }, { 4, lt.all }),
      "Overhang: the last copy ends at 11, which is 2 past", "8:2 is kept", "beyond the tiler")
    says(lt.explain("composition", "4:2", 6), "Overhang: B reaches index 5")
    local exact = lt.explain("logical_divide", "24:1", "4:2")
    assert.is_nil(exact:find "Overhang" or exact:find "Holes")
  end)

  it("shows a product's complement", function()
    says(lt.explain("blocked_product", "(2,2):(1,2)", "(2,3):(3,1)"), "4 * 6 = 24",
      "The complement is 6:4", "start at (2,3):(12,4)", "blocks stay whole")
  end)

  it("goes as far as it can, and ends with the refusal", function()
    says(lt.explain("logical_divide", "(6,2):(1,10)", 4), "where A has 0, 4, 12, 20",
      "\nRefused: logical_divide((6,2):(1,10), 4)", "by-mode tiler")
  end)

  it("shows the sum that fails when each leaf has a layout", function()
    says(lt.explain("composition", "(4,4):(1,10)", "(3,3):(1,1)"), "At index 8, B picks 2 + 2 = 4.",
      "the coordinate (0,1), where A has 10, but the leaves give 2 + 2.")
  end)

  it("says where spare tiles come from", function()
    says(lt.explain("logical_divide", "(6,2):(1,10)", 4), "extents of (6,2) are divided in turn")
    assert.is_nil(lt.explain("logical_divide", "(8,2):(1,10)", 4):find "spare")
  end)

  it("regroups nothing after a refusal", function()
    assert.is_nil(lt.explain("zipped_divide", "8:1", { 2, 2 }):find "Regroup")
  end)

  it("looks under a swizzle", function()
    says(lt.explain("composition", "Sw<1,0,1>", "8:1"), "Result: Sw<1,0,1> o 0 o 8:1")
    says(lt.explain("composition", "8:2", "Sw<1,0,1> o 8:1"), "stays unevaluated")
    says(lt.explain("logical_divide", "Sw<1,0,1> o 8:1", 2), "the steps act on 8:1")
    says(lt.explain("composition", lt.swizzle(1, 0, 1), lt.layout(8)), "stays unevaluated")
  end)

  it("reaches the result of every conformance row", function()
    for _, row in ipairs(tables.rows "cases") do
      if row.op:find "^comp[ol]" or row.op:find "_divide$" or row.op:find "_product$" then
        local text = lt.explain(row.op, tables.arguments(row))
        if row.result == "error" then
          says(text, "\nRefused: " .. row.op)
        else
          assert.equal(row.result, text:match "\nResult: (.*)$")
          assert.is_nil(text:find "The steps stop here", text)
        end
      end
    end
  end)

  it("refuses other operations and bad operands", function()
    refuses(function() lt.explain("coalesce", "8:1") end, "one of blocked_product")
    refuses(function() lt.explain("composition", 8, 2) end, "first operand")
    refuses(function() lt.explain("composition", "8:1", 2.5) end, "2.5")
  end)
end)

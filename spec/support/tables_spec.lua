local tables = require "lunatile.support.tables"

describe("operations on tables", function()
  it("map leaves out nil and false", function()
    assert.same({ 10, 30 }, tables.map({ 1, 2, 3 }, function(n) return n ~= 2 and 10 * n end))
  end)

  it("merged keeps the later of two fields, and changes neither table", function()
    local first = { a = 1, b = 2 }
    assert.same({ a = 1, b = false }, tables.merged(first, { b = false }))
    assert.same({ a = 1, b = 2 }, first)
  end)

  it("sorted_by keeps the order of equals", function()
    assert.same({ "d", "b", "cc", "aa" },
      tables.sorted_by({ "cc", "d", "aa", "b" }, function(word) return #word end))
  end)

  it("crossed varies the maps faster", function()
    assert.same({ { m = 1, k = 3 }, { m = 2, k = 3 }, { m = 1, k = 4 }, { m = 2, k = 4 } },
      tables.crossed({ { m = 1 }, { m = 2 } }, { "k" }, { 3, 4 }))
  end)
end)

local laws = require "spec.algebra.laws"
local lt = require "lunatile"
local tables = require "spec.algebra.tables"

local function by_operation(rows)
  local groups, names = {}, {}
  for _, row in ipairs(rows) do
    if not groups[row.op] then
      groups[row.op], names[#names + 1] = {}, row.op
    end
    table.insert(groups[row.op], row)
  end
  return groups, names
end

local function mismatches(rows)
  local found = {}
  for _, row in ipairs(rows) do
    local ok, result = tables.run(row)
    if (ok and tostring(result) or "error") ~= row.result then
      found[#found + 1] = ("%s, got %s"):format(row.line, result)
    end
  end
  return found
end

describe("CuTe's answers", function()
  local rows = tables.rows "cases"
  local groups, names = by_operation(rows)

  it("are 3564 rows of 47 operations", function()
    assert.same({ 3564, 47 }, { #rows, #names })
  end)

  for _, name in ipairs(names) do
    it("match for " .. name, function()
      assert.same({}, mismatches(groups[name]))
    end)
  end

  it("print as they were read", function()
    for _, row in ipairs(rows) do
      for _, text in ipairs(row.op == "swizzle" and {} or row.arguments) do
        assert.equal(text, tostring(lt.parse(text)))
      end
    end
  end)
end)

it("gives the right value for inputs from public bug reports", function()
  assert.same({}, mismatches(tables.rows "reported"))
end)

describe("where CuTe is wrong", function()
  for _, row in ipairs(tables.rows "cute_wrong") do
    it(row.op .. " " .. table.concat(row.arguments, " "), function()
      local ok, result = tables.run(row)
      if row.remark:find "^padding" then
        assert.is_false(ok)
        assert.matches("by-mode tiler", result, 1, true)
      elseif ok then
        assert.not_equal(row.result, tostring(result))
        laws[row.op](result, tables.arguments(row))
      else
        assert.matches(row.op .. "(" .. row.arguments[1], result, 1, true)
      end
    end)
  end
end)

describe("where CuTe refuses", function()
  it("answers every row that is known to have an answer", function()
    local answered = 0
    for _, row in ipairs(tables.rows "cute_refuses") do
      local valid = row.remark:match "^a valid answer is (.*)"
      if valid then
        assert.equal(valid, tostring(lt[row.op](tables.arguments(row))), row.line)
        answered = answered + 1
      end
    end
    assert.equal(40, answered)
  end)

  it("meets the law on the other rows that it answers", function()
    local checked = 0
    for _, row in ipairs(tables.rows "cute_refuses") do
      local ok, result = tables.run(row)
      if ok and laws[row.op] and not row.arguments[#row.arguments]:find "^<" then
        laws[row.op](result, tables.arguments(row))
        checked = checked + 1
      end
    end
    assert.is_true(checked > 40)
  end)
end)

local lt = require "lunatile"
local refuses = require("spec.support").refuses
local samples = require "spec.algebra.samples"

local _, check, prints = lt.all, samples.check, samples.prints

local function sum(a, b)
  if type(a) ~= "table" then
    return a + b
  end
  local total = {}
  for i = 1, math.max(#a, #b) do
    total[i] = sum(a[i], b[i])
  end
  return total
end

---An identity layout, flat or nested, with or without an origin.
local function any_coordinates()
  local m, n, k = math.random(4), math.random(4), math.random(3)
  return lt.layout((samples.pick {
    "(%d,%d,%d):(1@0,1@1,1@2)", "(%d,%d,%d):(1@1,2@0@2,1@1@2)",
    "ArithTuple(5,0,-7,1) o (%d,%d,%d):(1@2,1@0,1@1)",
    "ArithTuple((0,0),0,0) o (%d,%d,%d):(1@0@0,0,1@1)",
  }):format(m, n, k))
end

describe("a layout made from a coordinate layout", function()
  it("has its axes, and prints and reads back with them", function()
    local composed = 0
    local function agrees(result, a, index_of, law)
      local again = lt.layout(tostring(result))
      check(again == result and again:axes() == a:axes(), "reading back", result)
      for i = 0, result:size() - 1 do
        check(result(i) == a(index_of(i)) and again(i) == result(i), law, a, result, i)
      end
    end
    samples.each(300, function()
      local a, b = any_coordinates(), samples.layout(2)
      local function same(i) return i end
      agrees(a:coalesce(), a, same, "coalesce")
      agrees(a:coalesce { 1, _ }, a, same, "coalesce by mode")
      agrees(a:group(0, 2):flatten(), a, same, "flatten")
      agrees(a:with_shape(a:size()), a, same, "with_shape")
      agrees(a:mode(0), a, same, "mode")
      agrees(a:take(0, 2), a, same, "take")
      agrees(a:select_modes { 1 }, a, function(i) return { 0, i, 0 } end, "select_modes")
      agrees(a:dice(_, _, _), a, same, "dice")
      agrees(a:composition { _ }, a, same, "composition by mode")
      agrees(a:zipped_divide { 1, 1 }:mode(0), a, same, "zipped_divide")
      agrees(a:mode(0):filter(), a, same, "filter")
      local ok, result = pcall(lt.composition, a, b)
      if ok then
        composed = composed + 1
        agrees(result, a, b, "composition")
      end
    end)
    assert.is_true(composed > 50)
  end)

  it("adds up with its origin to the whole, when sliced", function()
    samples.each(200, function()
      local a = any_coordinates()
      local last = a:mode(2):size() - 1
      local row, start = a:slice(_, 0, last), a:slice_offset(_, 0, last)
      local tile, origin = a:local_tile({ 1, 1, 1 }, { 0, 0, last })
      check(a(0, 0, last) == sum(origin, tile(0)), "local_tile", a)
      for i = 0, row:size() - 1 do
        check(a(i, 0, last) == sum(start, row(i)), "slice", a, i)
      end
    end)
  end)

  it("shows the axes that its strides do not, and compares by shape and stride", function()
    local plane = lt.make_identity_layout { 4, 6, 8 }:take(0, 2)
    prints("ArithTuple(0,0,0) o (4,6):(1@0,1@1)", plane)
    assert.equal(lt.layout "(4,6):(1@0,1@1)", plane)
    prints("ArithTuple(0,0) o 1:0", lt.make_identity_layout { 1, 1 }:coalesce())
    prints("ArithTuple(0,0) o 0:0", lt.make_identity_layout { 0, 3 }:coalesce())
    prints("0:0", lt.make_identity_layout { 0, 3 }:nullspace())
    assert.same({ 0, 0 }, lt.layout "4:0@1"(3))
    assert.same({ 1, 0, { 2 } }, lt.make_layout("ArithTuple(0,0,0) o 2:1@0", "3:1@0@2")(1, 2))
  end)

  it("has a predicate, with its origin and its nesting", function()
    local tile = lt.layout "ArithTuple(8,(0,2)) o (4,2,2):(1@0,1@0@1,1@1@1)"
    local inside = tile:predicate { 10, { 2, 3 } }
    for i = 0, tile:size() - 1 do
      assert.equal(tile(i)[1] < 10 and tile(i)[2][2] < 3, inside(i))
    end
    prints("(4,6):(1,0) < 3", lt.make_identity_layout { 4, 6, 8 }:take(0, 2):predicate { 3, 6 })
    refuses(function() tile:predicate { 10, 6 } end, "does not nest like")
  end)

  it("never loses an origin", function()
    local moved = lt.layout "ArithTuple(0,8) o (4,4):(1@0,1@1)"
    assert.same({ 0, 8 }, select(2, moved:parts()))
    assert.equal(10, moved:axis(1)(0, 2))
    assert.are_not.equal(moved:inner(), moved)
    assert.are_not.equal(lt.layout "ArithTuple(0,4) o (4,4):(1@0,1@1)", moved)
    refuses(function() moved:append "2:1@2" end, "plain or swizzled")
    refuses(function() lt.append("Sw<1,0,1> o 8:0", "2:1@0") end, "coordinate layout")
    refuses(function() lt.prepend("Sw<1,0,1> o 8:0", "2:1@0") end, "coordinate layout")
    refuses(function() moved:with_inner "2:1@2" end, "do not nest like the origin")
    refuses(function() lt.composition("(4,16):(1,4)", moved) end, "coordinate layout")
    refuses(function() lt.composition("Sw<1,0,1>", moved) end, "coordinate layout")
    refuses(function() moved:cosize() end, "coordinate layout")
  end)
end)

describe("a coordinate layout on the right of a composition", function()
  it("picks modes", function()
    prints("(4,4):(1,4)", lt.composition("(4,4):(4,1)", "(4,4):(1@1,1@0)"))
    prints("(3,(2,2)):(20,(1,10))", lt.composition("((2,2),6):((1,10),20)", "(3,4):(1@1,1@0)"))
    prints("(3,2):(8,1)", lt.composition("(2,(4,3)):(1,(2,8))", "(3,2):(1@1@1,1@0)"))
    prints("((3,2),2):((4,1),16)",
      lt.composition("((2,3),4):((1,4),16)", { "(3,2):(1@1,1@0)", 2 }))
    prints("Sw<1,0,2> o 0 o (4,4):(1,4)",
      lt.composition("Sw<1,0,2> o (4,4):(4,1)", "(4,4):(1@1,1@0)"))
    prints("(2,2):(1@1,1@0)", lt.composition(lt.make_identity_layout { 2, 2 }, "(2,2):(1@1,1@0)"))
    refuses(function() lt.composition("(4,4):(4,1)", "2:1@2") end, "axis 2", "has no mode 2")
    assert.matches("Result: (4,4):(1,4)",
      lt.explain("composition", "(4,4):(4,1)", "(4,4):(1@1,1@0)"), 1, true)
  end)

  it("gives A(B(i)), or no layout has those values", function()
    local answered = 0
    samples.each(1000, function()
      local a = lt.make_layout(samples.layout(2, true), samples.layout(2, true))
      local steps = {}
      for i = 1, 3 do
        steps[i] = ("%d@%d"):format(math.random(0, 3), math.random(0, 1))
      end
      local b = lt.layout(("ArithTuple(0,0) o ((%d,%d),%d):((%s,%s),%s)"):format(math.random(4),
        math.random(2), math.random(4), table.unpack(steps)))
      local ok, result = pcall(lt.composition, a, b)
      answered = answered + (ok and 1 or 0)
      check(ok and lt.compatible(b, result) or result:find "no layout exists", "shape", a, b)
      for i = 0, ok and b:size() - 1 or -1 do
        check(result(i) == a(b(i)), "composition", a, b, i)
      end
    end)
    assert.is_true(answered > 300)
  end)
end)

describe("a coordinate layout on the right of a divide", function()
  it("divides each mode by its own axis", function()
    prints("(4,(8,2)):(1,(9,4))", lt.zipped_divide("(8,8):(9,1)", "4:1@1"))
    prints("(4,(2,8)):(18,(9,1))", lt.zipped_divide("(8,8):(9,1)", "4:2@0"))
    prints("(2,(3,(4,3))):(12,(1,(3,24)))", lt.logical_divide("(3,(4,6)):(1,(3,12))", "2:1@1@1"))
    assert.equal(lt.zipped_divide("(8,6):(9,1)", { 4, 2 }),
      lt.zipped_divide("(8,6):(9,1)", lt.make_identity_layout { 4, 2 }))
    assert.matches("Result: (4,(8,2))",
      lt.explain("zipped_divide", "(8,8):(9,1)", "4:1@1"), 1, true)
    refuses(function() lt.logical_divide("(8,8):(9,1)", "2:1@2") end, "has no mode 2")
    refuses(function() lt.logical_divide(lt.layout(("(%s2)"):format(("2,"):rep(40))), "2:1@0") end,
      "limit of 16 axes")
  end)

  it("has A(B(i)) for its tile, and every element of A in some tile", function()
    local answered = 0
    samples.each(400, function()
      local a = lt.make_layout(samples.layout(2, true), samples.layout(2, true))
      local b = lt.layout(("ArithTuple(0,0) o (%d,%d):(%d@%d,%d@%d)"):format(math.random(3),
        math.random(3), math.random(2), math.random(0, 1), math.random(3), math.random(0, 1)))
      local ok, result = pcall(lt.logical_divide, a, b)
      if ok and a:size() > 0 and a:size() <= 512 then
        answered = answered + 1
        local reached = {}
        for i = 0, result:size() - 1 do
          reached[result(i)] = true
          check(i >= b:size() or result(i) == a(b(i)), "tile", a, b, i)
        end
        for i = 0, a:size() - 1 do
          check(reached[a(i)], "cover", a, b, i)
        end
      end
    end)
    assert.is_true(answered > 100)
  end)
end)

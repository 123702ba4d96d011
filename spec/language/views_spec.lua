local lt = require "lunatile"
local scripts = require "spec.language.scripts"

local evaluate, nested, numbered, refuses, run, tensor, zeros = scripts.evaluate, scripts.nested,
  scripts.numbered, scripts.refuses, scripts.run, scripts.tensor, scripts.zeros
local all, span = lt.all, lt.span

-- Each view must mean the same of an argument, of registers and of a value that was computed.
local function shows(expected, view, x, ...)
  for kind, source in pairs {
    argument = function(a) return a end,
    value = function(a) return (a + 0):to(a:type()) end,
    registers = function(a) return lt.registers(a:type(), a:shape(), { fill = a }) end,
  } do
    assert.same(expected, (evaluate(function(a, ...) return view(source(a), ...) end, x, ...)),
      kind)
  end
end

describe("slice", function()
  local x = numbered { 3, 5 }

  it("follows Python", function()
    shows({ 10, 11, 12, 13, 14 }, function(a) return a:slice(1) end, x)
    shows({ 4, 14, 24 }, function(a) return a:slice(all, -1) end, x)
    shows({ { 11, 13 }, { 21, 23 } }, function(a) return a:slice(span(1), span(1, 99, 2)) end, x)
    shows({ 24, 22, 20 }, function(a) return a:slice(2, span(nil, nil, -2)) end, x)
    shows({ 2, 3 }, function(a) return a:slice(0, span(-3, -1)) end, x)
    refuses("lt.copy(y, x:slice(8))", "the index of mode 0 is out of range: it is 8")
    refuses("lt.copy(y, x:slice(0, 0, 0))", "3 entries are too many")
    refuses("lt.copy(y, x:slice(alpha))", "must be of an integer type")
    refuses("lt.copy(y, x:slice(ids))", "must be a scalar")
  end)

  it("takes traced indices, and spans of a constant length", function()
    shows(13, function(a, i, n) return a:slice(i:slice(0), n) end, x, tensor("u8", { 1 }), 3)
    shows({ 14, -1 }, function(a, i)
      local first = i:slice(0)
      return a:slice(1, span(first * 2, (first + 1) * 2), { outside = -1 })
    end, x, tensor("i32", { 2 }))
    shows({ -1, -1 }, function(a, n) return a:slice(n, span(0, 2), { outside = -1 }) end, x,
      1 << 40)
    shows({ 12, 13 }, function(a, i)
      return a:slice(1, span(i:slice(0), i:slice(0) + 2), { outside = -1 })
    end, x, tensor("i32", { 2 }))
    refuses("lt.copy(y, x:slice(lt.span(0, n)))", "stop - first must be constant", "in a local")
    refuses("x:slice(lt.span(ids:slice(0), ids:slice(1) + 2))", "must be constant")
    refuses("local stop = ids:slice(0) + 2\nids:copy(1)\nx:slice(lt.span(ids:slice(0), stop))",
      "must be constant")
  end)

  it("pads a span with `outside`, and still counts negative numbers from the end", function()
    local function padded(expected, entry)
      shows(expected, function(a) return a:slice(1, entry, { outside = -1 }) end, x)
    end
    padded({ 13, 14, -1, -1 }, span(3, 7))
    padded({ -1, 14, 12 }, span(6, 0, -2))
    padded({ -1, -1, 10 }, span(-7, -4))
    padded({ 14, -1 }, span(-1, 6))
    padded({ 14, 12, 10 }, span(nil, nil, -2))
    padded(14, -1)
    refuses("x:slice(lt.span(0, math.maxinteger), {outside = 0})", "span: each end")
    refuses("x:local_tile({4, 4}, {0, 0}, y)", "the options must be a table", "Tile")
  end)

  it("raises when the kernel runs, if a traced index is out of range and is used", function()
    refuses("local row = x:slice(n + 5) --!\nlt.copy(y, row)",
      "out of range: it must be from 0 to 7")
    refuses("lt.copy(y:slice(ids:slice(0) - 1), 1)", "out of range")
    local out = zeros("i32", { 3 })
    run(function(a, into)
      local i = lt.block_coordinates(3)
      local below = a:slice(i + 1, 0)
      lt.when(i:less(2), function() lt.copy(into:slice(i), below) end)
    end, x, out)
    assert.same({ 10, 20, 0 }, out:to_table())
  end)
end)

describe("the views of a layout", function()
  local function agrees(shape, view)
    local layout, x = lt.row_major(shape), zeros("i32", shape)
    lt.copy(x:view(lt.layout(layout:size())),
      tensor("i32", nested({ layout:size() }, function(i) return i end)))
    local expected, origin = view(layout)
    shows(nested(lt.product_each(expected), function(...)
      return (origin or 0) + (expected:rank() == 1 and expected((...)) or expected { ... })
    end), view, x)
  end

  it("mean on a tile what they mean on its layout", function()
    for _, name in ipairs { "composition", "logical_divide", "zipped_divide", "tiled_divide",
      "flat_divide" } do
      for _, tiler in ipairs { { 2, 3 }, { "2:2", all }, { 4 }, lt.layout "(2,2):(1,4)" } do
        agrees({ 4, 6, 2 }, function(x) return lt[name](x, tiler) end)
      end
    end
    for _, coordinate in ipairs { { 1, 1, 1 }, { 1, all, 0 }, { all, 1 }, { 1 } } do
      agrees({ 4, 6, 2 }, function(x) return x:local_tile({ 2, 3 }, coordinate) end)
    end
    agrees({ 4, 6 }, function(x) return x:local_tile({ 2, all }, { 1, all }) end)
    refuses("x:local_tile({3, lt.all}, {0, 0})", "tiles of one element", "its size, 8")
    agrees({ 4, 6 }, function(x) return x:zipped_divide(8) end)
  end)

  it("reshape in row-major order, permute and broadcast", function()
    local x = numbered { 2, 3 }
    shows({ { 0, 10 }, { 1, 11 }, { 2, 12 } }, function(a) return a:permute(-1, 0) end, x)
    shows({ { 0, 10, 1 }, { 11, 2, 12 } }, function(a) return a:permute { 1, 0 }:reshape { 2,
      -1 } end, x)
    shows({ { { 0, 1 } }, { { 2, 10 } }, { { 11, 12 } } },
      function(a) return a:reshape(3, 1, 2) end, x)
    shows({ { 1, 11 }, { 1, 11 } }, function(a) return a:slice(all, 1):broadcast { 2, 2 } end, x)
    shows({ { 0, 1, 2, 0 }, { 10, 11, 12, 10 } },
      function(a) return lt.concat({ a, a:slice(all, span(0, 1)) }, -1) end, x)
    refuses("lt.copy(y, x:reshape { 7, 9 })", "{8, 8} and {7, 9} differ in size")
    refuses("lt.copy(y, x:permute(0, 0))", "given twice")
    refuses("lt.copy(y, x:broadcast { 8 })", "does not stretch")
    refuses("lt.copy(y, lt.concat { x, ids })", "may differ only in mode 0")
  end)

  it("work over extents", function()
    local m = lt.extent("m", 1, 50)
    local plan = lt.kernel(function(x, out)
      local rows = x:reshape { -1, 2 }
      local i = lt.block_coordinates(lt.ceil_div(rows:shape()[1], 4))
      lt.copy(out:local_tile(4, i), rows:flat_divide { 4 }:slice(all, i, 1))
    end):plan(lt.spec("i32", lt.row_major { m, 6 }), lt.spec("i32", lt.layout(3 * m)),
      { device = scripts.device })
    local out = scripts.device:tensor("i32", lt.layout(6))
    plan { numbered { 2, 6 }, out }
    assert.same({ 1, 3, 5, 11, 13, 15 }, out:to_table())
  end)
end)

describe("local_tile", function()
  it("needs no check of a coordinate that was made from the same extent", function()
    local spec = lt.spec("f32",
      lt.row_major { lt.extent("m", 1, 9999), lt.extent("n", 8, 80, { step = 8 }) })
    local traced = scripts.trace(function(x, y)
      local counts = lt.ceil_div(x:shape(), { 4, 8 })
      local i = lt.block_coordinates(counts[1])
      for k in lt.steps(lt.minimum(i + 1, counts[2])) do
        lt.copy(y:local_tile({ 4, 8 }, { i, k }), x:local_tile({ 4, 8 }, { i, k }))
      end
    end, spec, spec)
    assert.same({}, scripts.instructions(traced, "check"))
    assert.equal(1, #scripts.instructions(traced, "load")[1].bounds)
    refuses("lt.copy(y, x:local_tile({ 8, 8 }, { 0, 1 }))",
      "the coordinate of mode 1 is out of range")
    refuses("local i = lt.block_coordinates(3)\nlt.copy(y:local_tile({ 4, 8 }, { i, 0 }), 1)",
      "the coordinate of mode 0 is out of range")
  end)

  it("gives a stencil its halo", function()
    local x, y = numbered({ 5, 7 }, "f32"), zeros("f32", { 5, 7 })
    run(function(from, to)
      local place = { lt.block_coordinates(lt.ceil_div(from:shape(), { 4, 4 })) }
      local tile = from:local_tile({ 4, 4 }, place, { halo = 1, outside = 0 })
      local function at(i, j) return tile:slice(span(1 + i, 5 + i), span(1 + j, 5 + j)) end
      local right = from:local_tile({ 4, 4 }, place, { offset = { 0, 1 }, outside = 0 })
      lt.copy(to:local_tile({ 4, 4 }, place), at(-1, 0) + at(1, 0) + at(0, -1) + right - 4 * at(0,
        0))
    end, x, y)
    local function at(i, j) return i >= 0 and i < 5 and j >= 0 and j < 7 and 10 * i + j or 0 end
    assert.same(nested({ 5, 7 }, function(i, j)
      return at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1) - 4 * at(i, j)
    end), y:to_table())
  end)

  it("lets the last view that an element leaves decide what it is", function()
    local x = tensor("i32", { 1, 2, 3 })
    shows({ 8, 7, 1, 2, 3, 7, 8 }, function(a)
      return a:local_tile(3, 0, { halo = 1, outside = 7 }):local_tile(5, 0,
        { halo = 1, outside = 8 })
    end, x)
    assert.equal(20 / 5, (evaluate(function(a)
      return a:local_tile(3, 0, { halo = 1, outside = 7 }):local_tile(8, 0):mean()
    end, x)))
    assert.equal(22 / 5, (evaluate(function(a)
      return a:local_tile(4, 0):local_tile(4, 0, { halo = 1, outside = 8 }):to "f64":mean()
    end, x)))
    refuses("lt.copy(y, (x + 1):local_tile({ 5, 5 }, { 1, 1 }):sum())",
      "may overhang a tile that was computed")
  end)
end)

describe("indices", function()
  local x = numbered { 3, 4 }

  it("gather, as take and take_along_axis do", function()
    shows({ { 20, 21, 22, 23 }, { 0, 1, 2, 3 } }, function(a, ids) return a:gather(0, ids) end, x,
      tensor("i64", { 2, 0 }))
    shows({ { 13, 10 }, { 11, 11 } }, function(a, ids) return a:slice(1):gather(0, ids) end, x,
      tensor("u4", { { 3, 0 }, { 1, 1 } }))
    shows({ { 3 }, { 10 }, { 22 } }, function(a, ids) return a:gather_along(1, ids) end, x,
      tensor("i32", { { 3 }, { 0 }, { 2 } }))
    shows({ 1, 0, 3, 2 },
      function(a) return a:slice(0):gather(0, a:slice(0):coordinates(0) ~ 1) end, x)
    shows({ -5, 2, -5, -5 }, function(a, ids) return a:slice(0):gather(0, ids,
      { outside = -5 }) end, x,
      tensor("i64", { -1, 2, 4, (1 << 62) + 1 }))
    shows({ 7, 8, 12, 7 }, function(a, ids)
      local picked = a:slice(1, span(2, 3)):gather(0, ids, { outside = 8 })
      return picked:local_tile(2, 0, { halo = 1, outside = 7 })
    end, x, tensor("i32", { 1, 0 }))
    refuses("lt.copy(y, x:gather(0, ids + 8))", "gather: an index is out of range")
    refuses("lt.copy(y, (x * 2):gather(0, ids - 1))", "gather: an index is out of range")
    refuses("lt.copy(y, x:gather(0, x))", "must be of an integer type, not f32")
    refuses("lt.copy(y, x:gather_along(0, ids))", "as many modes as the tile")
  end)

  it("ignore an index that is absent", function()
    local out = zeros("i32", { 3 })
    run(function(a, ids, into)
      lt.copy(into:local_tile(4, 0), a:slice(1):gather(0, ids:local_tile(4, 0) - 1))
    end, x, tensor("i32", { 4, 1, 2 }), out)
    assert.same({ 13, 10, 11 }, out:to_table())
  end)

  it("scatter, skipping or refusing what is out of range", function()
    local out = zeros("i32", { 2, 4 })
    run(function(a, ids, into) lt.scatter(into, 0, ids, a, { outside = "skip" }) end, x,
      tensor("i32", { 1, -1, 0 }), out)
    assert.same({ { 20, 21, 22, 23 }, { 0, 1, 2, 3 } }, out:to_table())
    run(function(ids, into) lt.scatter(into, 1, ids, -1) end, tensor("i32", { { 3 }, { 0 } }), out)
    assert.same({ { 20, 21, 22, -1 }, { -1, 1, 2, 3 } }, out:to_table())
    refuses("lt.scatter(y, 0, ids + 8, x)", "scatter: an index is out of range")
  end)

  it("add and take extremes atomically", function()
    local counts, ends = zeros("i32", { 3 }), tensor("f32", { 1, 1 })
    run(function(ids, into, extremes)
      local own = ids:local_tile(2, (lt.block_coordinates(3)))
      lt.scatter(into, 0, own, 1, { atomic = "add" })
      lt.atomic_add(into:gather(0, own), 10)
      lt.atomic_min(extremes:slice(0), own:min())
      lt.atomic_max(extremes:slice(1), own:max())
    end, tensor("i32", { 2, 2, 0, 2, 1 }), counts, ends)
    assert.same({ { 11, 11, 33 }, { 0, 2 } }, { counts:to_table(), ends:to_table() })
    refuses("lt.atomic_add(lt.registers('f32', 8), 1)", "not registers")
    refuses("lt.atomic_max(ids:recast 'f16', 1)", "there is none for f16")
  end)
end)

describe("recast", function()
  it("reads registers at once, even as their own type", function()
    for _, type in ipairs { "i32", "u32" } do
      shows({ 2, 2 }, function(a)
        local kept = lt.registers("i32", { 2 }, { fill = a })
        local before = kept:recast(type)
        lt.copy(kept, 5)
        return before
      end, tensor("i32", { 2, 2 }))
    end
  end)

  it("cuts and joins elements, with the lower bits first", function()
    local words = tensor("u16", { { 0x4321, 0x8765 }, { 0x00a9, 0x3f80 } })
    shows({ { 1, 2, 3, 4, 5, 6, 7, 8 }, { 9, 10, 0, 0, 0, 8, 15, 3 } },
      function(a) return a:recast "u4" end, words)
    shows({ { 0x87654321 }, { 0x3f8000a9 } }, function(a) return lt.recast(a, "u32") end, words)
    shows({ -87, 0 }, function(a) return a:slice(1, span(0, 1)):recast "i8" end, words)
    shows({ 0x3f8000a9 }, function(a) return a:slice(1):recast "i32" end, words)
    shows(1, function(a) return a:slice(1, 1):recast "bf16" end, words)
    shows(words:to_table(), function(a) return a:recast "u32":recast(a:type()) end, words)
    refuses("lt.copy(y, x:slice(lt.all, 0):recast 'u8')", "no mode of this view is a run")
    refuses("lt.copy(y, x:slice(0, lt.span(1, 5)):recast 'f64')", "no mode of this view is a run")
    refuses("lt.copy(y, x:recast 'bool')", "no bool")
  end)

  it("writes through to an argument, at any size, and to shared memory", function()
    local plan = lt.kernel(function(out)
      local staged = lt.shared("u16", lt.row_major { 2 })
      lt.copy(staged:recast "u8", staged:recast "u8":coordinates(0) + 1)
      local halves = out:recast "u16"
      lt.copy(halves:local_tile(2, (lt.block_coordinates(out:shape()))), staged)
    end):plan(lt.spec("u32", lt.row_major { lt.extent("m", 1, 9) }), { device = scripts.device })
    local out = zeros("u32", { 2 })
    plan { out }
    assert.same({ 0x04030201, 0x04030201 }, out:to_table())
  end)
end)

describe("a tile whose coordinate and offset are both huge", function()
  it("is outside, though their clamped values would cancel", function()
    local function element(x, numbers)
      return x:local_tile({ 1 }, { numbers:slice(0) },
        { offset = { numbers:slice(1) }, outside = -1 })
    end
    local x = scripts.tensor("i32", { 7, 8 })
    assert.same({ -1 },
      (scripts.evaluate(element, x, scripts.tensor("i64", { 1 << 40, -1 << 35 }))))
    assert.same({ 8 }, (scripts.evaluate(element, x, scripts.tensor("i64", { 100, -99 }))))
  end)
end)

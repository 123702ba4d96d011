local lt = require "lunatile"
local overhang = require "spec.language.overhang"
local programs = require "spec.language.programs"
local support = require "spec.support"

local count, list, matrix, spec = programs.count, programs.list, programs.matrix, programs.spec
local run, one, integers = overhang.run, overhang.one, overhang.integers
local first, put, near = overhang.first, overhang.put, overhang.near
local X, by_row, fold, sum = overhang.X, overhang.by_row, overhang.fold, overhang.sum
local cpu = lt.device "cpu"
local NAN, INFINITY = 0 / 0, math.huge

local function product(a, b, depth)
  return matrix(#a, #b, function(i, j)
    return sum(list(depth, function(k) return a[i + 1][k + 1] * b[j + 1][k + 1] end))
  end)
end

describe("absent elements", function()
  it("join no reduction, even after arithmetic", function()
    local function reduced(name)
      return run(function(x, out)
        local t = first(x, { 4, 8 }) - 1
        put(out, t[name](t, 1))
      end, { X }, { 3 })
    end
    near(by_row(function(row) return sum(row) - 5 end), reduced "sum")
    near(by_row(function(row) return sum(row) / 5 - 1 end), reduced "mean")
    near(by_row(function(row) return fold(row, math.max) - 1 end), reduced "max")
    near(by_row(function(row) return fold(row, math.min) - 1 end), reduced "min")
    near(sum(by_row(sum)) / 15,
      one(function(x, out) lt.copy(out, first(x, { 4, 8 }):mean()) end, X))
    for _, type in ipairs { "i8", "u32", "i64", "u64" } do
      assert.equal(3, one(function(x, out) lt.copy(out, first(x, { 4 }):min()) end,
        cpu:from_table(type, { 5, 3, 9 })))
    end
  end)

  it("are left out of a mean through a halo, a reshape and a strided slice", function()
    near({ 2, 14 / 4, 20 / 3 }, run(function(x, out)
      local i = lt.block_coordinates(3)
      lt.copy(out:slice(i), x:local_tile({ 2 }, { i }, { halo = 1 }):mean())
    end, { { 1, 2, 3, 4, 5, 11 } }, { 3 }))
    near(sum(by_row(sum)) / 15,
      one(function(x, out) lt.copy(out, (first(x, { 4, 8 }) + 0):reshape { 32 }:mean()) end, X))
    near(3, one(function(x, out) lt.copy(out, first(x, { 8 }):slice(lt.span(0, 8, 2)):mean()) end,
      { 1, 2, 3, 4, 5 }))
    local rows = run(function(x, out)
      lt.copy(out, lt.registers("f32", { 4 },
        { fill = (first(x, { 3, 8 }) - 1):reshape { 4, 6 }:sum(1) }))
    end, { X }, { 4 })
    near(sum(by_row(sum)) - 15, sum(rows))
  end)

  it("are never the argmax, which is the first of equals or the first NaN", function()
    assert.same({ 1, 2, 0 }, run(function(x, out) put(out, first(x, { 4, 8 }):argmax(1)) end,
      { { { -3, -1, -1, -2 }, { 5, 9, NAN, NAN }, list(4, function() return -INFINITY end) } },
      { 3 }))
    assert.equal(1, one(function(x, out) lt.copy(out, first(x, { 8 }):argmin()) end, { 4, 2, 2 }))
  end)

  it("add nothing to a running sum, and stay absent in it", function()
    assert.equal(2 + 5 + 9,
      one(function(x, out) lt.copy(out, (first(x, { 8 }) + 1):cumsum(0):sum()) end, { 1, 2, 3 }))
    assert.equal(9, one(function(x, out)
      lt.copy(out, (x:local_tile({ 4 }, { 0 }, { halo = 1 }) + 1):cumsum(0):max())
    end, { 1, 2, 3 }))
  end)

  it("count in a concatenation only where their part is chosen", function()
    near(45 / 5, one(function(x, y, out)
      lt.copy(out, lt.concat({ first(x, { 4 }), first(y, { 4 }) }, 0):mean())
    end, { 1, 2, 3 }, { 19, 20 }))
  end)

  it("give absent elements as indices, and are not checked", function()
    local function kernel(x, ids, out) put(out, x:gather(0, first(ids, { 4 }) - 1)) end
    assert.same({ 30, 10 }, run(kernel, { { 10, 20, 30 }, integers { 3, 1 } }, { 2 }))
    assert.equal(1,
      count(programs.text(kernel, spec("f32", 3), spec("i32", 2), spec("f32", 2)), "check"))
    assert.equal(20, one(
      function(x, ids, out) lt.copy(out, x:gather(0, first(ids, { 4 })):mean()) end,
      { 10, 20, 30 }, integers { 2, 0 }))
    assert.same({ -1, 7, 7 }, run(function(ids, out)
      lt.scatter(out, 0, first(ids, { 4 }), 7)
    end, { integers { 2, 1 } }, { 3 }))
  end)

  it("are 0 as a loop's count and false as a condition", function()
    assert.same({ 3, 13, 0 }, run(function(counts, out)
      local i = lt.block_coordinates(3)
      local n, total = first(counts, { 4 }):slice(i) + 2, lt.registers("f32", {})
      for _ in lt.steps(n) do
        lt.copy(total, total + 1)
      end
      lt.when(n:less(3), function() lt.copy(total, total + 11) end)
      lt.copy(out:slice(i), total)
    end, { integers { 1, 0 } }, { 3 }))
  end)

  it("are not printed", function()
    local script = support.temp_dir() .. "/print.lua"
    support.write_file(script, [[
      local lt = require "lunatile"
      local dev = lt.device(arg[1])
      lt.kernel(function(x) lt.print("x", x:local_tile({ 4 }, { 0 }) + 1, 7) end)(
        dev:from_table("f32", { 1, 2 }))
      dev:synchronize()]])
    assert.equal("x at (0): 2 7\nx at (1): 3 7\n",
      (support.shell(support.command .. " " .. support.quote(script) .. " cpu")))
  end)

  it("leave a shared tile's elements idle under an atomic, unless a present one joins", function()
    assert.same({ 7 }, run(function(x, ids, out)
      local bins = lt.shared("f32", { 4 }, { fill = 1 })
      lt.copy(bins, first(x, { 4 })) -- The last two are idle.
      lt.scatter(bins, 0, ids, first(x, { 4 }), { atomic = "add" })
      put(out, bins:sum(0, { keep = true }))
    end, { { 1, 2 }, integers { 2, 2, 3, 2 } }, { 1 }))
  end)

  it("do not come of a coordinate that is out of range, which is an error of its own", function()
    for _, view in ipairs { function(x, i) return x:slice(i - 1) end,
      function(x, i) return x:local_tile({ 1, 2 }, { i + 1, 0 }) end } do
      support.refuses(function()
        run(function(x, out)
          local i = lt.block_coordinates(2)
          lt.copy(out:slice(i), view(x, i))
        end, { { { 1, 2 }, { 3, 4 } } }, { 2, 2 })
      end, "out of range", "from 0 to 1")
    end
  end)

  it("lie past a padded view, though its padding exists", function()
    assert.equal(4, one(function(x, out)
      local padded = x:local_tile({ 3 }, { 0 }, { outside = 9 })
      put(out, first(padded, { 8 }):mean(0, { keep = true }))
    end, { 1, 2 }))
  end)

  it("are skipped by an atomic", function()
    assert.same({ 1, 2, -1, -1 },
      run(function(x, out) lt.atomic_add(out, first(x, { 4 }) + 1) end, { { 1, 2 } }, { 4 }))
  end)
end)

describe("storing an absent value to an element that exists", function()
  local function copy(x, out)
    local i = lt.block_coordinates(lt.ceil_div(out:shape(), { 4 }))
    lt.copy(out:local_tile({ 4 }, { i }), x:local_tile({ 4 }, { i }) + 1)
  end

  it("is refused at the store's line if that is provable", function()
    support.refuses(function() programs.program(copy, spec("f32", 6), spec("f32", 7)) end,
      "presence_spec.lua:", "element of out that exists, such as (6)", "{outside = value}")
  end)

  it("raises at the next synchronisation otherwise, and writes nothing there", function()
    local m, n = lt.extent("m", 1, 99), lt.extent("n", 1, 99)
    local plan = lt.kernel(copy):plan(spec("f32", m), spec("f32", n), { device = cpu })
    local out = cpu:from_table("f32", { 0, 0, 0 })
    support.refuses(function()
      plan { cpu:from_table("f32", { 1, 2 }), out }
      cpu:synchronize()
    end, "presence_spec.lua:", "an absent value is stored")
    assert.same({ 2, 3, 0 }, out:to_table())
  end)

  it("needs no check where the store's own bounds rule it out", function()
    local n = lt.extent("n", 1, 9999)
    for _, sizes in ipairs { { 7, 7 }, { 7, 6 }, { n, n } } do
      assert.equal(0,
        count(programs.text(copy, spec("f32", sizes[1]), spec("f32", sizes[2])), "check"))
    end
  end)
end)

describe("an absent index", function()
  local function added(picks, f)
    return run(function(x, i, out) lt.atomic_add(out, f(x, first(i, { 4 })) + 1) end,
      { { 3 }, picks }, { 4 })
  end

  it("gives an absent element along a mode of size 1, or a broadcast", function()
    for _, f in ipairs {
      function(x, i) return (x + 0):gather(0, i) end,
      function(x, i) return (x + 0):gather_along(0, i) end,
      function(x, i) return x:sum():broadcast { 256 }:gather(0, i) end,
      function(x, i) return x:broadcast { 256 }:gather(0, i) end,
    } do
      for _, type in ipairs { "i32", "u8" } do
        assert.same({ 3, 3, -1, -1 }, added(cpu:from_table(type, { 0, 0 }), f))
      end
    end
  end)

  it("does not reach the padding of a later view", function()
    for _, outside in ipairs { 1, 7 } do
      assert.same({ 3, -1, -1, 7 }, added(integers { 0, 0 }, function(x, i)
        return x:gather(0, i, { outside = outside }):slice(lt.span(1, 5), { outside = 7 })
      end))
    end
  end)
end)

describe("a product", function()
  local A = matrix(3, 5, function(i, k) return i - k end)
  local B = matrix(2, 7, function(j, k) return k < 5 and j + k or NAN end)

  it("takes only the k that both operands have", function()
    for _, staging in ipairs { "none", "registers", "shared" } do
      local function tile(x, k)
        local t = x:local_tile({ 4, 4 }, { 0, k })
        return staging == "none" and t or lt.copy(lt[staging]("f32", { 4, 4 }, { fill = NAN }), t)
      end
      assert.same(product(A, B, 5), run(function(a, b, out)
        local total = lt.registers("f32", { 4, 4 })
        for k in lt.steps(2) do
          lt.einsum("mk,nk->mn", tile(a, k), tile(b, k), { c = total, out = total })
        end
        put(out, total)
      end, { A, B }, { 3, 2 }), staging)
    end
  end)

  it("leaves out computed operands' absent elements, and has absent rows and columns", function()
    local expected = product(matrix(3, 5, function(i, k) return i - k + 1 end), B, 5)
    near(sum(list(3, function(i) return sum(expected[i + 1]) end)) / 6, one(function(a, b, out)
      lt.copy(out, lt.einsum("mk,nk->mn", (first(a, { 4, 8 }) + 1):to "bf16",
        first(b, { 4, 8 }):to "bf16"):mean())
    end, A, B))
  end)

  it("keeps the old value of a row that is absent, whatever the other operand holds", function()
    for _, steps in ipairs { 1, 2 } do
      assert.same({ { INFINITY, 5 + 3 * steps }, { 5, 5 } }, run(function(a, b, out)
        local total = lt.registers("f32", { 2, 2 }, { fill = 5 })
        for _ in lt.steps(steps) do
          lt.einsum("mk,nk->mn", first(a, { 2, 2 }), b, { c = total, out = total })
        end
        lt.copy(out, total)
      end, { { { 1, 2 } }, { { INFINITY, 1 }, { 1, 1 } } }, { 2, 2 }))
    end
  end)

  it("is exact where a bound mixes k with a row", function()
    assert.same({ { INFINITY, 6 }, { 4, 4 } }, run(function(a, b, out)
      lt.copy(out, lt.einsum("mk,nk->mn", first(a, { 6 }):reshape { 2, 3 }, b))
    end, { { 1, 2, 3, 4 }, { { 1, 1, INFINITY }, { 1, 1, 1 } } }, { 2, 2 }))
  end)

  it("never meets stale data in a shared tile that is written in parts", function()
    assert.same(product(A, B, 5), run(function(a, b, out)
      local total, staged = lt.registers("f32", { 4, 4 }), lt.shared("f32", { 2, 4, 4 })
      for k in lt.steps(2) do
        local part = lt.copy(staged:slice(k % 2), a:local_tile({ 4, 4 }, { 0, k }))
        lt.einsum("mk,nk->mn", part, b:local_tile({ 4, 4 }, { 0, k }), { c = total, out = total })
      end
      put(out, total)
    end, { A, B }, { 3, 2 }))
  end)
end)

describe("a product that is given as c", function()
  it("is continued by a later one, whichever has no terms", function()
    assert.same({ { 3, 3 }, { -1, -1 } }, run(function(a, b, out)
      local total
      for _, k in ipairs { 1, 0, 1 } do
        local function tile(x) return first(x, { 2, 8 }):local_tile({ 2, 4 }, { 0, k }) end
        total = lt.einsum("mk,nk->mn", tile(a), tile(b), { c = total and total:to "f32" })
      end
      lt.atomic_add(out, total + 1)
    end, { { { 1, 1, 1 } }, { { 1, 1, 1 }, { 1, 1, 1 } } }, { 2, 2 }))
  end)
end)

describe("overhang costs nothing that is not needed", function()
  local function gemm(a, b, out, finish)
    local i, j = lt.block_coordinates(lt.ceil_div({ a:shape()[1], b:shape()[1] }, { 128, 256 }))
    local total = lt.registers("f32", { 128, 256 })
    for k in lt.steps(lt.ceil_div(a:shape()[2], 64), { stages = 4 }) do
      lt.einsum("mk,nk->mn", a:local_tile({ 128, 64 }, { i, k }),
        b:local_tile({ 256, 64 }, { j, k }), { c = total, out = total })
    end
    finish(out, total, i, j)
  end

  it("in a GEMM", function()
    for _, sizes in ipairs { { 4095, 4001, 4090 },
      { lt.extent("m", 1, 4096), lt.extent("n", 1, 4096), lt.extent("k", 1, 4096) } } do
      local m, n, k = table.unpack(sizes)
      local a, b = spec("bf16", m, k), spec("bf16", n, k)
      local text = programs.text(gemm, a, b, spec("bf16", m, n), function(out, total, i, j)
        lt.copy(out:local_tile({ 128, 256 }, { i, j }), lt.relu(total))
      end)
      assert.same({ 1, 3, 0, 0, 0 }, { count(text, "declare"), count(text, "load"),
        count(text, "where"), count(text, "holds"), count(text, "check") }, text)
      text = programs.text(gemm, a, b, spec("f32", m), function(out, total, i)
        lt.atomic_max(out:local_tile({ 128 }, { i }), total:max(1))
      end)
      assert.same({ 1, 3, 1 },
        { count(text, "declare"), count(text, "load"), count(text, "where") }, text)
    end
  end)

  local function attention(q, k, v, out, options)
    local rows, type = options.rows, options.type
    local length, width = table.unpack(q:shape())
    local i, tile = lt.block_coordinates(lt.ceil_div(length, rows)), { rows, width }
    local top = lt.registers("f32", { rows, 1 }, { fill = -INFINITY })
    local total, mixed = lt.registers("f32", { rows, 1 }), lt.registers("f32", tile)
    for j in lt.steps(lt.ceil_div(length, rows), { stages = 2 }) do
      local s = lt.einsum("md,nd->mn", q:local_tile(tile, { i, 0 }), k:local_tile(tile, { j, 0 }))
      local new_top = lt.maximum(top, s:max(1, { keep = true }))
      local p, fade = lt.exp2(s * 0.25 - new_top * 0.25), lt.exp2((top - new_top) * 0.25)
      lt.copy(total, total * fade + p:sum(1, { keep = true }))
      lt.copy(mixed, mixed * fade)
      lt.copy(top, new_top)
      lt.einsum("mn,nd->md", p:to(type), v:local_tile(tile, { j, 0 }), { c = mixed, out = mixed })
    end
    lt.copy(out:local_tile(tile, { i, 0 }), mixed / total)
  end

  it("in attention, which masks only its scores", function()
    for _, length in ipairs { 1001, lt.extent("n", 1, 8192) } do
      local x = spec("bf16", length, 128)
      local text = programs.text(attention, x, x, x, x, { rows = 128, type = "bf16" })
      assert.same({ 3, 1, 2, 0, 1 }, { count(text, "declare"), count(text, "holds"),
        count(text, "where"), count(text, "check"), count(text, "store[^\n]* if ") }, text)
      assert.matches("load q.*\nloop.*load k.*load v", text)
    end
    local x = matrix(5, 2, function(i, j) return (i * 3 + j) % 4 - 1 end)
    local scores = product(x, x, 2)
    near(matrix(5, 2, function(i, d)
      local p = list(5, function(j) return 2 ^ (scores[i + 1][j + 1] / 4) end)
      return sum(list(5, function(j) return p[j + 1] * x[j + 1][d + 1] end)) / sum(p)
    end), run(function(q, k, v, out) attention(q, k, v, out, { rows = 4, type = "f32" }) end,
      { x, x, x }, { 5, 2 }))
  end)

  it("in a loop over pages, whose numbers are checked instead", function()
    local text = programs.text(function(x, pages, out)
      local top = lt.registers("f32", { 4 })
      for k in lt.steps(3) do
        lt.copy(top, lt.maximum(top, x:local_tile({ 4 }, { pages:slice(k) })))
      end
      lt.copy(out, top:sum())
    end, spec("f32", 64), spec("i32", 3), spec("f32", 1))
    assert.same({ 1, 1, 0 }, { count(text, "declare"), count(text, "check"), count(text, "where") },
      text)
    assert.equal(20, one(function(x, ids, out)
      local checked = x:gather(0, ids:slice(lt.span(0, 1))):sum()
      lt.copy(out, checked + x:gather(0, ids, { outside = "skip" }):mean())
    end, { 10, 30 }, integers { 0, 5 }))
  end)

  it("in a sum of squares, whose loads give 0 already", function()
    local text = programs.text(function(x, out)
      local t = first(x, { 8192 }):to "f32"
      lt.copy(out, (t * t):mean())
    end, spec("bf16", 4099), spec("f32", 1))
    assert.same({ 0, 1 }, { count(text, "where"), count(text, "constant 4099") }, text)
  end)
end)

local lt = require "lunatile"
local overhang = require "spec.language.overhang"
local programs = require "spec.language.programs"

local run, one, integers = overhang.run, overhang.one, overhang.integers
local first, put, near = overhang.first, overhang.put, overhang.near
local X, by_row, sum = overhang.X, overhang.by_row, overhang.sum
local cpu, list, INFINITY = lt.device "cpu", programs.list, math.huge

local SOFTMAX = by_row(function(row)
  local total = sum(list(#row, function(j) return math.exp(row[j + 1]) end))
  return list(#row, function(j) return math.exp(row[j + 1]) / total end)
end)

describe("idle elements", function()
  it("that have held data join no update, atomic or scatter", function()
    local values = { -1, -2, -3, -4, -5, -6 }
    for _, space in ipairs { "registers", "shared" } do
      assert.same({ { -6, -8, -3, -4 }, { -7, -9, -4, -5 }, { 1, 1, 0, 0 }, { -1, -1, 2, 3 } },
        run(function(x, out)
          local staged, total = lt[space]("f32", { 4 }), lt.registers("f32", { 4 })
          local places = lt[space]("i32", { 4 })
          for k in lt.steps(2) do
            lt.copy(staged, x:local_tile({ 4 }, { k }))
            lt.copy(places, -staged - 1 - 4 * k)
            lt.copy(total, total + staged)
            lt.atomic_add(out:slice(1), staged)
            lt.scatter(out:slice(2), 0, places, 1, { atomic = "add" })
            lt.scatter(out:slice(3), 0, places, places - k * (places + 1))
          end
          lt.copy(out:slice(0), total)
        end, { values }, { 4, 4 }))
    end
  end)

  it("join no update or atomic, whether or not they have held data", function()
    for _, case in ipairs { { 0, 1, 1 }, { 1, 0, 1 }, { 0, 1, 2 }, { 1, 0, 2 } } do
      assert.same({ -1, 5, -2, -2, -2, -2 }, run(function(x, out)
        local top = lt.registers("f32", { 4 }, { fill = -INFINITY })
        local seen, buffers = lt.registers("f32", { 4 }), lt.shared("f32", { 2, 4 })
        lt.copy(out, -9)
        for pass = 1, 2 do
          local staged = lt.copy(buffers:slice(pass % case[3]), x:local_tile({ 4 }, { case[pass] }))
          lt.copy(top, lt.maximum(top, staged))
          lt.copy(seen, seen + lt.exp(staged + 1))
          lt.atomic_max(out:slice(lt.span(2, 6)), staged - 1)
        end
        lt.copy(out:slice(0), top:max())
        lt.copy(out:slice(1), seen:sum())
      end, { { -1, -1, -1, -1, -1 } }, { 6 }))
    end
  end)

  it("of an accumulator join no other, and scatter nothing", function()
    assert.same({ 0, 1, 2, -1 }, run(function(x, out)
      local own, total = lt.registers("f32", { 4 }), lt.registers("f32", { 4 })
      lt.copy(own, own + first(x, { 4 }))
      lt.copy(total, total + own * 0 + 1)
      lt.copy(out:slice(2), total:sum() - 1)
      lt.scatter(out, 0, own:to "i32", 1, { atomic = "add" })
    end, { { 1, 1, 0 } }, { 4 }))
  end)

  it("stay idle through an update with a row, a column and a mask", function()
    assert.equal(2, one(function(x, w, lengths, out)
      local staged = lt.copy(lt.registers("f32", { 2, 2 }), first(x, { 2, 2 }))
      lt.copy(staged, staged * w + (w - 1):reshape { 2, 1 })
      lt.copy(staged, lt.where(staged:coordinates(0):less(lengths:slice(0)), staged, 0))
      lt.copy(out, staged:mean())
    end, { { 1, 3 } }, { 1, 1 }, integers { 2 }))
  end)

  it("that are stale stay idle in place, and pad no stencil", function()
    assert.same({ 15, 3 }, run(function(x, w, out)
      local staged, steps = lt.shared("f32", { 4 }), lt.registers("f32", { 3 })
      local total = lt.registers("f32", {})
      for k in lt.steps(2) do
        lt.copy(staged, x:local_tile({ 4 }, { k }))
        lt.copy(steps, steps + lt.abs(staged:slice(lt.span(1, 4)) - staged:slice(lt.span(0, 3))))
        lt.copy(staged, staged * w)
        lt.copy(total, total + staged:sum())
      end
      lt.copy(out:slice(0), total)
      lt.copy(out:slice(1), steps:sum())
    end, { { 1, 2, 3, 4, 5 }, { 1, 1, 1, 1 } }, { 2 }))
  end)

  it("follow a shared tile's memory through a recast", function()
    for _, types in ipairs { { "i32", "u8" }, { "u8", "u8" }, { "u32", "u32" }, { "u8", "i32" } } do
      local written, read = table.unpack(types)
      local size, has_bytes = written == "u8" and 8 or 2, written ~= read and written == "u8"
      local values = list(size * 3 // 2, function(i) return has_bytes and i % 4 > 0 and 0 or 1 end)
      assert.equal(sum(values), one(function(x, out)
        local staged, total = lt.shared("i32", lt.layout(2)), lt.registers("i32", {})
        for k in lt.steps(2) do
          lt.copy(staged:recast(written), x:local_tile({ size }, { k }))
          lt.copy(total, total + staged:recast(read):to "i32":sum())
        end
        lt.copy(out, total)
      end, cpu:from_table(written, values)))
    end
  end)

  it("let a shared atomic's elements meet", function()
    assert.equal(12, one(function(x, out)
      local staged = lt.copy(lt.shared("f32", { 4 }), first(x, { 4 }))
      lt.atomic_add(staged:slice(0):broadcast { 4 }, first(x, { 4 }))
      lt.copy(out, staged:sum())
    end, { 1, 2, 3 }))
  end)

  it("of an accumulator are its fill in an offset, and in an update that does more", function()
    assert.same({ 1, 2, 3 }, run(function(x, out)
      local offset, y = lt.registers("i32", {}), lt.registers("f32", { 2 }, { fill = 2 })
      lt.copy(offset, offset + first(x, { 4 }):slice(lt.span(2, 4)):sum():to "i32")
      lt.scatter(out, 0, offset + x:coordinates(0), x)
      lt.copy(y, (y + offset) * 1.5)
      lt.copy(out:slice(2), y:slice(0))
    end, { { 1, 2 } }, { 3 }))
  end)

  it("of a reduction of nothing leave a running softmax as it was", function()
    near(math.log(math.exp(1) + math.exp(2)), one(function(x, out)
      local top, total = lt.registers("f32", {}, { fill = -INFINITY }), lt.registers("f32", {})
      local staged = lt.shared("f32", { 4 })
      for k in lt.steps(2) do
        lt.copy(staged, x:local_tile({ 4 }, { 1 - k }, { outside = "skip" }))
        local higher = lt.maximum(top, staged:max())
        lt.copy(total, total * lt.exp(top - higher) + lt.exp(staged - higher):sum())
        lt.copy(top, higher)
      end
      lt.copy(out, lt.log(total) + top)
    end, { 1, 2 }))
  end)

  it("of an accumulator are such in a copy of it", function()
    assert.equal(3, one(function(x, out)
      local own = lt.registers("f32", { 4 })
      local copy = lt.copy(lt.shared("f32", { 4 }), lt.copy(own, own + first(x, { 4 })))
      lt.copy(out, (copy:slice(lt.span(0, 2)) + copy:slice(lt.span(2, 4))):sum())
    end, { 1, 2 }))
  end)

  it("of an accumulator hide no data that they are joined with", function()
    local values = { 1, 2, 3, 4, 5, 6 }
    near(math.log(sum(list(6, function(i) return math.exp(i + 1) end))), one(function(x, out)
      local top, total = lt.registers("f32", {}, { fill = -1e30 }), lt.registers("f32", {})
      for k in lt.steps(3) do
        local tile = x:local_tile({ 4 }, { 2 - k }, { outside = "skip" })
        local higher = lt.maximum(top, tile:max())
        lt.copy(total, total * lt.exp(top - higher) + lt.exp(tile - higher):sum())
        lt.copy(top, higher)
      end
      lt.copy(out, lt.log(total) + top)
    end, values))
    assert.same({ 21, 5, 7, 2, 3 }, run(function(x, out)
      local sums = list(2, function(k)
        local own = lt.registers("f32", { 4 })
        return lt.copy(own, own + x:local_tile({ 4 }, { k }))
      end)
      lt.copy(out:slice(0), (sums[1] + sums[2]):sum())
      lt.atomic_add(out:slice(lt.span(1, 5)), sums[1] + sums[2])
    end, { values }, { 5 }))
  end)

  it("that never had data serve as padding in every pass", function()
    assert.same({ 6, 12, 10 }, run(function(x, out)
      local staged, total = lt.shared("f32", { 5 }), lt.registers("f32", { 3 })
      local function moved(by) return staged:slice(lt.span(by, by + 3)) end
      for k in lt.steps(2) do
        lt.copy(staged, x:slice(k):local_tile({ 3 }, { 0 }, { halo = 1 }))
        lt.copy(total, total + moved(0) + moved(1) + moved(2))
      end
      lt.copy(out, total)
    end, { { { 1, 2, 3 }, { 1, 2, 3 } } }, { 3 }))
  end)

  it("are left in sums that were cleared, or started at a bias", function()
    assert.same({ 3, 13 }, run(function(x, bias, out)
      local total = lt.registers("f32", { 4 })
      for i, start in ipairs { 0, bias } do
        lt.copy(total, start)
        lt.copy(total, total + first(x, { 4 }))
        lt.copy(out:slice(i - 1), total:mean())
      end
    end, { { 2, 4 }, { 10 } }, { 2 }))
  end)

  it("are not fed by the fill of another accumulator, read before its update", function()
    local olds = {
      function(top) return top:to "f32" end,
      function(top, previous)
        lt.copy(previous, top)
        return previous
      end,
    }
    for _, old_of in ipairs(olds) do
      for _, length in ipairs { 3, 4, 7 } do
        for _, fill in ipairs { -INFINITY, -1e30 } do
          near({ length, length / math.min(length, 4) }, run(function(x, out)
            local top = lt.registers("f32", { 4 }, { fill = fill })
            local previous, total = lt.registers("f32", { 4 }), lt.registers("f32", { 4 })
            for k in lt.steps(lt.ceil_div(length, 4)) do
              local tile, old = x:local_tile({ 4 }, { k }), old_of(top, previous)
              lt.copy(top, lt.maximum(top, tile))
              lt.copy(total, total * lt.exp(old - top))
              lt.copy(total, total + lt.exp(tile - top))
            end
            lt.copy(out:slice(0), total:sum())
            lt.copy(out:slice(1), total:mean())
          end, { list(length, function() return 1 end) }, { 2 }))
        end
      end
    end
  end)

  it("make a softmax through registers or a shared tile right", function()
    for _, space in ipairs { "registers", "shared" } do
      near(SOFTMAX, run(function(x, out)
        local v = lt.copy(lt[space]("f32", { 4, 8 }), first(x, { 4, 8 }))
        lt.copy(v, lt.exp(v - v:max(1, { keep = true })))
        put(out, v / v:sum(1, { keep = true }))
      end, { X }, { 3, 5 }))
    end
  end)

  it("keep their old value, and can be stored", function()
    assert.same({ 2, 4, 14, 14 }, run(function(x, out)
      lt.copy(out, lt.copy(lt.registers("f32", { 4 }, { fill = 7 }), first(x, { 4 })) * 2)
    end, { { 1, 2 } }, { 4 }))
  end)

  it("give the identity where a whole row is idle", function()
    assert.same({ 3, 0 }, run(function(x, out)
      lt.copy(out, lt.copy(lt.registers("f32", { 2, 2 }, { fill = 7 }), first(x, { 2, 2 })):sum(1))
    end, { { { 1, 2 } } }, { 2 }))
  end)

  it("are those of an accumulator that never got anything, whichever pass overhangs", function()
    local orders = { function(k) return k end, function(k, last) return last - k end,
      function(k, last) return (k + 1) % (last + 1) end }
    for _, size in ipairs { 3, 6, 9 } do
      local values, last = list(size, function(i) return -1 - i end), (size - 1) // 4
      for _, order in ipairs(orders) do
        near({ sum(values) / math.min(size, 4), size == 3 and -1 or size == 6 and -3 or -8 },
          run(function(x, out)
            local total = lt.registers("f32", { 4 })
            for k in lt.steps(last + 1) do
              lt.copy(total, total + x:local_tile({ 4 }, { order(k, last) }))
            end
            lt.copy(out:slice(0), total:mean())
            lt.copy(out:slice(1), total:max())
          end, { values }, { 2 }))
      end
    end
  end)

  it("follow writes that depend on data", function()
    local function kernel(x, flags, out)
      local total = lt.registers("f32", { 4 })
      for k in lt.steps(2) do
        lt.when(flags:slice(k):equal(1),
          function() lt.copy(total, total + x:local_tile({ 4 }, { k })) end)
      end
      lt.copy(out, total:mean())
    end
    local means = { [{ 0, 0 }] = 0, [{ 0, 1 }] = 5.5, [{ 1, 0 }] = 2.5, [{ 1, 1 }] = 5.25 }
    for flags, mean in pairs(means) do
      near(mean, one(kernel, { 1, 2, 3, 4, 5, 6 }, integers(flags)))
    end
  end)

  it("are left by an outer product, and move with a plain write", function()
    assert.equal(-3, one(function(a, b, out)
      local total = lt.registers("f32", { 4, 4 })
      lt.copy(total, total + first(a, { 4 }):reshape { 4, 1 } * first(b, { 4 }))
      lt.copy(out, total:max())
    end, { -1, -2 }, { 3, 4, 5 }))
    assert.equal(3, one(function(x, out)
      local v = lt.copy(lt.shared("f32", { 2, 2 }, { fill = 50 }), first(x, { 2, 2 }))
      lt.copy(v, v:permute { 1, 0 })
      lt.copy(out, v:slice(lt.all, 0):sum() + v:slice(lt.all, 1):sum())
    end, { { 1, 2 } }))
  end)
end)

describe("registers that get only broadcasts", function()
  it("are idle where those were absent", function()
    near(-4, one(function(x, out)
      local total = lt.registers("f32", { 2, 4 })
      for _ in lt.steps(2) do
        lt.copy(total, total + first(x, { 4 }))
      end
      lt.copy(out, total:mean())
    end, cpu:from_table("f32", { -1, -3 })))
  end)
end)

-- Products of operands that lack elements in any pattern, which only the running kernel knows.
local lt = require "lunatile"
local programs = require "spec.language.programs"
local support = require "spec.support"

local list, matrix = programs.list, programs.matrix
local on_devices = support.on_devices(it, pending)
local M, N, K, INFINITY = 5, 6, 4, math.huge

---For each element of an operand, its own place along k, or -1 if it is missing.
local function places(rows, has)
  return matrix(rows, K, function(i, k) return has(i, k) and k or -1 end)
end

local A_PLACES = places(M, function(i, k) return i ~= 3 and (i + k) % 3 ~= 0 end)
local B_PLACES = places(N, function(j, k) return j == 0 or (j + k) % 3 == 0 end)

local function factors(rows, extreme)
  return matrix(rows, K, function(i, k) return i == k and extreme or 1 + (i * k) % 3 end)
end

---The sums of the terms whose factors are both there. `false` stands for a sum with none.
local function expected_sums(a, b)
  return matrix(M, N, function(i, j)
    local sum = false
    for k = 1, K do
      if A_PLACES[i + 1][k] >= 0 and B_PLACES[j + 1][k] >= 0 then
        sum = (sum or 0) + a[i + 1][k] * b[j + 1][k]
      end
    end
    return sum
  end)
end

local function run(dev, type, extreme, finish, shape)
  local a, b = factors(M, extreme), factors(N, extreme)
  return expected_sums(a, b), programs.run(dev, function(x, x_places, y, y_places, out)
    finish(out, x:gather_along(1, x_places, { outside = "skip" }),
      y:gather_along(1, y_places, { outside = "skip" }))
  end, { dev:from_table(type, a), dev:from_table("i32", A_PLACES), dev:from_table(type, b),
    dev:from_table("i32", B_PLACES) }, shape)
end

local function staged(space, x) return lt.copy(lt[space](x:type(), x:shape(), { fill = 9 }), x) end

describe("a product with gaps", function()
  on_devices("adds only the terms that are there, beside infinities too", function(dev)
    for _, extreme in ipairs { 2, INFINITY } do
      local sums, actual = run(dev, "bf16", extreme, function(out, a, b)
        local total = lt.registers("f32", { M, N }, { fill = 7 })
        lt.copy(out, lt.einsum("mk,nk->mn", staged("shared", a), b, { c = total, out = total }))
      end, { M, N })
      assert.same(matrix(M, N, function(i, j) return 7 + (sums[i + 1][j + 1] or 0) end), actual)
    end
  end)

  on_devices("is idle just where it has no term", function(dev)
    for _, extreme in ipairs { 2, INFINITY } do
      local sums, actual = run(dev, "f32", extreme, function(out, a, b)
        lt.copy(out, lt.einsum("mk,nk->mn", staged("registers", a), staged("shared", b)):min(1))
      end, { M })
      assert.same(list(M, function(i)
        local least = INFINITY
        for _, sum in ipairs(sums[i + 1]) do
          least = math.min(least, sum or least)
        end
        return least
      end), actual)
    end
  end)

  on_devices("is absent just where it has no term", function(dev)
    local sums, actual = run(dev, "f16", INFINITY, function(out, a, b)
      lt.atomic_add(out, lt.einsum("mk,nk->mn", a, b) + 10)
    end, { M, N })
    assert.same(matrix(M, N, function(i, j) return (sums[i + 1][j + 1] or -10) + 9 end), actual)
  end)

  on_devices("keeps the sums of a row that was staged idle under a condition", function(dev)
    for _, extreme in ipairs { INFINITY, 0 / 0, 0x1.fffffep127 } do
      local rows = programs.run(dev, function(flag, a, b, out)
        local tile, total = lt.registers("f32", { 2, 2 }),
          lt.registers("f32", { 2, 2 }, { fill = 7 })
        lt.when(flag:equal(1), function() lt.copy(tile, a:local_tile({ 2, 2 }, { 0, 0 })) end)
        lt.copy(out, lt.einsum("mk,nk->mn", tile, b, { c = total, out = total, compute = "tf32" }))
      end, { 1, { { 1, 2 } }, { { extreme, 1 }, { 1, 1 } } }, { 2, 2 })
      assert.same({ 10, 7, 7 }, { rows[1][2], rows[2][1], rows[2][2] })
    end
  end)

  on_devices("may be a batch of vectors that is added in place", function(dev)
    assert.same({ { 2, INFINITY }, { -1, -1 } }, programs.run(dev, function(flag, a, b, out)
      local tile, total = lt.shared("f32", { 2, 2 }), lt.copy(lt.registers("f32", { 2, 2 }), out)
      lt.when(flag:equal(1), function() lt.copy(tile, a:local_tile({ 2, 2 }, { 0, 0 })) end)
      lt.copy(out, lt.copy(total, total + lt.einsum("bk,bnk->bn", tile, b:broadcast { 2, 2, 2 })))
    end, { 1, { { 1, 2 } }, { { 1, 1 }, { INFINITY, 1 } } }, { 2, 2 }))
  end)
end)

local lt = require "lunatile"
local scripts = require "spec.language.scripts"
local support = require "spec.support"

local evaluate, nested, refuses, tensor =
  scripts.evaluate, scripts.nested, scripts.refuses, scripts.tensor

local function gives(elements, type, expression, ...)
  assert.same({ elements, type }, { evaluate(expression, ...) })
end

describe("a division by one value for each row", function()
  support.on_gpu(it, pending)("is rounded as any other, whatever the magnitudes", function(dev)
    local cpu, rows = lt.device "cpu", support.sized(16384, 96)
    local function drawn(shape, seed, spread)
      local function normal(own) return cpu:tensor("f32", lt.row_major(shape)):randn(own) end
      local places = normal(0):coordinates(0)
      return normal(seed) * lt.exp2(lt.round(normal(seed + 1) * (places % 3) * spread))
    end
    local a, b = drawn({ rows, 1024 }, 1, 30), lt.abs(drawn({ rows, 1 }, 3, 20))
    for i, edge in ipairs { 0, -0.0, math.huge, -math.huge, 2 ^ -149, 2 ^ -80, 2 ^ 80, 3e38, -3 } do
      lt.copy(a:slice(lt.all, 100 * i), edge)
      lt.copy(b:slice(3 * i), edge)
    end
    local divide = lt.fn(function(x, y)
      local quotient = x / y
      return lt.where(quotient:equal(quotient), quotient, 1)
    end, { config = { tile = { 1, 1024 }, threads = 32 } })
    assert.matches("divide_all", divide:plan(a:spec(), b:spec(), { device = dev }):source())
    assert(divide(a, b):bytes() == divide(a:to(dev), b:to(dev)):bytes())
  end)
end)

describe("arithmetic on tiles", function()
  it("has every operator, with a number on either side", function()
    local values = { -7, 2, 9 }
    for _, text in ipairs {
      "x + 3", "3 - x", "x * x", "x // 2", "20 // x", "x % 4", "x % -4", "-x", "x & 6", "x | 6",
      "x ~ 5", "~x", "x << 2", "(x * x) >> 1", "x ^ 2", "x ^ 3", "x / 4", "x * 0.5",
    } do
      local expression = load("local x = ... return " .. text)
      assert.same(nested({ 3 }, function(i) return expression(values[i + 1]) end),
        (evaluate(expression, tensor("i32", values))), text)
    end
  end)

  it("has each function as a method too", function()
    local values = { 0.25, 1.5, 3 }
    for name, plain in pairs {
      abs = math.abs, exp = math.exp, log = math.log, sqrt = math.sqrt, sin = math.sin,
      cos = math.cos, floor = math.floor, relu = math.abs,
      exp2 = function(x) return 2 ^ x end, log2 = function(x) return math.log(x, 2) end,
      rsqrt = function(x) return x ^ -0.5 end,
        sigmoid = function(x) return 1 / (1 + math.exp(-x)) end,
    } do
      local got = evaluate(function(x) return lt[name](x) + x[name](x) end, tensor("f64", values))
      for i, value in ipairs(values) do
        assert.near(2 * plain(value), got[i], 1e-12, name)
      end
    end
    gives({ 1, 1.5, 2 }, "f32", function(x) return x:clamp(1, 2) end, tensor("f32", values))
    gives({ 1, 1.5, 3 }, "f32", function(x) return lt.maximum(1, x) end, tensor("f32", values))
    gives({ 0.25, -1, -1 }, "f32", function(x) return x:less(1):where(x, -1) end,
      tensor("f32", values))
    gives({ 5 }, "f32", function(z) return (z:conj() * { 0, 1 }):abs() end,
      tensor("c64", { { 3, 4 } }))
  end)

  it("divides rounding up, without wrapping", function()
    gives({ 0, 1, 2 }, "u8", function(x) return x:ceil_div(128) end, tensor("u8", { 0, 128, 255 }))
  end)

  it("broadcasts", function()
    gives({ { 10, 20, 30 }, { 20, 40, 60 } }, "i32", function(a, b) return a * b end,
      tensor("i32", { { 1 }, { 2 } }), tensor("i32", { 10, 20, 30 }))
    refuses("lt.copy(y, x + ids:slice(lt.span(0, 3)))", "add: the shapes {8, 8} and {3} do not")
  end)

  it("never widens a tile for a number, be it written, given or an extent", function()
    gives({ 44 }, "u8", function(x) return x + 100 end, tensor("u8", { 200 }))
    gives({ 44 }, "u8", function(x, n) return x + 2 * n end, tensor("u8", { 200 }), 50)
    gives({ 1.5 }, "bf16", function(x, alpha) return alpha * x end, tensor("bf16", { 3 }), 0.5)
    gives({ 1.5 }, "f32", function(x) return x * 0.5 end, tensor("i64", { 3 }))
    gives({ 0.1 }, "f64", function(x, n) return x * (1 / n) end, tensor("f64", { 1 }), 10)
    gives({ 4 }, "f16", function(a, b) return a + b end, tensor("f16", { 1 }), tensor("i32", { 3 }))
    gives({ 30 }, "i32", function(x) return x * 2 end, tensor("u4", { 15 }))
    gives({ -2 }, "u64", function(x) return x * -1 end, tensor("u64", { 2 }))
    gives({ true }, "bool", function(x, n) return x:less(300) & x:less(n) end,
      tensor("u8", { 255 }), 256)
    refuses("lt.copy(ids, ids:to 'u8' + 300)", "u8 cannot hold 300")
    refuses("lt.copy(ids, ids:to 'u8' + n * 100)", "u8 cannot hold a number that the launch gave")
  end)

  it("rounds a narrow float only when it is stored or given to :to", function()
    local x = tensor("bf16", { 256 })
    gives({ 1 }, "bf16", function(a) return a + 1 - a end, x)
    gives({ 0 }, "bf16", function(a) return (a + 1):to "bf16" - a end, x)
    gives({ 257 }, "f32", function(a) return (a + 1):to "f32" end, x)
    gives({ 127, -128, 2 }, "i8", function(a) return a:to "i8" end,
      tensor("f32", { 300, -300, 2.5 }))
  end)

  it("reads a view when it is used, and keeps a value as it was", function()
    gives({ 5, 1 }, "f32", function()
      local cell = lt.registers("f32", { 1 }, { fill = 1 })
      local view, value = cell:slice(lt.all), cell:to "f32"
      lt.copy(cell, 5)
      return lt.concat { view, value }
    end)
  end)

  it("mixes extents with traced values in either order", function()
    local spec = lt.spec("f32", lt.row_major { lt.extent("m", 1, 100) })
    local plan = lt.kernel(function(out)
      local m = out:shape()[1]
      local i = lt.block_coordinates(m)
      lt.copy(out:slice(i), (m - i) * 100 + lt.minimum(m, i + 2) * 10 + 1 / m + m * 0.5 + i % m)
    end):plan(spec, { device = scripts.device })
    local out = scripts.zeros("f32", { 2 })
    plan { out }
    assert.same({ 221.5, 122.5 }, out:to_table())
    support.refuses(function() return lt.extent("m", 1, 100) / 2 end, "is no integer")
  end)

  it("keeps arithmetic on coordinates as indices, unless it could wrap", function()
    local traced = scripts.trace(function(x, length)
      local i = lt.block_coordinates(4)
      local row, column = i * 8 + x:coordinates(0), x:coordinates(1)
      lt.copy(x, lt.where(column:less_equal(row // 2) & column:less(length), x, 0))
    end, lt.spec("f32", lt.row_major { 8, 8 }), 5)
    assert.equal(2, #scripts.instructions(traced, "holds")[1].bounds)
    assert.same({}, scripts.instructions(traced, "index"))
    gives({ 0, 1 << 29, -(1 << 30) }, "i32",
      function(x) return x:coordinates(0) * (1 << 30) // 2 end,
      tensor("i8", { 0, 0, 0 }))
    gives({ false, true, false }, "bool", function(x)
      return ~x:coordinates(0):less(1) & (x:coordinates(0) << 1 & 3):equal(2)
    end, tensor("i8", { 0, 0, 0 }))
  end)

  it("refuses what has no meaning", function()
    refuses("lt.copy(y, x & 1)", "bit_and is not defined on f32")
    refuses("lt.copy(y, x + 'one')", "add: an operand must be a tile or a number")
    refuses("lt.copy(y, lt.where(x, 1, 2))", "the condition must be bool")
    refuses("lt.copy(y, ids:to 'u64' + ids)", "no type holds both u64 and i32")
    refuses("lt.copy(y, x:to 'c64')", "c64 cannot be converted to f32")
    refuses("lt.copy(y, x:exp(2))", "exp takes at most 0 arguments")
    refuses("lt.copy(y, x.sum())", "call a method with a colon")
    refuses("lt.copy(y, x:transpose())", 'a tile has no method "transpose"')
    refuses("y[1] = 2", "written with lt.copy")
    support.refuses(function() lt.exp(1) end, "exp takes a tensor")
  end)
end)

describe("reductions", function()
  local x = tensor("f32", { { 3, 9, 6 }, { 8, 2, 8 } })

  it("take a mode, a list of them or none", function()
    gives({ 18, 18 }, "f32", function(a) return a:sum(-1) end, x)
    gives({ { 5.5, 5.5, 7 } }, "f32", function(a) return a:mean(0, { keep = true }) end, x)
    gives(9, "f32", function(a) return lt.max(a) end, x)
    gives({ { 2 } }, "f32", function(a) return a:min { keep = true } end, x)
    gives({ 404, 444 }, "i64", function(a) return a:sum { 2, 0 } + 202 end,
      scripts.numbered { 2, 2, 2 })
    refuses("lt.copy(y, x:sum(2))", "sum: the mode must be an integer from -2 to 1")
    refuses("lt.copy(y, x:sum { 1, -1 })", "the mode 1 is given twice")
  end)

  it("find the first extreme, and make running sums", function()
    gives({ 1, 0 }, "i32", function(a) return a:argmax(1) end, x)
    gives(4, "i32", function(a) return a:argmin() end, x)
    gives({ { 3, 12, 18 }, { 8, 10, 18 } }, "f32", function(a) return a:cumsum(1) end, x)
    gives({ 3, 12, 18, 26, 28, 36 }, "f32", function(a) return a:cumsum() end, x)
  end)

  it("sum integers in 64 bits, and count what is true", function()
    gives(1 << 32, "i64", function(a) return a:sum() end,
      tensor("i32", nested({ 4 }, function() return 1 << 30 end)))
    gives(400, "u64", function(a) return a:sum() end, tensor("u8", { 200, 200 }))
    gives({ 45, 45 }, "i64", function(a) return a + a:sum() end, tensor("u4", { 15, 15 }))
    gives(1.5, "f32", function(a) return a:mean() end, tensor("i8", { 1, 2 }))
    gives(3, "i64", function(a) return a:greater(7):sum() end, x)
    gives({ true, false }, "bool", function(a) return a:greater(8):max(1) end, x)
  end)

  it("compare within a tolerance", function()
    local function close(a, b, options)
      return (evaluate(function(p, q) return lt.allclose(p, q, options) end, tensor("f32", a),
        tensor("f32", b)))
    end
    assert.is_true(close({ 1, math.huge }, { 1.000001, math.huge }))
    assert.is_true(close({ 1 }, { 1.5 }, { atol = 0.5 }))
    assert.is_false(close({ 1, 1 }, { 1, 1.01 }))
    assert.is_false(close({ 1 }, { math.huge }))
    assert.is_false(close({ 0 / 0 }, { 0 / 0 }))
  end)
end)

describe("einsums of tiles", function()
  local SIZES = { a = 2, b = 3, i = 2, j = 3, k = 4, m = 5, n = 2 }

  local function operand(letters, seed, type)
    local shape = {}
    for letter in letters:gmatch "." do
      shape[#shape + 1] = SIZES[letter]
    end
    return tensor(type, nested(shape, function()
      seed = (seed * 37 + 11) % 101
      return seed % 7 - 3
    end))
  end

  for _, text in ipairs {
    "mk,nk->mn", "mk,kn->nm", "bmk,bkn->bmn", "aijk,njk->nai", "abmk,abnk->mabn", "mk,k->m",
      "k,kn->n",
    "mk,mk->m", "m,n->mn", "ma,nb->mn", "iij,jk->ik", "ij->ji", "ij->j", "jj->j", "ij,jk,km->im",
    "mk,kn", "...k,nk->...n",
  } do
    it(text .. " is what it is on tensors", function()
      for _, type in ipairs { "f32", "bf16", "i8" } do
        local operands = {}
        for letters in text:match "^[^-]*":gsub("%.%.%.", "ab"):gmatch "%a+" do
          operands[#operands + 1] = operand(letters, #operands + 1, type)
        end
        local expected = lt.einsum(text, table.unpack(operands))
        gives(expected:to_table(), expected:type(),
          function(...) return lt.einsum(text, ...) end, table.unpack(operands))
      end
    end)
  end

  it("follow the rules of matmul and of mixed types", function()
    for _, case in ipairs {
      { "bmk", "kn", "i8", "bf16" }, { "k", "bkn", "f16", "bf16" }, { "mk", "k", "i32", "f32" },
      { "mk", "kn", "e4m3", "e5m2" }, { "mk", "kn", "i16", "i8" },
    } do
      local a, b = operand(case[1], 1, case[3]), operand(case[2], 2, case[4])
      local expected = lt.matmul(a, b)
      gives(expected:to_table(), expected:type(), function(p, q) return p:matmul(q) end, a, b)
    end
  end)

  it("take alpha, beta, c, bias, an activation and a type", function()
    local function product(a, b, c, bias)
      return lt.einsum("mk,nk->mn", a, b,
        { alpha = 2, beta = -1, c = c, bias = bias, activation = "relu", type = "f16" })
    end
    local given = { operand("mk", 1, "f32"), operand("nk", 2, "f32"), operand("mn", 3, "bf16"),
      operand("n", 4, "f32") }
    gives(product(table.unpack(given)):to_table(), "f16", product, table.unpack(given))
  end)

  it("saturate only the result of integers, and give floats where tensors do", function()
    local a, b = operand("mk", 1, "i8"), operand("nk", 2, "i8")
    for _, case in ipairs {
      { "c", operand("mn", 3, "i32"), 1 << 30 }, { "c", operand("mn", 3, "f32"), 2 },
      { "bias", operand("n", 3, "f32"), 2 },
    } do
      local function product(p, q, side)
        return lt.einsum("mk,nk->mn", p, q, { [case[1]] = side, alpha = case[3] })
      end
      local expected = product(a, b, case[2])
      gives(expected:to_table(), expected:type(), product, a, b, case[2])
    end
  end)

  it("add to registers in place, with operands of their own type", function()
    local a, b = operand("mk", 1, "bf16"), operand("nk", 2, "bf16")
    local function twice(p, q)
      local sum = lt.registers("f32", { 2, 5 })
      for _ in lt.steps(2) do
        sum = lt.einsum("mk,nk->nm", p * 1, q, { c = sum, out = sum })
      end
      return sum
    end
    gives(lt.einsum("mk,nk->nm", a, b, { alpha = 2, type = "f32" }):to_table(), "f32", twice, a, b)
    local product = scripts.instructions(scripts.trace(function(p, q) twice(p, q) end, a, b),
      "product")[1]
    assert.same({ "registers", "bf16", "bf16" },
      { product.array.space, product[1].type, product[2].type })
  end)

  it("refuse what a kernel cannot do", function()
    refuses("lt.einsum('mk,nk->mn', x, x, { scale_a = ids:slice(lt.span(0, 2)) })",
      "scale_a has the shape {2}")
    refuses("lt.einsum('mk,nk->mn', x, x, { family = 'a' })", 'unknown key "family"')
    refuses("lt.einsum('mk,nk->mn', x, x, { out = x * 2 })", "out is a value that was computed")
    refuses("lt.einsum('mk,nk->m', x, x, { out = y })", "the result has the shape {8}, but out")
    refuses("lt.einsum('mk,k->m', x, x)", "mk,k->m")
    refuses("lt.matmul(x, ids:slice(lt.span(0, 2)))", "no summed mode in common")
    refuses("lt.matmul(x, x, { by = 3 })", "by must be a tiled MMA")
  end)
end)

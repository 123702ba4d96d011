local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_devices = support.on_devices(it, pending)
local L, rows = lt.layout, lt.row_major
local counting, assert_holds = tensors.counting, tensors.assert_holds

local LETTERS, EXTENT = { "a", "b", "c", "d", "e" }, 4

---Three to nine cubes of small integers, with diagonals and stretched modes, and their result "a".
local function random_chain(dev)
  local request, terms, texts, expected = { out = dev:tensor("f64", L(EXTENT)) }, {}, {}, {}
  for i = 1, math.random(3, 9) do
    local term, extents = { values = {} }, {}
    texts[i] = ""
    for mode = 1, 3 do
      term[mode] = i == 1 and mode == 1 and 1 or math.random(#LETTERS)
      extents[term[mode]] = extents[term[mode]] or i > 1 and math.random(6) == 1 and 1 or EXTENT
      texts[i] = texts[i] .. LETTERS[term[mode]]
    end
    term.shape = { extents[term[1]], extents[term[2]], extents[term[3]] }
    terms[i], request[i + 1] = term, tensors.make(dev, "f64", L(term.shape), function(place)
      term.values[place] = math.random(-2, 3)
      return term.values[place]
    end)
  end
  request[1] = table.concat(texts, ",") .. "->a"

  local spans = { 1, 1, 1, 1, 1 }
  for _, term in ipairs(terms) do
    for mode, letter in ipairs(term) do
      spans[letter] = math.max(spans[letter], term.shape[mode])
    end
  end
  for point = 0, L(spans):size() - 1 do
    local at, product = lt.idx2crd(point, spans), 1
    for _, term in ipairs(terms) do
      local place = 0
      for mode = 3, 1, -1 do
        place = place * term.shape[mode] + at[term[mode]] % term.shape[mode]
      end
      product = product * term.values[place]
    end
    expected[at[1] + 1] = (expected[at[1] + 1] or 0) + product
  end
  return request, expected
end

describe("an einsum of more than two operands", function()
  on_devices("gives what its pairs do", function(dev)
    local a, v = counting(dev, { 2, 2 }), counting(dev, { 2 })
    assert_holds({ 2, 2 }, { 6, 11, 22, 39 }, lt.einsum("ij,jk,kl", a, a, a))
    assert_holds({ 2, 2 }, { 12, 23, 46, 81 },
      lt.einsum("ij,jk,kl->il", a, a, a, { alpha = 2, c = a }))
    assert_holds({ 2, 2 }, { 0, 0, 8, 24 },
      lt.einsum("i,i,i,...i,j->i...", v, v, v, a, tensors.of(dev, "f32", { 3, 5 })))
    local nine = { a, a, a, a, a, a, a, a, a }
    assert.equal(159294,
      lt.einsum("ab,bc,cd,de,ef,fg,gh,hi,ij->", table.unpack(nine)):get(0))
  end)

  on_devices("does not round its partial results to a narrow type", function(dev)
    local x, y = tensors.of(dev, "f16", { 1024 }), tensors.of(dev, "f16", { 2 ^ -12 })
    local out = lt.einsum("i,i,j->ij", x, x, y)
    assert.same({ "f16", 256 }, { out:type(), out:get(0, 0) })
  end)

  on_devices("computes every pair in the scalar type of the whole", function(dev)
    local function of(type, value) return tensors.of(dev, type, { value }) end
    local huge, near_one, one = of("f32", 0x1p100), of("f32", 1 + 0x1p-20), of("f32", 1)
    local function product(x, last, options)
      return lt.einsum("i,i,j->ij", x, x, last, options):get(0, 0)
    end
    local square = (1 + 0x1p-20) ^ 2
    assert.equal(0x1p200, product(huge, of("f64", 1)))
    assert.equal(square, product(near_one, of("i32", 1)))
    assert.equal(square, product(near_one, one, { type = "f64" }))
    assert.equal(square, product(near_one, one, { out = dev:tensor("f64", rows { 1, 1 }) }))
    assert.equal(0x1p-40, product(near_one, one, { c = of("f64", -1 - 0x1p-19) }))
    assert.equal(0x1p-40, product(near_one, one, { bias = of("f64", -1 - 0x1p-19) }))
    assert.same({ 0, square }, product(near_one, of("c128", { 0, 1 })))
    assert.same({ -0x1p200, 0 }, product(of("c64", { 0, 0x1p100 }), of("f64", 1)))

    local large, unit = of("i64", 1 << 40), of("i64", 1)
    assert.equal(0x1p80, product(large, one))
    assert.equal(0x1p80, product(large, unit, { type = "f32" }))
    assert.equal(0x1p80, product(large, unit, { activation = "silu" }))
    assert.equal(0x1p80, product(large, unit, { bias = one }))
  end)

  it("has a result type that the order of its operands does not change", function()
    for names, expected in pairs {
      ["i8 u8 f32"] = "f32", ["i8 i8 bf16"] = "bf16", ["e4m3 e5m2 f16"] = "f16",
      ["i8 i8 e4m3"] = "f32", ["e4m3 e4m3 e4m3"] = "f32", ["f16 bf16 i8"] = "f32",
      ["i8 u8 c64"] = "c64", ["i32 e4m3 f16"] = "f64", ["i8 i8 i8"] = "i64",
    } do
      local types = { names:match "(%w+) (%w+) (%w+)" }
      for order in ("123 132 213 231 312 321"):gmatch "%d+" do
        local request = { "i,i,i->i", device = "cpu" }
        for place in order:gmatch "." do
          table.insert(request, lt.spec(types[tonumber(place)], L(2)))
        end
        assert.equal(expected, lt.plan(request):slots()[4].type, names .. " as " .. order)
      end
    end
  end)

  on_devices("keeps the range of f32 in its partial results, whatever compute is", function(dev)
    for _, compute in ipairs { "f16", "bf16" } do
      for _, x in ipairs { 0x1p10, 0x1p-14 } do
        local function full(value) return dev:tensor("f16", rows { 128, 128 }):fill(value) end
        local out = lt.einsum("ij,jk,kl", full(x), full(x), full(1 / x),
          { compute = compute, type = "f32", family = dev ~= tensors.cpu and "mma_gemm" or nil })
        assert.equal(128 * 128 * x, out:get(127, 127))
      end
    end
  end)

  it("takes the cheapest order, in one plan", function()
    local function spec(...) return lt.spec("f32", rows { ... }) end
    local request = { "ij,jk,k->i", spec(100, 200), spec(200, 300), spec(300), device = "cpu" }
    local plan = lt.plan(request)
    assert.equal(2 * (200 * 300 + 100 * 200), plan:info().flops)
    assert.equal(1024, plan:workspace_bytes())
    assert.matches("partial1 = jk,k%->j of b and operand3", plan:explain())
    assert.is_true(plan:time().median_s > 0)
    request.workspace_limit = 1000
    support.refuses(function() lt.plan(request) end, "1024 bytes of workspace", "limit of 1000")
  end)

  on_devices("reuses the memory of partial results that it is done with", function(dev)
    local shift = tensors.make(dev, "f32", L(64 * 64),
      function(i) return i % 64 == (i // 64 + 1) % 64 and 1 or 0 end):view(rows { 64, 64 })
    local request = { "ab,bc,cd,de,ef,fg,gh,hi,ij,jk->ak", counting(dev, { 64, 64 }) }
    for i = 3, 11 do
      request[i] = shift
    end
    request.workspace_limit = 2 * 64 * 64 * 4
    local out = lt.einsum(table.unpack(request))
    local capped = dev:tensor("f32", rows { 64, 64 })
    lt.plan(request) { out = capped, table.unpack(request, 2) }
    for _, result in ipairs { out, capped } do
      for i, value in ipairs(tensors.list(result:view(L(64 * 64)))) do
        assert.equal((i - 1) // 64 * 64 + (i - 1 - 9) % 64, value)
      end
    end
  end)

  on_devices("takes a dearer order when only that fits the workspace", function(dev)
    local function ones(...) return dev:tensor("f32", rows { ... }):fill(1) end
    local request = { "ij,jk,kl->il", ones(64, 16), ones(16, 6), ones(6, 16) }
    assert.matches("partial1 = ij,jk%->ik", lt.plan(request):explain())
    request.workspace_limit = 1024
    local plan, out = lt.plan(request), ones(64, 16)
    assert.matches("partial1 = jk,kl%->jl", plan:explain())
    assert.equal(1024, plan:workspace_bytes())
    plan { out = out, table.unpack(request, 2) }
    assert.same({ 96, 96 }, { out:get(0, 0), out:get(63, 15) })
    request.workspace_limit = 1023
    support.refuses(function() lt.plan(request) end, "need 1024 bytes")
  end)

  it("counts a stretched index as the one element that it holds", function()
    local function spec(...) return lt.spec("f32", rows { ... }) end
    local plan = lt.plan { "ij,ij,ij->i", spec(1, 64), spec(1, 64), spec(1000, 64), device = "cpu",
      workspace_limit = 256 }
    assert.equal(256, plan:workspace_bytes())
  end)

  on_devices("equals the sum over all indices, under any cap that it accepts", function(dev)
    math.randomseed(3)
    for _ = 1, dev == tensors.cpu and 100 or 3 do
      local request, expected = random_chain(dev)
      for _ = 1, 3 do
        local ok, plan = pcall(lt.plan, request)
        if not ok then
          assert.matches("past the limit of " .. request.workspace_limit, plan)
          break
        end
        assert.is_true(plan:workspace_bytes() <= (request.workspace_limit or math.huge))
        plan { out = request.out:fill(0 / 0), table.unpack(request, 2) }
        assert.same(expected, tensors.list(request.out), request[1])
        request.workspace_limit = math.max(0, plan:workspace_bytes() - 1)
      end
    end
  end)

  it("is refused by name when it is wrong", function()
    local a = counting(tensors.cpu, { 2, 3 })
    support.refuses(function() lt.einsum("ij,ij,jk", a, a, a) end, "3 in a but 2 in operand3")
    support.refuses(function() lt.einsum("ij,ij", a, a, a) end, "has 2 operands, but is given 3")
    support.refuses(function() lt.einsum("ij,ij,ij", a, a, 7) end, "operand 3 must be a tensor")
    support.refuses(function() lt.einsum("ij,ij,ij", a, a, a, { scale_a = a }) end, '"scale_a"')
    local many = setmetatable({}, { __index = function() return a end })
    support.refuses(function() lt.einsum(("ij,"):rep(32) .. "ij", table.unpack(many, 1, 33)) end,
      "limit of 32")
  end)
end)

describe("a chain of integers", function()
  local CUBE = "ij,jk,kl->il"

  on_devices("is exact while its partial results fit, and saturates only its result", function(dev)
    local x, ones = tensors.of(dev, "i32", { 3000000, -2999999 }), tensors.of(dev, "i32", { 1, 1 })
    assert.equal(26999991000001, lt.einsum("i,i,i,i->", x, x, x, ones):get(0))
    local fibonacci = tensors.of(dev, "i64", { 1, 1, 1, 0 }, rows { 2, 2 })
    local power = fibonacci
    for _ = 1, 4 do
      power = lt.einsum(CUBE, power, power, power)
    end
    assert.equal(37889062373143906, power:get(0, 1)) -- The 81st of those numbers.
    local large = tensors.of(dev, "i64", { 1 << 31 }, rows { 1, 1 })
    assert.equal(math.maxinteger, lt.einsum(CUBE, large, large, large):get(0, 0))
  end)

  on_devices("is refused, with out untouched, if a partial result does not fit", function(dev)
    local count = dev == tensors.cpu and 1000 or support.sized(3000000, 30000)
    local x, y = dev:tensor("i64", L(count)):fill(1), dev:tensor("i64", L(count)):fill(1)
    local out, zero = dev:tensor("i64", rows { count, 2 }), dev:tensor("i64", L(2))
    local plan = lt.plan { "i,i,j->ij", x, y, zero }
    for _, place in ipairs { 0, 300, count - 1 } do
      for _, sign in ipairs { 1, -1 } do
        x:set(place, 1 << 32)
        y:set(place, sign << 32)
        support.refuses(function() plan { x, y, zero, out = out:fill(7) } end,
          "partial result i,i->i of a and b overflows i64")
        assert.equal(7, out:get(place, 0))
        y:set(place, sign)
        plan { x, y, zero, out = out }
        assert.equal(0, out:get(place, 0))
      end
    end
  end)

  it("is checked only where the types and extents allow an overflow", function()
    local function checks(text, type, extent, count)
      local request = { text, device = "cpu" }
      for i = 1, count do
        request[i + 1] = lt.spec(type, rows { extent, extent })
      end
      return select(2, lt.plan(request):explain():gsub("checked for overflow", ""))
    end
    assert.same({ 0, 0, 1, 1, 0, 0 }, {
      checks(CUBE, "i8", 4096, 3), checks(CUBE, "i32", 1, 3), checks(CUBE, "i32", 2, 3),
      checks(CUBE, "i64", 1, 3), checks(CUBE, "i64", 0, 3), checks(CUBE, "f32", 2, 3),
    })
    assert.is_true(checks("ab,bc,cd,de,ef,fg", "u8", 1 << 24, 6) > 0)
  end)

  support.with_compiler(it, pending)("compiles its check without spills", function(dev)
    local matrix = lt.spec("i32", rows { 64, 64 })
    local check = lt.plan { CUBE, matrix, matrix, matrix, device = dev }:info().kernels[2]
    assert.same({ "find_saturated", 0 }, { check.name, check.spill_bytes })
  end)

  local on_hardware = support.on_hardware(it, pending, "the driver's faults")
  on_hardware("runs in a graph, where an overflow is a fault #faults", function()
    local output = support.shell(support.quote(support.command) .. " -e " .. support.quote [=[
      local lt = require "lunatile"
      local dev = lt.device "cuda"
      local function full() return dev:tensor("i64", lt.row_major{32, 32}):fill(2) end
      local x, out = full(), full()
      local graph = dev:capture(function() lt.einsum("ij,jk,kl", x, x, x, {out = out}) end)
      graph:launch()
      print("exactly " .. out:get(0, 0))
      x:fill(1 << 32)
      graph:launch()
      print("wrongly " .. out:get(0, 0))]=])
    assert.matches("exactly 8192", output)
    assert.matches("partial results of an einsum of integers fit i64", output)
    assert.matches("the device is lost", output)
    assert.not_matches("wrongly", output)
  end)
end)

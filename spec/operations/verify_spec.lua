local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local cpu, rows = tensors.cpu, lt.row_major
local NAN = 0 / 0

---A right answer, as the arguments of lt.verify.
local function product(type, extra, dev)
  local a = (dev or cpu):tensor(type, rows { 3, 40, 50 }):randn(1)
  local b = (dev or cpu):tensor(type, rows { 3, 45, 50 }):randn(2)
  local request = { "bmk,bnk->bmn", a, b, out = lt.einsum("bmk,bnk->bmn", a, b) }
  for key, value in pairs(extra or {}) do
    request[key] = value
  end
  return request
end

local function assert_fails(request, text)
  local verdict = lt.verify(request)
  assert.is_false(verdict.ok)
  assert.truthy(verdict.message:find(text, 1, true), verdict.message)
  return verdict
end

local function assert_passes(request)
  local verdict = lt.verify(request)
  assert.is_true(verdict.ok, verdict.message)
  return verdict
end

describe("lt.verify", function()
  support.on_devices(it, pending)("passes right answers, checking small ones whole", function(dev)
    for type, bound in pairs { bf16 = 2 ^ -8, f32 = 1e-6, c128 = 1e-14, i8 = 0 } do
      local verdict = assert_passes(product(type, nil, dev))
      assert.equal(3 * 40 * 45, verdict.checked)
      assert.is_true(verdict.error <= bound, type)
    end
  end)

  it("names a wrong element, and gives the relative L2 error", function()
    local a, b = tensors.of(cpu, "f32", { 3, 4 }), tensors.of(cpu, "f32", { 1 })
    local out = tensors.of(cpu, "f32", { 3, 4.5 }, rows { 2, 1 })
    local verdict = assert_fails({ "i,j->ij", a, b, out = out }, "out(1, 0) is 4.5 but should be 4")
    assert.near(0.1, verdict.error, 1e-12)
    assert.matches("1 of 2 checked", verdict.message)
  end)

  it("gives coordinates in the output's own order", function()
    local a, b = cpu:tensor("f32", rows { 3, 4, 2 }), cpu:tensor("f32", rows { 5, 6 })
    local out = cpu:tensor("f32", lt.layout "(6,4,5,3):(1,90,6,30)")
    out:set(5, 2, 3, 1, 1)
    assert_fails({ "pqk,rs->sqrp", a, b, out = out }, "out(5, 2, 3, 1)")
  end)

  it("catches an error of two units in the last place of a bf16", function()
    local a = tensors.of(cpu, "bf16", { 1, 0.5 })
    assert_passes { "k,k->", a, a, out = tensors.of(cpu, "bf16", { 1.25 }) }
    assert_fails({ "k,k->", a, a, out = tensors.of(cpu, "bf16", { 1.25 + 2 ^ -6 }) }, "out(0)")
  end)

  it("catches a missing step of k, and inputs that were narrowed", function()
    local request = product("f32")
    local function shorten(t, count)
      return t:view(lt.layout({ 3, count, 49 }, t:layout():stride()))
    end
    request.out = lt.einsum(request[1], shorten(request[2], 40), shorten(request[3], 45))
    assert_fails(request, "should be")
    local narrowed = lt.copy(cpu:tensor("f16", request[2]:layout()), request[2])
    request.out = lt.einsum(request[1], narrowed, request[3])
    assert_fails(request, "should be")
  end)

  it("allows a long sum that truncates at every step", function()
    local a, sum = cpu:tensor("f32", lt.layout(4096)):randn(1), 0
    for first = 0, 4095, 16 do
      for k = first, first + 15 do
        sum = sum + a:get(k) ^ 2
      end
      local unit = 2 ^ (math.floor(math.log(sum, 2)) - 23)
      sum = sum // unit * unit
    end
    assert_passes { "k,k->", a, a, out = tensors.of(cpu, "f32", { sum }) }
  end)

  it("is exact for integers", function()
    local a, one = tensors.of(cpu, "i64", { (1 << 60) + 1 }), tensors.of(cpu, "i64", { 1 })
    local verdict = assert_fails({ "k,k->", a, one, out = tensors.of(cpu, "i64", { 1 << 60 }) },
      "is 1152921504606846976 but should be 1152921504606846977;")
    assert.is_true(verdict.error > 0)
  end)

  it("checks imaginary parts", function()
    local request = product("c64", { samples = 0, edges = false })
    request.out:set(1, 7, 9, { request.out:get(1, 7, 9)[1], NAN })
    assert_fails(request, "out(1, 7, 9)")
  end)

  it("expects overflow and saturation where the type has them", function()
    local a = tensors.of(cpu, "f32", { 1000 })
    for type, value in pairs { f16 = math.huge, e4m3 = 448, i8 = 127 } do
      assert.equal(0, assert_passes { "k,k->", a, a, out = tensors.of(cpu, type, { value }) }.error)
      assert_fails({ "k,k->", a, a, out = tensors.of(cpu, type, { 96 }) }, "is 96")
    end
  end)

  it("applies alpha, beta and c", function()
    local request = product("f32", { alpha = -1.5, beta = 0.25 })
    request.c = cpu:tensor("f16", lt.layout { 3, 40, 45 }):randn(3)
    request.out = lt.einsum(request[1], request[2], request[3],
      { c = request.c, alpha = -1.5, beta = 0.25 })
    assert_passes(request)
    request.beta = nil
    assert_fails(request, "should be")
  end)

  it("checks every edge of the first and last batch, unless told not to", function()
    for _, at in ipairs { { 0, 0, 17 }, { 0, 39, 44 }, { 2, 38, 0 }, { 2, 1, 44 }, { 2, 39, 3 } } do
      local request = product("f32", { samples = 0 })
      request.out:set(at[1], at[2], at[3], 1000)
      local verdict = assert_fails(request, ("out(%d, %d, %d)"):format(table.unpack(at)))
      assert.equal(2 * (2 * 45 + 2 * 38), verdict.checked)
      request.edges = false
      assert.equal(0, assert_passes(request).checked)
    end
  end)

  it("finds a wrong tile in the interior by seeded samples", function()
    local request = product("f32", { samples = 1001, edges = false })
    request.out:view(lt.layout "(12,12):(45,1)", 40 * 45 + 10 * 45 + 20):fill(1000)
    local verdict = assert_fails(request, "out(1, ")
    assert.equal(1001, verdict.checked)
    assert.same(verdict, lt.verify(request))
    request.seed = 1
    assert.are_not.equal(verdict.error, lt.verify(request).error)
  end)

  it("finds one NaN anywhere, unless the inputs explain it", function()
    local request = product("bf16", { samples = 16 })
    request[2]:set(1, 5, 49, NAN)
    request.out = lt.einsum(request[1], request[2], request[3])
    assert_passes(request)
    request.out:set(1, 33, 37, NAN)
    assert.equal(math.huge, assert_fails(request, "out(1, 33, 37) is NaN").error)
  end)

  it("passes an empty result", function()
    local a = cpu:tensor("f32", rows { 0, 4 })
    local verdict = assert_passes { "mk,nk->mn", a, a, out = cpu:tensor("f32", rows { 0, 0 }) }
    assert.same({ 0, 0 }, { verdict.checked, verdict.error })
  end)

  it("refuses what it cannot check", function()
    local function verify(extra)
      return function() lt.verify(product("f32", extra)) end
    end
    support.refuses(verify { sample = 1 }, 'unknown key "sample"')
    support.refuses(verify { samples = -1 }, "samples must be an integer of at least 0")
    support.refuses(verify { edges = 0 }, "edges must be a boolean")
    support.refuses(verify { alpha = { 0, 1 } }, "alpha", "imaginary")
    support.refuses(verify { beta = 1 }, "c is needed")
    support.refuses(verify { out = lt.spec("f32", rows { 3, 40, 45 }) }, "out must be a tensor")
    support.refuses(verify { out = cpu:tensor("f32", rows { 3, 40, 46 }) }, "index n")
    local request = product("f32")
    request.c = request.out
    support.refuses(function() lt.verify(request) end, "c is out itself")
  end)
end)

local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_devices, on_gpu = support.on_devices(it, pending), support.on_gpu(it, pending)
local L, rows, cpu = lt.layout, lt.row_major, tensors.cpu

---Their product is 19, 22 over 43, 50. Lists run down the columns.
local function operands(dev, type)
  return tensors.of(dev, type or "f32", { 1, 3, 2, 4 }, rows { 2, 2 }),
    tensors.of(dev, type or "f32", { 5, 7, 6, 8 }, rows { 2, 2 })
end

local function product(dev, options, type)
  local a, b = operands(dev, type)
  local out = lt.matmul(a, b, options)
  return tensors.list(out), out:type()
end

describe("a fused epilogue", function()
  on_devices("adds a bias that broadcasts like NumPy's, or by a stride of 0", function(dev)
    local bias = tensors.of(dev, "bf16", { 100, 200 })
    assert.same({ 119, 143, 222, 250 }, (product(dev, { bias = bias })))
    assert.same({ 119, 243, 122, 250 }, (product(dev, { bias = bias:view(L { 2, 1 }) })))
    assert.same({ 119, 243, 122, 250 }, (product(dev, { bias = bias:view(L "(2,2):(1,0)") })))
    assert.same({ 219, 243, 222, 250 }, (product(dev, { bias = bias:view(L(1), 1) })))
    support.refuses(function() product(dev, { bias = dev:tensor("f32", L(3)) }) end,
      "extent 2 in the result but 3 in bias")
    support.refuses(function() product(dev, { bias = dev:tensor("f32", L { 2, 2, 2 }) }) end,
      "bias", "rank 3")
    support.refuses(function() product(dev, { bias = 1 }) end, "bias must be a tensor")
  end)

  on_devices("scales rows by scale_a and columns by scale_b, into f32", function(dev)
    local scale = tensors.of(dev, "f32", { 0.5, 2 })
    assert.same({ { 9.5, 86, 11, 100 }, "f32" }, { product(dev, { scale_a = scale }, "i8") })
    assert.same({ 4.75, 10.75, 22, 50 },
      (product(dev, { scale_a = scale:view(L(1)), scale_b = scale }, "e4m3")))
  end)

  on_devices("applies the activation last", function(dev)
    local bias = tensors.of(dev, "f32", { -20, -49 })
    assert.same({ 0, 23, 0, 1 }, (product(dev, { bias = bias, activation = "relu" })))
    for name, at in pairs {
      gelu = { -0.1586553, 0.8413447 }, gelu_tanh = { -0.1588080, 0.8411920 },
      silu = { -0.2689414, 0.7310586 },
    } do
      local list = product(dev, { bias = bias, activation = name })
      assert.near(at[1], list[1], 1e-6)
      assert.near(at[2], list[4], 1e-6)
    end
  end)

  on_devices("keeps integers exact, and saturates after the bias", function(dev)
    local most = math.maxinteger
    local function dot(x, y, bias, alpha)
      return lt.einsum("k,k->", tensors.of(dev, "i64", { x }), tensors.of(dev, "i64", { y }),
        { bias = tensors.of(dev, "i64", { bias }), alpha = alpha, activation = "relu" }):get(0)
    end
    assert.same({ most, most - 1, 0 },
      { dot(most, 1, 1), dot(most, 1, -most - 1, 2), dot(3, -1, 2) })
    local bias = tensors.of(dev, "i64", { most - 30, -22 })
    assert.same({ most - 11, most, 0, 28 }, (product(dev, { bias = bias, type = "i64" }, "i8")))
  end)

  on_devices("scales and shifts complex numbers, but has no named activation", function(dev)
    local i = tensors.of(dev, "c64", { { 0, 1 } })
    assert.same({ 0, 20 }, product(dev, { scale_a = i, bias = i }, "c64")[1])
    support.refuses(function() product(dev, { activation = "relu" }, "c64") end, "real", "c64")
    support.refuses(function() product(dev, { bias = i }) end, "bias is complex")
  end)

  on_gpu("runs a CUDA expression", function(dev)
    assert.same({ 19, 30, 22, 30 }, (product(dev, { activation = "fminf(x, 30) // a cap" })))
  end)

  support.with_compiler(it, pending)("blames a bad expression", function(dev)
    local matrix = lt.spec("f32", rows { 2, 2 })
    support.refuses(function()
      lt.plan { "matmul", matrix, matrix, activation = "x +* 2", device = dev }
    end, "activation(1)")
  end)

  it("refuses what it cannot mean", function()
    support.refuses(function() product(cpu, { activation = "x * x" }) end, "CUDA expression")
    support.refuses(function() product(cpu, { activation = "exp" }) end, '"gelu"', '"exp"')
    support.refuses(function() product(cpu, { compute = "f8" }) end, '"tf32"', '"f8"')
    support.refuses(function() product(cpu, { compute = "f16" }, "i8") end, "integers")
    support.refuses(function() product(cpu, { workspace_limit = -1 }) end, "workspace_limit")
  end)
end)

describe("lt.verify", function()
  it("notices a missing bias, scale or activation", function()
    local a, b = operands(cpu)
    local side = tensors.of(cpu, "f32", { -30, 2 })
    for key, value in pairs { bias = side, scale_a = side, scale_b = side, activation = "silu" } do
      local out = lt.matmul(a, b, { alpha = 0.1, [key] = value })
      assert.is_true(lt.verify { "matmul", a, b, out = out, alpha = 0.1, [key] = value }.ok, key)
      assert.is_false(lt.verify { "matmul", a, b, out = out, alpha = 0.1 }.ok, key)
    end
  end)

  it("allows rounded inputs only as far as compute does", function()
    local a = cpu:tensor("f32", rows { 24, 24 }):randn(1)
    for _, case in ipairs { { "f16", "tf32", true }, { "f16", "f16", true }, { "f16", nil, false },
      { "bf16", "bf16", true }, { "bf16", "tf32", false } } do
      local narrow = lt.copy(cpu:tensor(case[1], a:layout()), a)
      local out = lt.matmul(narrow, narrow, { type = "f32" })
      assert.equal(case[3], lt.verify { "matmul", a, a, out = out, compute = case[2] }.ok, case[1])
    end
  end)
end)

describe("a user's family", function()
  local a, b = operands(cpu)
  local reference = require "lunatile.families.reference"

  ---It accepts only when it is named, so other specs never meet it.
  local function register(handles, scratch)
    lt.register {
      name = "borrowed", operation = "contraction", handles = handles,
      accepts = function(problem) return problem.text == "uv,vw", "it is for one spec" end,
      configs = function() return { {} } end,
      cost = function() return 0 end,
      build = function(problem)
        local steps = { { reference.build(problem, {}) }, scratch = { scratch } }
        steps[2] = scratch and { lt.plan { "fill", out = lt.spec(scratch.type, scratch.layout),
          device = cpu }, { out = scratch.name, value = 0 } }
        return steps
      end,
    }
  end

  it("gets a fused problem only if it says that it handles one", function()
    register(nil)
    assert.equal("borrowed", lt.plan { "uv,vw", a, b }:info().family)
    assert.equal(reference.name, lt.plan { "uv,vw", a, b, bias = a }:info().family)
    support.refuses(function() lt.plan { "uv,vw", a, b, bias = a, family = "borrowed" } end,
      "`handles` lacks fused")
    register { fused = true }
    assert.equal("borrowed", lt.plan { "uv,vw", a, b, bias = a }:info().family)
    support.refuses(function()
      lt.plan { "uv,vw", a, b, epilogue = { body = lt.abs }, family = "borrowed" }
    end, "`handles` lacks functions")
  end)

  it("is held to workspace_limit", function()
    register(nil, { name = "spare", type = "u8", layout = L(256) })
    assert.equal(256, lt.plan { "uv,vw", a, b, workspace_limit = 256 }:workspace_bytes())
    support.refuses(function() lt.plan { "uv,vw", a, b, workspace_limit = 0 } end,
      "256 bytes of workspace", "limit of 0")
  end)
end)

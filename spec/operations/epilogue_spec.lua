local keys = require "lunatile.tuning.records.key"
local lt = require "lunatile"
local requests = require "lunatile.plan.request"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_devices, on_gpu = support.on_devices(it, pending), support.on_gpu(it, pending)
local on_hopper = support.on_hopper(it, pending)
local L, rows, cpu = lt.layout, lt.row_major, tensors.cpu
local SQUARE, TEXT = rows { 2, 2 }, "mk,nk->mn"

---Their product is 19, 22 over 43, 50. Lists run down the columns.
local function operands(dev, type)
  return tensors.of(dev, type or "f32", { 1, 3, 2, 4 }, SQUARE),
    tensors.of(dev, type or "f32", { 5, 7, 6, 8 }, SQUARE)
end

local function normal(dev, type, layout, seed)
  return tensors.move(cpu:tensor(type, layout):randn(seed), dev)
end

---Plans and launches a request whose operands are tensors, and whose numbers are defaults.
local function run(request)
  local plan = lt.plan(request)
  local launch = { request[2], request[3], c = request.c, bias = request.bias, out = request.out }
  for i, side in ipairs(request.epilogue.tensors or {}) do
    launch["side" .. i] = side
  end
  for _, slot in ipairs(plan:slots()) do
    launch.out = launch.out or slot.name == "out" and plan:device():tensor(slot.type, slot.layout)
  end
  plan(launch)
  return launch.out, plan
end

local function product(dev, request, type)
  request[1], request[2], request[3] = "matmul", operands(dev, type)
  return tensors.list((run(request)))
end

local function assert_right(request)
  local asked = { request[1], request[2], request[3] }
  for key in ("out c alpha bias activation epilogue padding"):gmatch "%S+" do
    asked[key] = request[key]
  end
  local verdict = lt.verify(asked)
  assert(verdict.ok, verdict.message)
end

describe("an activation in Lua", function()
  on_devices("runs after the bias, and may be one of lt's functions", function(dev)
    local a, b = operands(dev)
    local bias = tensors.of(dev, "f32", { -20, -49 })
    local function leaky(x) return lt.where(x:less(0), x / 4, x) end
    assert.same({ -0.25, 23, -6.75, 1 },
      tensors.list(lt.matmul(a, b, { bias = bias, activation = leaky })))
    assert.same({ 1, 23, 27, 1 },
      tensors.list(lt.matmul(a, b, { bias = bias, activation = lt.abs })))
    assert.same({ -249, -565, -290, -658 },
      tensors.list(lt.einsum("ij,jk,kl", a, b, b, { activation = function(x) return -x end })))
  end)

  it("is traced again when what it captures changes, and is never taken for another", function()
    local a, b = operands(cpu)
    local limits = { most = 30 }
    local function capped(x) return lt.minimum(x, limits.most) end
    for _, most in ipairs { 30, 20, 20, 30 } do
      limits.most = most
      assert.equal(most, lt.matmul(a, b, { activation = capped }):get(3))
    end
    for shift = 1, 20 do
      assert.equal(50 + shift,
        lt.matmul(a, b, { activation = function(x) return x + shift end }):get(3))
      collectgarbage()
    end
    local cell = tensors.of(cpu, "f32", { 1 })
    local function reading(x) return x + cell:get(0) end
    for value = 1, 2 do
      cell:fill(value)
      assert.equal(50 + value, lt.matmul(a, b, { activation = reading }):get(3))
    end
  end)

  it("keys records by its trace", function()
    local function key(factor)
      local a, b = operands(cpu)
      return keys.problem((requests.read {
        "matmul", a, b, activation = function(x) return x * factor end,
      })).structure
    end
    assert.equal(key(2), key(2))
    assert.are_not.equal(key(2), key(3))
  end)

  it("may only compute its element", function()
    local a, b = operands(cpu)
    local function refuses(activation, ...)
      support.refuses(function() lt.matmul(a, b, { activation = activation }) end, ...)
    end
    refuses(function() end, "the function's result")
    refuses(function(x) return x < 0 end, "less")
    refuses(function(x) return x:broadcast { 2 } end, "shape")
    refuses(function(x) return x + lt.registers("f32", { 4 }):sum() end, "only compute")
    refuses(function(x) return lt.cuda { "$1", x } end, "CPU cannot run CUDA")
    refuses(function(x) return x * { 0, 1 } end, "real")
  end)

  on_devices("means the same in a kernel, as scales and gelu_tanh do", function(dev)
    local a, b = operands(dev)
    local scale = tensors.of(dev, "f32", { 1 / 16, -1 / 32 })
    for _, activation in ipairs { "gelu_tanh", function(x) return x * x + 1 end } do
      local got = dev:tensor("f32", SQUARE)
      lt.kernel(function(x, y, s, out)
        lt.matmul(x, y, { scale_a = s, scale_b = s, alpha = 8, activation = activation, out = out })
      end)(a, b, scale, got)
      assert.is_true(lt.verify { "matmul", a, b, out = got, scale_a = scale, scale_b = scale,
        alpha = 8, activation = activation }.ok)
    end
  end)
end)

describe("lt.verify of a function", function()
  local a, b = normal(cpu, "f32", rows { 24, 256 }, 1), normal(cpu, "f32", rows { 24, 256 }, 2)
  local FUNCTIONS = {
    cancelling = function(x) return (x * 1e-6):exp() - 1 + x * 1e-4 end,
    steep = function(x) return (x * 40):sin() end,
    stepped = function(x) return (x * 8):floor() end,
    rounded = function(x) return x:to "bf16" * 3 end,
    periodic = function(x) return x % 0.75 end,
    singular = function(x) return 1 / x + x:log() end,
    chosen = function(x) return lt.where(x:greater(1), x, -x ^ 3) end,
  }

  on_devices("passes right results, however the function bends their errors", function(dev)
    for name, activation in pairs(FUNCTIONS) do
      local x, y = tensors.move(a, dev), tensors.move(b, dev)
      local out = lt.einsum(TEXT, x, y, { activation = activation })
      local verdict = lt.verify { TEXT, x, y, out = out, activation = activation }
      assert(verdict.ok, name .. ": " .. verdict.message)
    end
  end)

  it("passes a sum that rounding has moved across a jump, and fails one that is further", function()
    local one = tensors.of(cpu, "f32", { 1 })
    for _, activation in ipairs { lt.floor, function(x) return x:greater_equal(1) end } do
      local function passes(x)
        return lt.verify { "k,k->", tensors.of(cpu, "f32", { x }), one, out = one:view(L "1:0"),
          activation = activation }.ok
      end
      assert.same({ true, false }, { passes(1 - 2 ^ -24), passes(1 - 2 ^ -16) })
    end
  end)

  it("fails a sum that is slightly off", function()
    for name, activation in pairs(FUNCTIONS) do
      local out = lt.einsum(TEXT, a, b, { activation = activation, alpha = 1.01 })
      assert.is_false(lt.verify { TEXT, a, b, out = out, activation = activation }.ok, name)
    end
  end)
end)

describe("an epilogue", function()
  on_devices("takes the element after all other options, sides and numbers", function(dev)
    local side = tensors.of(dev, "bf16", { 1, 2, 3, 4 }, SQUARE)
    local mask = tensors.of(dev, "bool", { true, false }):view(L "(2,2):(0,1)")
    local a, b = operands(dev)
    local out = dev:tensor("f64", SQUARE)
    local plan = lt.plan { "matmul", a, b, out = out, c = side, alpha = -1, beta = 11,
      activation = "relu", bias = side, epilogue = {
        body = function(x, s, keep, factor, shift)
          assert.same({ "f32", "bf16", "bool" }, { x:type(), s:type(), keep:type() })
          return lt.where(keep, x * factor, s) + shift
        end,
        tensors = { side:spec(), mask:spec() }, numbers = { "f64", "i64" },
      } }
    plan { a, b, out = out, c = side, bias = side, beta = 29, side1 = side, side2 = mask,
      number1 = 0.5, number2 = 100 }
    assert.same({ 105.5, 108.5, 103, 104 }, tensors.list(out))
    support.refuses(function() plan { a, b, out = out, bias = side, c = side } end, "side1")
  end)

  on_devices("gives any type, which has no say in the scalar type", function(dev)
    local function giving(type, input, body)
      return product(dev, { type = type, epilogue = { body = body } }, input)
    end
    assert.same({ false, true, false, true },
      giving("bool", "f32", function(x) return x:greater(30) end))
    assert.same({ 3, 3, 6, 2 }, giving("f32", "i8", function(x) return x & 7 end))
    assert.same({ 19, 43, 22, 50 }, giving("u64", "c64", lt.abs))
    assert.same({ 0, 19 }, giving("c64", "f32", function(x) return x * { 0, 1 } end)[1])
    assert.same({ 7, 7, 7, 7 }, giving("i8", "f32", function() return 7 end))
  end)

  on_devices("follows one operand, a convolution and nested modes", function(dev)
    local function add(x, side) return x + side end
    local x = normal(dev, "f16", rows { 2, 5, 4, 8 }, 1)
    local w = normal(dev, "f16", rows { 8, 3, 3, 8 }, 2)
    for _, request in ipairs {
      { "conv", x, w, padding = 1, side = x },
      { "nhwc->cn", x, side = normal(dev, "f32", L "((2,4),2):((8,1),4)", 3) },
      { "nhwc->nhwc", x, side = normal(dev, "e4m3", L { 2, 5, 4, 8 }, 4) },
      { "nhwc,nhwc->", x, x, side = normal(dev, "f64", L "1:0", 5) },
    } do
      request.epilogue, request.side = { body = add, tensors = { request.side } }, nil
      request.out = run(request)
      assert_right(request)
    end
  end)

  on_devices("is planned over extents", function(dev)
    local m = lt.extent("m", 1, 40)
    local spec, w = lt.spec("bf16", rows { m, 16 }), normal(dev, "bf16", rows { 16, 16 }, 1)
    local function body(x, side) return x * side end
    local plan = lt.plan { TEXT, spec, w, epilogue = { body = body, tensors = { spec } } }
    for _, size in ipairs { 1, 40 } do
      local x = normal(dev, "bf16", rows { size, 16 }, 2)
      local out = dev:tensor("bf16", rows { size, 16 })
      plan { x, w, out = out, side1 = x }
      assert_right { TEXT, x, w, out = out, epilogue = { body = body, tensors = { x } } }
    end
  end)

  on_devices("takes `dynamic`, in place too", function(dev)
    local x, w = normal(dev, "bf16", rows { 24, 16 }, 1), normal(dev, "bf16", rows { 16, 16 }, 2)
    local function body(sum, side) return sum + side end
    local plan = lt.plan { TEXT, x, w, epilogue = { body = body, tensors = { x } },
      dynamic = { m = { 1, 24 } } }
    for _, size in ipairs { 1, 7 } do
      local part, out = x:view(rows { size, 16 }), normal(dev, "bf16", rows { 24, 16 }, 1)
      out = out:view(part:layout())
      plan { part, w, out = out, side1 = out }
      assert_right { TEXT, part, w, out = out, epilogue = { body = body, tensors = { part } } }
    end
  end)

  on_devices("runs on an empty sum, and for an empty result", function(dev)
    local none, side = dev:tensor("f32", rows { 2, 0 }), operands(dev)
    local epilogue = { body = function(x, s) return x - s end, tensors = { side } }
    assert.same({ -1, -3, -2, -4 }, tensors.list((run { TEXT, none, none, epilogue = epilogue })))
    epilogue.tensors[1] = none
    assert.same({}, tensors.list((run { "mk,kn->mn", side, none, epilogue = epilogue })))
  end)

  it("is refused where it cannot be meant", function()
    local function refuses(epilogue, ...)
      support.refuses(function() product(cpu, { epilogue = epilogue }) end, ...)
    end
    refuses({}, "body")
    refuses({ body = lt.abs, tensors = { lt.spec("f32", L(2)) } }, "side1", "extents of out")
    refuses({ body = lt.abs, tensors = { lt.spec("u4", SQUARE) } }, "side1", "8 bits")
    refuses({ body = lt.abs, numbers = { "f32" } }, "numbers[1]")
    refuses({ body = function(x, n) return x:to "i8" + n end, numbers = { 1 } }, "error at launch")
    local a, b = operands(cpu)
    support.refuses(function() lt.matmul(a, b, { epilogue = { body = lt.abs } }) end, "unknown key")
  end)

  ---Sizes are ragged against every tile. The residual is out itself.
  local function check_family(dev, family, config, case)
    local m, n, k, input = 72, case.n or 88, case.k or 64, case.input or "bf16"
    local layout = case.transposed and L { m, n } or rows { m, n }
    local type = case.type or "bf16"
    local out, before = normal(dev, type, layout, 3), normal(dev, type, layout, 3)
    local request = {
      TEXT, normal(dev, input, rows { m, k }, 1), normal(dev, input, rows { n, k }, 2), out = out,
      family = family, config = config, bias = normal(dev, input, L(n), 4),
      c = case.c and normal(dev, type, layout, 7),
      epilogue = {
        body = function(x, residual, across, flags, factor)
          return lt.where(flags, x:gelu() * factor, across) + residual
        end,
        tensors = { out, normal(dev, "f32", L { m, n }, 5),
          tensors.make(dev, "bool", rows { m, n }, function(i) return i % 3 > 0 end) },
        numbers = { 0.25 },
      },
    }
    local _, plan = run(request)
    assert.matches(case.says or "", plan:explain())
    request.epilogue.tensors[1] = before
    assert_right(request)
  end

  on_gpu("updates a residual in place, in the portable families", function(dev)
    check_family(dev, "generic_contraction", nil, {})
    check_family(dev, "simt_gemm", nil, { input = "f32", type = "f32", transposed = true })
    check_family(dev, "mma_gemm", { split = 1 }, { c = true })
    check_family(dev, "mma_gemm", { split = 2 }, { k = 256, says = "split%-K" })
  end)

  for name, case in pairs {
    ["by TMA"] = { tile = { 128, 64, 64 }, c = true, says = "out goes through TMA" },
    ["in several passes"] = { tile = { 64, 256, 64 }, n = 264 },
    transposed = { tile = { 64, 64, 64 }, transposed = true, type = "f32" },
    swapped = { tile = { 64, 32, 64 }, swap = true },
    realigned = { tile = { 64, 64, 64 }, n = 87, says = "realigned" },
    scattered = { tile = { 64, 64, 64 }, type = "f64", says = "an element at a time" },
    ["of integers"] = { tile = { 64, 64, 64 }, input = "i8", type = "i32" },
  } do
    on_hopper("updates a residual in place, in hopper_gemm " .. name, function(dev)
      check_family(dev, "hopper_gemm",
        { tile = case.tile, swap = case.swap or false, split = 1, repack = {} }, case)
    end)
  end

  on_hopper("follows a convolution in hopper_gemm", function(dev)
    local x = normal(dev, "f16", rows { 2, 6, 5, 64 }, 1)
    local request = { "conv", x, normal(dev, "f16", rows { 64, 3, 3, 64 }, 2), padding = 1,
      family = "hopper_gemm", epilogue = { body = lt.maximum, tensors = { x } } }
    request.out = run(request)
    assert_right(request)
  end)

  on_hopper("writes a bool from hopper_gemm", function(dev)
    local x = normal(dev, "bf16", rows { 64, 64 }, 1)
    local request = { TEXT, x, x, type = "bool", family = "hopper_gemm",
      epilogue = { body = function(sum) return sum:greater(0) end } }
    request.out = run(request)
    assert_right(request)
  end)
end)

local families = require "spec.tuning.families"
local lt = require "lunatile"
local references = require "lunatile.operations.reference"
local requests = require "lunatile.plan.request"
local support = require "spec.support"

local refuses, row = support.refuses, lt.row_major
local on_gpu, on_devices = support.on_gpu(it, pending), support.on_devices(it, pending)
local cpu = lt.device "cpu"

local function sizes(operand) return table.unpack(operand:layout():shape()) end

---out = x * w / rms + bias, and each row's rms. With `centred`, the weights count from 1.
local norm = lt.operation {
  name = "norm",
  inputs = { "x", "w" },
  outputs = { "out", "rms" },
  optional = { "bias" },
  same_as = { x = "out" },
  scalars = { eps = 0.25 },
  options = { centred = false },
  features = { "bias" },
  check = function(problem)
    if problem.operands.x:layout():rank() ~= 2 then
      error "norm: x must be a matrix"
    end
  end,
  infer = function(problem)
    local rows, width = sizes(problem.operands.x)
    return lt.spec("f32", row { rows, width }), lt.spec("f32", row { rows })
  end,
  flops = function(problem) return 4 * problem.operands.x:layout():size() end,
  reference = function(t, problem)
    local rows, width = sizes(t.x)
    for i = 0, rows - 1 do
      local squares = 0
      for j = 0, width - 1 do
        squares = squares + t.x:get(i, j) ^ 2
      end
      local rms = math.sqrt(squares / width + t.eps)
      t.rms:set(i, rms)
      for j = 0, width - 1 do
        local weight = t.w:get(j) + (problem.centred and 1 or 0)
        t.out:set(i, j, t.x:get(i, j) * weight / rms + (t.bias and t.bias:get(j) or 0))
      end
    end
  end,
}

local NORM = [[
extern "C" __global__ void norm_rows(const float *x, const float *w, float *out, float *rms,
                                     float eps) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= ROWS) return;
  float squares = 0;
  for (int j = 0; j < TERMS; j++) squares += x[i * WIDTH + j] * x[i * WIDTH + j];
  const float size = sqrtf(squares / WIDTH + eps);
  rms[i] = size;
  for (int j = 0; j < WIDTH; j++) out[i * WIDTH + j] = x[i * WIDTH + j] * (w[j] + CENTRE) / size;
}]]

local builds = 0
lt.register {
  name = "norm_rows",
  operation = "norm",
  options = { "threads", "skip" },
  accepts = function(problem) return problem.device:info().kind ~= "cpu", "it needs a GPU" end,
  configs = function()
    return { { threads = 32, skip = 0 }, { threads = 64, skip = 0 }, { threads = 32, skip = 1 } }
  end,
  cost = function(_, config) return (config.threads + 100 * config.skip) * 1e-9 end,
  build = function(problem, config)
    builds = builds + 1
    local rows, width = sizes(problem.operands.x)
    local function param(name, access, same_as)
      return { name = name, type = "f32", layout = problem.operands[name]:layout(),
        access = access, same_as = same_as }
    end
    return problem.device:kernel {
      name = "norm_rows", source = NORM,
      constants = { ROWS = rows, WIDTH = width, TERMS = width - config.skip,
        CENTRE = problem.centred and 1 or 0 },
      params = { param("x", "read", "out"), param("w", "read"), param("out", "write"),
        param("rms", "write"), { name = "eps", type = "f32" } },
    }:plan { grid = lt.ceil_div(rows, config.threads), block = config.threads }
  end,
}

local function operands(dev)
  return dev:tensor("f32", row { 5, 12 }):randn(1), dev:tensor("f32", row { 12 }):randn(2)
end

describe("a script's operation", function()
  on_devices("is called with its inputs and options, and makes its outputs", function(dev)
    local x, w = dev:from_table("f32", { { 3, 4 }, { 0, 0 } }), dev:from_table("f32", { 1, 3 })
    local out, rms = norm(x, w, { eps = 3.5 })
    assert.same({ { { 0.75, 3 }, { 0, 0 } }, 4 }, { out:to_table(), rms:get(0) })
    assert.near(0.5, select(2, norm(x, w)):get(1), 1e-6)
    assert.equal(x, (norm(x, w, { eps = 3.5, centred = true, out = x })))
    assert.same({ 1.5, 4 }, x:to_table()[1])
  end)

  on_gpu("keeps a plan for each of its options, whatever its scalars are", function(dev)
    local x, w = operands(dev)
    norm(x, w, { eps = 1 })
    local before = builds
    norm(x, w, { eps = 2 })
    assert.equal(before, builds)
    norm(x, w, { eps = 2, centred = true })
    assert.is_true(builds > before)
  end)

  on_gpu("is planned by name or by value, and verified", function(dev)
    local x, w = operands(dev)
    local out, rms = dev:tensor("f32", row { 5, 12 }), dev:tensor("f32", row { 5 })
    local plan = lt.plan { "norm", x, w, eps = 2 }
    assert.matches("^plan{x, w, out, rms, eps}", tostring(plan))
    assert.same({ "norm_rows", 240 }, { plan:info().family, plan:info().flops })
    assert.matches("^norm on .*chosen   norm_rows", lt.plan { norm, x, w }:explain())
    assert.equal(3, #lt.candidates { norm, x, w })
    plan { x, w, out = out, rms = rms }
    local verdict = lt.verify { norm, x, w, out = out, rms = rms, eps = 2 }
    assert.same({ true, 65 }, { verdict.ok, verdict.checked })
    assert.is_true(verdict.error < 1e-6)
    assert.is_false(lt.verify { norm, x, w, out = out, rms = rms }.ok)
    rms:set(3, 7)
    assert.matches("^rms%(3%) is 7 but should be .*; 1 of 65",
      lt.verify { norm, x, w, out = out, rms = rms, eps = 2 }.message)
    refuses(function() lt.verify { norm, x, w, out = x, rms = rms } end, "x is out itself")
    refuses(function() lt.verify { norm, x, w, out = out } end, "rms must be a tensor")
  end)

  on_gpu("has its reference write into a device's tensors, for the tuner", function(dev)
    local x, w = operands(dev)
    local problem, slots = requests.read { norm, x, w }
    local out, rms = dev:tensor("f32", row { 5, 12 }), dev:tensor("f32", row { 5 })
    references.run(problem, slots, { x = x, w = w, out = out, rms = rms })
    assert.is_true(lt.verify { norm, x, w, out = out, rms = rms }.ok)
  end)

  on_gpu("is not offered to a family that lacks a feature", function(dev)
    local x, w = operands(dev)
    refuses(function() norm(x, w, { bias = w }) end, "norm_rows declines", "lacks bias")
  end)

  on_gpu("does nothing for empty outputs", function(dev)
    local out = norm(dev:tensor("f32", row { 0, 12 }), (select(2, operands(dev))))
    assert.same({ 0, 12 }, out:layout():shape())
  end)

  it("runs its reference on the CPU when it is called, but has no plan there", function()
    local x, w = cpu:from_table("f32", { { 3, 4 } }), cpu:from_table("f32", { 1, 3 })
    assert.same({ { 1.75, 6 } }, norm(x, w, { eps = 3.5, bias = w }):to_table())
    refuses(function() lt.plan { norm, x, w } end, "it needs a GPU", "a plan cannot run Lua")
    refuses(function() norm(x, w, { family = "norm_rows" }) end, "it needs a GPU")
  end)

  it("names the cause of a bad call, and blames the script", function()
    local x, w = operands(cpu)
    for _, case in ipairs {
      { function() norm(x) end, "norm: w must be a tensor, got nil" },
      { function() norm(x, w, {}, 1) end, "norm takes 2 inputs and then its options" },
      { function() norm(w, w) end, "x must be a matrix" },
      { function() norm(x, w, { epsilon = 1 }) end, 'unknown key "epsilon"' },
      { function() norm(x, w, { eps = "1" }) end, "eps must be a number" },
      { function() norm(x, w, { centred = 1 }) end, "centred must be a boolean" },
      { function() norm(x, w, { rms = w }) end, "rms must have the extents of" },
      { function() lt.plan { "norm", x, w, w } end, "unknown key 4" },
      { function() lt.plan { "randn", out = x, value = 1 } end, "randn takes no value" },
    } do
      assert.matches("operation_spec.lua:%d+:", refuses(table.unpack(case)))
    end
  end)

  it("leaves the letters of its name to lt.einsum", function()
    local t = cpu:tensor("f32", row { 2, 3, 4, 5 }):randn(1)
    local shapes = { norm = { 5, 2, 3, 4 }, conv = { 2, 4, 3, 5 }, copy = { 2, 3, 4, 5 } }
    for name, shape in pairs(shapes) do
      assert.same(shape, lt.einsum(name, t):layout():shape())
    end
    local x, out = operands(cpu), operands(cpu)
    lt.copy(out, x)
    refuses(function() lt.einsum("copy", x, { out = out }) end, "einsum")
  end)

  it("has its tensors replaced by slot, and takes layouts over extents", function()
    local x, w = operands(cpu)
    local m, names = lt.extent("m", 1, 9), {}
    local request = requests.map({ norm, x, w, bias = w, eps = 2 }, function(operand, name)
      names[#names + 1] = name
      return name == "x" and lt.spec("f32", row { m, 12 }) or operand:spec()
    end)
    assert.same({ "x", "w", "bias" }, names)
    local problem, slots = requests.read(request)
    assert.equal(request[2], problem.operands.x)
    assert.same({ "rms", tostring(row { m }), 2 },
      { slots[4].name, tostring(slots[4].layout), slots[5].default })
  end)
end)

describe("lt.operation", function()
  local function declare(fields)
    fields.name, fields.reference = fields.name or "trial", fields.reference or function() end
    return lt.operation(fields)
  end

  it("refuses a bad declaration by name", function()
    for cause, fields in pairs {
      ["name must be a C identifier"] = { name = "mk,nk" },
      ["copy is built in"] = { name = "copy" },
      ["matmul already asks for the operation contraction"] = { name = "matmul" },
      ['unknown key "input"'] = { input = {} },
      ["infer must be a function"] = { infer = true },
      ["a name in inputs must be a C identifier"] = { inputs = { x = "f32" } },
      ["a name in outputs must be a C identifier"] = { outputs = {} },
      ["x cannot be in options, as it is in inputs"] = { inputs = { "x" }, options = { "x" } },
      ["stream cannot be in scalars"] = { scalars = { stream = 1 } },
      ["same_as.x must be an output's name"] = { inputs = { "x" }, same_as = { x = "y" } },
      ["what beta needs must be"] = { scalars = { beta = { needs = "c" } } },
      ["tolerance must be a finite number"] = { tolerance = -1 },
      ["reference: gpu must be a string"] = { reference = { cpu = "reference_copy" } },
    } do
      refuses(function() declare(fields) end, cause)
    end
    refuses(function() lt.operation { name = "trial" } end, "reference must be a function")
    local family = { name = "f", operation = "nrom", accepts = print, configs = print, cost = print,
      build = print }
    refuses(function() lt.register(family) end, "operation must be one of", "norm")
    family.operation, family.handles = "norm", { fused = true }
    refuses(function() lt.register(family) end, 'unknown key "fused"')
  end)

  it("replaces a script's operation, in the calls that were cached too", function()
    local function filling(value)
      return declare { name = "constant", reference = function(t) t.out:fill(value) end }
    end
    local first, out = filling(1), cpu:tensor("i32", lt.layout(3))
    assert.equal(1, first { out = out }:get(2))
    filling(2)
    assert.equal(2, first { out = out }:get(2))
    refuses(function() first { } end, "out must be a tensor")
  end)

  it("takes only data for options, since plans are kept by their text", function()
    local run = declare { options = { "given" } }
    local out = cpu:tensor("f32", row { 2 })
    for _, value in ipairs { out, print, 0 / 0, out:spec(), { 1, { out } } } do
      refuses(function() run { out = out, given = value } end, "trial: given must be a number, a")
    end
    assert.equal(out, run { out = out, given = { "a", row { 2, 3 }, lt.swizzle(1, 2, 3) } })
  end)

  it("holds a call of its reference to the rules of a launch", function()
    local seen
    local run = declare {
      inputs = { "x" }, reference = function(t) seen = t.tenth end,
      scalars = { steps = { type = "i8", default = 1 }, tenth = 0.1 },
    }
    local x, out = cpu:tensor("f32", row { 2 }), cpu:tensor("f32", row { 2 })
    run(x, { out = out })
    assert.equal(x:fill(0.1):get(0), seen)
    refuses(function() run(x, { out = out, steps = 2.5 }) end, "steps")
    refuses(function() run(x, { out = x }) end, "overlaps x")
    refuses(function() run(x, { out = out:view(lt.layout(2, 0)) }) end, "not injective")
  end)

  it("is never padded, whatever its options are called", function()
    local patterned = declare { name = "patterned", options = { "pattern" },
      reference = { cpu = "static", gpu = "static" } }
    local request = { patterned, out = lt.spec("f32", row { lt.extent("m", 1, 9) }),
      pattern = "constant", device = cpu }
    refuses(function() lt.plan(request) end, "no patterned family is registered")
    lt.register { name = "static", operation = "patterned", accepts = error, configs = error,
      cost = error, build = error }
    refuses(function() lt.plan(request) end, "padding would change this result")
  end)

  it("frees the words of an operation that it replaces", function()
    declare { name = "renamed", words = { "earlier" } }
    declare { name = "renamed", words = { "later" } }
    local successor = declare { name = "earlier" }
    assert.equal(successor, requests.operation_of { "earlier" })
  end)

  it("holds results to the declared tolerance, and to what the reference wrote", function()
    local out = cpu:tensor("f32", lt.layout(4)):fill(1.01)
    local function ones(t) t.out:fill(1) end
    assert.is_false(lt.verify { declare { reference = ones }, out = out }.ok)
    assert.is_true(lt.verify { declare { reference = ones, tolerance = 0.01 }, out = out }.ok)
    assert.is_false(lt.verify { declare { tolerance = 0.01 }, out = out }.ok)
  end)
end)

describe("lt.verify", function()
  on_devices("checks copies and fills", function(dev)
    local x = operands(dev)
    local out = lt.copy(dev:tensor("bf16", lt.col_major { 5, 12 }), x)
    assert.is_true(lt.verify { "copy", x, out = out }.ok)
    assert.is_true(lt.verify { "randn", out = x, seed = 1 }.ok)
    assert.is_false(lt.verify { "randn", out = x, seed = 2 }.ok)
    assert.is_true(lt.verify { "fill", out = out:fill(2), value = 2 }.ok)
    assert.is_false(lt.verify { "copy", x, out = out }.ok)
  end)
end)

describe("tuning a script's operation", function()
  local store = families.fresh_stores(before_each, after_each)

  lt.operation {
    name = "flip",
    inputs = { "x" },
    options = { "reversed" },
    infer = function(problem) return problem.operands.x end,
    sizes = function(problem) return problem.operands.x:layout():size() end,
    tolerance = "bits",
    reference = function(t, problem)
      local last = t.x:layout():size() - 1
      for i = 0, last do
        t.out:set(i, t.x:get(problem.reversed and last - i or i))
      end
    end,
  }
  lt.register {
    name = "flip_by_copies",
    operation = "flip",
    options = { "label", "passes" },
    accepts = function() return true end,
    configs = function()
      return { { label = "slow", passes = 60 }, { label = "fast", passes = 1 },
        { label = "forgetful", passes = 2 } }
    end,
    cost = function(_, config) return config.label == "slow" and 1e-6 or 1.05e-6 end,
    build = function(problem, config)
      local out, steps = problem.operands.out, {}
      local size = out:layout():size()
      local source = problem.reversed and config.label ~= "forgetful"
        and lt.composed(lt.swizzle(0, 0, 0), size - 1, lt.layout(size, -1)) or out:layout()
      for i = 1, config.passes do
        steps[i] = { lt.plan { "copy", lt.spec("f32", source), out = out, device = problem.device },
          { src = "x" } }
      end
      return steps
    end,
  }

  local function request(size, reversed)
    return { "flip", lt.spec("f32", lt.layout(size)), reversed = reversed, device = "cpu" }
  end
  local function choice(...)
    local info = lt.plan(request(...)):info()
    return ("%s by %s"):format(info.config.label, info.chosen_by)
  end

  it("judges each config by the reference", function()
    assert.same({ slow = "ok", fast = "ok", forgetful = "wrong" },
      families.statuses(lt.sweep(request(2000, true))))
    assert.equal("ok", families.statuses(lt.sweep(request(2000))).forgetful)
  end)

  it("records the winner under its options and sizes, and exports it", function()
    assert.equal("slow by model", choice(2000, true))
    assert.equal("fast", lt.tune(request(2000, true), { budget = 1 }).config.label)
    assert.equal("fast by record", choice(2000, true))
    assert.equal("fast by nearby", choice(3000, true))
    assert.equal("slow by model", choice(2000))
    assert.equal("slow by model", choice(2000, false))

    local other = lt.records(support.temp_dir() .. "/other.sqlite"):use()
    assert.equal("slow by model", choice(2000, true))
    assert.equal(2, (other:import(store():export())))
    assert.equal("fast by record", choice(2000, true))
  end)

  support.on_hardware(it, pending, "tuning")("finds a right kernel on a GPU", function(dev)
    local wanted = { norm, operands(dev) }
    for _, result in ipairs(lt.tune(wanted, { budget = 60 }).rows) do
      assert.equal(result.config.skip == 0 and "ok" or "wrong", result.status)
    end
    assert.equal("record", lt.plan(wanted):info().chosen_by)
  end)
end)

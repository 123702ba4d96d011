local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local link = require "lunatile.kernel.link"
local lt = require "lunatile"
local plans = require "lunatile.plan"
local support = require "spec.support"

local on_gpu = support.on_gpu(it, pending)
local with_compiler = support.with_compiler(it, pending)

local UNLUCKY, ONE = 13, { grid = 1, block = 1 }

local function kernel(dev, value)
  return dev:kernel {
    name = "put", constants = { VALUE = value },
    params = { { name = "out", type = "i32", access = "write" } },
    source = 'static_assert(VALUE != 13, "unlucky");\n'
      .. 'extern "C" __global__ void put(int *out) { *out = VALUE; }',
  }
end

local function described(dev, value)
  return descriptions.of(link.deferring(function() return kernel(dev, value):plan(ONE) end))
end

---The number of texts in each call of the compiler that `action` makes.
local function compilations(action)
  local compile, counts = core.compile, {}
  local _ <close> = setmetatable({}, { __close = function() core.compile = compile end })
  core.compile = function(dev, requests)
    counts[#counts + 1] = #requests
    return compile(dev, requests)
  end
  action()
  return counts
end

describe("a build", function()
  it("compiles nothing, and its plans know their slots and kernels", function()
    local dev, x = lt.device { arch = "sm_90a" }, lt.spec("bf16", lt.row_major { 1023, 1023 })
    assert.same({}, compilations(function()
      local plan = link.deferring(lt.plan, { "mk,nk->mn", x, x, device = dev, family = "mma_gemm" })
      assert.equal(dev, plan:device())
      assert.same({ name = "a", type = "bf16", layout = x:layout(), align = 16, access = "read" },
        plan:slots()[1])
      local list = { descriptions.of(plan), described(dev, 1), described(dev, 1) }
      assert.equal(#descriptions.kernels(list, true) - 1, #descriptions.kernels(list))
    end))
  end)

  on_gpu("compiles what it uses, or keeps for later, on the spot", function(dev)
    local out <close> = dev:tensor("i32", lt.layout(1))
    local kept = link.deferring(function()
      kernel(dev, 2):launch(ONE, out)
      assert.equal(2, out:get(0))
      assert.equal(3, out:fill(3):get(0))
      assert.equal("put", kernel(dev, 4):plan(ONE):info().kernels[1].name)
      return { kernel = kernel(dev, 5), plan = kernel(dev, 6):plan(ONE) }
    end)
    kept.kernel:plan(ONE) { out }
    assert.equal(5, out:get(0))
    kept.plan { out }
    assert.equal(6, out:get(0))
  end)

  with_compiler("can catch the compiler's errors itself", function(dev)
    local why = link.deferring(function() return select(2, pcall(kernel, dev, UNLUCKY)) end)
    assert.matches("does not compile.*unlucky", why)
  end)

  with_compiler("puts off nothing after it has failed or yielded", function(dev)
    assert.is_false(pcall(link.deferring, error))
    local resume = coroutine.wrap(link.deferring)
    resume(function()
      coroutine.yield()
      return link.is_deferred()
    end)
    assert.is_false(link.is_deferred())
    assert.equal("userdata", type(kernel(dev, 7):plan(ONE)))
    assert.is_true(resume())
  end)

  it("may change a geometry after it has made a plan of it", function()
    local geometry = { grid = { 1, 2 }, block = 1 }
    local plan = link.deferring(function()
      return kernel(lt.device { arch = "sm_90a" }, 1):plan(geometry)
    end)
    geometry.grid[2], geometry.block = 3, 4
    assert.same({ grid = { 1, 2 }, block = 1 }, descriptions.of(plan).geometry)
  end)
end)

describe("linking #threads", function()
  with_compiler("compiles each missing text once, and gives a plan or an error", function(dev)
    local list, errors = {}, nil
    for i, value in ipairs { 11, UNLUCKY, 11, 12 } do
      list[i] = described(dev, value)
    end
    assert.same({ 3 }, compilations(function() errors = link.all(list) end))
    assert.matches("does not compile.*unlucky", errors[2])
    assert.same({ [2] = errors[2] }, errors)
    assert.is_nil(list[2].plan)
    assert.equal(list[4], descriptions.of(list[4].plan))
    assert.same({}, compilations(function() link.plan(described(dev, 12)) end))
  end)

  with_compiler("compiles the pairs of a chain together", function(dev)
    local function matrix(rows, columns) return lt.spec("f32", lt.row_major { rows, columns }) end
    local chain = plans.describe { "ij,jk,kl->il", matrix(5, 7), matrix(7, 3), matrix(3, 9),
      type = "f64", family = "generic_contraction", device = dev }
    assert.same({ 2 }, compilations(function() link.plan(chain) end))
  end)
end)

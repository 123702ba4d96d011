local lt = require "lunatile"
local support = require "spec.support"

local on_devices = support.on_devices(it, pending)
local on_gpu = support.on_gpu(it, pending)
local row = lt.row_major

local function matrix(dev, rows)
  local tensor = dev:tensor("f32", row { #rows, #rows[1] })
  for i, values in ipairs(rows) do
    for j, value in ipairs(values) do
      tensor:set(i - 1, j - 1, value)
    end
  end
  return tensor
end

local function corners(tensor)
  return { tensor:get(0, 0), tensor:get(0, 1), tensor:get(1, 0), tensor:get(1, 1) }
end

describe("lt.plan", function()
  on_devices("takes c, alpha and beta when planning or at launch", function(dev)
    local a, b = matrix(dev, { { 1, 2 }, { 3, 4 } }), matrix(dev, { { 5, 6 }, { 7, 8 } })
    local c, out = matrix(dev, { { 100, 200 }, { 300, 400 } }), dev:tensor("f32", row { 2, 2 })
    local plan = lt.plan { "mk,kn->mn", a, b, out = out }
    plan { a, b, out = out }
    assert.same({ 19, 22, 43, 50 }, corners(out))
    plan { a, b, out = out, c = c }
    assert.same({ 119, 222, 343, 450 }, corners(out))
    plan { a, b, out = out, c = c, alpha = 2, beta = -1 }
    assert.same({ -62, -156, -214, -300 }, corners(out))
    support.refuses(function() plan { a, b, out = out, beta = 1 } end, "beta", "c")

    plan = lt.plan { "mk,kn->mn", a, b, out = out, c = c, alpha = 10, beta = 0.5 }
    plan { a, b, out = out, c = c }
    assert.same({ 240, 320, 580, 700 }, corners(out))
  end)

  on_devices("without out takes a result and a c that are aligned to 16 bytes", function(dev)
    local a = dev:tensor("f32", row { 8, 8 }):fill(1)
    local memory = dev:tensor("f32", lt.layout(200))
    local out, c = memory:view(row { 8, 8 }, 4), memory:view(row { 8, 8 }, 100)
    for _, case in ipairs {
      { { "matmul", a, a }, { a, a, c = c }, 10 },
      { { "ij,jk", a, a, dynamic = { i = { 1, 8 } } }, { a, a, c = c }, 10 },
      { { "ij,jk,kl", a, a, a }, { a, a, a, c = c }, 66 },
      { { "ij->ji", a }, { a }, 1 },
    } do
      local plan, launch = lt.plan(case[1]), case[2]
      memory:fill(2)
      launch.out = out
      plan(launch)
      assert.equal(case[3], out:get(7, 7))
      launch.out = memory:view(row { 8, 8 }, 2)
      support.refuses(function() plan(launch) end, "needs an alignment of 16")
    end
  end)

  on_devices("is made from specs, and holds no tensor", function(dev)
    local spec = lt.spec("f32", row { 2, 2 })
    local plan = lt.plan { "mk,kn->mn", spec, spec, out = spec, device = dev }
    for scale = 1, 2 do
      local a <close> = matrix(dev, { { scale, 0 }, { 0, scale } })
      local out <close> = dev:tensor("f32", row { 2, 2 })
      plan { a, a, out = out }
      assert.same({ scale * scale, 0, 0, scale * scale }, corners(out))
    end
  end)

  on_devices("describes itself", function(dev)
    local a = dev:tensor("bf16", row { 16, 32 })
    local plan = lt.plan { "mk,nk->mn", a, a }
    local info = plan:info()
    assert.equal(2 * 16 * 16 * 32, info.flops)
    assert.equal(2 * (2 * 16 * 32 + 16 * 16), info.bytes)
    assert.matches("chosen +" .. info.family, plan:explain())
    assert.matches("M = 16, N = 16, K = 32, batch = 1", plan:explain())
    assert.equal(#info.kernels == 0, plan:source() == "")
  end)

  support.on_devices(it, pending, "timing")("times itself", function(dev)
    local a = dev:tensor("bf16", row { 16, 32 })
    local time = lt.plan { "mk,nk->mn", a, a }:time()
    assert.is_true(0 < time.min_s and time.min_s <= time.median_s and time.median_s <= time.max_s)
  end)

  on_devices("does nothing for an empty result", function(dev)
    local a, b = dev:tensor("bf16", row { 0, 8 }), dev:tensor("bf16", row { 4, 8 })
    local out = lt.einsum("mk,nk->mn", a, b)
    assert.same({ 0, 4 }, out:layout():shape())
  end)

  on_devices("names the cause of bad input, blames the script, and stays usable", function(dev)
    local a, other = dev:tensor("f32", row { 2, 3 }):fill(1), dev:tensor("f32", row { 2, 4 })
    local freed = dev:tensor("f32", row { 2, 3 })
    freed:free()
    for _, case in ipairs {
      { function() lt.einsum("mk,nk->mn", a, other) end, "k", "3", "4" },
      { function() lt.einsum("mk,nk->mn", a, freed) end, "second operand: tensor was freed" },
      { function() lt.plan { "copy", freed, out = a } end, "src: tensor was freed" },
      { function() lt.plan { "mk,nk->mn", a, a, alpha = false } end, "false" },
      { function() a:randn(false) end, "the seed must be an integer" },
      { function() lt.einsum("mk,nk->mn", a, a, { type = "nil" }) end, "nil" },
      { function() lt.einsum("copy", a, a) end, "einsum" },
      { function() lt.einsum("mk,nk->mn", a, 7) end, "second operand must be a tensor, got 7" },
      { function() lt.einsum("mk,nk", a) end, "has 2 operands, but is given 1" },
      { function() lt.einsum("mk,nk->mn", a, a, { output = a }) end, 'unknown key "output"' },
      { function() lt.plan { "mk,nk->mn", a, a, tile = {} } end, 'unknown key "tile"' },
      { function() lt.plan { "mk,nk->mn", a, a, family = "fast" } end, 'is called "fast"' },
      { function() lt.plan { "mk,nk->mn", a, a, config = { wide = 1 } } end, 'key "wide"' },
      { function() lt.plan { a, a } end, "the first item must be an einsum string" },
      { function() lt.copy(other, a) end, "do not broadcast" },
      { function() lt.copy(dev:tensor("f32", row { 3, 2 }), a) end, "different extents" },
      { function() lt.copy(a, dev:tensor("c64", row { 2, 3 })) end, "imaginary" },
      { function() a:view(row { 3, 3 }) end, "buffer" },
    } do
      support.refuses(table.unpack(case))
      assert.matches("planning_spec.lua:%d+:", select(2, pcall(case[1])))
    end
    assert.equal(3, lt.einsum("mk,nk->mn", a, a):get(1, 1))
  end)

  on_gpu("refuses operands on different devices", function(dev)
    local here, there = dev:tensor("f32", row { 2, 2 }), lt.device "cpu":tensor("f32", row { 2, 2 })
    support.refuses(function() lt.plan { "mk,nk->mn", here, there } end, "lt.copy moves data")
    lt.einsum("mk,nk->mn", here, here)
    support.refuses(function() lt.einsum("mk,nk->mn", here, there) end, "cpu")
  end)
end)

describe("the built-in kernels", function()
  support.with_compiler(it, pending)("are compiled once, then cached", function(dev)
    local half, odd = lt.spec("f16", row { 64, 64 }), lt.spec("f16", row { 63, 63 })
    for _, request in ipairs {
      { "fill", out = half }, { "randn", out = half }, { "copy", half, out = half },
      { "mk,nk->mn", half, half, family = "generic_contraction" },
      { "mk,nk->mn", half, half, family = "hopper_gemm" },
      { "mk,nk->mn", odd, odd, family = "hopper_gemm" },
    } do
      request.device = dev
      lt.plan(request)
      for _, kernel in ipairs(lt.plan(request):info().kernels) do
        assert(kernel.cached, kernel.name .. " was compiled again")
      end
    end
  end)
end)

describe("lt.einsum", function()
  on_devices("replans when an operand moves off its alignment", function(dev)
    local pool = dev:tensor("bf16", lt.layout(64 * 64 + 8)):randn(1)
    for _, offset in ipairs { 0, 1, 8 } do
      local a = pool:view(row { 64, 64 }, offset)
      local check = lt.verify { "mk,nk->mn", a, a, out = lt.einsum("mk,nk->mn", a, a) }
      assert(check.ok, check.message)
    end
  end)

  it("keeps a bounded number of plans", function()
    local pool = lt.device "cpu":tensor("f32", lt.layout(4096))
    local function memory_after(first, last)
      for k = first, last do
        lt.einsum("k,k->", pool:view(lt.layout(k)), pool:view(lt.layout(k)))
      end
      collectgarbage()
      collectgarbage()
      return collectgarbage "count"
    end
    local before = memory_after(1, 512)
    assert.is_true(memory_after(513, 2048) < before * 1.1)
  end)
end)

describe("lt.copy across devices", function()
  on_gpu("converts, reorders and leaves gaps alone, in both directions", function(gpu)
    local cpu = lt.device "cpu"
    for _, pair in ipairs { { cpu, gpu }, { gpu, cpu } } do
      local src = pair[1]:tensor("f32", row { 5, 100 }):randn(1)
      for _, from in ipairs { row { 5, 7 }, lt.layout "(5,7):(100,1)", lt.layout "(5,7):(0,1)" } do
        for _, to in ipairs { row { 5, 7 }, lt.layout({ 5, 7 }, { 1, 9 }) } do
          for _, element in ipairs { "f32", "f64" } do
            local there = pair[2]:tensor(element, lt.layout(70)):fill(-1)
            local here = pair[1]:tensor(element, lt.layout(70)):fill(-1)
            lt.copy(there:view(to), src:view(from))
            lt.copy(here:view(to), src:view(from))
            assert.equal(here:bytes(), there:bytes())
            assert.equal(src:view(from):get(4, 6), there:view(to):get(4, 6))
          end
        end
      end
    end
  end)
end)

describe("lt.register", function()
  -- Copies 17 elements by way of scratch that is narrower than either end.
  local family = {
    name = "through_bf16",
    operation = "copy",
    options = { "speed" },
    accepts = function(problem)
      local operands = problem.operands
      return operands.src:type() == "f64" and operands.out:type() == "f64"
        and operands.src:layout() == lt.layout(17), "it only takes 17 doubles"
    end,
    configs = function() return { { speed = 1 }, { speed = 2 }, { speed = 0 } } end,
    cost = function(_, config)
      return config.speed > 0 and 1e-12 / config.speed or nil, "it would never end"
    end,
    build = function(problem)
      local narrow, dev = lt.spec("bf16", lt.layout(17)), problem.device
      local src, out = problem.operands.src, problem.operands.out
      return {
        scratch = { { name = "narrow", type = "bf16", layout = lt.layout(17), access = "write" } },
        { lt.plan { "copy", src, out = narrow, device = dev }, { out = "narrow" } },
        { lt.plan { "copy", narrow, out = out, device = dev }, { src = "narrow" } },
      }
    end,
  }

  after_each(function()
    lt.register {
      name = family.name, operation = "copy", accepts = function() return false, "retired" end,
      configs = family.configs, cost = family.cost, build = family.build,
    }
  end)

  on_devices("adds a family that is then chosen for its problems", function(dev)
    local src, out = dev:tensor("f64", lt.layout(17)):fill(257), dev:tensor("f64", lt.layout(17))
    assert.equal(257, lt.copy(out, src):get(16))
    lt.register(family)
    assert.equal(256, lt.copy(out, src):get(16))

    local candidates = lt.candidates { "copy", src, out = out, family = "through_bf16" }
    assert.same({ 2, 1, 0 },
      { candidates[1].config.speed, candidates[2].config.speed, candidates[3].config.speed })
    assert.equal("it would never end", candidates[3].refusal)
    assert.equal(1, lt.plan { "copy", src, out = out, config = { speed = 1 } }:info().config.speed)
    support.refuses(function() lt.plan { "copy", src, out = out, config = { speed = 3 } } end,
      "through_bf16 declines: it has no config with {speed = 3}")
  end)

  it("refuses alpha, beta and c when the family's plan would ignore them", function()
    local cpu = lt.device "cpu"
    local x = cpu:tensor("f64", lt.layout(19)):fill(2)
    local scaling = {
      name = "unscaled", operation = "contraction", configs = function() return { {} } end,
      accepts = function(problem) return problem.k == 19 and problem.device == cpu, "not 19" end,
      cost = function() return math.huge end,
      build = function()
        local plain = lt.plan { "k,k->", x, x, family = "reference_contraction" }
        return { { plain, { alpha = 1, beta = 0, c = false } } }
      end,
    }
    lt.register(scaling)
    local out = lt.einsum("k,k->", x, x, { family = "unscaled" })
    assert.equal(76, out:get(0))
    support.refuses(function() lt.einsum("k,k->", x, x, { family = "unscaled", alpha = 2 }) end,
      "alpha")
    support.refuses(function() lt.plan { "k,k->", x, x, c = out, family = "unscaled" } end,
      "its plan has no slot beta")
  end)

  it("refuses an incomplete family", function()
    support.refuses(function() lt.register { name = "x", operation = "copy" } end,
      "accepts must be a function")
  end)
end)

---Scripts' own families in dynamic plans, and dynamic plans in theirs.
local lt = require "lunatile"
local support = require "spec.support"

local rows = lt.row_major
local on_devices = support.on_devices(it, pending)

local function spec(shape) return lt.spec("f32", rows(shape)) end

local function built_in(dev)
  return dev:info().kind == "cpu" and "reference_contraction" or "generic_contraction"
end

local function register(name, fields)
  local family = {
    name = name, operation = "contraction", configs = function() return { {} } end,
    accepts = function(problem) return problem.explicit, "it runs only by name" end,
    cost = function() return 1 end,
  }
  for key, value in pairs(fields) do
    family[key] = value
  end
  lt.register(family)
end

---Builds what a built-in family would.
local function delegate(problem)
  local operands = problem.operands
  return lt.plan { problem.text, operands.a, operands.b, out = operands.out, c = operands.c,
    device = problem.device, family = built_in(problem.device) }
end

describe("a family that knows no extents", function()
  on_devices("keeps an infinity that meets the padding of a sum", function(dev)
    register("static", { build = delegate })
    for _, case in ipairs { { "mk,m->m", { 3 } }, { "mk,mk->m", { 3, 1 } } } do
      local plan = lt.plan { case[1], spec { 3, 7 }, spec(case[2]), device = dev, family = "static",
        dynamic = { k = { 1, 7 } } }
      assert.is_true(plan:info().pieces[1].padded)
      local out = dev:tensor("f32", rows { 3 })
      plan { dev:tensor("f32", rows { 3, 5 }):fill(2),
        dev:tensor("f32", rows(case[2])):fill(math.huge),
        out = out }
      assert.equal(math.huge, out:get(2))
    end
  end)

  on_devices("adds c only in the launches that have it, even in place", function(dev)
    register("static", { build = delegate })
    local plan = lt.plan { "mk,k->m", spec { 7, 2 }, spec { 2 }, device = dev, family = "static",
      dynamic = { m = { 1, 7 } } }
    local a, b = dev:tensor("f32", rows { 5, 2 }):fill(2), dev:tensor("f32", rows { 2 }):fill(3)
    local out = dev:tensor("f32", rows { 5 }):fill(0 / 0)
    plan { a, b, out = out }
    plan { a, b, out = out, c = out, beta = 2 }
    assert.equal(36, out:get(4))
  end)

  it("keeps each index of a nested mode, and of one that falls as the extent rises", function()
    register("static", { build = delegate })
    local cpu, k = lt.device "cpu", lt.extent("k", 1, 99)
    local a, b = lt.layout { 100 - k, { k, 2 } }, lt.layout(2 * k)
    local plan = lt.plan { "mk,k->m", lt.spec("f32", a), lt.spec("f32", b), device = cpu,
      family = "static" }
    local x = cpu:tensor("i8", a:at { k = 3 }):randn(1)
    local y = cpu:tensor("i8", b:at { k = 3 }):randn(2)
    local out = cpu:tensor("f32", rows { 97 })
    plan { lt.copy(cpu:tensor("f32", x:layout()), x), lt.copy(cpu:tensor("f32", y:layout()), y),
      out = out, extents = { k = 3 } }
    assert.equal(lt.einsum("mk,k->m", x, y, { type = "f32" }):bytes(), out:bytes())
  end)

  it("copies by padding, unless the two sides have different modes", function()
    local cpu, m = lt.device "cpu", lt.extent("m", 1, 7)
    register("static", { operation = "copy", build = function(problem)
      return lt.plan { "copy", problem.operands.src, out = problem.operands.out, device = cpu }
    end })
    local x, out = cpu:tensor("f32", rows { 3, 2 }):randn(1), cpu:tensor("f32", rows { 2, 3 })
    lt.plan { "mk->km", spec { m, 2 }, device = cpu, family = "static" } { x, out = out }
    assert.equal(x:get(2, 1), out:get(1, 2))
    support.refuses(function()
      lt.plan { "copy", spec { m, 2 }, out = spec(2 * m), device = cpu, family = "static" }
    end, "padding would change this result")
  end)

  it("serves the sizes that it declines with its next larger piece", function()
    register("large", {
      accepts = function(problem) return problem.explicit and problem.m >= 32, "M is small" end,
      build = delegate,
    })
    local cpu = lt.device "cpu"
    local plan = lt.plan { "mk,k->m", spec { 100, 2 }, spec { 2 }, device = cpu, family = "large",
      dynamic = { m = { 1, 100 } } }
    assert.equal(32, plan:info().pieces[1].up_to.m)
    local out = cpu:tensor("f32", rows { 1 })
    plan { cpu:tensor("f32", rows { 1, 2 }):fill(2), cpu:tensor("f32", rows { 2 }):fill(3),
      out = out }
    assert.equal(12, out:get(0))
  end)

  it("keeps to the workspace's limit, and is not padded where that would change the result",
    function()
    register("static", { build = delegate })
    local cpu, m = lt.device "cpu", lt.extent("m", 1, 64)
    support.refuses(function()
      lt.plan { "mk,k->m", spec { m, 8 }, spec { 8 }, device = cpu, family = "static",
        workspace_limit = 100 }
    end, "past the limit of 100")
    register("static", { operation = "fill", build = error })
    support.refuses(function() lt.plan { "randn", out = spec { m, 2 }, device = cpu,
      family = "static" } end,
      "its `handles` lacks extents")
  end)
end)

describe("a piece", function()
  local cpu = lt.device "cpu"

  it("is taken only within its cell, even if its layouts are constant there", function()
    local m = lt.extent("m", 1, 200)
    for _, size in ipairs { lt.round_up(m, 16), lt.maximum(m, 32), lt.ceil_div(m, 8) } do
      local plan = lt.plan { "k->", spec { size }, device = cpu }
      for _, value in ipairs { 1, 17, 200 } do
        local count, out = size:at { m = value }, cpu:tensor("f32", lt.layout(1))
        plan { cpu:tensor("f32", rows { count }):fill(1), out = out, extents = { m = value } }
        assert.equal(count, out:get(0))
      end
    end
  end)

  it("is left out if it would ignore a slot of the plan", function()
    register("uneven", { build = function(problem)
      return { { delegate(problem), problem.m > 4 and { c = false, beta = 0 } or { alpha = 1 } } }
    end })
    local plan = lt.plan { "mk,k->m", spec { lt.extent("m", 1, 8), 2 }, spec { 2 }, device = cpu,
      family = "uneven" }
    local out = cpu:tensor("f32", rows { 3 })
    plan { cpu:tensor("f32", rows { 3, 2 }):fill(1), cpu:tensor("f32", rows { 2 }):fill(1),
      out = out, alpha = 5 }
    assert.equal(10, out:get(2))
  end)
end)

describe("a dynamic plan as a step", function()
  local function linear(dev, name)
    local m = lt.extent(name, 1, 40)
    return lt.plan { "mk,nk->mn", spec { m, 4 }, spec { 4, 4 }, device = dev,
      family = built_in(dev) }
  end

  ---A family that applies its weights twice, with a plan that was made beforehand.
  local function register_twice(step)
    register("twice", {
      handles = { extents = true },
      build = function(problem)
        return {
          { step, { out = "between", c = false, alpha = 1, beta = 0 } },
            { step, { a = "between" } },
          scratch = { { name = "between", type = "f32", layout = problem.operands.out:layout() } },
        }
      end,
    })
  end

  local function check(dev, size, counts)
    local plan = lt.plan { "mk,nk->mn", spec { size, 4 }, spec { 4, 4 }, device = dev,
      family = "twice" }
    for _, count in ipairs(counts) do
      local out = dev:tensor("f32", rows { count, 4 })
      plan { dev:tensor("f32", rows { count, 4 }):fill(1), dev:tensor("f32", rows { 4, 4 }):fill(2),
        out = out }
      assert.equal(64, out:get(count - 1, 3))
    end
    return plan
  end

  on_devices("follows the extents of its caller, whatever their names", function(dev)
    register_twice(linear(dev, "m"))
    check(dev, lt.extent("m", 1, 20), { 1, 7, 20 })
    assert.same({ tokens = { 2, 20 } }, check(dev, lt.extent("tokens", 2, 20), { 2, 9 }):extents())
  end)

  on_devices("of a static plan takes the sizes of what it is given", function(dev)
    register_twice(linear(dev, "m"))
    assert.same({}, check(dev, 13, { 13 }):extents())
  end)

  it("does not take an extent of its caller for its own by the name alone", function()
    local cpu, m, n = lt.device "cpu", lt.extent("m", 1, 8), lt.extent("n", 1, 8)
    register_twice(linear(cpu, "m"))
    support.refuses(function() check(cpu, 2 * m, {}) end, "extent m would be 2*m")
    support.refuses(function()
      lt.plan { "bmk,nk->bmn", spec { 4, 10, 4 }, spec { 4, 4 }, device = cpu, family = "twice" }
    end, "its tensors do not show")

    local step = lt.plan { "mk,nk->mn", spec { n, 2 }, spec { m, 2 }, device = cpu }
    register("swapped", { handles = { extents = true }, build = function() return step end })
    local out = cpu:tensor("f32", rows { 3, 5 })
    lt.plan { "mk,nk->mn", spec { m, 2 }, spec { n, 2 }, device = cpu, family = "swapped" } {
      cpu:tensor("f32", rows { 3, 2 }):fill(2), cpu:tensor("f32", rows { 5, 2 }):fill(3),
      out = out }
    assert.equal(12, out:get(2, 4))
  end)

  it("must serve every launch of its caller", function()
    local cpu = lt.device "cpu"
    register_twice(linear(cpu, "m"))
    support.refuses(function() check(cpu, lt.extent("m", 1, 50), {}) end, "takes m from 1 to 40")
    support.refuses(function() check(cpu, 41, {}) end, "takes m from 1 to 40")
  end)
end)

local lt = require "lunatile"
local core = require "lunatile.core"
local support = require "spec.support"
local walks = require "spec.runtime.walks"

local refuses = support.refuses
local on_devices, on_gpu = support.on_devices(it, pending), support.on_gpu(it, pending)

local cpu = lt.device "cpu"
local SQUARE = lt.row_major { 2, 2 }

---A product, its operands, and a result.
local function product(dev)
  local a = dev:from_table("f32", { { 1, 0 }, { 0, 2 } })
  local b, out = dev:from_table("f32", { { 1, 2 }, { 3, 4 } }), dev:tensor("f32", SQUARE)
  return lt.plan { "mk,kn->mn", a, b, out = out }, a, b, out
end

local function names(plan)
  local list = {}
  for i, slot in ipairs(plan:slots()) do
    list[i] = slot.name
  end
  return table.concat(list, " ")
end

describe("a bound plan", function()
  on_devices("has the slots that are left, and can be bound again", function(dev)
    local plan, a, b, out = product(dev)
    local layer = plan:bind { b = b, alpha = 10 }
    assert.equal("a out c beta", names(layer))
    layer { a, out }
    assert.same({ { 10, 20 }, { 60, 80 } }, out:to_table())
    b:fill(1)
    layer:bind { a, out } {}
    assert.same({ { 10, 10 }, { 20, 20 } }, out:to_table())
    assert.equal("a b out c alpha beta", names(plan))
    refuses(function() layer { a, out, b = b } end, "unknown key")
  end)

  on_devices("keeps the memory of a tensor that is freed, until it is collected", function(dev)
    local plan, a, b, out = product(dev)
    local function used()
      collectgarbage()
      collectgarbage()
      dev:synchronize()
      return dev:memory().used
    end
    local held = { plan:bind { b = b } }
    local before = used()
    b:free()
    held[1] { a, out }
    assert.same({ { 1, 2 }, { 6, 8 } }, out:to_table())
    assert.equal(before, used())
    held[1] = nil
    assert.equal(before - 16, used())
  end)

  on_gpu("is kept by a graph, with its tensors", function(dev)
    local plan, a, b, out = product(dev)
    local graph = dev:capture(function() plan:bind { b = b } { a, out } end)
    b:free()
    collectgarbage()
    dev:tensor("f32", SQUARE):fill(9)
    graph:launch()
    assert.same({ { 1, 2 }, { 6, 8 } }, out:to_table())
  end)

  on_devices("is explained as its whole is", function(dev)
    local plan, a, b = product(dev)
    local bound = plan:bind { b = b }:bind { a = a }
    assert.same(plan:info(), bound:info())
    assert.equal(plan:source(), bound:source())
    assert.truthy(bound:explain():find(plan:info().family, 1, true))
  end)

  it("is timed with tensors for what is left", function()
    local _, a, b, out = product(cpu)
    local plan = lt.plan { "mk,kn->mn", a, b, out = out, beta = 0 }
    assert.is_true(plan:bind { c = a }:time().launches > 0)
    support.refuses(function() plan:bind { a, b, out }:time() end, "writes a tensor that it holds")
    plan:bind { a, b, out }:time {}
    assert.same({ { 1, 2 }, { 6, 8 } }, out:to_table())
  end)

  it("checks what it is given as a launch would", function()
    local plan, a, b = product(cpu)
    local function binding(arguments) return function() plan:bind(arguments) end end
    refuses(binding { b = cpu:tensor("f32", lt.layout(4)) }, "b has layout 4:1")
    refuses(binding { b = cpu:tensor("i32", SQUARE) }, "b has type i32")
    refuses(binding { a = a, out = a }, "out is written, and overlaps a")
    refuses(binding { alpha = b }, "alpha")
    refuses(binding { w = b }, "unknown key")
    refuses(binding { stream = cpu:current_stream() }, "stream is no slot")
    refuses(binding(b), "must be a table")
    b:free()
    refuses(binding { b = b }, "freed")
  end)

  it("keeps later tensors apart from bound ones, unless both are only read", function()
    local plan, a, b, out = product(cpu)
    refuses(function() plan:bind { b = b } { a, b } end, "out is written, and overlaps b")
    refuses(function() plan:bind { out = out } { out, b } end, "out is written, and overlaps a")
    refuses(function() plan:bind { b = b }:bind { out = b } end, "out is written, and overlaps b")
    plan:bind { b = b } { b, out }
    assert.same({ { 7, 10 }, { 15, 22 } }, out:to_table())
  end)

  it("lets c be the very same view as out, whichever is bound", function()
    local plan, a, b, out = product(cpu)
    plan:bind { c = out } { a, b, out }
    plan:bind { out = out }:bind { a } { b, c = out }
    assert.same({ { 2, 4 }, { 12, 16 } }, out:to_table())
    refuses(function() plan:bind { a = out, c = out } { b, out } end, "overlaps a")
  end)

  it("needs c once beta is bound to anything but 0", function()
    local plan, a, b, out = product(cpu)
    plan:bind { beta = 0 } { a, b, out }
    refuses(function() plan:bind { beta = 2 } { a, b, out } end, "tensor c is missing")
    plan:bind { beta = 2 } { a, b, out, out }
    assert.same({ { 3, 6 }, { 18, 24 } }, out:to_table())
  end)

  on_devices("is a step, whose tensors its caller keeps apart too", function(dev)
    local plan, a, b, out = product(dev)
    local layer, slots = plan:bind { b = b }, plan:slots()
    local twice = core.sequence(dev, { slots[1], slots[3] },
      { { name = "hidden", type = "f32", layout = SQUARE } },
      { { layer, { out = "hidden", c = false } }, { layer, { a = "hidden", c = false } } })
    twice { a, out }
    assert.same({ { 7, 10 }, { 30, 44 } }, out:to_table())
    refuses(function() twice { a, b } end, "out is written, and overlaps b")

    local room = dev:tensor("f32", lt.layout(twice:workspace_bytes() // 4))
    refuses(function() twice:bind { room:view(SQUARE) } { out, workspace = room } end,
      "the workspace overlaps a")
  end)

  on_devices("runs a dynamic product over bound weights", function(dev)
    local _, a, b = product(dev)
    local layer = lt.plan { "mk,kn->mn", a, b, dynamic = { m = { 1, 2 } } }:bind { b = b }
    local out = dev:tensor("f32", lt.row_major { 1, 2 })
    layer { dev:from_table("f32", { { 1, 1 } }), out }
    assert.same({ { 4, 6 } }, out:to_table())
    assert.same({ m = { 1, 2 } }, layer:extents())
    assert.truthy(layer:explain():find(layer:info().pieces[1].family, 1, true))
  end)

  it("may be a step of what a family builds", function()
    local _, a, b, out = product(cpu)
    local weights = cpu:from_table("f32", { { 0, 1 }, { 1, 0 } })
    lt.register {
      name = "swapped", operation = "contraction", options = {},
      accepts = function(problem) return problem.text == "pq,qr->pr", "another einsum" end,
      configs = function() return { {} } end,
      cost = function() return 1 end,
      build = function()
        local plan = lt.plan { "mk,kn->mn", a, b, out = out }
        return {
          { plan:bind { b = weights, beta = 0 }, { out = "hidden", c = false } },
          { plan, { a = "hidden" } },
          scratch = { { name = "hidden", type = "f32", layout = SQUARE } },
        }
      end,
    }
    lt.plan { "pq,qr->pr", a, b, out = out, family = "swapped" } { a, b, out }
    assert.same({ { 3, 4 }, { 2, 4 } }, out:to_table())
  end)

  it("may be dynamic in all but what is bound", function()
    local m, two = lt.extent("m", 1, 2), lt.layout(2)
    local plan = walks.copy({
      { name = "src", type = "f32", layout = two },
      { name = "out", type = "f32", layout = lt.layout(m), access = "write" },
    }, lt.layout(m), lt.layout(m))
    local src, out = cpu:from_table("f32", { 5, 6 }), cpu:tensor("f32", lt.layout(1))
    plan:bind { src } { out }
    assert.equal(5, out:get(0))
    refuses(function() plan:bind { out = out } end, "out cannot be bound", "extents")
  end)
end)

describe("a plan of thousands of slots", function()
  local COUNT, PAIR = 4096, lt.layout(2)

  local function slot(name, access)
    return { name = name, type = "f32", layout = PAIR, access = access }
  end

  ---Copies each odd slot to the next. The tensors lie in one pool, in no order.
  local function wide()
    local pool = cpu:tensor("f32", lt.layout(2 * COUNT))
    local copy = walks.copy({ slot "src", slot("out", "write") }, PAIR, PAIR)
    local slots, calls, given = {}, {}, {}
    for i = 1, COUNT do
      slots[i] = slot("t" .. i, i % 2 == 0 and "write" or "read")
      given["t" .. i] = pool:view(PAIR, 2 * (i * 1543 % COUNT))
      given["t" .. i]:set(1, i)
      calls[i // 2] = i % 2 == 0 and { copy, { src = "t" .. i - 1, out = "t" .. i } }
        or calls[i // 2]
    end
    return core.sequence(cpu, slots, {}, calls), given, pool
  end

  it("launches by name, and is a step of another", function()
    local plan, given = wide()
    core.sequence(cpu, plan:slots(), {}, { { plan } })(given)
    for i = 2, COUNT, 2 do
      assert.equal(i - 1, given["t" .. i]:get(1))
    end
    refuses(function() plan { nonsense = 1 } end, "t64, ..., stream", "nonsense")
  end)

  it("finds every overlap with what is written, bound or not", function()
    local plan, given = wide()
    local reader, writer = given.t1, given.t2
    given.t1, given.t2 = nil, nil
    local bound = plan:bind(given)
    for i = 3, COUNT do
      local other, clash = given["t" .. i], "t" .. i
      refuses(function() bound { reader, other } end, "t2 is written, and overlaps " .. clash)
      if i % 2 == 0 then
        refuses(function() bound { other, writer } end, clash .. " is written, and overlaps t1")
      elseif i % 64 == 1 then
        bound { other, writer }
        given.t1, given.t2 = reader, other
        refuses(function() plan(given) end, "t2 is written, and overlaps " .. clash)
      end
    end
  end)

  on_gpu("may give one kernel 256 of them", function(dev)
    local params, declared, terms, given = {}, {}, {}, {}
    for i = 1, 255 do
      params[i] = { name = "t" .. i, type = "f32", layout = lt.layout(1) }
      declared[i], terms[i] = "const float *t" .. i, "*t" .. i
      given[i] = dev:from_table("f32", { i })
    end
    params[256] = { name = "sum", type = "f32", layout = lt.layout(1), access = "write" }
    given[256] = dev:tensor("f32", lt.layout(1))
    dev:kernel {
      name = "add", params = params,
      source = ('extern "C" __global__ void add(%s, float *sum) { *sum = %s; }')
        :format(table.concat(declared, ", "), table.concat(terms, " + ")),
    }:plan { grid = 1, block = 1 } (given)
    assert.equal(255 * 256 / 2, given[256]:get(0))
  end)
end)

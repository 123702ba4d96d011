local lt = require "lunatile"
local support = require "spec.support"

local on_devices = support.on_devices(it, pending)
local cpu, span = lt.device "cpu", lt.span

local function list(dev, ...) return dev:from_table("f32", { ... }) end

local function steps(plan) return #plan:info().parts end

describe("a function of tensors", function()
  it("is traced once for each signature, and takes its numbers at launch", function()
    local traces = setmetatable({}, { __call = function(self) self[#self + 1] = true end })
    local scale = lt.fn(function(x, factor)
      traces()
      return x * factor
    end)
    assert.same({ 2, 4 }, scale(list(cpu, 1, 2), 2.0):to_table())
    assert.same({ 9, 12 }, scale(list(cpu, 3, 4), 3.0):to_table())
    assert.equal(1, #traces)
    assert.same({ 3 }, scale(list(cpu, 1), 3.0):to_table())
    assert.equal(2, #traces)
  end)

  on_devices("follows what it captures, through tables and functions", function(dev)
    local settings = { bias = list(dev, 1, 2), deep = { factor = 2 } }
    local function scaled(x) return x * settings.deep.factor end
    local f, x = lt.fn(function(x) return scaled(x) + settings.bias end), list(dev, 10, 20)
    assert.same({ 21, 42 }, f(x):to_table())
    settings.bias:fill(5)
    assert.same({ 25, 45 }, f(x):to_table())
    settings.deep.factor = 3
    assert.same({ 35, 65 }, f(x):to_table())
    settings.bias = list(dev, 0, 1)
    assert.same({ 30, 61 }, f(x):to_table())
  end)

  on_devices("takes and gives nested tables, whose paths name the slots", function(dev)
    local f = lt.fn(function(x, p)
      for i = 1, p.count do
        x = x * p.layers[i].w
      end
      return { y = x + p.shift, sum = x:sum() }
    end)
    local x, p = list(dev, 1, 2), { count = 2, shift = 0.5,
      layers = { { w = list(dev, 2, 3) }, { w = list(dev, 10, 10) } } }
    local result = f(x, p)
    assert.same({ { 20.5, 60.5 }, 80 }, { result.y:to_table(), result.sum:get() })
    p.count, p.shift = 1, 0.25
    assert.same({ 2.25, 6.25 }, f(x, p).y:to_table())
    local plan = f:plan(x, p)
    assert.matches("plan{x, p.layers.1.w, p.layers.2.w, p.shift, out.sum, out.y}", tostring(plan),
      1, true)
    plan { x, p, out = result }
    assert.equal(8, result.sum:get())
  end)

  on_devices("keeps the order of its writes", function(dev)
    local f = lt.fn(function(a, b)
      local before = a + 0
      lt.copy(a, b)
      lt.copy(b, before)
      lt.copy(a:slice(span(1)), a:slice(span(0, -1)))
      return a:sum() + before
    end)
    local a, b = list(dev, 1, 2, 3), list(dev, 10, 20, 30)
    assert.same({ 41, 42, 43 }, f(a, b):to_table())
    assert.same({ { 10, 10, 20 }, { 1, 2, 3 } }, { a:to_table(), b:to_table() })
  end)

  on_devices("transposes in place", function(dev)
    local x = dev:tensor("f32", lt.row_major { 150, 150 }):randn(1)
    local expected = x:permute(1, 0):to_table()
    lt.fn(function(y) lt.copy(y, y:permute(1, 0)) end)(x)
    assert.same(expected, x:to_table())
  end)

  on_devices("runs with a result on its input only where that is right", function(dev)
    local x = list(dev, 1, 2, 3)
    lt.fn(function(y) return y / y:max() * 3 + 1 end):plan(x) { x, out = x }
    assert.same({ 2, 3, 4 }, x:to_table())
    local reverse = lt.fn(function(y) return y:slice(span(nil, nil, -1)) + 1 end):plan(x)
    support.refuses(function() reverse { x, out = x } end, "overlap")
    local late = lt.fn(function(a, b)
      lt.copy(a, 0)
      return b + 1
    end)
    support.refuses(function() late(x, x) end, "overlap")
    assert.same({ 2, 3, 4 }, x:to_table())
    lt.fn(function(sum, a, b) lt.copy(sum, a + b) end)(x, x, x)
    assert.same({ 4, 6, 8 }, x:to_table())
  end)

  on_devices("reads an argument before a later kernel overwrites its twin", function(dev)
    local x, scale =
      dev:tensor("f32", lt.row_major { 2, 64 }):fill(1), list(dev, 2, 4):reshape(2, 1)
    local y = lt.fn(function(rows, old, new)
      local sums = rows:sum(1, { keep = true })
      local scaled = rows * old / sums
      lt.copy(new, sums)
      return scaled
    end, { config = { tile = { 1, 16 }, split = true } })(x, scale, scale)
    assert.same({ 1 / 32, 1 / 16, 64 }, { y:get(0, 0), y:get(1, 63), scale:get(1, 0) })
  end)

  on_devices("adds a product to its own result", function(dev)
    local a, sum = dev:tensor("bf16", lt.row_major { 64, 32 }):fill(1),
      dev:tensor("bf16", lt.row_major { 64, 64 }):fill(2)
    local plan = lt.fn(function(c, x) return lt.einsum("mk,nk->mn", x, x) + c end):plan(sum, a)
    plan { sum, a, out = sum }
    assert.is_true(lt.allclose(sum, 34))
  end)

  on_devices("makes one plan of the kernels, plans and functions that it calls", function(dev)
    local double = lt.kernel(function(x, out, by) lt.copy(out, x * by) end)
    local square = dev:from_table("f32", { { 1, 2 }, { 3, 4 } })
    local product, shift =
      lt.plan { "mk,kn->mn", square, square }, lt.fn(function(x) return x + 1 end)
    local f = lt.fn(function(x, by)
      local y, z = dev:tensor("f32", x:layout()), dev:tensor("f32", x:layout(), { zero = false })
      double(shift(x), y, by)
      product { y, x, out = z }
      return z - 1
    end)
    assert.same({ { 21, 31 }, { 37, 55 } }, f(square, 2.0):to_table())
    assert.equal(5, steps(f:plan(square, 2.0)))
  end)

  on_devices("plans over extents", function(dev)
    local n = lt.extent("n", 1, 64)
    local plan = lt.fn(function(x) return x - x:mean(0) end)
      :plan(lt.spec("f32", lt.row_major { n, 2 }), { device = dev })
    local x = dev:from_table("f32", { { 1, 10 }, { 2, 20 }, { 6, 30 } })
    local out = dev:tensor("f32", x:layout())
    plan { x, out = out }
    assert.same({ { -2, -10 }, { -1, 0 }, { 3, 10 } }, out:to_table())
  end)

  it("says what it fused, and why not the rest", function()
    local x = lt.spec("f32", lt.row_major { 64, 64 })
    local plan = lt.fn(function(y)
      y = y - y:max(1, { keep = true })
      return y / y:sum(0, { keep = true })
    end):plan(x, { device = "cpu" })
    assert.equal(2, steps(plan))
    assert.matches("step 1   fuses spec/plan/fn_spec.lua:%d+", plan:explain())
    assert.matches("is not fused with step 1: its result is used along other modes", plan:explain())
  end)

  it("takes a config for one of its steps", function()
    local fn, x =
      lt.fn(function(y) return y:cumsum(1):cumsum(0) end), cpu:tensor("f32", lt.row_major { 8, 8 })
    local parts = fn:plan(x, { steps = { [2] = { config = { tile = { 3, 2 } } } } }):info().parts
    assert.same({ { 8, 8 }, { 3, 2 } }, { parts[1].config.tile, parts[2].config.tile })
    support.refuses(function() fn:plan(x, { steps = { [3] = {} } }) end, "a fused step")
  end)

  it("computes nothing that is not used, and cuts a long function into kernels", function()
    local x = list(cpu, 0, 1)
    assert.equal(1, steps(lt.fn(function(y)
      lt.matmul(y, y)
      return y + 1
    end):plan(x)))
    local long = lt.fn(function(y)
      for _ = 1, 1000 do
        y = y + 1
      end
      return y
    end)
    assert.same({ 1000, 1001 }, long(x):to_table())
    assert.is_true(steps(long:plan(x)) < 10)
  end)

  it("refuses what only a launch could know, at the script's line", function()
    local x = list(cpu, 1, 2)
    local function refused(body, ...)
      support.refuses(function() lt.fn(body)(x, 1) end, "fn_spec.lua:", ...)
    end
    refused(function(y, _) return y:get(0) end, "get")
    refused(function(y, i) return y:slice(i) end, "known only at launch")
    refused(function(y, i) return i == 0 and y or -y end, "equal")
    refused(function(y, _) return y:sum():greater(0) and y or -y end, "where")
    refused(function(y, _) return lt.registers("f32", y:shape()) end, "lt.kernel")
    support.refuses(function() lt.fn(1) end, "a function written in Lua")
  end)

  it("is traced at each call if it computes with variables that it changes", function()
    local x, count = list(cpu, 1), 0
    local counted = lt.fn(function(y)
      count = count + 1
      return y:slice(span(0, 1)) * count
    end)
    assert.same({ 1, 2, 3, 3 }, { counted(x):get(0), counted(x):get(0), counted(x):get(0), count })
    local a, b = list(cpu, 1), list(cpu, 2)
    local advance = lt.fn(function()
      lt.copy(b, a + b)
      a, b = b, a
    end)
    for _ = 1, 3 do
      advance()
    end
    assert.same({ 7, 4 }, { a:get(0), b:get(0) })
  end)

  it("refuses to carry a traced tensor from call to call", function()
    local x, state = list(cpu, 1), {}
    local lazy = lt.fn(function(y)
      state.total = (state.total or 0) + y
      return state.total
    end)
    support.refuses(function() lazy(x) end, "keeps a traced tensor", "lt.copy")
    assert.same({}, state)
    local function step(own) own.x = own.x + 1 end
    support.refuses(function() lt.fn(step) { x = x } end, "assigns a tensor to own.x")
    assert.equal(2, lt.fn(function(own) return own, step(own) end) { x = x }.x:get(0))
  end)

  it("gives new tensors when it is called inside another, as it does by itself", function()
    local first = lt.fn(function(y) return y:slice(span(0, 1)) end)
    local bump = lt.fn(function(y) return lt.copy(y, y + 1) end)
    local x = list(cpu, 1, 2)
    local kept = lt.fn(function(y)
      local before = first(y)
      lt.copy(bump(y):slice(1), 7)
      return before
    end)(x)
    assert.same({ { 1 }, { 2, 7 } }, { kept:to_table(), x:to_table() })
  end)

  it("has plans that keep their constants, and that only a script's own launches change", function()
    local x, total = list(cpu, 1), list(cpu, 0)
    local plan = lt.fn(function(y, by) lt.copy(total, total + y * by.step) end):plan(x,
      { step = 2 })
    local scaled = lt.fn(function(p) return p.x * p.step end):plan { x = x, step = 2 }
    support.refuses(function() scaled { { x = x, step = 3 }, out = total } end,
      "p.step is a constant")
    support.refuses(function() plan:time() end, "writes a tensor that it holds")
    lt.fn(function(y) plan { y } end)(x)
    assert.equal(2, total:get(0))
    local lookup = lt.fn(function(y, i) return y:gather(0, i) end)
    assert.is_true(lookup:plan(x, cpu:tensor("i32", lt.layout { 50 })):time().median_s > 0)
  end)

  it("lets no traced tensor outlive its trace", function()
    local kept
    lt.fn(function(y)
      kept = y + 1
      return y * 2
    end)(list(cpu, 1))
    support.refuses(function() return kept + 1 end, "only inside a function")
    support.refuses(function() return lt.fn(function(y) return y + kept end)(list(cpu, 1)) end,
      "trace")
  end)
end)

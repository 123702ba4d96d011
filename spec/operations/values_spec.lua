local lt = require "lunatile"
local support = require "spec.support"

local on_devices = support.on_devices(it, pending)
local cpu, all, span = lt.device "cpu", lt.all, lt.span

---1 to 6, in two rows.
local function six(dev, type) return dev:from_table(type or "f32", { { 1, 2, 3 }, { 4, 5, 6 } }) end

describe("arithmetic on tensors", function()
  on_devices("broadcasts, and a number widens nothing", function(dev)
    local sum = six(dev, "bf16") * 0.5 + dev:from_table("bf16", { 10, 20, 30 })
    assert.equal("bf16", sum:type())
    assert.same({ { 10.5, 21, 31.5 }, { 12, 22.5, 33 } }, sum:to_table())
    assert.same({ { -128, -127, -126 }, { -125, -124, -123 } }, (six(dev, "i8") + 127):to_table())
    assert.equal("f32", (six(dev, "i8") / 2):type())
    assert.same({ { 0, -1, -2 }, { -3, -4, -5 } }, (1 - six(dev)):to_table())
  end)

  on_devices("compares, chooses and reduces", function(dev)
    local x = six(dev)
    assert.same({ { 0, 0, 3 }, { 4, 5, 6 } }, lt.where(x:greater(2), x, 0):to_table())
    assert.same({ 5, 7, 9 }, x:sum(0):to_table())
    assert.same({ { 2 }, { 5 } }, x:mean(-1, { keep = true }):to_table())
    assert.equal(5, x:argmax():get())
    assert.same({ { 1, 3, 6 }, { 4, 9, 15 } }, x:cumsum(1):to_table())
    assert.same({}, x:sum():shape())
    assert.is_true(lt.allclose(x, six(cpu) + 1e-6))
    assert.is_false(lt.allclose(x, six(cpu) + 1e-3))
  end)

  on_devices("gathers, scatters and joins", function(dev)
    local x, picks = six(dev), dev:from_table("i64", { 2, 0, 2 })
    assert.same({ { 3, 1, 3 }, { 6, 4, 6 } }, x:gather(1, picks):to_table())
    assert.same({ { 4, 5, 6 }, { 1, 2, 3 } },
      lt.concat { x:slice(span(1)), x:slice(span(0, 1)) }:to_table())
    local counts = dev:tensor("i32", lt.layout { 3 })
    lt.scatter(counts, 0, picks, 1, { atomic = "add" })
    assert.same({ 1, 0, 2 }, counts:to_table())
    support.refuses(function() return x:gather(0, picks):to_table() end, "out of range")
    assert.same({ -1, 1, -1 }, x:slice(all, 0):gather(0, picks, { outside = -1 }):to_table())
  end)

  on_devices("writes in place, through views", function(dev)
    local x = six(dev)
    lt.copy(x:slice(all, span(0, 3, 2)), dev:from_table("i32", { { 7 }, { 8 } }))
    lt.copy(x:slice(0, 1), -1)
    lt.copy(x, x * 2)
    assert.same({ { 14, -2, 14 }, { 16, 10, 16 } }, x:to_table())
  end)

  on_devices("moves a tensor between devices", function(dev)
    local moved = six(cpu):permute(1, 0):to(dev)
    assert.equal(dev, moved:device())
    assert.same({ 0, 3 }, six(cpu):slice(span(0, 0)):to(dev):shape())
    assert.same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, moved:to(cpu):to_table())
  end)

  it("gives a result its inputs' order of strides", function()
    local x = cpu:tensor("f32", lt.layout({ 2, 3, 4 }, { 4, 16, 1 }))
    assert.equal(lt.layout({ 2, 3, 4 }, { 4, 8, 1 }), (x + 1):layout())
    assert.equal(lt.layout({ 2, 3 }, { 1, 2 }), x:sum(2):layout())
    assert.equal(lt.col_major { 3, 2 }, lt.exp(six(cpu):permute(1, 0)):layout())
  end)

  it("names the cause of a mistake", function()
    local x = six(cpu)
    support.refuses(function() return x + x:permute(1, 0) end, "{2, 3} and {3, 2}")
    support.refuses(function() return x < x end, "less")
    support.refuses(function() return lt.where(x == 0, x, 1) end, "equal")
    support.refuses(function() return x:sum(2) end, "sum", "mode")
    support.refuses(function() return x:slice(2) end, "out of range")
    support.refuses(function() return lt.exp(1) end, "exp takes a tensor")
    local elsewhere = lt.device { arch = "sm_80" }:tensor("f32", x:layout())
    support.refuses(function() return x + elsewhere end, "t:to(device)")
    support.refuses(function() lt.copy(x:slice(0):broadcast { 2, 3 }, 1) end, "twice")
  end)
end)

describe("a view of a tensor", function()
  it("shares its memory, even as the reshape of a transpose", function()
    local x = six(cpu)
    local before = cpu:memory().used
    local flat = x:permute(1, 0):reshape(2, 3)
    assert.equal(before, cpu:memory().used)
    assert.same({ { 1, 4, 2 }, { 5, 3, 6 } }, flat:to_table())
    lt.copy(flat:slice(1), 0)
    assert.same({ { 1, 2, 0 }, { 4, 0, 0 } }, x:to_table())
  end)

  it("slices as Python does", function()
    local x = six(cpu)
    assert.same({ 6, 5, 4 }, x:slice(-1, span(nil, nil, -1)):to_table())
    assert.same({ { 2, 3 }, { 5, 6 } }, x:slice(all, span(1, 99)):to_table())
    assert.same({ 2, 0 }, x:slice(all, span(2, 1)):shape())
  end)

  it("clips a tile, and refuses a divide that overhangs", function()
    local x = six(cpu)
    assert.same({ { 3 }, { 6 } }, x:local_tile({ 2, 2 }, { 0, 1 }):to_table())
    assert.same({ { 3, 9 }, { 6, 9 } },
      x:local_tile({ 2, 2 }, { 0, 1 }, { outside = 9 }):to_table())
    support.refuses(function() return x:zipped_divide { 2, 2 } end, "overhangs")
  end)

  on_devices("recasts bytes as their halves, which may start inside one", function(dev)
    assert.same({ 2, 2 }, dev:from_table("i16", { { 1 }, { 2 } }):recast "u8":shape())
    local halves = dev:from_table("u8", { 0x21, 0x43 }):recast "u4"
    assert.same({ 2, 3, 4 }, halves:slice(span(1)):to "i32":to_table())
  end)
end)

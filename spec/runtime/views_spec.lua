local lt = require "lunatile"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local link = require "lunatile.kernel.link"
local support = require "spec.support"

local refuses = support.refuses
local on_devices, on_hopper = support.on_devices(it, pending), support.on_hopper(it, pending)
local cpu = lt.device "cpu"

local function slot(name, access, size, type)
  return { name = name, type = type or "u8", layout = lt.layout(size), align = 16, access = access }
end

local function copier(dev, type, size)
  local spec = lt.spec(type, lt.layout(size))
  return lt.plan { "copy", spec, out = spec, device = dev }
end

local function at(name, offset) return { name, offset = offset } end

local function counting(dev, size)
  local bytes = {}
  for i = 1, size do
    bytes[i] = string.char(i)
  end
  return dev:tensor("u8", lt.layout(size)):set_bytes(table.concat(bytes))
end

describe("a view in a call", function()
  on_devices("moves and retypes slots, scratch and bound tensors, at any depth", function(dev)
    local copy = copier(dev, "i32", 4)
    local swap = core.sequence(dev, { slot("x", "write", 32) }, { slot("stage", "write", 48) }, {
      { copy, { src = at("x", 0), out = at("stage", 32) } },
      { copy, { src = at("x", 16), out = at("x", 0) } },
      { copy, { src = at("stage", 32), out = at("x", 16) } },
    })
    local outer = core.sequence(dev, { slot("y", "write", 64) }, {},
      { { swap, { x = at("y", 16) } } })
    local y = counting(dev, 64)
    local before = y:bytes()
    outer { y }
    assert.equal(before:sub(1, 16) .. before:sub(33, 48) .. before:sub(17, 32) .. before:sub(49),
      y:bytes())
    outer:bind { y } {}
    assert.equal(before, y:bytes())
  end)

  on_hopper("moves a tensor map", function(dev)
    local layout = lt.row_major { 64, 64 }
    local spec, both = lt.spec("bf16", layout), dev:tensor("bf16", lt.layout(8192)):randn(1)
    local gemm = lt.plan { "mk,nk->mn", spec, spec, out = spec, device = dev,
      family = "hopper_gemm" }
    local direct, viewed = dev:tensor("bf16", layout), dev:tensor("bf16", layout)
    gemm { both:view(layout, 4096), both:view(layout), direct }
    core.sequence(dev, { slot("x", "read", 8192, "bf16"), gemm:slots()[3] }, {},
      { { gemm, { a = at("x", 8192), b = at("x", 0) } } }) { both, viewed }
    assert.equal(direct:bytes(), viewed:bytes())
  end)

  it("must be aligned, inside, and apart from what is written", function()
    local function call(from, to, type, size)
      return core.sequence(cpu, { slot("x", "write", 64) }, {},
        { { copier(cpu, type or "i32", size or 8), { src = from, out = to } } })
    end
    refuses(function() call(at("x", 2), at("x", 32)) end, "aligned", "x from byte 2")
    refuses(function() call(at("x", 0), at("x", 48)) end, "out spans bytes [48, 80)")
    refuses(function() call(at("x", -16), at("x", 32)) end, "src spans bytes [-16, 16)")
    refuses(function() call(at("x", 0), at("x", 16)) end, "both given x")
    refuses(function() call("x", at("x", 32)) end, "src is i32, but is given x, which is u8")
    refuses(function() call({ "x" }, at("x", 32)) end, "offset", "must be an integer")
    refuses(function()
      core.sequence(cpu, { slot("x", "read", 7, "u4") }, {},
        { { core.sequence(cpu, { slot("y", "read", 4) }, {}, {}), { y = at("x", 0) } } })
    end, "y spans bytes [0, 4)")
  end)

  it("may be another only if that is the very same view", function()
    local written = slot("out", "write", 32)
    written.same_as = "src"
    local inner = core.sequence(cpu, { slot("src", "read", 32), written }, {}, {})
    local function call(from, to)
      return core.sequence(cpu, { slot("x", "write", 64) }, {},
        { { inner, { src = at("x", from), out = at("x", to) } } })
    end
    call(16, 16)
    refuses(function() call(0, 16) end, "both given x")
  end)
end)

describe("a call's extents", function()
  on_devices("may be fixed by a static caller", function(dev)
    local copy = copier(dev, "u8", lt.extent("n", 1, 1000))
    local function plan(n)
      return link.plan(descriptions.sequence(dev, { slot("x", "write", 64) }, {},
        { { copy, { src = at("x", 0), out = at("x", 32) }, { n = n } } }))
    end
    local x = counting(dev, 64)
    local before = x:bytes()
    plan(5) { x }
    assert.equal(before:sub(1, 32) .. before:sub(1, 5) .. before:sub(38), x:bytes())
    assert.same({}, plan(5):extents())
    refuses(function() plan(33) end, "out spans bytes [32, 65)")
    refuses(function() plan(0) end, "positive integer")
  end)
end)

describe("a long sequence", function()
  it("reuses the memory of 10,000 scratch tensors", function()
    local copy, scratch, calls = copier(cpu, "u8", 64), {}, {}
    for i = 1, 10000 do
      scratch[i] = slot("t" .. i, "write", 64)
      calls[i] = { copy, { src = i > 1 and "t" .. i - 1 or "src", out = "t" .. i } }
    end
    calls[#calls + 1] = { copy, { src = "t10000" } }
    local plan = core.sequence(cpu, copy:slots(), scratch, calls)
    local x, y = counting(cpu, 64), cpu:tensor("u8", lt.layout(64))
    plan { x, y }
    assert.same({ x:bytes(), 512 }, { y:bytes(), plan:workspace_bytes() })
  end)
end)

describe("core.retyped", function()
  it("views the same address, if that is aligned and inside the buffer", function()
    local x = counting(cpu, 16)
    local function from(offset, size)
      return core.retyped(x:view(lt.layout(1), offset), "i16", lt.layout(size))
    end
    assert.equal(4 << 8 | 3, from(2, 7):get(0))
    refuses(function() from(1, 1) end, "aligned to 1 bytes", "i16 needs 2")
    refuses(function() from(2, 8) end, "out of bounds")
  end)
end)

describe("core.overlap", function()
  it("is false for layouts that interleave", function()
    local evens = lt.layout(8, 2)
    assert.same({ false, true },
      { core.overlap(evens, 3, evens, 4), core.overlap(evens, 3, evens, 5) })
  end)
end)

describe("a view of a scalar", function()
  ---Fills `out` through a scalar slot of each type in turn, from the outermost.
  local function through(dev, ...)
    local types = { ... }
    local out = slot("out", "write", 1, types[#types])
    local plan = lt.plan { "fill", out = lt.spec(out.type, out.layout), device = dev }
    for i = #types - 1, 1, -1 do
      plan = core.sequence(dev, { out, { name = "value", type = types[i] } }, {},
        { { plan, { value = at("value", 0) } } })
    end
    return plan, dev:tensor(out.type, out.layout)
  end

  on_devices("is converted by each slot in turn, at a launch or when it is bound", function(dev)
    for _, case in ipairs {
      { 1 + 2 ^ -9, 1, "f64", "bf16" }, { 7.0, 7, "f64", "i32" }, { -1, -1, "i64", "u64" },
      { 257, 256, "i64", "bf16", "bf16", "i32" }, { 2, { 2, 0 }, "i64", "c64" },
    } do
      local plan, out = through(dev, table.unpack(case, 3))
      plan { out, value = case[1] }
      assert.same(case[2], out:get(0))
      out:set(0, 0)
      plan:bind { value = case[1] } { out }
      assert.same(case[2], out:get(0))
    end
  end)

  it("is checked before any step runs", function()
    local narrow, out = through(cpu, "f64", "i8", "i32")
    local slots = { slot("out", "write", 1, "i32"), { name = "n", type = "f64" } }
    local plan = core.sequence(cpu, slots, {},
      { { narrow, { value = 5 } }, { narrow, { value = "n" } } })
    refuses(function() plan { out, n = 300 } end, "n: 300 is outside the range of i8")
    refuses(function() plan:bind { n = 1.5 } end, "n: 1.5 is not an integer")
    assert.equal(0, out:get(0))
    refuses(function() core.sequence(cpu, slots, {}, { { narrow, { value = at("n", 8) } } }) end,
      "value is a scalar", "must be 0")
  end)
end)

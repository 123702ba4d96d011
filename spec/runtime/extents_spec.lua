local lt = require "lunatile"
local core = require "lunatile.core"
local support = require "spec.support"
local listed = require("spec.operations.tensors").list
local walks = require "spec.runtime.walks"

local refuses = support.refuses
local on_gpu = support.on_gpu(it, pending)
local on_hopper = support.on_hopper(it, pending)
local with_compiler = support.with_compiler(it, pending)

local cpu = lt.device "cpu"

local function tensor_slot(name, layout, access, more)
  local slot = { name = name, type = "i32", layout = layout, access = access or "read" }
  for key, value in pairs(more or {}) do
    slot[key] = value
  end
  return slot
end

local function counting(layout)
  local tensor = cpu:tensor("i32", layout)
  for i = 0, layout:size() - 1 do
    tensor:set(i, i + 1)
  end
  return tensor
end

---Fills the first `count` elements of `out`, which has `size`.
local function fill(size, value, count)
  return walks.fill({
    tensor_slot("out", lt.layout(size), "write"), { name = "value", type = "i32", default = value },
  }, lt.layout(count or size))
end

local function copy(size)
  local layout = lt.layout(size)
  return walks.copy(
    { tensor_slot("src", layout), tensor_slot("out", layout, "write") }, layout, layout)
end

local function filled(plan, size, arguments)
  arguments = arguments or {}
  arguments.out = cpu:tensor("i32", lt.layout(size))
  plan(arguments)
  return listed(arguments.out)
end

describe("a plan over extents", function()
  local m, n = lt.extent("m", 2, 8), lt.extent("n", 1, 4)

  it("reads them from its tensors, and lists them", function()
    local from, to = lt.row_major { n, m }, lt.layout { n, m }
    local plan = walks.copy(
      { tensor_slot("src", from), tensor_slot("out", to, "write") },
      lt.make_layout(to), lt.make_layout(from))
    assert.same({ m = { 2, 8 }, n = { 1, 4 } }, plan:extents())
    assert.equal(lt.row_major { 4, 8 }, plan:slots()[1].layout)
    for rows = 1, 4 do
      for columns = 2, 8 do
        local src = counting(lt.row_major { rows, columns })
        local out = cpu:tensor("i32", lt.layout { rows, columns })
        plan { src, out }
        assert.same(listed(src), listed(out))
      end
    end
    local function launch(a, b) plan { cpu:tensor("i32", a), cpu:tensor("i32", b) } end
    refuses(function() launch(lt.row_major { 2, 9 }, lt.layout { 2, 9 }) end,
      "m is 9, outside the plan's range of 2 to 8")
    refuses(function() launch(lt.row_major { 2, 3 }, lt.layout { 2, 4 }) end,
      "out has layout (2,4):(1,2), but with m = 3, n = 2 the plan is for (2,3):(1,2)")
    refuses(function() launch(lt.layout(6), lt.layout(6)) end, "one of rank 2")
    refuses(function() plan {} end, "tensor src is missing")
  end)

  it("takes only the multiples of a step", function()
    local plan = fill(lt.extent("m", 4, 12, { step = 4 }), 1)
    assert.same({ m = { 4, 12, step = 4 } }, plan:extents())
    assert.same({ 1, 1, 1, 1 }, filled(plan, 4))
    refuses(function() filled(plan, 6) end, "m is 6", "4 to 12 in steps of 4")
  end)

  it("uses the leading part of a tensor when they are stated", function()
    local plan = fill(m, 7)
    assert.same({ 7, 7, 7, 0, 0 }, filled(plan, 5, { extents = { m = 3 } }))
    refuses(function() filled(plan, 5, { extents = { m = 6 } }) end, "with m = 6")
    refuses(function() filled(plan, 5, { extents = { m = 1 } }) end, "range of 2 to 8")
    refuses(function() filled(plan, 5, { extents = {} }) end, "leaves out m")
    refuses(function() filled(plan, 5, { extents = { m = 3, k = 1 } }) end, "k")
    refuses(function() filled(plan, 5, { extents = { m = 2.5 } }) end, "m must be an integer")
    refuses(function() filled(fill(5, 7), 5, { extents = {} }) end, "unknown key")
  end)

  it("checks a tensor that fitted again, when they change or are no longer stated", function()
    local plan, src, out = copy(m), counting(lt.layout(3)), cpu:tensor("i32", lt.layout(5))
    plan { src, out, extents = { m = 3 } }
    refuses(function() plan { src, out } end, "out has layout 5:1, but with m = 3")
    refuses(function() plan { src, out, extents = { m = 4 } } end, "src has layout 3:1")
    plan { counting(lt.layout(5)), out }
    refuses(function() plan { src, out } end, "out has layout 5:1, but with m = 3")
  end)

  it("needs one stated only if it varies and no tensor shows it", function()
    local plan = fill(8, 1, m)
    refuses(function() filled(plan, 8) end, "no required tensor has a mode of extent m")
    assert.same({ 1, 1, 0, 0, 0, 0, 0, 0 }, filled(plan, 8, { extents = { m = 2 } }))
    refuses(function() filled(fill(2 * m, 1), 4) end, "mode of extent m")
    assert.same({ 1, 1, 0 }, filled(fill(3, 1, lt.extent("m", 2, 2)), 3))
  end)

  it("walks a composed layout from an offset that varies", function()
    local last = lt.composed(lt.layout(8), 8 - m, lt.layout(m))
    local plan = walks.fill(
      { tensor_slot("out", lt.layout(8), "write"), { name = "value", type = "i32" } }, last)
    assert.same({ 0, 0, 0, 0, 0, 3, 3, 3 }, filled(plan, 8, { value = 3, extents = { m = 3 } }))
  end)

  it("contracts on the CPU", function()
    local k = lt.extent("k", 1, 5)
    local a, b, out = lt.row_major { m, k }, lt.row_major { 2, k }, lt.row_major { m, 2 }
    local function batched(layout) return layout:append(lt.layout(1)) end
    local scalar, spec = "i64", lt.spec("i32", lt.layout(1))
    local plan = core.reference_contraction(cpu, {
      tensor_slot("a", a), tensor_slot("b", b), tensor_slot("out", out, "write"),
      tensor_slot("c", out, "read", { optional = true }),
      { name = "alpha", type = scalar, default = 1 }, { name = "beta", type = scalar, default = 0 },
    }, {
      m = m, n = 2, k = k, batch = 1, scalar_type = scalar,
      operands = { a = spec, b = spec, out = spec, c = spec },
      grouped = { a = batched(a), b = batched(b), out = batched(out), c = batched(out) },
      padding = {
        a = { { position = lt.layout({ m, k, 1 }, { 0, 1, 0 }), low = 0, high = k - 1 } },
      },
    })
    local result = cpu:tensor("i32", lt.row_major { 2, 2 })
    plan { counting(lt.row_major { 2, 3 }), counting(lt.row_major { 2, 3 }), result }
    assert.same({ 1 + 9, 2 + 12, 2 + 12, 4 + 16 }, listed(result))
  end)

  it("searches only the elements of a launch for saturated ones", function()
    local slot = { name = "values", type = "i64", layout = lt.layout(m), access = "write" }
    local plan = core.refuse_saturated(cpu, { slot }, "too large")
    local values = cpu:tensor("i64", lt.layout(4))
    values:set(3, math.maxinteger)
    plan { values, extents = { m = 3 } }
    refuses(function() plan { values } end, "too large")
  end)

  it("refuses extents that disagree, too many, and a write that may meet itself", function()
    refuses(function()
      core.sequence(cpu, { tensor_slot("a", lt.layout(m)),
        tensor_slot("b", lt.layout(lt.extent("m", 2, 7))) }, {}, {})
    end, "two extents are named m")
    local shape = {}
    for i = 1, 9 do
      shape[i] = lt.extent("e" .. i, 1, 2)
    end
    refuses(function() core.sequence(cpu, { tensor_slot("x", lt.layout(shape)) }, {}, {}) end,
      "at most 8 extents")
    refuses(function()
      core.sequence(cpu, { tensor_slot("x", lt.layout({ 3, 2 }, { 1, m }), "write") }, {}, {})
    end, "x is written", "not injective")
  end)
end)

describe("a sequence over extents", function()
  local m = lt.extent("m", 2, 8)
  local ends = { tensor_slot("src", lt.layout(m)), tensor_slot("out", lt.layout(m), "write") }

  it("passes them by name, through scratch of the largest size", function()
    local wider = copy(lt.extent("m", 1, 16))
    local plan = core.sequence(cpu, ends, { tensor_slot("staged", lt.layout(8)) },
      { { wider, { out = "staged" } }, { wider, { src = "staged" } } })
    assert.same({ m = { 2, 8 } }, plan:extents())
    assert.same({ 1, 2, 3 }, filled(plan, 3, { src = counting(lt.layout(3)) }))
  end)

  it("keeps each step's extents apart, in whatever order they came", function()
    local a, z = lt.extent("a", 1, 4), lt.extent("z", 1, 4)
    local plan = core.sequence(cpu, { tensor_slot("out", lt.layout(4), "write") }, {},
      { { fill(4, 1, z) }, { fill(4, 2, a) } })
    assert.same({ 2, 1, 1, 0 }, filled(plan, 4, { extents = { a = 1, z = 3 } }))
  end)

  it("takes the values that all its calls do, where its slots do not say", function()
    local function over(...)
      local calls = {}
      for i, extent in ipairs { ... } do
        calls[i] = { fill(32, 1, extent) }
      end
      return core.sequence(cpu, { tensor_slot("out", lt.layout(32), "write") }, {}, calls):extents()
    end
    assert.same({ m = { 6, 18, step = 6 } },
      over(lt.extent("m", 2, 20, { step = 2 }), lt.extent("m", 3, 30, { step = 3 })))
    refuses(function() over(m, lt.extent("m", 9, 10)) end, "call 2", "9 to 10", "2 to 8")
  end)

  it("refuses a call that does not hold at every extent", function()
    local function calling(plan)
      return function() core.sequence(cpu, ends, {}, { { plan } }) end
    end
    refuses(calling(copy(lt.extent("m", 2, 7))), "takes m from 2 to 7", "2 to 8")
    refuses(calling(copy(lt.extent("m", 2, 8, { step = 2 }))), "in steps of 2")
    refuses(calling(copy(8)), "src spans bytes [0, 32)", "[0, 8)")
    refuses(function() core.sequence(cpu, {}, { ends[1] }, {}) end, "src must have a fixed layout")
  end)
end)

describe("a choice", function()
  local m = lt.extent("m", 1, 12)
  local out = tensor_slot("out", lt.layout(m), "write")
  local function piece(value, ...) return { fill(lt.extent("m", ...), value) } end

  it("runs the first call whose range holds", function()
    local plan = core.choice(cpu, { out }, {
      piece(9, 20, 30), piece(1, 4, 8, { step = 4 }), piece(2, 1, 5), piece(3, 1, 11),
    })
    for size, value in ipairs { 2, 2, 2, 1, 2, 3, 3, 1, 3, 3, 3 } do
      assert.equal(value, filled(plan, size)[size])
    end
    refuses(function() filled(plan, 12) end, "none of the plan's choices", "m = 12")
  end)

  it("passes over a call whose required tensor is absent", function()
    local slots = { out, tensor_slot("src", lt.layout(m), "read", { optional = true }) }
    local plan = core.choice(cpu, slots, { { copy(m) }, { fill(m, 5) } })
    assert.same({ 1, 2 }, filled(plan, 2, { src = counting(lt.layout(2)) }))
    assert.same({ 5, 5 }, filled(plan, 2))
    assert.same({ 5 }, filled(core.sequence(cpu, { out }, {}, { { plan } }), 1))
  end)

  it("nests, with the largest workspace", function()
    local function staged(low, high, elements)
      local size = lt.extent("m", low, high)
      return core.sequence(cpu, { tensor_slot("out", lt.layout(size), "write") },
        { tensor_slot("src", lt.layout(elements)) },
        { { fill(size, high), { out = "src" } }, { copy(size) } })
    end
    local small = core.choice(cpu, { tensor_slot("out", lt.layout(lt.extent("m", 1, 4)), "write") },
      { { staged(1, 2, 64) }, { staged(1, 4, 128) } })
    local whole = core.choice(cpu, { out }, { { small }, { staged(1, 12, 64) } })
    local plan = core.sequence(cpu, { out }, {}, { { whole }, { fill(m, 0, 1) } })
    assert.equal(512, plan:workspace_bytes())
    assert.same({ { 0, 2 }, { 0, 4, 4 }, { 0, 12, 12, 12, 12 } },
      { filled(plan, 2), filled(plan, 3), filled(plan, 5) })
  end)

  it("fails before any step of the launch has run", function()
    local plan = core.sequence(cpu, { out }, {},
      { { fill(m, 1) }, { core.choice(cpu, { out }, { piece(2, 1, 2) }) } })
    local tensor = cpu:tensor("i32", lt.layout(3))
    refuses(function() plan { tensor } end, "none of the plan's choices")
    assert.same({ 0, 0, 0 }, listed(tensor))
  end)

  it("checks each call over its own range", function()
    local from_four = core.sequence(cpu,
      { tensor_slot("out", lt.layout(lt.extent("m", 4, 12)), "write") }, {}, { { fill(4, 1) } })
    assert.same({ 1, 1, 1, 1, 0 }, filled(core.choice(cpu, { out }, { { from_four } }), 5))
    refuses(function() core.choice(cpu, { out }, { { fill(4, 1) } }) end, "call 1 of the choice")
  end)
end)

describe("a kernel over extents", function()
  local SOURCE = [[
struct Mixed { long long extent, stride, fraction, shift; int narrow; float real; };

extern "C" __global__ void report(long long *out, Mixed given) {
  const long long values[] = {gridDim.x, gridDim.y, given.extent, given.stride, given.fraction,
                              given.shift, given.narrow, (long long)given.real};
  for (int i = 0; i < 8 && blockIdx.x + blockIdx.y == 0; i++)
    out[i] = values[i];
}

extern "C" __global__ void touch(int *out, long long index) { out[index] = 1; }
]]
  local m = lt.extent("m", 1, 1000)
  local SLOTS = { { name = "out", type = "i64", layout = lt.layout(8), access = "write" } }

  local function load(dev, name)
    local cubin = core.compile(dev, { { text = SOURCE, headers = {}, options = {} } })[1].image
    return core.load_kernel(dev, cubin, name)
  end

  local function reporter(dev, geometry, patches)
    geometry.block = 1
    local bytes = string.pack("i8i8i8i8i4f", 1, 77, 0, 0, 0, 0)
    return core.kernel_plan(load(dev, "report"), geometry, SLOTS,
      { { slot = "out" }, { bytes = bytes, patches = patches } })
  end

  local function reported(plan, value)
    local out = plan:device():tensor("i64", lt.layout(8))
    plan { out, extents = value and { m = value } }
    return listed(out)
  end

  it("has reciprocals that divide", function()
    assert.same({ 0, 0 }, { core.reciprocal(0) })
    for _, extent in ipairs { 1, 2, 3, 7, 641, 65536, (1 << 31) - 1 } do
      local fraction, shift = core.reciprocal(extent)
      for _, index in ipairs { 0, extent - 1, extent, 123456789, (1 << 31) - 1 } do
        assert.equal(index // extent, ((index * ((fraction >> 32) + 1) >> 32) + index) >> shift)
      end
    end
    refuses(function() core.reciprocal(-1) end, "at least 0")
  end)

  on_gpu("patches its grid and arguments at each launch", function(dev)
    local plan = reporter(dev, { grid = { lt.ceil_div(m, 300), m:minimum(2) } },
      { { 0, 3 * m, "leaf" }, { 32, (5 - m) // 2, "i32" }, { 36, m:maximum(4), "f32" } })
    for _, value in ipairs { 1, 6, 301, 1000 } do
      local fraction, shift = core.reciprocal(3 * value)
      assert.same({ (value + 299) // 300, math.min(value, 2), 3 * value, 77, fraction, shift,
        (5 - value) // 2, math.max(value, 4) }, reported(plan, value))
    end
  end)

  on_gpu("runs nothing when its grid comes to 0", function(dev)
    local plan = reporter(dev, { grid = m // 500 })
    assert.same({ 0, 1 }, { reported(plan, 499)[1], reported(plan, 500)[1] })
  end)

  on_gpu("cuts a persistent grid to the blocks that are resident", function(dev)
    local resident = load(dev, "report"):resident_clusters { block = 1 }
    local plan = reporter(dev, { grid = 1 + (m - 1) * (1 << 32), persistent = true })
    assert.same({ 1, resident }, { reported(plan, 1)[1], reported(plan, 2)[1] })
    assert.equal(resident, reported(reporter(dev, { grid = resident + 1, persistent = true }))[1])
  end)

  on_gpu("keeps the extents of each launch in a graph", function(dev)
    local plan = reporter(dev, { grid = m }, { { 32, m, "i32" } })
    local first, second = dev:tensor("i64", lt.layout(8)), dev:tensor("i64", lt.layout(8))
    dev:capture(function()
      plan { first, extents = { m = 2 } }
      plan { second, extents = { m = 3 } }
    end):launch()
    assert.same({ 2, 2, 3, 3 }, { first:get(0), first:get(6), second:get(0), second:get(6) })
  end)

  on_hopper("checks at launch that the cluster divides its grid", function(dev)
    local plan = reporter(dev, { grid = m, cluster = 2 })
    assert.equal(4, reported(plan, 4)[1])
    refuses(function() reported(plan, 3) end, "kernel report: cluster x is 2", "3 blocks")
  end)

  with_compiler("refuses what may not fit", function(dev)
    local function patching(...)
      local patch = { ... }
      return function() reporter(dev, { grid = 1 }, { patch }) end
    end
    refuses(patching(0, m, "i8"), "from 1 to 1000", "i8 cannot hold")
    refuses(patching(0, 100 * m, "f16"), "f16 cannot hold")
    refuses(patching(0, m - 2, "leaf"), "from -1 to 998")
    refuses(patching(0, m, "c64"), "real")
    refuses(patching(16, m, "leaf"), "not within its 40 bytes")
    refuses(function() reporter(dev, { grid = { 1, 100 * m } }) end, "grid y is 100000")
    refuses(function() reporter(dev, { grid = m - 2 }) end, "grid x is -1")
    refuses(function() reporter(dev, { grid = 1, cluster = m }) end, "cluster must be an integer")
  end)

  with_compiler("holds a tensor map to its slot at both ends of the range", function(dev)
    local rows = lt.row_major { m, 64 }
    local function mapping(extent)
      return core.kernel_plan(load(dev, "touch"), { grid = 1, block = 1 },
        { tensor_slot("x", rows, "read", { align = 16 }) }, { { slot = "x",
          tma = lt.tma("i32", rows.highest, lt.row_major { 8, 64 }),
          extents = { 64, extent } } })
    end
    assert.same({ m = { 1, 1000 } }, mapping(m):extents())
    refuses(function() mapping(m:maximum(2)) end, "reaches outside its layout")
    refuses(function() mapping(m - 1) end, "must be at least 1")
  end)

  with_compiler("has the emulator hold it to the spans of a launch's extents", function()
    local dev = lt.device "emulator"
    local function touching(index, scratch)
      local slots = { tensor_slot("out", lt.layout(m), "write") }
      local plan = core.kernel_plan(load(dev, "touch"), { grid = 1, block = 1 }, slots,
        { { slot = "out" }, { bytes = ("\0"):rep(8), patches = { { 0, index, "i64" } } } })
      if scratch then
        core.sequence(dev, {}, { tensor_slot("out", lt.layout(1000)) }, { { plan } }) {
          extents = { m = 5 } }
      else
        plan { dev:tensor("i32", lt.layout(1000)), extents = { m = 5 } }
      end
    end
    for _, scratch in ipairs { false, true } do
      touching(m - 1, scratch)
      refuses(function() touching(m, scratch) end, "out", "(5)")
    end
  end)
end)

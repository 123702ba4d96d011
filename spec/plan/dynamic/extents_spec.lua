---Plans whose operands are specs over lt.extent.
local lt = require "lunatile"
local support = require "spec.support"

local rows = lt.row_major
local on_devices, on_gpu = support.on_devices(it, pending), support.on_gpu(it, pending)

---Launches a request over extents at each of some values, beside the CPU's static plan.
local function check(dev, request, launches)
  local cpu = lt.device "cpu"
  request.device = dev
  local plan = lt.plan(request)
  for _, extents in ipairs(launches) do
    local static, here, there = { device = cpu }, {}, {}
    for key, value in pairs(request) do
      if type(value) == "table" and value.layout then
        local layout, slot = value:layout(), math.type(key) and key - 1 or key
        layout = layout.at and layout:at(extents) or layout
        -- Small integers make every order of additions exact.
        local integers = lt.copy(cpu:tensor("i8", layout), cpu:tensor("f32", layout):randn(#there))
        there[slot] = lt.copy(cpu:tensor(value:type(), layout), integers)
        static[key], here[slot] = there[slot], lt.copy(dev:tensor(value:type(), layout), integers)
      elseif key ~= "device" and key ~= "family" then
        static[key] = value
      end
    end
    for _, slot in ipairs(plan:slots()) do
      here[slot.name] = (slot.name == "seed" or slot.name == "value") and 3 or here[slot.name]
      there[slot.name] = (slot.name == "seed" or slot.name == "value") and 3 or there[slot.name]
    end
    here.extents = {}
    for name in pairs(plan:extents()) do
      here.extents[name] = extents[name]
    end
    plan(here)
    lt.plan(static)(there)
    assert(there.out:bytes() == here.out:bytes(), ("at %s:\n%s"):format(there.out, plan:explain()))
  end
  for _, piece in ipairs(plan:info().pieces or {}) do
    assert.is_false(piece.padded)
  end
  return plan
end

local function spec(shape, element) return lt.spec(element or "f32", rows(shape)) end

describe("a plan over extents", function()
  local m, n = lt.extent("m", 1, 24), lt.extent("tokens", 2, 9)
  local launches = { { m = 1, tokens = 2 }, { m = 7, tokens = 9 }, { m = 24, tokens = 5 } }

  on_devices("takes expressions for extents and strides", function(dev)
    local x = lt.spec("f32", lt.layout({ 2 * m + 1, n }, { lt.round_up(n, 4), 1 }))
    local plan = lt.plan { "mk,nk->mn", x, spec { 5, n }, bias = spec { 5 }, device = dev,
      scale_a = spec { 2 * m + 1, 1 } }
    assert.same({ m = { 1, 24 }, tokens = { 2, 9 } }, plan:extents())
    local out = dev:tensor("f32", rows { 7, 5 })
    local launch = {
      dev:tensor("f32", lt.layout({ 7, 5 }, { 8, 1 })):fill(2),
        dev:tensor("f32", rows { 5, 5 }):fill(3),
      out = out, bias = dev:tensor("f32", rows { 5 }):fill(1),
      scale_a = dev:tensor("f32", rows { 7, 1 }):fill(2),
    }
    support.refuses(function() plan(launch) end, "no required tensor has a mode of extent m")
    launch.extents = { m = 3, tokens = 5 }
    plan(launch)
    assert.equal(61, out:get(6, 4))
  end)

  on_devices("copies, converting and permuting", function(dev)
    local out = lt.spec("bf16", lt.make_layout(rows { n, m, 6 }:mode(1), lt.layout(6),
      rows { n, m, 6 }:mode(0)))
    check(dev, { "copy", spec { m, 6, n }, out = out }, launches)
    check(dev, { "copy", spec { m, n }, out = lt.spec("f32", lt.layout(m * n, 2)) }, launches)
  end)

  on_devices("copies between modes that split in ways with nothing in common", function(dev)
    local few = lt.extent("m", 1, 8)
    check(dev, { "copy", lt.spec("f32", lt.layout({ { few, 4 } }, { { 4, 1 } })),
      out = lt.spec("f32", lt.layout({ { 4, few } }, { { few, 1 } })) }, { { m = 3 }, { m = 4 } })
  end)

  on_devices("copies modes whose sizes are sums", function(dev)
    check(dev, { "copy", lt.spec("f32", lt.layout { m + 17, m, 2 }), out = spec { m + 17, m, 2 } },
      { { m = 1 }, { m = 11 } })
  end)

  it("is timed at the highest extents, even if a size falls as they rise", function()
    local plan = lt.plan { "m,n->mn", spec { m }, spec { 25 - m }, device = lt.device "cpu" }
    assert.is_true(plan:time().median_s > 0)
  end)

  on_devices("fills, and draws the deviates of a static plan", function(dev)
    check(dev, { "fill", out = spec { m, 3, n } }, launches)
    check(dev, { "randn", out = spec({ m, 3, n }, "bf16") }, launches)
  end)

  on_devices("runs a chain", function(dev)
    check(dev, { "ij,jk,kl->il", spec { m, n }, spec { n, 40 }, spec { 40, 3 },
      out = spec { m, 3 } },
      { table.unpack(launches, 1, 2) })
  end)

  on_devices("refuses a chain of integers that overflows, among the elements in use", function(dev)
    local function i64(shape) return lt.spec("i64", rows(shape)) end
    local plan = lt.plan { "ij,jk,kl->il", i64 { 3, 4 }, i64 { 4, 1 }, i64 { 1, 50 }, device = dev,
      dynamic = { i = { 1, 3 } }, family = dev:info().kind ~= "cpu" and "generic_contraction"
        or nil }
    local function launch(count, value)
      local out = dev:tensor("i64", rows { count, 50 })
      plan { dev:tensor("i64", rows { count, 4 }):fill(value),
        dev:tensor("i64", rows { 4, 1 }):fill(2),
        dev:tensor("i64", rows { 1, 50 }):fill(1), out = out }
      return out:get(count - 1, 49)
    end
    support.refuses(function() launch(3, 1 << 62) end, "overflows i64")
    assert.equal(40, launch(1, 5))
  end)

  on_devices("convolves images of any size", function(dev)
    local h, w = lt.extent("h", 3, 4), lt.extent("w", 2, 4)
    check(dev, { "conv", spec({ 2, h, w, 16 }, "bf16"), spec({ 8, 3, 3, 16 }, "bf16"), padding = 1,
      stride = { 2, 1 }, out = spec { 2, (h - 1) // 2 + 1, w, 8 } },
        { { h = 3, w = 4 }, { h = 4, w = 2 } })
  end)

  on_devices("convolves a varying number of images whose positions are nested", function(dev)
    local count = lt.extent("n", 1, 4)
    local x = lt.spec("f32", lt.layout({ count, { 2, 3 }, 4 }, { 24, { 12, 4 }, 1 }))
    check(dev, { "conv", x, spec { 3, 2, 4 }, padding = 1, out = spec { count, 7, 3 } },
      { { n = 1 }, { n = 3 } })
  end)

  on_devices("convolves a varying number of swizzled images", function(dev)
    local count = lt.extent("n", 1, 4)
    local x = lt.spec("f32", lt.composed(lt.swizzle(1, 1, 2), 0, rows { count, 8, 4 }))
    check(dev, { "conv", x, spec { 3, 2, 4 }, padding = 1, out = spec { count, 9, 3 } },
      { { n = 1 }, { n = 3 } })
  end)

  for _, text in ipairs { "gre,sge->grs", "grs,sge->gre" } do
    on_gpu("reads a cache where it lies, for " .. text, function(dev)
      local s = lt.extent("s", 1, support.sized(2048, 16))
      local queries, scores = spec({ 2, 4, 64 }, "bf16"), spec({ 2, 4, s }, "bf16")
      local is_first = text == "gre,sge->grs"
      local plan = check(dev, { text, is_first and queries or scores, spec({ s, 2, 64 }, "bf16"),
        out = is_first and scores or queries },
          { { s = 1 }, { s = 8 }, { s = 13 }, { s = s.high } })
      assert(plan:workspace_bytes() < s.high * 2 * 64 * 2, plan:explain())
    end)
  end

  it("refuses operands that disagree at some launch", function()
    local cpu, other = lt.device "cpu", lt.extent("k", 1, 24)
    local nine = {}
    for i = 1, 9 do
      nine[i] = lt.extent("e" .. i, 1, 2)
    end
    for text, request in pairs {
      ["index m has extent 24 in out"] =
        { "mk,k->m", spec { m, 4 }, spec { 4 }, out = spec { 24 } },
      ["index k has extent k in b"] = { "mk,k->m", spec { 4, m }, spec { other } },
      ["extent of index m"] =
        { "mk,k->m", spec { 1, 4 }, spec { 4 }, out = spec { lt.extent("m", 1, 1) } },
      ["a window's extent must be fixed"] = { "conv", spec { 1, 30, 2 }, spec { 1, m, 2 } },
      ["have different extents"] = { "copy", spec { m, 4 }, out = spec { other, 4 } },
      ["two extents are named m"] = { "m,n->mn", spec { m }, spec { lt.extent("m", 1, 8) } },
      ["have extents already"] = { "mk->m", spec { m, 4 }, dynamic = { k = { 1, 4 } } },
      ["must be an einsum"] = { "copy", spec { 4 }, out = spec { 4 }, dynamic = { m = { 1, 4 } } },
      ["at most 8 extents"] = { "abcdefghi->", spec(nine) },
    } do
      request.device = cpu
      support.refuses(function() lt.plan(request) end, text)
    end
  end)

  it("refuses a launch at which the result would overlap itself", function()
    local cpu = lt.device "cpu"
    local layout = lt.layout({ 2, m }, { m + 1, 2 })
    local plan = lt.plan { "fill", out = lt.spec("f32", layout), device = cpu }
    local function fill(rows_given)
      plan { out = cpu:tensor("f32", layout:at { m = rows_given }), value = 1 }
    end
    fill(4)
    support.refuses(function() fill(3) end, "not injective")
  end)
end)

describe("a kernel over extents", function()
  on_gpu("gets its grid, scalars and layouts from each launch", function(dev)
    local m = lt.extent("m", 1, 1000)
    local layout = rows { m, 3 }
    local plan = dev:kernel {
      name = "count",
      params = {
        { name = "out", type = "i32", layout = layout, access = "write" },
        { name = "l", type = "layout", layout = layout }, { name = "twice", type = "i32" },
      },
      source = [[extern "C" __global__ void count(int *out, const l_t l, int twice) {
        const int row = blockIdx.x * 32 + threadIdx.x;
        if (row < l.size<0>()) out[l(row, 0)] = gridDim.x, out[l(row, 2)] = twice;
      }]],
    }:plan({ grid = lt.ceil_div(m, 32), block = 32 }, { twice = 2 * m })
    for _, count in ipairs { 1, 33, 1000 } do
      local out = dev:tensor("i32", layout:at { m = count })
      plan { out }
      assert.same({ (count + 31) // 32, 2 * count },
        { out:get(count - 1, 0), out:get(count - 1, 2) })
    end
  end)

  it("has a tensor map only if TMA can move every size", function()
    local k, box = lt.extent("k", 8, 64), rows { 8, 8 }
    assert.is_true(lt.tma_fits("bf16", rows { k, 64 }, box))
    assert.is_true(lt.tma_fits("bf16", rows { 64, lt.extent("k", 8, 64, { step = 8 }) }, box,
      { store = true }))
    support.refuses(function() lt.tma("bf16", rows { 64, k }, box) end, "a stride of 2*k bytes")
    support.refuses(function() lt.tma("bf16", lt.layout({ 8, k }, { 64, 1 }), box,
      { store = true }) end,
      "spans 2*k bytes")
  end)
end)

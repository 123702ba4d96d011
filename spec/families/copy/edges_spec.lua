local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_gpu = support.on_gpu(it, pending)

describe("a tiled copy matches the CPU, and writes nothing else,", function()
  on_gpu("between interleaved views of one buffer", function(dev)
    local m, n = 301, 203
    for _, case in ipairs {
      { lt.layout({ m, n }, { 2 * n, 2 }), lt.layout({ m, n }, { 2, 2 * m }), 1 },
      { lt.layout({ m, n }, { 2 * n, 1 }), lt.layout({ m, n }, { 2 * n, -1 }), 2 * n - 1 },
    } do
      local function run(device, options)
        local whole = tensors.make(device, "f16", lt.layout(2 * m * n),
          function(i) return i % 2039 end)
        lt.copy(whole:view(case[2], case[3]), whole:view(case[1]), options)
        return whole:bytes()
      end
      tensors.assert_same_bytes(run(tensors.cpu), run(dev, { family = "tiled_copy" }), "f16",
        tostring(case[2]))
    end
  end)

  on_gpu("for NaN, infinities, ties and values out of range", function(dev)
    local values = tensors.of(tensors.cpu, "f64", {
      0 / 0, math.huge, -math.huge, -0.0, 0.5, 1.5, 2.5, -2.5, 127.5, -128.5, 255.5, 464, 61440,
      65520, 1 + 2 ^ -4, 1 + 2 ^ -8, 1 + 2 ^ -8 + 2 ^ -40, 1 + 2 ^ -11, 2 ^ -25, 2 ^ 31, -1e300,
    })
    local src = values:view(lt.layout({ values:layout():size(), 96 }, { 1, 0 }))
    for _, type in ipairs { "f16", "bf16", "e4m3", "e5m2", "i8", "u8", "i32" } do
      local layout = lt.row_major(src:layout():shape())
      local out, assert_guards = tensors.guarded(dev, type, layout)
      lt.copy(out, tensors.move(src, dev), { family = "tiled_copy" })
      tensors.assert_same_bytes(lt.copy(tensors.cpu:tensor(type, layout), src):bytes(), out:bytes(),
        type, type)
      assert_guards()
    end
  end)

  on_gpu("when an extent is 0", function(dev)
    local whole = tensors.from_bytes(dev, "u8", "guard")
    local src = dev:tensor("u8", lt.col_major { 4, 0, 3 })
    lt.copy(whole:view(lt.row_major { 4, 0, 3 }), src, { family = "tiled_copy" })
    assert.equal("guard", whole:bytes())
  end)
end)

describe("a copy with offsets beyond 32 bits", function()
  local function noise(dev, count)
    math.randomseed(count)
    return tensors.make(dev, "u8", lt.layout(count), function() return math.random(0, 255) end)
  end

  on_gpu("reaches rows that are 2^31 bytes apart", function(dev)
    local whole <close> = dev:tensor("u8", lt.layout((1 << 32) + 48), { zero = false })
    whole:view(lt.layout({ 3, 48 }, { 1 << 31, 1 })):fill(0):free()
    local rows <close> = whole:view(lt.layout({ 3, 16 }, { 1 << 31, 1 }), 16)
    for count, family in pairs { [48] = "tiled_copy", [49] = "generic_copy" } do
      local values = noise(dev, count):view(lt.row_major { 3, 16 })
      lt.copy(rows, values, { family = family })
      for row = 0, 2 do
        local around <close> = whole:view(lt.layout(48), row << 31)
        local zeros = ("\0"):rep(16)
        assert.equal(zeros .. values:view(lt.layout(16), 16 * row):bytes() .. zeros, around:bytes())
      end
      local back = lt.copy(dev:tensor("u8", values:layout()), rows, { family = family })
      assert.equal(values:bytes(), back:bytes())
    end
  end)

  -- Element (i, j) is values[i + 3 j], so a row or a column of the result is a view of the values.
  support.on_hardware(it, pending, "its size")("moves more than 2^32 elements", function(dev)
    local m, n = 65601, 65539
    local values = noise(tensors.cpu, m + 3 * n)
    local src <close> = dev:tensor("u8", lt.row_major { m, n }, { zero = false })
    lt.copy(src, tensors.move(values, dev):view(lt.layout({ m, n }, { 1, 3 })))
    local whole <close> = dev:tensor("u8", lt.layout(m * n + 2))
    local function assert_line(expected, layout, offset)
      local got <close> = whole:view(layout, offset + 1)
      local function packed(line)
        return lt.copy(tensors.cpu:tensor("u8", lt.layout(layout:size())), line)
      end
      assert.is_true(packed(expected):bytes() == packed(got):bytes(), tostring(layout) .. offset)
    end

    for _, layout in ipairs { lt.col_major { m, n }, lt.row_major { m, n } } do
      local out <close> = whole:view(layout, 1)
      lt.copy(out, src, { family = "tiled_copy" })
      for _, i in ipairs { 0, (1 << 31) // n, (1 << 32) // n, m - 1 } do
        assert_line(values:view(lt.layout(n, 3), i), layout:mode(1), layout(i, 0))
      end
      for _, j in ipairs { 0, (1 << 31) // m, (1 << 32) // m, n - 1 } do
        assert_line(values:view(lt.layout(m), 3 * j), layout:mode(0), layout(0, j))
      end
      assert.same({ 0, 0 }, { whole:get(0), whole:get(m * n + 1) })
    end
  end)
end)

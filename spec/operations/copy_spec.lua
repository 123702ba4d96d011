local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local cpu = tensors.cpu
local on_devices, on_gpu = support.on_devices(it, pending), support.on_gpu(it, pending)

local function counting(i) return i end
local function swizzled(shape) return lt.composition(lt.swizzle(3, 3, 3), lt.row_major(shape)) end

describe("lt.copy", function()
  for _, case in ipairs {
    { "transposes", lt.row_major { 67, 45 }, lt.layout { 67, 45 } },
    { "pads and reverses", lt.layout "(33,7):(-1,40)", lt.layout "(33,7):(16,-2)" },
    { "reads a broadcast", lt.layout "(5,300):(0,1)", lt.row_major { 5, 300 } },
    { "joins modes split differently", lt.layout "((2,3),5):((15,1),3)",
      lt.layout "((3,2),5):((11,40),2)" },
    { "reads a swizzle", swizzled { 16, 64 }, lt.layout { 16, 64 } },
    { "writes a swizzle", lt.layout { 16, 64 }, swizzled { 16, 64 } },
    { "moves one element", lt.layout "1:0", lt.layout "1:0" },
  } do
    on_devices(case[1] .. ", and writes nothing else", function(dev)
      local source = tensors.make(dev, "i32", case[2], counting)
      local out, assert_guards = tensors.guarded(dev, "f32", case[3])
      lt.copy(out, source)
      assert.same(tensors.list(source), tensors.list(out))
      assert_guards()
    end)
  end

  on_devices("keeps every bit between equal types", function(dev)
    for type, bytes in pairs {
      f32 = ("<I4I4I4"):pack(0xff800001, 0x80000000, 1),
      bf16 = ("<I2I2I2"):pack(0xff81, 0x8000, 1),
      c128 = ("<i8i8"):pack(0xfff0000000000001, 1),
    } do
      local source = tensors.from_bytes(dev, type, bytes)
      assert.equal(bytes, lt.copy(dev:tensor(type, source:layout()), source):bytes(), type)
    end
  end)

  on_devices("refuses to drop imaginary parts", function(dev)
    local out, source = dev:tensor("f32", lt.layout(2)), dev:tensor("c64", lt.layout(2))
    support.refuses(function() lt.copy(out, source) end, "c64", "f32")
  end)

  local at_full_size = support.on_hardware(it, pending, "its size")
  at_full_size("reaches indices and offsets beyond 32 bits", function(dev)
    local layout = lt.row_major { 65539, 65537 }
    local source = tensors.make(dev, "u8", lt.layout(65539), function(i) return i % 251 end)
    local out <close> = dev:tensor("u8", layout, { zero = false })
    lt.copy(out, source:view(lt.layout({ 65539, 65537 }, { 1, 0 })))
    for _, row in ipairs { 0, 32767, 32768, 65535, 65536, 65538 } do
      assert.same({ row % 251, row % 251 }, { out:get(row, 0), out:get(row, 65536) })
    end
    assert.equal(7, out:fill(7):get(65538, 65536))
  end)
end)

describe("fill", function()
  on_devices("sets every element, and writes nothing else", function(dev)
    for type, value in pairs { i8 = -5, bf16 = 1.5, i64 = math.mininteger + 1, c128 = { 1, -2 } } do
      local out, assert_guards = tensors.guarded(dev, type, lt.layout "(37,41):(-90,2)")
      local list = tensors.list(out:fill(value))
      for i = 1, 37 * 41 do
        assert.same(value, list[i])
      end
      assert_guards()
    end
  end)
end)

describe("randn", function()
  ---The documented generator, with the C library's log and sin.
  local function deviate(seed, index, part)
    local function bits(key, counter)
      local x = key + (counter + 1) * 0x9e3779b97f4a7c15
      x = (x ~ x >> 30) * 0xbf58476d1ce4e5b9
      x = (x ~ x >> 27) * 0x94d049bb133111eb
      return x ~ x >> 31
    end
    local function uniform(counter) return (bits(bits(seed, part), counter) >> 11 | 1) / 2 ^ 53 end
    return math.sqrt(-2 * math.log(uniform(2 * index)))
      * math.sin(math.pi * (uniform(2 * index + 1) - 0.5))
  end

  it("is the Box-Muller transform of SplitMix64", function()
    for i, value in ipairs(tensors.list(cpu:tensor("c128", lt.layout(2000)):randn(-7))) do
      assert.near(deviate(-7, i - 1, 0), value[1], 1e-10)
      assert.near(deviate(-7, i - 1, 1), value[2], 1e-10)
    end
  end)

  it("has a normal's moments, and no correlation between neighbours or seeds", function()
    local count = 100000
    local x = tensors.list(cpu:tensor("f64", lt.layout(count)):randn(1))
    local y = tensors.list(cpu:tensor("f64", lt.layout(count)):randn(2))
    local function mean(term)
      local sum = 0
      for i = 1, count do
        sum = sum + term(i)
      end
      return sum / count
    end
    local four_sigma = 4 / math.sqrt(count)
    assert.near(0, mean(function(i) return x[i] end), four_sigma)
    assert.near(1, mean(function(i) return x[i] ^ 2 end), four_sigma * math.sqrt(2))
    assert.near(3, mean(function(i) return x[i] ^ 4 end), four_sigma * math.sqrt(96))
    assert.near(0, mean(function(i) return x[i] * x[i % count + 1] end), four_sigma)
    assert.near(0, mean(function(i) return x[i] * y[i] end), four_sigma)
  end)

  on_devices("does not depend on strides, and writes nothing else", function(dev)
    local expected = tensors.list(cpu:tensor("f32", lt.layout { 24, 64 }):randn(3))
    for _, layout in ipairs { lt.layout "((4,6),64):((-2000,300),3)", swizzled { 24, 64 } } do
      local out, assert_guards = tensors.guarded(dev, "f32", layout)
      assert.same(expected, tensors.list(out:randn(3)))
      assert_guards()
    end
  end)

  it("rounds the same deviates to every type", function()
    local wide = cpu:tensor("f64", lt.layout(500)):randn(4)
    for _, type in ipairs(tensors.REAL_TYPES) do
      assert.equal(lt.copy(cpu:tensor(type, wide:layout()), wide):bytes(),
        cpu:tensor(type, wide:layout()):randn(4):bytes(), type)
    end
  end)

  on_gpu("gives the CPU's bits", function(dev)
    local layout = lt.row_major { 501, 399 }
    for _, type in ipairs { "f64", "bf16", "e4m3", "c64", "i8" } do
      tensors.assert_same_bytes(cpu:tensor(type, layout):randn(math.mininteger + 5):bytes(),
        dev:tensor(type, layout):randn(math.mininteger + 5):bytes(), type, type)
    end
  end)
end)

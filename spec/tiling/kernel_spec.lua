local arrays = require "lunatile.tiling.array"
local kernels = require "spec.tiling.kernels"
local lt = require "lunatile"
local support = require "spec.support"

local on_gpu, with_compiler = support.on_gpu(it, pending), support.with_compiler(it, pending)
local refuses = support.refuses

local function pair(x_layout, y_layout, y_type)
  return lt.global("x", "f32", x_layout), lt.global("y", y_type or "f32", y_layout or x_layout)
end

describe("a kernel with partitions", function()
  local matrix = lt.row_major { 32, 64 }

  with_compiler("is launched only with the tensors that it was tiled for", function(dev)
    local kernel = kernels.move(dev, pair(matrix))
    local x, y = dev:tensor("f32", matrix), dev:tensor("f32", matrix)
    local larger = dev:tensor("f32", lt.layout(4096))
    refuses(function() kernel:launch({}, x) end, "y")
    refuses(function() kernel:launch({}, x, y, y) end, "3")
    refuses(function() kernel:launch({}, x, 2.0) end, "y", "tensor")
    refuses(function() kernel:launch({}, x, dev:tensor("f16", matrix)) end, "f16")
    refuses(function() kernel:launch({}, x, lt.device "cpu":tensor("f32", matrix)) end, "cpu")
    refuses(function() kernel:launch({}, x, dev:tensor("f32", lt.row_major { 31, 64 })) end,
      "(31,64)", "(32,64)")
    refuses(function() kernel:launch({}, larger:view(matrix, 1), y) end, "align", "16")
    refuses(function() kernel:launch({}, x, x) end, "overlap")
    refuses(function() kernel:launch({}, x, y) end, "offline")
  end)

  with_compiler("takes its geometry from them", function(dev)
    local kernel = kernels.move(dev, pair(matrix))
    assert.equal(2, #kernel:plan():slots())
    assert.equal(2, #kernel:plan { grid = { 4, 1 }, block = 64, smem = 128 }:slots())
    assert.is_true(kernel:resident_clusters() > 0)
    refuses(function() kernel:plan { grid = { 2, 2 } } end, "grid", "4, along x")
    refuses(function() kernel:plan { block = 128 } end, "block", "64, along x")
    refuses(function() kernel:plan { blocks = 4 } end, "blocks")
  end)

  with_compiler("moves the widest vectors that the layouts allow", function(dev)
    assert.matches("ld.global[.nc]*.v4", kernels.move(dev, pair(matrix)):ptx())
    local ptx = kernels.move(dev, pair(lt.layout({ 32, 64 }, { 66, 1 }))):ptx()
    assert.matches("ld.global[.nc]*.v2", ptx)
    assert.not_matches("%.v4", ptx)
  end)

  with_compiler("folds static layouts, and widens indices only for large offsets", function(dev)
    local kernel = kernels.move(dev, pair(matrix))
    assert.not_matches("div%.", kernel:ptx())
    assert.not_matches("long long offset%(", kernel:source())
    assert.matches("long long offset%(",
      kernels.move(dev, pair(lt.row_major { 1 << 16, 1 << 16 })):source())
  end)

  with_compiler("compiles once for all sizes when they are passed at launch", function(dev)
    local first = kernels.move(dev, lt.global("x", "f32", lt.row_major { 100, 200 }),
      lt.global("y", "f32", lt.row_major { 100, 200 }), true)
    for _, shape in ipairs { { 32, 64 }, { 5, 12 }, { 1 << 16, 1 << 16 } } do
      local x, y = pair(lt.row_major(shape))
      assert.equal(first:source(), kernels.move(dev, x, y, true):source())
    end
    assert.not_matches("div%.", first:ptx())
  end)

  with_compiler("refuses a description that disagrees with them", function(dev)
    local x = lt.global("x", "f32", matrix)
    local copy = lt.tiled_copy { threads = lt.row_major { 8, 8 }, values = { 1, 4 } }
    local function attempt(partitions, params, ...)
      refuses(function()
        dev:kernel { name = "k", partitions = partitions, params = params,
          source = 'extern "C" __global__ void k(float *x) {}' }
      end, ...)
    end
    local load = { Load = copy:partition_S(x) }
    attempt(load, {}, "global array x", "no param")
    attempt(load, { { name = "x", type = "f16" } }, "type of param x is f16", "need f32")
    attempt(load, { { name = "x", layout = lt.row_major { 8, 64 } } }, "layout of param x")
    attempt(load, { lt.global("x", "f32", lt.row_major { 8, 64 }) }, "layout of param x")
    attempt(load, { x, lt.global("z", "f32", matrix) }, "params[2]", "one of the partitions")
    attempt({ Store = copy:partition_D(x) }, { { name = "x", access = "read" } }, "need write")
    attempt(load, { x, { name = "Other", type = "partition" } }, "param Other needs a partition")
    attempt({ Load = matrix }, { x }, "Load must be a partition or a fragment")
    attempt({ k = load.Load }, { x }, "k names both")
    local wide = lt.tiled_copy { atom = "UniversalCopy_16B", type = "f32", threads = { 8, 8 },
      values = { 4, 1 } }
    attempt({ Load = wide:partition_S(x) }, { x }, "Load: thread 0, value 1 reads x(1,0)")
  end)

  with_compiler("blames the source's own line for a misuse", function(dev)
    local x = lt.global("x", "f32", matrix)
    local load = lt.tiled_copy { threads = { 8, 8 } }:partition_S(x)
    refuses(function()
      dev:kernel { name = "k", partitions = { Load = load, Values = load:fragment() },
        params = { x },
        source = 'extern "C" __global__ void k(const float *x) {\n'
          .. "lnt::copy(Load(x)(lnt::_, lnt::_, 0), Values());\n}" }
    end, "does not compile: source of k(2): copy: the two sides differ in size\n")
  end)

  with_compiler("retiles only a fragment that holds the same elements", function(dev)
    local mma = lt.tiled_mma { atom = "SM80_16x8x16_F32BF16BF16F32_TN", atoms = { 2, 2 },
      tile = { 32, 32, 16 } }
    local a, b = mma:partition_fragment_A { 32, 16 }, mma:partition_fragment_B { 32, 16 }
    local retiled = mma:tiled_copy_A "SM75_U32x4_LDSM_N":retile_D(a)
    local function compile(fragment)
      return dev:kernel { name = "k", partitions = { Values = fragment, Retiled = retiled },
        source = 'extern "C" __global__ void k() { auto values = Values(); Retiled(values); }' }
    end
    assert.equal("k", compile(mma:partition_fragment_A { 32, 16 }):info().name)
    refuses(function() compile(b) end, "not the fragment that was retiled")
  end)

  it("gives every block the only tile of an array passed at launch", function()
    local tile = lt.global("w", "f32", 32):local_tile({ 32 }, { lt.block_coordinates { 1 } })
    -- A run-time layout multiplies the block's number by its last stride, without wrapping it.
    assert.same({ 0 }, select(2, arrays.corner(tile, 1):leaves()))
  end)

  for _, case in ipairs {
    { "a padded pitch", "(50,70):(72,1)", "(50,70):(80,1)" },
    { "a batch, converted", "(20,36,3):(36,1,720)", "(20,36,3):(1,20,720)", "bf16" },
    { "modes that tiles straddle", "((7,5),(3,11)):((1,7),(35,105))", "(35,33):(33,1)" },
    { "swizzles and negative strides", "Sw<2,2,4> o 0 o (32,64):(64,1)", "(32,64):(-64,1)" },
  } do
    for _, at_launch in ipairs { false, true } do
      local name = ("copies %s, %s"):format(case[1], at_launch and "at launch" or "compiled in")
      local x, y = pair(lt.parse(case[2]), lt.parse(case[3]), case[4])
      with_compiler(name .. ", without a stack", function(dev)
        assert.equal(0, kernels.move(dev, x, y, at_launch):info().stack_bytes)
      end)
      on_gpu(name .. ", and writes nothing else", function(dev)
        local source <close> = dev:tensor("f32", x.layout):randn(1)
        local got <close> = dev:tensor(y.type, lt.layout(16384)):fill(7)
        local expected <close> = dev:tensor(y.type, lt.layout(16384)):fill(7)
        kernels.move(dev, x, y, at_launch):launch({}, source, got:view(y.layout, 4096))
        lt.copy(expected:view(y.layout, 4096), source)
        assert.is_true(got:bytes() == expected:bytes())
      end)
    end
  end

  on_gpu("gives each element's coordinate, and clears only those inside", function(dev)
    local layout, corner = lt.layout({ 10, 12 }, { 16, 1 }), { lt.block_coordinates { 2, 2 } }
    local copy = lt.tiled_copy { threads = { 4, 8 } }
    local y, z = lt.global("y", "i32", layout), lt.global("z", "i32", layout)
    local kernel = dev:kernel { name = "k", params = { y, z },
      partitions = { Y = copy:partition_D(y:local_tile({ 8, 8 }, corner)),
        Z = copy:partition_D(z:local_tile({ 8, 8 }, corner)) },
      source = [[extern "C" __global__ void k(int *y, int *z) {
        auto mine = Y(y);
        for (int i = 0; i < lnt::size(mine); i++)
          if (mine.inside(i))
            mine(i) = 100 * mine.coordinate<0>(i) + mine.coordinate<1>(i);
        lnt::clear(Z(z));
      }]] }
    local whole = lt.row_major { 16, 16 }
    local got <close> = dev:tensor("i32", whole):fill(-1)
    local cleared <close> = dev:tensor("i32", whole):fill(-1)
    kernel:launch({}, got:view(layout), cleared:view(layout))
    for row = 0, 15 do
      for column = 0, 15 do
        local inside = row < 10 and column < 12
        assert.equal(inside and 100 * row + column or -1, got:get(row, column))
        assert.equal(inside and 0 or -1, cleared:get(row, column))
      end
    end
  end)
end)

describe("a kernel's layouts", function()
  with_compiler("may be coordinate layouts and predicates", function(dev)
    local coordinates = lt.zipped_divide(lt.make_identity_layout { 10, 6 }, { 4, 4 })
    local inside, checks = lt.predicate(coordinates, { 10, 6 }), {}
    for i = 0, coordinates:size() - 1 do
      local row, column = table.unpack(coordinates(i))
      checks[i + 1] = ("static_assert(At<0>(%d) == %d && At<1>(%d, %d) == %d && Inside(%d) == %s);")
        :format(i, row, i % 16, i // 16, column, i, row < 10 and column < 6)
    end
    local kernel = dev:kernel { name = "k", layouts = { At = coordinates, Inside = inside },
      source = table.concat(checks, "\n") .. '\nextern "C" __global__ void k() {}' }
    assert.equal("k", kernel:info().name)
  end)
end)

describe("kernel:ptx", function()
  with_compiler("gives text, and leaves the cached cubin alone", function(dev)
    local description = { name = "k", source = 'extern "C" __global__ void k() { __trap(); }' }
    local ptx = dev:kernel(description):ptx()
    assert.matches("%.target sm_90a.*%.entry k%(.*trap;", ptx)
    assert.is_nil(ptx:find "\0")
    assert.equal(ptx, dev:kernel(description):ptx())
  end)
end)

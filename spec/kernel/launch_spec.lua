local lt = require "lunatile"
local support = require "spec.support"
local values = require("spec.operations.tensors").list

local refuses = support.refuses
local on_gpu, with_compiler = support.on_gpu(it, pending), support.with_compiler(it, pending)

local ROW = lt.layout(16)

-- x[thread] = value + bias[thread], for as many threads as are launched.
local function writer(dev)
  return dev:kernel {
    name = "write",
    source = [[
      extern "C" __global__ void write(int *x, const int *bias, int value) {
        const int thread = blockIdx.x * blockDim.x + threadIdx.x;
        x[thread] = value + (bias ? bias[thread] : 0);
      }]],
    params = {
      { name = "x", type = "i32", layout = ROW, access = "write" },
      { name = "bias", type = "i32", layout = ROW, optional = true },
      { name = "value", type = "i32", default = 9 },
    },
  }
end

describe("kernel:launch", function()
  with_compiler("checks its arguments before it needs a GPU", function(dev)
    local kernel, geometry, x = writer(dev), { grid = 1, block = 16 }, dev:tensor("i32", ROW)
    refuses(function() kernel:launch(geometry, dev:tensor("f32", ROW)) end, "f32", "i32")
    refuses(function() kernel:launch(geometry, dev:tensor("i32", lt.layout(8))) end, "8:1", "16:1")
    refuses(function() kernel:launch(geometry, x, x) end, "overlap")
    refuses(function() kernel:launch(geometry, x, nil, 0.5) end, "0.5")
    refuses(function() kernel:launch(geometry, x, nil, 1, 2) end, "4")
    refuses(function() kernel:launch(geometry, x) end, "offline")
    refuses(function() kernel.launch(geometry, x) end, "self must be a lunatile.Kernel")
  end)

  with_compiler("blames the script's line in a tail call", function(dev)
    local launch = assert(load("local kernel = ...\nreturn kernel:launch {}", "@script.lua"))
    assert.matches("^script.lua:2: ", select(2, pcall(launch, writer(dev))))
  end)

  with_compiler("sees every change to a geometry that it has used", function(dev)
    local kernel, x = writer(dev), dev:tensor("i32", ROW)
    for message, change in pairs {
      ["1024"] = function(geometry) geometry.block = 2048 end,
      ["65535"] = function(geometry) geometry.grid[2] = 1 << 20 end,
      ["232448"] = function(geometry) geometry.smem = 1 << 20 end,
      ["block must be"] = function(geometry) geometry.block = nil end,
      ["unknown key"] = function(geometry) geometry.blocks = 1 end,
    } do
      local geometry = { grid = { 1 }, block = 16 }
      refuses(function() kernel:launch(geometry, x) end, "offline")
      change(geometry)
      refuses(function() kernel:launch(geometry, x) end, message)
    end
  end)

  with_compiler("makes one plan for each geometry that it alternates between", function(dev)
    local kernel, x = writer(dev), dev:tensor("i32", ROW)
    local made = spy.on(require "lunatile.core", "kernel_plan")
    finally(function() made:revert() end)
    for turn = 1, 6 do
      refuses(function() kernel:launch({ grid = { 1 + turn % 2 }, block = 2 }, x) end, "offline")
    end
    assert.spy(made).was.called(2)
  end)

  on_gpu("passes tensors, absent tensors, scalars and defaults", function(dev)
    local kernel, x, y = writer(dev), dev:tensor("i32", ROW), dev:tensor("i32", ROW)
    local geometry = { grid = { 3 }, block = 2 }
    kernel:launch(geometry, x)
    geometry.grid[1] = 1
    kernel:launch(geometry, x, nil, 1)
    geometry.block, geometry.stream = 8, dev:stream()
    kernel:launch(geometry, y, x, 10)
    assert.same({ 11, 11, 19, 19, 19, 19, 10, 10, 0, 0, 0, 0, 0, 0, 0, 0 }, values(y))
  end)

  on_gpu("has a plan that outlives the kernel and keeps fixed scalars", function(dev)
    local plan = writer(dev):plan({ grid = 1, block = 2 }, { value = -4 })
    local x = dev:tensor("i32", ROW)
    collectgarbage()
    plan { x }
    assert.same({ -4, -4, 0 }, { x:get(0), x:get(1), x:get(2) })
  end)
end)

describe("a layout in a kernel", function()
  local SAMPLES = 256

  -- Thread i evaluates the layout at (rows[i], columns[i]) in each way there is.
  local function evaluator(dev, layout)
    return dev:kernel {
      name = "evaluate",
      source = [[
        extern "C" __global__ void evaluate(long long *out, const long long *at, const l_t l) {
          const long long row = at[2 * threadIdx.x], column = at[2 * threadIdx.x + 1];
          out += 3 * threadIdx.x;
          out[0] = l(row, column);
          out[1] = l.outer(l.mode<0>(unsigned(row)) + l.mode<1>(unsigned(column)));
          out[2] = l.size<0>() - l.size<1>();
        }]],
      params = {
        { name = "out", type = "i64", access = "write" },
        { name = "at", type = "i64", access = "read" },
        { name = "l", type = "layout", layout = layout },
      },
    }
  end

  local layouts = {
    lt.layout({ { 3, 7, 5 }, { 1, 6 } }, { { 1, -30, 1000 }, { 9, 3 } }),
    lt.layout({ { 65537, 255, 127 }, { 4294967291, 1 } }, { { 3, 1 << 20, 1 << 40 }, { 1, 0 } }),
    lt.layout({ { (1 << 33) + 1, 1000003, 9 }, { 2, 2 } }, { { 1, 1 << 34, 1 << 55 }, { 5, 7 } }),
    lt.composition(lt.swizzle(3, 3, 3), lt.row_major { 8, 64 }),
    lt.composition(lt.swizzle(2, 1, -3), lt.row_major { 8, 64 }),
    lt.composed(lt.composed(lt.swizzle(2, 0, 2), 1, lt.layout({ 5, 9 }, { 11, 1 })), 3,
      lt.layout({ 4, 6 }, { 7, 1 })),
  }

  with_compiler("needs no stack when passed at run time", function(dev)
    for _, layout in ipairs(layouts) do
      local info = evaluator(dev, layout):info()
      assert.same({ 0, 0 }, { info.stack_bytes, info.spill_bytes }, tostring(layout))
      assert.is_nil(info.log:find "warning")
    end
  end)

  on_gpu("gives the algebra's offsets when passed at run time", function(dev)
    local out = dev:tensor("i64", lt.layout(3 * SAMPLES))
    local at = dev:tensor("i64", lt.layout(2 * SAMPLES))
    for _, layout in ipairs(layouts) do
      local inner = layout:inner()
      local rows, columns, points = inner:mode(0):size(), inner:mode(1):size(), {}
      for i = 0, SAMPLES - 1 do -- The last element, then a scatter.
        points[2 * i + 1] = (i * 0x1e3779b97f4a7c15 - 1) % rows
        points[2 * i + 2] = (i * 0x3f58476d1ce4e5b9 - 1) % columns
      end
      at:set_bytes(string.pack(("i8"):rep(#points), table.unpack(points)))
      evaluator(dev, layout):launch({ grid = 1, block = SAMPLES }, out, at)
      local bytes = out:bytes()
      for i = 0, SAMPLES - 1 do
        local row, column = points[2 * i + 1], points[2 * i + 2]
        assert.same({ layout(row, column), layout(row & 0xffffffff, column), rows - columns },
          { table.unpack({ string.unpack("i8i8i8", bytes, 24 * i + 1) }, 1, 3) }, tostring(layout))
      end
    end
  end)

  on_gpu("gives the algebra's offsets when compiled in", function(dev)
    local tile = lt.composition(lt.swizzle(3, 3, 3), lt.layout({ { 4, 8 }, 2 }, { { 2, 64 }, 1 }))
    local out = dev:tensor("i64", lt.layout { 32, 2 })
    dev:kernel {
      name = "evaluate",
      source = [[
        extern "C" __global__ void evaluate(long long *out) {
          out[threadIdx.x + 32 * threadIdx.y] = Tile(threadIdx.x, threadIdx.y);
        }]],
      layouts = { Tile = tile },
      params = { { name = "out", type = "i64", layout = out:layout(), access = "write" } },
    }:launch({ grid = 1, block = { 32, 2 } }, out)
    for index, offset in ipairs(values(out)) do
      assert.equal(tile(index - 1), offset)
    end
  end)
end)

describe("examples/scale.lua", function()
  with_compiler("launches its kernel", function()
    local output, ok = support.shell(support.quote(support.command) .. " examples/scale.lua")
    assert(ok, output)
    assert.matches("compiled scale for sm_", output, 1, true)
    assert.matches("exactly doubled", output, 1, true)
  end)
end)

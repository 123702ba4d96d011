-- How lt.kernel lays tiles out over threads: what it chooses, and that the results are right.
local lt = require "lunatile"
local support = require "spec.support"

local on_gpu, on_hopper = support.on_gpu(it, pending), support.on_hopper(it, pending)
local with_compiler = support.with_compiler(it, pending)
local cpu = lt.device "cpu"

-- Small whole numbers, so that sums are exact in any order.
local function whole(dev, type, layout, seed)
  local numbers = cpu:tensor("i8", layout):randn(seed or 1)
  return lt.copy(dev:tensor(type, layout), numbers)
end

-- Runs a kernel on the device and the CPU, which must agree. Returns how the device laid it out.
local function agree(kernel, ...)
  local here, there = { ... }, {}
  for i, tensor in ipairs(here) do
    there[i] = lt.copy(cpu:tensor(tensor:type(), tensor:layout()), tensor)
  end
  local plan = kernel:plan(...)
  plan(here)
  kernel(table.unpack(there))
  assert.same(there[#there]:to_table(), here[#here]:to_table())
  return plan:explain(), plan
end

local function says(text, ...)
  for _, part in ipairs { ... } do
    assert.truthy(text:find(part, 1, true), part .. " is not in:\n" .. text)
  end
end

local function is_free_of_conflicts(text)
  local counted = 0
  for taken, best in text:gmatch "(%d+) wavefronts? a request, at best (%d+)" do
    assert.equal(best, taken, text)
    counted = counted + 1
  end
  assert.is_true(counted > 0, text)
end

describe("a conversion", function()
  local shape = { 32, 4 }
  local function between(from, to)
    return lt.kernel(function(x, out)
      local a = lt.registers("f32", shape, { layout = lt.layout(from) })
      local b = lt.registers("f32", shape, { layout = lt.layout(to) })
      lt.copy(a, x)
      lt.copy(b, a * 2)
      lt.copy(out, b)
    end)
  end
  local function convert(dev, from, to)
    local layout = lt.col_major(shape)
    return agree(between(from, to), whole(dev, "f32", layout), dev:tensor("f32", layout))
  end

  on_gpu("renames registers where each thread keeps its elements", function(dev)
    assert.is_nil(convert(dev, "(32,4):(1,32)", "(32,(2,2)):(1,(64,32))"):find "converts")
  end)

  on_gpu("shuffles where each warp does", function(dev)
    local text = convert(dev, "(32,4):(1,32)", "((2,16),4):((16,1),32)")
    says(text, "converts by 4 shuffles", "with 0 bytes of shared memory")
  end)

  on_gpu("otherwise goes through shared memory", function(dev)
    says(convert(dev, "(64,2):(1,64)", "(64,2):(2,1)"), "through 512 bytes of shared", "a barrier")
  end)

  for _, type in ipairs { "bf16", "f32", "f64" } do
    on_gpu("transposes " .. type .. " with no bank conflict", function(dev)
      local transpose = lt.kernel(function(x, out) lt.copy(out, x:permute { 1, 0 }) end)
      local layout = lt.row_major { 64, 64 }
      is_free_of_conflicts(agree(transpose, whole(dev, type, layout),
        dev:tensor(type, layout)))
    end)
  end
end)

describe("a reduction", function()
  local centre = lt.kernel(function(x, out)
    local rows, width = table.unpack(x:shape())
    local tile = { math.max(1024 // width, 1), width }
    local i = lt.block_coordinates(lt.ceil_div(rows, tile[1]))
    local row = x:local_tile(tile, { i, 0 })
    lt.copy(out:local_tile(tile, { i, 0 }), row - (row - 9):sum(1, { keep = true }))
  end)
  local function reduce(dev, rows, width)
    local layout = lt.row_major { rows, width }
    return agree(centre, whole(dev, "f32", layout), dev:tensor("f32", layout))
  end

  on_gpu("spans a thread, a warp or a block, as its layout needs", function(dev)
    says(reduce(dev, 300, 4), "over 4 registers\n")
    says(reduce(dev, 20, 64), "and 16 lanes\n", "with 0 bytes of shared memory")
    says(reduce(dev, 2, 4096), "32 lanes and 8 warps\n")
  end)

  on_hopper("spans a cluster for a row that no block can hold", function(dev)
    says(reduce(dev, 2, 40000), "and 4 blocks", "in each of 4 blocks")
  end)

  on_hopper("spans a cluster in each pass of a loop", function(dev)
    local sums = lt.kernel(function(x, out)
      for k in lt.steps(3) do
        lt.copy(out:local_tile({ 2 }, { k }), x:local_tile({ 2, 512 }, { k, 0 }):sum(1))
      end
    end, { threads = 32, cluster = 4 })
    says(agree(sums, whole(dev, "f64", lt.row_major { 6, 512 }),
      dev:tensor("f64", lt.layout(6))),
      "and 4 blocks")
  end)
end)

describe("threads and blocks that are no power of two", function()
  local function run(dev, options, layout, body)
    return (agree(lt.kernel(body, options), whole(dev, "f32", layout), dev:tensor("f32", layout)))
  end
  local function add_sums(x, out)
    lt.copy(out, x + x:sum(0, { keep = true }) + x:sum(1, { keep = true }))
  end
  local function in_passes(x, out)
    for k in lt.steps(2, { stages = 2 }) do
      add_sums(x:local_tile({ 4, 96 }, { 0, k }), out:local_tile({ 4, 96 }, { 0, k }))
    end
  end

  on_hopper("reduce, wherever a row or a warp would straddle two blocks", function(dev)
    run(dev, { cluster = 3 }, lt.row_major { 4, 1024 }, add_sums)
    run(dev, { threads = 96, cluster = 4 }, lt.row_major { 3, 512 }, add_sums)
    run(dev, { threads = 48, cluster = 2 }, lt.col_major { 32, 24 }, add_sums)
    run(dev, { threads = 8, cluster = 5 }, lt.row_major { 1, 515 }, add_sums)
  end)

  on_hopper("shuffle by a thread's lane in its own block", function(dev)
    says(run(dev, { threads = 24, cluster = 2 }, lt.layout(48), function(x, out)
      local held = lt.registers("f32", { 6, 8 }, { layout = lt.layout "((8,3),2):((6,1),3)" })
      lt.copy(held, x:reshape { 6, 8 })
      lt.copy(out:reshape { 6, 8 }, held + held:slice(lt.all, lt.span(nil, nil, -1)))
    end), "shuffles")
  end)

  on_hopper("say why a pipeline has no producer, or no ring", function(dev)
    local layout = lt.row_major { 4, 192 }
    says(run(dev, { threads = 48 }, layout, in_passes), "cp.async",
      "x is not loaded by TMA: beside a producer, a block's threads must be whole warps")
    says(run(dev, { threads = 48, cluster = 3 }, layout, in_passes),
      "x is not loaded ahead: the blocks of a cluster")
  end)
end)

describe("rows of an odd width", function()
  local scale = lt.kernel(function(x, weight, out)
    local tile = { 1, x:shape()[2] }
    local i = lt.block_coordinates(x:shape()[1])
    lt.copy(out:local_tile(tile, { i, 0 }), x:local_tile(tile, { i, 0 }) * weight)
  end)

  for _, type in ipairs { "i8", "bf16", "f32" } do
    on_gpu("move 16 bytes at a time in " .. type, function(dev)
      local layout = lt.row_major { 17, 1031 }
      local x, weight = whole(dev, type, layout), whole(dev, type, lt.layout(1031), 2)
      local text = agree(scale, x, weight, dev:tensor(type, layout))
      assert.truthy(text:find "reads x in %d+ x 16 bytes"
        and text:find "writes out in %d+ x 16 bytes",
        text)
    end)
  end

  on_gpu("may be changed in place", function(dev)
    local x = dev:tensor("bf16", lt.row_major { 9, 1031 }):fill(3)
    scale(x, dev:tensor("bf16", lt.layout(1031)):fill(2), x)
    assert.equal(dev:tensor("bf16", x:layout()):fill(6):bytes(), x:bytes())
  end)
end)

describe("a tiled copy", function()
  on_gpu("is honoured, even where it is not coalesced", function(dev)
    local by = lt.tiled_copy { threads = { 32, 1 }, values = { 1, 2 } }
    local kernel = lt.kernel(function(x, out) lt.copy(out, x, { by = by }) end)
    local layout = lt.row_major { 32, 16 }
    says(agree(kernel, whole(dev, "f32", layout), dev:tensor("f32", layout)),
      "stores f32 (32,16) as (32,16):(1,32)", "32 sectors a request",
        "with 0 bytes of shared memory")
  end)
end)

describe("what threads cannot hold", function()
  local function refusal(body, ...)
    local dev, x = lt.device { arch = "sm_80" }, lt.spec("f32", lt.row_major { 512, 512 })
    local line = debug.getinfo(body, "S").linedefined + 1
    support.refuses(function() lt.kernel(body):plan(x, x, { device = dev }) end,
      "layouts_spec.lua:" .. line .. ":", ...)
  end

  local function repeated(value, count)
    if count > 0 then
      return value, repeated(value, count - 1)
    end
  end

  with_compiler("names two extents that share a name", function()
    local function line(most) return lt.spec("f32", lt.layout { lt.extent("n", 1, most) }) end
    local kernel = lt.kernel(function(x, out)
      lt.copy(out:local_tile({ 64 }, { 0 }), x:local_tile({ 64 }, { 0 }, { outside = 0 }))
    end)
    support.refuses(function()
      kernel:plan(line(50), line(60), { device = lt.device { arch = "sm_80" } })
    end, "two extents are named n")
  end)

  it("is refused at the script's line", function()
    refusal(function(x, out)
      lt.copy(out, x)
    end, "too many registers")
    refusal(function(x, out)
      local staged = lt.shared("f32", { 256, 256 })
      for k in lt.steps(4) do
        lt.copy(staged:local_tile({ 64, 256 }, { k, 0 }), x:local_tile({ 64, 256 }, { k, 0 }))
      end
      lt.copy(out:local_tile({ 8, 8 }, { 0, 0 }), staged:local_tile({ 8, 8 }, { 1, 1 }))
    end, "too much shared memory")
    refusal(function(x, out)
      local held = lt.registers("f32", { 8, 8 }, { layout = lt.layout "(32,2):(1,16)" })
      lt.copy(held, x:local_tile({ 8, 8 }, { 0, 0 }))
      lt.copy(out:local_tile({ 8, 8 }, { 0, 0 }), held)
    end, "registers: the layout must")
    refusal(function(x, _)
      lt.print("100%", repeated(x:slice(0), 32))
    end, "33 numbers", "can print 32")
  end)
end)

describe("an integer that was clamped at 0", function()
  on_gpu("is compared rightly, which ptxas would get wrong on sm_90", function(dev)
    local kernel = lt.kernel(function(x, out)
      local least = x:minimum(3)
      for i, clamped in ipairs { least:maximum(0), least:relu(), least:to "u8",
        lt.where(least:greater(0), least, 0) } do
        lt.copy(out:slice(i - 1), lt.where(clamped:equal(3), x + 100 * i, clamped * 7))
      end
    end)
    agree(kernel, dev:from_table("i32", { -2, -1, 0, 1, 2, 3, 4, 5 }),
      dev:tensor("i32", lt.row_major { 4, 8 }))
  end)
end)

describe("a loop with a loaded count", function()
  on_gpu("has steps that are i32, however far ahead it loads", function(dev)
    local kernel = lt.kernel(function(count, x, out)
      local total = lt.registers("f32", { 64 })
      for k in lt.steps(count:slice(0), { stages = 3 }) do
        lt.copy(total, total + x:slice((k + 2) % 3))
      end
      lt.copy(out, total)
    end, { instructions = "sm_80" })
    agree(kernel, dev:from_table("i32", { 4 }), whole(dev, "f32", lt.row_major { 5, 64 }),
      dev:tensor("f32", lt.layout(64)))
  end)
end)

describe("rows that are not aligned", function()
  on_gpu("are transposed in whole sectors, whichever way they are read", function(dev)
    local x, out = whole(dev, "f32", lt.row_major { 131, 35 }), lt.row_major { 35, 131 }
    says(agree(lt.kernel(function(from, to)
      local i = lt.block_coordinates(3)
      lt.copy(to:permute { 1, 0 }:local_tile({ 64, 35 }, { i, 0 }),
        from:local_tile({ 64, 35 }, { i, 0 }))
    end), x, dev:tensor("f32", out)), "converts from", "each row slid")
  end)

  on_gpu("are cut from aligned words, by a constant shift or by each row's own", function(dev)
    for _, type in ipairs { "i8", "bf16" } do
      for width, pieces in pairs { [1024] = 4, [1027] = 1 } do
        local layout = lt.row_major { 5, width }
        local _, plan = agree(lt.kernel(function(x, weight, out)
          local i = lt.block_coordinates(5)
          lt.copy(out:slice(i), x:slice(i) + weight:slice(lt.span(7, 7 + width), { outside = 1 }))
        end), whole(dev, type, layout), whole(dev, type, lt.layout(width), 2),
          dev:tensor(type, layout))
        assert.matches("load_shifted<%d+, " .. pieces, plan:source())
      end
    end
  end)
end)

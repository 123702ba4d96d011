-- What follows a product on sm_90a: side tiles, products that share an operand, and reductions.
local core = require "lunatile.core"
local hopper = require "spec.families.hopper.support"
local lt = require "lunatile"
local meanings = require "spec.language.meanings"
local products = require "spec.language.products"
local support = require "spec.support"

local on_hopper, with_compiler = hopper.on_hopper(it, pending), support.with_compiler(it, pending)
local on_devices = support.on_devices(it, pending)

local spec = products.spec

local function agrees(dev, f, likes, pieces, planned)
  local source = products.agrees(dev, lt.kernel(f), likes, planned):source()
  products.says(source, table.unpack(pieces))
  return source
end

-- Multiplies `a` by each of `weights`, and stores what `finish` makes of the sums.
local function fused(tile, a, weights, out, finish)
  local m, n, k = table.unpack(tile)
  local i, j = lt.block_coordinates(lt.ceil_div(out:shape(), { m, n }))
  local sums = {}
  for w in ipairs(weights) do
    sums[w] = lt.registers("f32", { m, n })
  end
  for step in lt.steps(lt.ceil_div(a:shape()[2], k),
    { stages = tile.stages or 2, overlap = tile.overlap }) do
    local rows = a:local_tile({ m, k }, { i, step })
    for w, b in ipairs(weights) do
      lt.einsum("mk,nk->mn", rows, b:local_tile({ n, k }, { j, step }),
        { c = sums[w], out = sums[w] })
    end
  end
  lt.copy(out:local_tile({ m, n }, { i, j }), finish(function(x)
    local is_row, is_column = rawequal(x:shape()[1], 1), rawequal(x:shape()[2], 1)
    return x:local_tile({ is_row and 1 or m, is_column and 1 or n },
      { is_row and 0 or i, is_column and 0 or j }, { outside = 0 })
  end, table.unpack(sums)))
end

local function with_residual(tile, activation)
  return function(a, b, bias, residual, out)
    fused(tile, a, { b }, out,
      function(side, sum) return activation(sum + side(bias)) + side(residual) end)
  end
end

local function gated(tile)
  return function(a, gate, up, out)
    fused(tile, a, { gate, up }, out, function(_, g, u) return lt.relu(g) * u end)
  end
end

local function is_clean(dev, plan)
  local kernel = plan:info().kernels[1]
  return core.find_compiler(dev) < 13000
    or kernel.spill_bytes + kernel.stack_bytes == 0 and not kernel.log:find "Performance Loss"
end

describe("side tiles", function()
  local rows = support.sized(64 * 400, 64 * 6) + 5
  local likes = { spec("bf16", rows, 160), spec("bf16", 40, 160), spec("f32", 1, 40),
    spec("bf16", rows, 40), spec("bf16", rows, 40) }

  on_hopper("come by TMA, for each of a block's places", function(dev)
    agrees(dev, with_residual({ 64, 32, 32 }, lt.relu), likes,
      { "(side", "load_matrices", "release<0, true>" })
  end)

  on_hopper("come over any extents, and may be the result", function(dev)
    local m, k = lt.extent("m", 1, 99999), lt.extent("k", 32, 800, { step = 32 })
    agrees(dev, with_residual({ 64, 32, 32 }, lt.relu), likes, { "(side" },
      { spec("bf16", m, k), spec("bf16", 40, k), likes[3], spec("bf16", m, 40),
        spec("bf16", m, 40) })
    agrees(dev, with_residual({ 64, 32, 32 }, lt.relu),
      { likes[1], likes[2], likes[3], likes[4], 4 }, { "(side" })
  end)

  on_hopper("may be columns, be transposed, or lie where TMA cannot take them", function(dev)
    agrees(dev, with_residual({ 64, 32, 32 }, lt.relu), { spec("f16", 136, 64), spec("f16", 40, 64),
      spec("f16", 136, 1), lt.spec("f16", lt.col_major { 136, 40 }), spec("f16", 136, 40) },
      { "(side" })
    local source = agrees(dev, with_residual({ 64, 32, 32 }, lt.relu), { spec("f16", 70, 64),
      spec("f16", 37, 64), spec("f16", 70, 37), spec("f32", 70, 37), spec("f16", 70, 37) }, {})
    assert.is_nil(source:find("(side", 1, true))
  end)

  with_compiler("take at most one of four stages, and no register too many", function(dev)
    local function planned(type)
      return products.plan(dev, lt.kernel(with_residual({ 128, 256, 64, stages = 4 }, lt.gelu)),
        spec("bf16", 4096, 768), spec("bf16", 3072, 768), spec("bf16", 1, 3072),
        spec(type, 4096, 3072), spec("bf16", 4096, 3072))
    end
    local plan = planned "bf16"
    products.says(plan:explain(), "loads residual by TMA", "loads b by TMA into 3 stages",
      "sends 4 of its 4 parts")
    assert(is_clean(dev, plan))
    products.says(planned "f32":explain(), "loads bias by TMA", "loads b by TMA into 4 stages")
  end)
end)

describe("two products that share an operand", function()
  on_hopper("are one of twice the width", function(dev)
    local rows = support.sized(128 * 300, 128 * 3) + 5
    agrees(dev, gated { 128, 32, 64 }, { spec("bf16", rows, 200), spec("bf16", 40, 200),
      spec("bf16", 40, 200), spec("f32", rows, 40) }, { "m64n64k16", "wgmma_wait<1>" })
    local transposed = lt.spec("f16", lt.col_major { 72, 96 })
    agrees(dev, gated { 256, 64, 32 },
      { spec("f16", 260, 96), transposed, lt.spec("f16", lt.col_major { 72, 96 }),
        spec("f32", 260, 72) }, { "m64n128k16" })
  end)

  on_hopper("stay apart if their tiles lie differently", function(dev)
    agrees(dev, gated { 64, 64, 64 }, { spec("f16", 64, 128), spec("f16", 64, 128),
      lt.spec("f16", lt.col_major { 64, 128 }), spec("f32", 64, 64) },
      { "m64n64k16", "wgmma_wait<2>" })
  end)
end)

describe("warpgroups that work in shifts", function()
  local function in_shifts(dev, f, likes, planned)
    local plan = products.agrees(dev, lt.kernel(f, { threads = 128 }), likes, planned)
    return plan:source():find("last_turns.take()", 1, true) ~= nil
  end
  local rows = support.sized(128 * 300, 128 * 7) + 5

  on_hopper("share channels and scratch, whatever the numbers of places and passes", function(dev)
    for _, case in ipairs { { rows, 160, 40 }, { rows, 32, 37 }, { 100, 72, 32 } } do
      local m, k, n = table.unpack(case)
      assert(in_shifts(dev, with_residual({ 128, 32, 32, stages = 3, overlap = true }, lt.relu),
        { spec("bf16", m, k), spec("bf16", n, k), spec("f32", 1, n), spec("bf16", m, n),
          spec("bf16", m, n) }))
    end
    assert(in_shifts(dev, function(a, b, out)
      fused({ 64, 32, 32, overlap = true }, a, { b }, out,
        function(_, sum) return sum - sum:max(0, { keep = true }) end)
    end, { spec("f16", rows // 2, 64), spec("f16", 32, 64), spec("f32", rows // 2, 32) }))
  end)

  on_hopper("take two products, over any extents", function(dev)
    local m, k = lt.extent("m", 1, 99999), lt.extent("k", 8, 800, { step = 8 })
    assert(in_shifts(dev, gated { 128, 16, 64, overlap = true },
      { spec("bf16", rows, 200), spec("bf16", 24, 200), spec("bf16", 24, 200),
        spec("f32", rows, 24) },
      { spec("bf16", m, k), spec("bf16", 24, k), spec("bf16", 24, k), spec("f32", m, 24) }))
  end)

  on_hopper("are one warpgroup if a tile is loaded before the loop", function(dev)
    assert.is_false(in_shifts(dev, function(a, b, start, out)
      local i = lt.block_coordinates(5)
      local sum = lt.registers("f32", { 64, 32 })
      lt.copy(sum, start)
      for k in lt.steps(2, { stages = 2, overlap = true }) do
        lt.einsum("mk,nk->mn", a:local_tile({ 64, 32 }, { i, k }),
          b:local_tile({ 32, 32 }, { 0, k }), { c = sum, out = sum })
      end
      lt.copy(out:local_tile({ 64, 32 }, { i, 0 }), sum)
    end, { spec("f16", 320, 64), spec("f16", 32, 64), spec("f32", 64, 32), spec("f32", 320, 32) }))
  end)

  with_compiler("have registers for sums of 128 by 192", function(dev)
    local tile = { 128, 192, 64, stages = 4, overlap = true }
    local plan = products.plan(dev, lt.kernel(with_residual(tile, lt.gelu), { threads = 128 }),
      spec("bf16", 4096, 768), spec("bf16", 3072, 768), spec("bf16", 1, 3072),
      spec("bf16", 4096, 3072), spec("bf16", 4096, 3072))
    products.says(plan:explain(), "work in shifts", "loads b by TMA into 4 stages")
    assert(is_clean(dev, plan))
  end)
end)

describe("a reduction over a product's rows", function()
  on_hopper("takes turns, and loads the next place's operand meanwhile", function(dev)
    local rows = support.sized(128 * 999, 128 * 6)
    local source = agrees(dev, function(x, centres, out)
      local i = lt.block_coordinates(lt.ceil_div(x:shape()[1], 128))
      local best = lt.registers("f32", { 128 }, { fill = math.huge })
      local place = lt.registers("i32", { 128 })
      for j in lt.steps(3, { stages = 2, overlap = true }) do
        local sums = lt.einsum("mk,nk->mn", x:local_tile({ 128, 32 }, { i, 0 }),
          centres:local_tile({ 32, 32 }, { j, 0 }), { type = "f32" })
        lt.copy(place, lt.where(sums:min(1):less(best), sums:argmin(1) + j * 32, place))
        lt.copy(best, lt.minimum(best, sums:min(1)))
      end
      lt.copy(out:local_tile({ 128 }, { i }), place)
    end, { spec("bf16", rows, 32), spec("bf16", 90, 32), spec("i32", rows) }, { "turns.take()" })
    assert.is_nil(source:find("Channel<1", 1, true))
    assert.is_nil(source:find("NamedBarrier", 1, true))
  end)

  on_devices("finds the first extreme among NaNs, infinities, zeros and neighbours", function(dev)
    for type, tiny in pairs { f32 = 2 ^ -149, f64 = 2 ^ -1074 } do
      local step = type == "f32" and 2 ^ -23 or 2 ^ -52
      local edges = { 0 / 0, 1 / 0, -1 / 0, 0.0, -0.0, tiny, -tiny, 1, 1 + step, -1, -1 - step }
      local rows, expected = {}, {}
      for i = 0, 11 * 11 * 11 - 1 do
        local row = { edges[i % 11 + 1], edges[i // 11 % 11 + 1], edges[i // 121 + 1] }
        local places = { 0, 0 }
        for place, x in ipairs(row) do
          local least, most = row[places[1] + 1], row[places[2] + 1]
          places[1] = least == least and (x ~= x or x < least) and place - 1 or places[1]
          places[2] = most == most and (x ~= x or x > most) and place - 1 or places[2]
        end
        rows[#rows + 1], expected[#rows + 1] = row, places
      end
      local out = dev:tensor("i32", lt.row_major { #rows, 2 })
      lt.kernel(function(x, places)
        lt.copy(places:slice(lt.all, 0), x:argmin(1))
        lt.copy(places:slice(lt.all, 1), x:argmax(1))
      end)(dev:from_table(type, rows), out)
      assert.same(expected, out:to_table())
    end
  end)
end)

describe("gelu", function()
  on_devices("is within a few ulp of x everywhere, and is 0 far below zero", function(dev)
    local inputs = { -3e38, -1e9, -40 }
    for i = -2000, 2000 do
      inputs[#inputs + 1] = i / 256
      inputs[#inputs + 1] = i / 65536
    end
    local x = dev:from_table("f32", inputs)
    lt.kernel(function(own) lt.copy(own, lt.gelu(own)) end)(x)
    for i, got in ipairs(x:to_table()) do
      local bound = i > 3 and 2.5 * 2 ^ -23 * math.abs(inputs[i]) or 0
      assert(math.abs(got - (i > 3 and meanings.float.gelu(inputs[i]) or 0)) <= bound, inputs[i])
    end
  end)
end)

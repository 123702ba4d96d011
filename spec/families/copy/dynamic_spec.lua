local cases = require "spec.families.copy.cases"
local lt = require "lunatile"
local support = require "spec.support"

local on_gpu = support.on_gpu(it, pending)
local with_compiler = support.with_compiler(it, pending)

---Plans a case over extents once, and checks it at each table of their values.
local function check(dev, case, launches)
  local plan = lt.plan(cases.request(dev, case))
  for _, values in ipairs(launches) do
    local fixed = setmetatable({}, { __index = case })
    for _, side in ipairs { "src", "out" } do
      fixed[side] = case[side].at and case[side]:at(values)
    end
    cases.check(dev, fixed, plan)
  end
end

local function each(name, ...)
  local launches = {}
  for i, value in ipairs { ... } do
    launches[i] = { [name] = value }
  end
  return launches
end

local function transpose(type, rows, columns, config)
  return { type = type, src = lt.row_major { rows, columns }, out = lt.col_major { rows, columns },
    config = config }
end

describe("tiled_copy over extents", function()
  local m = lt.extent("m", 1, 300)
  local ms = each("m", 1, 2, 7, 16, 63, 64, 65, 79, 80, 96, 131, 299, 300)

  for _, type in ipairs { "u8", "bf16", "f32", "c128" } do
    on_gpu(("transposes %s from rows of any length"):format(type), function(dev)
      check(dev, transpose(type, 150, m, { tile = { 64, 64 } }), ms)
    end)

    on_gpu(("transposes %s into rows of any length"):format(type), function(dev)
      check(dev, transpose(type, m, 144, { tile = { 128, 32 } }), ms)
    end)
  end

  on_gpu("repacks short rows into an aligned pitch, and back", function(dev)
    local shape, pitch = { 3, 21, m }, lt.round_up(m, 8)
    local compact, padded = lt.row_major(shape), lt.layout(shape, { 21 * pitch, pitch, 1 })
    local config = { tile = { 128, 16 } }
    check(dev, { type = "bf16", src = compact, out = padded, config = config }, ms)
    check(dev, { type = "bf16", src = padded, out = compact, config = config, out_shift = 3 }, ms)
  end)

  on_gpu("reverses modes on either side", function(dev)
    local reversed, plain = lt.layout({ 40, m }, { -m, -1 }), lt.col_major { 40, m }
    check(dev, { type = "f16", src = reversed, out = plain, config = { tile = { 40, 96 } } }, ms)
    check(dev, { type = "f16", src = plain, out = reversed, config = { tile = { 96, 16 } } }, ms)
  end)

  on_gpu("copies into and out of swizzled rows", function(dev)
    local swizzled = lt.composed(lt.swizzle(3, 3, 3), 0, lt.row_major { m, 64 })
    local plain, config = lt.col_major { m, 64 }, { tile = { 64, 64 } }
    check(dev, { type = "bf16", src = swizzled, out = plain, config = config }, ms)
    check(dev, { type = "bf16", src = plain, out = swizzled, config = config }, ms)
  end)

  with_compiler("is chosen for the large pieces of a plan, which share few kernels", function(dev)
    local s = lt.extent("s", 1, 2048)
    local compact = lt.row_major { 8192, s }
    for _, out in ipairs { lt.col_major { 8192, s }, lt.layout({ 8192, s }, { 2048, 1 }) } do
      local request = cases.request(dev, { type = "bf16", src = compact, out = out })
      request.family = nil
      local info = lt.plan(request):info()
      assert.is_true(#info.kernels <= 10 and #info.kernels < #info.pieces, #info.kernels)
      for _, piece in ipairs(info.pieces) do
        assert.is_false(piece.padded)
        assert.is_true(piece.up_to.s < 64 or piece.family == "tiled_copy")
      end
    end
  end)

  for seed = 1, 12 do
    on_gpu("copies random layouts: " .. seed, function(dev)
      local launches = { {}, {}, {}, {} }
      local case = cases.random(seed, function(mode, extent)
        if mode > 1 and (mode > 4 or math.random(2) == 1) then
          return extent
        end
        local name, low = "e" .. mode, math.random(2) == 1 and 1 or extent // 2 + 1
        for i, values in ipairs(launches) do
          values[name] = i == 1 and low or i == 2 and extent or math.random(low, extent)
        end
        return lt.extent(name, low, extent)
      end)
      check(dev, case, launches)
    end)
  end
end)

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

  on_gpu("reverses a mode, whose tile then stays within its lowest extent", function(dev)
    local n = lt.extent("n", 70, 128)
    local case =
      { type = "f16", src = lt.layout({ 40, n }, { -n, -1 }), out = lt.col_major { 40, n } }
    check(dev, case, each("n", 70, 71, 128))
    case.src, case.out = case.out, case.src
    check(dev, case, each("n", 70, 71, 128))
    case.config = { tile = { 71, 8 } }
    support.refuses(function() lt.plan(cases.request(dev, case)) end, "{70, 40}")
  end)

  for seed = 1, 12 do
    on_gpu("copies random layouts: " .. seed, function(dev)
      local launches = { {}, {}, {}, {} }
      local case = cases.random(seed, function(mode, extent)
        if mode > 1 and (mode > 4 or math.random(2) == 1) then
          return extent
        end
        local name, low = "e" .. mode, math.random(2) == 1 and 1 or extent // 2 + 1
        for i, value in ipairs { low, extent, math.random(low, extent), math.random(low, extent) } do
          launches[i][name] = value
        end
        return lt.extent(name, low, extent)
      end)
      check(dev, case, launches)
    end)
  end
end)

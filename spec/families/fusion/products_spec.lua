-- fused_products in each kind of config, beside the same function on the CPU.
local hopper = require "spec.families.hopper.support"
local lt = require "lunatile"
local products = require "spec.language.products"
local schedules = require "lunatile.families.fusion.schedules"
local support = require "spec.support"
local tables = require "lunatile.support.tables"

local on_gpu, on_hopper = support.on_gpu(it, pending), hopper.on_hopper(it, pending)
local with_compiler = support.with_compiler(it, pending)

local cpu, spec = lt.device "cpu", products.spec

local function linear(x, w) return lt.einsum("...mk,...nk->...mn", x, w, { type = "f32" }) end

local function gated(x, g, u) return lt.relu(linear(x, g)) * linear(x, u) end
local function residual(x, w, b, r) return (r + lt.relu(b + linear(x, w))):to "bf16" end
local function nearest(x, c, norms) return (norms - 2 * linear(x, c)):argmin(-1) end

-- Runs a function with each config, which is given no cost so that it is chosen. Returns sources.
local function agrees(dev, f, likes, configs)
  local given, tensors = {}, {}
  for i, like in ipairs(likes) do
    given[i], tensors[i] = products.filled(cpu, like, i), products.filled(dev, like, i)
  end
  local expected = lt.fn(f)(table.unpack(given)):to_table()
  return tables.map(configs, function(config)
    schedules.configs, schedules.cost = function() return { config } end, function() return 0 end
    local fn = lt.fn(f)
    local plan = fn:plan(table.unpack(tensors))
    products.says(plan:explain(), "by fused_products", table.concat(config.tile, ", "))
    assert.same(expected, fn(table.unpack(tensors)):to_table())
    return plan:source()
  end)
end

local function config(rows, columns, depth, overlap)
  return { tile = { rows, columns, depth }, stages = 2, overlap = overlap or false }
end

describe("fused_products", function()
  local real = tables.merged(schedules)
  after_each(function() schedules.configs, schedules.cost = real.configs, real.cost end)

  on_gpu("takes ragged tiles, one row, a batch, and operands that the batch shares", function(dev)
    agrees(dev, gated,
      { spec("bf16", 2, 70, 40), spec("bf16", 2, 21, 40), spec("bf16", 2, 21, 40) },
      { config(64, 16, 32) })
    agrees(dev, residual, { spec("f16", 1, 40), spec("f16", 24, 40), spec("f32", 24),
      spec("f16", 1, 24) }, { config(64, 16, 32) })
    agrees(dev, residual, { spec("f16", 2, 70, 40), spec("f16", 2, 24, 40), spec("f32", 24),
      spec("f16", 70, 24) }, { config(64, 16, 32) })
  end)

  on_hopper("works in shifts, whatever the function loads first", function(dev)
    local rows = 64 * 7 + 3
    products.says(agrees(dev, residual, { spec("bf16", rows, 72), spec("bf16", 40, 72),
      spec("f32", 40), spec("bf16", rows, 40) }, { config(64, 32, 64, true) })[1],
      "last_turns", "(side", "::store(")
    products.says(agrees(dev, gated, { spec("bf16", rows, 72), spec("bf16", 40, 72),
      spec("bf16", 40, 72) }, { config(64, 32, 64, true) })[1], "last_turns", "m64n64k16")
  end)

  on_gpu("reduces rows in one tile or many, with k in one tile or many", function(dev)
    agrees(dev, nearest, { spec("bf16", 135, 40), spec("bf16", 45, 40), spec("f32", 45) },
      { config(128, 16, 64, true), config(64, 16, 16), config(64, 64, 64, true) })
  end)

  with_compiler("overlaps large problems, and spills nothing", function(dev)
    local function planned(f, ...)
      local plan = products.plan(dev, lt.fn(f), ...)
      products.says(plan:explain(), "by fused_products {overlap = true")
      assert.equal(1, #plan:info().kernels)
      assert.equal(0, plan:info().kernels[1].spill_bytes)
    end
    local x, w = spec("bf16", 20000, 512), spec("bf16", 1536, 512)
    planned(function(a, g, u) return (lt.silu(linear(a, g)) * linear(a, u)):to "bf16" end, x, w,
      spec("bf16", 1536, 512))
    planned(function(a, b, r) return (lt.gelu(linear(a, b)) + r):to "bf16" end, x, w,
      spec("bf16", 20000, 1536))
    planned(nearest, spec("bf16", 200000, 64), spec("bf16", 2000, 64), spec("f32", 2000))
  end)
end)

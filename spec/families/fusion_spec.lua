local descriptions = require "lunatile.kernel.description"
local lt = require "lunatile"
local support = require "spec.support"

local on_gpu, on_devices = support.on_gpu(it, pending), support.on_devices(it, pending)
local on_hopper = support.on_hopper(it, pending)
local with_compiler = support.with_compiler(it, pending)
local cpu, rows, KEEP = lt.device "cpu", lt.row_major, { keep = true }

local function normal(type, shape, seed) return cpu:tensor(type, rows(shape)):randn(seed or 1) end

local function softmax(x, mode)
  local powers = lt.exp(x - x:max(mode, KEEP))
  return powers / powers:sum(mode, KEEP)
end

local function linear(x, w) return lt.einsum("mk,nk->mn", x, w) end

---Holds a function on a device to its operations one at a time, on the CPU in f64.
---@return lunatile.Plan
local function check(dev, body, options, tolerance, ...)
  local moved, wide = {}, {}
  for i, x in ipairs { ... } do
    moved[i], wide[i] = x:to(dev), lt.types[x:type()].kind == "float" and x:to "f64" or x
  end
  local fn = lt.fn(body, options)
  local got, again = { fn(table.unpack(moved)) }, { fn(table.unpack(moved)) }
  for i, expected in ipairs { body(table.unpack(wide)) } do
    assert.same(expected:shape(), got[i]:shape())
    assert(lt.allclose(expected, got[i], { rtol = tolerance, atol = tolerance }), "result " .. i)
    assert(got[i]:bytes() == again[i]:bytes(), "two runs differ")
  end
  return fn:plan(table.unpack(moved))
end

local function families(plan)
  local names = {}
  for i, part in ipairs(plan:info().parts) do
    names[i] = part.family
  end
  return table.concat(names, " ")
end

describe("fused_tiles", function()
  local REDUCTIONS = {
    softmax = function(x) return softmax(x, 1) end,
    variance = function(x) return ((x - x:mean(1, KEEP)) ^ 2):mean(1), x:min(1) end,
    places = function(x) return x:argmax(1), lt.floor(x):argmin(1) end,
    running = function(x) return x:cumsum(1) * 2 end,
    cubes = function(x) return ((x - x:mean(1, KEEP)) ^ 3):sum(1) end,
  }
  for name, body in pairs(REDUCTIONS) do
    on_devices(name .. " is right with a row in one tile, in a loop and in shares", function(dev)
      local x = normal("f32", { 5, 300 })
      for _, config in ipairs { { tile = { 2, 300 } }, { tile = { 2, 64 } },
        { tile = { 2, 64 }, split = true } } do
        local plan = check(dev, body, { config = config }, 1e-4, x)
        assert.same(config.tile, plan:info().parts[1].config.tile)
      end
    end)
  end

  on_devices("lets infinities and NaN through a softmax in shares", function(dev)
    local x = cpu:tensor("f32", rows { 3, 200 })
    lt.copy(x:slice(0, lt.span(0, 100)), -math.huge)
    x:set(1, 150, 0 / 0)
    local y = lt.fn(REDUCTIONS.softmax, { config = { tile = { 1, 64 }, split = true } })(x:to(dev))
    assert.equal(0, y:get(0, 0))
    assert.near(0.01, y:get(0, 199), 1e-8)
    assert.is_true(y:get(1, 0) ~= y:get(1, 0))
    assert.near(0.005, y:get(2, 0), 1e-8)
  end)

  on_gpu("takes a transposed operand through shared memory", function(dev)
    local plan = check(dev, function(a, b) return a + b:permute(1, 0) end, nil, 1e-6,
      normal("f32", { 130, 70 }), normal("f32", { 70, 130 }, 2))
    assert.matches("__shared__", plan:source())
    assert.equal(1, #plan:info().kernels)
  end)

  with_compiler("packs short rows, and shares long ones over a cluster or among blocks", function()
    local function plan_for(shape, mode)
      return lt.fn(function(x) return softmax(x, mode) end)
        :plan(lt.spec("bf16", rows(shape)), { device = lt.device { arch = "sm_90a" } })
    end
    assert.is_true(plan_for({ 1 << 20, 77 }, 1):info().parts[1].config.tile[1] > 8)
    assert.matches("sync_cluster", plan_for({ 512, 100000 }, 1):source())
    assert.is_true(plan_for({ 100000, 512 }, 0):info().parts[1].config.split)
  end)

  on_gpu("serves many sizes with a few kernels", function(dev)
    local sources, count = {}, 0
    local fn = lt.fn(function(x) return softmax(x / x:shape()[2], 1) end)
    for i = 1, 20 do
      local x = normal("f32", { 1 + i % 5, 17 * i })
      assert.is_true(lt.allclose(softmax(x / (17 * i), 1), fn(x:to(dev))))
    end
    for _, choice in pairs(fn.cache.newer) do
      local source = descriptions.kernels { choice[1] }[1].request.text
      count, sources[source] = count + (sources[source] and 0 or 1), true
    end
    assert.is_true(count > 1 and count <= 8, count .. " kernels")
  end)

  it("refuses a tile of the wrong rank, with the axes", function()
    support.refuses(function()
      lt.fn(REDUCTIONS.softmax, { config = { tile = { 4 } } })(normal("f32", { 5, 300 }))
    end, "a size for each of the axes, {5, 300}")
  end)

  it("is tuned on values and indices that suit it, and then follows the record", function()
    local path = support.temp_dir() .. "/records.sqlite"
    local fn = lt.fn(function(x, picks, total)
      lt.copy(total, total + lt.log(x):gather(0, picks):sum(1))
    end)
    local x, picks, total = normal("f32", { 9, 300 }), cpu:tensor("i32", lt.layout { 50 }),
      normal("f32", { 50 })
    local tuned =
      lt.tune(fn:requests(x, picks, total), { device = "cpu", budget = 1, records = path })
    for _, row in ipairs(tuned[1].rows) do
      assert.not_equal("wrong", row.status)
    end
    local before = lt.records()
    finally(function() before:use() end)
    lt.records(path):use()
    local choice = fn:plan(x, picks, total):info().parts[1]
    assert.same({ "record", tuned[1].config }, { choice.chosen_by, choice.config })
  end)
end)

describe("what follows a product", function()
  local x, w, u = normal("bf16", { 200, 128 }), normal("bf16", { 136, 128 }, 2),
    normal("bf16", { 136, 128 }, 3)
  local b, r = normal("bf16", { 136 }, 4), normal("bf16", { 200, 136 }, 5)

  on_devices("is its epilogue", function(dev)
    for _, family in ipairs { "fused_epilogue", dev ~= cpu and "fused_products" or nil } do
      assert.equal(family, families(check(dev, function(a, c, bias, residual)
        return lt.gelu(linear(a, c) + bias) + residual
      end, { family = family }, 1e-2, x, w, b, r)))
    end
  end)

  on_devices("may update a tensor in place", function(dev)
    local total = (r + 0):to(dev)
    local update = lt.fn(function(a, c, sum) lt.copy(sum, lt.relu(sum) + linear(a, c)) end)
    update(x:to(dev), w:to(dev), total)
    assert.is_true(lt.allclose(lt.relu(r) + linear(x:to "f64", w:to "f64"), total,
      { rtol = 1e-2, atol = 1e-2 }))
  end)

  on_hopper("may have several results, a second product, or a reduction of its rows", function(dev)
    for _, body in ipairs {
      function(a, c) return lt.relu(linear(a, c)) end,
      function(a, c, d) return lt.silu(linear(a, c)) * linear(a, d) end,
      function(a, c, _, bias) return (bias - 2 * linear(a, c)):argmin(1) end,
      function(a, c, _, bias)
        local y = linear(a, c) + bias
        return y, lt.relu(y), y:max(1)
      end,
    } do
      assert.equal("fused_products", families(check(dev, function(...) return body(...) end,
        { family = "fused_products" }, 1e-2, x, w, u, b)))
    end
  end)

  it("takes an integer argument beside narrow integers", function()
    local small = cpu:from_table("i8", { { 1, 2 }, { 3, 4 } })
    assert.same({ { 15, 21 }, { 21, 35 } },
      lt.fn(function(a, n) return linear(a, a) + n end)(small, 10):to_table())
  end)
end)

local families = require "spec.tuning.families"
local lt = require "lunatile"
local support = require "spec.support"

local request, statuses = families.request, families.statuses

describe("lt.tune", function()
  local store = families.fresh_stores(before_each, after_each)

  families.register("misjudged", 101, {
    { label = "slow", passes = 40, guess = 1 },
    { label = "quick", passes = 1, guess = 5, wide = true },
    { label = "scaled", flaw = "scaled", guess = 2 },
    { label = "adds", flaw = "adds", guess = 2 },
    { label = "partial", flaw = "partial", guess = 2 },
    { label = "unbuildable", flaw = "unbuildable", guess = 2 },
    { label = "declined" },
  })
  local expected = { slow = "ok", quick = "ok", scaled = "wrong", adds = "wrong", partial = "wrong",
    unbuildable = "failed", declined = "refused" }
  local function misjudged(fields)
    fields = fields or {}
    fields.family = "misjudged"
    return request(101, fields)
  end

  it("finds what the model missed, rejects wrong results, and later plans take it", function()
    assert.equal("slow", lt.plan(request(101)):info().config.label)
    local result = lt.tune(misjudged())
    assert.same(expected, statuses(result.rows))
    assert.equal("quick", result.config.label)
    assert.equal("quick", result.plan:info().config.label)

    local plan = lt.plan(request(101))
    assert.same({ "quick", "record", result.median_s },
      { plan:info().config.label, plan:info().chosen_by, plan:info().measured_s })
    assert.matches("a tuning record", plan:explain())
    assert.equal("slow", lt.plan(request(101, { select = "model" })):info().config.label)
  end)

  it("names the first wrong element", function()
    for _, row in ipairs(lt.sweep(misjudged { config = { label = "partial" } })) do
      assert.matches("^out at offset 368 is NaN but should be %-?%d", row.reason)
    end
  end)

  it("never writes the script's tensors, and renews cached plans", function()
    local cpu = lt.device "cpu"
    local a = cpu:tensor("f64", lt.row_major { 24, 101 }):randn(1)
    local b = cpu:tensor("f64", lt.row_major { 16, 101 }):randn(2)
    local builds = 0
    families.register("counted", 101, { { label = "fast", guess = 3 } }, {
      build = function(...)
        builds = builds + 1
        return families.build(...)
      end,
    })
    finally(function() families.register("counted", -1, {}) end)
    local out = lt.einsum("mk,nk->mn", a, b):fill(7)
    local before = { a:bytes(), b:bytes(), out:bytes() }
    local result = lt.tune { "mk,nk->mn", a, b, out = out, device = "cpu" }
    assert.same(before, { a:bytes(), b:bytes(), out:bytes() })
    assert.not_equal("slow", result.config.label)
    builds = 0
    lt.einsum("mk,nk->mn", a, b)
    assert.equal(result.family == "counted", builds > 0)
  end)

  it("takes a list, and goes on past a problem that nothing gets right", function()
    local results = lt.tune({
      misjudged { m = 8 }, misjudged { config = { label = "adds" } }, misjudged { m = 9 },
    }, { budget = 60 })
    assert.same({ "ok", "failed", "ok" },
      { results[1].status, results[2].status, results[3].status })
    assert.matches("no candidate is right: misjudged .* %(wrong%)", results[2].reason)
    support.refuses(function() lt.tune(misjudged { config = { label = "adds" } }) end,
      "cannot tune mk,nk->mn", "should be")
    assert.same({}, lt.tune {})
  end)

  it("tries the model's choice and the earlier winner whatever the budget", function()
    local hurried = lt.tune(misjudged { budget = 1e-9 })
    assert.same({ "slow", "skipped" }, { hurried.config.label, statuses(hurried.rows).quick })
    lt.tune(misjudged())
    assert.equal("quick", lt.tune(misjudged { budget = 1e-9 }).config.label)
    local winners = 0
    for _, record in ipairs(store():list()) do
      winners = winners + (record.outcome == "best" and 1 or 0)
    end
    assert.equal(1, winners)
  end)

  it("reports progress that only rises", function()
    local stages, fraction = {}, 0
    lt.tune(misjudged(), {
      progress = function(event)
        assert.is_true(fraction <= event.fraction and event.fraction <= 1)
        stages[event.stage], fraction = (stages[event.stage] or 0) + 1, event.fraction
      end,
    })
    assert.same({ trying = 5, tried = 7, racing = 1, finished = 1 }, stages)
    assert.equal(1, fraction)
  end)

  local function interrupted_at(position, label)
    return function(event)
      if event.position == position and event.row and event.row.config.label == label then
        error("interrupted!", 0)
      end
    end
  end
  local function outcomes()
    local found = {}
    for _, record in ipairs(store():list()) do
      if record.seconds > 0 then
        found[#found + 1] = ("%d %s %s"):format(record.m, record.outcome, record.config.label)
      end
    end
    return found
  end

  it("keeps what is finished when it is interrupted, and reuses only whole searches", function()
    local list = { misjudged { m = 8 }, misjudged { m = 24 } }
    support.refuses(function() lt.tune(list, { progress = interrupted_at(2, "quick") }) end,
      "interrupted!")
    assert.same({ "8 best quick", "24 partial slow" }, outcomes())
    local results = lt.tune(list, { reuse = true })
    assert.same({ true, "quick" }, { results[1].reused, results[1].plan:info().config.label })
    assert.is_nil(results[2].reused)
    assert.same({ "8 best quick", "24 best quick" }, outcomes())
    support.refuses(function() lt.tune(list, { progress = interrupted_at(1, "quick") }) end,
      "interrupted!")
    assert.same({ "8 best quick", "24 best quick" }, outcomes())
  end)

  it("does not take Ctrl-C in a build for that candidate's failure", function()
    families.register("stopped", 103, { { guess = 1 } },
      { build = support.interrupt })
    support.refuses(function() lt.tune(request(103)) end, "interrupted!")
    assert.same({}, store():list())
  end)

  it("checks copies, fills, side tensors, convolutions and other types", function()
    local function spec(type, ...) return lt.spec(type, lt.row_major { ... }) end
    local gapped = lt.spec("f16", lt.layout({ 5, 6 }, { -8, 1 }), { align = 2 })
    for _, result in ipairs(lt.tune({
      { "copy", spec("f32", 5, 6), out = gapped },
      { "fill", out = gapped },
      { "ij->ji", spec("c64", 5, 6) },
      { "mk,nk->mn", spec("i8", 5, 6), spec("i8", 7, 6), beta = 2 },
      { "mk,nk->mn", spec("bf16", 5, 6), spec("bf16", 7, 6), bias = spec("f32", 7),
        activation = "gelu" },
      { "conv", spec("f32", 2, 6, 6, 3), spec("f32", 4, 3, 3, 3), padding = 1 },
      { "mk,nk->mn", spec("f32", 0, 6), spec("f32", 7, 6) },
    }, { device = "cpu" })) do
      assert.equal("ok", result.status, result.reason)
    end
    assert.equal(7, #store():list())
  end)

  it("refuses bad input before it times anything", function()
    local function refuses(what, options, ...)
      support.refuses(function() lt.tune(what, options) end, ...)
    end
    refuses(nil, nil, "the first argument must be a request")
    refuses(misjudged(), { budgte = 1 }, 'unknown key "budgte"')
    refuses(misjudged { budgte = 1 }, nil, 'unknown key "budgte"')
    refuses(misjudged(), { budget = 0 }, "budget must be a positive number")
    refuses(misjudged(), { budget = 0 / 0 }, "budget must be a positive number")
    refuses(misjudged(), { progress = true }, "progress must be a function")
    refuses(misjudged(), { records = 1 }, "records must be a path")
    refuses(misjudged { dynamic = { m = { 1, 8 } } }, nil, "dynamic")
    local varying = lt.spec("f32", lt.layout(lt.extent("m", 1, 8)))
    refuses({ "fill", out = varying, device = "cpu" }, nil, "tune its request at fixed sizes")
    refuses({ misjudged(), { "mk,nk->mn", device = "cpu" } }, nil, "first operand")
    local offline = misjudged()
    offline.device = lt.device { arch = "sm_90a" }
    refuses(offline, nil, "nothing can be timed")
    assert.same({}, store():list())
  end)

  it("never falls back to the CPU", function()
    local without_gpu = "CUDA_VISIBLE_DEVICES= " .. support.quote(support.command)
    local output = support.shell(without_gpu .. [[ -e '
      local lt = require "lunatile"
      local a = lt.spec("f32", lt.row_major{2, 2})
      print(pcall(lt.tune, {"mk,nk->mn", a, a}))
      a = lt.device():tensor("f32", lt.row_major{2, 2})
      print(pcall(lt.sweep, {"mk,nk->mn", a, a}))']])
    assert.matches('^false.*cannot open device cuda.*\nfalse.*pass device = "cpu"', output)
  end)

  it("uses the device that a host lent", function()
    local output = support.shell(support.quote(support.command) .. [[ -e '
      local lt = require "lunatile"
      require("lunatile.core").settings.device = lt.device "cpu"
      local a = lt.spec("f32", lt.row_major{2, 2})
      print(lt.tune({"mk,nk->mn", a, a}, {records = false}).family)']])
    assert.equal("reference_contraction\n", output)
  end)

  it("restricts a script's kernel by config, and keeps that record apart", function()
    local x = lt.spec("f32", lt.layout(8))
    local copy = lt.plan { "copy", x, out = x, device = "cpu" }
    local kernel = { name = "fixed", device = "cpu", space = { a = { 1, 2 }, b = { 3, 4 } },
      build = function() return copy end, arguments = { x, out = x }, reference = copy }
    local tuned = lt.tune(kernel, { config = { a = 2.0 } })
    assert.same({ 2, 2, 2 }, { #tuned.rows, tuned.rows[1].config.a, tuned.rows[2].config.a })
    assert.is_true(lt.tune(kernel, { config = { a = 2 }, reuse = true }).reused)
    assert.is_nil(lt.tune(kernel, { reuse = true }).reused)
    for _, config in ipairs { { a = 3 }, { c = 1 } } do
      assert.error_matches(function() lt.sweep(kernel, { config = config }) end, "not in the space")
    end
  end)

  it("sweeps every config of every problem, refusals included, and records nothing", function()
    local rows = lt.sweep { request(101, { m = 8 }), request(101, { m = 9 }) }
    local by_problem, declined = { {}, {} }, 0
    for _, row in ipairs(rows) do
      table.insert(by_problem[row.position], row)
      assert.equal(row.status == "ok", row.median_s ~= nil and row.tflops > 0)
      assert.equal(row.status == "ok", row.reason == nil)
      declined = declined + (row.family == "hopper_gemm" and row.status == "refused" and 1 or 0)
    end
    assert.same({ expected, expected, 2 },
      { statuses(by_problem[1]), statuses(by_problem[2]), declined })
    assert.is_nil(io.open(store():path()))
  end)
end)

describe("lt.tune of a script's own plan", function()
  local store = families.fresh_stores(before_each, after_each)
  local cpu, flat = lt.device "cpu", lt.layout(64)

  local function conversion(fields)
    local src, out = cpu:tensor("f64", flat):randn(3), cpu:tensor("f32", flat)
    local given = {
      name = "conversion", device = "cpu", arguments = { src, out = out },
      space = { via = { "f32", "f64", "bf16" }, size = { 64, 63, 65, 0 } },
      constraints = function(config) return config.size > 0, "it is empty" end,
      reference = function(arguments) lt.copy(arguments.out, arguments[1]) end,
      build = function(config)
        local function spec(type)
          return lt.spec(type, lt.layout(config.size), { align = lt.types[type].bytes })
        end
        return require("lunatile.kernel.description").sequence(cpu,
          { { name = "src", type = "f64", layout = flat, access = "read" },
            { name = "out", type = "f32", layout = flat, access = "write" } },
          { { name = "via", type = config.via, layout = spec(config.via):layout(),
              access = "write" } },
          { { lt.plan { "copy", spec "f64", out = spec(config.via), device = cpu },
              { out = "via" } },
            { lt.plan { "copy", spec(config.via), out = spec "f32", device = cpu },
              { src = "via" } } })
      end,
    }
    for key, value in pairs(fields or {}) do
      given[key] = value
    end
    return given
  end

  it("searches the space within its constraints, against its reference", function()
    local given = conversion()
    local result, found = lt.tune(given), {}
    for _, row in ipairs(result.rows) do
      found[row.config.via .. " " .. row.config.size] = row.status
    end
    assert.same({
      ["f32 64"] = "ok", ["f64 64"] = "ok", ["bf16 64"] = "wrong",
      ["f32 63"] = "wrong", ["f64 63"] = "wrong", ["bf16 63"] = "wrong",
      ["f32 65"] = "failed", ["f64 65"] = "failed", ["bf16 65"] = "failed",
      ["f32 0"] = "refused", ["f64 0"] = "refused", ["bf16 0"] = "refused",
    }, found)
    assert.equal(0, given.arguments.out:get(5))
    result.plan(given.arguments)
    assert.near(given.arguments[1]:get(5), given.arguments.out:get(5), 1e-6)
  end)

  it("takes a tolerance, a cost and a version", function()
    local lax = { tolerance = 0.01, space = { via = { "f32", "bf16" }, size = { 64 } },
      cost = function(config) return config.via == "bf16" and 1e-6 or 2e-6 end }
    local first = lt.tune(conversion(lax))
    assert.same({ "bf16", "ok" }, { first.rows[1].config.via, first.rows[1].status })
    assert.same(first.config, lt.tune(conversion(lax), { reuse = true }).config)
    assert.is_true(lt.tune(conversion(lax), { reuse = true }).reused)
    lax.version = 2
    assert.is_nil(lt.tune(conversion(lax), { reuse = true }).reused)
    assert.equal("kernel conversion", store():list()[1].structure)
  end)

  it("refuses what it cannot check", function()
    local function refuses(fields, ...)
      support.refuses(function() lt.tune(conversion(fields)) end, ...)
    end
    refuses({ reference = false }, "reference must be a function or a plan")
    refuses({ reference = function() end }, "leaves no finite value in out", "in_place")
    refuses({ in_place = { "src" } }, "the name of a written tensor")
    refuses({ space = { via = {} } }, "space.via must be a list of at least one value")
    refuses({ space = { via = { print }, size = { 1 } } }, "can be recorded only if")
    refuses({ spaces = {} }, 'unknown key "spaces"')
    local many = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }
    refuses({ space = { a = many, b = many, c = many, d = many, e = many, f = many } },
      "1000000 configs passes the limit")
  end)
end)

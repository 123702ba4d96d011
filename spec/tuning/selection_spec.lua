local families = require "spec.tuning.families"
local lt = require "lunatile"
local support = require "spec.support"

local request = families.request
local with_compiler = support.with_compiler(it, pending)

describe("selection", function()
  local store = families.fresh_stores(before_each, after_each)

  local configs = {
    { label = "guessed", passes = 40, guess = 100 },
    { label = "measured", passes = 1, guess = 105 },
    { label = "other", passes = 80, guess = 300 },
  }
  before_each(function()
    configs[2].guess = 105
    families.register("selected", 107, configs)
  end)
  local function tune(fields)
    fields = fields or {}
    fields.family = "selected"
    return lt.tune(request(107, fields))
  end
  local function choice(fields)
    local info = lt.plan(request(107, fields)):info()
    return ("%s by %s"):format(info.config.label, info.chosen_by)
  end

  it("takes the script's choice, else a record's, else the model's", function()
    assert.equal("guessed by model", choice())
    assert.is_nil(io.open(store():path()))
    tune()
    assert.equal("measured by record", choice())
    assert.equal("measured by record", choice { family = "selected" })
    assert.equal("guessed by model", choice { select = "model" })
    assert.equal("other by script", choice { config = { label = "other" } })
    assert.equal("model", lt.plan(request(107, { batch_invariant = true })):info().chosen_by)
    lt.records(false):use()
    assert.equal("guessed by model", choice())
  end)

  it("knows a problem by its grouped layouts, not by its letters", function()
    tune()
    local renamed = request(107)
    renamed[1] = "xz,yz->xy"
    assert.equal("record", lt.plan(renamed):info().chosen_by)
    assert.equal("measured by record", choice { out = lt.spec("f64", lt.row_major { 24, 16 }) })
    assert.equal("guessed by model", choice { out = lt.spec("f64", lt.layout { 24, 16 }) })
    assert.equal("guessed by model", choice { type = "f32" })
  end)

  it("follows a size within a factor of two, only where the model agrees", function()
    tune()
    assert.equal("measured by nearby", choice { m = 48 })
    assert.equal("measured by nearby", choice { m = 12 })
    assert.matches("nearby size M = 24, N = 16", lt.plan(request(107, { m = 30 })):explain())
    assert.equal("guessed by model", choice { m = 49 })
    configs[2].guess = 150
    tune()
    assert.equal("measured by record", choice())
    assert.equal("guessed by model", choice { m = 25 })
  end)

  it("prefers the nearest size by ratio", function()
    tune { m = 60 }
    local export = store():export():gsub("m = 60", "m = 24")
    store():import((export:gsub('guess = 105, label = "measured", passes = 1',
      'guess = 100, label = "guessed", passes = 40')))
    assert.equal("measured by nearby", choice { m = 39 }) -- Nearer to 24 by difference.
    assert.equal("guessed by nearby", choice { m = 37 })
  end)

  it("lets a restricted tuning overrule only what it could have tried", function()
    tune { config = { label = "other" } }
    assert.equal("guessed by model", choice())
  end)

  it("ignores a record once the family's version changes or its config is gone", function()
    tune()
    families.register("selected", 107, configs, { version = 2 })
    assert.equal("guessed by model", choice())
    assert.matches("is stale", lt.plan(request(107)):explain())
    families.register("selected", 107, { configs[1], configs[3] })
    assert.equal("guessed by model", choice())
  end)

  it("does not take a lack of memory for a stale record", function()
    local short = false
    families.register("selected", 107, configs, { build = function(problem, config)
      if short and config.label == "measured" then
        error("not enough memory", 0)
      end
      return families.build(problem, config)
    end })
    tune()
    short = true
    support.refuses(choice, "not enough memory")
    short = false
    assert.equal("measured by record", choice())
  end)

  it("passes over a config that was wrong, unless the script insists", function()
    families.register("selected", 107,
      { { label = "bad", flaw = "scaled", guess = 1 }, configs[1] })
    support.refuses(function() tune { config = { label = "bad" } } end, "no candidate is right")
    assert.equal("guessed by model", choice())
    assert.matches("was wrong when it was tuned", lt.plan(request(107)):explain())
    assert.equal("bad by script", choice { config = { label = "bad" } })
  end)

  it("renews the plans that lt.einsum keeps", function()
    local last
    families.register("selected", 107, configs, {
      build = function(problem, config)
        last = config.label
        return families.build(problem, config)
      end,
    })
    local cpu = lt.device "cpu"
    local a = cpu:tensor("f64", request(107)[2]:layout())
    local b = cpu:tensor("f64", request(107)[3]:layout())
    lt.einsum("mk,nk->mn", a, b)
    assert.equal("guessed", last)
    tune()
    last = nil
    lt.einsum("mk,nk->mn", a, b)
    assert.equal("measured", last)
  end)

  it("treats a stored config as data", function()
    tune()
    local record = require("lunatile.core").read_store(store():path())[1]
    for _, config in ipairs { "os.exit(3)", "{guess = os.exit(3)}", '{guess = "x"}', "{", "",
      ("{"):rep(100000) } do
      record.config, record.seconds = config, 1e-12
      assert(require("lunatile.core").write_store(store():path(), {}, { record }))
      assert.equal("measured by record", choice())
    end
  end)

  with_compiler("versions a kernel by its source and headers, but not its constants", function(dev)
    local function version(body, header, constant)
      return require("lunatile.tuning.records.key").version(nil, { dev:kernel {
        name = "versioned", params = {}, constants = { SIZE = constant },
        headers = { ["a.cuh"] = '#include "b.cuh"', ["b.cuh"] = header },
        source = ('#include "a.cuh"\nextern "C" __global__ void versioned() {%s}'):format(body),
      }:plan { grid = 1, block = 32 } })
    end
    assert.equal(version("", "", 1), version("", "", 2))
    assert.not_equal(version("", "", 1), version(";", "", 1))
    assert.not_equal(version("", "", 1), version("", "// edited", 1))
  end)

  with_compiler("takes a record of any config that a built-in family offers", function(dev)
    local keys, data = require "lunatile.tuning.records.key", require "lunatile.tuning.records.data"
    local a = lt.spec("bf16", lt.row_major { 512, 512 })
    local wanted = { "mk,nk->mn", a, a, device = dev }
    local problem = require("lunatile.plan.request").read(wanted)
    local second = require("lunatile.plan.selection").candidates(problem, nil, nil, true)[2]
    local record = keys.problem(problem)
    record.family, record.config, record.outcome, record.seconds =
      second.family, data.encode(second.config), "best", 1e-6
    record.version = keys.version(nil,
      { lt.plan { "mk,nk->mn", a, a, device = dev, family = second.family,
        config = second.config } })
    require("lunatile.tuning.records").write(store():path(), {}, { record })
    local info = lt.plan(wanted):info()
    assert.same({ "record", second.config }, { info.chosen_by, info.config })

    wanted.dynamic = { m = { 400, 600 } }
    local pieces = lt.plan(wanted):info().pieces
    assert.same({ 512, "record", second.config },
      { pieces[1].up_to.m, pieces[1].chosen_by, pieces[1].config })
    wanted.select = "model"
    assert.equal("model", lt.plan(wanted):info().pieces[1].chosen_by)
  end)
end)

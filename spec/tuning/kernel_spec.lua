local compare = require "lunatile.operations.compare"
local link = require "lunatile.kernel.link"
local families = require "spec.tuning.families"
local kernels = require "lunatile.tuning.kernel"
local lt = require "lunatile"
local scale = require "spec.tuning.scale"
local searches = require "lunatile.tuning.search"
local support = require "spec.support"

local on_devices = support.on_devices(it, pending)
local on_hardware = support.on_hardware(it, pending, "tuning")
local with_compiler = support.with_compiler(it, pending)

describe("a search #threads", function()
  with_compiler("builds each config once, and blames a kernel's error on its config", function(dev)
    local builds = {}
    local search <close> = searches.new(kernels.subject {
      name = "waves", device = dev, space = { value = { 11, 12, 13, 14, 15 } }, arguments = {},
      reference = function() end,
      build = function(config)
        table.insert(builds, config.value)
        return dev:kernel {
          name = "waves", constants = { VALUE = config.value }, params = {},
          source = 'static_assert(VALUE != 13, "unlucky"); extern "C" __global__ void waves() {}',
        }:plan { grid = 1, block = 1 }
      end,
    }, 1, math.huge)
    function search.notify() end
    function search.recall() return { status = "ok", median_s = 1 } end -- So nothing is timed.
    search:screen()
    assert.same({ 11, 12, 13, 14, 15 }, builds)
    for i, entry in ipairs(search.entries) do
      assert.equal(i == 3 and "failed" or "ok", entry.row.status, entry.row.reason)
    end
    assert.matches("does not compile.*unlucky", search.entries[3].row.reason)
  end)
end)

describe("the tuner's comparison", function()
  with_compiler("compiles for every type", function(dev)
    for type in pairs(lt.types) do
      assert.equal(0, link.plan(compare.describe(dev, type)):info().kernels[1].stack_bytes, type)
    end
  end)

  on_devices("finds the first difference beyond the tolerance", function(dev)
    for _, type in ipairs { "bf16", "c64", "i64" } do
      local x, y = dev:tensor(type, lt.layout(3000)), dev:tensor(type, lt.layout(3000))
      local tolerance = { relative = 0.01, absolute = 1 }
      assert.is_nil(compare.tensors(x, y, "bits").first)
      x:set(10, 1)
      x:set(1500, 202)
      y:set(1500, 200)
      x:set(2999, 2)
      assert.same({ 10, 2999 },
        { compare.tensors(x, y, "bits").first, compare.tensors(x, y, tolerance).first })
      for _, special in ipairs(type == "i64" and {} or { 0 / 0, math.huge }) do
        for _, one in ipairs { x, y } do
          one:set(20, special)
          assert.equal(20, compare.tensors(x, y, tolerance).first)
          one:set(20, 0)
        end
      end
    end
  end)

  on_devices("adds up the shares of the tolerance, beyond rounding and overflow", function(dev)
    local x, y = dev:tensor("f16", lt.layout(3000)), dev:tensor("f16", lt.layout(3000))
    local differences = { [5] = { 1, 0 }, [2222] = { 66, 64 }, [2999] = { math.huge, 65504 } }
    for index, pair in pairs(differences) do
      x:set(index, pair[1])
      y:set(index, pair[2])
    end
    local found = compare.tensors(x, y,
      { relative = 0, absolute = 2, rounding = 1 / 64, largest = 65504 })
    assert.is_nil(found.first)
    assert.equal(0.5, found.shares)
  end)

  on_devices("tells equal bits from equal values", function(dev)
    local x, y = dev:tensor("f32", lt.layout(3)), dev:tensor("f32", lt.layout(3))
    x:set_bytes(("<I4I4I4"):pack(0, 1 << 31, 0x7fc00001))
    y:set_bytes(("<I4I4I4"):pack(0, 0, 0x7fc00002))
    local found = compare.tensors(x, y, "bits")
    assert.same({ 1, 2 }, { found.first, found.wrong })
    assert.equal(0, compare.tensors(x, y, "values").wrong)
  end)
end)

describe("the version of a script's kernel", function()
  -- An edit to a header that every kernel reaches retires all the records of users' own kernels.
  with_compiler("is the one in released records", function(dev)
    local kernel = dev:kernel { name = "k", params = {}, source = [[
#include "lunatile/wgmma.cuh"
static_assert(LNT_NVRTC_VERSION >= 12000);
extern "C" __global__ void k() {}]] }
    local plan = kernel:plan { grid = 1, block = 1 }
    assert.equal("b472f951d42b9270", require("lunatile.tuning.records.key").version(nil, { plan }))
  end)
end)

describe("lt.tune of a script's kernel", function()
  families.fresh_stores(before_each, after_each)

  on_hardware("rejects one that skips an element, overruns or writes an input", function()
    local result, reasons = lt.tune(scale { 1, 2, 3, 5, 0 }, { budget = 600 }), {}
    for _, row in ipairs(result.rows) do
      reasons[row.config.FLAW] = row.status .. ": " .. (row.reason or "")
    end
    assert.equal(0, result.config.FLAW)
    assert.matches("^wrong: argument 1 at offset 999 is", reasons[1])
    assert.matches("^wrong: argument 1 at offset 1000, outside the tensor, is 0", reasons[2])
    assert.matches("^wrong: argument 2 at offset 7, an input, is 0", reasons[3])
    assert.matches("^failed: .*flaw five", reasons[5])
  end)
end)

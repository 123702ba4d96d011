---A small part of what spec/families/common/run_random.lua runs.
local runs = require "spec.families.common.random_runs"
local support = require "spec.support"

local function assert_passes(dev, options)
  for _, family in ipairs(runs.families(dev)) do
    local tally = runs.run(dev, family, options)
    assert.same({}, tally.failures)
    assert.equal(options.templates * options.cases, tally.cases, family)
  end
end

describe("random contractions", function()
  it("pass on the CPU, in every form", function()
    assert_passes(require("lunatile").device "cpu", { templates = 65, cases = 2 })
  end)

  support.on_gpu(it, pending)("pass in every family", function(dev)
    assert_passes(dev, { templates = 1, cases = 8, seed = 2 })
  end)

  support.with_compiler(it, pending)("compile in every family with no warning", function(dev)
    assert_passes(dev, { templates = 2, cases = 1, seed = 3, inspect = function(kernel)
      assert.is_nil(kernel.log:lower():find "warning", kernel.log)
    end })
  end)
end)

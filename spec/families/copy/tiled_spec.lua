local args = require "lunatile.support.args"
local cases = require "spec.families.copy.cases"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_gpu = support.on_gpu(it, pending)

describe("a tiled copy matches the CPU, and writes nothing else,", function()
  for _, name in ipairs(args.sorted_keys(cases.named)) do
    on_gpu("for " .. name, function(dev) cases.check(dev, cases.named[name]) end)
  end

  for first = 1, 60, 20 do
    on_gpu(("for random layouts %d to %d"):format(first, first + 19), function(dev)
      for seed = first, first + 19 do
        cases.check(dev, cases.random(seed))
      end
    end)
  end

  on_gpu("when it converts from and to each type", function(dev)
    for i, type in ipairs(tensors.REAL_TYPES) do
      local case = cases.permutation(type, { 264 + i % 2, 256 }, { 1, 0 })
      case.out_type = tensors.REAL_TYPES[(i + 2) % #tensors.REAL_TYPES + 1]
      cases.check(dev, case)
    end
  end)

  on_gpu("under a script's config", function(dev)
    for _, config in ipairs {
      { tile = { 256, 256 }, threads = 1024, order = "out", prefetch = true },
      { tile = { 150, 7 }, threads = 96, order = "src", prefetch = false },
      { tile = { 1, 1 }, threads = 32 },
    } do
      local case = cases.permutation("u8", { 701, 333 }, { 1, 0 })
      case.config = config
      cases.check(dev, case)
    end
  end)
end)

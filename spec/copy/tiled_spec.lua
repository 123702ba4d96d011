local args = require "lunatile.args"
local cases = require "spec.copy.cases"
local support = require "spec.support"

local on_gpu = support.on_gpu(it, pending)

describe("a tiled copy matches the CPU, and writes nothing else", function()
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
end)

local support = require "spec.support"

describe("examples/gemm.lua", function()
  it("tiles, launches, checks and times a product", function()
    local output, ok = support.shell(support.quote(support.command) .. " examples/gemm.lua")
    assert(ok, output)
    assert.matches("->  ((128,64),(", output, 1, true)
    assert.matches("Matches the reference", output)
    assert.matches("[%d.]+ TFLOP/s", output)
    assert.equal(support.gpu() == nil, output:find "No GPU, so this runs the CPU" ~= nil)
  end)
end)

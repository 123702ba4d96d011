local support = require "spec.support"

describe("a contraction", function()
  it("keeps its contract in C", function()
    local output, ok = support.shell(support.quote(support.build .. "/spec/c/contraction_test"))
    assert.equal("0 checks failed\n", output)
    assert.is_true(ok)
  end)
end)

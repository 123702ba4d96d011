local support = require "spec.support"

local function passes(arguments)
  local program = support.quote(support.build .. "/spec/c/dynamic_test")
  local output, ok = support.shell(program .. arguments)
  assert.equal("0 checks failed\n", output)
  assert.is_true(ok)
end

describe("a dynamic plan in C", function()
  it("takes stated extents without allocating, and on several threads #threads",
    function() passes "" end)
end)

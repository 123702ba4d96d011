local support = require "spec.support"

describe("the algebra's C API", function()
  it("allocates nothing but its storage", function()
    local output, ok = support.shell(support.quote(support.build .. "/spec/c/algebra_test"))
    assert.equal([[
6 allocations for storage
in place (((16,8)),((8,8))):(((64,1)),((1024,8)))
refused 1
untouched (4,4):(1,10)
cut (4,4 of 12
overlap 0 1
Sw<3,3,3> takes 4 wavefronts, injective 1
0 allocations for operations
]], output)
    assert.is_true(ok)
  end)
end)

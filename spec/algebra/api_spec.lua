local support = require "spec.support"

describe("the algebra's C API", function()
  local name = "needs only libc, and allocates nothing but its storage"
  if not select(2, support.shell "command -v cc && test -d src/algebra") then
    pending(name .. " (needs the sources and a C compiler)")
    return
  end

  it(name, function()
    local program = support.quote(support.temp_dir() .. "/api_test")
    local output, ok = support.shell(("cc -std=c11 -D_GNU_SOURCE -Isrc spec/algebra/api_test.c "
      .. "src/algebra/*.c -Wl,--wrap=malloc,--wrap=calloc -o %s && %s"):format(program, program))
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

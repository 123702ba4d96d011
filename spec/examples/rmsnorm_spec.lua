local lt = require "lunatile"
local rmsnorm = require "examples.rmsnorm"
local support = require "spec.support"
local workload = require "bench.workload"

local with_compiler, on_gpu = support.with_compiler(it, pending), support.on_gpu(it, pending)

describe("examples/rmsnorm.lua", function()
  with_compiler("prints its tiling, and matches the reference", function()
    local output, ok = support.shell(support.quote(support.command) .. " examples/rmsnorm.lua 1000")
    assert(ok, output)
    assert.matches("reads x.*\nsound: ", output)
    assert.matches(" 0 bytes of spills", output)
    assert.matches("matches the reference", output)
  end)

  it("has a sound tiling at any width", function()
    for _, width in ipairs { 1, 2, 7, 30, 100, 128, 1000, 4096, 4099, 70008 } do
      local report = lt.check((rmsnorm.tiling("bf16", 261, width)))
      assert(report.ok, tostring(report))
      assert.equal(math.min(8, width & -width), report.accesses.X.vector)
    end
  end)

  it("has a reference that knows a normalised row from a wrong one", function()
    local function filled(shape, value)
      return lt.device("cpu"):tensor("bf16", lt.row_major(shape)):fill(value)
    end
    local tensors = { filled({ 3, 5 }, -4), filled({ 5 }, 2), out = filled({ 3, 5 }, -2) }
    assert.is_true(rmsnorm.verify(tensors) < 1e-6)
    tensors.out:set(2, 4, 0 / 0)
    support.refuses(function() rmsnorm.verify(tensors) end, "out(2, 4)")
  end)

  on_gpu("is right for every vector size, and for rows of any number of warps", function(dev)
    for _, case in ipairs {
      { "bf16", 1 }, { "bf16", 7 }, { "bf16", 30 }, { "bf16", 100 }, { "bf16", 128 },
      { "bf16", 1000 }, { "bf16", 2048 }, { "bf16", 4096 }, { "bf16", 4099 }, { "bf16", 70008 },
      { "f16", 768 }, { "f32", 514 },
    } do
      local type, width = table.unpack(case)
      local matrix = lt.row_major { width > 5000 and 3 or support.sized(261, 13), width }
      local load <close> = workload.new(dev, type, { matrix, lt.layout(width) }, matrix, 1)
      load.sets[1].epsilon = 0.25
      local plan = rmsnorm.plan(dev, type, matrix:mode(0):size(), width)
      load:check({ name = tostring(matrix), launch = function(set) plan(load.sets[set]) end },
        rmsnorm.verify)
    end
  end)
end)

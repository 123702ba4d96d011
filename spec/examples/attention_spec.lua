local attention = require "examples.attention"
local lt = require "lunatile"
local support = require "spec.support"
local workload = require "bench.workload"

local with_compiler = support.with_compiler(it, pending)
local on_hopper, sized = support.on_hopper(it, pending), support.sized

describe("examples/attention.lua", function()
  with_compiler("prints its tiling, and matches the reference", function()
    local output, ok =
      support.shell(support.quote(support.command) .. " examples/attention.lua 300")
    assert(ok, output)
    assert.matches("Sw<3,3,3> o 0 o (64,(64,2)):(64,(1,4096))", output, 1, true)
    assert.matches("is sound.*Result writes shared queries", output)
    assert.not_matches("warning", output)
    assert.matches("matches the reference", output)
  end)

  with_compiler("keeps its registers, and its MMAs asynchronous", function(dev)
    for _, causal in ipairs { false, true } do
      local _, kernel = attention.plan(dev, lt.row_major { 1, 2, 300, 128 }, { causal = causal })
      local info = kernel:info()
      assert.same({ 0, 0 }, { info.spill_bytes, info.stack_bytes })
      assert.not_matches("Potential Performance Loss", info.log)
    end
  end)

  it("refuses rings that shared memory cannot hold", function()
    support.refuses(function()
      attention.plan(lt.device { arch = "sm_90a" }, lt.row_major { 1, 1, 9, 128 }, { stages = 4 })
    end, "take 294912 bytes")
  end)

  it("has a reference that knows the mean of the values from a wrong result", function()
    -- Zero queries weigh all keys alike, so equal values come out unchanged.
    local cpu, layout = lt.device "cpu", lt.row_major { 1, 1, 5, 128 }
    local function filled(value) return cpu:tensor("bf16", layout):fill(value) end
    local tensors = { filled(0), filled(0):randn(1), filled(3), out = filled(3) }
    assert.is_true(attention.verify(tensors, { causal = true }) < 1e-12)
    tensors.out:set(0, 0, 4, 127, 4)
    support.refuses(function() attention.verify(tensors, {}) end, "row 4")
  end)

  local function check(dev, layout, options)
    local load <close> = workload.new(dev, "bf16", { layout, layout, layout }, layout, 1)
    local plan = attention.plan(dev, layout, options)
    load:check({ name = tostring(layout), launch = function(set) plan(load.sets[set]) end },
      function(set) return attention.verify(set, options) end)
  end

  for _, causal in ipairs { false, true } do
    local mask = causal and "causal" or "unmasked"
    on_hopper("is right on both sides of every tile's edge, " .. mask, function(dev)
      for _, length in ipairs(sized({ 1, 2, 63, 64, 65, 127, 128, 129, 256, 257, 385, 1000 },
        { 1, 65, 128, 129, 385 })) do
        check(dev, lt.row_major { sized(2, 1), sized(3, 1), length, 128 }, { causal = causal })
      end
    end)

    on_hopper("is right where the exponentials of the scores overflow, " .. mask, function(dev)
      local shape = sized({ 1, 2, 700, 128 }, { 1, 1, 260, 128 })
      check(dev, lt.row_major(shape), { causal = causal, scale = 4 })
    end)

    on_hopper("is retiled from Lua, and takes heads interleaved, " .. mask, function(dev)
      local shape = sized({ 2, 333, 3, 128 }, { 2, 150, 2, 128 })
      local interleaved = lt.select_modes(lt.row_major(shape), { 0, 2, 1, 3 })
      check(dev, interleaved, { causal = causal, keys = 48, stages = 3 })
    end)
  end
end)

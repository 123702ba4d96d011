local args = require "lunatile.support.args"
local cases = require "spec.families.copy.cases"
local lt = require "lunatile"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)
local hopper = lt.device { arch = "sm_90a" }

---A request that leaves the family to be chosen.
local function request(case, config)
  local result = cases.request(hopper, case)
  result.family, result.config = nil, config
  return result
end

local function transpose(type, rows, columns)
  return cases.permutation(type, { rows, columns }, { 1, 0 })
end

local function assert_clean(plan)
  local kernel = plan:info().kernels[1]
  assert.same({ "tiled_copy", 0, 0 }, { kernel.name, kernel.spill_bytes, kernel.stack_bytes })
  assert.is_nil(kernel.log:find("warning", 1, true), kernel.log)
  assert.equal(0, plan:workspace_bytes())
end

describe("tiled_copy compiles with no spill, stack frame or warning", function()
  for _, name in ipairs(args.sorted_keys(cases.named)) do
    with_compiler("for " .. name, function(dev)
      assert_clean(lt.plan(cases.request(dev, cases.named[name])))
    end)
  end

  with_compiler("for earlier GPUs, within their shared memory", function()
    for _, arch in ipairs { "sm_80", "sm_86" } do
      assert_clean(lt.plan(cases.request(lt.device { arch = arch }, transpose("u8", 20011, 17389))))
    end
  end)
end)

describe("planning a copy", function()
  it("finds a tile for random layouts", function()
    for seed = 1, 500 do
      local case = cases.random(seed)
      assert.is_nil(lt.candidates(cases.request(hopper, case))[1].refusal, cases.text(case))
    end
  end)

  it("gives a large transpose runs of 128 bytes or more on both sides", function()
    for _, type in ipairs { "u8", "bf16", "f32", "f64", "c128" } do
      local choice = lt.candidates(request(transpose(type, 9001, 8192)))[1]
      assert.equal("tiled_copy", choice.family)
      assert.is_true(math.min(table.unpack(choice.config.tile)) * lt.types[type].bytes >= 128)
    end
  end)

  it("advances along the short side of an odd matrix, so that split lines meet in L2", function()
    assert.equal("src", lt.candidates(request(transpose("bf16", 200003, 1001)))[1].config.order)
    assert.equal("out", lt.candidates(request(transpose("bf16", 1001, 200003)))[1].config.order)
  end)

  it("does not prefetch the gaps of a slice", function()
    local slice =
      { type = "f32", src = lt.parse "(1000000,32):(512,1)", out = lt.row_major { 1000000, 32 } }
    assert.is_false(lt.candidates(request(slice))[1].config.prefetch)
  end)

  with_compiler("counts the room that short source rows take in shared memory", function()
    for _, arch in ipairs { "sm_90a", "sm_86" } do
      local dev = lt.device { arch = arch }
      for _, width in ipairs { 2, 3, 5 } do
        local shape = { 1 << 26, width }
        local case = { type = "u8", src = lt.layout(shape, { 22, 1 }), out = lt.row_major(shape) }
        local text = lt.plan(cases.request(dev, case)):explain()
        local bytes = tonumber(text:match "(%d+) bytes under")
        assert.is_true(2 * bytes <= dev:info().shared_bytes_per_sm, text)
      end
    end
  end)

  it("tiles a large transpose into scattered elements", function()
    local case = transpose("f32", 27771, 2417)
    case.out = lt.parse "(2417,27771):(83313,3)"
    assert.equal("tiled_copy", lt.candidates(request(case))[1].family)
  end)

  it("leaves a small copy to the kernel that serves every shape", function()
    assert.equal("generic_copy", lt.candidates(request(transpose("f32", 100, 100)))[1].family)
  end)

  it("leaves to that kernel the layouts that it cannot tile, and says why", function()
    local swizzled = lt.composition(lt.swizzle(3, 0, 3), lt.layout(1 << 24))
    for why, case in pairs {
      ["no common refinement"] = {
        type = "f32", src = lt.parse "((3001,4000)):((4000,1))",
        out = lt.parse "((4000,3001)):((3001,1))",
      },
      ["source is composed with more than a swizzle"] = {
        type = "f32", out = lt.layout(1 << 24),
        src = lt.composed(lt.swizzle(2, 3, 3), 0,
          lt.composed(lt.swizzle(2, 3, 6), 0, lt.layout(1 << 24))),
      },
      ["swizzle breaks up loads"] = { type = "f32", src = swizzled, out = lt.layout(1 << 24) },
      ["composed with more than a swizzle over an address aligned"] =
        { type = "f32", src = lt.layout(1 << 24), out = swizzled, out_shift = 1 },
    } do
      assert.equal("generic_copy", lt.candidates(request(case))[1].family)
      support.refuses(function() lt.plan(cases.request(hopper, case)) end, why)
    end
  end)

  with_compiler("explains its steps as layouts", function()
    local case = cases.permutation("bf16", { 16, 4096, 32, 128 }, { 0, 2, 3, 1 })
    local text = lt.plan(request(case, { tile = { 128, 128, 1 } })):explain()
    for _, step in ipairs {
      "coalesced together: (4096,4096,16):(4096,1,16777216) to (4096,4096,16):(1,4096,16777216)",
      "tile: (128,128,1):(4096,1,16777216) to", "under Sw<3,4,", "the common vector is 1",
      "blocks: 16384, at coordinates (32,32,16):(128,128,1)",
    } do
      assert.is_truthy(text:find(step, 1, true), text)
    end
  end)

  with_compiler("uses one kernel for large matrices of many sizes", function()
    local source = lt.plan(request(transpose("bf16", 8192, 8192))):source()
    for _, case in ipairs { transpose("bf16", 8704, 12288), transpose("bf16", 9216, 8192) } do
      assert.equal(source, lt.plan(request(case)):source())
    end
  end)

  it("refuses a config that cannot run", function()
    for why, configs in pairs {
      ["coalesced extents {4096, 2048}"] = {
        { tile = { 64 } }, { tile = { 64, 64, 1 } }, { tile = { 0, 64 } }, { tile = { 64, 2049 } },
        { tile = { 1.5, 2 } }, { tile = "big" },
      },
      ["bytes of shared memory, but a block has 232448"] = { { tile = { 512, 512 } } },
      ["multiple of 32 up to 1024"] =
        { { threads = 100 }, { threads = 2048 }, { threads = "many" } },
      ['order must be "out" or "src"'] = { { order = "in" } },
      ["prefetch must be true or false"] = { { prefetch = 256 } },
      ["unknown config key"] = { { stages = 2 } },
    } do
      for _, config in ipairs(configs) do
        support.refuses(function() lt.plan(request(transpose("f32", 4096, 2048), config)) end, why)
      end
    end
  end)

  with_compiler("refuses a destination that aliases itself or the source", function(dev)
    local whole = dev:tensor("f32", lt.layout(1 << 24))
    local src = whole:view(lt.row_major { 2048, 2048 })
    for _, layout in ipairs { "(2048,2048):(0,1)", "(2048,2048):(1000,1)" } do
      support.refuses(function() lt.copy(whole:view(lt.parse(layout), 1 << 23), src) end,
        "not injective")
    end
    support.refuses(function() lt.copy(whole:view(lt.col_major { 2048, 2048 }, 4), src) end,
      "overlap")
  end)
end)

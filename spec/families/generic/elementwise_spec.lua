local lt = require "lunatile"
local support = require "spec.support"

local on_devices = support.on_devices(it, pending)
local with_compiler = support.with_compiler(it, pending)
local cpu = lt.device "cpu"

describe("the generic copy, fill and randn", function()
  with_compiler("have one kernel for all sizes of layouts that are arranged alike", function(dev)
    local function sources(rows, columns)
      local whole = lt.spec("bf16", lt.row_major { rows, columns })
      local sliced = lt.spec("bf16", lt.layout({ rows, columns }, { 3, -3 * rows - columns }))
      local swizzled = lt.composed(lt.swizzle(2, 0, 2), 0, lt.row_major { rows, columns })
      local list = {}
      for i, request in ipairs {
        { "fill", out = whole }, { "randn", out = whole }, { "randn", out = sliced },
        { "copy", whole, out = sliced, family = "generic_copy" },
        { "copy", whole, out = lt.spec("bf16", swizzled), family = "generic_copy" },
      } do
        request.device = dev
        list[i] = lt.plan(request):source()
      end
      return list
    end
    for _, shape in ipairs { { 5, 5 }, { 1000, 77 }, { 4096, 8192 } } do
      assert.same(sources(2, 3), sources(table.unpack(shape)))
    end
  end)

  with_compiler("take extents whose ranges multiply to many bits", function(dev)
    local shape = { lt.extent("a", 1, 8192), lt.extent("b", 1, 8192), lt.extent("c", 1, 8192) }
    local plan = lt.plan { "copy", lt.spec("u4", lt.row_major(shape)), device = dev,
      out = lt.spec("u4", lt.col_major(shape)) }
    assert.equal("lua_copy", plan:info().kernels[1].name)
  end)

  on_devices("are right for written leaves that interleave, and for many gaps", function(dev)
    for _, layout in ipairs {
      lt.layout({ 3, 2 }, { 2, 3 }), lt.layout({ 3, 4 }, { 2, 5 }), lt.layout({ 3, 4 }, { 1, -3 }),
      lt.layout({ 2, 3, 2, 3, 2 }, { 2, 5, 17, 40, 130 }),
    } do
      local from = dev:tensor("f32", lt.row_major(layout:shape())):randn(3)
      local out = dev:tensor("f32", layout)
      assert.same(from:to_table(), lt.copy(out, from):to_table())
      assert.same(from:to_table(), out:fill(0):randn(3):to_table())
    end
  end)

  it("take large tensors on the CPU leaf by leaf, with the same results", function()
    local shape = { 300, { 6, 80 } }
    local flat = cpu:tensor("f32", lt.layout(300 * 480)):randn(5)
    for _, layout in ipairs {
      lt.row_major(shape), lt.layout(shape, { -7, { 1, 2101 } }),
      lt.layout({ 300, { 32, 15 } }, { 1, { 4500, 300 } }),
      lt.composed(lt.swizzle(2, 2, 3), 0, lt.row_major { 300, 480 }),
    } do
      local out = cpu:tensor("f32", layout):randn(5)
      local copied = lt.copy(cpu:tensor("f32", lt.row_major(shape)), out)
      for i = 0, 300 * 480 - 1, 97 do
        assert.same({ flat:get(i), flat:get(i) }, { out:get(i), copied:get(i) })
      end
    end
  end)
end)

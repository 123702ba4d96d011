local lt = require "lunatile"
local refuses = require("spec.support").refuses
local tables = require "spec.algebra.tables"

describe("atoms", function()
  it("have the 146 layouts of the table", function()
    local lines = tables.lines "atoms"
    assert.equal(146, #lines)
    for _, line in ipairs(lines) do
      local kind, name, field, _, value = table.unpack(line)
      local atom = lt.atom(name)
      assert.same({ kind, value }, { atom.kind, tostring(atom[field]) }, name .. "." .. field)
    end
  end)

  it("of the MMA kind hold each element of each operand", function()
    for _, name in ipairs(lt.atoms "mma") do
      local atom = lt.atom(name)
      local m, n, k = table.unpack(atom.shape_mnk)
      for operand, size in pairs { A = m * k, B = n * k, C = m * n } do
        local layout = atom[operand]
        assert.same({ size, true, atom.threads:size() },
          { layout:cosize(), layout:filter():is_contiguous(), layout:mode(0):size() }, name)
      end
    end
  end)

  it("of the copy kind move the same bits on both sides", function()
    for _, name in ipairs(lt.atoms "copy") do
      local source, destination = lt.atom(name).src_bits:filter(), lt.atom(name).dst_bits:filter()
      assert.is_true(source:is_contiguous() and destination:is_contiguous(), name)
      assert.equal(source:size(), destination:size(), name)
    end
  end)

  it("include cp.async, vector copies, FMA and f16 accumulators", function()
    assert.equal("(1,128):(0,1)", tostring(lt.atom("SM80_CP_ASYNC_CACHEGLOBAL_16B").src_bits))
    assert.equal("(1,4):(0,1)", tostring(lt.atom("UniversalCopy_8B").dst_16))
    assert.same({ 1, 1, 1 }, lt.atom("UniversalFMA").shape_mnk)
    assert.equal(lt.atom("SM80_16x8x16_F32F16F16F32_TN").C,
      lt.atom("SM80_16x8x16_F16F16F16F16_TN").C)
  end)

  it("cannot be changed for another caller", function()
    lt.atom("UniversalFMA").shape_mnk[1] = 7
    assert.equal(1, lt.atom("UniversalFMA").shape_mnk[1])
    assert.equal(lt.atom "UniversalFMA", lt.atom "UniversalFMA")
  end)

  it("refuse an unknown name or kind", function()
    refuses(function() lt.atom "SM80" end, "lt.atoms()", '"SM80"')
    refuses(function() lt.atoms "tma" end, '"tma"')
  end)
end)

it("suggests atoms whose names hold an unknown one", function()
  refuses(function() lt.atom "sm75_u32x4" end, "such as SM75_U32x4_LDSM_N")
end)

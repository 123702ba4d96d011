local lt = require "lunatile"
local support = require "spec.support"

describe("lt.swizzled_tile", function()
  it("uses the widest swizzle that divides the contiguous mode", function()
    for _, case in ipairs {
      { "bf16", { 128, 64 }, 1, "Sw<3,3,3> o 0 o (128,64):(64,1)", 64 },
      { "bf16", { 128, 64 }, 0, "Sw<3,3,3> o 0 o ((64,2),64):((1,4096),64)", 64 },
      { "f16", { 8, 96 }, 1, "Sw<2,3,3> o 0 o (8,(32,3)):(32,(1,256))", 32 },
      { "f32", { 64, 8 }, 1, "Sw<1,2,3> o 0 o (64,8):(8,1)", 8 },
    } do
      local tile, width = lt.swizzled_tile(case[1], case[2], case[3])
      assert.equal(lt.parse(case[4]), tile)
      assert.equal(case[5], width)
    end
  end)

  it("puts byte a at a ^ ((a >> 3) & 0x70), as the hardware does", function()
    local tile = lt.swizzled_tile("bf16", { 16, 64 }, 1)
    for row = 0, 15 do
      for k = 0, 63 do
        local plain = 2 * (64 * row + k)
        assert.equal(plain ~ (plain >> 3 & 0x70), 2 * tile(row, k))
      end
    end
  end)

  it("refuses extents that no swizzle covers", function()
    support.refuses(function() lt.swizzled_tile("bf16", { 8, 24 }, 1) end, "spans 48 bytes")
    support.refuses(function() lt.swizzled_tile("bf16", { 12, 64 }, 1) end, "8 at a time")
  end)
end)

describe("lt.wgmma", function()
  local k_major = lt.swizzled_tile("bf16", { 128, 64 }, 1)

  it("derives the descriptors of both majors from the tiles", function()
    local n_major = lt.swizzled_tile("bf16", { 256, 64 }, 0)
    local atom = lt.wgmma { type = "bf16", a = k_major, b = n_major }
    assert.same({ 0x4000004000010000, false }, { atom.a_fields, atom.a_transposed })
    assert.same({ 0x4000004002000000, true }, { atom.b_fields, atom.b_transposed })
    assert.matches("m64n256k16.f32.bf16.bf16", atom:lower "Mma", 1, true)
  end)

  it("knows where each accumulator lies", function()
    local accumulator = lt.wgmma({ type = "f16", a = k_major, b = k_major }).accumulator
    for t = 0, 127 do
      for i = 0, 63 do
        local row = 16 * (t // 32) + t % 32 // 4 + 8 * (i // 2 % 2)
        assert.equal(row + 64 * (8 * (i // 4) + 2 * (t % 4) + i % 2), accumulator(t, i))
      end
    end
  end)

  it("refuses a tile that the hardware would read differently", function()
    for _, text in ipairs { "Sw<3,3,3> o 0 o (64,64):(72,1)", "Sw<2,3,3> o 0 o (64,64):(64,1)" } do
      support.refuses(function() lt.wgmma { type = "bf16", a = lt.parse(text), b = k_major } end,
        "no descriptor reads a")
    end
  end)
end)

describe("lt.tma", function()
  local box = lt.swizzled_tile("bf16", { 128, 64 }, 1)

  it("orders the dimensions as shared memory does", function()
    assert.same({
      swizzle_bytes = 128,
      { mode = 1, extent = 333, stride_bytes = 2, box = 64 },
      { mode = 0, extent = 1000, stride_bytes = 672, box = 128 },
      { mode = 2, extent = 3, stride_bytes = 800000, box = 1 },
    }, lt.tma("bf16", lt.layout({ 1000, 333, 3 }, { 336, 1, 400000 }), box):info())
  end)

  it("ignores the stride of a mode of extent 1", function()
    assert.is_true(lt.tma_fits("bf16", lt.layout({ 1, 77 }, { 77, 1 }), box))
    assert.is_true(lt.tma_fits("bf16", lt.layout({ 9, 1 }, { 8, -5 }), box))
  end)

  for _, case in ipairs {
    { "(100,77):(77,1)", box, "stride of 154 bytes" },
    { "(100,64):(1,104)", box, "mode 1 has stride 104, but is contiguous in the box" },
    { "(100,64):(-64,1)", box, "stride of -128 bytes" },
    { "(2,64):(549755813888,1)", box, "below 2^40" },
    { "((4,5),64):((64,1024),1)", box, "mode 0 of the tensor is not one run" },
    { "(0,64):(64,1)", box, "extent 0" },
    { "(2,2,2,2,2,8):(8,16,32,64,128,1)", box, "6 modes" },
    { "64:1", box, "the box has 2 modes" },
    { "(100,64):(64,1)", lt.layout "(8,16):(24,1)", "gaps" },
    { "(100,64):(64,1)", lt.layout "(512,8):(8,1)", "at most 256" },
    { "(100,64):(64,1)", lt.layout "(8,4):(4,1)", "8 bytes" },
    { "(100,64):(64,1)", lt.parse "Sw<3,3,3> o 0 o (8,32):(32,1)", "swizzle is 128 bytes wide" },
    { "(100,64):(64,1)", lt.parse "Sw<3,0,3> o 0 o (8,64):(64,1)", "no swizzle that TMA has" },
    { "(100,9):(16,1)", box, "would write past", { store = true } },
  } do
    it("says why not: " .. case[3], function()
      local fits, why = lt.tma_fits("bf16", lt.layout(case[1]), case[2], case[4])
      assert.is_false(fits)
      assert.matches(case[3], why, 1, true)
      support.refuses(function() lt.tma("bf16", lt.layout(case[1]), case[2], case[4]) end, case[3])
    end)
  end
end)

describe("maps and atoms for other types and for convolutions", function()
  local images, box = lt.layout { 64, 14, 14, 8 }, lt.layout { 64, 128 }
  local window = { padding = 1, span = 3, stride = 1 }

  it("narrows a tile's strips to a run", function()
    assert.equal(16, select(2, lt.swizzled_tile("bf16", { 64, 64 }, 1, 48)))
    support.refuses(function() lt.swizzled_tile("bf16", { 64, 64 }, 1, 24) end, "spans 48 bytes")
  end)

  it("takes a window for each position of an image", function()
    assert.is_true(lt.tma_fits("bf16", images, box, { im2col = { window, window } }))
  end)

  for _, refusal in ipairs {
    { { im2col = { window } }, "a position for each of the 1 windows" },
    { { im2col = { window, { padding = 1, span = 3, stride = 9 } } }, "TMA steps by 1 to 8" },
    { { im2col = { window, { padding = 128, span = 3, stride = 1 } } }, "spans of 1 to 128" },
    { { im2col = { window, { padding = 0, span = 15, stride = 1 } } }, "no window of 15 fits" },
    { { im2col = { window, { padding = 0, span = 1 } } }, "a window's stride" },
    { { im2col = { window, 3 } }, "a window" },
    { { im2col = { window, window }, store = true }, "im2col is for loads" },
    { { tf32 = true }, "tf32 is for f32, not bf16" },
  } do
    it("refuses a map: " .. refusal[2], function()
      support.refuses(function() lt.tma("bf16", images, box, refusal[1]) end, refusal[2])
    end)
  end

  it("refuses tiles and mixes of types that wgmma lacks", function()
    local along_k = lt.swizzled_tile("i8", { 64, 128 }, 1)
    local function refuses(options, why)
      support.refuses(function() lt.wgmma(options) end, why)
    end
    refuses({ type = "i8", a = along_k, b = (lt.swizzled_tile("i8", { 128, 128 }, 0)) },
      "with k contiguous")
    refuses({ type = "i8", a = along_k, b = (lt.swizzled_tile("i8", { 40, 128 }, 1)) },
      "integers need a multiple of 16")
    refuses({ type = "i8", b_type = "e4m3", a = along_k, b = along_k }, "of the same kind as i8")
    refuses({ type = "i8", a = "registers", b = along_k }, "with a in registers")
  end)
end)

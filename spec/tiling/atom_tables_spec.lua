local lt = require "lunatile"
local refuses = require("spec.support").refuses
local samples = require "spec.algebra.samples"
local tables = require "spec.algebra.tables"

describe("atoms", function()
  for file, count in pairs { atoms = 146, more_atoms = 167 } do
    it(("have the %d layouts of %s.tsv"):format(count, file), function()
      local lines = tables.lines(file)
      assert.equal(count, #lines)
      for _, line in ipairs(lines) do
        local kind, name, field, _, value = table.unpack(line)
        local atom = lt.atom(name)
        assert.same({ name, kind, value }, { atom.name, atom.kind, tostring(atom[field]) }, field)
      end
    end)
  end

  it("include all of CuTe's dense wgmmas and its copies of tensor memory", function()
    local counts = { ["^SM90_64x"] = 0, ["_TMEM_LOAD_"] = 0, ["_TMEM_STORE_"] = 0 }
    for _, name in ipairs(lt.atoms()) do
      for pattern in pairs(counts) do
        counts[pattern] = counts[pattern] + (name:find(pattern) and 1 or 0)
      end
    end
    assert.same({ ["^SM90_64x"] = 1056, ["_TMEM_LOAD_"] = 74, ["_TMEM_STORE_"] = 74 }, counts)
  end)

  it("are found by the names that C++ writes and prints", function()
    for text, name in pairs {
      ["cute::MMA_Atom<cute::SM80_16x8x8_F16F16F16F16_TN>{}"] = "SM80_16x8x8_F16F16F16F16_TN",
      ["SM90::MMA_16x8x4_F64F64F64F64_TN"] = "SM90_16x8x4_F64F64F64F64_TN",
      ["SM90_64x64x16_F16F16F16_SS<GMMA::Major::MN, GMMA::Major::K>"] =
        "SM90_64x64x16_F16F16F16_SS",
      ["cute::SM90::GMMA::MMA_64x8x16_F32F16F16_RS<(cute::SM90::GMMA::Major)0,\r\n"
        .. "(cute::SM90::GMMA::Major)1, (cute::SM90::GMMA::ScaleIn)-1>"] =
        "SM90_64x8x16_F32F16F16_RS",
      ["SM90_64x8x8_F32TF32TF32_SS_TN<>"] = "SM90_64x8x8_F32TF32TF32_SS_TN",
      ["SM100_MMA_F16BF16_SS<bfloat16_t,bfloat16_t,float,64,8,UMMA::Major::K,UMMA::Major::K>"] =
        "SM100_MMA_F16BF16_SS<64,8>",
      ["MMA_Traits<SM100_MMA_F8F6F4_SS, cutlass::float_e4m3_t, cutlass::float_e5m2_t, float, _128, "
        .. "cute::C<32>, integral_constant<UMMA::Major, UMMA::Major::K>>"] =
        "SM100_MMA_F8F6F4_SS<e4m3,e5m2,f32,128,32>",
      ["SM120::BLOCKSCALED::SM120_16x8x64_TN_VS<float_e2m1_t, float_e2m1_t, float, "
        .. "float_ue4m3_t, 16>"] =
        "SM120_16x8x64_TN_VS",
      ["SM100::TMEM::LOAD::SM100_TMEM_LOAD_32dp32b1x"] = "SM100_TMEM_LOAD_32dp32b1x",
      ["Copy_Atom<SM80_CP_ASYNC_CACHEALWAYS<uint64_t>, float>"] = "SM80_CP_ASYNC_CACHEALWAYS_8B",
      ["UniversalCopy<cute::uint128_t, cute::uint128_t>"] = "UniversalCopy_16B",
      ["SM80_CP_ASYNC_CACHEALWAYS<cute::uint_bit_t<64>>"] = "SM80_CP_ASYNC_CACHEALWAYS_8B",
      ["UniversalCopy<uint_byte_t<16>>"] = "UniversalCopy_16B",
      ["Layout_K_SW128_Atom<int32_t>"] = "GMMA_K_SW128<s32>",
      ["GMMA::Layout_MN_SW64_Atom<cutlass::bfloat16_t>"] = "GMMA_MN_SW64",
    } do
      assert.equal(name, lt.atom(text).name)
      assert.equal(lt.atom(text), lt.atom(name))
    end
  end)

  it("follow the types in their template arguments", function()
    assert.same({ A = "i8", B = "u8", C = "i32" },
      lt.atom("SM100_MMA_S8_TS<int8_t, uint8_t, int, 64, 8>").types)
    assert.equal("f64", lt.tiled_mma { atom = "UniversalFMA<double, double, double>" }.types.C)
    assert.equal(lt.layout "Sw<3,2,3> o (8,32):(32,1)",
      lt.atom("Layout_K_SW128_Atom<float>").swizzled)
  end)

  it("of the MMA kind hold each element of each operand", function()
    for _, name in ipairs(samples.atoms "mma") do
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
    for _, name in ipairs(samples.atoms "copy") do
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
    refuses(function() lt.atom(("<"):rep(1025)) end, "at most 1024")
  end)

  it("refuse sizes, types and template arguments that CuTe does not have, saying why", function()
    for text, reason in pairs {
      SM90_64x12x16_F32F16F16_SS = "a multiple of 8 up to 256",
      SM90_64x40x32_S32S8S8_SS_TN = "of 16 for integers",
      SM90_64x64x16_F32F16F16_SS_TN = "such as SM90_64x64x16_F32F16F16_SS;",
      SM80_16x8x16_F16BF16BF16F16_TN = "such as SM80_16x8x16_F",
      SM100_TMEM_LOAD_16dp256b64x = "128 registers",
      SM100_MMA_F16BF16_SS = "64 or 128 for M",
      ["SM100_MMA_F16BF16_2x1SM_SS<256,24>"] = "16, 32, 48, ... or 256 for N",
      ["SM100_MMA_F16BF16_SS<float,float,float,64,8>"] = "bf16 or f16 for A",
      ["SM100_MMA_F16BF16_SS_SPARSE<64,8>"] = "no sparse MMAs",
      ["SM90_64x8x16_F16F16F16_RS<GMMA::Major::MN>"] = "K for the major of A",
      ["SM80_16x8x8_F16F16F16F16_TN<1>"] = "no template arguments",
      ["SM100_SCALES_K<8>"] = "16 or 32",
      ["UniversalCopy<float, double>"] = "the one type",
    } do
      refuses(function() lt.atom(text) end, reason)
    end
  end)
end)

it("suggests atoms whose names hold an unknown one", function()
  refuses(function() lt.atom "sm75_u32x4" end, "such as SM75_U32x4_LDSM_N")
end)

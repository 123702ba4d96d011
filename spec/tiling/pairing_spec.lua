local lt = require "lunatile"
local support = require "spec.support"

local on_gpu, with_compiler = support.on_gpu(it, pending), support.with_compiler(it, pending)
local refuses = support.refuses

local ELEMENTS, BLOCKS = "the two sides hold different elements", "sides hold different blocks"

local rows = lt.tiled_copy { threads = lt.row_major { 8, 8 } }
local columns = lt.tiled_copy { threads = lt.col_major { 8, 8 } }
local row, column = lt.block_coordinates { 4, 4 }

local function tiles(name, tile, coordinate, layout)
  return lt.global(name, "f32", layout or lt.row_major { 64, 64 }):local_tile(tile, coordinate)
end
local function shared(name, shape) return lt.shared(name, "f32", shape) end
local x, y = tiles("x", { 16, 16 }, { row, column }), tiles("y", { 16, 16 }, { row, column })

---A kernel whose line 2 is `body`, with a pointer for each global array, in order of name.
local function compile(dev, partitions, body, at_launch)
  local arrays, params, signature = {}, {}, {}
  for _, member in pairs(partitions) do
    if member.array and member.array.memory == "global" then
      arrays[member.array.name] = member
    end
  end
  for _, name in ipairs(require("lunatile.support.args").sorted_keys(arrays)) do
    local member = arrays[name]
    params[#params + 1] = member.array
    signature[#params] =
      ("%s%s *%s"):format(member.access == "read" and "const " or "", member.array.type, name)
  end
  for _, name in ipairs(at_launch or {}) do
    params[#params + 1] = { name = name, type = "partition" }
    signature[#params] = ("%s_t %s"):format(name, name)
  end
  return dev:kernel { name = "k", partitions = partitions, params = params,
    source = ('using namespace lnt; extern "C" __global__ void k(%s) {\n%s }')
      :format(table.concat(signature, ", "), body) }
end

local function accepts(dev, partitions, body)
  assert.equal(0, compile(dev, partitions, body):info().stack_bytes)
end

local function blames(dev, partitions, body, message)
  local text = refuses(function() compile(dev, partitions, body) end, message)
  assert.matches("kernel k does not compile: source of k%(2%): [^\n]*" .. message, text)
end

describe("dev:kernel", function()
  with_compiler("refuses a copy into what may only be read", function(dev)
    local function through(layout)
      return { X = rows:partition_S(x), S = rows:partition_S(shared("s", layout)) }
    end
    accepts(dev, through { 16, 16 }, "copy(X(x), S());")
    blames(dev, through "(16,16):(8,1)", "copy(X(x), S());", "cannot be written")
    blames(dev, through { 16, 16 }, "copy(S(), X(x));", "the source comes first")
  end)

  with_compiler("refuses a gemm whose atom would lose its inputs' values", function(dev)
    local function operands(atom, type)
      local mma = lt.tiled_mma { atom = atom }
      return {
        A = mma:partition_A(lt.global("a", type, lt.row_major { 16, 16 })),
        B = mma:partition_B(lt.global("b", type, lt.row_major { 8, 16 })),
        C = mma:partition_fragment_C { 16, 8 },
      }
    end
    local halves, bytes = "SM80_16x8x16_F32F16F16F32_TN", "SM80_16x8x16_S32S8S8S32_TN"
    local body = "auto c = C(); gemm(A(a), B(b), c);"
    for _, type in ipairs { "f16", "f32", "e4m3", "i8" } do
      accepts(dev, operands(halves, type), body)
    end
    for _, case in ipairs { { halves, "bf16" }, { bytes, "u8" }, { bytes, "f32" } } do
      blames(dev, operands(table.unpack(case)), body, "types cannot hold a and b")
    end
  end)

  with_compiler("raises lt.check's errors, but not its warnings", function(dev)
    local function unsound(partitions, ...)
      refuses(function() compile(dev, partitions, "") end, "kernel k has an unsound tiling", ...)
    end
    unsound({ Y = rows:partition_D(tiles("y", { 8, 16 }, { row, column })) },
      "Y: no thread writes y(32,0)")
    unsound({ Y = rows:partition_D(tiles("y", { 16, 16 }, { row, lt.all })) }, "as does block 0")
    unsound({ S = rows:partition_D(shared("s", { 256, 256 })) }, "take 262144 bytes")
    unsound({ S = lt.tiled_copy { threads = 2048 }:partition_S(shared("s", 2048)) }, "1024 threads")
    local slow = {
      Y = columns:partition_D(tiles("y", { 16, 16 }, { row, column }, "(64,64):(128,2)")),
    }
    assert.equal(1, #lt.check(slow).warnings)
    accepts(dev, slow, "clear(Y(y));")
  end)

  with_compiler("refuses a partition on the pointer of an array with another layout", function(dev)
    local tiling = { X = rows:partition_S(x), Y = rows:partition_D(y),
      W = rows:partition_S(tiles("w", { 16, 16 }, { row, column }, lt.col_major { 64, 64 })) }
    refuses(function() compile(dev, tiling, "copy(W(x), Y(y));") end, "in W(x)", "another array")
    accepts(dev, tiling, "axpby(1.f, X(y), 1.f, Y(y)); // W(x)\n")
    accepts(dev, tiling, "[&](const float *x) { copy(W(x), Y(y)); }(w);")
  end)
end)

describe("copy and axpby", function()
  local COPY = "copy(X(x), Y(y));"
  local function pair(from, to, store)
    return { X = rows:partition_S(from), Y = (store or rows):partition_D(to) }
  end

  with_compiler("refuse other elements", function(dev)
    blames(dev, pair(x, y, columns), COPY, ELEMENTS)
    blames(dev, pair(x, y, columns), "axpby(1.f, X(x), 0.f, Y(y));", ELEMENTS)
    blames(dev, pair(x, shared("s", { 16, 16, 2 }), columns), "copy(X(x), Y()(_, _, _, 1));",
      ELEMENTS)
    blames(dev, pair(x, shared("s", { 32, 8 })), "copy(X(x), Y());", ELEMENTS)
    blames(dev, pair(x, y), "copy(X(x)(_, _, 0), Y(y)(_, 0, _));", ELEMENTS)
    local line = lt.tiled_copy { threads = { 64, 1 } } -- Equal 1-D indices, in unlike tiles.
    blames(dev, { S = line:partition_S(shared("s", { 64, 4 })),
      T = line:partition_D(shared("t", { 128, 2 })) }, "copy(S(), T());", ELEMENTS)
  end)

  with_compiler("refuse other blocks", function(dev)
    blames(dev, pair(x, tiles("y", { 16, 16 }, { column, row })), COPY, BLOCKS)
    for _, grid in ipairs { lt.row_major { 4, 4 }, { 1, 1 } } do
      blames(dev, pair(tiles("x", { 16, 16 }, { lt.block_coordinates(grid) }), y),
        "axpby(1.f, X(x), 0.f, Y(y));", BLOCKS)
    end
    local band = lt.block_coordinates { 4 }
    blames(dev, pair(tiles("x", { 16, 16 }, { band, lt.all }),
      tiles("y", { 16, 16 }, { lt.all, band })), COPY, BLOCKS)
  end)

  with_compiler("refuse other blocks at launch, with one text for every size", function(dev)
    local function move(side, swapped)
      local layout = lt.row_major { side, side }
      local corner = { lt.block_coordinates { side // 16, side // 16 } }
      return compile(dev, pair(tiles("x", { 16, 16 }, corner, layout),
        tiles("y", { 16, 16 }, swapped and { corner[2], corner[1] } or corner, layout)), COPY,
        { "X", "Y" })
    end
    assert.equal(move(16):source(), move(64):source())
    refuses(function() move(16, true) end, BLOCKS)
  end)

  with_compiler("pair anything with plain storage, or with what is marked permuted", function(dev)
    local tiling = pair(x, tiles("y", { 16, 16 }, { column, row }), columns)
    tiling.Values = tiling.X:fragment()
    accepts(dev, tiling, [[
      auto values = Values();
      copy(X(x), values); copy(values, Y(y)); copy(permuted(values), Y(y));
      copy(X(x), permuted(Y(y))); axpby(1.f, permuted(X(x))(_, _, 0), 1.f, Y(y)(_, 1, _));]])
  end)

  with_compiler("pair other tiles, stages and slices", function(dev)
    accepts(dev, {
      X = rows:partition_S(tiles("x", { 16, 16 }, { row, lt.all })), Y = rows:partition_D(y),
      Stages = rows:partition_D(shared("s", { 16, 16, 4 })),
      Wide = rows:partition_D(shared("w", { 16, 64 })),
      Part = rows:partition_D(shared("p", { 8, 16 })),
    }, [[
      copy(X(x)(_, _, _, 3), Y(y)); copy(X(x)(_, _, _, 1), Stages()(_, _, _, 2));
      copy(X(x), Stages()); copy(X(x), Wide()); copy(X(x)(_, 1, _, 0), Part());]])
  end)

  with_compiler("pair equal elements, however they were described", function(dev)
    local same = lt.tiled_copy { tile = { 16, 8 }, tv = "((8,8),2):((16,1),8)" }
    local nested = { lt.block_coordinates { { 2, 2 }, 4, 1 } }
    accepts(dev, pair(x, tiles("y", { 16, 16 }, { nested[1], nested[2] }), same), COPY)
    local uneven = lt.tiled_copy { tile = { 6, 4 }, tv = "(4,6):(1,4)" }
    accepts(dev, { S = uneven:partition_S(shared("s", { 6, 4, 2 })),
      T = uneven:partition_D(shared("t", { 6, 4 })) }, "copy(S()(_, _, _, 1), T());")
  end)

  with_compiler("broadcast a vector, and flatten a tile", function(dev)
    local across = lt.tiled_copy { tile = { 8 }, tv = "((8,8),1):((1,0),0)" }
    local function bias(pick)
      return { X = across:partition_S(tiles("x", { 16 }, { pick }, 64)), Y = rows:partition_D(y) }
    end
    local ADD = "axpby(1.f, X(x), 1.f, Y(y)(_, 1, _));"
    accepts(dev, bias(column), ADD)
    blames(dev, bias((lt.block_coordinates(lt.row_major { 2, 8 }))), ADD, BLOCKS)
    accepts(dev, pair(tiles("x", { 16, 16 }, { lt.layout({ 4, 4 }, { 0, 0 }), column },
      lt.row_major { 16, 64 }), y), COPY)
    accepts(dev, { S = columns:partition_S(shared("s", { 8, 16 })),
      T = lt.tiled_copy { threads = 64 }:partition_D(shared("t", 128)) },
      "copy(S(), T()); copy(T(), S());")
  end)

  on_gpu("transpose through permuted", function(dev)
    local tiling = pair(x, tiles("y", { 16, 16 }, { column, row }), columns)
    local from <close> = dev:tensor("f32", x.layout):randn(1)
    local to <close> = dev:tensor("f32", x.layout)
    compile(dev, tiling, [[for (int i = 0; i < 2; i++)
      copy(X(x)(_, _, i), permuted(Y(y)(_, i, _)));]]):launch({}, from, to)
    local expected <close> = lt.copy(dev:tensor("f32", lt.col_major { 64, 64 }), from)
    assert.is_true(to:bytes() == expected:bytes())
  end)
end)

describe("an MMA's fragments", function()
  local ATOM = "SM80_16x8x16_F32BF16BF16F32_TN"
  local mma = lt.tiled_mma { atom = ATOM, atoms = { 2, 2 }, tile = { 32, 32, 16 } }

  with_compiler("need retiling for a copy that has another order", function(dev)
    local load, s = mma:tiled_copy_A "SM75_U32x4_LDSM_N", lt.shared("s", "bf16", "(32,32):(32,1)")
    local deeper = lt.tiled_mma { atom = ATOM, atoms = { 2, 2 }, tile = { 32, 32, 32 } }
    local tall = lt.shared("t", "bf16", "(64,32):(32,1)")
    local deep, a = deeper:tiled_copy_A "SM75_U32x4_LDSM_N", deeper:partition_fragment_A(tall)
    local tiling = { Read = deep:partition_S(tall), A = a, Retiled = deep:retile_D(a),
      Other = load:partition_S(s), B = mma:partition_fragment_B(s) }
    accepts(dev, tiling, "auto a = A(); copy(Read(), Retiled(a));")
    blames(dev, tiling, "auto a = A(); copy(Read(), a);", ELEMENTS)
    blames(dev, tiling, "auto b = B(); copy(Other(), b);", ELEMENTS)
  end)

  with_compiler("pass from one product to the next", function(dev)
    local stacked = lt.tiled_mma { atom = ATOM, atoms = { 4, 1 } }
    accepts(dev, { C = stacked:partition_fragment_C { 64, 32 },
      A = stacked:partition_fragment_A { 64, 32 } }, "auto c = C(); auto a = A(); copy(c, a);")
  end)

  local function product(own, changes)
    local function operand(name, pick)
      return tiles(name, { 32, 32 }, changes[name] or { pick, lt.all }, lt.row_major { 128, 128 })
    end
    local d = tiles("d", { 32, 32 }, { row, column }, lt.row_major { 128, 128 })
    return {
      A = (changes.A or own):partition_A(operand("a", row)),
      B = (changes.B or own):partition_B(operand("b", column)),
      C = own:partition_fragment_C(d), D = own:partition_C(d),
    }
  end
  local GEMM = "auto c = C(); gemm(A(a)(_, _, _, 1), B(b)(_, _, _, 1), c); copy(c, D(d));"

  with_compiler("multiply only their MMA's operands", function(dev)
    local function other(atoms, tile)
      return lt.tiled_mma { atom = ATOM, atoms = atoms, tile = tile }
    end
    accepts(dev, product(mma, { A = other { 2, 2 } }), GEMM)
    blames(dev, product(mma, { A = other "(2,2):(2,1)" }), GEMM, "a holds different elements")
    blames(dev, product(mma, { B = other({ 2, 2 }, { 32, "(8,2,2):(1,16,8)" }) }), GEMM,
      "b holds different elements")
    local fma = lt.tiled_mma { atom = "UniversalFMA", type = "f32", atoms = { 16, 16 } }
    local SWAPPED = "auto c = C(); gemm(B(b)(_, _, 0, 0), A(a)(_, _, 0, 0), %s);"
    blames(dev, product(fma, {}), SWAPPED:format "c", "a holds different elements")
    accepts(dev, product(fma, {}), SWAPPED:format "permuted(c)")
    blames(dev, product(fma, { B = lt.tiled_mma { atom = "UniversalFMA", type = "f32",
      atoms = { 16, 16 }, tile = { 16, 16, "(2,2):(2,1)" } } }), GEMM, "different elements along K")
  end)

  with_compiler("multiply only the blocks that the accumulator's array needs", function(dev)
    blames(dev, product(mma, { a = { column, lt.all } }), GEMM, "different blocks along M")
    blames(dev, product(mma, { b = { row, lt.all } }), GEMM, "different blocks along N")
    blames(dev, product(mma, { a = { row, column }, b = { column, row } }),
      "auto c = C(); gemm(A(a), B(b), c);", "different blocks along K")
  end)
end)

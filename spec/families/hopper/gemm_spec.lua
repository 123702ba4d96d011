local hopper = require "spec.families.hopper.support"
local lt = require "lunatile"
local support = require "spec.support"

local on_hopper, sized = hopper.on_hopper(it, pending), support.sized
local guarded, assert_right = hopper.guarded, hopper.assert_right

describe("hopper_gemm", function()
  on_hopper("equals the generic kernel bit for bit over many waves of tiles", function(dev)
    -- Small integers sum exactly in any order, so every element can be compared.
    local function integers(rows, columns, seed)
      local rounded <close> = dev:tensor("i8", lt.row_major { rows, columns }):randn(seed)
      return lt.copy(dev:tensor("bf16", rounded:layout()), rounded)
    end
    local m, n, k = sized(4999, 299), sized(3336, 264), sized(456, 136)
    local a, b, c = integers(m, k, 1), integers(n, k, 2), integers(m, n, 3)
    local expected = lt.einsum("mk,nk->mn", a, b, { c = c, family = "generic_contraction" }):bytes()
    for _, config in ipairs {
      { tile = { 128, 256, 64 }, stages = 4, cluster = { 1, 1 } },
      { tile = { 128, 256, 64 }, stages = 4, cluster = { 2, 1 } },
      { tile = { 64, 64, 16 }, stages = 2, cluster = { 1, 1 } },
      { tile = { 64, 32, 32 }, cluster = { 2, 4 } },
    } do
      for _ = 1, sized(3, 1) do
        local out <close> = lt.einsum("mk,nk->mn", a, b, { c = c, config = config })
        assert(out:bytes() == expected, "tile " .. table.concat(config.tile, "x") .. " differs")
      end
    end
  end)

  on_hopper("and mma_gemm round ties to the even tf32", function(dev)
    local a = dev:tensor("f32", lt.row_major { 64, 32 })
    local b = dev:tensor("f32", a:layout()):fill(1)
    for row, value in ipairs { 1 + 2 ^ -11, 1 + 3 * 2 ^ -11, -1 - 2 ^ -11 } do
      a:set(row, 0, value)
    end
    for _, family in ipairs { "hopper_gemm", "mma_gemm" } do
      local out = lt.einsum("mk,nk->mn", a, b, { compute = "tf32", family = family })
      assert.same({ 1, 1 + 2 ^ -9, -1 }, { out:get(1, 0), out:get(2, 0), out:get(3, 0) }, family)
    end
  end)

  on_hopper("realigns every element of a result over many waves of tiles", function(dev)
    local rounded = dev:tensor("i8", lt.row_major { sized(4099, 387), 64 }):randn(1)
    local a = lt.copy(dev:tensor("bf16", rounded:layout()), rounded)
    local expected = lt.einsum("mk,nk->mn", a, a, { family = "generic_contraction" }):bytes()
    for _, config in ipairs {
      { tile = { 128, 256, 64 }, stages = 3 }, { tile = { 128, 256, 64 }, stages = 4 },
      { tile = { 256, 128, 64 }, swap = true }, { tile = { 64, 64, 64 } },
    } do
      config.repack = {}
      local out <close> = lt.einsum("mk,nk->mn", a, a, { config = config })
      assert(out:bytes() == expected, "tile " .. table.concat(config.tile, "x") .. " differs")
    end
  end)

  on_hopper("gives the same bits in every tile, swapped or not, while K is whole", function(dev)
    local a = dev:tensor("bf16", lt.row_major { 200, 1000 }):randn(1)
    local b = dev:tensor("bf16", lt.row_major { 264, 1000 }):randn(2)
    local function bits(tile, swap)
      return lt.einsum("mk,nk->mn", a, b,
        { type = "f32", config = { tile = tile, swap = swap, split = 1 } }):bytes()
    end
    local expected = bits({ 128, 256, 64 }, false)
    assert(bits({ 64, 16, 32 }, false) == expected)
    assert(bits({ 128, 16, 64 }, true) == expected)
  end)

  on_hopper("sees the previous launch's result when launches overlap", function(dev)
    local size, launches = sized(2048, 128), sized(200, 3)
    local ones = dev:tensor("bf16", lt.row_major { size, 64 }):fill(1)
    local sum = dev:tensor("f32", lt.row_major { size, size })
    local plan = lt.plan { "mk,nk->mn", ones, ones, out = sum, family = "hopper_gemm" }
    for _ = 1, launches do
      plan { ones, ones, out = sum, c = sum }
    end
    assert(sum:bytes() == string.pack("f", launches * 64):rep(size * size))
  end)

  local small = { tile = { 64, 64, 64 }, stages = 3, cluster = { 1, 1 } }
  local row, batch = lt.row_major, sized(70000, 70)
  for _, case in ipairs {
    { "one element", "mk,nk->mn", row { 1, 1 }, row { 1, 1 }, row { 1, 1 } },
    { "one row", "mk,nk->mn", row { 1, 512 }, row { 200, 512 }, row { 1, 200 } },
    { "an outer product", "m,n->mn", lt.layout(130), lt.layout(72), row { 130, 72 } },
    { "odd pitches", "mk,kn->mn", row { 129, 77 }, row { 77, 131 }, row { 129, 131 } },
    { "misaligned bases", "mk,nk->mn", row { 64, 64 }, row { 64, 64 }, row { 64, 64 }, shift = 1 },
    { "a batch of " .. batch, "lmk,lnk->lmn", row { batch, 2, 8 }, row { batch, 8, 8 },
      row { batch, 2, 8 } },
    { "modes that do not merge", "bqhd,bkhd->bhqk", row { 2, 40, 3, 16 }, row { 2, 24, 3, 16 },
      row { 2, 3, 40, 24 } },
    { "a permuted result", "aebf,dfce->abcd", row { 5, 6, 7, 8 }, row { 4, 8, 9, 6 },
      row { 5, 7, 9, 4 } },
    { "swizzled operands", "mk,nk->mn", lt.composition(lt.swizzle(3, 3, 3), row { 72, 64 }),
      row { 64, 64 }, lt.composition(lt.swizzle(2, 3, 3), row { 72, 64 }) },
  } do
    on_hopper("takes " .. case[1], function(dev)
      local a = guarded(dev, "bf16", case[3], case.shift):randn(1)
      local b = guarded(dev, "bf16", case[4], case.shift):randn(2)
      local out, buffer = guarded(dev, "bf16", case[5], case.shift)
      lt.einsum(case[2], a, b, { out = out, family = "hopper_gemm", config = small })
      assert_right { case[2], a, b, out = out }
      hopper.assert_guards_intact(out, buffer)
    end)
  end

  on_hopper("reads broadcast, overlapping and reversed operands", function(dev)
    local pool = dev:tensor("bf16", lt.layout(1 << 16)):randn(1)
    local b = pool:view(row { 3, 40, 64 })
    local strides = { { 0, 64, 1 }, { 64, 0, 1 }, { 8, 8, 1 }, { 64, -64, 1 }, { 0, 1, 0 } }
    for _, stride in ipairs(strides) do
      local a = pool:view(lt.layout({ 3, 100, 64 }, stride), 1 << 15)
      local out = lt.einsum("lmk,lnk->lmn", a, b, { family = "hopper_gemm", config = small })
      assert_right { "lmk,lnk->lmn", a, b, out = out }
    end
  end)

  on_hopper("adds a c of another type and layout", function(dev)
    local a = dev:tensor("bf16", row { 100, 64 }):randn(1)
    local bias = dev:tensor("f32", lt.layout(100)):randn(2):view(lt.layout({ 100, 100 }, { 0, 1 }))
    local out = lt.einsum("mk,nk->mn", a, a, { c = bias, family = "hopper_gemm", config = small })
    assert_right { "mk,nk->mn", a, a, out = out, c = bias, beta = 1 }
  end)
end)

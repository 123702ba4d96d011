---The simt_gemm family: products of any layouts in true f32, f64 and complex arithmetic.
local family = require "lunatile.families.portable.family"

local WORDS_1 = {
  { 128, 128, 64, warps = { 2, 2 }, stages = 3 },
  { 128, 128, 64, warps = { 4, 2 }, stages = 3 },
  { 128, 64, 64, warps = { 4, 1 }, stages = 3 },
  { 64, 64, 64, warps = { 2, 2 }, stages = 3 },
  { 16, 128, 64, warps = { 1, 4 }, stages = 4 },
  { 32, 32, 64, warps = { 2, 1 }, stages = 4 },
}

local WORDS_2 = {
  { 128, 64, 64, warps = { 4, 2 }, stages = 3 },
  { 64, 64, 64, warps = { 2, 2 }, stages = 3 },
  { 32, 32, 64, warps = { 2, 2 }, stages = 4 },
  { 16, 16, 64, warps = { 2, 1 }, stages = 4 },
}

local WORDS_4 = {
  { 64, 64, 128, warps = { 4, 2 }, stages = 3 },
  { 32, 32, 128, warps = { 2, 2 }, stages = 3 },
  { 16, 16, 128, warps = { 2, 2 }, stages = 4 },
}

return family("simt_gemm", require "lunatile.families.portable.fma",
  { f32 = WORDS_1, f64 = WORDS_2, c64 = WORDS_2, c128 = WORDS_4 })

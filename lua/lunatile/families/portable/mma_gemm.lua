---The mma_gemm family: products of any layouts on the tensor cores of sm_80 and later.
local family = require "lunatile.families.portable.family"

---Those of eight warps and 128 by 128 leave registers for operands that are hard to gather.
local NARROW = {
  { 128, 256, 128, warps = { 2, 4 }, stages = 3 },
  { 128, 256, 64, warps = { 2, 4 }, stages = 4 },
  { 128, 128, 64, warps = { 2, 2 }, stages = 3 },
  { 128, 128, 128, warps = { 2, 4 }, stages = 3 },
  { 128, 128, 64, warps = { 2, 4 }, stages = 4 },
  { 256, 64, 64, warps = { 4, 1 }, stages = 3 },
  { 128, 64, 64, warps = { 2, 2 }, stages = 4 },
  { 64, 128, 64, warps = { 2, 2 }, stages = 4 },
  { 64, 64, 128, warps = { 2, 2 }, stages = 3 },
  { 16, 64, 128, warps = { 1, 4 }, stages = 5 },
  { 64, 16, 128, warps = { 4, 1 }, stages = 5 },
  { 32, 32, 64, warps = { 2, 2 }, stages = 4 },
}

local DOUBLE = {
  { 128, 128, 128, warps = { 4, 2 }, stages = 3 },
  { 128, 64, 128, warps = { 2, 2 }, stages = 3 },
  { 64, 128, 128, warps = { 2, 2 }, stages = 3 },
  { 64, 64, 128, warps = { 2, 2 }, stages = 3 },
  { 16, 64, 128, warps = { 1, 4 }, stages = 5 },
  { 64, 16, 128, warps = { 4, 1 }, stages = 5 },
  { 32, 32, 128, warps = { 2, 2 }, stages = 4 },
}

return family("mma_gemm", require "lunatile.families.portable.tensor_cores",
  { f32 = NARROW, i32 = NARROW, f64 = DOUBLE })

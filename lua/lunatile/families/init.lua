---The built-in families. Where estimates tie, the earlier wins.
local termless = require "lunatile.families.common.termless"

local cpu = require "lunatile.families.reference"

return {
  cpu[1], cpu[2], cpu[3],
  termless.admit((require "lunatile.families.hopper")),
  termless.admit((require "lunatile.families.portable.mma_gemm")),
  termless.admit((require "lunatile.families.portable.simt_gemm")),
  (require "lunatile.families.copy"),
  (require "lunatile.families.generic.contraction"),
  (require "lunatile.families.generic.copy"),
  (require "lunatile.families.generic.fill"),
}

---The built-in families. Where estimates tie, the earlier wins.
local at_bounds = require("lunatile.families.common.matrices").deciding_at_bounds
local cpu = require "lunatile.families.reference"

return {
  cpu[1], cpu[2], cpu[3],
  at_bounds((require "lunatile.families.hopper")),
  at_bounds((require "lunatile.families.portable.mma_gemm")),
  at_bounds((require "lunatile.families.portable.simt_gemm")),
  (require "lunatile.families.copy"),
  at_bounds((require "lunatile.families.generic.contraction")),
  (require "lunatile.families.generic.copy"),
  (require "lunatile.families.generic.fill"),
}

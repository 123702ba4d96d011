---The built-in families. Where estimates tie, the earlier wins.
local cpu = require "lunatile.families.reference"
local elementwise = require "lunatile.families.generic.elementwise"

return {
  cpu[1], cpu[2], cpu[3],
  (require "lunatile.families.hopper"),
  (require "lunatile.families.portable.mma_gemm"),
  (require "lunatile.families.portable.simt_gemm"),
  (require "lunatile.families.copy"),
  (require "lunatile.families.generic.contraction"),
  elementwise.copy, elementwise.fill,
  table.unpack((require "lunatile.families.fusion")),
}

---The built-in families. Where estimates tie, the earlier wins. Those in `later` need the tracer,
---so they are loaded only when their operation is asked for.
local elementwise = require "lunatile.families.elementwise"
local lazy = require "lunatile.support.lazy"

require "lunatile.plan.fusion" -- It declares the operation, for a script's own families.

return {
  (require "lunatile.families.reference"),
  (require "lunatile.families.hopper"),
  (require "lunatile.families.portable.mma_gemm"),
  (require "lunatile.families.portable.simt_gemm"),
  elementwise[1], elementwise[2],
  (require "lunatile.families.copy"),
  (require "lunatile.families.generic.contraction"),
  elementwise[3], elementwise[4],
  later = { fusion = lazy "lunatile.families.fusion" },
}

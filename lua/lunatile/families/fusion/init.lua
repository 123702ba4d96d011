---The families of fused kernels. See docs/functions.md.
require "lunatile.plan.fusion"

return {
  (require "lunatile.families.fusion.tiles"),
  (require "lunatile.families.fusion.epilogue"),
  (require "lunatile.families.fusion.products"),
}

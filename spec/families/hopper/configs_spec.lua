describe("hopper_gemm's tiles, clusters, swaps and splits", function()
  require("spec.families.hopper.support").declare(it, pending, "tiles")
end)

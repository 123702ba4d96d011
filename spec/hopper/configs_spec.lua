describe("hopper_gemm's tiles, clusters, swaps and splits", function()
  require("spec.hopper.support").declare(it, pending, "tiles")
end)

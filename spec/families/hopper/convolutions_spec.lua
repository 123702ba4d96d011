describe("hopper_gemm's convolutions", function()
  require("spec.families.hopper.support").declare(it, pending, "convolutions")
end)

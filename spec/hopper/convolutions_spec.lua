describe("hopper_gemm's convolutions", function()
  require("spec.hopper.support").declare(it, pending, "convolutions")
end)

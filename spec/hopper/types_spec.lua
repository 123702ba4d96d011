describe("hopper_gemm's input types", function()
  require("spec.hopper.support").declare(it, pending, "types")
end)

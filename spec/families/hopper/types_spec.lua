describe("hopper_gemm's input types", function()
  require("spec.families.hopper.support").declare(it, pending, "types")
end)

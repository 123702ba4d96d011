describe("hopper_gemm's ways of writing a result", function()
  require("spec.families.hopper.support").declare(it, pending, "results")
end)

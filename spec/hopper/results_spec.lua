describe("hopper_gemm's ways of writing a result", function()
  require("spec.hopper.support").declare(it, pending, "results")
end)

describe("hopper_gemm's operands of many modes", function()
  require("spec.hopper.support").declare(it, pending, "modes")
end)

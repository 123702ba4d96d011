describe("hopper_gemm's operands of many modes", function()
  require("spec.families.hopper.support").declare(it, pending, "modes")
end)

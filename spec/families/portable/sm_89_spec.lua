describe("the portable kernel has no spill or stack frame: it", function()
  require("spec.families.portable.compiled")("sm_89", it, pending)
end)

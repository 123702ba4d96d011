describe("the portable kernel has no spill or stack frame: it", function()
  require("spec.families.portable.compiled")("sm_100", it, pending)
end)

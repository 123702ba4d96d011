local cases = require "spec.families.portable.cases"

describe("the portable kernel's epilogue", function()
  cases.declare(cases.epilogues, it, pending)
end)

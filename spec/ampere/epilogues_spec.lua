local cases = require "spec.ampere.cases"

describe("the portable kernel's epilogue", function()
  cases.declare(cases.epilogues, it, pending)
end)

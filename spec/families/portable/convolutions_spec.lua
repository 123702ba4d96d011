local cases = require "spec.families.portable.cases"

describe("the portable kernel over padding", function()
  cases.declare(cases.convolutions, it, pending)
end)

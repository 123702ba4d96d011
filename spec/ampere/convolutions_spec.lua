local cases = require "spec.ampere.cases"

describe("the portable kernel over padding", function()
  cases.declare(cases.convolutions, it, pending)
end)

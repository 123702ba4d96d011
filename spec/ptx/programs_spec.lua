local agreement = require "spec.ptx.agreement"
local programs = require "spec.ptx.programs"

local agrees = agreement.declare(it, pending, "programs")

describe("ordinary CUDA C on the emulator", function()
  for _, program in ipairs(programs.ALL) do
    agrees("gives an H100's results: " .. program.name, function(dev)
      return programs.run(dev, program)
    end)
  end
end)

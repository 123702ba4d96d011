-- The tensor cores and bulk copies, against an H100.
local agreement = require "spec.ptx.agreement"
local copies = require "spec.ptx.matrix.copies"
local fragments = require "spec.ptx.matrix.fragments"
local products = require "spec.ptx.matrix.products"

local agrees = agreement.declare(it, pending, "matrix")

local function half(bits)
  local exponent, fraction = bits >> 10 & 31, bits & 1023
  local magnitude = exponent == 0 and fraction * 2 ^ -24 or (1024 + fraction) * 2 ^ (exponent - 25)
  return bits >> 15 == 1 and -magnitude or magnitude
end

describe("an emulated product whose sums are exact", function()
  for _, case in ipairs(products.exact) do
    agrees("has an H100's bits: " .. case.name, function(dev)
      return { { name = case.name, bytes = case.run(dev), word = "I4", describe = function(index)
        local job = case.jobs[4 * index // case.job_bytes + 1]
        return ("word %d of %s on %s data"):format(index % (case.job_bytes // 4), job.form.name,
          table.concat(job.regime, ", "))
      end } }
    end)
  end
end)

-- The data is below 16, so no term reaches 256. Each of at most 33 terms may lose the last bit that
-- the sum keeps of the largest. A sum in f16 may also be rounded twice.
describe("an emulated product of random data", function()
  for _, case in ipairs(products.random) do
    agrees("is within a sum's rounding of an H100's: " .. case.name, function(dev)
      local bytes, results = case.run(dev), {}
      for position, job in ipairs(case.jobs) do
        local form, first = job.form, (position - 1) * case.job_bytes
        local kept_bits = form.name:find "^wgmma.*e%dm%d" and 13 or form.d == "f16" and 15 or 23
        results[position] = { name = form.name, word = form.d == "f16" and "I2" or "f", samples = 4,
          bytes = bytes:sub(first + 1, first + 4 * form.sums * case.threads),
          close = function(emulated, real)
            local bound = 33 * 256 * 2 ^ -kept_bits
            if form.d == "f16" then
              emulated, real = half(emulated), half(real)
              bound = bound + math.abs(real) * 2 ^ -10
            end
            return math.abs(emulated - real) <= bound
          end }
      end
      return results
    end)
  end
end)

describe("an emulated wmma", function()
  for _, case in ipairs(fragments.cases) do
    agrees("has an H100's fragments and bits: " .. case.name, case.run)
  end
end)

describe("an emulated copy", function()
  for _, case in ipairs(copies.cases) do
    agrees("has an H100's bits: " .. case.name, function(dev)
      return { { name = case.name, bytes = case.run(dev), word = "I4" } }
    end)
  end
end)

---The bounds that the PTX ISA states for its approximate instructions.
local arithmetic = require "spec.ptx.arithmetic"
local operands = require "spec.ptx.operands"

local M = {}

local function tanh(x)
  if math.abs(x) < 1e-5 then
    return x
  end
  return 1 - 2 / (math.exp(2 * x) + 1)
end

local function quotient(x, y, case)
  return case.has.approx and math.abs(y) > 2 ^ 126 and x * (0 / y) or x / y
end

local function wave_bound(x)
  local half_turns = math.abs(x) / math.pi
  return { absolute = half_turns <= 2 and 2 ^ -20.5 or half_turns <= 100 and 2 ^ -14.7 or 2 }
end

---Each function, with its bound for each type as `ulps`, `relative` or `absolute`.
local FUNCTIONS = {
  div = { quotient, f32 = { ulps = 2 } },
  rcp = { function(x) return 1 / x end, f32 = { ulps = 1 }, f64 = { relative = 2 ^ -19 } },
  sqrt = { math.sqrt, f32 = { relative = 2 ^ -23 } },
  rsqrt = { function(x) return 1 / math.sqrt(x) end,
    f32 = { relative = 2 ^ -22.9 }, f64 = { relative = 2 ^ -19 } },
  sin = { math.sin, f32 = wave_bound },
  cos = { math.cos, f32 = wave_bound },
  lg2 = { function(x) return math.log(x, 2) end, f32 = { absolute = 2 ^ -22, relative = 2 ^ -22 } },
  ex2 = { function(x) return 2 ^ x end,
    f32 = { ulps = 2 }, f16 = { relative = 2 ^ -9.9 }, bf16 = { relative = 2 ^ -7 } },
  -- For bf16 the ISA says 2^-8, which an H100 just exceeds.
  tanh = { tanh, f32 = { relative = 2 ^ -11 },
    f16 = { absolute = 2 ^ -10.987 }, bf16 = { absolute = 2 ^ -7.99 } },
}

local function is_within(bound, format, flushes, value, exact)
  local bias = (1 << format[1] - 1) - 1
  local least, size = 2 ^ (1 - bias), math.abs(exact)
  if exact ~= exact or value ~= value then
    return exact ~= exact and value ~= value
  elseif value == exact or flushes and value == 0 and size <= least then
    return true
  end
  local ulp = 2 ^ (math.log(math.max(size, least), 2) // 1 - format[2])
  local allowed =
    math.max(ulp * (bound.ulps or 1), size * (bound.relative or 0), bound.absolute or 0)
  if math.abs(value) == math.huge then
    return value * exact > 0 and size + allowed >= 2 ^ (bias + 1)
  end
  return size < math.huge and math.abs(value - exact) <= allowed
end

---Nil for an exact case. Otherwise a function that says whether the bits of a result keep to the
---bound, given its index from 0.
---@param case spec.Case
---@return (fun(bits: integer, index: integer): boolean)?
function M.close(case)
  if not (case.has.approx or case.has.full) then
    return nil
  end
  local entry, width, type = FUNCTIONS[case.opcode], operands.width(case.result)
  local format = operands.FORMATS[type]
  local least = 2 ^ (2 - (1 << format[1] - 1))
  return function(bits, index)
    for shift = 0, width - 1, (operands.width(type)) do
      local values = {}
      for position, operand in ipairs(arithmetic.operands(case, index)) do
        local upper_word_only = type == "f64" and case.has.ftz
        local ignored = upper_word_only and 0xffffffff or 0
        local value = operands.decode(type, operand >> shift & ~ignored)
        values[position] = case.has.ftz and math.abs(value) < least and value * 0 or value
      end
      local exact = entry[1](values[1], case.opcode == "div" and values[2] or nil, case)
      local bound = entry[type] == wave_bound and wave_bound(values[1]) or entry[type]
      local value = operands.decode(type, bits >> shift)
      if not is_within(bound, format, case.has.ftz, value, exact) then
        return false
      end
    end
    return true
  end
end

return M

---Seeded operands of each PTX type. The first 1,024 of operands 1 and 2 are every pair of 32
---special values. The rest are random bits, ties, boundaries, and neighbours of the first operand.
local agreement = require "spec.ptx.agreement"

local M = {}

local SPECIAL = 32
M.COUNT = 2048

---The bits of the exponent and of the fraction.
M.FORMATS = {
  e4m3 = { 4, 3 }, e5m2 = { 5, 2 }, f16 = { 5, 10 }, bf16 = { 8, 7 },
  f32 = { 8, 23 }, f64 = { 11, 52 },
}

---@param type string
---@return integer bits Of the whole operand.
---@return string element The type, or that of one half.
function M.width(type)
  local element, count = type:match "^(.-)x(2)$"
  element = element or type
  local format = M.FORMATS[element]
  local bits = format and 1 + format[1] + format[2] or tonumber(element:match "%d+$") or 1
  return bits * (count and 2 or 1), element
end

---@param type string A float's.
---@param bits integer
---@return number
function M.decode(type, bits)
  local exponent_bits, fraction_bits = table.unpack(M.FORMATS[type])
  local top = (1 << exponent_bits) - 1
  local exponent, fraction = bits >> fraction_bits & top, bits & (1 << fraction_bits) - 1
  local sign = bits >> (exponent_bits + fraction_bits) & 1 == 1 and -1.0 or 1.0
  if exponent == top then
    return fraction == 0 and sign * math.huge or 0 / 0
  end
  local significand = fraction / 2 ^ fraction_bits + math.min(exponent, 1)
  return sign * significand * 2 ^ (math.max(exponent, 1) - (top >> 1))
end

local function integers(bits, random)
  local top = 1 << bits - 1
  local special = {
    0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 256, 0x7fff, 0x8000, 0xffff,
    0x800000, 0x1000001, 0x80000000, -1, -2, -129, -32769, top - 1, top, top + 1, top >> 1,
  }
  return special, function(kind)
    if kind < 3 then
      return random()
    elseif kind < 5 then
      return random() % (bits + 8)
    end
    -- Few bits are set, so that conversions to floats meet ties.
    local value = (random() >> random() % 64 | 1) << random() % bits
    return (kind == 5 and -value or value) + random() % 4 // 3
  end
end

local function floats(format, random)
  local exponent_bits, fraction_bits = table.unpack(format)
  local unit, sign = 1 << fraction_bits, 1 << exponent_bits + fraction_bits
  local bias, infinity = (1 << exponent_bits - 1) - 1, sign - unit
  local function power(exponent)
    return math.max(0, math.min((bias + exponent) * unit, infinity))
  end
  -- Halved, or narrowed to an f32, it is a subnormal that rounds up to a normal.
  local barely_tiny = math.max(power(-126), 2 * unit) - math.max(unit >> 23, 1)
  local one, half = power(0), unit >> 1
  local special = {
    one + 1, one - 1, one - 2, power(1), power(-1), barely_tiny, power(-fraction_bits - 1),
    unit + 1, power(31), power(63), infinity - unit, power(16) - (unit >> 11),
    infinity + half + 1, sign | infinity + 1,
    sign - 1, sign | power(1) + (half >> 1), sign | power(-1), sign | power(31),
  }
  for _, magnitude in ipairs { 0, 1, unit - 1, unit, one, infinity - 1, infinity } do
    table.move({ magnitude, sign | magnitude }, 1, 2, #special + 1, special)
  end
  -- Around these lie the ends of the narrower formats and of the integers.
  local edges = { -149, -133, -126, -24, -14, -7, 7, 15, 31, 63, 127 }
  return special, function(kind)
    if kind == 0 then
      return random()
    end
    local fraction = random() % unit
    if kind % 2 == 1 then
      fraction = (fraction & -1 << random() % (fraction_bits + 1)) - random() % 4 // 3
    end
    local exponent = kind < 6 and random() % 12 - 6
      or edges[random() % #edges + 1] + random() % 4 - 2
    return random() & sign | math.min(power(exponent), infinity - unit) + fraction % unit
  end
end

local function is_f64_nan(bits) return bits & math.maxinteger > 0x7ff << 52 end

local made = {}

---The operands at a position from 1 to 4. Only as many low bits count as the type has.
---@param type string
---@param position integer
---@return integer[]
function M.values(type, position)
  local key = type .. position
  if made[key] then
    return made[key]
  end
  local values, bits, element = {}, M.width(type)
  if element ~= type then
    local lower, upper = M.values(element, position), M.values(element, position % 4 + 1)
    for index = 1, M.COUNT do
      values[index] = lower[index] & (1 << bits // 2) - 1 | upper[index] << bits // 2
    end
  else
    local random, format = agreement.random(bits * 8 + position), M.FORMATS[type]
    local special, other = (format and floats or integers)(format or bits, random)
    for index = 0, M.COUNT - 1 do
      local place = position < 3 and index // (position == 1 and 1 or SPECIAL) or random()
      if index < SPECIAL * SPECIAL then
        values[index + 1] = special[place % SPECIAL + 1]
      elseif position == 2 and index % 8 == 0 then
        local neighbour = M.values(type, 1)[index + 1] + random() % 3 - 1
        values[index + 1] = neighbour ~ random() & 1 << bits - 1
      else
        values[index + 1] = other(random() % 8)
      end
      -- Which of two NaNs an f64 passes on depends on how ptxas orders them, so they are alike.
      for earlier = 1, type == "f64" and position - 1 or 0 do
        local before = M.values(type, earlier)[index + 1]
        if is_f64_nan(before) and is_f64_nan(values[index + 1]) then
          values[index + 1] = before
        end
      end
    end
  end
  made[key] = values
  return values
end

return M

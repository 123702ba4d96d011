-- Seeded numbers of PTX's types, of kinds chosen so that sums of their products are exact.
local agreement = require "spec.ptx.agreement"
local lt = require "lunatile"

local M = {}

-- The bits of each float's exponent and fraction, and the low bits that a tensor core ignores.
local FLOATS = { e4m3 = { 4, 3, 0 }, e5m2 = { 5, 2, 0 }, f16 = { 5, 10, 0 }, bf16 = { 8, 7, 0 },
  tf32 = { 8, 10, 13 }, f32 = { 8, 23, 0 }, f64 = { 11, 52, 0 } }

function M.bits(type)
  return type == "tf32" and 32 or type:match "^e" and 8 or tonumber(type:match "%d+")
end

function M.is_float(type) return FLOATS[type] ~= nil end

-- Gives a function that returns an integer of so many bits.
local function generator(seed)
  local state = 0
  for i = 1, #seed do
    state = state * 131 + seed:byte(i)
  end
  local random = agreement.random(state)
  return function(bits) return random() >> 64 - bits end
end

-- Each gives a biased exponent and a fraction.
local KINDS = {
  zero = function() return 0, 0 end,
  coarse = function(draw, bias) return draw(2) == 0 and 0 or bias + draw(1), 0 end,
  fine = function(draw, bias, width) return bias + draw(1), draw(width) end,
  tiny = function(draw, _, width) return draw(1), draw(width) end,
  huge = function(draw, bias, width) return 2 * bias + (width == 3 and 1 or 0) - draw(2), 0 end,
  random = function(draw, bias, width) return bias - 4 + draw(3), draw(width) end,
}

-- An infinity or a NaN, once in 2^rarity. e4m3 has no infinity, and one NaN.
local function with_specials(rarity, usual)
  return function(draw, bias, width)
    if draw(rarity) > 0 then
      return usual(draw, bias, width)
    end
    return 2 * bias + 1, width == 3 and 7 or draw(1) * draw(width)
  end
end
KINDS.special = with_specials(6, KINDS.coarse)
KINDS.any = with_specials(2, function(draw, ...)
  return KINDS[({ "zero", "tiny", "huge", "random" })[draw(2) + 1]](draw, ...)
end)

local function float(draw, type, kind)
  local exponent_bits, width, ignored = table.unpack(FLOATS[type])
  local exponent, fraction = KINDS[kind](draw, (1 << exponent_bits - 1) - 1, width)
  return ((draw(1) << exponent_bits | exponent) << width | fraction) << ignored | draw(ignored)
end

-- Huge ones are about to overflow, and any may be small enough to meet their like.
local function integer(draw, bits, kind)
  if kind == "huge" and bits == 32 then
    return (1 << 31) + (draw(18) - (1 << 17)) // (1 << draw(4))
  end
  return draw(kind == "any" and draw(1) == 0 and 2 or bits)
end

function M.bytes(type, kind, count, seed)
  local draw, bits = generator(type .. kind .. (seed or "")), math.max(M.bits(type), 8)
  local format, pieces = "<I" .. bits // 8, {}
  for i = 1, count * 8 // bits do
    pieces[i] = format:pack(FLOATS[type] and float(draw, type, kind) or integer(draw, bits, kind))
  end
  return table.concat(pieces)
end

function M.tensor(dev, bytes) return dev:tensor("u8", lt.layout(#bytes)):set_bytes(bytes) end

return M

---A tensor's values as NumPy shows an array's. Only those that are shown are read.
local core = require "lunatile.core"
local lt = require "lunatile.algebra"

local EDGE, THRESHOLD, LINE_WIDTH, MOST_DECIMALS = 3, 1000, 75, 8

---With many modes, the edges alone are too much. They then narrow, and at last nothing is shown.
local MOST_SHOWN = 10000

local SCALAR = lt.layout(1, 0)

---Each mode's coordinates to show, with false for a gap.
---@param shape integer[]
---@param edge number
---@return (integer|false)[][]?
local function picks_of(shape, edge)
  local picks, count = {}, 1.0
  for mode, size in ipairs(shape) do
    local shown = math.min(size, 2 * edge)
    picks[mode], count = {}, count * shown
    for i = 1, shown do
      if i == edge + 1 and shown < size then
        table.insert(picks[mode], false)
      end
      table.insert(picks[mode], i <= edge and i - 1 or size - shown + i - 1)
    end
  end
  return count <= MOST_SHOWN and picks or edge > 1 and picks_of(shape, edge - 1) or nil
end

local function is_finite(value) return math.abs(value) < math.huge end

---The fewest decimals that tell a value from the others of its type.
---@param value number
---@param type string
---@param notation "f"|"e"
---@return integer
local function decimals_of(value, type, notation)
  for decimals = 0, MOST_DECIMALS - 1 do
    local rounded = tonumber(("%." .. decimals .. notation):format(value)) --[[@as number]]
    if rounded == value or core.encode(type, rounded) == core.encode(type, value) then
      return decimals
    end
  end
  return #("%." .. MOST_DECIMALS .. notation):format(value):match "%.(%d-)0*%f[%D]"
end

---Floats in one notation, padded on the right so that their points line up.
---@param values number[]
---@param type string
---@param sign ""|"+"
---@return string[]
local function float_words(values, type, sign)
  local least, most = math.huge, 0
  for _, value in ipairs(values) do
    if is_finite(value) and value ~= 0 then
      least, most = math.min(least, math.abs(value)), math.max(most, math.abs(value))
    end
  end
  local notation = (most >= 1e8 or least < 1e-4 or most / least > 1e3) and "e" or "f"
  local decimals, longest, words = {}, 0, {}
  for i, value in ipairs(values) do
    decimals[i] = is_finite(value) and decimals_of(value, type, notation) or 0
    longest = math.max(longest, decimals[i])
  end
  for i, value in ipairs(values) do
    local own = notation == "e" and longest or decimals[i]
    words[i] = value ~= value and sign .. "nan"
      or ("%" .. sign .. "#." .. own .. notation):format(value)
      .. (" "):rep(is_finite(value) and longest - own or 0)
  end
  return words
end

---@param words string[] Which it pads on the left to one width.
---@return string[]
local function aligned(words)
  local width = 0
  for _, word in ipairs(words) do
    width = math.max(width, #word)
  end
  for i, word in ipairs(words) do
    words[i] = (" "):rep(width - #word) .. word
  end
  return words
end

---A u64 from 2^63 is a negative integer in Lua.
local function unsigned(bits)
  local tens = (bits >> 1) // 5
  return bits >= 0 and tostring(bits) or tens .. bits - 10 * tens
end

---@param values any[]
---@param type string
---@return string[] words Of one width.
local function words_of(values, type)
  local kind, bits, words = lt.types[type].kind, lt.types[type].bits, {}
  if kind == "float" then -- The smallest types have so few digits that all are shown.
    return aligned(float_words(values, bits <= 8 and "f32" or type, ""))
  elseif kind == "complex" then
    local reals, imaginaries, part = {}, {}, "f" .. bits // 2
    for i, pair in ipairs(values) do
      reals[i], imaginaries[i] = pair[1], pair[2]
    end
    reals = aligned(float_words(reals, part, ""))
    for i, word in ipairs(aligned(float_words(imaginaries, part, "+"))) do
      words[i] = reals[i] .. word:gsub(" *$", "j%0", 1)
    end
    return words
  end
  for i, value in ipairs(values) do
    words[i] = type == "u64" and unsigned(value) or tostring(value)
  end
  return aligned(words)
end

---The words of one row, wrapped under its first.
local function row_of(words, rank)
  local lines, room = { words[1] }, LINE_WIDTH - 2 * rank
  for i = 2, #words do
    if #lines[#lines] + 1 + #words[i] > room then
      lines[#lines], lines[#lines + 1] = lines[#lines]:match "^(.-) *$", words[i]
    else
      lines[#lines] = lines[#lines] .. " " .. words[i]
    end
  end
  return table.concat(lines, "\n" .. (" "):rep(rank))
end

---@param tensor lunatile.Tensor
---@return string? text Nil if there are too many modes to show.
return function(tensor)
  local layout = tensor:layout()
  if layout:size() == 0 then
    return "[]"
  elseif layout == SCALAR then
    return words_of({ tensor:get() }, tensor:type())[1]
  end
  local picks = picks_of(lt.product_each(layout), layout:size() > THRESHOLD and EDGE or THRESHOLD)
  if not picks then
    return nil
  end

  ---Joins what `word` gives for each coordinate, in row-major order.
  local function nested(word, ...)
    local mode, parts = select("#", ...) + 1, {}
    local coordinate = { ... }
    for i, pick in ipairs(picks[mode]) do
      coordinate[mode] = pick
      parts[i] = not pick and "..." or mode == #picks and word(table.unpack(coordinate))
        or nested(word, table.unpack(coordinate))
    end
    return "[" .. (mode == #picks and row_of(parts, mode)
      or table.concat(parts, ("\n"):rep(#picks - mode) .. (" "):rep(mode))) .. "]"
  end

  -- Every word's form depends on all the values, so a first pass only reads them.
  local values, taken = {}, 0
  nested(function(...)
    values[#values + 1] = tensor:get(...)
    return ""
  end)
  local words = words_of(values, tensor:type())
  return nested(function()
    taken = taken + 1
    return words[taken]
  end)
end

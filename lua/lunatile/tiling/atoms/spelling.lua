---Reads an atom's name as C++ source or a compiler's message spells it.
local args = require "lunatile.support.args"
local elements = require "lunatile.tiling.atoms.elements"
local tables = require "lunatile.support.tables"

local M = {}

local MOST_CHARACTERS = 1024

---The enumerators that compilers print as casts of numbers.
local ENUMS = {
  Major = { [0] = "K", "MN" },
  Saturate = { [0] = "False", "True" },
  GMMAScaleIn = { [-1] = "Neg", [1] = "One" },
  UMMAScaleIn = { [0] = "One", "Neg" },
}
local WRAPPERS = { MMA_Atom = true, MMA_Traits = true, Copy_Atom = true, Copy_Traits = true }
local CONSTANTS = { C = true, Int = true, integral_constant = true }
local UNSIGNED_UNITS = { uint_bit_t = 1, uint_byte_t = 8 } -- The bits that their argument counts.

---Copies whose template argument is the type of the vector. Lunatile's cp.async always fills with
---zeros what it does not read.
local VECTOR_COPIES = { UniversalCopy = true, SM80_CP_ASYNC_CACHEALWAYS = true,
  SM80_CP_ASYNC_CACHEGLOBAL = true }

---`a::b<c<d,e>,f>` gives "b" and {"c<d,e>", "f"}. Text of any other form is all name.
---@param text string
---@return string name
---@return string[] arguments
local function split(text)
  local name, list = text:match "^([%w_:]+)(%b<>)$"
  local arguments = {}
  if list and list ~= "<>" then
    local guarded = list:sub(2, -2):gsub("%b<>", function(inner) return inner:gsub(",", "\0") end)
    for argument in (guarded .. ","):gmatch "([^,]*)," do
      arguments[#arguments + 1] = argument:gsub("\0", ",")
    end
  end
  name = name or text
  return name:match "^[%w_:]*::([%w_]+)$" or name, arguments
end

---@param text string
---@return string|integer argument A number, a type's name in PTX, an enumerator, or else the text.
local function read_argument(text)
  local enum, number = text:match "^%(([%w_:]+)%)(%-?%d+)[uU]?$"
  if enum then
    local values = ENUMS[enum:match "%w*$"] or ENUMS[enum:gsub(":", ""):match "[GU]MMA%w+$"]
    return values and values[tonumber(number)] or text
  end
  local name, arguments = split(text)
  if UNSIGNED_UNITS[name] and #arguments == 1 then
    return elements.named["u" .. UNSIGNED_UNITS[name] * (tonumber(arguments[1]) or 0)] or text
  elseif #arguments > 0 then
    return CONSTANTS[name] and read_argument(arguments[#arguments]) or text
  end
  return math.tointeger(tonumber(name:match "^_?(%d+)[uU]?$" or "")) or elements.named[name] or name
end

---@param text any
---@return string name Without namespaces or template arguments.
---@return (string|integer)[] arguments
function M.read(text)
  args.expect(type(text) == "string" and #text <= MOST_CHARACTERS, text, "atom: the name",
    ("text of at most %d characters"):format(MOST_CHARACTERS))
  local name, arguments = split((text:gsub("%s", ""):gsub(";$", ""):gsub("{}$", "")))
  while WRAPPERS[name] and #arguments > 0 do
    local outer = arguments
    if name == "Copy_Atom" and #outer == 2 then -- Its element type is the tiled copy's concern.
      outer[2] = nil
    end
    name, arguments = split(outer[1])
    table.move(outer, 2, #outer, #arguments + 1, arguments)
  end
  local values, copy = tables.map(arguments, read_argument), name:gsub("_ZFILL$", "")
  if VECTOR_COPIES[copy] then
    local bits = elements.bits[values[1]]
    args.expect(bits and bits % 8 == 0 and #values <= 2 and values[#values] == values[1], text,
      "atom: " .. name, "given the one type of its vector, as in <uint128_t>")
    return ("%s_%dB"):format(copy, bits // 8), {}
  end
  return name:gsub("^MMA_(%d+x)", "SM90_%1"):gsub("^Layout_([%w_]+)_Atom$", "GMMA_%1"), values
end

return M

---Indices: integer expressions over coordinates, threads and values that a kernel has at run time.
---
---An index is an integer, or a constant plus multiples of atoms. It knows its bounds and a divisor,
---and `//` and `%` take it apart digit by digit. So whether a guard is needed, how wide an access
---may be and which thread holds an element can all be read off it. Division rounds down.
local args = require "lunatile.support.args"
local extent = require "lunatile.algebra.extent"

local M = {}

---@alias lunatile.Index integer|lunatile.Sum

---@class lunatile.Sum: integer
---@field constant integer
---@field atoms lunatile.IndexAtom[] In the order of their keys.
---@field scales integer[] None is 0.
---@field low integer
---@field high integer
---@field package spread number The most that its terms, without their signs, add up to.
---@field package divided table<integer, lunatile.Index[]>? By divisor: the quotient and remainder.
---@field key string Equal for equal sums. It is made on first use.
---@field uses integer See M.uses. It is made on first use.

---What a sum does not take apart. Those with operands have them as their list.
---  coordinate  A place along `mode` of the tile that the index belongs to.
---  block       The block's place along `mode` of the grid.
---  step        The pass of the device loop `loop`.
---  size        The value of `extent` at launch.
---  element     The element of the integer tile `value` whose coordinates are the operands.
---  variable    What the generated code calls `name`.
---  digit       Its operand // `unit`, and then % `count` if there is one.
---  * // % min max xor   Of two operands. A divisor is positive.
---@class lunatile.IndexAtom
---@field kind string
---@field key string
---@field low integer
---@field high integer
---@field divisor integer?
---@field [integer] lunatile.Index
---@field [string] any

local metatable = { __name = "lunatile.Index" }
local gcd = extent.gcd

---@param x lunatile.Index
---@return integer
local function low(x) return type(x) == "table" and x.low or x --[[@as integer]] end

---@param x lunatile.Index
---@return integer
local function high(x) return type(x) == "table" and x.high or x --[[@as integer]] end

---@param x lunatile.Index
---@return string
local function key_of(x) return type(x) == "table" and x.key or tostring(x) end

M.low, M.high, M.key = low, high, key_of

---@param list lunatile.Index[]
---@return string
function M.keys(list)
  local keys = {}
  for i, x in ipairs(list) do
    keys[i] = key_of(x)
  end
  return table.concat(keys, ",")
end

---The length of some indices when written out. Each use of a part counts, so composing or iterating
---them can double it at each step. Past LONG, values are computed step by step instead.
---@param list lunatile.Index[]
---@return integer
function M.length(list)
  local length = 0
  for i = 1, #list do
    length = length + (type(list[i]) == "table" and #list[i].key or 0)
  end
  return length
end

M.LONG = 1000

---The largest integer that is known to divide it, which is 0 for 0.
---@param x lunatile.Index
---@return integer
function M.divisor(x)
  if type(x) ~= "table" then
    return math.abs(x)
  end
  local divisor = math.abs(x.constant)
  for i, atom in ipairs(x.atoms) do
    divisor = gcd(divisor, math.abs(x.scales[i]) * (atom.divisor or 1))
  end
  return divisor
end

---@param magnitude number
local function check_magnitude(magnitude)
  if magnitude >= 0x1p62 then
    args.fail "an index may pass 2^62"
  end
end

---@param constant integer
---@param atoms lunatile.IndexAtom[] At least one.
---@param scales integer[]
---@param least integer
---@param most integer
---@param spread number
---@return lunatile.Sum
local function new_sum(constant, atoms, scales, least, most, spread)
  check_magnitude(constant < 0 and spread - constant or spread + constant)
  return setmetatable({ constant = constant, atoms = atoms, scales = scales, low = least,
    high = most, spread = spread }, metatable)
end

---@param constant integer
---@param atoms lunatile.IndexAtom[]
---@param scales integer[]
---@return lunatile.Index
local function sum_of(constant, atoms, scales)
  if #atoms == 0 then
    return constant
  end
  local least, most, spread = constant, constant, 0.0
  for i = 1, #atoms do
    local scale, from, to = scales[i], atoms[i].low, atoms[i].high
    spread = spread + math.abs(scale + 0.0) * (to > -from and to or -from)
    if scale < 0 then
      from, to = to, from
    end
    least, most = least + scale * from, most + scale * to
  end
  return new_sum(constant, atoms, scales, least, most, spread)
end

local ONE = { 1 }

---@param atom lunatile.IndexAtom
---@return lunatile.Index
local function of_atom(atom)
  local from, to = atom.low, atom.high
  return from == to and from
    or new_sum(0, { atom }, ONE, from, to, (to > -from and to or -from) + 0.0)
end

M.of_atom = of_atom

---The atom that an index is, if it is no more than one.
---@param x lunatile.Index
---@return lunatile.IndexAtom?
function M.atom(x)
  return type(x) == "table" and x.constant == 0 and #x.atoms == 1 and x.scales[1] == 1
    and x.atoms[1] or nil
end

---The bits of M.uses for atoms of these kinds. Those of coordinates come from M.bit.
local USES = { block = 1, step = 2, size = 4, element = 8, variable = 16 }

M.BLOCK, M.STEP, M.SIZE, M.ELEMENT, M.COORDINATES = 1, 2, 4, 8, ~31

---@param mode integer From 0.
---@return integer
function M.bit(mode) return 32 << (mode < 57 and mode or 57) end

---What some indices depend on, at any depth, as a set of bits.
---@param list lunatile.Index[]
---@return integer
function M.uses(list)
  local uses = 0
  for i = 1, #list do
    local x = list[i]
    uses = type(x) == "table" and uses | x.uses or uses
  end
  return uses
end

function metatable.__index(x, field)
  if field == "uses" then
    local uses = 0
    for _, atom in ipairs(x.atoms) do
      uses = uses | (atom.kind == "coordinate" and M.bit(atom.mode) or USES[atom.kind] or 0)
        | (atom[1] and M.uses(atom) or 0)
    end
    x.uses = uses
    return uses
  elseif field == "key" then
    local parts = { "(", x.constant }
    for i, atom in ipairs(x.atoms) do
      parts[3 * i], parts[3 * i + 1], parts[3 * i + 2] = "+", x.scales[i], atom.key
    end
    x.key = table.concat(parts) .. ")"
    return x.key
  end
end

function metatable.__eq(a, b) return a.low == b.low and a.high == b.high and a.key == b.key end

---@param x lunatile.Sum
---@param unit integer
---@param count integer?
---@return lunatile.Index
local function digit(x, unit, count)
  local inner = M.atom(x)
  if inner and inner.kind == "digit" and (inner.count or 0) % (unit * (count or 1)) == 0 then
    return digit(inner[1] --[[@as lunatile.Sum]], inner.unit * unit,
      count or inner.count and inner.count // unit)
  end
  local least, most = x.low // unit, x.high // unit
  if count and least >= 0 and most < count then
    count = nil
  end
  if unit == 1 and not count then
    return x
  end
  local divisor = M.divisor(x)
  return of_atom {
    x, kind = "digit", key = ("[%s/%d%%%d]"):format(x.key, unit, count or 0), unit = unit,
    count = count, low = count and 0 or least, high = count and count - 1 or most,
    divisor = divisor % unit == 0 and gcd(divisor // unit, count or 0) or 1,
  }
end

---Joins neighbouring digits of one number, so that a sum has one form however it was made.
---@param sum lunatile.Index
---@return lunatile.Index
local function joined(sum)
  local atoms = type(sum) == "table" and sum.atoms or {}
  for i = 1, #atoms do
    local lower = atoms[i]
    local next_unit = lower.count and lower.unit * lower.count
    for j = 1, next_unit and #atoms or 0 do
      local upper = atoms[j]
      if upper.unit == next_unit and sum.scales[j] == sum.scales[i] * lower.count
        and upper[1] == lower[1] then
        local others, scales = {}, {}
        for k, atom in ipairs(atoms) do
          if k ~= i and k ~= j then
            others[#others + 1], scales[#scales + 1] = atom, sum.scales[k]
          end
        end
        return sum_of(sum.constant, others, scales) + sum.scales[i]
          * digit(lower[1] --[[@as lunatile.Sum]], lower.unit,
            upper.count and upper.count * lower.count)
      end
    end
  end
  return sum
end

function metatable.__add(a, b)
  if type(a) ~= "table" then
    a, b = b, a
  end
  if type(b) ~= "table" then
    return b == 0 and a
      or new_sum(a.constant + b, a.atoms, a.scales, a.low + b, a.high + b, a.spread)
  end
  local atoms, scales, i, j, count, is_merged = {}, {}, 1, 1, 0, false
  while a.atoms[i] or b.atoms[j] do
    local x, y = a.atoms[i], b.atoms[j]
    local atom, scale
    if x and y and x.key == y.key then
      atom, scale, i, j, is_merged = x, a.scales[i] + b.scales[j], i + 1, j + 1, true
    elseif x and (not y or x.key < y.key) then
      atom, scale, i = x, a.scales[i], i + 1
    else
      atom, scale, j = y, b.scales[j], j + 1
    end
    if scale ~= 0 then
      count = count + 1
      atoms[count], scales[count] = atom, scale
    end
  end
  local constant = a.constant + b.constant
  return joined(is_merged and sum_of(constant, atoms, scales)
    or new_sum(constant, atoms, scales, a.low + b.low, a.high + b.high, a.spread + b.spread))
end

---@param kind string
---@param a lunatile.Index
---@param b lunatile.Index
---@param least integer
---@param most integer
---@param divisor integer?
---@return lunatile.Index
local function opaque(kind, a, b, least, most, divisor)
  return of_atom { a, b, kind = kind, key = ("[%s %s %s]"):format(kind, key_of(a), key_of(b)),
    low = least, high = most, divisor = divisor }
end

---@param x lunatile.IndexAtom
---@param y lunatile.IndexAtom
---@return lunatile.Index
local function product_of(x, y)
  if y.key < x.key then
    x, y = y, x
  end
  check_magnitude(math.max(x.high, -x.low) * (math.max(y.high, -y.low) + 0.0))
  local a, b, c, d = x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high
  return opaque("*", of_atom(x), of_atom(y), math.min(a, b, c, d), math.max(a, b, c, d),
    (x.divisor or 1) * (y.divisor or 1))
end

function metatable.__mul(a, b)
  if type(a) ~= "table" then
    a, b = b, a
  end
  if b == 0 or b == 1 then
    return b == 1 and a or 0
  elseif type(b) ~= "table" then
    local scales, size = {}, math.abs(b + 0.0)
    check_magnitude(math.abs(a.constant) * size) -- Before it can wrap.
    for i = 1, #a.scales do
      scales[i] = a.scales[i] * b
    end
    return new_sum(a.constant * b, a.atoms, scales, b * (b > 0 and a.low or a.high),
      b * (b > 0 and a.high or a.low), a.spread * size)
  end
  local total = a * b.constant + (b - b.constant) * a.constant
  for i, x in ipairs(a.atoms) do
    for j, y in ipairs(b.atoms) do
      total = total + product_of(x, y) * a.scales[i] * b.scales[j]
    end
  end
  return total
end

function metatable.__unm(a) return a * -1 end

function metatable.__sub(a, b) return a + b * -1 end

---@param x lunatile.Sum
---@param by integer
---@param splits boolean Whether an atom that straddles `by` is cut into two digits.
---@return lunatile.Index quotient
---@return lunatile.Index rest x = by * quotient + rest.
local function separate(x, by, splits)
  local quotient, rest = x.constant // by, x.constant % by
  for i, atom in ipairs(x.atoms) do
    local scale, term = x.scales[i], of_atom(atom) --[[@as lunatile.Sum]]
    local part = by // gcd(math.abs(scale), by)
    if part == 1 then
      quotient = quotient + term * (scale // by)
    elseif splits and (atom.divisor or 1) % part == 0 then
      quotient = quotient + digit(term, part) * (scale * part // by)
    elseif splits and scale * part == by and atom.high >= part then
      quotient, rest = quotient + digit(term, part), rest + digit(term, 1, part) * scale
    else
      rest = rest + term * scale
    end
  end
  return quotient, rest
end

---@param x lunatile.Index
---@param by integer Positive.
---@return lunatile.Index quotient
---@return lunatile.Index remainder
local function divide(x, by)
  local least = low(x) // by
  if by == 1 then
    return x, 0
  elseif least == high(x) // by then
    return least, x - least * by
  end
  ---@cast x lunatile.Sum
  local quotient, rest = separate(x, by, true)
  if low(rest) // by ~= high(rest) // by then
    quotient, rest = separate(x, by, false)
  end
  least = low(rest) // by
  if least == high(rest) // by then
    return quotient + least, rest - least * by
  end
  ---@cast rest lunatile.Sum
  for _, scale in ipairs(rest.scales) do -- What is below a factor of `by` carries nothing into it.
    local factor = gcd(math.abs(scale), by)
    if factor > 1 then
      local upper, lower = separate(rest, factor, false)
      if low(lower) >= 0 and high(lower) < factor then
        local more, left = divide(upper, by // factor)
        return quotient + more, left * factor + lower
      end
    end
  end
  return quotient + digit(rest, by), digit(rest, 1, by)
end

---A thread's number is cut into the same digits again and again, so each index keeps its own.
---@param x lunatile.Sum
---@param by integer
---@return lunatile.Index[] parts The quotient and the remainder.
local function divided(x, by)
  local known = rawget(x, "divided") or {}
  x.divided, known[by] = known, known[by] or { divide(x, by) }
  return known[by]
end

function metatable.__idiv(a, b)
  if type(b) ~= "table" then
    return divided(a, b)[1]
  end
  local least = math.max(b.low, 1) -- A substitution may have loosened the divisor's bounds.
  return opaque("//", a, b, math.min(low(a) // least, low(a) // b.high),
    math.max(high(a) // least, high(a) // b.high))
end

function metatable.__mod(a, b)
  if type(b) ~= "table" then
    return divided(a, b)[2]
  end
  return low(a) >= 0 and high(a) < b.low and a
    or opaque("%", a, b, 0, b.high - 1, gcd(M.divisor(a), M.divisor(b)))
end

---@param a lunatile.Index
---@param b lunatile.Index
---@return lunatile.Index
function M.minimum(a, b)
  local gap = a - b
  return high(gap) <= 0 and a or low(gap) >= 0 and b or opaque("min", a, b,
    math.min(low(a), low(b)), math.min(high(a), high(b)), gcd(M.divisor(a), M.divisor(b)))
end

---@param a lunatile.Index
---@param b lunatile.Index
---@return lunatile.Index
function M.maximum(a, b)
  local gap = a - b
  return low(gap) >= 0 and a or high(gap) <= 0 and b or opaque("max", a, b,
    math.max(low(a), low(b)), math.max(high(a), high(b)), gcd(M.divisor(a), M.divisor(b)))
end

---@param a lunatile.Index Neither is negative.
---@param b lunatile.Index
---@return lunatile.Index
function M.xor(a, b)
  if a == 0 or b == 0 or type(a) ~= "table" and type(b) ~= "table" then
    return a == 0 and b or b == 0 and a or a ~ b
  end
  local most = 1
  while most < math.max(high(a), high(b)) do
    most = 2 * most + 1
  end
  return opaque("xor", a, b, 0, most)
end

local sizes_made = setmetatable({}, { __mode = "k" }) ---@type table<lunatile.Size, lunatile.Index>

---@param size lunatile.Size
---@return lunatile.Index
function M.size(size)
  if type(size) ~= "table" then
    return size
  elseif not sizes_made[size] or low(sizes_made[size]) ~= size.low then
    sizes_made[size] = of_atom { kind = "size", key = ("s{%s}"):format(size), extent = size,
      low = size.low, high = size.high, divisor = extent.divisor(size) }
  end
  return sizes_made[size]
end

---@param mode integer From 0.
---@param size lunatile.Size
---@return lunatile.Index
function M.coordinate(mode, size)
  local most = math.max(extent.high(size) - 1, 0)
  return of_atom { kind = "coordinate", key = "c" .. mode .. "<" .. most, mode = mode, low = 0,
    high = most }
end

---Each mode's own coordinate: the view of a tile that changes nothing.
---@param shape lunatile.Size[]
---@return lunatile.Index[]
function M.coordinates(shape)
  local list = {}
  for i, size in ipairs(shape) do
    list[i] = M.coordinate(i - 1, size)
  end
  return list
end

---@param mode integer From 0.
---@param size lunatile.Size The grid's.
---@return lunatile.Index
function M.block(mode, size)
  return of_atom { kind = "block", key = "b" .. mode, mode = mode, low = 0,
    high = math.max(extent.high(size) - 1, 0) }
end

---@param loop lunatile.Instruction With its `id` and `count`.
---@return lunatile.Index
function M.step(loop)
  return of_atom { kind = "step", key = "k" .. loop.id, loop = loop, low = 0,
    high = math.max(high(loop.count) - 1, 0) }
end

local variables_made = setmetatable({}, { __mode = "v" }) ---@type table<string, lunatile.Index>

---@param name string
---@param count integer It is from 0 to one less than this.
---@return lunatile.Index
function M.variable(name, count)
  local key = "x" .. name .. "<" .. count
  local x = variables_made[key]
    or of_atom { kind = "variable", key = key, name = name, low = 0, high = count - 1 }
  variables_made[key] = count > 1 and x or nil
  return x
end

---@param value lunatile.Instruction An integer tile, none of whose elements is out of the bounds.
---@param at lunatile.Index[]
---@param least integer
---@param most integer
---@return lunatile.Index
function M.element(value, at, least, most)
  return of_atom { kind = "element", key = ("v%d[%s]"):format(value.id, M.keys(at)), value = value,
    low = least, high = most, table.unpack(at) }
end

---@type table<string, fun(a: lunatile.Index, b: lunatile.Index): lunatile.Index>
local OPERATIONS = {
  ["*"] = function(a, b) return a * b end, ["//"] = function(a, b) return a // b end,
  ["%"] = function(a, b) return a % b end, min = M.minimum, max = M.maximum, xor = M.xor,
}

---The index with each atom replaced by what `replace` gives for it. Where that is nil, an atom
---stays, with its operands replaced likewise.
---@param x lunatile.Index
---@param replace fun(atom: lunatile.IndexAtom): lunatile.Index?
---@return lunatile.Index
function M.substitute(x, replace)
  if type(x) ~= "table" then
    return x
  end
  local terms, changed = {}, false
  for i, atom in ipairs(x.atoms) do
    local term = replace(atom)
    if not term and atom[1] then
      local operands, differs = {}, false
      for j, operand in ipairs(atom) do
        operands[j] = M.substitute(operand, replace)
        differs = differs or not rawequal(operands[j], operand)
      end
      if differs and atom.kind == "digit" then
        term = atom.count and operands[1] // atom.unit % atom.count or operands[1] // atom.unit
      elseif differs then
        term = atom.value and M.element(atom.value, operands, atom.low, atom.high)
          or OPERATIONS[atom.kind](operands[1], operands[2])
      end
    end
    terms[i], changed = term or false, changed or term ~= nil
  end
  if not changed then
    return x
  end
  local total = x.constant ---@type lunatile.Index
  for i, atom in ipairs(x.atoms) do
    total = total + (terms[i] or of_atom(atom)) * x.scales[i]
  end
  return total
end

---@param list lunatile.Index[]
---@param replace fun(atom: lunatile.IndexAtom): lunatile.Index?
---@return lunatile.Index[]
function M.substitute_all(list, replace)
  local results = {}
  for i, x in ipairs(list) do
    results[i] = M.substitute(x, replace)
  end
  return results
end

---The indices, with `at` in place of their coordinates. This composes two views.
---@param list lunatile.Index[]
---@param at lunatile.Index[]
---@return lunatile.Index[]
function M.at(list, at)
  return M.substitute_all(list,
    function(atom) return atom.kind == "coordinate" and at[atom.mode + 1] or nil end)
end

---The first atom, at any depth, that passes the test.
---@param x lunatile.Index
---@param test fun(atom: lunatile.IndexAtom): any
---@return lunatile.IndexAtom?
function M.find(x, test)
  if type(x) == "table" then
    for _, atom in ipairs(x.atoms) do
      local found = test(atom) and atom or atom[1] and M.find_in(atom, test)
      if found then
        return found
      end
    end
  end
end

---@param list lunatile.Index[]
---@param test fun(atom: lunatile.IndexAtom): any
---@return lunatile.IndexAtom?
function M.find_in(list, test)
  for _, x in ipairs(list) do
    local found = M.find(x, test)
    if found then
      return found
    end
  end
end

---Those of the bounds that may be negative, once each.
---@param bounds lunatile.Index[]
---@return lunatile.Index[]
function M.in_doubt(bounds)
  local kept, seen = {}, {}
  for _, bound in ipairs(bounds) do
    if low(bound) < 0 and not seen[key_of(bound)] then
      kept[#kept + 1], seen[key_of(bound)] = bound, true
    end
  end
  return kept
end

---A layout at a 1-D index, or at an index for each of its modes.
---@param layout any A layout of any kind, or a swizzle.
---@param at lunatile.Index|lunatile.Index[]
---@return lunatile.Index
function M.apply(layout, at)
  if args.class(layout) == "Swizzle" then
    local bits, base, shift = layout:parts()
    local count, source, target = 1 << bits, 1 << base + math.max(shift, 0),
      1 << base - math.min(shift, 0)
    return at % target + M.xor(at // target % count, at // source % count) * target
      + at // (target * count) * (target * count)
  end
  if layout:inner() ~= layout then
    local outer, shift, inner = layout:parts()
    return M.apply(outer, M.apply(inner, at) + M.size(shift))
  end
  local total = 0 ---@type lunatile.Index
  if type(at) == "table" and getmetatable(at) ~= metatable then
    for i, x in ipairs(at) do
      total = total + (x == 0 and 0 or M.apply(#at == 1 and layout or layout:mode(i - 1), x))
    end
    return total
  end
  local sizes, strides = layout:leaves()
  for i, size in ipairs(sizes) do
    local count = M.size(size == 0 and 1 or size)
    -- A quotient by extents has a loose bound, which the last leaf's size may have to tighten.
    local wraps = i < #sizes
      or i > 1 and high(at) * math.abs(extent.furthest(strides[i]) + 0.0) > 0x1p60
    total, at = total + (wraps and at % count or at) * M.size(strides[i]),
      i < #sizes and at // count or 0
  end
  return total
end

return M

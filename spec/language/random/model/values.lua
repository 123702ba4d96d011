---What the model computes from tiles: operations, reductions and products.
local core = require "lunatile.core"
local numbers = require "spec.language.random.model.numbers"
local operations = require "spec.language.random.model.operations"
local tiles = require "spec.language.random.model.tile"

local ABSENT, UNKNOWN, IDLE, MAYBE_IDLE = numbers.ABSENT, numbers.UNKNOWN, tiles.IDLE,
  tiles.MAYBE_IDLE

local M = {}

---A tile that is computed from others. Its cells know the `arrays` that it derives from.
local function derived(type, shape, cells, sources)
  cells.arrays = {}
  for _, source in ipairs(sources) do
    for array in pairs(math.type(source) and {} or source.cells.arrays or {}) do
      cells.arrays[array] = true
    end
  end
  return tiles.new(type, shape, cells)
end

---The elements of a tile or a number, converted and broadcast. Narrow floats are held in f32.
function M.elements(x, type, shape)
  x = math.type(x) and tiles.new(math.type(x) == "integer" and "i64" or "f64", {}, { x }) or x
  local elements, idle = tiles.read(shape and x:broadcast(shape) or x)
  local held = core.compute_type(x.element)
  if held ~= type then
    local convert = numbers.converter(held, type)
    for i, element in ipairs(elements) do
      elements[i] = convert(element)
    end
  end
  return elements, idle
end

---@param operands any[] Types, and numbers.
---@return string? type
function M.common_type(operands)
  local common
  for _, operand in ipairs(operands) do
    if not math.type(operand) then
      common = core.common_type(common or operand, operand)
      if not common then
        return nil
      end
    end
  end
  for _, operand in ipairs(operands) do
    common = math.type(operand) == "float" and numbers.is_whole(common) and "f32"
      or math.type(operand) and common == "bool" and "i32" or common
  end
  return common
end

local function common_type(operands, first)
  local types = {}
  for i = first, #operands do
    types[#types + 1] = math.type(operands[i]) and operands[i] or operands[i].element
  end
  return M.common_type(types)
end

function M.apply(name, ...)
  local operands, shape, lists, cells = { ... }, {}, {}, { idle = {} }
  for _, operand in ipairs(operands) do
    local own = math.type(operand) and {} or operand.sizes
    while #shape < #own do
      table.insert(shape, 1, 1)
    end
    for i, size in ipairs(own) do
      shape[#shape - #own + i] = math.max(shape[#shape - #own + i], size)
    end
  end
  local computed,
    seen = core.operation_type(name, common_type(operands, name == "where" and 2 or 1))
  for i, operand in ipairs(operands) do
    local idle
    lists[i], idle = M.elements(operand, name == "where" and i == 1 and "bool" or computed, shape)
    for place, state in pairs(idle) do
      cells.idle[place] = math.min(cells.idle[place] or state, state)
    end
  end
  local meaning, second, third = operations.of(name, computed), lists[2] or {}, lists[3] or {}
  for i, a in ipairs(lists[1]) do
    local b, c = second[i], third[i]
    cells[i] = (a == ABSENT or b == ABSENT or c == ABSENT) and ABSENT or meaning(a, b, c)
  end
  return derived(seen, shape, cells, operands)
end

function M.to(x, type)
  local cells, idle = M.elements(x, type)
  cells.idle = idle
  return derived(type, x.sizes, cells, { x })
end

function M.concat(parts, mode)
  local type, shape, cells, lists = common_type(parts, 1), parts[1]:shape(), { idle = {} }, {}
  shape[mode + 1] = 0
  for i, part in ipairs(parts) do
    shape[mode + 1] = shape[mode + 1] + part.sizes[mode + 1]
    lists[i] = { M.elements(part, core.compute_type(type)) }
  end
  local rows = tiles.size { table.unpack(shape, 1, mode) }
  for row = 0, rows - 1 do
    for _, list in ipairs(lists) do
      local length, first = #list[1] // rows, #cells + 1
      table.move(list[1], row * length + 1, (row + 1) * length, first, cells)
      table.move(list[2], row * length + 1, (row + 1) * length, first, cells.idle)
    end
  end
  return derived(type, shape, cells, parts)
end

---@return string computed
---@return string seen
function M.reduction_types(name, type)
  if numbers.is_whole(type) and not name:find "m[ai][xn]" then
    type = name == "mean" and "f32" or core.compute_type(type):find "^u" and "u64" or "i64"
  end
  return core.compute_type(type), name:find "^arg" and "i32" or type
end

---Combines some elements, each of which exists and takes part.
local function combine(name, type, terms, places)
  if name == "sum" or name == "mean" then
    local sum = numbers.sum(type)
    for _, term in ipairs(terms) do
      sum:add(term)
    end
    return name == "sum" and sum:total()
      or operations.of("divide", type)(sum:total(), numbers.converter("i32", type)(#terms))
  end
  local better = operations.of(name:find "max" and "maximum" or "minimum", type)
  local best, place = terms[1] or UNKNOWN, places[1]
  for i, term in ipairs(terms) do
    local old = best
    best = better(best, term)
    place = place and math.type(term) and (old == old and best ~= old and places[i] or place)
  end
  return not name:find "^arg" and best or place or UNKNOWN
end

---Each row along some modes, as the indices of its elements.
local function rows_of(x, modes)
  local kept, along, strides, stride = x:shape(), {}, {}, 1
  for mode = #kept, 1, -1 do
    strides[mode], along[mode], stride = stride, 1, stride * kept[mode]
  end
  for _, mode in ipairs(modes) do
    kept[mode + 1], along[mode + 1] = 1, kept[mode + 1]
  end
  return tiles.spread(kept, 1, strides), tiles.spread(along, 0, strides), kept
end

function M.reduce(name, x, modes, options)
  local computed, seen = M.reduction_types(name, x.element)
  modes = type(modes) == "number" and { modes % #x.sizes } or modes
    or tiles.spread({ #x.sizes }, 0, { 1 })
  local elements, idle = M.elements(x, computed)
  local firsts, steps, shape = rows_of(x, modes)
  local cells = { idle = {} }
  for row, first in ipairs(firsts) do
    local terms, places, exists, is_doubtful = {}, {}, false, false
    for place, step in ipairs(steps) do
      if elements[first + step] ~= ABSENT then
        exists, is_doubtful = true, is_doubtful or idle[first + step] == MAYBE_IDLE
        if not idle[first + step] then
          terms[#terms + 1], places[#terms + 1] = elements[first + step], place - 1
        end
      end
    end
    terms[#terms + 1] = is_doubtful and UNKNOWN or nil
    cells[row] = exists and combine(name, computed, terms, places) or ABSENT
    cells.idle[row] = not places[1] and (is_doubtful and MAYBE_IDLE or IDLE) or nil
  end
  for i = (options or {}).keep and 0 or #modes, 1, -1 do
    table.remove(shape, modes[i] + 1)
  end
  return derived(seen, shape, cells, { x })
end

function M.cumsum(x, mode)
  local computed, seen = M.reduction_types("sum", x.element)
  local cells, idle = M.elements(x, computed)
  local firsts, steps = rows_of(x, { mode })
  for _, first in ipairs(firsts) do
    local sum = numbers.sum(computed)
    for _, step in ipairs(steps) do
      local i = first + step
      if cells[i] ~= ABSENT then
        if idle[i] ~= IDLE then
          sum:add(idle[i] and UNKNOWN or cells[i])
        end
        cells[i] = sum:total()
      end
    end
  end
  cells.idle = idle
  return derived(seen, x.sizes, cells, { x })
end

---An operand's rows along the summed letters, for each place of the others. Most are `plain`: of
---finite reals, each within `doubt` of its number there, which is 0 for one that is absent.
local function factors(x, letters, others, summed, sizes, round)
  local elements, idle = tiles.read(x)
  local function offsets(wanted, first)
    local shape, steps = {}, {}
    for letter in wanted:gmatch "." do
      local mode = letters:find(letter)
      shape[#shape + 1], steps[#shape + 1] = sizes[letter],
        mode and tiles.size { table.unpack(x.sizes, mode + 1) } or 0
    end
    return tiles.spread(shape, first, steps)
  end
  local rows, by_first, steps = {}, {}, offsets(summed, 0)
  for i, first in ipairs(offsets(others, 1)) do
    local row = by_first[first] or { plain = {}, idle = {}, most = 0, grain = 1, doubt = 0 }
    for k, step in ipairs(by_first[first] and {} or steps) do
      row[k], row.idle[k] = round(elements[first + step]), idle[first + step]
      local low, high = numbers.ends(row[k] == ABSENT and 0 or row[k])
      if row.plain and low and low - low == 0 and not row.idle[k] then
        row.plain[k], row.most = low, math.max(row.most, -low, high)
        row.doubt = math.max(row.doubt, high - low)
        row.grain = low == high and numbers.grain(low, row.grain) or 0
      else
        row.plain = nil
      end
    end
    rows[i], by_first[first] = row, row
  end
  return rows
end

---Adds the terms of one element of a product.
---@return boolean exists
---@return integer? idle
local function add_terms(sum, a, b, times)
  local exists, joins = false, false
  for k = 1, #a do
    if a[k] ~= ABSENT and b[k] ~= ABSENT then
      if a.plain and b.plain then
        local total, x, y = 0, a.plain, b.plain
        for i = k, #x do
          total = total + x[i] * y[i]
        end
        local doubt = #a * (a.doubt * b.most + b.doubt * a.most)
        sum:add_many(total - doubt, total + doubt, #a * a.most * b.most, a.grain * b.grain, #a)
        return true
      end
      local idle = math.min(a.idle[k] or 3, b.idle[k] or 3)
      exists, joins = true, joins or idle > MAYBE_IDLE
      if idle == MAYBE_IDLE or a[k] == UNKNOWN or b[k] == UNKNOWN then
        sum:add(UNKNOWN)
      elseif idle ~= IDLE and type(a[k]) == "table" and a[k].re then
        local x, y = a[k], b[k]
        sum:add { re = times(x.re, y.re), im = times(x.re, y.im) }
        sum:add { re = times(times(-1.0, x.im), y.im), im = times(x.im, y.re) }
      elseif idle ~= IDLE then
        sum:add(times(a[k], b[k]))
      end
    end
  end
  return exists, (not joins or next(a.idle) or next(b.idle)) and MAYBE_IDLE or nil
end

---The bits that tensor cores keep of a sum, where that is fewer than its type has.
local SUMMED_DIGITS = { e4m3 = 13, e5m2 = 13, f16 = 22, bf16 = 22, f32 = 22 }

---Two operands of one type, and `c` if there is one, summed in `type`.
function M.product(text, a, b, type, c, compute)
  local left, right, output = text:match "^(%a*),(%a*)%->(%a*)$"
  local sizes, shape, summed = {}, {}, left:gsub("[ " .. output .. "]", "")
  for i, letters in ipairs { left, right } do
    for mode, letter in letters:gmatch "()(.)" do
      sizes[letter] = select(i, a, b).sizes[mode]
    end
  end
  for mode, letter in output:gmatch "()(.)" do
    shape[mode] = sizes[letter]
  end
  local held = core.compute_type(a.element)
  local narrow, widen = numbers.converter(held, a.element), numbers.converter(held, type)
  local has_matrices = left:find("[^ " .. right .. "]") and right:find("[^ " .. left .. "]")
  local function round(x)
    x = widen(has_matrices and narrow(x) or x)
    if compute == "tf32" and x ~= ABSENT
      and not (math.type(x) and numbers.rounding "f16"(x) == x) then
      local low, high = numbers.ends(x)
      return numbers.interval(low - math.abs(low) * 0x1p-9, high + math.abs(high) * 0x1p-9)
    end
    return x
  end
  local rows, columns = factors(a, left, output, summed, sizes, round),
    factors(b, right, output, summed, sizes, round)
  local times, cells, olds, idle = operations.of("multiply", numbers.PARTS[type] or type),
    { idle = {} }, {}, {}
  cells.is_product = true
  if c then
    olds, idle = M.elements(c, type, shape)
  end
  for i, row in ipairs(rows) do
    local sum = numbers.sum(type, SUMMED_DIGITS[a.element])
    local exists, state = add_terms(sum, row, columns[i], times)
    if c and olds[i] ~= ABSENT then
      sum:add(olds[i])
    end
    cells[i], cells.idle[i] = exists and olds[i] ~= ABSENT and sum:total() or ABSENT, state
      or idle[i]
  end
  return derived(type, shape, cells, { a, b, c })
end

return M

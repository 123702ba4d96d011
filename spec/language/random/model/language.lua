---A second `lt`, which runs a kernel's Lua function at once, a block at a time, on plain tables.
---It shares the type rules with Lunatile, but no tracer, pass or evaluator.
local core = require "lunatile.core"
local numbers = require "spec.language.random.model.numbers"
local operations = require "spec.language.random.model.operations"
local real = require "lunatile"
local tiles = require "spec.language.random.model.tile"
local values = require "spec.language.random.model.values"

local ABSENT, IDLE, MAYBE_IDLE, Tile = numbers.ABSENT, tiles.IDLE, tiles.MAYBE_IDLE, tiles.methods

local lt = setmetatable({ concat = values.concat }, { __index = real })

local M = { lt = lt }

---The block that is running, and how many there are.
local block, blocks = 0, 1

---Whether a statement has written to an argument.
local has_effect = false

---Whether an element has had data since the fill. The model cannot tell which updates bring any.
local SURELY, PERHAPS = 1, 2

local function scalar(value) return tiles.new("i32", {}, { value }) end

for name in pairs(core.operations) do
  lt[name] = function(...) return values.apply(name, ...) end
  Tile[name] = lt[name]
end
for event, name in pairs { add = "add", sub = "subtract", mul = "multiply", div = "divide",
  idiv = "floor_divide", mod = "remainder", pow = "pow", band = "bit_and", bor = "bit_or",
  bxor = "bit_xor", shl = "shift_left", shr = "shift_right", unm = "negative", bnot = "bit_not" } do
  tiles.metatable["__" .. event] = function(...)
    return values.apply(name, table.unpack({ ... }, 1, core.operations[name].arity))
  end
end
for name in ("sum mean max min argmax argmin"):gmatch "%S+" do
  Tile[name] = function(...) return values.reduce(name, ...) end
end
Tile.to, Tile.cumsum = values.to, values.cumsum

function lt.kernel(body) return body end

function lt.cuda(call) return call.cpu(call[2]) end

function lt.span(first, stop, step) return { first = first, stop = stop, step = step,
  is_span = true } end

function lt.block_coordinates(grid)
  local shape, places, rest = getmetatable(grid) and grid:leaves() or grid, {}, block
  blocks = tiles.size(shape)
  for mode, size in ipairs(shape) do
    places[mode], rest = scalar(rest % size), rest // size
  end
  return table.unpack(places)
end

function lt.steps(first, stop)
  if stop == nil or type(stop) == "table" and not getmetatable(stop) then
    first, stop = 0, first
  end
  local step, last = tiles.integer(first) - 1, tiles.integer(stop) - 1
  return function()
    step = step + 1
    return step <= last and scalar(step) or nil
  end
end

function lt.when(condition, action)
  if tiles.integer(condition) == 1 then
    action()
  end
end

---Visits each element that exists in the destination.
local function each_written(dst, src, visit)
  tiles.check_range(dst)
  has_effect = has_effect or not dst.cells.fed
  local elements, idle = values.elements(src, dst.element, dst.sizes)
  for i, element in ipairs(elements) do
    local place = dst.places and dst.places[i] or i
    if math.type(place) then
      visit(place, element, idle[i])
    end
  end
end

function lt.copy(dst, src)
  local cells, seen = dst.cells, {}
  local is_update = not math.type(src) and (src.cells.arrays or {})[cells]
  local is_product = not math.type(src) and src.cells.is_product
  each_written(dst, src, function(place, element, idle)
    seen[place] = not seen[place] or tiles.reject "an element is written twice"
    if element ~= ABSENT then -- An update keeps the old value if its other data is stale.
      cells[place] = idle and is_update and cells.fed and numbers.UNKNOWN or element
    elseif not cells.fed then
      tiles.reject "an absent value is stored"
    end
    if cells.fed and element ~= ABSENT then
      cells.idle[place] = idle and is_update and MAYBE_IDLE or idle
      cells.fed[place] = not idle and is_product and SURELY
        or is_update and cells.fed[place] or (is_update or not idle) and PERHAPS or nil
    elseif cells.fed and not (is_update and cells.fed[place]) then
      cells.idle[place], cells.fed[place] = IDLE, nil
    elseif cells.fed and not (is_product and cells.fed[place] == SURELY) then
      cells.idle[place], cells.fed[place] = MAYBE_IDLE, PERHAPS
    end
  end)
end

---@param combine fun(cells: table, place: integer, element: any, type: string): any
local function atomic(combine)
  return function(dst, src)
    local cells = dst.cells
    each_written(dst, src, function(place, element, idle)
      if element ~= ABSENT then -- An idle one is left out if it is stale.
        cells[place] = combine(cells, place, idle and numbers.UNKNOWN or element, dst.element)
      end
      if cells.fed then
        cells.idle[place], cells.fed[place] = (idle or element == ABSENT or cells.idle[place])
          and MAYBE_IDLE or nil, PERHAPS
      end
    end)
  end
end

lt.atomic_add = atomic(function(cells, place, element, type)
  cells.sums = cells.sums or {}
  if not cells.sums[place] then
    cells.sums[place] = numbers.sum(type)
    cells.sums[place]:add(cells[place])
  end
  cells.sums[place]:add(element)
  return cells.sums[place]:total()
end)

for kind, name in pairs { max = "maximum", min = "minimum" } do
  lt["atomic_" .. kind] = atomic(function(cells, place, element, type)
    return operations.of(name, type)(cells[place], element)
  end)
end

function lt.scatter(dst, mode, picks, src, options)
  local is_along = #dst.sizes > 1 and #picks.sizes == #dst.sizes
  local write = options and options.atomic and lt["atomic_" .. options.atomic] or lt.copy
  write((is_along and Tile.gather_along or Tile.gather)(dst, mode, picks, options), src)
end

function lt.registers(type, shape, options)
  shape = getmetatable(shape) and shape:inner():leaves() or shape
  local cells = values.elements(0, type, shape)
  local array = tiles.new(type, shape, cells)
  cells.idle, cells.fed, cells.arrays = {}, {}, { [cells] = true }
  lt.copy(array, options and options.fill or 0)
  cells.fed = {}
  return array
end

lt.shared = lt.registers

function lt.einsum(text, a, b, options)
  local type = options.type or options.out.element
  local result = values.product(text, a, b, type, not options.alpha and options.c or nil,
    options.compute)
  if options.alpha then
    result = options.c and result * options.alpha + options.c or result * options.alpha
  end
  result = options.bias and result + options.bias or result
  result = options.activation and lt[options.activation](result) or result
  return options.out and lt.copy(options.out, result) or options.out or result
end

function lt.matmul(a, b, options) return lt.einsum("mk,kn->mn", a, b, options) end

---@param tensor lunatile.Tensor
---@param cells any[] Those of its whole buffer.
local function argument(tensor, cells)
  local layout, shape, steps = tensor:layout(), {}, {}
  local inner = layout:inner()
  for mode = 1, inner:depth() > 0 and inner:rank() or 0 do
    local part = inner:mode(mode - 1)
    shape[mode], steps[mode] = part:size(), {}
    for i = 1, shape[mode] do
      steps[mode][i] = part(i - 1)
    end
  end
  local places, first, outer = tiles.spread(shape, 0, steps), tensor:offset() + 1,
    inner ~= layout and layout:parts()
  for i, offset in ipairs(places) do
    places[i] = first + (outer and outer(offset) or offset)
  end
  return tiles.new(tensor:type(), shape, cells, places)
end

---@param body function A kernel that was made with M.lt.
---@param given any[] Tensors and numbers.
---@param buffers table<integer, lunatile.Tensor> What each tensor is a view of.
---@return table<lunatile.Tensor, any[]> elements What each buffer should hold afterwards.
---@return boolean is_loose Whether devices may differ within that.
---@return boolean has_effect
function M.run(body, given, buffers)
  local arguments, memory = { table.unpack(given) }, {}
  for i, buffer in pairs(buffers) do
    if not memory[buffer] then
      memory[buffer] = buffer:to_table()
      for place, x in ipairs(buffer:type():find "^[cb][^f]" and memory[buffer] or {}) do
        memory[buffer][place] = x == true and 1 or x and { re = x[1], im = x[2] } or 0
      end
    end
    arguments[i] = argument(given[i], memory[buffer])
  end
  block, blocks, numbers.is_loose, has_effect = 0, 1, false, false
  while block < blocks do
    body(table.unpack(arguments))
    block = block + 1
  end
  return memory, numbers.is_loose, has_effect
end

return M

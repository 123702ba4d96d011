---Arithmetic, reductions, indices and views of traced tensors. Their types and their arguments are
---read as those of tiles are.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local elementwise = require "lunatile.kernel.trace.elementwise"
local extent = require "lunatile.algebra.extent"
local graph = require "lunatile.plan.fn.graph"
local indices = require "lunatile.kernel.trace.indices"
local memory = require "lunatile.kernel.trace.memory"
local reductions = require "lunatile.kernel.trace.reductions"
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"
local views = require "lunatile.plan.fn.views"

local types = core.types

local M = { read = graph.read }

---What follows a concat of no more parts than this is computed part by part, and so fuses with it.
local MOST_FOLLOWED_PARTS = 4

---A number among themselves stays one, up to this many operations.
local MOST_NUMBER_TERMS = 128

---@param value lunatile.Value
---@return lunatile.Value tensor A number becomes a scalar.
function M.tensor(value)
  return value.weak and graph.converted(value, elementwise.default_type(value)) or value
end

---@param value lunatile.Value
---@param mode integer Of a shape of `rank` modes that it broadcasts to.
---@param rank integer
---@param first lunatile.Size
---@param count lunatile.Size
---@return lunatile.Value
local function part_of(value, mode, rank, first, count)
  mode = mode - rank + #value.shape
  if (value.shape[mode] or 1) == 1 then
    return value
  end
  local parts, start = not value.at and value.array.parts, 0
  for _, part in ipairs(parts and parts.mode == mode and parts or {}) do
    if start == first and part.shape[mode] == count then
      return part
    end
    start = start + part.shape[mode]
  end
  local picks = views.stretched(value.shape, value.shape)
  picks[mode].size, picks.firsts = count, { [mode] = first }
  return graph.picked(value, picks)
end

---@param parts lunatile.Value[] Nothing else refers to them, and they have the one type.
---@param shape lunatile.Size[]
---@param mode integer
---@param order integer[]
---@return lunatile.Value
local function joined(parts, shape, mode, order)
  local result, first, is_wide = graph.new(parts[1].type, graph.compact(shape, order)), 0, false
  for _, part in ipairs(parts) do
    local picks = views.stretched(shape, shape)
    picks[mode].size, picks.firsts = part.shape[mode], { [mode] = first }
    graph.write(graph.picked(result, picks), part, "concat", part.array.storage.is_wide)
    first, is_wide = first + part.shape[mode], is_wide or part.array.storage.is_wide == true
  end
  result.array.latest, result.array.storage.is_wide = nil, is_wide
  result.array.parts = #parts <= MOST_FOLLOWED_PARTS and tables.merged(parts, { mode = mode })
    or nil
  return result
end

---A new tensor with an element for each of the operands'.
---@param fields table Of its statement.
---@param type string
---@param values lunatile.Value[]
---@param shape lunatile.Size[]
---@return lunatile.Value
local function mapped(fields, type, values, shape)
  local order = graph.order(values, shape)
  for _, value in ipairs(values) do
    local parts = not value.weak and not value.at and value.array.parts
    if parts and shapes.same(value.shape, shape) then
      local results, first = {}, 0
      for i, part in ipairs(parts) do
        local count = part.shape[parts.mode]
        results[i] = graph.define(tables.merged(fields), type, part.shape, tables.map(order,
          function(mode) return part.shape[mode] ~= 1 and mode end), tables.map(values,
          function(own) return part_of(own, parts.mode, #shape, first, count) end))
        first = first + count
      end
      return joined(results, shape, parts.mode, order)
    end
  end
  return graph.define(fields, type, shape, order, values)
end

---@param operation string
---@param ... any Its operands.
---@return lunatile.Value
function M.apply(operation, ...)
  local values, shape, term = {}, {}, { op = "map", operation = operation, count = 1 }
  for i = 1, core.operations[operation].arity do
    values[i] = graph.read((select(i, ...)), operation)
    shape = shapes.broadcast(shape, values[i].shape, operation)
    term[i], term.count = values[i].term, term.count + ((values[i].term or {}).count or 0)
  end
  local _, seen, is_weak = elementwise.types(operation, values)
  if is_weak and term.count > MOST_NUMBER_TERMS then
    args.fail("a number may be computed by at most %d operations: make it a tensor, with :to",
      MOST_NUMBER_TERMS)
  elseif is_weak then
    return graph.number(term, seen)
  elseif operation == "pow" and values[2].number == 2 and seen == values[1].type then
    operation, values[2] = "multiply", values[1]
  end
  return mapped({ op = "map", operation = operation }, seen, values, shape)
end

---@param value lunatile.Value
---@param type any
---@return lunatile.Value
function M.to(value, type)
  if args.class(type) == "Device" then
    graph.claim_device(type, "to: a function runs on one device, and the result")
    return value
  end
  check.element_type(type, "to: the type")
  if types[value.type].kind == "complex" then
    return graph.converted(value, type)
  end
  return mapped({ op = "to", type = type }, type, { value }, value.shape)
end

---@param list any
---@param given any The mode.
---@return lunatile.Value
function M.concat(list, given)
  args.expect(shapes.is_plain(list) and list[1] ~= nil, list, "concat: the first argument",
    "a list of tensors")
  local parts = tables.map(check.list(list, "concat: the first argument"),
    function(part) return graph.read(part, "concat") end)
  local type, shape, mode = elementwise.common_type(parts, "concat"), shapes.joined(parts, given)
  local order = graph.order(parts, shape)
  return joined(tables.map(parts, function(part)
    return graph.widened(part, type, part.shape, graph.order({ part }, part.shape))
  end), shape, mode, order)
end

---@param value lunatile.Value
---@param ... any
---@return lunatile.Value
local function reshaped(value, ...)
  return graph.view(value, views.others.reshape(value.layout, ...))
end

---@param value lunatile.Value
---@param name string
---@param operation string
---@param modes integer[] From 0.
---@return lunatile.Value reduced With those modes kept, and of one element.
---@return lunatile.Size count Of the elements that each result stands for.
local function reduced(value, name, operation, modes)
  local computed, seen = reductions.types(name, value.type)
  local shape, count, is_reduced = { table.unpack(value.shape) }, 1, {}
  for _, mode in ipairs(modes) do
    shape[mode + 1], count, is_reduced[mode + 1] = 1, count * shape[mode + 1], true
  end
  local order = graph.order({ value }, value.shape)
  local kept = tables.map(order, function(mode) return not is_reduced[mode] and mode end)
  if count == 0 and operation ~= "add" and shapes.size(shape) ~= 0 then
    args.fail("%s: the shape %s has no elements along the modes that are reduced", name,
      shapes.text(value.shape))
  elseif name:find "^arg" and extent.high(count) >= 1 << 31 then
    args.fail("%s: %s elements are too many, since a place is an i32", name, count)
  elseif count == 0 or count == 1 then
    local only = (count == 0 or name:find "^arg") and graph.read(0, name) or value
    return graph.widened(only, seen, shape, kept), count
  end
  local picks, sizes = graph.ordered(value, value.shape, kept), {}
  for _, mode in ipairs(order) do
    if is_reduced[mode] then
      picks[#picks + 1] = { size = value.shape[mode], mode = mode }
      sizes[#sizes + 1] = value.shape[mode]
    end
  end
  return graph.define({ graph.use(value, picks), op = "reduce", operation = operation,
    reduced = sizes, computed = operation == "add" and core.compute_type(seen) or computed,
    type = seen }, seen, shape, kept), count
end

for name, operation in pairs { sum = "add", mean = "add", max = "maximum", min = "minimum",
  argmax = "argmax", argmin = "argmin" } do
  M[name] = function(operand, given, options)
    local value = M.tensor(graph.read(operand, name))
    local shape, modes, keep, is_flat =
      value.shape, reductions.read(name, value.shape, given, options)
    local result, count = reduced(is_flat and reshaped(value, -1) or value, name, operation, modes)
    if name == "mean" then
      result = mapped({ op = "map", operation = "divide", is_mean = true }, result.type,
        { result, graph.read(count, name) }, result.shape)
    end
    local picks, is_reduced = {}, {}
    for _, mode in ipairs(modes) do
      is_reduced[mode + 1] = true
    end
    for mode, size in ipairs(shape) do
      picks[#picks + 1] = not (is_flat or is_reduced[mode]) and { size = size, mode = mode }
        or keep and { size = 1 } or nil
    end
    return graph.picked(result, picks)
  end
end

---@param operand any
---@param mode any With none, the elements are taken in row-major order.
---@return lunatile.Value
function M.cumsum(operand, mode)
  local value = M.tensor(graph.read(operand, "cumsum"))
  if mode == nil then
    value, mode = reshaped(value, shapes.size(value.shape)), 0
  end
  mode = shapes.mode(mode, #value.shape, "cumsum")
  local _, seen = reductions.types("cumsum", value.type)
  local order = graph.order({ value }, value.shape)
  for place, own in ipairs(order) do
    if own == mode then
      return graph.define({ op = "scan", mode = place, computed = core.compute_type(seen),
        type = seen }, seen, value.shape, order, { value })
    end
  end
  return graph.widened(value, seen, value.shape, order)
end

---@param a any
---@param b any
---@param options any
---@return lunatile.Value
function M.allclose(a, b, options)
  local words = tables.merged(M, { min = function(close)
    return shapes.size(close.shape) == 0 and M.to(graph.read(1, "allclose"), "bool") or M.min(close)
  end })
  return reductions.are_close(words, a, b, options) --[[@as lunatile.Value]]
end

---@param value lunatile.Value
---@param mode any
---@return lunatile.Value
function M.coordinates(value, mode)
  mode = shapes.mode(mode, #value.shape, "coordinates")
  local order, strides = graph.order({ value }, value.shape), { 0 }
  for place, own in ipairs(order) do
    strides[place] = own == mode and 1 or 0
  end
  local type = extent.high(value.shape[mode]) <= 1 << 31 and "i32" or "i64"
  return graph.define({ op = "coordinates", type = type,
    layout = views.layout(graph.space(value.shape, order), strides) }, type, value.shape, order)
end

---What a gather reads, or a scatter writes.
---@class lunatile.Indexed
---@field shape lunatile.Size[]
---@field order integer[]
---@field tensor lunatile.Picks Over the space, and then along the mode that is indexed.
---@field indices lunatile.Value Of that shape, or a number.
---@field size lunatile.Size Of that mode.

---@param value lunatile.Value
---@param mode any
---@param given any The indices.
---@param is_along boolean
---@param name string
---@return lunatile.Indexed
local function indexed(value, mode, given, is_along, name)
  local old = value.shape[1] and value.shape or { 1 }
  local chosen = graph.read(type(given) == "number" and math.tointeger(given) or given, name)
  mode = shapes.mode(mode, #old, name)
  indices.read(chosen, name .. ": the indices")
  local own, theirs = {}, {}
  if is_along then
    if #chosen.shape ~= #old then
      args.fail("%s: the indices must have as many modes as the tensor, but their shapes are "
        .. "%s and %s", name, shapes.text(chosen.shape), shapes.text(old))
    end
    local others = table.move({ 1 }, 1, 1, mode, { table.unpack(old) })
    local shape = shapes.broadcast(others, chosen.shape, name)
    own, theirs = views.stretched(others, shape), views.stretched(chosen.shape, shape)
    own[mode].mode = nil
  end
  for i, size in ipairs(is_along and {} or old) do
    for j, count in ipairs(i == mode and chosen.shape or { size }) do
      own[#own + 1] = { size = count, mode = i ~= mode and i or nil }
      theirs[#own] = { size = count, mode = i == mode and j or nil }
    end
  end
  local shape = tables.map(own, function(pick) return pick.size end)
  local order = graph.order({ graph.picked(value, old[mode] ~= 0 and own or theirs) }, shape)
  local tensor = order[1] and tables.map(order, function(i) return own[i] end) or { { size = 1 } }
  tensor[#tensor + 1] = { size = old[mode], mode = mode }
  return { shape = shape, order = order, tensor = tensor, size = old[mode],
    indices = chosen.weak and chosen or graph.picked(chosen, theirs) }
end

---@param index lunatile.Indexed
---@param name string
local function check_not_empty(index, name)
  if index.size == 0 and shapes.size(index.shape) ~= 0 then
    args.fail("%s: an index is out of range: there are none", name)
  end
end

for name, is_along in pairs { gather = false, gather_along = true } do
  local check_options = args.options(name, { "outside" })
  M[name] = function(value, mode, given, options)
    local index = indexed(M.tensor(value), mode, given, is_along, name)
    local outside = indices.edges(value, check_options(options).outside, name).outside
    if index.size == 0 and outside then
      return graph.converted(graph.read(outside, name), value.type, index.shape, index.order)
    end
    check_not_empty(index, name)
    return graph.define({ op = "gather", outside = outside,
      [2] = tables.merged(graph.use(M.tensor(value), index.tensor),
        { is_stored = outside ~= nil }) },
      value.type, index.shape, index.order, { index.indices })
  end
end

---@param dst any
---@param mode any
---@param picks any
---@param src any
---@param given any The options.
---@return lunatile.Value dst
function M.scatter(dst, mode, picks, src, given)
  local target, value = graph.read(dst, "scatter"), graph.read(src, "scatter")
  graph.check_writable(target, "scatter")
  picks = graph.read(type(picks) == "number" and math.tointeger(picks) or picks, "scatter")
  local options, is_along = memory.read_scatter(target, picks, value, given)
  if options.atomic then
    memory.check_atomic(target.type, options.atomic, "scatter")
  end
  -- A kernel knows where the indices end by reading them, so they are stored, and in full.
  if not picks.weak and (picks.array == target.array
      or not dynamic_layout.highest(picks.layout):is_injective()) then
    picks = graph.converted(picks, picks.type)
  end
  local index = indexed(target, mode, picks, is_along, "scatter")
  shapes.stored(index.shape, value.shape, "scatter")
  if #value.shape > #index.shape then
    value = reshaped(value, { table.unpack(value.shape, #value.shape - #index.shape + 1) })
  end
  value = graph.converted(value, target.type, index.shape, index.order)
  if not options.outside then
    check_not_empty(index, "scatter")
  end
  if shapes.size(index.shape) ~= 0 and index.size ~= 0 then
    local function use(own) return graph.use(own, graph.ordered(own, index.shape, index.order)) end
    local write = graph.add { use(value), tables.merged(use(index.indices), { is_stored = true }),
      op = "write", atomic = options.atomic, outside = options.outside,
      space = graph.space(index.shape, index.order) }
    graph.mutate(target)
    write.targets[1] = graph.use(target, index.tensor)
  end
  return target
end

---@param dst any
---@param src any
---@return lunatile.Value dst
function M.copy(dst, src)
  local target = graph.read(dst, "copy: the destination")
  src = type(src) == "boolean" and target.type == "bool" and (src and 1 or 0) or src
  local value = graph.read(src, "copy: the source")
  if not value.weak and not target.weak and #value.shape ~= #target.shape
    and value.layout:size() == target.layout:size()
    and (value.layout:depth() == 0 or target.layout:depth() == 0) then
    -- A layout that has only an index counts the other's elements with its first mode fastest.
    value = graph.view(value, views.others.composition(value.layout,
      core.algebra.col_major(target.shape[1] and target.shape or 1)))
  end
  graph.write(target, value, "copy")
  return target
end

---A view that overhangs is one of a padded copy.
---@param value lunatile.Value
---@param picks lunatile.Picks
---@return lunatile.Value
local function padded(value, picks)
  local overhang = views.overhang(value.shape, picks)
  for _, mode in ipairs(args.sorted_keys(overhang)) do
    local least, most = table.unpack(overhang[mode])
    local places = M.coordinates(graph.new("i32", core.algebra.layout { most - least + 1 }), 0)
    value = M.gather(value, mode - 1, M.apply("add", M.to(places, "i64"), least),
      { outside = picks.outside })
    picks.firsts[mode] = picks.firsts[mode] - least
  end
  return graph.picked(value, picks)
end

for name, picks_of in pairs(views.picks) do
  M[name] = function(operand, ...)
    local value = M.tensor(operand)
    value = graph.view(value, views.prepared(value.layout, name, ...), 0)
    return padded(value, picks_of(value.shape, ...))
  end
end

for name, view in pairs(views.others) do
  M[name] = function(operand, ...)
    local value = M.tensor(operand)
    return graph.view(value, view(value.layout, ...))
  end
end

---@param value lunatile.Value
---@param type any
---@return lunatile.Value
function M.recast(value, type)
  value = M.tensor(value)
  local storage, bits = value.array.storage, types[value.type].bits
  local start = extent.divisor(value.offset) * bits | 8 * storage.align
  local view = graph.view(value,
    views.recast(value.layout, value.type, (start & -start) // 8, type), 0)
  view.type, view.offset = type, value.offset * bits // types[type].bits
  return view
end

---@param value lunatile.Value
---@param layout any
---@param offset any
---@return lunatile.Value
function M.view(value, layout, offset)
  value = M.tensor(value)
  layout = dynamic_layout.is(layout) and layout or check.layout_or_text(layout, "a view's layout")
  offset = extent.is(offset) and offset or args.integer(args.default(offset, 0), "a view's offset")
  local storage, view = value.array.storage, graph.view(value, layout, offset)
  local least, most = dynamic_layout.highest(layout):range()
  local first, last = dynamic_layout.highest(storage.layout):range()
  local at, bits, own = extent.high(view.offset), types[view.type].bits, types[storage.type].bits
  local has_gaps = last - first >= dynamic_layout.highest(storage.layout):inner():filter():size()
  if least <= most and (has_gaps and storage.slot or (at + least) * bits < first * own
      or (at + most + 1) * bits > (last + 1) * own) then
    args.fail("view: in a traced function, the tensor %s may have no gaps, and %s from offset %s "
      .. "may not reach outside it", storage.layout, layout, view.offset)
  end
  return view
end

return M

---What a traced function does, as statements on storages, in the script's order.
---
---A traced tensor is a layout and an offset into a storage, as a real one is, so a view makes no
---statement. A statement that computes defines a new storage, which is compact over its `space`.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local operands = require "lunatile.tensor.operands"
local recorder = require "lunatile.kernel.trace.recorder"
local shape_of = require("lunatile.kernel.trace.memory").shape_of
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"
local tiles = require "lunatile.kernel.trace.tile"
local views = require "lunatile.plan.fn.views"

local algebra = core.algebra

local M = {}

local MOST_STATEMENTS = 100000

---Memory: an argument's, a captured tensor's, or that of something computed.
---@class lunatile.Memory
---@field type string
---@field layout lunatile.SizedLayout
---@field align integer
---@field slot string? Of an argument, a captured tensor or a result.
---@field definition lunatile.Statement? What fills it.
---@field is_mutated boolean? Something else writes it.
---@field is_wide boolean? Its elements may have more precision than its type.
---@field [string] any

---What a tensor and its views share. Writing the whole of a computed one only renames its storage.
---@class lunatile.Variable
---@field storage lunatile.Memory
---@field param boolean? It is the caller's.
---@field born integer How long the transcript was when it was made.
---@field writes integer
---@field latest {view: lunatile.Value, value: lunatile.Value}? The last write, to read back.
---@field parts {mode: integer, [integer]: lunatile.Value}? If it is still what lt.concat gave.

---A tensor, or with `weak` a number, which has a `term` in place of an array.
---@class lunatile.Value: lunatile.Tile
---@field array lunatile.Variable
---@field layout lunatile.SizedLayout
---@field offset lunatile.Size
---@field term lunatile.Term?

---A storage as a statement reads or writes it: from the statement's space to its elements.
---@class lunatile.Use
---@field storage lunatile.Memory
---@field type string
---@field layout lunatile.SizedLayout
---@field offset lunatile.Size
---@field term lunatile.Term? In place of the rest, for a number.
---@field is_stored boolean? It must be read from memory.
---@field name string? Of the slot that a call gives it to.

---Its list has its operands.
---@class lunatile.Statement
---@field op "map"|"to"|"coordinates"|"gather"|"reduce"|"scan"|"product"|"write"|"call"
---@field space lunatile.Size[] The sizes that it runs over, from the fastest in what it writes.
---@field storage lunatile.Memory? The one that it defines.
---@field targets lunatile.Use[] What else it writes.
---@field position integer
---@field file string
---@field line integer
---@field [integer] lunatile.Use
---@field [string] any

---@class lunatile.Dataflow: lunatile.Trace
---@field statements lunatile.Statement[]
---@field device lunatile.Device?
---@field captured table<lunatile.Tensor|integer, any> The tensors in order, and their values.
---@field called any[] What it called, whose captures count too.
---@field transcript string[] All that it said, as effects.lua compares it.
---@field has_written boolean? Whether it has written an argument or a captured tensor yet.
---@field known table<string, any> What was planned, by the text of its request.

---@return lunatile.Dataflow
function M.current() return recorder.trace --[[@as lunatile.Dataflow]] end

---@param value lunatile.Value
---@param layout lunatile.SizedLayout
---@param offset lunatile.Size From the value's own.
---@return lunatile.Value
function M.view(value, layout, offset)
  return tiles.new { type = value.type, shape = shape_of(layout), array = value.array,
    layout = layout, offset = value.offset + offset, at = {} } --[[@as lunatile.Value]]
end

---@param value lunatile.Value
---@param picks lunatile.Picks
---@return lunatile.Value
function M.picked(value, picks) return M.view(value, views.picked(value.layout, picks)) end

---The whole of a new storage.
---@param type string
---@param layout lunatile.SizedLayout
---@param align integer?
---@param slot string?
---@return lunatile.Value
function M.new(type, layout, align, slot)
  local storage = { type = type, layout = layout, align = align or 16, slot = slot }
  return tiles.new { type = type, shape = shapes.read(shape_of(layout), "a tensor's shape", 0),
    array = { storage = storage, param = slot ~= nil, born = #M.current().transcript, writes = 0 },
    layout = layout, offset = 0 } --[[@as lunatile.Value]]
end

---@param term lunatile.Term
---@param type string
---@return lunatile.Value
function M.number(term, type)
  local number = term.op == "constant" and not extent.is(term.value) and term.value or nil
  local value = tiles.new { type = type, shape = {}, weak = true, term = term, number = number }
  return value --[[@as lunatile.Value]]
end

---@param device lunatile.Device
---@param what string
function M.claim_device(device, what)
  local graph = M.current()
  graph.device = graph.device or device
  if device ~= graph.device
    and not (device:info().kind == "cpu" and graph.device:info().kind == "cpu") then
    args.fail("%s is on %s, but the other tensors are on %s; t:to(device) moves one", what, device,
      graph.device)
  end
end

---The value that an operand stands for. A real tensor is captured.
---@param given any
---@param what string
---@return lunatile.Value
function M.read(given, what)
  if tiles.is(given) then
    return given
  elseif args.class(given) == "Tensor" then
    local captured = M.current().captured
    if not captured[given] then
      local spec = operands.spec_of(given, what)
      M.claim_device(given:device(), what .. ": a tensor")
      captured[#captured + 1] = given
      captured[given] = M.new(spec:type(), spec:layout(), spec:align(), "captured " .. #captured)
    end
    return captured[given]
  end
  local is_complex = shapes.is_plain(given) and #given == 2
  if is_complex and (tiles.is(given[1]) or tiles.is(given[2])) then -- A launch gives its parts.
    local parts = tables.map(given, function(part) return M.read(part, what).term end)
    args.expect(parts[2], given, what .. ": an operand", "a tensor or a number")
    return M.number({ parts[1], op = "map", operation = "add", count = 2, { parts[2],
      { op = "constant", value = { 0, 1 } }, op = "map", operation = "multiply" } }, "c128")
  end
  args.expect(type(given) == "number" or type(given) == "boolean" or extent.is(given) or is_complex,
    given, what .. ": an operand", "a tensor or a number")
  local number = tiles.read(given, what)
  return M.number({ op = "constant", value = number.number or given }, number.type)
end

---How far apart the neighbours along each mode of a value are. It is 0 where that says nothing.
---@param value lunatile.Value
---@param shape lunatile.Size[] One that it broadcasts to.
---@return integer[]
local function spacing(value, shape)
  local gaps, skipped = {}, #shape - #value.shape
  local inner = value.layout and dynamic_layout.highest(value.layout):inner()
  for i = 1, #shape do
    gaps[i] = 0
    if i > skipped and value.shape[i - skipped] ~= 1 then
      local sizes, strides = inner:mode(i - skipped - 1):leaves()
      for leaf, stride in ipairs(strides) do
        if sizes[leaf] > 1 and stride ~= 0 and (gaps[i] == 0 or math.abs(stride) < gaps[i]) then
          gaps[i] = math.abs(stride)
        end
      end
    end
  end
  return gaps
end

---The order of strides that values agree on. The first to tell two modes apart decides, and where
---none does, the order is row-major.
---@param values lunatile.Value[]
---@param shape lunatile.Size[]
---@return integer[] modes From the fastest, without those of one element.
function M.order(values, shape)
  local order, gaps = {}, #shape > 1 and tables.map(values,
    function(value) return spacing(value, shape) end) or {}
  ---@param mode integer
  ---@param other integer
  ---@return boolean? is_faster Nil if no value says.
  local function compare(mode, other)
    for _, own in ipairs(gaps) do
      if own[mode] ~= 0 and own[other] ~= 0 and own[mode] ~= own[other] then
        return own[mode] < own[other]
      end
    end
  end
  for mode = #shape, 1, -1 do
    local place = #order + 1
    for i = #order, 1, -1 do
      local is_faster = compare(mode, order[i])
      if is_faster == false then
        break
      end
      place = is_faster and i or place
    end
    if shape[mode] ~= 1 then
      table.insert(order, place, mode)
    end
  end
  return order
end

---@param shape lunatile.Size[]
---@param order integer[]
---@return lunatile.SizedLayout
function M.compact(shape, order)
  local strides, unit = tables.map(shape, function() return 0 end), 1
  for _, mode in ipairs(order) do
    strides[mode], unit = unit, unit * extent.maximum(shape[mode], 1)
  end
  return views.layout(shape, strides)
end

---A value as it is now, with its own modes.
---@param value lunatile.Value
---@return lunatile.Use
function M.whole(value)
  return { storage = value.array.storage, type = value.type, layout = value.layout,
    offset = value.offset, is_stored = true }
end

---A value as it is now, with those modes in place of its own.
---@param value lunatile.Value
---@param picks lunatile.Picks
---@return lunatile.Use
function M.use(value, picks)
  if value.weak then
    return { term = value.term }
  end
  local latest = value.array.latest
  if latest and latest.view.layout == value.layout and latest.view.offset == value.offset
    and latest.view.type == value.type then
    value = latest.value
  end
  local layout, offset = views.picked(value.layout, picks)
  return { storage = value.array.storage, type = value.type, layout = layout,
    offset = value.offset + offset }
end

---The picks that take a value, once it is broadcast, with its modes in an order.
---@param value lunatile.Value
---@param shape lunatile.Size[]
---@param order integer[]
---@return lunatile.Picks
function M.ordered(value, shape, order)
  local picks = views.stretched(value.shape, shape)
  return order[1] and tables.map(order, function(mode) return picks[mode] end) or { { size = 1 } }
end

---@param statement table
---@return lunatile.Statement
function M.add(statement)
  local graph = M.current()
  if #graph.statements == MOST_STATEMENTS then
    args.fail("a function may have at most %d operations", MOST_STATEMENTS)
  end
  graph.statements[#graph.statements + 1] = statement
  statement.position, statement.file, statement.line = #graph.statements, graph.file, graph.line
  statement.targets = statement.targets or {}
  return statement
end

---@param shape lunatile.Size[]
---@param order integer[]
---@return lunatile.Size[]
function M.space(shape, order)
  return order[1] and tables.map(order, function(mode) return shape[mode] end) or { 1 }
end

---Whether a statement's result may not be rounded to its type. One that only moves elements is as
---its operands are.
---@param it lunatile.Statement
---@return boolean
local function is_wide(it)
  if it.op == "gather" or it.op == "to" and it.type ~= it.storage.type then
    local source = it[#it].storage
    return not source or source.is_wide or source.type ~= it.storage.type
  end
  return it.op == "map" or it.op == "reduce" or it.op == "scan"
end

---A new tensor, which a statement computes unless it is empty.
---@param statement table
---@param type string
---@param shape lunatile.Size[]
---@param order integer[]
---@param values lunatile.Value[]? The operands, if each only broadcasts to the shape.
---@return lunatile.Value
function M.define(statement, type, shape, order, values)
  local result = M.new(type, M.compact(shape, order))
  if shapes.size(shape) ~= 0 then
    for i, value in ipairs(values or {}) do
      statement[i] = M.use(value, M.ordered(value, shape, order))
    end
    statement.space, statement.storage = M.space(shape, order), result.array.storage
    statement.storage.definition, statement.storage.is_wide = M.add(statement), is_wide(statement)
  end
  return result
end

---A new tensor with the elements of a value, rounded to a type.
---@param value lunatile.Value
---@param type string
---@param shape lunatile.Size[]? What it is broadcast to.
---@param order integer[]?
---@return lunatile.Value
function M.converted(value, type, shape, order)
  tiles.check_conversion(value, type)
  shape = shape or value.shape
  return M.define({ op = "to", type = type }, type, shape, order or M.order({ value }, shape),
    { value })
end

---The same, as a type that holds it. A narrow float is still not rounded.
---@param value lunatile.Value
---@param type string
---@param shape lunatile.Size[]
---@param order integer[]
---@return lunatile.Value
function M.widened(value, type, shape, order)
  local held = core.types[type].kind == "float" and core.compute_type(type) or type
  return M.define({ op = "to", type = held }, type, shape, order, { value })
end

---Notes that a statement changes a value's memory.
---@param value lunatile.Value
function M.mutate(value)
  local array = value.array
  array.storage.is_mutated, array.storage.is_wide, array.latest, array.parts = true, nil, nil, nil
  array.writes, M.current().has_written = array.writes + 1, M.current().has_written or array.param
end

---@param dst lunatile.Value
---@param name string
function M.check_writable(dst, name)
  if dst.weak then
    args.fail("%s: the destination must be a tensor, not a number", name)
  elseif not dynamic_layout.highest(dst.layout):is_injective() then
    args.fail("%s: the destination has the layout %s, which reaches an element twice", name,
      dst.layout)
  end
end

---Whether a use takes each element of a compact storage once, in the order of memory.
---@param use lunatile.Use
---@return boolean
function M.is_identity(use)
  local size = use.storage.layout:size()
  return use.offset == 0 and use.type == use.storage.type and use.layout:size() == size
    and (size == 1 or use.layout:coalesce() == algebra.layout(size, 1))
end

---Broadcasts, converts and stores. All of the source is read before any of it is written.
---@param dst lunatile.Value
---@param src lunatile.Value
---@param name string
---@param stays_wide boolean? The source has that type, and only a narrow storage rounds it.
function M.write(dst, src, name, stays_wide)
  M.check_writable(dst, name)
  local shape = shapes.stored(dst.shape, src.shape, name)
  local order, array = M.order({ dst }, shape), dst.array
  local value = (stays_wide and M.widened or M.converted)(src, dst.type, shape, order)
  if shapes.size(shape) == 0 then
    return
  end
  array.latest = nil
  local target = M.use(dst, M.ordered(dst, shape, order))
  if not array.param and M.is_identity(target) then
    array.storage, array.parts, array.writes = value.array.storage, nil, array.writes + 1
    return
  end
  M.add { M.use(value, M.ordered(value, shape, order)), op = "write", targets = { target },
    space = M.space(shape, order) }
  M.mutate(dst)
  array.latest = #shape == #dst.shape and { view = dst, value = value } or nil
end

return M

---Turns some statements into one formula's terms, or says why they cannot be one.
---
---A frame is the list of sizes that the kernel runs over, and an access is a layout and an offset
---from there. To inline a statement is to compose its operands with the access that reads it, and
---that is right whatever the access. Only a reduction asks something of it: to stay put along the
---sizes that are reduced.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local graph = require "lunatile.plan.fn.graph"
local shapes = require "lunatile.kernel.trace.shapes"
local tables = require "lunatile.support.tables"
local through = require "lunatile.algebra.through"

local algebra = core.algebra

local M = {}

---Past these, a kernel compiles slowly and runs out of registers.
M.MOST_TERMS, M.MOST_OPERANDS = 256, 32

---@class lunatile.Access
---@field layout lunatile.SizedLayout
---@field offset lunatile.Size
---@field index lunatile.Term? Under a gather, the layout has one more mode, which this picks along.
---@field key string

---@class lunatile.Frame
---@field sizes lunatile.Size[]
---@field reduced table<integer, true> By position.
---@field strides lunatile.Size[] In the space of the statement that leads.

---A formula whose axes are still those of its frame.
---@class lunatile.Lowered: lunatile.Formula
---@field operands lunatile.FusedOperand[] Each has its `storage` and `offset` too.
---@field products lunatile.Term[] Each has the `places` of its result's modes, as accesses.
---@field count integer Of its terms.

---@class lunatile.Inliner
---@field frame lunatile.Frame
---@field members table<lunatile.Statement, true>
---@field leads boolean Whether the frame may still change.
---@field known table<any, any> Terms and operands, by what they are made from.
---@field checked table<lunatile.Term, true> The indices that a load has.
---@field maps table<lunatile.Statement, lunatile.Access> One by which each member was wholly read.
---@field firsts table<lunatile.Statement, lunatile.Access> The first by which any was read.
---@field lowered lunatile.Lowered
local Inliner = {}
Inliner.__index = Inliner

---@param format string
---@param ... any
local function refuse(format, ...) error({ why = format:format(...) }) end

---@param layout lunatile.SizedLayout
---@param offset lunatile.Size
---@param index lunatile.Term?
---@return lunatile.Access
local function access_of(layout, offset, index)
  return { layout = layout, offset = offset, index = index,
    key = ("%s+%s %p"):format(layout, offset, index) }
end

---@param use {layout: lunatile.SizedLayout, offset: lunatile.Size}
---@param access lunatile.Access
---@return lunatile.Access
local function composed(use, access)
  local layout, offset = through.any(use.layout, access.layout, access.offset)
  return layout == access.layout and offset + use.offset == access.offset and access
    or access_of(layout, offset + use.offset, access.index)
end

---@param sizes lunatile.Size[]
---@param has fun(position: integer): any
---@param unit lunatile.Size
---@return lunatile.Size[] strides They count those sizes, from the first, and are 0 for the rest.
---@return lunatile.Size stop
local function counting(sizes, has, unit)
  local strides = {}
  for i, size in ipairs(sizes) do
    strides[i], unit = has(i) and size ~= 1 and unit or 0, has(i) and unit * size or unit
  end
  return strides, unit
end

---An access with one more mode, which steps past all of a statement's space.
---@param access lunatile.Access
---@param statement lunatile.Statement
---@param use lunatile.Use It has that mode last.
---@param index lunatile.Term
---@return lunatile.Access
local function extended(access, statement, use, index)
  if access.index or not through.is_plain(access.layout) then
    refuse "no plain layout gives the view of a gather"
  end
  local size = use.layout:inner():mode(#statement.space):size()
  return access_of(access.layout:append(algebra.layout(size, shapes.size(statement.space))),
    access.offset, index)
end

---@param fields table
---@param statement lunatile.Statement
---@return lunatile.Term
function Inliner:term(fields, statement)
  self.lowered.count = self.lowered.count + 1
  if self.lowered.count > M.MOST_TERMS then
    refuse("a kernel has at most %d operations", M.MOST_TERMS)
  end
  fields.place = statement
  return fields
end

---@param use {storage: lunatile.Memory, type: string}
---@param access lunatile.Access Into its storage.
---@return lunatile.FusedOperand
function Inliner:operand(use, access)
  local operands, key =
    self.lowered.operands, ("%p %s %s"):format(use.storage, use.type, access.key)
  if not self.known[key] then
    if #operands == M.MOST_OPERANDS then
      refuse("a kernel has at most %d operands", M.MOST_OPERANDS)
    end
    operands[#operands + 1] = { storage = use.storage, type = use.type, layout = access.layout,
      offset = access.offset, last_load = 0, name = "", align = 1 } -- Its step sets the last two.
    self.known[key] = operands[#operands]
  end
  return self.known[key]
end

---@param use lunatile.Use
---@param access lunatile.Access Into its storage.
---@param reader lunatile.Statement
---@return lunatile.FusedOperand
function Inliner:source(use, access, reader)
  if self.members[use.storage.definition] then
    refuse "it must be in memory first"
  end
  local operand = self:operand(use, access)
  operand.last_load = math.max(operand.last_load, reader.position)
  return operand
end

---Whether an access takes each of `size` places once, but for repeats along all that is reduced.
---@param access lunatile.Access
---@param size lunatile.Size
---@return boolean
function Inliner:covers(access, size)
  if access.index or not through.is_plain(access.layout) then
    return false
  end
  local kept = dynamic_layout.modes(access.layout)
  local is_narrow = shapes.size(self.frame.sizes) ~= size
  for i = #kept, 1, -1 do
    if is_narrow and self.frame.reduced[i] then
      if dynamic_layout.highest(table.remove(kept, i)):filter():size() ~= 1 then
        return false
      end
    end
  end
  local rest = kept[1] and algebra.make_layout(table.unpack(kept)) or algebra.layout(1)
  return rest:size() == size and dynamic_layout.highest(rest):is_injective() == true
end

---@param use lunatile.Use
---@param access lunatile.Access Into the reader's space.
---@param reader lunatile.Statement
---@return lunatile.Term
function Inliner:read(use, access, reader)
  if use.term then
    return use.term
  end
  local storage, seen = use.storage, composed(use, access)
  local definition = storage.definition
  if definition and (self.members[definition] or not definition.is_stored)
    and not (use.is_stored or storage.is_mutated or use.type ~= storage.type) then
    return self:value(definition, seen)
  end
  local operand = self:source(use, seen, reader)
  self.known[operand] = self.known[operand]
    or self:term({ seen.index and seen.index[1], op = "load", operand = operand }, reader)
  self.checked[seen.index or operand] = true
  return self.known[operand]
end

---Starts again with a frame that has a size for each leaf of an access, and reduces some.
---@param layout lunatile.SizedLayout
---@param is_reduced fun(stride: lunatile.Size): boolean
---@param more lunatile.Size[] Further sizes, all reduced.
function Inliner:reframe(layout, is_reduced, more)
  if not self.leads or #self.frame.sizes > shapes.MOST_MODES then
    refuse "they do not run over the same elements"
  end
  local frame = { sizes = {}, reduced = {}, strides = {} }
  for i, mode in ipairs(dynamic_layout.modes(layout)) do
    local step, sizes, strides = self.frame.strides[i], mode:leaves()
    for leaf, size in ipairs(sizes) do
      local place = #frame.sizes + 1
      frame.sizes[place], frame.strides[place], step = size, step, step * size
      frame.reduced[place] = size ~= 1 and is_reduced(strides[leaf]) or nil
    end
  end
  for _, size in ipairs(more) do
    local place = #frame.sizes + 1
    frame.sizes[place], frame.strides[place], frame.reduced[place] = size, 0, true
  end
  if not next(frame.reduced) then
    refuse "only a part of it is read"
  end
  error { frame = frame }
end

local function is_zero(stride) return stride == 0 end

---What each statement's term is, given the access into its space.
---@type table<string, fun(into: lunatile.Inliner, it: table, access: lunatile.Access): table>
local TERMS = {}

function TERMS.map(into, it, access)
  local term = { op = it.op, operation = it.operation, type = it.type, is_mean = it.is_mean }
  for i, use in ipairs(it) do
    term[i] = into:read(use, access, it)
  end
  return term
end

TERMS.to = TERMS.map

function TERMS.coordinates(_, it, access)
  local places = composed({ layout = it.layout, offset = 0 }, access)
  if access.index or not through.is_plain(places.layout) then
    refuse "no plain layout gives this view of coordinates"
  end
  return { op = "coordinates", type = it.type, layout = places.layout, offset = places.offset }
end

---With no `outside`, a gather of what is computed is computed from gathers.
function TERMS.gather(into, it, access)
  local index = { into:read(it[1], access, it), op = "same" } -- Each gather has a check of its own.
  local wider = extended(access, it, it[2], index)
  if it.outside then
    return { index[1], op = "load", outside = it.outside,
      operand = into:source(it[2], composed(it[2], wider), it) }
  end
  local value = into:read(it[2], wider, it)
  if not into.checked[index] then
    refuse "nothing would check the indices"
  end
  return { value, op = "same" }
end

function TERMS.reduce(into, it, access)
  local frame, count, rank = into.frame, shapes.size(it.reduced), #into.frame.sizes
  if not through.is_plain(access.layout)
    or access.index and dynamic_layout.highest(access.layout:mode(rank)):filter():size() > 1 then
    refuse "no plain layout gives the view of the reduction"
  end
  access = access.index and access_of(access.layout:take(0, rank), access.offset) or access
  if not next(frame.reduced) then
    local is_repeated = dynamic_layout.highest(access.layout):filter():size()
      ~= extent.high(access.layout:size())
    into:reframe(access.layout, is_zero, is_repeated and {} or it.reduced)
  end
  local modes, whole = dynamic_layout.modes(access.layout), shapes.size(it.space)
  local strides, stop = counting(frame.sizes, function(i) return frame.reduced[i] end, whole)
  for i, mode in ipairs(modes) do
    local distinct = dynamic_layout.highest(mode):filter():size()
    if stop ~= whole * count
      or distinct ~= (frame.reduced[i] and 1 or extent.high(mode:size())) then
      refuse "its result is used along other modes than those that it reduces"
    end
    modes[i] = frame.reduced[i] and algebra.layout(frame.sizes[i], strides[i]) or mode
  end
  local inner = access_of(algebra.make_layout(table.unpack(modes)), access.offset)
  return { into:read(it[1], inner, it), op = "reduce", operation = it.operation,
    computed = it.computed, type = it.type }
end

---The access that gives the place along one mode of a statement's space.
---@param it lunatile.Statement
---@param mode integer
---@param access lunatile.Access
---@return lunatile.Access
local function places_along(it, mode, access)
  local strides = counting(it.space, function(i) return i == mode end, 1)
  local places = composed({ layout = algebra.layout(it.space, strides), offset = 0 }, access)
  if places.offset ~= 0 or access.index or not through.is_plain(places.layout) then
    refuse "only a part of it is read"
  end
  return places
end

function TERMS.scan(into, it, access)
  local frame, places = into.frame, places_along(it, it.mode, access).layout
  if not next(frame.reduced) then
    into:reframe(places, function(stride) return stride ~= 0 end, {})
  end
  local strides, count = counting(frame.sizes, function(i) return frame.reduced[i] end, 1)
  if count ~= it.space[it.mode]
    or places:coalesce() ~= algebra.layout(frame.sizes, strides):coalesce() then
    refuse "the running sum is not along the modes that are reduced"
  end
  return { into:read(it[1], access, it), op = "scan", computed = it.computed, type = it.type }
end

function TERMS.product(into, it, access)
  if shapes.size(into.frame.sizes) ~= shapes.size(it.space)
    or not into:covers(access, shapes.size(it.space)) then
    refuse "an epilogue takes each element of its product once"
  end
  local term = { op = "product", product = it.product, places = {}, inputs = {} }
  for place, mode in ipairs(it.order) do
    term.places[mode] = places_along(it, place, access)
  end
  for i, use in ipairs(it) do
    local whole = access_of(use.layout, use.offset)
    whole.key = "whole " .. whole.key
    term.inputs[i] = into:source(use, whole, it)
    term.inputs[i].is_whole = true
  end
  table.insert(into.lowered.products, term)
  return term
end

---@param statement lunatile.Statement
---@param access lunatile.Access Into its space.
---@return lunatile.Term
function Inliner:value(statement, access)
  local key = statement.position .. " " .. access.key
  if not self.known[key] then
    local fields = TERMS[statement.op](self, statement, access)
    self.known[key] = fields.op == "same" and fields[1] or self:term(fields, statement)
    self.firsts[statement] = self.firsts[statement] or access
    if self.members[statement] and not self.maps[statement]
      and self:covers(access, shapes.size(statement.space)) then
      self.maps[statement] = access
    end
  end
  return self.known[key]
end

---The access by which something was wholly computed that a statement takes element for element.
---@param statement lunatile.Statement
---@param seen table<lunatile.Statement, true>
---@return lunatile.Access?
function Inliner:shared(statement, seen)
  local size = shapes.size(statement.space)
  for _, use in ipairs(statement) do
    local source = use.storage and use.layout:size() == size and statement.op ~= "product"
      and use.storage.definition
    if source and not seen[source] and (self.members[source] or not source.is_stored)
      and graph.is_identity(use) then
      local first = self.firsts[source]
      seen[source] = true
      local found = first and self:covers(first, size) and first or self:shared(source, seen)
      if found then
        return found
      end
    end
  end
end

---An access that takes all of a member's space, for one that nothing here has read so.
---@param statement lunatile.Statement
---@param leader lunatile.Statement
---@return lunatile.Access
function Inliner:guess(statement, leader)
  local frame, size = self.frame, shapes.size(statement.space)
  if size == shapes.size(leader.space) then
    return self.maps[leader]
  end
  local strides, count = counting(frame.sizes, function(i) return not frame.reduced[i] end, 1)
  if count ~= size then -- Follow memory, by the first operand that has every element.
    local ranks = tables.map(frame.sizes, function() return 0 end)
    for _, operand in ipairs(self.lowered.operands) do
      local layout = dynamic_layout.highest(operand.layout):inner()
      if ranks[1] == 0 and layout:depth() == 1 and layout:rank() == #ranks
        and layout:is_injective() then
        ranks = tables.map(select(2, layout:leaves()), math.abs)
      end
    end
    count = 1
    for _, i in ipairs(tables.order(ranks)) do
      strides[i], count = count, count * frame.sizes[i]
    end
  end
  if count ~= size then
    refuse "they do not run over the same elements"
  end
  return access_of(algebra.layout(frame.sizes, strides), 0)
end

---Along each axis a scatter's target must move all the way, or stay put. All that is reduced may
---become one axis.
---@param layout lunatile.SizedLayout
function Inliner:check_scatter(layout)
  local modes, moves = dynamic_layout.modes(dynamic_layout.highest(layout)), {}
  for i in ipairs(self.frame.sizes) do
    local distinct = modes[i]:filter():size()
    moves[distinct > 1] = moves[distinct > 1] or self.frame.reduced[i]
    if distinct > 1 and distinct < modes[i]:size() or moves[true] and moves[false] then
      refuse "they see the target of a scatter by other modes"
    end
  end
end

---@param statement lunatile.Statement
---@param access lunatile.Access
---@return lunatile.Term
function Inliner:store(statement, access)
  local target, store = statement.targets[1], { op = "store" }
  if target then
    store[1] = self:read(statement[1], access, statement)
    if statement[2] then
      store[2], store.atomic, store.outside =
        self:read(statement[2], access, statement), statement.atomic, statement.outside
      access = extended(access, statement, target, store[2])
    end
    store.operand = self:operand(target, composed(target, access))
    if statement[2] then
      self:check_scatter(store.operand.layout)
    end
  else
    local storage = statement.storage --[[@as lunatile.Memory]]
    store[1] = self:value(statement, access)
    store.operand = self:operand({ storage = storage, type = storage.type }, access)
  end
  return self:term(store, statement)
end

---@param a lunatile.FusedOperand
---@param b lunatile.FusedOperand
---@return boolean
local function may_meet(a, b)
  return a.storage == b.storage and (a == b or a.type ~= b.type or dynamic_layout.is(a.layout)
    or dynamic_layout.is(b.layout) or extent.is(a.offset) or extent.is(b.offset)
    or core.overlap(a.layout, a.offset, b.layout, b.offset))
end

---A kernel loads before it stores, and its blocks run in no order. So what is written may be read
---only earlier in the script, and only by the place that writes it.
---@param lowered lunatile.Lowered
local function check_order(lowered)
  local stored = {}
  for _, store in ipairs(lowered.stores) do
    local own = store.operand --[[@as lunatile.FusedOperand]]
    for _, other in ipairs(lowered.operands) do
      if (other ~= own or stored[own] or own.last_load > (store[2] and 0 or store.place.position))
        and may_meet(own, other) then
        refuse "they write memory that is also used in another order"
      end
    end
    stored[own] = true
  end
end

---@param members lunatile.Statement[]
---@param leader lunatile.Statement
---@param is_needed fun(member: lunatile.Statement): any
---@param frame lunatile.Frame
---@return lunatile.Lowered
local function lower(members, leader, is_needed, frame)
  local lowered = { sizes = frame.sizes, reduced = frame.reduced, stores = {}, operands = {},
    products = {}, count = 0 }
  local self = setmetatable({ frame = frame, members = {}, leads = true, known = {}, maps = {},
    firsts = {}, checked = {}, lowered = lowered }, Inliner)
  for _, member in ipairs(members) do
    self.members[member] = true
  end
  self.maps[leader] = access_of(algebra.layout(frame.sizes, frame.strides), 0)
  local stores = { [leader] = is_needed(leader) and self:store(leader, self.maps[leader]) or nil }
  if not stores[leader] then
    self:value(leader, self.maps[leader])
  end
  self.leads = false
  for i = #members, 1, -1 do
    local member = members[i]
    stores[member] = stores[member]
      or is_needed(member) and self:store(member,
        self.maps[member] or self:shared(member, {}) or self:guess(member, leader))
  end
  lowered.stores = tables.map(members, function(member) return stores[member] end)
  check_order(lowered)
  return lowered
end

---@param members lunatile.Statement[] In order. Each is stored, unlike those that they inline.
---@param leader lunatile.Statement The member whose space the kernel runs over.
---@param is_needed fun(member: lunatile.Statement): any Whether anything else reads it.
---@return lunatile.Lowered?
---@return string? why
function M.run(members, leader, is_needed)
  local strides = counting(leader.space, function() return true end, 1)
  local ok, result = args.try(lower, members, leader, is_needed,
    { sizes = leader.space, reduced = {}, strides = strides })
  if not ok and type(result) == "table" and result.frame then
    ok, result = args.try(lower, members, leader, is_needed, result.frame)
  end
  if ok then
    return result
  end
  return nil, type(result) == "table" and result.why or result
end

return M

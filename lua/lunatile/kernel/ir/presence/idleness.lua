---Which elements of registers and shared tiles are idle: they have a value, but join no reduction.
---
---An array that may have such elements gets two hidden arrays of bool. `active` is false for them,
---and `fed` is true where something present has been written since the fill. Every write updates
---both, but a load reads `active` only if no list of bounds is known to equal it, and pruning
---removes a hidden array that no reduction or product needs.
---
---An array that is *staged* gets data by plain writes, so its idle elements are holes. It has a
---third hidden array, `fresh`, which is false where a hole still has data from an earlier write.
local bounds = require "lunatile.kernel.ir.bounds"
local builder = require "lunatile.kernel.ir.builder"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

---What is known of an array, over its coordinates, at one place in the program.
---@class lunatile.IdleState
---@field active lunatile.Bounds?
---@field fed lunatile.Bounds?
---@field is_blank boolean? Whether it has only its fill.
---@field updates lunatile.Bounds[]? If the body has only accumulated so far: where, each time.

---@class lunatile.Idleness
---@field facts lunatile.Facts
---@field exposed table<table, true>
---@field writes table<lunatile.Storage, lunatile.Instruction[]> To each of those, but for its fill.
---@field hidden table<lunatile.Storage, table<"active"|"fed"|"fresh", lunatile.Storage>>
---@field has_data table<lunatile.Storage, boolean> Whether it gets more than broadcasts.
---@field states table<lunatile.Storage, lunatile.IdleState>
local Idleness = {}
Idleness.__index = Idleness

local ALWAYS, NEVER = bounds.ALWAYS, bounds.NEVER

---The arrays to which something that derives from an absent element may be written.
---@param program lunatile.Program
---@param overhangs table<lunatile.Instruction, lunatile.Bounds>
---@return table<table, true>
local function exposed_arrays(program, overhangs)
  local exposed, is_settled, found = {}, false, false
  local function note(value) found = found or exposed[value] end
  local function visit(instruction)
    local array, is_load = instruction.array, instruction.op == "load"
    found = is_load and (exposed[array] or overhangs[instruction] ~= nil)
    if not found and next(exposed) then
      programs.each_use(instruction, note)
    end
    if found and instruction.type then
      exposed[instruction] = true
    elseif found and array and array.space ~= "global" and not exposed[array] then
      exposed[array], is_settled = true, false
    end
  end
  while not is_settled do
    is_settled = true
    programs.walk(program.body, visit)
  end
  return exposed
end

---@param facts lunatile.Facts
---@param overhangs table<lunatile.Instruction, lunatile.Bounds> Of the loads that have any.
---@return lunatile.Idleness
function M.new(facts, overhangs)
  local exposed, writes = exposed_arrays(facts.build.program, overhangs), {}
  programs.walk(next(exposed) and facts.build.program.body or {}, function(instruction)
    local array = instruction.array
    if exposed[array] and programs.writes(instruction) and not instruction.fills then
      writes[array] = writes[array] or {}
      table.insert(writes[array], instruction)
    end
  end)
  return setmetatable({ facts = facts, exposed = exposed, writes = writes, hidden = {},
    has_data = {}, states = {} }, Idleness)
end

---@param build lunatile.Builder
---@param flags lunatile.Storage
---@param place {shape: integer[], at: lunatile.Index[], bounds: lunatile.Bounds}
---@return lunatile.Instruction
local function load_flags(build, flags, place)
  return build:add { op = "load", type = "bool", shape = place.shape, array = flags, at = place.at,
    bounds = place.bounds, outside = 1 }
end

---@param load lunatile.Instruction
---@return lunatile.Bounds active As lunatile.Facts has these.
---@return lunatile.Bounds solid
---@return lunatile.Bounds fresh
function Idleness:read(load)
  local state, hidden, build = self.states[load.array], self.hidden[load.array], self.facts.build
  if not state then
    return ALWAYS, ALWAYS, ALWAYS
  end
  local active = state.active
  if not active or active[1] and load.outside and load.bounds[1] then
    active = builder.mask(load_flags(build, hidden.active, load))
  elseif not programs.is_identity(load.at, load.shape, load.array.shape) then
    active = bounds.at(active, load.at)
  end
  if not (hidden.fresh and active[1]) then
    return active, ALWAYS, ALWAYS
  end
  return active, active, builder.mask(build:map("bit_or", "bool", build:holds(load.shape, active),
    load_flags(build, hidden.fresh, load)))
end

---Notes that the whole of an array accumulates data that is present where the bounds hold.
---@param old lunatile.IdleState
---@param list lunatile.Bounds
---@return lunatile.IdleState
local function accumulated(old, list)
  local fed = (not list[1] or old.fed and not bounds.without(list, old.fed)[1]) and list
    or old.fed and not bounds.without(old.fed, list)[1] and old.fed or nil
  return { active = fed, fed = fed,
    updates = old.updates and { list, table.unpack(old.updates) } }
end

---@param array lunatile.Storage
---@param place table A store, or the like of one.
---@param kind "fill"|"replace"|"accumulate"
---@param list lunatile.Bounds Where what is written takes part.
function Idleness:write(array, place, kind, list)
  local build, hidden, old = self.facts.build, self.hidden[array], self.states[array]
  local active = build:holds(place.shape, list)
  if kind == "accumulate" then
    active = build:map("bit_or", "bool", active, load_flags(build, hidden.fed, place))
  end
  local fed = kind == "fill" and build:holds(place.shape, NEVER) or active
  build:add { active, place[2], op = "store", array = hidden.active, shape = place.shape,
    at = place.at, bounds = place.bounds }
  build:add { fed, place[2], op = "store", array = hidden.fed, shape = place.shape, at = place.at,
    bounds = place.bounds }

  if place[2] or place.bounds[1]
    or not programs.is_identity(place.at, place.shape, array.shape) then
    self.states[array] = { active = old.active and not (old.active[1] or list[1]) and list or nil }
  else
    self.states[array] = kind == "accumulate" and accumulated(old, list)
      or { active = list, fed = kind == "fill" and NEVER or list,
        is_blank = kind == "fill" and not list[1] }
  end
end

---Follows a stored value back through elementwise operations and views.
---@param facts lunatile.Facts
---@param store lunatile.Instruction
---@return boolean updates Whether it derives from the very elements that it replaces.
---@return integer? spread The coordinates along which its other data varies, if there is any.
---@return {value: lunatile.Instruction, at: lunatile.Index[]|false, is_data: boolean}[] others
local function sources_of(facts, store)
  local updates, spread, others, seen = false, nil, {}, {}
  local waiting = { { store[1], false, "" } } -- With the place in each, and that place's key.
  while waiting[1] do
    local value, at, key = table.unpack(table.remove(waiting))
    local op, places = value.op, value.at and (at and index.at(value.at, at) or value.at) or at
    if op == "view" and not facts.build.renamed[value] then
      table.insert(waiting, { value[1], places, index.keys(places) })
    elseif op == "cuda" or op == "map" and not value.selects and not value.continues then
      for _, operand in ipairs(value) do
        local name = operand.id .. " " .. key
        waiting[#waiting + 1], seen[name] = not seen[name] and { operand, at, key } or nil, true
      end
    elseif value.array == store.array and index.keys(places) == index.keys(store.at) then
      updates = true
    elseif op ~= "constant" and op ~= "number" and op ~= "index" and op ~= "holds" then
      local uses = not value.shape[1] and 0 or places and index.uses(places) or -1
      spread = (spread or 0) | uses
      others[#others + 1] =
        { value = value, at = at, is_data = not programs.is_broadcast(store.shape, uses) }
    end
  end
  return updates, spread, others
end

---If nothing but broadcasts is ever written to an array, those are its data.
---@param array lunatile.Storage
function Idleness:declare(array)
  if not self.exposed[array] then
    return
  end
  local build, hidden, has_data, has_plain, is_staged = self.facts.build, {}, false, false, false
  for _, write in ipairs(self.writes[array] or ALWAYS) do
    local updates, spread = true, -1 ---@type boolean, integer?
    if write.op == "store" then
      updates, spread = sources_of(self.facts, write)
    end
    local is_data = spread ~= nil and not programs.is_broadcast(write.shape, spread)
    local is_plain = spread ~= nil and not updates and not write.atomic
    has_data, has_plain = has_data or is_data, has_plain or is_plain
    is_staged = is_staged or is_data and is_plain
  end
  is_staged = is_staged or has_plain and not has_data
  for _, role in ipairs { "active", "fed", is_staged and "fresh" or nil } do
    hidden[role] = build:make { space = array.space, type = "bool", shape = array.shape,
      layout = array.space == "registers" and array.layout or nil, is_hidden = true }
    hidden[role].name = ("%s_%s_%d"):format(array.name, role, hidden[role].id)
    build:add { op = "declare", array = hidden[role] }
  end
  self.hidden[array], self.states[array], self.has_data[array] = hidden, {}, has_data
end

---Notes where a plain write leaves stale data: where its value is absent, and data was before.
---@param store lunatile.Instruction
function Idleness:freshen(store)
  local facts, build, array = self.facts, self.facts.build, store.array
  local hidden, exists = self.hidden[array], facts.exists[store[1]]
  local fresh = build:holds(store.shape, facts.fresh[store[1]])
  local is_steady = not self.writes[array][2] and not store[2]
    and (index.uses(exists) | programs.index_uses(store)) & (index.STEP | index.ELEMENT) == 0
  if exists[1] and not (store.fills or is_steady or self.states[array].is_blank) then
    fresh = build:map("where", "bool", build:holds(store.shape, exists), fresh,
      build:map("bit_and", "bool", load_flags(build, hidden.fresh, store),
        build:map("bit_not", "bool", load_flags(build, hidden.fed, store))))
  end
  build:add { fresh, store[2], op = "store", array = hidden.fresh, shape = store.shape,
    at = store.at, bounds = store.bounds }
end

---@param store lunatile.Instruction Its bounds say where it writes, even if its value is absent,
---unless it is atomic.
---@return lunatile.Bounds # Elsewhere it is an update with stale data, and must not be made.
function Idleness:store(store)
  local array, facts = store.array, self.facts
  if not self.states[array] then
    return ALWAYS
  elseif store.atomic then -- Elements may meet, so all must write the same flags.
    self:write(array, store, "replace", ALWAYS)
    return ALWAYS
  end
  local updates, spread, others = sources_of(facts, store)
  local is_data = not store.fills and spread
    and not (programs.is_broadcast(store.shape, spread) and self.has_data[array])
  if not updates then
    if self.hidden[array].fresh then
      self:freshen(store)
    end
    self:write(array, store, is_data and "replace" or "fill", facts:joins(store[1]))
    return ALWAYS
  end
  local fresh = ALWAYS
  local terms = tables.map(others, function(other)
    local function seen(list) return other.at and bounds.at(list, other.at) or list end
    fresh = bounds.both(fresh, seen(facts.fresh[other.value]))
    return { active = seen(facts.active[other.value]), solid = seen(facts.solid[other.value]),
      is_data = other.is_data }
  end)
  if is_data then
    self:write(array, store, "accumulate",
      bounds.both(facts.exists[store[1]], facts:reached(store.shape, terms)))
  end
  return fresh
end

---@param array lunatile.Storage The registers that a product adds to.
---@param list lunatile.Bounds Where the product takes part.
function Idleness:product(array, list)
  if self.states[array] then
    self:write(array, { shape = array.shape, at = index.coordinates(array.shape), bounds = ALWAYS },
      "accumulate", list)
  end
end

---What is known of an array after a loop or a `when`.
---@param owner lunatile.Instruction
---@param before lunatile.IdleState
---@param last lunatile.IdleState At the end of the body.
---@return lunatile.IdleState
function Idleness:after(owner, before, last)
  local facts, build = self.facts, self.facts.build
  if last.updates and not last.updates[1] then
    return before
  elseif not owner.count or not bounds.is_certain(owner.count - 1, build.program.grid) then
    return {}
  elseif not last.updates then
    local function kept(list)
      return list and build:is_visible(list, build.depth) and list or nil
    end
    return { active = kept(last.active), fed = kept(last.fed) }
  end
  local state, step = before, index.atom(index.step(owner))
  for _, list in ipairs(last.updates) do
    local some = list ---@type lunatile.Bounds?
    if step and index.uses(list) & index.STEP ~= 0 then
      some = bounds.for_some(list, step, owner.count - 1)
      some = some and facts:in_doubt(some)
    end
    state = some and build:is_visible(some, build.depth) and accumulated(state, some) or {}
  end
  return state
end

---Rewrites the body of a loop or a `when`.
---@param owner lunatile.Instruction Appended already.
---@param visit fun(instruction: lunatile.Instruction)
function Idleness:rewrite(owner, visit)
  local states, written, before = self.states, {}, {}
  programs.walk(next(states) and owner.body or ALWAYS, function(instruction)
    local array = instruction.array
    local state = programs.writes(instruction) and not before[array] and states[array]
    if state then
      written[#written + 1], before[array] = array, state
      states[array] = owner.op == "loop" and { updates = {} }
        or { active = state.active, fed = state.fed, updates = {} }
    end
  end)
  self.facts.build:rewrite(owner, visit)
  for _, array in ipairs(written) do
    states[array] = self:after(owner, before[array], states[array])
  end
end

return M

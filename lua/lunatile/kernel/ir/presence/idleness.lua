---Which elements of registers and shared tiles are idle: they have a value, but join no reduction.
---
---An array that may have such elements gets two hidden arrays of bool. `active` is false for them,
---and `fed` is true where some present data has been written since the fill. Every write updates
---both, but a load reads `active` only if no list of bounds is known to equal it, and pruning
---removes a hidden array that nothing needs.
---
---The idle elements of a staged array are holes. It has a third hidden array, `fresh`, which is
---false where a hole has not its fill but stale data. The flags of a shared tile that is recast
---follow its memory, one for each of its narrowest elements.
local bounds = require "lunatile.kernel.ir.bounds"
local builder = require "lunatile.kernel.ir.builder"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local sources = require "lunatile.kernel.ir.presence.sources"
local types = require("lunatile.core").types
local updates = require "lunatile.kernel.ir.presence.updates"

local M = {}

---What is known of an array, over its coordinates, at one place in the program.
---@class lunatile.IdleState
---@field active lunatile.Bounds?
---@field fed lunatile.Bounds?
---@field is_fed boolean? Whether it is fed wherever it is active, even if that is not known.
---@field is_blank boolean? Whether it has only its fill.
---@field updates lunatile.Bounds[]? If the body has only accumulated so far: where, each time.

---@alias lunatile.Flag "active"|"fed"|"fresh"
---@alias lunatile.Place {array: lunatile.Storage, shape: integer[], at: lunatile.Index[],
---bounds: lunatile.Bounds}

---Its tables are by memory.
---@class lunatile.Idleness
---@field facts lunatile.Facts
---@field exposed table<table, true>
---@field survey lunatile.Survey
---@field hidden table<lunatile.Storage, table<lunatile.Flag, lunatile.Storage>>
---@field states table<lunatile.Storage, lunatile.IdleState>
local Idleness = {}
Idleness.__index = Idleness

local ALWAYS, NEVER = bounds.ALWAYS, bounds.NEVER
local memory = programs.memory

---The arrays to which something that derives from an absent element may be written.
---@param program lunatile.Program
---@param overhangs table<lunatile.Instruction, lunatile.Bounds>
---@return table<table, true> # With the values that so derive.
---@return boolean has_arrays
local function exposed_arrays(program, overhangs)
  local exposed, is_settled, found, has_arrays = {}, false, false, false
  local function note(value) found = found or exposed[value] end
  local function visit(instruction)
    local array = instruction.array and memory(instruction.array)
    local is_load = instruction.op == "load"
    found = is_load and (exposed[array] or overhangs[instruction] ~= nil)
    if not found and next(exposed) then
      programs.each_use(instruction, note)
    end
    if found and instruction.type then
      exposed[instruction] = true
    elseif found and array and not instruction.array.param and not exposed[array] then
      exposed[array], is_settled, has_arrays = true, false, true
    end
  end
  while not is_settled do
    is_settled = true
    programs.walk(program.body, visit)
  end
  return exposed, has_arrays
end

---@param facts lunatile.Facts
---@param overhangs table<lunatile.Instruction, lunatile.Bounds> Of the loads that have any.
---@return lunatile.Idleness
function M.new(facts, overhangs)
  local program = facts.build.program
  local exposed, has_arrays = exposed_arrays(program, overhangs)
  return setmetatable({ facts = facts, exposed = exposed, hidden = {}, states = {},
    survey = has_arrays and sources.survey(program, overhangs) }, Idleness)
end

---Whether an array is an accumulator whose fill only stands in for the data to come.
---@param use lunatile.ArrayUse
---@return boolean?
local function awaits_data(use) return use.has_data and not use.is_staged end

---@param array lunatile.Storage
function Idleness:declare(array)
  local use = self.survey and self.survey.arrays[array]
  if not (use and (self.exposed[array] or awaits_data(use))) then
    return
  end
  local build, hidden = self.facts.build, {}
  local shape = use.unit and { array.layout:cosize() * types[array.type].bits // use.unit }
    or array.shape
  for _, role in ipairs { "active", "fed", use.is_staged and "fresh" or nil } do
    hidden[role] = build:make { space = array.space, type = "bool", shape = shape,
      layout = array.space == "registers" and array.layout or nil, is_hidden = true }
    hidden[role].name = ("%s_%s_%d"):format(array.name, role, hidden[role].id)
    build:add { op = "declare", array = hidden[role] }
  end
  self.hidden[array], self.states[array] = hidden, {}
end

---@param place lunatile.Place
---@return lunatile.Index[][] # Where each of its elements has flags.
function Idleness:flags_at(place)
  local array, all = place.array, {}
  local unit = self.survey.arrays[memory(array)].unit
  local count = unit and types[array.type].bits // unit
  for i = 1, count or 0 do
    all[i] = { index.apply(array.layout, place.at) * count + (i - 1) }
  end
  return unit and all or { place.at }
end

---@param role lunatile.Flag
---@param place lunatile.Place
---@return lunatile.Instruction
function Idleness:get(role, place)
  return self.facts.build:add { op = "load", type = "bool", shape = place.shape,
    array = self.hidden[memory(place.array)][role], at = self:flags_at(place)[1],
    bounds = place.bounds, outside = 1 }
end

---@param role lunatile.Flag
---@param place table A store, or the like of one.
---@param value lunatile.Instruction
function Idleness:set(role, place, value)
  for _, at in ipairs(self:flags_at(place)) do
    self.facts.build:add { value, place[2], op = "store", shape = place.shape, at = at,
      array = self.hidden[memory(place.array)][role], bounds = place.bounds }
  end
end

---Where a flag is set, over the coordinates of a load.
---@param role "active"|"fed"
---@param load lunatile.Instruction
---@return lunatile.Bounds
function Idleness:seen(role, load)
  local array = memory(load.array)
  local list = self.states[array][role]
  if not list or list[1] and load.outside and load.bounds[1] then
    return builder.mask(self:get(role, load))
  end
  return list[1] and not programs.is_identity(load.at, load.shape, array.shape)
    and bounds.at(list, load.at) or list
end

---@param load lunatile.Instruction
---@return lunatile.Bounds active As lunatile.Facts has these.
---@return lunatile.Bounds solid
---@return lunatile.Bounds fresh
---@return lunatile.Bounds fed
function Idleness:read(load)
  local array, build = memory(load.array), self.facts.build
  local state = self.states[array]
  if not state then
    return ALWAYS, ALWAYS, ALWAYS, ALWAYS
  end
  local active = self.exposed[array] and self:seen("active", load) or ALWAYS
  if self.hidden[array].fresh and active[1] then
    return active, active, builder.mask(build:map("bit_or", "bool", build:holds(load.shape, active),
      self:get("fresh", load))), ALWAYS
  end
  local may_have_fills = awaits_data(self.survey.arrays[array]) and not state.is_fed
  return active, ALWAYS, ALWAYS, may_have_fills and self:seen("fed", load) or ALWAYS
end

---Notes that the whole of an array accumulates data that is present where the bounds hold.
---@param old lunatile.IdleState
---@param list lunatile.Bounds
---@return lunatile.IdleState
local function accumulated(old, list)
  local fed = (not list[1] or old.fed and not bounds.without(list, old.fed)[1]) and list
    or old.fed and not bounds.without(old.fed, list)[1] and old.fed or nil
  return { active = fed, fed = fed, is_fed = true,
    updates = old.updates and { list, table.unpack(old.updates) } }
end

---@param place table A store, or the like of one.
---@param kind "fill"|"replace"|"accumulate"
---@param list lunatile.Bounds Where what is written takes part.
---@param fed lunatile.Bounds? Elsewhere it has only fills.
function Idleness:write(place, kind, list, fed)
  local build, array = self.facts.build, memory(place.array)
  local old, had = self.states[array], kind == "accumulate" and self:get("fed", place)
  local function flags(where)
    return had and build:map("bit_or", "bool", build:holds(place.shape, where), had)
      or build:holds(place.shape, where)
  end
  local has_fills = fed and fed[1] and not self.survey.arrays[array].is_staged
  fed = kind == "fill" and NEVER or has_fills and bounds.both(list, assert(fed)) or list
  self:set("active", place, flags(list))
  self:set("fed", place, flags(fed))

  -- A recast tile has several systems of coordinates, so only a fill has bounds that suit them all.
  local is_ambiguous = self.survey.arrays[array].unit and (list[1] or not place.fills)
  if place[2] or place.bounds[1] or is_ambiguous or had and has_fills
    or not programs.is_identity(place.at, place.shape, array.shape) then
    self.states[array] = { active = old.active and not (old.active[1] or list[1]) and list or nil }
  else
    self.states[array] = kind == "accumulate" and accumulated(old, list)
      or { active = list, fed = fed, is_fed = fed == list,
        is_blank = kind == "fill" and not list[1] }
  end
end

---Notes where a plain write leaves stale data: where its value is absent, and data was before.
---@param store lunatile.Instruction
function Idleness:freshen(store)
  local facts, build, array = self.facts, self.facts.build, memory(store.array)
  local exists, fresh = facts.exists[store[1]], build:holds(store.shape, facts.fresh[store[1]])
  local is_steady = self.survey.arrays[array].writes == 1 and not store[2]
    and (index.uses(exists) | programs.index_uses(store)) & (index.STEP | index.ELEMENT) == 0
  if exists[1] and not (store.fills or is_steady or self.states[array].is_blank) then
    fresh = build:map("where", "bool", build:holds(store.shape, exists), fresh,
      build:map("bit_and", "bool", self:get("fresh", store),
        build:map("bit_not", "bool", self:get("fed", store))))
  end
  self:set("fresh", store, fresh)
end

---@param store lunatile.Instruction An update or an atomic.
---@return lunatile.Bounds # Elsewhere it is skipped.
function Idleness:made(store) return updates.made(self.facts, self.survey, store) end

---@param store lunatile.Instruction Its bounds say where it writes, even if its value is absent.
---@return lunatile.Bounds # Elsewhere it is an update that must not be made.
function Idleness:store(store)
  local hidden, facts = self.hidden[memory(store.array)], self.facts
  if not hidden then
    return ALWAYS
  end
  local found = self.survey.stores[store]
  if store.atomic then -- Elements may meet, so all must write the same flags.
    self:write(store, "replace", ALWAYS)
    return ALWAYS
  elseif not found.own then
    if hidden.fresh then
      self:freshen(store)
    end
    self:write(store, found.brings_data and "replace" or "fill", facts:joins(store[1]),
      facts.fed[store[1]])
    return ALWAYS
  elseif found.brings_data then
    self:write(store, "accumulate", updates.reached(facts, found, store))
  end
  return self:made(store)
end

---@param array lunatile.Storage The registers that a product adds to.
---@param list lunatile.Bounds Where the product takes part.
function Idleness:product(array, list)
  if self.states[array] then
    self:write({ array = array, shape = array.shape, at = index.coordinates(array.shape),
      bounds = ALWAYS }, "accumulate", list)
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
    return { active = kept(last.active), fed = kept(last.fed), is_fed = last.is_fed }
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
    local array = instruction.array and memory(instruction.array)
    local state = programs.writes(instruction) and not before[array] and states[array]
    if state then
      written[#written + 1], before[array] = array, state
      states[array] = owner.op == "loop" and { updates = {} }
        or { active = state.active, fed = state.fed, is_fed = state.is_fed, updates = {} }
    end
  end)
  self.facts.build:rewrite(owner, visit)
  for _, array in ipairs(written) do
    states[array] = self:after(owner, before[array], states[array])
  end
end

return M

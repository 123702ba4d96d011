---Which elements of registers and shared tiles are idle: they have a value, but join no reduction.
---
---An array that may have such elements gets two hidden arrays of bool. `active` is false for them,
---and `fed` is true where something present has been written since the fill. Every write updates
---both, but a load reads `active` only if no list of bounds is known to equal it, and pruning
---removes a hidden array that no reduction or product needs.
local bounds = require "lunatile.kernel.ir.bounds"
local builder = require "lunatile.kernel.ir.builder"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"

local M = {}

---What is known of an array, over its coordinates, at one place in the program.
---@class lunatile.IdleState
---@field active lunatile.Bounds?
---@field fed lunatile.Bounds?
---@field updates lunatile.Bounds[]? If the body has only accumulated so far: where, each time.

---@class lunatile.Idleness
---@field facts lunatile.Facts
---@field exposed table<table, true>
---@field writes table<lunatile.Storage, lunatile.Instruction[]> To each of those, but for its fill.
---@field hidden table<lunatile.Storage, {active: lunatile.Storage, fed: lunatile.Storage}>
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
    states = {} },
    Idleness)
end

---@param array lunatile.Storage
function Idleness:declare(array)
  if self.exposed[array] then
    local build, hidden = self.facts.build, {}
    for _, role in ipairs { "active", "fed" } do
      hidden[role] = build:make { space = array.space, type = "bool", shape = array.shape,
        layout = array.space == "registers" and array.layout or nil, is_hidden = true }
      hidden[role].name = ("%s_%s_%d"):format(array.name, role, hidden[role].id)
      build:add { op = "declare", array = hidden[role] }
    end
    self.hidden[array], self.states[array] = hidden, {}
  end
end

---@param build lunatile.Builder
---@param flags lunatile.Storage
---@param place {shape: integer[], at: lunatile.Index[], bounds: lunatile.Bounds}
---@return lunatile.Instruction
local function load_flags(build, flags, place)
  return build:add { op = "load", type = "bool", shape = place.shape, array = flags, at = place.at,
    bounds = place.bounds, outside = 1 }
end

---Where the elements that a load gives are not idle.
---@param load lunatile.Instruction
---@return lunatile.Bounds
function Idleness:active(load)
  local state = self.states[load.array]
  if not state then
    return ALWAYS
  elseif state.active and not (state.active[1] and load.outside and load.bounds[1]) then
    return programs.is_identity(load.at, load.shape, load.array.shape) and state.active
      or bounds.at(state.active, load.at)
  end
  return builder.mask(load_flags(self.facts.build, self.hidden[load.array].active, load))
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
      or { active = list, fed = kind == "fill" and NEVER or list }
  end
end

---Follows a stored value back through elementwise operations and views.
---@param facts lunatile.Facts
---@param store lunatile.Instruction
---@return boolean updates Whether it derives from the very elements that it replaces.
---@return integer? spread The coordinates along which its other data varies, if there is any.
---@return lunatile.Bounds active Where that other data is not idle.
local function sources_of(facts, store)
  local updates, spread, active, seen = false, nil, ALWAYS, {}
  local waiting = { { store[1], false, "" } } -- With the place in each, and that place's key.
  while waiting[1] do
    local value, at, key = table.unpack(table.remove(waiting))
    local op, places = value.op, value.at and (at and index.at(value.at, at) or value.at) or at
    if op == "view" and not facts.build.renamed[value] then
      table.insert(waiting, { value[1], places, index.keys(places) })
    elseif op == "cuda" or op == "map" and not value.selects then
      for _, operand in ipairs(value) do
        local name = operand.id .. " " .. key
        waiting[#waiting + 1], seen[name] = not seen[name] and { operand, at, key } or nil, true
      end
    elseif value.array == store.array and index.keys(places) == index.keys(store.at) then
      updates = true
    elseif op ~= "constant" and op ~= "number" and op ~= "index" and op ~= "holds" then
      spread = (spread or 0) | (not value.shape[1] and 0 or places and index.uses(places) or -1)
      local own = facts.active[value] or ALWAYS -- A later store's values have not been reached.
      active = bounds.both(active, at and bounds.at(own, at) or own)
    end
  end
  return updates, spread, active
end

---Whether anything but broadcasts is ever written to an array. If not, those are its data.
---@param array lunatile.Storage
---@return boolean
function Idleness:has_data(array)
  for _, write in ipairs(self.writes[array]) do
    if write.op ~= "store" then
      return true
    end
    local _, spread = sources_of(self.facts, write)
    if spread and not programs.is_broadcast(write.shape, spread) then
      return true
    end
  end
  return false
end

---@param store lunatile.Instruction Its bounds say where it writes, even if its value is absent,
---unless it is atomic.
---@return lunatile.Bounds # Elsewhere it is an update with idle data, and must not be made.
function Idleness:store(store)
  local array, facts = store.array, self.facts
  if not self.states[array] then
    return ALWAYS
  elseif store.atomic then -- Elements may meet, so all must write the same flags.
    self:write(array, store, "replace", ALWAYS)
    return ALWAYS
  end
  local updates, spread, active = sources_of(facts, store)
  local is_data = not store.fills and spread
    and not (programs.is_broadcast(store.shape, spread) and self:has_data(array))
  if not updates then
    self:write(array, store, is_data and "replace" or "fill", facts:joins(store[1]))
  elseif is_data then
    self:write(array, store, "accumulate", bounds.both(facts.exists[store[1]], active))
  end
  return updates and active or ALWAYS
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

---Presence: elements outside an array do not exist. docs/absent-elements.md has the rules.
---
---In a trace, a load with no `outside` gives absent elements where its bounds fail. This pass
---follows them, as bounds, to whatever could tell: reductions, products, stores and checks. It puts
---in the masks that those need. Afterwards nothing is absent.
local bounds = require "lunatile.kernel.ir.bounds"
local builder = require "lunatile.kernel.ir.builder"
local checked = require "lunatile.kernel.ir.presence.checked"
local knowledge = require "lunatile.kernel.ir.presence.facts"
local idleness = require "lunatile.kernel.ir.presence.idleness"
local index = require "lunatile.kernel.ir.index"
local products = require "lunatile.kernel.ir.presence.products"
local programs = require "lunatile.kernel.ir.program"
local reductions = require "lunatile.kernel.ir.presence.reductions"
local tables = require "lunatile.support.tables"
local witness = require "lunatile.kernel.ir.witness"

local M = {}

---@class lunatile.PresencePass
---@field facts lunatile.Facts
---@field build lunatile.Builder
---@field idle lunatile.Idleness
---@field around lunatile.Instruction[] The loops and `when`s around the instruction.
---@field overhangs table<lunatile.Instruction, lunatile.Bounds> See checked.overhangs.
---@field visit fun(instruction: lunatile.Instruction)

local ALWAYS, KINDS, both = bounds.ALWAYS, knowledge.KINDS, bounds.both

local ABSENT_STORE = "an absent value is stored to an element of %s that exists%s: the value comes "
  .. "from outside an array. For a halo or padding, local_tile takes {outside = value}"

---Where a fact holds of all the elements in an instruction's indices. An accumulator that is
---broadcast is an offset, which is valid before any data has reached it.
---@param facts lunatile.Facts
---@param kind string
---@param instruction lunatile.Instruction
---@return lunatile.Bounds
local function of_indices(facts, kind, instruction)
  local list = ALWAYS
  programs.each_atom(instruction, index.ELEMENT, function(atom)
    if atom.value and kind ~= "fed" then
      local is_offset = kind == "active"
        and (index.uses(atom) & index.COORDINATES == 0 or not facts:is_data(atom.value))
      list = both(list, bounds.at(facts[is_offset and "solid" or kind][atom.value], atom))
    end
  end)
  return list
end

---Where the operand that `where` chooses has its bounds.
---@param build lunatile.Builder
---@param where lunatile.Instruction
---@param a lunatile.Bounds
---@param b lunatile.Bounds
---@return lunatile.Bounds
local function of_chosen(build, where, a, b)
  local common, condition = bounds.common(a, b), where[1]
  a, b = bounds.without(a, common), bounds.without(b, common)
  a = condition.op == "holds" and bounds.without(a, condition.bounds) or a
  if not a[1] and not b[1] then
    return common
  end
  local shape = where.shape
  if condition.op == "holds" then
    shape = builder.narrowed(shape, index.uses(a) | index.uses(b) | index.uses(condition.bounds))
    condition = build:holds(shape, condition.bounds)
  end
  local flags = build:map("where", "bool", condition, build:holds(shape, a), build:holds(shape, b))
  return both(common, builder.mask(flags, both(a, b)))
end

---@type table<string, fun(pass: lunatile.PresencePass, instruction: lunatile.Instruction)>
local RULES = {}

---Two parts of one product: each adds its terms, and the sum is there if either part is.
---@param facts lunatile.Facts
---@param sum lunatile.Instruction
local function continue(facts, sum)
  local a, b = sum[1], sum[2]
  local exists = facts:either(sum.shape, facts.exists[a], facts.exists[b])
  local joins = (facts.active[a][1] or facts.active[b][1])
    and facts:either(sum.shape, facts:joins(a), facts:joins(b)) or exists
  for i, part in ipairs { a, b } do
    sum[i] = facts.build:masked(bounds.without(facts:joins(part), exists), part, 0)
  end
  facts.exists[sum], facts.active[sum] = exists, bounds.without(joins, exists)
  facts.solid[sum] = facts.active[sum]
  facts.build:keep(sum)
end

function RULES.map(pass, map)
  local facts = pass.facts
  if map.continues then
    return continue(facts, map)
  end
  for _, kind in ipairs(KINDS) do
    local known, list = facts[kind], ALWAYS
    for i = 1, map.selects and 1 or #map do
      list = both(list, known[map[i]])
    end
    known[map] = map.selects
      and both(list, of_chosen(pass.build, map, known[map[2]], known[map[3]]))
      or list
  end
  if not map.selects and map[2]
    and (facts.fed[map][1] or bounds.without(facts.active[map], facts.solid[map])[1]) then
    facts.active[map], facts.fed[map] = facts:reached(map.shape, tables.map(map, function(operand)
      return { active = facts.active[operand], solid = facts.solid[operand],
        fed = facts.fed[operand],
        is_data = #operand.shape == #map.shape and facts:is_data(operand) }
    end))
  end
  pass.build:keep(map)
end

---Bounds that have grown long become a mask, which views then compose with afresh.
---@param pass lunatile.PresencePass
---@param kind string
---@param view lunatile.Instruction
local function through_view(pass, kind, view)
  local known = pass.facts[kind]
  local list = known[view[1]]
  if index.length(list) > index.LONG and view[1].shape[1] then
    list = builder.mask(pass.build:holds(view[1].shape, list))
  end
  known[view] = both(bounds.at(list, view.at), of_indices(pass.facts, kind, view))
end

function RULES.view(pass, view)
  for _, kind in ipairs(KINDS) do
    through_view(pass, kind, view)
  end
  pass.build:keep(view)
end

function RULES.index(pass, value)
  for _, kind in ipairs(KINDS) do
    pass.facts[kind][value] = of_indices(pass.facts, kind, value)
  end
  pass.build:keep(value)
end

RULES.cuda, RULES.holds = RULES.map, RULES.index

function RULES.load(pass, load)
  local facts = pass.facts
  local indexed = of_indices(facts, "exists", load)
  load.bounds = load.bounds or ALWAYS
  facts.exists[load] = both(pass.overhangs[load] or ALWAYS, indexed)
  for i, list in ipairs { pass.idle:read(load) } do
    local kind = KINDS[i + 1]
    facts[kind][load] = both(list, of_indices(facts, kind, load))
  end
  load.bounds = both(load.bounds, select(2, bounds.split(indexed, builder.is_mask)))
  load.outside = load.outside or 0
  pass.build:keep(load)
end

---Keeps a store from writing wherever the bounds fail.
---@param build lunatile.Builder
---@param store lunatile.Instruction
---@param list lunatile.Bounds
local function restrict(build, store, list)
  local masks, plain = bounds.split(list, builder.is_mask)
  store.bounds = both(store.bounds, plain)
  store[2] = masks[1] and build:holds(store.shape, masks, store[2]) or store[2]
end

---@param pass lunatile.PresencePass
---@param store lunatile.Instruction
---@param doubts lunatile.Bounds Where its value exists.
local function check_store(pass, store, doubts)
  local build, name = pass.build, store.array.param.name
  local place = not store[2] and witness.of_failure(build.program, pass.around, store, doubts)
  if place then
    programs.fail(store, ABSENT_STORE, name, ", such as " .. place)
  end
  build:add { op = "check", message = ABSENT_STORE:format(name, ""),
    build:map("where", "bool", build:holds(store.shape, store.bounds, store[2]),
      build:holds(store.shape, doubts), build:constant("bool", true)) }
end

function RULES.store(pass, store)
  local facts, build = pass.facts, pass.build
  store.bounds = store.bounds or ALWAYS
  local indexed = both(of_indices(facts, "exists", store), of_indices(facts, "active", store))
  indexed = both(indexed, store[2] and facts.exists[store[2]] or ALWAYS)
  restrict(build, store, indexed)
  local doubts = bounds.without(bounds.without(facts.exists[store[1]], store.bounds), indexed)
  if store.atomic then
    restrict(build, store, facts.solid[store[1]][1] and both(doubts, pass.idle:made(store))
      or doubts)
  end
  if store.array.space ~= "global" then
    doubts = both(doubts, pass.idle:store(store))
  elseif not store.atomic then
    doubts = facts:in_doubt(doubts)
    if doubts[1] then
      check_store(pass, store, doubts)
    end
  end
  if store.fills then -- There is no old value to keep.
    store[1] = facts:zeroed(store[1], doubts)
  elseif not store.atomic then
    restrict(build, store, doubts)
  end
  build:keep(store)
end

function RULES.reduce(pass, reduce)
  reductions.reduce(pass.facts, reduce)
  pass.facts.solid[reduce] = pass.facts.active[reduce]
end

function RULES.scan(pass, scan)
  reductions.scan(pass.facts, scan)
  pass.facts.solid[scan] = pass.facts.active[scan]
end

function RULES.product(pass, product)
  local joins = products.product(pass.facts, product)
  pass.facts.solid[product] = pass.facts.active[product]
  if product.array then
    pass.idle:product(product.array, joins)
  end
end

function RULES.declare(pass, declare)
  pass.build:keep(declare)
  pass.idle:declare(declare.array)
end

function RULES.check(pass, check)
  check[1] = pass.build:masked(both(pass.facts.exists[check[1]], pass.facts.solid[check[1]]),
    check[1], true)
  pass.build:keep(check)
end

function RULES.print(pass, print)
  local exists, shape = ALWAYS, {}
  for _, value in ipairs(print) do
    exists, shape = both(exists, pass.facts.exists[value]), value.shape[1] and value.shape or shape
  end
  if exists[1] then
    print[#print + 1], print.masked = pass.build:holds(shape, exists), true
  end
  pass.build:keep(print)
end

---@param pass lunatile.PresencePass
---@param owner lunatile.Instruction
local function enter(pass, owner)
  table.insert(pass.around, pass.build:keep(owner))
  pass.idle:rewrite(owner, pass.visit)
  table.remove(pass.around)
end

function RULES.loop(pass, loop)
  local build, count, exists = pass.build, loop.count, of_indices(pass.facts, "exists", loop)
  if exists[1] then
    local value = build:add { op = "index", type = "i64", shape = {}, index = count }
    loop.count = index.element(build:masked(exists, value, 0), {}, math.min(index.low(count), 0),
      math.max(index.high(count), 0))
  end
  enter(pass, loop)
end

function RULES.when(pass, when)
  when[1] = pass.build:masked(pass.facts.exists[when[1]], when[1], false)
  enter(pass, when)
end

---@param program lunatile.Program
function M.run(program)
  local facts, overhangs = knowledge.new(program), checked.overhangs(program)
  local pass = { facts = facts, build = facts.build, idle = idleness.new(facts, overhangs),
    around = {}, overhangs = overhangs }
  function pass.visit(instruction)
    local rule = RULES[instruction.op]
    if rule then
      rule(pass, instruction)
    else
      pass.build:keep(instruction)
    end
  end
  pass.build:rewrite(program, pass.visit)
end

return M

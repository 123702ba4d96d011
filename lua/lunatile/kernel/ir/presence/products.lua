---Products over the elements that take part.
---
---Where either operand has no element along k, both are made 0, since 0 times NaN is NaN. A row or
---column that is missing is only missing from the result. A product that adds to registers takes
---those bounds as its own `bounds`, until pruning has dropped the ones that nothing observes, and
---M.keep_old_values has turned the others into stores. Anything else that is missing is a gap: see
---gaps.lua.
local bounds = require "lunatile.kernel.ir.bounds"
local builder = require "lunatile.kernel.ir.builder"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

local ALWAYS, both = bounds.ALWAYS, bounds.both

---Bounds over a product's second operand that leave k free, over the result's coordinates.
---@param list lunatile.Bounds
---@param product lunatile.Instruction
---@return lunatile.Bounds
local function as_columns(list, product)
  if not list[1] then
    return list
  end
  local at = index.coordinates(product.shape)
  table.remove(at, #at - 1)
  return bounds.at(list, at)
end

---Where an element of the result has a term.
---@param facts lunatile.Facts
---@param product lunatile.Instruction
---@param along lunatile.Bounds Those of either operand that leave its rows free.
---@param mixed lunatile.Bounds[] For each operand, those that use both its rows and k.
---@return lunatile.Bounds
local function with_terms(facts, product, along, mixed)
  local build, k = facts.build, { #product.shape - 1 }
  if not mixed[2][1] then
    return facts:for_some(both(along, mixed[1]), product[1].shape, k)
  elseif not mixed[1][1] then
    return as_columns(facts:for_some(both(along, mixed[2]), product[2].shape, k), product)
  end
  local counts = { op = "product", type = "i32", shape = product.shape }
  for i = 1, 2 do
    counts[i] = build:convert(build:holds(product[i].shape, both(along, mixed[i])), "i8")
  end
  return builder.mask(build:map("not_equal", "bool", build:add(counts), build:constant("i32", 0)))
end

---@param facts lunatile.Facts
---@param product lunatile.Instruction
---@return lunatile.Bounds joins Where the product takes part.
function M.product(facts, product)
  local build, rank = facts.build, #product[1].shape
  local OUTER, K = index.bit(rank - 2), index.bit(rank - 1)
  local function is_mixed(bound) return bounds.uses(bound) & (OUTER | K) == OUTER | K end

  -- Over an operand's coordinates, what limits k. Over the result's, what limits the other modes.
  local k_exists, k_active, exists, active = ALWAYS, ALWAYS, ALWAYS, ALWAYS
  local mixed_exists, mixed_joins, gaps, has_idle_terms = {}, {}, {}, false
  for i, operand in ipairs { product[1], product[2] } do
    local other = bounds.split(facts.exists[product[3 - i]],
      function(bound) return bounds.uses(bound) & OUTER == 0 and not builder.is_mask(bound) end)
    local _, present = bounds.split(facts.exists[operand],
      function(bound) return builder.is_ensured(bound, other) end) -- It removes no more terms.
    local mixed_active, unmixed = bounds.split(facts.active[operand], is_mixed)
    mixed_exists[i], present = bounds.split(present, is_mixed)
    local exists_along, exists_across = bounds.using(present, K)
    local active_along, active_across = bounds.using(unmixed, K)
    mixed_joins[i] = both(mixed_exists[i], mixed_active)
    gaps[i] = not product.array and mixed_joins[i] or both(mixed_joins[i],
      (bounds.split(both(exists_across, active_across), builder.is_mask)))
    if i == 2 then
      exists_across = as_columns(exists_across, product)
      active_across = as_columns(active_across, product)
    end
    k_exists, k_active = both(k_exists, exists_along), both(k_active, active_along)
    exists, active = both(exists, exists_across), both(active, active_across)
    has_idle_terms = has_idle_terms or mixed_active[1] ~= nil or active_along[1] ~= nil
  end

  local k_joins = both(k_exists, k_active)
  facts.exists[product] = both(exists, with_terms(facts, product, k_exists, mixed_exists))
  facts.active[product] = not has_idle_terms and active
    or both(active, with_terms(facts, product, k_joins, mixed_joins))

  local zeroed = k_joins
  if product.array then
    local plain = select(2, bounds.split(both(exists, active), builder.is_mask))
    -- A whole pass that is missing is cheaper to zero than to undo.
    local whole, kept = bounds.split(plain, function(bound)
      return bounds.uses(bound) & (OUTER | K) == 0
        and not build:is_visible({ bound }, build.depth - 1)
    end)
    zeroed, product.bounds = both(zeroed, whole), kept[1] and kept or nil
  end
  local may_leak = (gaps[1][1] or gaps[2][1]) and (product.array or product).type:find "^[fc]"
  for i = 1, 2 do
    product[i] = facts:zeroed(product[i], both(zeroed, gaps[i]))
    product[i + 2] = may_leak and build:holds(product[i].shape, gaps[i]) or nil
  end
  if product.array or not active[1] then
    build:keep(product)
  else
    build:rename(product, build:masked(active, build:add { op = "product", type = product.type,
      shape = product.shape, by = product.by, tf32 = product.tf32, table.unpack(product) }, 0))
  end
  return facts:joins(product)
end

---The products in a loop that are all that it does with their registers, and that have the same
---bounds in every pass, by array.
---@param loop lunatile.Instruction
---@return lunatile.Instruction[][]
local function steady_products(loop)
  local by_array, groups, inside = {}, {}, { [loop] = true }
  programs.walk(loop.body, function(instruction)
    local array, list = instruction.array, instruction.op == "product" and instruction.bounds
    local group = array and by_array[array]
    inside[instruction] = true
    if array and not group then
      group = { key = list and index.keys(list) }
      by_array[array], groups[#groups + 1] = group, group
    end
    if group and list and group.key == index.keys(list)
      and not index.find_in(list, function(atom) return inside[atom.loop or atom.value] end) then
      group[#group + 1] = instruction
    elseif group then
      group.key = nil
    end
  end)
  return tables.map(groups, function(group) return group.key and group end)
end

---Puts back what registers held wherever the bounds of a product into them fail. That is done
---outside as many loops as it can be.
---@param program lunatile.Program
function M.keep_old_values(program)
  local build = builder.new(program)
  local function visit(instruction)
    local groups = instruction.op == "loop" and steady_products(instruction)
      or instruction.op == "product" and instruction.bounds and { { instruction } } or {}
    ---@cast groups table[]
    for _, group in ipairs(groups) do
      group.old, group.bounds = build:load_whole(group[1].array), group[1].bounds
      for _, product in ipairs(group) do
        product.bounds = nil
      end
    end
    build:keep(instruction)
    if instruction.body then
      build:rewrite(instruction, visit)
    end
    for _, group in ipairs(groups) do
      local old = group.old
      build:store_whole(old.array, build:map("where", old.type,
        build:holds(old.shape, group.bounds), build:load_whole(old.array), old))
    end
  end
  build:rewrite(program, visit)
end

return M

---The kernel of a formula. Each block has one tile of the axes that are not reduced. Along those
---that are, one tile covers all, or the block loops over them once for each stage of reductions,
---or each tile has a block of its own.
local args = require "lunatile.support.args"
local Block = require "lunatile.families.fusion.block"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local new_kernel = require("lunatile.kernel.script").new
local specs = require "lunatile.tensor.spec"
local tables = require "lunatile.support.tables"
local lt = require("lunatile.kernel.trace.vocabulary").language

local M = {}

---@class lunatile.FusedTiling
---@field tile integer[]
---@field threads integer?
---@field name string? The kernel's.
---@field per_tile boolean? Reductions are of one tile, and each has a block.
---@field folds boolean? A loop reduces each tile at once, rather than keep a tile of totals.
---@field pipeline table? Options of that loop, for lt.steps.
---@field first lunatile.Term? At each tile it is computed before anything is loaded.
---@field batch lunatile.Size? Of formulas. Each operand's layout is then `batched`, less mode 0.
---@field computers table? For terms that a block does not know.

---Starts a reduction whose operand comes a tile at a time.
---@param block lunatile.FusedBlock
---@param term lunatile.Term
---@param folds boolean?
---@return fun(here: lunatile.FusedBlock) add
---@return fun(): any finish
local function accumulator(block, term, folds)
  local reduced, is_placed = block.formula.reduced, term.operation:find "^arg"
  local operation = is_placed and term.operation:sub(4) .. "imum" or term.operation
  local shape = block:shape(function(axis) return not (folds and reduced[axis]) end)
  local total = lt.registers(term.computed, shape, { fill = Block.identity(term) })
  local place = is_placed and lt.registers("i32", shape)
  local function add(here)
    local value = here:summand(term)
    local places = place and (folds and here:value(term) or here:places(next(reduced)):to "i32")
    value = folds and here:reduced(value, operation) or value
    if place then -- The first NaN wins.
      local wins =
        ~(operation == "maximum" and value:less_equal(total) or value:greater_equal(total))
      lt.copy(place, lt.where(wins & total:equal(total), places, place))
    end
    lt.copy(total, operation == "add" and total + value or lt[operation](total, value))
  end
  return add, function()
    local result = block:reduced(total, operation)
    if place then
      local has_won = total:equal(result) | total:not_equal(total)
      result = block:reduced(lt.where(has_won, place, formulas.NO_PLACE), "minimum")
    end
    return Block.typed(result, term)
  end
end

---Calls `action` with the block at each tile of the reduced axes, in a device loop.
---@param block lunatile.FusedBlock
---@param roots lunatile.Term[] What it needs. The parts that do not vary are computed before.
---@param wide table<lunatile.Term, boolean>
---@param action fun(here: lunatile.FusedBlock)
local function each_tile(block, roots, wide, action)
  local carries, seen, counts, steps = {}, {}, {}, 1
  local function prepare(term)
    if not wide[term] then
      block:value(term)
    elseif not seen[term] then
      seen[term] = true
      carries[term] = term.op == "scan" and lt.registers(term.computed,
        block:shape(function(axis) return not block.formula.reduced[axis] end)) or nil
      for _, used in ipairs(term) do
        prepare(used)
      end
    end
  end
  for _, root in ipairs(roots) do
    prepare(root)
  end
  local modes = block:modes()
  for i, mode in ipairs(modes) do
    counts[i] = extent.ceil_div(block.formula.sizes[mode + 1], block.tile[mode + 1])
    steps = steps * counts[i]
  end
  for step in lt.steps(steps, block.pipeline) do
    lt.place(block.formula.stores[1].place) -- Every pass starts at the same line.
    local at, rest = args.joined(block.at), step
    for i = #modes, 1, -1 do
      at[modes[i] + 1] = i > 1 and rest % counts[i] or rest
      rest = i > 1 and rest // counts[i]
    end
    local here = block:moved(at)
    here.carries = carries
    if block.first then
      here:value(block.first)
    end
    action(here)
  end
end

---@param block lunatile.FusedBlock
---@param terms lunatile.Term[]
---@param folds boolean?
local function in_passes(block, terms, folds)
  local wide, stages = formulas.wide(block.formula, terms)
  local stores = block.formula.stores
  for stage = 1, math.huge do
    local own = tables.map(terms,
      function(term) return term.op == "reduce" and stages[term] == stage and term end)
    local adders, finishers = {}, {}
    -- A store that waits for no later stage is made on the way, if it overwrites nothing.
    local made = tables.map(stores, function(store)
      return wide[store] and stages[store] < stage and (not own[1] or folds) and store
    end)
    stores = tables.map(stores, function(store) return not tables.set(made)[store] and store end)
    for i, term in ipairs(own) do
      adders[i], finishers[i] = accumulator(block, term, folds)
    end
    if own[1] or made[1] then
      each_tile(block, tables.map(args.joined(own, made), function(term) return term[1] end), wide,
        function(here)
          for _, add in ipairs(adders) do
            add(here)
          end
          here:store(made)
        end)
    end
    for i, term in ipairs(own) do
      block.known[term] = finishers[i]()
    end
    if not own[1] then
      block:store(stores)
      return
    end
  end
end

---Describes a formula's kernel.
---@param formula lunatile.Formula
---@param tiling lunatile.FusedTiling
---@param device lunatile.Device
---@return lunatile.Plan plan Its slots have the names of the operands and the numbers.
function M.plan(formula, tiling, device)
  local parts, tile = formulas.parts(formula), tiling.tile
  local inputs = args.joined(parts.operands, parts.numbers)
  local function body(...)
    local given, arrays, grid, axes, is_looped = { ... }, {}, {}, {}, false
    for axis, size in ipairs(formula.sizes) do
      local count = extent.ceil_div(size, tile[axis])
      if formula.reduced[axis] and not tiling.per_tile then
        is_looped = is_looped or extent.high(count) > 1
      else
        grid[#grid + 1], axes[#axes + 1] = count, axis
      end
    end
    grid[#grid + 1] = tiling.batch
    lt.place(formula.stores[1].place)
    local places, at, all = { lt.block_coordinates(grid[1] and grid or { 1 }) }, {}, {}
    for i, input in ipairs(inputs) do
      arrays[input] = input.batched
        and given[i]:slice(formulas.varies(input.batched, 1) and places[#grid] or 0) or given[i]
    end
    for axis in ipairs(tile) do
      at[axis], all[axis] = 0, core.algebra.all
    end
    for i, axis in ipairs(axes) do
      at[axis] = places[i]
    end
    all[#all + 1] = 0
    local block = Block.new { formula = formula, tile = tile, arrays = arrays, at = at, known = {},
      all = all, zero = (places[1] * 0):to "i64", computers = tiling.computers or {},
      pipeline = tiling.pipeline, first = tiling.first }
    if is_looped then
      in_passes(block, parts.terms, tiling.folds)
    else
      if block.first then
        block:value(block.first)
      end
      block:store(formula.stores)
    end
  end
  local types = {}
  for _, number in ipairs(parts.numbers) do
    types[number.name] = number.is_strong and number.type or nil
  end
  local kernel = new_kernel(body, { name = tiling.name or "fused", threads = tiling.threads,
    types = types, programmatic = true,
    parameters = tables.map(inputs, function(input) return input.name end) })
  local given = tables.map(inputs, function(input)
    return input.layout
      and specs.new(input.type, input.batched or input.layout, { align = input.align })
      or input.type == "i64" and 1 or 1.0
  end)
  given[#given + 1] = { device = device }
  return kernel:plan(table.unpack(given))
end

return M

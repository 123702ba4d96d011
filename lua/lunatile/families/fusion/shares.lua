---Cuts a formula whose reductions are too long for a block into several.
---
---For each stage of reductions, one formula reduces each tile to a partial result, and another
---merges those in order, so every run gives the same bits. The last makes the stores that vary
---along the reduced axes.
---
---Two second stages need no pass of their own. The sum of exp(v - max(v)) and that of the squares
---of v - mean(v) are taken about each tile's own maximum or mean, and moved when they are merged.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local tables = require "lunatile.support.tables"

local M = {}

local NO_PLACE, constant, map = formulas.NO_PLACE, formulas.constant, formulas.map

---@param like lunatile.Term
---@param operation string
---@param operand lunatile.Term
---@param type string?
---@return lunatile.Term
local function reduce(like, operation, operand, type)
  type = type or like.computed
  return { operand, op = "reduce", operation = operation, computed = type, type = type,
    place = like.place }
end

---If a sum is of one of the two kinds: the reduction that it is taken about, and the difference.
---@param term lunatile.Term
---@return lunatile.Term? centre
---@return lunatile.Term difference
local function centre_of(term)
  local summand = term.op == "reduce" and term.operation == "add"
    and core.types[term.computed].kind == "float" and term[1] or {}
  local is_square = summand.operation == "multiply" and summand[1] == summand[2]
  local difference = (is_square or summand.operation == "exp") and summand[1] or {}
  local centre = difference.operation == "subtract" and difference[2] or {}
  centre = not is_square and centre or centre.is_mean and centre[1] or {}
  return centre.op == "reduce" and centre.operation == (is_square and "add" or "maximum")
    and centre[1] == difference[1] and centre.computed == term.computed and centre or nil,
    difference
end

---Which pass computes each reduction and scan.
---@param terms lunatile.Term[]
---@return lunatile.Term[][] passes
function M.passes(terms)
  local stages, passes = {}, {}
  for _, term in ipairs(terms) do
    local stage, centre = 0, centre_of(term)
    for _, used in ipairs(term) do
      stage = math.max(stage, stages[used])
    end
    if term.op == "reduce" or term.op == "scan" then
      stage = centre and stages[centre] or stage + 1
      passes[stage] = passes[stage] or {}
      table.insert(passes[stage], term)
    end
    stages[term] = stage
  end
  return passes
end

---A formula, and whether it keeps the tiles that the shares have.
---@alias lunatile.Share {formula: lunatile.Formula, per_tile: boolean?}

---@class lunatile.Splitter
---@field formula lunatile.Formula
---@field counts lunatile.Size[] Of the partial results along each axis.
---@field scratch lunatile.FusedOperand[]
---@field done table<lunatile.Term, lunatile.Term> The load of each earlier pass's result.
local Splitter = {}
Splitter.__index = Splitter

---A new tensor in the workspace.
---@param type string
---@param is_partial boolean Or else it has one element along the reduced axes.
---@return lunatile.FusedOperand
function Splitter:tensor(type, is_partial)
  local shape = {}
  for axis, count in ipairs(self.counts) do
    shape[axis] = self.formula.reduced[axis] and not is_partial and 1 or count
  end
  table.insert(self.scratch, { name = "partial" .. #self.scratch + 1, type = type, align = 16,
    layout = core.algebra.row_major(shape) })
  return self.scratch[#self.scratch]
end

---Copies terms, with loads for what the earlier passes found.
---@return fun(term: lunatile.Term): lunatile.Term
function Splitter:copier()
  return formulas.copier(function(term, copy)
    local found = self.done[term]
    return term.op == "scan" and found and tables.merged(term, { copy(term[1]), found }) or found
  end)
end

---One stage's two formulas. The second has yet to store anything.
---@param pass lunatile.Term[]
---@return lunatile.Term[] partials The stores of the first.
---@return table<lunatile.Term, lunatile.Term> merged What each term is in the second.
function Splitter:stage(pass)
  local copy, partials, merged, loads = self:copier(), {}, {}, {}
  local function partial(like, value, type)
    local operand = self:tensor(type or like.computed, true)
    partials[#partials + 1] = { value, op = "store", place = like.place,
      operand = tables.merged(operand, { per_tile = true }) }
    return { op = "load", operand = operand }
  end
  for _, term in ipairs(pass) do
    local centre, difference = centre_of(term)
    if term.op == "scan" then
      merged[term] = { partial(term, reduce(term, "add", copy(term[1]))), op = "scan",
        computed = term.computed, type = term.computed, place = term.place }
    elseif term.operation:find "^arg" then
      local operation = term.operation:sub(4) .. "imum"
      local bests = partial(term, reduce(term, operation, copy(term[1])))
      local is_best = map("bit_or", map("equal", bests, reduce(term, operation, bests)),
        map("not_equal", bests, bests))
      merged[term] = reduce(term, "minimum",
        map("where", is_best, partial(term, copy(term), "i32"), constant(NO_PLACE)), "i32")
    elseif centre and centre.operation == "maximum" then -- A tile of -inf must add 0, and not NaN.
      local lowest = constant(-select(3, core.precision(term.computed)))
      local own = map("subtract", copy(centre[1]), map("maximum", copy(centre), lowest))
      merged[term] = reduce(term, "add", map("multiply",
        map("exp", map("subtract", loads[centre], merged[centre])),
        partial(term, reduce(term, "add", map("exp", own)))))
    elseif centre then
      local count = { op = "count" }
      local own = map("subtract", copy(centre[1]), map("divide", copy(centre), count))
      local counts = partial(term, count)
      local mean = map("divide", merged[centre], copy(difference[2][2]))
      local gap = map("subtract", map("divide", loads[centre], counts), mean)
      merged[term] = reduce(term, "add", map("add",
        partial(term, reduce(term, "add", map("multiply", own, own))),
        map("multiply", counts, map("multiply", gap, gap))))
    else
      loads[term] = partial(term, copy(term))
      merged[term] = tables.merged(term, { loads[term] })
    end
  end
  return partials, merged
end

---@param formula lunatile.Formula
---@param tile integer[]
---@return lunatile.Share[] shares To run in order.
---@return lunatile.FusedOperand[] scratch
function M.split(formula, tile)
  local parts, counts, shares = formulas.parts(formula), {}, {}
  for axis, size in ipairs(formula.sizes) do
    counts[axis] = formula.reduced[axis] and extent.ceil_div(size, tile[axis]) or size
  end
  local self = setmetatable({ formula = formula, counts = counts, scratch = {}, done = {} },
    Splitter)
  local function add(sizes, reduced, stores, per_tile)
    shares[#shares + 1] = stores[1]
      and { formula = { sizes = sizes, reduced = reduced, stores = stores }, per_tile = per_tile }
  end
  local wide, passes, has_scan = formulas.wide(formula, parts.terms), M.passes(parts.terms), false
  local last = tables.map(formula.stores, function(store) return wide[store] and store end)
  local narrow = tables.map(formula.stores, function(store) return not wide[store] and store end)
  local twins = tables.set(tables.map(parts.operands, function(own) return own.same_as end))
  local must_wait = tables.map(narrow,
    function(store) return parts.loaded[store.operand] or twins[store.operand.name] end)[1]
  for stage, pass in ipairs(passes) do
    local partials, merged = self:stage(pass)
    local stores, is_last = {}, stage == #passes
    if is_last and not (last[1] and must_wait) then
      stores, narrow = tables.map(narrow, formulas.copier(function(term)
        return merged[term] or self.done[term]
      end)), {}
    end
    for _, term in ipairs((last[1] or not is_last) and pass or {}) do
      local is_scan = term.op == "scan"
      local operand = self:tensor(is_scan and term.computed
        or core.types[term.type].kind == "float" and term.computed or term.type, is_scan)
      stores[#stores + 1] = { merged[term], op = "store", operand = operand, place = term.place }
      local back = tables.map(tile, function() return 0 end)
      back[next(formula.reduced)], has_scan = -1, has_scan or is_scan
      self.done[term] = { op = "load", offset = is_scan and back or nil,
        operand = tables.merged(operand, { per_tile = is_scan or nil }) }
    end
    add(formula.sizes, formula.reduced, partials, true)
    add(counts, formula.reduced, stores)
  end
  add(formula.sizes, has_scan and formula.reduced or {}, tables.map(last, self:copier()), has_scan)
  local ones = args.joined(formula.sizes)
  for axis in pairs(formula.reduced) do
    ones[axis] = 1
  end
  add(ones, {}, tables.map(narrow, self:copier()))
  return shares, self.scratch
end

return M

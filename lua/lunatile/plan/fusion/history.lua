---Lets one compilation serve many sizes. A formula's first kernels have its sizes compiled in.
---When it comes again with others, those that have differed become extents, and constants that have
---become numbers, whose values each plan fixes.
---
---A row is fastest in one tile. So a large problem gets kernels for its rows' length, within a
---power of two, while enough compilations are left for those that serve any length.
---
---A stride is taken as the one below it, times that mode's size plus a gap. So compact and sliced
---tensors alike need no extents for their strides.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local extent = require "lunatile.algebra.extent"
local formulas = require "lunatile.plan.fusion.formula"
local packing = require "lunatile.support.packing"
local tables = require "lunatile.support.tables"
local through = require "lunatile.algebra.through"

local M = {}

local MOST_EXTENTS, MOST_REACH = 8, 2.0 ^ 56

local MOST_KERNELS = 8

---A problem is large from this many elements, where a row counts as no shorter than the second.
local LARGE, SHORTEST_ROW = 1 << 20, 1024

---The extents may reach this many elements together, which keeps a grid within its limit.
local MOST_ELEMENTS_LOG, MOST_SIZE_LOG, SHORTEST_LOG = 38, 30, 5

---By the text of a formula without its numbers, its Past. By the text of its terms alone, the set
---of the kernels that all such formulas have had.
---@alias lunatile.History table<string, lunatile.Past|table>

---@class lunatile.Past
---@field first lunatile.Figure[]
---@field row string? The lengths of its first rows, if they have kernels of their own.
---@field varied table<integer, boolean> By figure.
---@field fitted table<string, true> The kinds of row that have kernels of their own.
---@field is_ragged boolean? Whether any row has ended inside a vector.
---@field kernels integer How many its last plan had.

---@class lunatile.Generic
---@field formula lunatile.Formula
---@field extents table<string, integer>? Their values, if it has any of its own.
---@field constants table<string, number> By the numbers that stand for them.
---@field note fun(kernels: {identity: string}[])? Says what was built for it.

---@alias lunatile.Figure {value: any, is_row: boolean?, step: integer?, [string]: boolean}

---Copies a formula, with what `pick` gives for each of its sizes, gaps and constants.
---@param formula lunatile.Formula
---@param parts lunatile.FormulaParts
---@param pick fun(figure: lunatile.Figure): any
---@return lunatile.Formula
---@return string key What else there is to its layouts.
local function restated(formula, parts, pick)
  local step, words = 1, {}
  for _, operand in ipairs(parts.operands) do
    step = math.max(step, packing.count(operand.type, 16))
  end
  local sizes = {}
  for axis, size in ipairs(formula.sizes) do
    local is_last = axis == #formula.sizes and axis > 1
    sizes[axis] = pick { value = size, is_row = formula.reduced[axis] or is_last,
      is_reduced = formula.reduced[axis], step = is_last and step or 1 }
  end
  local operands = {}
  for _, operand in ipairs(parts.operands) do
    local shape, strides = operand.layout:leaves()
    local new_shape, new_strides, below = {}, {}, nil
    for _, mode in ipairs(tables.order(tables.map(strides, math.abs))) do
      local stride, sign = math.abs(strides[mode]), strides[mode] < 0 and -1 or 1
      local gap = below and stride % math.abs(strides[below]) == 0
        and stride // math.abs(strides[below]) - shape[below] or -1
      new_shape[mode] = shape[mode] == 1 and 1 or sizes[mode] or pick { value = shape[mode] }
      if gap >= 0 then
        new_strides[mode] = new_strides[below] * (strides[below] < 0 and -sign or sign) *
          (new_shape[below] + (gap > 0 and pick { value = gap, step = step, is_gap = true } or 0))
      else
        new_strides[mode] = stride <= 1 and strides[mode]
          or sign * pick { value = stride, step = step, is_gap = true }
      end
      words[#words + 1] = ("%d:%d:%d:%d"):format(mode, sign * math.min(stride, 2),
        math.max(math.min(gap, 1), -1), math.min(shape[mode], 2))
      below = stride > 0 and mode or below
    end
    operands[operand] =
      tables.merged(operand, { layout = core.algebra.layout(new_shape, new_strides) })
    words[#words + 1] = ("%s %d %s"):format(operand.type, operand.align, operand.same_as)
  end
  local copy = formulas.copier(function(term, copy)
    if term.op == "constant" and type(term.value) == "number" then
      local value = pick { value = term.value, is_constant = true }
      return type(value) == "table" and { op = "number", number = value } or nil
    elseif term.op == "coordinates" then
      local shape, strides = term.layout:leaves()
      for mode, size in ipairs(shape) do
        shape[mode] = size == 1 and 1 or sizes[mode]
      end
      return tables.merged(term, { layout = core.algebra.layout(shape, strides) })
    end
    return term.operand and tables.merged(term, tables.map(term, copy),
      { operand = operands[term.operand] })
  end)
  return { sizes = sizes, reduced = formula.reduced, stores = tables.map(formula.stores, copy) },
    table.concat(words, " ")
end

---@param formula lunatile.Formula
---@param parts lunatile.FormulaParts
---@return boolean
local function is_flat(formula, parts)
  for _, term in ipairs(parts.terms) do
    local layout = term.layout or term.operand and term.operand.layout
    if term.product or layout and (dynamic_layout.is(layout) or not through.is_plain(layout)
      or layout:depth() > 1) then
      return false
    end
  end
  return not tables.map(formula.sizes, extent.is)[1]
end

---Whether every layout can be addressed, and written if it is, at the highest of its extents.
---@param formula lunatile.Formula
---@return boolean
local function is_sound(formula)
  local parts = formulas.parts(formula)
  for _, operand in ipairs(parts.operands) do
    local shape, strides = operand.layout:leaves()
    local reach = 1.0
    local gaps = tables.map(strides, function(stride) return math.abs(extent.furthest(stride)) end)
    for _, mode in ipairs(tables.order(gaps)) do
      if parts.written[operand] and shape[mode] ~= 1 and gaps[mode] < reach then
        return false
      end
      reach = reach + 1.0 * gaps[mode] * (extent.high(shape[mode]) - 1)
    end
    if reach > MOST_REACH then
      return false
    end
  end
  return true
end

---@param count number
---@return integer
local function log2(count) return math.ceil(math.log(count, 2)) end

---What each figure that is to vary becomes.
---@param figures lunatile.Figure[]
---@param varies fun(place: integer): any
---@param rank integer The first figures are the sizes.
---@param fit {is_fitted: boolean?, is_ragged: boolean?} What may be assumed of its rows.
---@param generic lunatile.Generic Gets their values.
---@return table<integer, any>? replacements Nil if there would be too many extents.
local function replacements(figures, varies, rank, fit, generic)
  local fixed, count, found, shared, extents = 1.0, 0, {}, {}, 0
  for i = 1, rank do
    fixed, count = fixed * (varies(i) and 1 or figures[i].value), count + (varies(i) and 1 or 0)
  end
  local most, reach = math.min((MOST_ELEMENTS_LOG - log2(fixed)) // math.max(count, 1),
    MOST_SIZE_LOG), log2(fixed)
  for i, figure in ipairs(figures) do
    local value, name = figure.value, "n" .. i
    if varies(i) and figure.is_constant then
      found[i] = { name = name, type = math.type(value) == "float" and "f64" or "i64" }
      generic.constants[name] = value
    elseif varies(i) then
      local step = not fit.is_ragged and value % (figure.step or 1) == 0 and figure.step or 1
      local bits = math.max(figure.is_reduced and fit.is_fitted and 0
        or figure.is_gap and math.min(most, 16) or most, log2(value), SHORTEST_LOG)
      found[i] = figure.is_gap and shared[value] or dynamic_layout.extent(name, step, 1 << bits,
        { step = step })
      shared[value] = figure.is_gap and found[i] or shared[value]
      reach = reach + (i <= rank and bits or 0)
      extents = extents + (generic.extents[found[i].name] and 0 or 1)
      generic.extents[found[i].name] = value
    end
  end
  return extents <= MOST_EXTENTS and reach <= MOST_ELEMENTS_LOG + 2 and found or nil
end

---Decides which kernels a formula's rows get.
---@param past lunatile.Past
---@param sizes lunatile.Figure[]
---@param spent integer Kernels.
---@return {is_fitted: boolean?, is_ragged: boolean?}
local function fit_rows(past, sizes, spent)
  local row, rows, kind = 1.0, 1.0, ""
  for _, size in ipairs(sizes) do
    if size.is_reduced then
      row, kind = row * size.value, ("%s %d"):format(kind, math.max(log2(size.value), SHORTEST_LOG))
    else
      rows = rows * size.value
    end
  end
  if kind == "" then
    return {}
  end
  local is_ragged = sizes[#sizes].value % sizes[#sizes].step ~= 0
  past.is_ragged = past.is_ragged or is_ragged
  local ragged_kind = kind .. " ragged"
  if sizes[#sizes].is_reduced and rows * math.max(row, SHORTEST_ROW) >= LARGE
    and spent + 2 * past.kernels + (past.is_ragged and 1 or 0) <= MOST_KERNELS then
    past.fitted[is_ragged and ragged_kind or kind] = true
  end
  if past.fitted[kind] and not is_ragged then
    return { is_fitted = true }
  end
  return { is_fitted = past.fitted[ragged_kind], is_ragged = past.is_ragged }
end

---The form in which a problem's formula is to be compiled.
---@param problem lunatile.FusionProblem
---@return lunatile.Generic
function M.generic(problem)
  local formula, parts, history = problem.formula, problem.parts, problem.history
  local exact = { formula = formula, constants = {} }
  if not history or problem.device:info().kind == "cpu" or not is_flat(formula, parts) then
    return exact
  end
  local figures = {}
  local _, key = restated(formula, parts, function(figure)
    figures[#figures + 1] = figure
    return figure.value
  end)
  local text = formulas.text(formula, function(term)
    return math.type(term.value) or table.concat(term.value, ",")
  end):gsub("layout = %b()", "")
  local terms = ("%s %s %s"):format(problem.device, parts.operands[1].type,
    (text:gsub("; reduced along.*", "")))
  key = key .. terms .. text
  local row = table.concat(tables.map(figures,
    function(figure) return figure.is_row and figure.value end), " ")
  local past = history[key] or { first = figures, row = row, varied = {}, fitted = {}, kernels = 1 }
  local spent = history[terms] or {}
  history[key], history[terms] = past, spent
  local is_first = true
  for i, figure in ipairs(figures) do
    local first = past.first[i].value
    local differs = figure.value ~= first and (first == first or figure.value == figure.value)
    past.varied[i], is_first = past.varied[i] or differs, is_first and not differs
  end
  local generic = { extents = {}, constants = {} }
  local rank = #formula.sizes
  -- A formula that comes late, as when a size of 1 drops an axis, starts with what serves any size.
  for i = 1, past.first == figures and #spent >= MOST_KERNELS // 2 and rank or 0 do
    past.varied[i], past.row = figures[i].value > 1, nil
  end
  local found = not (is_first and past.row) and replacements(figures,
    function(i) return past.varied[i] and not (figures[i].is_row and row == past.row) end, rank,
    row == past.row and {} or fit_rows(past, { table.unpack(figures, 1, rank) }, #spent), generic)
  local place = 0
  generic.formula = found and args.if_possible(restated, formula, parts, function(figure)
    place = place + 1
    return found[place] or figure.value
  end)
  generic = generic.formula and args.if_possible(is_sound, generic.formula) and generic
    or exact --[[@as lunatile.Generic]]
  function generic.note(kernels)
    for _, kernel in ipairs(kernels) do
      spent[#spent + 1], spent[kernel.identity] = not spent[kernel.identity] or nil, true
    end
    past.kernels = #kernels
  end
  return generic
end

return M

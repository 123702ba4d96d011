---Formulas: what one fused kernel computes, over axes, with nothing said of tiles or threads.
---
---Each operand's layout has a mode for each axis, of size 1 where it does not vary along it. All
---reductions of a formula are over the same axes. Every load sees memory as it was before any
---store.
---
---  constant     The Lua number or extent `value`.
---  number       The one that a launch gives the slot `number`. It is as weak as a Lua number,
---               unless that `is_strong`.
---  load         `operand`. With an index as term 1, the operand has one more mode, which that
---               picks along, and `outside` is as for a gather.
---  coordinates  `offset` plus `layout` at each place, as `type`.
---  map          The `operation` of its terms.
---  to           Term 1, rounded to `type`.
---  reduce       Term 1 in the type `computed`, by `operation` over the reduced axes, as `type`.
---  scan         Likewise, the running sums along the one reduced axis.
---  product      An element of `product`, whose result has the formula's axes as its modes.
---  store        Writes term 1 to `operand`. With an index as term 2 it is a scatter, with `atomic`
---               and `outside`.
local args = require "lunatile.support.args"
local serial = require "lunatile.support.serial"
local tables = require "lunatile.support.tables"

local M = {}

---@class lunatile.FusedOperand
---@field name string Of its slot.
---@field type string
---@field layout lunatile.SizedLayout
---@field align integer
---@field per_tile boolean? Along the reduced axes it has an element for each tile.
---@field [string] any

---@class lunatile.Term
---@field op string
---@field operand lunatile.FusedOperand?
---@field number {name: string, type: string, is_strong: boolean?}?
---@field place {file: string, line: integer}? In the script.
---@field [integer] lunatile.Term
---@field [string] any

---@class lunatile.Formula
---@field sizes lunatile.Size[] Of the axes, from the slowest in memory.
---@field reduced table<integer, true> By axis.
---@field stores lunatile.Term[]

---@class lunatile.FormulaParts
---@field terms lunatile.Term[] Each after those that it uses.
---@field operands lunatile.FusedOperand[] With those of its products.
---@field numbers {name: string, type: string, is_strong: boolean?}[]
---@field products lunatile.Term[]
---@field written table<lunatile.FusedOperand, true>
---@field loaded table<lunatile.FusedOperand, true>

---@param formula {stores: lunatile.Term[]}
---@return lunatile.FormulaParts
function M.parts(formula)
  local parts = { terms = {}, operands = {}, numbers = {}, products = {}, written = {} }
  local seen = {}
  parts.loaded = {}
  local function add(list, item)
    if item and not seen[item] then
      list[#list + 1], seen[item] = item, true
    end
  end
  local function visit(term)
    if not seen[term] then
      for _, used in ipairs(term) do
        visit(used)
      end
      add(parts.terms, term)
      add(parts.numbers, term.number)
      for _, operand in ipairs(term.inputs or { term.operand }) do
        add(parts.operands, operand)
        parts[term.op == "store" and "written" or "loaded"][operand] = true
      end
      parts.products[#parts.products + 1] = term.product and term
    end
  end
  for _, store in ipairs(formula.stores) do
    visit(store)
  end
  return parts
end

---What an argmax has until a place wins.
M.NO_PLACE = (1 << 31) - 1

---@param operation string
---@param ... lunatile.Term
---@return lunatile.Term
function M.map(operation, ...) return { op = "map", operation = operation, ... } end

---@param value any
---@return lunatile.Term
function M.constant(value) return { op = "constant", value = value } end

---Makes a function that copies terms, each once.
---@param replace fun(term: lunatile.Term, copy: function): lunatile.Term? What stands for it.
---@return fun(term: lunatile.Term): lunatile.Term
function M.copier(replace)
  local copies = {}
  local function copy(term)
    if not copies[term] then
      copies[term] = replace(term, copy) or tables.merged(term, tables.map(term, copy))
    end
    return copies[term]
  end
  return copy
end

---Whether a layout varies along an axis.
---@param layout lunatile.SizedLayout
---@param axis integer
---@return boolean
function M.varies(layout, axis) return layout:inner():mode(axis - 1):size() ~= 1 end

---Finds the terms that vary along a reduced axis, and how many reductions each waits for in turn.
---@param formula lunatile.Formula
---@param terms lunatile.Term[]
---@return table<lunatile.Term, boolean> wide
---@return table<lunatile.Term, integer> stages
function M.wide(formula, terms)
  local wide, stages = {}, {}
  for _, term in ipairs(terms) do
    local layout = term.layout or term.operand and not term.operand.per_tile and term.operand.layout
    local found, stage = term.op == "scan" or term.op == "product", 0
    for axis in pairs(layout and formula.reduced or {}) do
      found = found or M.varies(layout, axis)
    end
    for _, used in ipairs(term) do
      found, stage = found or wide[used], math.max(stage, stages[used])
    end
    wide[term] = found and term.op ~= "reduce"
    stages[term] = stage + (term.op == "reduce" and 1 or 0)
  end
  return wide, stages
end

local OPERATORS = { add = "+", subtract = "-", multiply = "*", divide = "/" }
local DETAILS = { "type", "outside", "atomic", "layout", "offset" }

---@param term lunatile.Term
---@param words string[] The names of those that it uses.
---@return string
local function expression(term, words)
  if term.op == "map" and OPERATORS[term.operation] then
    return table.concat(words, (" %s "):format(OPERATORS[term.operation]))
  end
  for _, key in ipairs(DETAILS) do
    words[#words + 1] = term[key] ~= nil and ("%s = %s"):format(key, term[key]) or nil
  end
  for _, input in ipairs(term.inputs or {}) do
    words[#words + 1] = input.name
  end
  return ("%s(%s)"):format(term.op == "map" and term.operation
    or term.op == "load" and term.operand.name or term.product and "product " .. term.product.key
    or term.op .. (term.operation and " " .. term.operation or ""), table.concat(words, ", "))
end

---The terms as text, which is equal for formulas that differ only in their operands' specs.
---@param formula lunatile.Formula
---@param constant (fun(term: lunatile.Term): string)? By default, its value.
---@return string
function M.text(formula, constant)
  local names, lines = {}, {}
  for _, term in ipairs(M.parts(formula).terms) do
    local name = (term.operand or term.number or {}).name
    if term.op == "constant" then
      names[term] = constant and constant(term) or args.class(term.value) and tostring(term.value)
        or serial.text(term.value, tostring) .. (math.type(term.value) == "float"
          and term.value % 1 == 0 and math.abs(term.value) < 1e15 and ".0" or "")
    elseif name and not term[1] then
      names[term] = name
    else
      names[term] = term.op == "store" and name or "v" .. #lines + 1
      lines[#lines + 1] = ("%s = %s"):format(names[term],
        expression(term, tables.map(term, function(used) return names[used] end)))
    end
  end
  local axes = tables.map(args.sorted_keys(formula.reduced), function(axis) return axis - 1 end)
  lines[#lines + 1] = axes[1] and "reduced along " .. table.concat(axes, ", ")
  return table.concat(lines, "; ")
end

return M

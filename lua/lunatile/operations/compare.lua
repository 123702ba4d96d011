---Compares two whole tensors where they lie, for lt.verify and the tuner.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local link = require "lunatile.kernel.link"
local new_kernel = require("lunatile.kernel.script").new
local operations = require "lunatile.operations"
local spec = require("lunatile.tensor.spec").new
local lt = require("lunatile.kernel.trace.vocabulary").language

local M = {}

local TILE, MOST_ELEMENTS, INFINITY = 1024, 1 << 40, math.huge
local PARTS = { c64 = "f32", c128 = "f64" }

---What must be equal, if there is no tolerance.
local EXACTNESS = { values = 1, bits = 2 }

---@class lunatile.Comparison
---@field first integer? The index of the first element whose share of the tolerance is over 1.
---@field wrong number How many there are.
---@field peak number The largest share.
---@field shares number This and the next two are sums of squares.
---@field misses number
---@field values number Of the finite ones that were expected.
local TOTALS = { "values", "wrong", "shares", "misses", "peak" }

---Both tensors have a mode of elements and one of their parts. Two NaNs are equal values.
local function compare(got, expected, first, totals, relative, absolute, rounding, largest, exact)
  lt.place { file = "lunatile", line = 1 } -- Not the caller's, so that it compiles only once.
  local count, parts = table.unpack(got:shape())
  local block = lt.block_coordinates(lt.ceil_div(count, TILE))
  local a = got:local_tile({ TILE, parts }, { block, 0 }, { outside = 0 })
  local b = expected:local_tile({ TILE, parts }, { block, 0 }, { outside = 0 })
  local word = "u" .. core.types[got:type()].bits
  local is_same = lt.where(exact:equal(EXACTNESS.bits), a:recast(word):equal(b:recast(word)),
    a:equal(b) | a:not_equal(a) & b:not_equal(b))

  local x, y = a:to "f64", b:to "f64"
  local is_finite = y:abs():less(INFINITY)
  lt.atomic_add(totals:slice(0), (lt.where(is_finite, y, 0) ^ 2):sum())
  lt.when(lt.where(is_same, 0, 1):max():equal(1), function()
    local bounded = y:clamp(-largest, largest)
    local miss = (x:clamp(-largest, largest) - bounded):abs() - rounding * bounded:abs()
    local share = lt.where(miss:less_equal(0), 0, miss / (absolute + relative * bounded:abs()))
    share = lt.where(is_same, 0, lt.where(exact:equal(0) & share:equal(share), share, INFINITY))

    local worst = share:max(1)
    local is_wrong = worst:greater(1)
    local places = worst:coordinates(0):to "i64" + block:to "i64" * TILE
    lt.atomic_min(first:slice(0), lt.where(is_wrong, places, MOST_ELEMENTS):min())
    for i, terms in ipairs { is_wrong:to "f64", share ^ 2 / parts,
      lt.where(is_finite | share:greater(0), x - y, 0) ^ 2 } do
      lt.atomic_add(totals:slice(i), terms:sum())
    end
    -- Floats that are not negative are in the order of their bits.
    lt.atomic_max(totals:recast "i64":slice(#TOTALS - 1), worst:max():recast "i64")
  end)
end

local kernel = new_kernel(compare, { name = "compare", threads = 256 })

---@param type string
---@param count lunatile.Size
---@return string type
---@return lunatile.Layout layout
local function as_parts(type, count)
  return PARTS[type] or type, algebra.row_major { count, PARTS[type] and 2 or 1 }
end

---@type table<lunatile.Device, table<string, lunatile.Description>>
local known = setmetatable({}, { __mode = "k" })

---The one plan that compares tensors of a type, whatever their size.
---@param device lunatile.Device
---@param type string
---@return lunatile.Description
function M.describe(device, type)
  known[device] = known[device] or {}
  if not known[device][type] then
    local part, layout = as_parts(type, dynamic_layout.extent("count", 1, MOST_ELEMENTS))
    local flat = spec(part, layout, { align = core.types[part].bytes })
    known[device][type] = descriptions.of(link.deferring(kernel.plan, kernel, flat, flat,
      spec("i64", algebra.layout { 1 }), spec("f64", algebra.layout(#TOTALS)),
      0.0, 0.0, 0.0, 0.0, 0, { device = device }))
  end
  return known[device][type]
end

---@param tensor lunatile.Tensor
---@return lunatile.Tensor parts Its own memory, if that is in the order of its indices.
local function flattened(tensor)
  local type, flat = tensor:type(), algebra.layout(tensor:layout():size())
  local copy <close> = tensor:layout():coalesce() ~= flat:coalesce()
    and operations.copy(tensor:device():tensor(type, flat, { zero = false }), tensor) or nil
  return core.retyped(copy or tensor, as_parts(type, flat:size()))
end

---@param got lunatile.Tensor
---@param expected lunatile.Tensor Of the same type and size.
---@param tolerance lunatile.Tolerance|"values"|"bits" Or what must be equal.
---@return lunatile.Comparison
function M.tensors(got, expected, tolerance)
  local device, found = got:device(), {}
  local first <close> = device:tensor("i64", algebra.layout { 1 })
  local totals <close> = device:tensor("f64", algebra.layout(#TOTALS))
  first:set(0, MOST_ELEMENTS)
  if got:layout():size() > 0 then
    local a <close>, bounds = flattened(got), EXACTNESS[tolerance] and {} or tolerance
    local b <close> = flattened(expected)
    link.plan(M.describe(device, got:type())) { a, b, first, totals, bounds.relative or 0,
      bounds.absolute or 0, bounds.rounding or 0, bounds.largest or INFINITY,
      EXACTNESS[tolerance] or 0 }
  end
  for i, name in ipairs(TOTALS) do
    found[name] = totals:get(i - 1)
  end
  found.first = found.wrong > 0 and first:get(0) or nil
  return found
end

return M

---Sums, means, extremes and running sums over a tile's modes.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local elementwise = require "lunatile.kernel.trace.elementwise"
local index = require "lunatile.kernel.ir.index"
local recorder = require "lunatile.kernel.trace.recorder"
local reshapes = require "lunatile.kernel.trace.reshapes"
local shapes = require "lunatile.kernel.trace.shapes"
local tiles = require "lunatile.kernel.trace.tile"

local types = core.types

local M = {}

local OPERATIONS = { sum = "add", mean = "mean", max = "maximum", min = "minimum",
  argmax = "argmax", argmin = "argmin" }

---Integers are summed in 64 bits. A tile is too small for a sum of bytes to pass 32.
---@param name string
---@param type string
---@return string computed
---@return string seen
function M.types(name, type)
  local kind = types[type].kind
  if (name == "sum" or name == "cumsum") and (kind == "integer" or kind == "bool") then
    local seen = core.compute_type(type):find "^u" and "u64" or "i64"
    return types[type].bits <= 8 and "i32" or seen, seen
  elseif name == "mean" and (kind == "integer" or kind == "bool") then
    return "f32", "f32"
  elseif kind == "complex" and name ~= "sum" and name ~= "cumsum" and name ~= "mean" then
    args.fail("%s is not defined on %s", name, type)
  end
  return kind == "bool" and "i32" or core.compute_type(type), name:find "^arg" and "i32" or type
end

---@param tile lunatile.Tile
---@param operation string
---@param modes integer[] From 0, rising.
---@param computed string
---@param keep boolean?
---@return lunatile.Tile
function M.reduce(tile, operation, modes, computed, keep)
  local value = tiles.value(tile, computed)
  if not modes[1] then
    return tiles.of_value(value)
  end
  local kept, is_reduced = { table.unpack(tile.shape) }, {}
  for _, mode in ipairs(modes) do
    kept[mode + 1], is_reduced[mode + 1] = 1, true
  end
  local result = tiles.of_value(recorder.emit { value, op = "reduce", operation = operation,
    modes = modes, shape = kept, type = operation:find "^arg" and "i32" or computed })
  if keep then
    return result
  end
  local shape, at = {}, {}
  for i, size in ipairs(kept) do
    at[i] = index.coordinate(#shape, size)
    shape[#shape + 1] = not is_reduced[i] and size or nil
  end
  return tiles.view(result, shape, at)
end

---@param given any A mode, a list of them, or nil for all.
---@param rank integer
---@param name string
---@return integer[] modes From 0, rising.
local function read_modes(given, rank, name)
  local modes, seen = {}, {}
  local is_list = shapes.is_plain(given)
  for i, mode in ipairs(is_list and check.list(given, name .. ": the modes") or { given }) do
    modes[i] = shapes.mode(mode, rank, name) - 1
    if seen[modes[i]] then
      args.fail("%s: the mode %d is given twice", name, modes[i])
    end
    seen[modes[i]] = true
  end
  for i = 1, given == nil and rank or 0 do
    modes[i] = i - 1
  end
  table.sort(modes)
  return modes
end

local CHECKS = {}
for name in pairs(OPERATIONS) do
  CHECKS[name] = args.fields(name, { keep = "boolean?" })
end

---Reads a reduction's arguments.
---@param name string
---@param shape lunatile.Size[]
---@param modes any
---@param options any
---@return integer[] modes From 0, rising.
---@return boolean? keep
---@return boolean? is_flat Whether the operand is first to be made one mode.
function M.read(name, shape, modes, options)
  if options == nil and shapes.is_plain(modes) and type(next(modes)) == "string" then
    modes, options = nil, modes
  end
  local keep, rank = options ~= nil and CHECKS[name](options).keep, #shape
  if (name == "max" or name == "min") and modes ~= nil and not shapes.is_plain(modes)
    and not check.is_within(math.tointeger(modes), -rank, rank - 1) then
    args.fail("%s reduces over a mode, and %s is no mode of the shape %s: lt.%s(x, y) compares "
      .. "two values", name, core.describe(modes), shapes.text(shape), OPERATIONS[name])
  end
  local is_flat = name:find "^arg" and modes == nil and rank ~= 1
  modes = read_modes(modes, is_flat and 1 or rank, name)
  if name:find "^arg" and #modes ~= 1 then
    args.fail("%s takes one mode, or none for the place in row-major order", name)
  end
  return modes, keep, is_flat
end

for name, operation in pairs(OPERATIONS) do
  M[name] = function(operand, given, options)
    local tile = tiles.read(operand, name)
    local rank, modes, keep, is_flat = #tile.shape, M.read(name, tile.shape, given, options)
    tile = is_flat and reshapes.reshape(tile, -1) or tile
    local computed, seen = M.types(name, tile.type)
    local result = M.reduce(tile, operation, modes, computed, keep and not is_flat)
    if is_flat and keep then
      local ones = {}
      for i = 1, rank do
        ones[i] = 1
      end
      result = tiles.stretched(result, ones)
    end
    result.type = seen
    return result
  end
end

---@param operand any
---@param mode any With none, the elements are taken in row-major order.
---@return lunatile.Tile
function M.cumsum(operand, mode)
  local tile = tiles.read(operand, "cumsum")
  if mode == nil then
    tile, mode = reshapes.reshape(tile, -1), 0
  end
  mode = shapes.mode(mode, #tile.shape, "cumsum") - 1
  local computed, seen = M.types("cumsum", tile.type)
  return tiles.of_value(recorder.emit { tiles.value(tile, computed), op = "scan", mode = mode,
    type = computed, shape = tile.shape }, seen)
end

local check_tolerances = args.options("allclose", { "rtol", "atol" })

---Whether every |a - b| is at most atol + rtol * |b|. An infinity is close only to itself.
---@param words table The `read`, `to`, `apply` and `min` of tiles, or of whole tensors.
---@param a any
---@param b any
---@param options {rtol: any, atol: any}?
---@return lunatile.Tile
function M.are_close(words, a, b, options)
  options = check_tolerances(options)
  local function inexact(operand)
    local tile = words.read(operand, "allclose")
    local kind = types[tile.type].kind
    return not tile.weak and (kind == "integer" or kind == "bool") and words.to(tile, "f64") or tile
  end
  local apply = words.apply
  a, b = inexact(a), inexact(b)
  local gap = apply("abs", apply("subtract", a, b))
  local allowed = apply("add", apply("multiply", apply("abs", b), args.default(options.rtol, 1e-5)),
    args.default(options.atol, 1e-8))
  return words.min(apply("bit_or", apply("equal", a, b),
    apply("bit_and", apply("less_equal", gap, allowed), apply("less", gap, math.huge))))
end

local OF_TILES = { read = tiles.read, to = elementwise.to, apply = elementwise.apply, min = M.min }

---@param a any
---@param b any
---@param options any
---@return lunatile.Tile
function M.allclose(a, b, options) return M.are_close(OF_TILES, a, b, options) end

return M

---Compares two whole flat tensors where they lie.
local algebra = require "lunatile.algebra"
local core = require "lunatile.core"

local M = {}

local THREADS, MOST_BLOCKS = 256, 4096
local PARTS = { c64 = "f32", c128 = "f64" }

---A value may be this far from the expected one: absolute + relative * |expected|.
---@class lunatile.Tolerance
---@field relative number
---@field absolute number

---@param device lunatile.Device
---@param type string
---@return lunatile.Kernel
function M.kernel(device, type)
  return device:kernel {
    name = "compare", file = "lunatile:compare.cu",
    types = { Part = PARTS[type] or type }, constants = { THREADS = THREADS },
    params = {
      { name = "got", type = type, access = "read" },
      { name = "expected", type = type, access = "read" },
      { name = "first", type = "i64", access = "write" }, { name = "count", type = "i64" },
      { name = "relative", type = "f64" }, { name = "absolute", type = "f64" },
      { name = "exact", type = "i32" },
    },
  }
end

---@param got lunatile.Tensor
---@param expected lunatile.Tensor
---@param tolerance lunatile.Tolerance?
---@return integer?
local function on_gpu(got, expected, tolerance)
  local device, parts = got:device(), PARTS[got:type()] and 2 or 1
  local count = got:layout():size() * parts
  local first <close> = device:tensor("i64", algebra.layout(1))
  first:set(0, count)
  M.kernel(device, got:type()):launch(
    { grid = math.min(MOST_BLOCKS, count // THREADS + 1), block = THREADS }, got, expected, first,
    count, tolerance and tolerance.relative or 0, tolerance and tolerance.absolute or 0,
    tolerance and 0 or 1)
  local index = first:get(0)
  return index < count and index // parts or nil
end

---@param x lunatile.Scalar
---@param y lunatile.Scalar
---@param tolerance lunatile.Tolerance
---@return boolean
local function agree(x, y, tolerance)
  if type(x) == "table" and type(y) == "table" then
    return agree(x[1], y[1], tolerance) and agree(x[2], y[2], tolerance)
  end
  local size = math.abs(y + 0.0)
  return x == y or x ~= x and y ~= y
    or size < math.huge and math.abs(x + 0.0 - y) <= tolerance.absolute + tolerance.relative * size
end

---@param got lunatile.Tensor
---@param expected lunatile.Tensor
---@param tolerance lunatile.Tolerance?
---@return integer?
local function on_cpu(got, expected, tolerance)
  local x, y, width = got:bytes(), expected:bytes(), core.types[got:type()].bytes
  for index = 0, x == y and -1 or got:layout():size() - 1 do
    local from, to = index * width + 1, (index + 1) * width
    if x:sub(from, to) ~= y:sub(from, to)
      and not (tolerance and agree(got:get(index), expected:get(index), tolerance)) then
      return index
    end
  end
  return nil
end

---The first index at which the tensors disagree, if there is one.
---@param got lunatile.Tensor
---@param expected lunatile.Tensor
---@param tolerance lunatile.Tolerance? Without one, the bits must be equal.
---@return integer?
function M.first_difference(got, expected, tolerance)
  return (got:device():info().kind == "cpu" and on_cpu or on_gpu)(got, expected, tolerance)
end

return M

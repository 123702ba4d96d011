---Evaluates a Tensile problem by its definition, in plain Lua, and compares a device with that.
local assert = require "luassert"
local lt = require "lunatile"

local M = {}

local ALPHA, BETA, GAP = 2, -1, 7

---All of a tensor's memory, gaps included.
function M.flat(tensor) return tensor:view(lt.layout(tensor:layout():cosize())) end

local function pair(value) return type(value) == "table" and value or { value, 0 } end

-- Fills the tensor with integers so small that every type holds them and their sums exactly.
local function randomize(tensor)
  local complex, values = lt.types[tensor:type()].kind == "complex", {}
  local host = lt.device "cpu":tensor(tensor:type(), M.flat(tensor):layout())
  for i = 0, host:layout():size() - 1 do
    values[i] = { math.random(-2, 2), complex and math.random(-2, 2) or 0 }
    host:set(i, complex and values[i] or values[i][1])
  end
  lt.copy(M.flat(tensor), host)
  return values
end

-- Iterates over all coordinates of the indices from `first` to `last`, changing `at` in place.
local function coordinates(at, sizes, first, last)
  local total, count = 1, -1
  for index = first, last do
    total = total * sizes[index + 1]
  end
  return function()
    count = count + 1
    if count < total then
      local rest = count
      for index = first, last do
        at[index], rest = rest % sizes[index + 1], rest // sizes[index + 1]
      end
      return at
    end
  end
end

-- Returns a function from coordinates to the tensor's address, which is nil in the padding.
local function addressing(problem, tensor)
  local sizes, pads, stride = problem.sizes, problem["zeroPad" .. tensor] or {}, {}
  for dimension, index in ipairs(problem["indices" .. tensor]) do
    stride[index] = problem["strides" .. tensor][dimension]
  end
  local letters = tensor < "C" and problem.name:match("_" .. tensor .. "(%a*)") or ""
  return function(at)
    local term, address = {}, 0
    for index, step in pairs(stride) do
      local mirrored = letters:find(string.char(("I"):byte() + index))
      term[index] = (mirrored and sizes[index + 1] - 1 - at[index] or at[index]) * step
      address = address + term[index]
    end
    for _, pad in ipairs(pads) do
      local anchor, sum, start, finish = table.unpack(pad)
      local position = term[anchor] + term[sum]
      local edge = sizes[anchor + 1] * stride[anchor] + (sizes[sum + 1] - 1) * stride[sum] - finish
      if position < start or position >= edge then
        return nil
      end
      address = address - start
    end
    return address
  end
end

local function evaluate(problem, a, b, c)
  local sizes, kept, at, d = problem.sizes, #problem.indicesD, {}, {}
  local in_a, in_b = addressing(problem, "A"), addressing(problem, "B")
  local in_c, in_d = addressing(problem, "C"), addressing(problem, "D")
  local sign_a = problem.name:find "_A%a*C_B" and -1 or 1
  local sign_b = problem.name:match "_A%a*_B(%a*)_":find "C" and -1 or 1
  local lanes = problem.types[1] == "4xi8" and 4 or 1
  for _ in coordinates(at, sizes, 0, kept - 1) do
    local real, imaginary = 0, 0
    for _ in coordinates(at, sizes, kept, #sizes - 1) do
      local i, j = in_a(at), in_b(at)
      for lane = 0, i and j and lanes - 1 or -1 do
        local x, y = a[i * lanes + lane], b[j * lanes + lane]
        real = real + x[1] * y[1] - sign_a * x[2] * sign_b * y[2]
        imaginary = imaginary + x[1] * sign_b * y[2] + sign_a * x[2] * y[1]
      end
    end
    local old = c and c[in_c(at)] or { 0, 0 }
    d[in_d(at)] = { ALPHA * real + BETA * old[1], ALPHA * imaginary + BETA * old[2] }
  end
  return d
end

---Asserts that the device computes the problem exactly, and leaves the gaps of D alone.
function M.check(dev, problem)
  math.randomseed(#problem.name)
  local a, b, out, c = problem:tensors(dev)
  local expected = evaluate(problem, randomize(a), randomize(b), c and randomize(c))
  M.flat(out):fill(GAP)
  lt.plan { problem, device = dev } { a, b, out = out, c = c, alpha = ALPHA, beta = c and BETA }
  local got = lt.copy(lt.device "cpu":tensor(out:type(), M.flat(out):layout()), M.flat(out))
  for address = 0, got:layout():size() - 1 do
    assert.same(expected[address] or { GAP, 0 }, pair(got:get(address)),
      ("%s at %d"):format(problem, address))
  end
end

return M

---What the specs of absent and idle elements share: tiles that overhang, and the sums to expect.
local assert = require "luassert"
local lt = require "lunatile"
local programs = require "spec.language.programs"

local list, matrix = programs.list, programs.matrix
local cpu = lt.device "cpu"

local M = {}

function M.run(f, inputs, shape) return programs.run(cpu, f, inputs, shape) end
function M.one(f, ...) return M.run(f, { ... }, { 1 })[1] end
function M.integers(values) return cpu:from_table("i32", values) end
function M.first(x, shape) return x:local_tile(shape, list(#shape, function() return 0 end)) end
function M.put(out, value) lt.copy(M.first(out, value:shape()), value) end

function M.fold(values, combine)
  local total = values[1]
  for i = 2, #values do
    total = combine(total, values[i])
  end
  return total
end

function M.sum(values) return M.fold(values, function(a, b) return a + b end) end

function M.near(expected, actual)
  if type(expected) == "table" then
    assert.equal(#expected, #actual)
    for i = 1, #expected do
      M.near(expected[i], actual[i])
    end
  else
    assert.near(expected, actual, 1e-5)
  end
end

M.X = matrix(3, 5, function(i, j) return -1 - (i * 7 + j * 3) % 5 - i end)

function M.by_row(f) return list(#M.X, function(i) return f(M.X[i + 1]) end) end

return M

---The reduction of split-K. A family's kernel writes the plain sum over each
---slice of K to scratch, and the step made here adds those and applies the epilogue.
local extent = require "lunatile.algebra.extent"
local fallback = require "lunatile.families.common.fallback"
local fused = require "lunatile.families.fused"
local lt = require "lunatile.algebra"
local matrices = require "lunatile.families.common.matrices"
local rates = require "lunatile.families.common.rates"

local M = {}

local THREADS = 128
local MOST_BLOCKS = 1 << 16

---The kernel counts the partial sums in 32 bits.
M.MOST_SUMS = 1 << 30

---Where the partial sums go: (m, n, share + shares * batch), with out's fastest mode contiguous.
---@param problem lunatile.Problem
---@param element string
---@param shares integer
---@return lunatile.Layout
---@return number bytes
---@return lunatile.Layout padded
function M.layout(problem, element, shares)
  local m, n, _, batch = matrices.sizes(problem)
  return matrices.pitched(element, { m, n, batch * shares },
    (matrices.fastest_mode(problem.grouped.out)))
end

---The partial sums are mostly still in L2.
---@param bytes number
---@return number seconds
function M.cost(bytes)
  return 2e-6 + bytes / 4e12
end

---Adds the scratch tensor "partial", and the step that turns it into the result.
---@param steps lunatile.Steps
---@param problem lunatile.Problem
---@param element string
---@param shares integer
function M.append(steps, problem, element, shares)
  local layout, _, padded = M.layout(problem, element, shares)
  local programmatic = rates.capability(problem.device) >= 90
  local _, _, out, c = table.unpack(fallback.slots(problem))
  local description = {
    name = "split_k",
    file = "lunatile:split_k.cu",
    types = {
      Partial = element, Output = problem.operands.out:type(), Addend = problem.operands.c:type(),
    },
    constants = {
      THREADS = THREADS, PROGRAMMATIC = programmatic, GROUP = shares <= 4 and 4 or 16,
      CONTIGUOUS = matrices.fastest_mode(problem.grouped.out),
    },
    params = {
      { name = "partial", type = element, layout = padded, access = "read", align = 16 },
      out, c,
      { name = "partial_layout", type = "layout", layout = layout },
      { name = "out_layout", type = "layout", layout = problem.grouped.out },
      { name = "c_layout", type = "layout", layout = problem.grouped.c },
      { name = "alpha", type = problem.scalar_type },
      { name = "beta", type = problem.scalar_type, needs = "c" },
      { name = "shares", type = "i32" },
    },
  }
  fused.add(description, problem)
  local blocks = extent.ceil_div(padded:size() // shares * lt.types[element].bytes, 16 * THREADS)
  local plan = problem.device:kernel(description):plan({
    grid = extent.minimum(blocks, MOST_BLOCKS), block = THREADS, programmatic = programmatic,
  }, { shares = shares })
  table.insert(steps.scratch, { name = "partial", type = element, layout = padded })
  table.insert(steps, { plan })
  table.insert(steps.notes, ("split-K: %d slices, whose sums are added in order"):format(shares))
end

return M

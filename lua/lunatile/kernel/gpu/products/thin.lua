---Rewrites each product of a matrix and a vector as a multiplication and a sum. No element of the
---larger operand is used twice, so staging it would gain nothing.
local builder = require "lunatile.kernel.ir.builder"
local index = require "lunatile.kernel.ir.index"

local M = {}

---@param it lunatile.Instruction
---@return boolean
local function is_thin(it)
  local rows = #it[1].shape - 1
  return not it.by and (it[1].shape[rows] == 1 or it[2].shape[rows] == 1)
end

---@param build lunatile.Builder
---@param product lunatile.Instruction
local function expand(build, product)
  local array, rank = product.array, #product[1].shape
  local type, shape = (array or product).type, (array or product).shape
  local joint, factors = { table.unpack(shape) }, {}
  joint[rank + 1] = product[1].shape[rank]
  for i = 1, 2 do
    local at = index.coordinates(joint)
    table.remove(at, rank + 1 - i)
    factors[i] = build:view(build:convert(product[i], type), joint, at)
  end
  local sums = build:reduce("add", build:map("multiply", type, factors[1], factors[2]), { rank })
  local sum = build:view(sums, shape, index.coordinates(sums.shape))
  if array then
    build:store_whole(array, build:map("add", type, build:load_whole(array), sum))
  else
    build:rename(product, sum)
  end
end

---@param program lunatile.Program
function M.expand(program)
  local build = builder.new(program)
  local function visit(it)
    if it.op == "product" and is_thin(it) then
      expand(build, it)
    elseif build:keep(it).body then
      build:rewrite(it, visit)
    end
  end
  build:rewrite(program, visit)
end

return M

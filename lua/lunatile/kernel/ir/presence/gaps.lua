---Keeps a product exact when an operand has gaps: missing elements that are not whole rows or
---columns, or that only the running kernel knows of.
---
---A gap is made 0, which leaves its terms out unless the other factor is infinite or NaN. So the
---block looks for such a factor, and if it finds one, sums a term at a time instead.
---
---Until this pass, operands 3 and 4 of such a product are bool tiles, false at the gaps of operands
---1 and 2. Pruning lists in its `gapped` the operands that may have one where it would be observed.
local builder = require "lunatile.kernel.ir.builder"
local index = require "lunatile.kernel.ir.index"

local M = {}

---@param build lunatile.Builder
---@param tile lunatile.Instruction Of bool.
---@param truth boolean
---@return lunatile.Instruction scalar Whether any element is that.
local function any(build, tile, truth)
  local modes, origin = {}, {}
  for i = 1, #tile.shape do
    modes[i], origin[i] = i - 1, 0
  end
  local found = build:reduce(truth and "maximum" or "minimum", build:convert(tile, "i32"), modes)
  return build:map("equal", "bool", build:view(found, {}, origin),
    build:constant("i32", truth and 1 or 0))
end

---Whether an operand has an element that 0 does not cancel, or that tf32 may round to one.
---@param build lunatile.Builder
---@param operand lunatile.Instruction
---@param type string Of the sums.
---@return lunatile.Instruction
local function has_infinite(build, operand, type)
  local x = build:convert(operand, type)
  local twice = build:map("add", type, x, x)
  return any(build, build:map("not_equal", "bool", build:map("subtract", type, twice, twice),
    build:constant(type, 0)), true)
end

---@param build lunatile.Builder
---@param operands lunatile.Instruction[] The two factors, and where each has no gap.
---@param sums lunatile.Storage
local function add_terms(build, operands, sums)
  local shape, type = sums.shape, sums.type
  local loop = build:add { op = "loop", count = operands[1].shape[#shape] }
  build:within(loop, function()
    local seen = {}
    for i, operand in ipairs(operands) do
      local at = index.coordinates(shape)
      table.remove(at, #shape - 1 + i % 2)
      at[#shape] = index.step(loop)
      seen[i] = build:view(operand, shape, at)
    end
    local old = build:load_whole(sums)
    local term = build:map("multiply", type, build:convert(seen[1], type),
      build:convert(seen[2], type))
    build:store_whole(sums, build:map("where", type, build:map("bit_and", "bool", seen[3], seen[4]),
      build:map("add", type, old, term), old))
  end)
end

---@param build lunatile.Builder
---@param product lunatile.Instruction
---@param operands lunatile.Instruction[]
local function guard(build, product, operands)
  local sums, shape = product.array, product.shape
  local type, leaks = (sums or product).type, build:constant("bool", false)
  for _, i in ipairs(product.gapped) do
    leaks = build:map("bit_or", "bool", leaks, build:map("bit_and", "bool",
      any(build, operands[i + 2], false), has_infinite(build, operands[3 - i], type)))
  end
  if not sums then
    sums = build:make { space = "registers", type = type, shape = shape } --[[@as any]]
    sums.name = "sums_" .. sums.id
    build:add { op = "declare", array = sums }
    build:store_whole(sums, build:broadcast(build:constant(type, 0), shape))
  end
  build:within(build:add { op = "when", build:map("bit_not", "bool", leaks) }, function()
    build:add { product[1], product[2], op = "product", array = sums, shape = shape,
      by = product.by, tf32 = product.tf32 }
  end)
  build:within(build:add { op = "when", leaks }, function() add_terms(build, operands, sums) end)
  if not product.array then
    build:rename(product, build:load_whole(sums))
  end
end

---@param program lunatile.Program
function M.run(program)
  local build = builder.new(program)
  local function visit(instruction)
    local gapped, operands = instruction.gapped, { table.unpack(instruction) }
    if gapped then
      instruction[4], instruction[3] = nil, nil
    end
    if gapped and gapped[1] then
      guard(build, instruction, operands)
    elseif build:keep(instruction).body then
      build:rewrite(instruction, visit)
    end
  end
  build:rewrite(program, visit)
end

return M

---Joins two products that share their first operand, as a gated layer's do, into instructions of
---twice the width. That operand is then read from shared memory once. TMA puts the two second
---operands side by side in each stage, and the sums stay in their own arrays.
local algebra = require "lunatile.algebra"
local arrangements = require "lunatile.kernel.gpu.hopper.arrangements"
local channels = require "lunatile.kernel.gpu.hopper.channels"
local descriptors = require "lunatile.kernel.gpu.hopper.descriptors"
local index = require "lunatile.kernel.ir.index"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

---@param g lunatile.Lowering
---@param it lunatile.Instruction A product.
---@return boolean
local function can_widen(g, it)
  local way, b = it.way, it[2]
  return it.is_asynchronous and it.array and not it.held and not it.by
    and way.pieces * way.across == 1
    and 2 * way.columns <= arrangements.most_columns(g.team.size // arrangements.THREADS)
    and b.array.id == 0 and b.array.channel and programs.is_identity(b.at, b.shape, b.array.shape)
end

---@param loop lunatile.Instruction
---@return lunatile.Instruction[] products None if the loop does more than they need.
local function products_of(loop)
  local products = {}
  for _, it in ipairs(loop.body) do
    if it.op == "product" then
      products[#products + 1] = it
    elseif it.body or it.array and it.op ~= "transfer" and it.op ~= "declare" and not it.is_staged
      and it.array.space ~= "global" then
      return {}
    end
  end
  return products
end

---The load of a tile together with another that follows it in memory.
---@param load lunatile.Instruction
---@return lunatile.Instruction
local function doubled(load)
  local shape, inner = { 2 * load.shape[1], load.shape[2] }, load.array.layout:inner()
  local rows = algebra.make_layout(inner:mode(0), algebra.layout(2, inner:size())):coalesce()
  local layout = load.array.layout:with_inner(algebra.make_layout(rows, inner:mode(1)))
  return tables.merged(load, { shape = shape, at = index.coordinates(shape),
    array = tables.merged(load.array, { shape = shape, layout = layout }) })
end

---@param g lunatile.Lowering
---@param loop lunatile.Instruction
local function join(g, loop)
  local left, right, third = table.unpack(products_of(loop))
  if third or not (right and can_widen(g, left) and can_widen(g, right) and left[1] == right[1]
      and left.array ~= right.array and left.layout.key == right.layout.key) then
    return
  end
  local one, other = left[2].array, right[2].array
  if one == other or one == left[1].array or other == left[1].array or one.type ~= other.type
    or one.channel ~= other.channel or one.layout ~= other.layout
    or not descriptors.suits(doubled(left[2]), 2 * left.way.columns)
    or not channels.abut(one, other) then
    return
  end
  right[2], right.partner = doubled(left[2]), left
  loop.body = tables.map(loop.body, function(it) return it ~= left and it end)
end

---@param g lunatile.Lowering With its channels open.
function M.rewrite(g)
  programs.walk(g.program.body, function(it)
    if it.op == "loop" and it.channels and not it.overlap then
      join(g, it)
    end
  end)
end

return M

---Lowers products. Each gets an engine and a layout for its sums, and has its operands staged,
---before any other layout is inferred.
local code = require "lunatile.kernel.gpu.code"
local core = require "lunatile.core"
local fma = require "lunatile.kernel.gpu.products.fma"
local infer = require "lunatile.kernel.gpu.infer"
local mma_sync = require "lunatile.kernel.gpu.products.mma_sync"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local renewals = require "lunatile.kernel.gpu.hopper.renewals"
local staging = require "lunatile.kernel.gpu.products.staging"
local tables = require "lunatile.support.tables"
local wgmma = require "lunatile.kernel.gpu.hopper.engine"

local M = {}

local STRENGTH = 3

---A way to multiply.
---@class lunatile.Engine
---@field threads fun(g: lunatile.Lowering, it: lunatile.Product): integer?
---Nil unless it can do this product, as `by` asks. Otherwise the threads that it would like.
---@field arrange fun(g: lunatile.Lowering, it: lunatile.Product): lunatile.Distribution?
---A layout for the sums, over the team that was chosen.
---@field accepts fun(g: lunatile.Lowering, it: lunatile.Product, sums: lunatile.Distribution): any
---@field stage fun(g: lunatile.Lowering, it: lunatile.Product, stager: lunatile.Stager)
---@field multiply fun(g: lunatile.Lowering, it: lunatile.Product, sums: lunatile.Text): function
---Plans adding to the sums. If the product is a value they are cleared first, unless `clears` is
---set.
---@field clears boolean?
---@field is_tensor boolean? Whether its slices are whole words that tensor cores multiply.

---@class lunatile.Product: lunatile.Instruction
---@field sums {type: string, shape: integer[]}
---@field follows boolean[] For each operand, whether it is computed from a product's result.
---@field is_chained boolean? Whether any first operand is, so that warps should keep to rows.
---@field engines lunatile.Engine[] Those that can do it.
---@field engine lunatile.Engine
---@field layout lunatile.Distribution Of the sums.
---@field pass lunatile.Pass? If it is the only product of a ring.

---The fastest first. The last takes any product in any layout.
---@type lunatile.Engine[]
local ENGINES = { wgmma, mma_sync, fma }

---@param program lunatile.Program
---@return lunatile.Product[]
local function survey(program)
  local products, follows, is_chained = {}, {}, false
  programs.walk(program.body, function(it)
    local registers = it.array and it.array.space == "registers" and it.array
    local own = it.op == "product" or follows[registers or it]
    for _, operand in ipairs(it) do
      own = own or follows[operand]
    end
    if it.op == "product" then
      it.follows = { follows[it[1]] or false, follows[it[2]] or false }
      it.sums = it.array or { type = it.type, shape = it.shape }
      products[#products + 1], is_chained = it, is_chained or it.follows[1]
    end
    follows[not it.type and registers or it] = own
  end)
  for _, it in ipairs(products) do
    it.is_chained = is_chained
  end
  return products
end

---Finds the kernel's products, as `g.products`, and the engines that can do each.
---@param g lunatile.Lowering
---@return integer? threads What the most demanding would like.
function M.threads(g)
  local most
  g.products = survey(g.program)
  for _, it in ipairs(g.products) do
    g.place, it.engines = it, {}
    for _, engine in ipairs(ENGINES) do
      local threads = engine.threads(g, it)
      it.engines[#it.engines + 1] = threads and engine
      most = threads and #it.engines == 1 and math.max(most or 0, threads) or most
    end
    if not it.engines[1] then
      g:fail("einsum: `by` must be FMAs, or an MMA of %s for whole warps, that sums %s times %s in "
        .. "%s, but is %s", g.instructions, it[1].type, it[2].type, it.sums.type, it.by)
    end
  end
  return most
end

---The layout of the sums under the tiled MMA that the script gave.
---@param g lunatile.Lowering
---@param it lunatile.Product
---@return lunatile.Distribution
local function asked_layout(g, it)
  local by, shape, whole = it.by, it.sums.shape, {}
  if #shape > 2 or by.groups[3] > 1 then
    g:fail("einsum: `by` takes no batch, and may have only one atom along K, but is %s", by)
  end
  for mode, size in ipairs(shape) do
    whole[mode] = (size + by.tile[mode] - 1) // by.tile[mode] * by.tile[mode]
  end
  return placements.from_tv(g.team, shape, by:partition_fragment_C(whole).pattern, whole)
    or g:fail("einsum: `by` must split the tile only where its modes do, but is %s",
      by) --[[@as any]]
end

---@param g lunatile.Lowering
---@param it lunatile.Product
---@return lunatile.Distribution? layout What the sums already have, or must have.
local function given_layout(g, it)
  local array, asked = it.array, it.by and asked_layout(g, it)
  local home = array and (g.homes[array] or array.layout and infer.declared_home(g, array))
  if array then
    g.homes[array] = home
  end
  if home and asked and not (placements.renaming(home.layout, asked.at)
      and placements.renaming(asked, home.layout.at)) then
    g:fail("einsum: `by` lays the sums out as %s, but these registers are %s",
      placements.describe(asked), placements.describe(home.layout))
  end
  return home and home.layout or asked
end

---@param g lunatile.Lowering
---@param it lunatile.Product
local function choose_engine(g, it)
  local given = given_layout(g, it)
  for _, engine in ipairs(it.engines) do
    local layout = given or engine.arrange(g, it)
    if layout and engine.accepts(g, it, layout) then
      it.engine, it.layout = engine, layout
      return
    end
  end
  g:fail("einsum: `by` cannot be used for this product: %s", it.by)
end

---Settles each product's engine, sums and operands. Where products share registers, the one that
---the script laid out, or else the one with the best engine, decides.
---@param g lunatile.Lowering
function M.prepare(g)
  local function precedence(it) return it.by and -math.huge or -#it.engines end
  for _, it in ipairs(tables.sorted_by(g.products, precedence)) do
    g.place = it
    choose_engine(g, it)
    g:check_registers(it.sums.type, it.layout.count, 0)
    if it.array then
      g.homes[it.array] = g.homes[it.array] or { layout = it.layout, strength = STRENGTH }
      g.homes[it.array].is_fixed = true
    end
  end
  if g.products[1] then
    local stager = staging.new(g)
    for _, it in ipairs(g.products) do
      g.place = it
      it.engine.stage(g, it, stager)
    end
    stager:finish()
  end
  if g.has_warpgroups then
    renewals.mark(g.program)
  end
end

M.handlers = { product = {} }

function M.handlers.product.home(_, it)
  return it.type and { layout = it.layout, strength = STRENGTH, pinned = true } or nil
end

function M.handlers.product.compute(g, it, form)
  local multiply = it.engine.multiply(g, it, g:subscripts(form.name, form.count))
  return function()
    if not it.engine.clears then
      g:write(code.unrolled("r", form.count,
        ("%s = %s;"):format(form.text(), core.literal_cuda(it.type, 0))))
    end
    multiply()
  end
end

function M.handlers.product.run(g, it)
  return it.engine.multiply(g, it, g:subscripts("r_" .. it.array.name, it.layout.count))
end

return M

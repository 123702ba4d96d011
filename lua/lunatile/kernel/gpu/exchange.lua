---Lengthens each lane's runs of neighbouring elements, with shuffles and no shared memory.
---
---An MMA leaves short runs in turn with a few lanes. If that digit of the lane's number trades
---places with the register's digit above it, which is a small transposition, a lane has whole
---vectors.
local code = require "lunatile.kernel.gpu.code"
local placements = require "lunatile.kernel.gpu.placement"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = {}

---@class lunatile.Exchange
---@field from lunatile.Distribution
---@field before lunatile.Distribution That, with its registers numbered as they are afterwards.
---@field after lunatile.Distribution
---@field run integer
---@field lanes integer How many trade with each other,
---@field unit integer and how far apart they are.

---@param layout lunatile.Distribution
---@param mode integer
---@param bits integer Of an element.
---@return lunatile.Exchange?
function M.find(layout, mode, bits)
  local by_stride = {}
  for _, digit in ipairs(layout.digits) do
    by_stride[digit.stride] = digit.mode == mode and digit or by_stride[digit.stride]
  end
  local own = by_stride[1] and by_stride[1].register and by_stride[1]
  local run = own and own.size or 1
  local lane = by_stride[run]
  local upper = lane and placements.is_of_lanes(layout.team, lane) and by_stride[run * lane.size]
  local count = upper and upper.register and bits >= 8 and run & run - 1 == 0
    and math.min(vectors.WIDEST_BITS // (run * bits), lane.size, upper.size & -upper.size) or 1
  if not upper or count < 2 then
    return nil
  end
  local function arranged(register_stride, lane_stride)
    return placements.new(layout.team, layout.shape, {
      { size = run, mode = mode, stride = 1 },
      { size = count, mode = mode, stride = register_stride },
      { size = count, mode = mode, stride = lane_stride, thread = lane.thread },
      { size = lane.size // count, mode = mode, stride = run * count,
        thread = lane.thread * count },
      { size = upper.size // count, mode = mode, stride = upper.stride * count },
      table.unpack(tables.map(layout.digits, function(digit)
        return digit ~= own and digit ~= lane and digit ~= upper and digit
      end)),
    })
  end
  return { from = layout, before = arranged(upper.stride, run), after = arranged(run, upper.stride),
    run = run, lanes = count, unit = lane.thread }
end

---It is its own inverse.
---@param g lunatile.Lowering
---@param exchange lunatile.Exchange
---@param name string
local function transpose(g, exchange, name)
  g:write(("lnt::transpose_runs<%d, %d, %d>(%s);"):format(exchange.run, exchange.lanes,
    exchange.unit, name))
  g:note(function()
    return ("trades runs of %d among %d lanes by shuffles"):format(exchange.run, exchange.lanes)
  end)
end

---@param g lunatile.Lowering
---@param exchange lunatile.Exchange
---@param element string
---@param from lunatile.Text
---@return lunatile.Text after
function M.lengthen(g, exchange, element, from)
  local name, count = g:name "traded", exchange.after.count
  local traded = g:registers(name, element, count)
  g:write(code.unrolled("r", count, ("%s = %s;"):format(traded(),
    from(placements.renaming(exchange.from, exchange.before.at)))))
  transpose(g, exchange, name)
  return traded
end

---The other way.
---@param g lunatile.Lowering
---@param exchange lunatile.Exchange
---@param element string
---@param fill fun(after: lunatile.Text)
---@param into lunatile.Text
function M.shorten(g, exchange, element, fill, into)
  local name, count = g:name "traded", exchange.after.count
  local traded = g:registers(name, element, count)
  fill(traded)
  transpose(g, exchange, name)
  g:write(code.unrolled("r", count, ("%s = %s;"):format(into(),
    traded(placements.renaming(exchange.before, exchange.from.at)))))
end

return M

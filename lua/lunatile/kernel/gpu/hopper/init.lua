---What sm_90a adds to a lowering: TMA with a producer, the waits for wgmma, and persistent blocks.
local backlog = require "lunatile.kernel.gpu.hopper.backlog"
local channels = require "lunatile.kernel.gpu.hopper.channels"
local joins = require "lunatile.kernel.gpu.hopper.joins"
local overlap = require "lunatile.kernel.gpu.hopper.overlap"
local persistence = require "lunatile.kernel.gpu.hopper.persistence"
local producer = require "lunatile.kernel.gpu.hopper.producer"
local programs = require "lunatile.kernel.ir.program"
local sends = require "lunatile.kernel.gpu.hopper.sends"
local shifts = require "lunatile.kernel.gpu.hopper.shifts"
local tables = require "lunatile.support.tables"
local waits = require "lunatile.kernel.gpu.hopper.waits"

local M = {}

M.handlers = tables.merged(backlog.handlers, overlap.handlers, persistence.handlers,
  producer.handlers, sends.handlers, shifts.handlers, waits.handlers)

---@param program lunatile.Program
---@return boolean stages Whether any loop has them.
---@return boolean overlap
local function survey(program)
  local stages, overlaps = false, false
  programs.walk(program.body, function(it)
    stages, overlaps = stages or it.stages ~= nil, overlaps or it.overlap == true
  end)
  return stages, overlaps
end

---Rewrites a program whose products and rings are settled.
---@param g lunatile.Lowering
---@param geometry lunatile.Geometry It is changed.
---@return (fun(): lunatile.Writer)? plan_producer If there is one. Call it last.
function M.prepare(g, geometry)
  local program, has_stages, overlaps = g.program, survey(g.program)
  local may_transfer = has_stages and g.instructions == "sm_90a" and not geometry.cluster
  local opened = may_transfer and channels.open(g) or {}
  g.shifts = opened[1] and shifts.choose(g)
  joins.rewrite(g)
  local slice, registers = opened[1] and producer.slice(program, {}, {}), nil
  if slice then
    geometry.block, registers = producer.enlist(g)
  end
  if overlaps then
    overlap.rewrite(g, program)
  end
  if slice or g.has_warpgroups then
    waits.place(g)
  end
  if not slice then
    return nil
  end
  local function new(fields) return programs.new(program, fields, program) end
  local deal = persistence.deal(g, opened)
  sends.mark(program)
  if deal then
    persistence.part_places(g, sends.spare_bytes(g))
    if g.shifts then
      shifts.arrange(g)
    else
      backlog.arrange(g)
    end
    geometry.cluster = deal.is_clustered and 2 or nil
    geometry.grid, geometry.persistent = deal.size * (geometry.cluster or 1), true
    slice = { new { op = "places", deal = deal, body = slice } }
    program.body = { new { op = "places", deal = deal, body = program.body,
      is_shared_out = g.shifts ~= nil } }
  end
  geometry.programmatic, program.body[#program.body + 1] = true, new { op = "drain" }
  return function() return producer.plan(g, opened, slice, registers) end
end

return M

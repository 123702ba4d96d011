---Lays a program out over the threads of a GPU, and describes the kernel that runs it.
local access = require "lunatile.kernel.gpu.access"
local bands = require "lunatile.kernel.gpu.products.bands"
local control = require "lunatile.kernel.gpu.control"
local elements = require "lunatile.kernel.gpu.elements"
local grid = require "lunatile.kernel.gpu.grid"
local hopper = require "lunatile.kernel.gpu.hopper"
local infer = require "lunatile.kernel.gpu.infer"
local kernel = require "lunatile.kernel.gpu.kernel"
local lowering = require "lunatile.kernel.gpu.lowering"
local normalize = require "lunatile.kernel.gpu.normalize"
local pipelines = require "lunatile.kernel.gpu.pipelines"
local pitches = require "lunatile.kernel.gpu.pipelines.pitches"
local products = require "lunatile.kernel.gpu.products"
local reduce = require "lunatile.kernel.gpu.reduce"
local repacking = require "lunatile.kernel.repacking"
local scan = require "lunatile.kernel.gpu.scan"
local tables = require "lunatile.support.tables"
local teams = require "lunatile.kernel.gpu.team"
local thin = require "lunatile.kernel.gpu.products.thin"
local views = require "lunatile.kernel.gpu.views"

local M = {}

---By the `op` that each lowers.
---@type table<string, lunatile.Handler>
local HANDLERS = tables.merged(access, control, elements, hopper.handlers, pipelines.handlers,
  products.handlers, reduce, scan, { view = views.handler })

---@param program lunatile.Program It is changed.
---@param device lunatile.Device
---@return lunatile.Description
function M.describe(program, device)
  local g = lowering.new(program, device, HANDLERS)
  thin.expand(program)
  local repacked = pitches.align(g)
  normalize.run(program)
  g.team = teams.choose(g, products.threads(g))
  local threads, blocks = g.team.threads, g.team.size // g.team.threads
  g.prologue[1] = blocks == 1 and "const int thread = threadIdx.x;"
    or ("const int thread = blockIdx.x %% %d * %d + threadIdx.x;"):format(blocks, threads)
  if blocks > 1 then
    g:include "shares"
  end
  g.ordering = bands.suit(program, g.products) and bands.coordinates or nil
  g.coordinates = grid.define(g, "place", g.ordering)
  kernel.add_buffers(g)
  products.prepare(g)
  pipelines.prepare(g)
  local geometry = { grid = grid.size(program) * blocks, block = threads,
    cluster = blocks > 1 and blocks or nil }
  local plan_producer = hopper.prepare(g, geometry)
  g.prologue[#g.prologue + 1] = ("__builtin_assume(threadIdx.x < %d);"):format(geometry.block)
  if not geometry.persistent then
    g.prologue[#g.prologue + 1] = ("const int place = blockIdx.x%s;\n%s")
      :format(blocks > 1 and " / " .. blocks or "", g.coordinates)
  end
  if program.programmatic and not geometry.programmatic and not g.device.arch:find "^sm_8" then
    g:include "barrier"
    geometry.programmatic, g.prologue[#g.prologue + 1] = true, "lnt::wait_for_previous_kernel();"
  end
  g:number(program.body)
  infer.homes(g)
  local write = g:plan(program.body)
  local start = plan_producer and plan_producer()
  repeat
    g.entries = {}
    if start then
      start()
    end
    write()
  until not pipelines.shrink(g)
  return repacking.before(kernel.describe(g, device, geometry), repacked)
end

return M

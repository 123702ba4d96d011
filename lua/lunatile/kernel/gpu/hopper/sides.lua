---Side tiles: those that are loaded after a loop of products, as a bias or a residual is. The
---producer brings them into shared memory as that loop ends, so the tensor cores wait for no load.
local args = require "lunatile.support.args"
local boxes = require "lunatile.kernel.gpu.hopper.boxes"
local fetches = require "lunatile.kernel.gpu.pipelines.fetch"
local index = require "lunatile.kernel.ir.index"
local memory = require "lunatile.kernel.gpu.memory"
local programs = require "lunatile.kernel.ir.program"
local tables = require "lunatile.support.tables"

local M = {}

---Side tiles may take the loop's stages down to this many.
local FEWEST_STAGES = 3

---For barriers, alignment, and the parts of a result that is sent.
M.OTHER_BYTES = 10 * 1024

---@param loop lunatile.Instruction
---@return lunatile.Instruction? product One by wgmma, if TMA feeds the loop.
---@return integer bytes Of the stages that the loop must keep.
local function survey(loop)
  local product, bytes = nil, 0
  programs.walk(loop.stages and loop.body or {}, function(it)
    product = it.way and it or product
    bytes = bytes + (it.op == "transfer" and it.stage_bytes or 0)
  end)
  return bytes > 0 and product or nil, bytes * math.min(loop.stages or 0, FEWEST_STAGES)
end

---@param it lunatile.Instruction
---@param sums integer[] Their shape.
---@return integer? bytes If it loads a tile that lies beside the sums, and that TMA can take.
local function side_bytes(it, sums)
  if it.op ~= "load" or not fetches.is_unchanging(it.array) or not memory.fills_with_zeros(it)
    or it.type == "u8" and it.array.param.type == "bool"
    or programs.index_uses(it) & index.ELEMENT ~= 0 or #it.shape > 2 then
    return nil
  end
  local size = programs.size(it.shape)
  local window = (size == sums[1] or size == sums[2] or size == sums[1] * sums[2])
    and boxes.window(it)
  local tile = window and boxes.tile(window, boxes.layout(window, it.shape))
  return tile and tile.bytes or nil
end

---The loads that threads want in registers. Any other is already copied to shared memory.
---@param body lunatile.Instruction[]
---@return table<lunatile.Instruction, boolean>
local function wanted_values(body)
  local is_wanted = {}
  programs.walk(body, function(it)
    programs.each_use(it, function(value)
      is_wanted[value] = is_wanted[value] ~= false and it.op ~= "fetch" and not it.by
        and not (it.op == "store" and it.array.space == "shared")
    end)
  end)
  return is_wanted
end

---Makes a load one of shared memory.
---@param g lunatile.Lowering
---@param load lunatile.Instruction
---@return lunatile.Instruction[] copy What must come first.
local function redirect(g, load)
  local function new(fields) return programs.new(g.program, fields, load) end
  local array, source = memory.scratch(g, load.type, load.shape), new(tables.merged(load))
  array.name = g:name "side"
  load.array, load.at, load.bounds = array, index.coordinates(load.shape), {}
  return { new { op = "declare", array = array }, source,
    new { source, op = "store", array = array, shape = load.shape, at = load.at, bounds = {},
      is_side = true } }
end

---Copies side tiles to shared memory just after their loops, so that channels can take them.
---@param g lunatile.Lowering
function M.stage(g)
  local room, is_wanted = g.device.shared_bytes - M.OTHER_BYTES,
    wanted_values(g.program.body)
  programs.walk(g.program.body, function(it)
    local own = it.array and it.op == "declare" and it.array.space == "shared"
      and not it.array.buffer and it.array
    room = room - (own and programs.size(own.shape) * memory.bits(own) // 8 or 0)
      - select(2, survey(it))
  end)
  local function visit(owner)
    local body, sums, place = {}, nil, 0
    for _, it in ipairs(owner.body) do
      local bytes = sums and is_wanted[it] and side_bytes(it, sums)
      if bytes and bytes <= room then
        local copy = redirect(g, it)
        body = args.joined(table.move(body, 1, place, 1, {}), copy,
          table.move(body, place + 1, #body, 1, {}))
        room, place = room - bytes, place + #copy
      end
      body[#body + 1] = it
      local product = it.body and survey(it)
      if product then
        sums, place = product.sums.shape, #body
      elseif it.op == "loop" and not it.stages then
        visit(it)
      elseif it.body or it.op == "store" and it.array.space == "global" then
        sums = nil
      end
    end
    owner.body = body
  end
  visit(g.program)
end

return M

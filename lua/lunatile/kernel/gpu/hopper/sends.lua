---Stores a product's result in parts. Each warp lays its own 16 rows out in shared memory, as many
---columns at a time as there is room for, with no barrier. TMA takes them from there while the warp
---goes on, or else the warp stores them in aligned vectors. hopper/backlog.lua puts parts off.
local access = require "lunatile.kernel.gpu.access"
local algebra = require "lunatile.algebra"
local backlog = require "lunatile.kernel.gpu.hopper.backlog"
local boxes = require "lunatile.kernel.gpu.hopper.boxes"
local code = require "lunatile.kernel.gpu.code"
local control = require "lunatile.kernel.gpu.control"
local descriptors = require "lunatile.kernel.gpu.hopper.descriptors"
local extent = require "lunatile.algebra.extent"
local index = require "lunatile.kernel.ir.index"
local matrices = require "lunatile.kernel.gpu.matrices"
local memory = require "lunatile.kernel.gpu.memory"
local placements = require "lunatile.kernel.gpu.placement"
local programs = require "lunatile.kernel.ir.program"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = { handlers = { send = {}, drain = {} } }

local LANES, ROWS = placements.LANES, 16

---Larger parts gain nothing.
local MOST_BYTES = 4096

---Parts leave fastest in whole lines of the cache.
local LINE_BITS = 1024

local FIRST_LANE = "thread % 32 == 0"

---Marks the stores that may become a `send`. Nothing waits for one to reach memory, so it must be
---the kernel's only write of its tensor, and its last access.
---@param program lunatile.Program
function M.mark(program)
  local last, writes = {}, {}
  programs.walk(program.body, function(it)
    local buffer = it.array and it.array.param and it.array.param.buffer
    if buffer then
      last[buffer], writes[buffer] = it, (writes[buffer] or 0) + (it.op == "store" and 1 or 0)
    end
  end)
  for _, it in ipairs(program.body) do
    local buffer = it.op == "store" and it.array.param and it.array.param.buffer
    if last[buffer] == it and writes[buffer] == 1 and #it.shape == 2 and not (it[2] or it.by
      or it.atomic) then
      it.op = "send"
    end
  end
end

---@param g lunatile.Lowering
---@param it lunatile.Instruction
---@return lunatile.Product? product One whose sums are held as the stored value is.
local function product_like(g, it)
  local home = g.homes[it[1]]
  for _, product in ipairs(home and g.products or {}) do
    if product.way and product.layout.key == home.layout.key then
      return product
    end
  end
end

---@param g lunatile.Lowering
---@return integer bytes Of shared memory that the rings and the parts so far leave.
local function unused(g)
  local bytes = g.device.shared_bytes - 2 * descriptors.ALIGNMENT - (g.sent_bytes or 0)
  for _, ring in ipairs(g.rings) do
    bytes = bytes - ring.depth * (ring.stage_bytes or 0)
  end
  return bytes
end

---@param g lunatile.Lowering Whose sends are marked, but not planned.
---@return integer bytes Of shared memory that they can do without.
function M.spare_bytes(g)
  local bytes = unused(g)
  for _, it in ipairs(g.program.body) do
    bytes = bytes - (it.op == "send" and MOST_BYTES * g.team.threads // LANES or 0)
  end
  return bytes
end

---@param g lunatile.Lowering
---@return integer bytes Of shared memory that each warp can have, at no cost in stages.
local function room(g) return math.min(unused(g) // (g.team.threads // LANES), MOST_BYTES) end

---@class lunatile.Part
---@field width integer
---@field layout lunatile.SizedLayout In shared memory.
---@field tile lunatile.TmaTile? Unless the warp stores it.

---The largest part that there is room for. TMA cannot leave out the padding within one.
---@param g lunatile.Lowering
---@param window lunatile.Window
---@param columns integer Of an instruction.
---@return lunatile.Part?
local function choose_part(g, window, columns)
  local shape, bits = window.access.shape, memory.bits(window.access.array)
  local widest, line = math.min(columns, room(g) * 8 // (ROWS * bits)), LINE_BITS // bits
  local unit = widest >= line and columns % line == 0 and line or 8
  for width = widest // unit * unit, 8, -8 do
    local layout = columns % width == 0 and (width % unit == 0 or width < unit)
      and boxes.layout(window, { ROWS, width })
    local tile = layout and shape[1] % ROWS == 0 and shape[2] % width == 0
      and boxes.tile(window, layout) or nil
    if tile or layout and window.contiguous == 2 and width * bits % vectors.WIDEST_BITS == 0 then
      return { width = width, layout = layout, tile = tile }
    end
  end
end

---Writes a warp's part to shared memory, by stmatrix if it can.
---@param g lunatile.Lowering
---@param put lunatile.Move
---@param from lunatile.Text
local function lay_out(g, put, from)
  local found = memory.bits(put.array) == 16
    and (matrices.of_form(g, put, 4, false) or matrices.of_form(g, put, 4, true))
  if not found then
    memory.write(g, put, from)
    return
  end
  g:write(code.unrolled("i", found.count,
    ("lnt::store_matrices<%s>(%s,\n    [&](int j) { return %s; });")
    :format(found.is_transposed, memory.address(g, put.array, found.offset),
      from(found.register + index.variable("j", 8)))))
  memory.explain(g, put, found, "stmatrix.x4")
end

---Keeps a tile's corner in variables that outlive its place. One that does not exist is outside.
---@param g lunatile.Lowering
---@param window lunatile.Window
---@return lunatile.Index[] corner
---@return lunatile.Writer set
local function keep_corner(g, window)
  local given, bounds = g:bind(window.corner, control.SCALAR), g:bind(window.bounds, control.SCALAR)
  local corner, names, ends = {}, {}, {}
  for i, dimension in ipairs(window.dimensions) do
    names[i], ends[i] = g:name "corner", extent.high(dimension.size)
    corner[i] = index.variable(names[i], ends[i] + 1)
  end
  table.insert(g.prologue, ("int %s;"):format(table.concat(names, ", ")))
  return corner, function()
    local lines, guard = {}, code.guard(g, bounds)
    for i, x in ipairs(given) do
      local text = code.index(g, index.maximum(index.minimum(x, ends[i]), 0))
      lines[i] = ("%s = %s;"):format(names[i],
        i == 1 and guard and ("%s ? %s : %d"):format(guard, text, ends[i]) or text)
    end
    g:write(table.concat(lines, "\n"),
      { { window.access.array.param.buffer, write = true, owner = "sent" } })
  end
end

---Where a warp's part is, over `thread` and `part`.
---@class lunatile.Departure
---@field window lunatile.Window
---@field part lunatile.Part
---@field put lunatile.Move Into shared memory.
---@field origin lunatile.Index[] In the tile.
---@field corner lunatile.Index[] In the window's dimensions.

---A tensor that L2 cannot hold is streamed, or it would push the operands out.
---@param g lunatile.Lowering
---@param it lunatile.Departure
---@return fun(from: lunatile.Text) send
local function by_tma(g, it)
  local struct, map = boxes.declare(g, it.window, it.part.tile)
  local first, tensor = it.put.at[3] * it.part.layout:size(), it.window.access.array
  local size, most = index.size(tensor.layout:size()), g.device.l2_bytes * 8 // memory.bits(tensor)
  g.has_sent_by_tma = true
  return function(from)
    g:write "lnt::wait_until_sent();"
    lay_out(g, it.put, from)
    g:write "lnt::publish_to_first_lane();"
    g:write(code.guarded(
      code.guard(g, placements.within(it.origin, it.window.access.shape), FIRST_LANE),
      ("%s::store(lnt::shared_address(%s), %s,\n    %s, %s);"):format(struct,
        memory.address(g, it.put.array, first), map, boxes.corner(g, it.corner, {}),
        code.guard(g, { size - most - 1 }) or "true")))
  end
end

---@param g lunatile.Lowering
---@param it lunatile.Departure
---@return fun(from: lunatile.Text) send
local function by_lanes(g, it)
  local store, array, sizes = it.window.access, it.put.array, { ROWS, it.part.width }
  local offset, left, bounds = 0, {}, {} ---@type lunatile.Index, lunatile.Index[], lunatile.Index[]
  for i, dimension in ipairs(it.window.dimensions) do
    local rest = index.size(dimension.size) - it.corner[i]
    offset = offset + it.corner[i] * index.size(dimension.stride)
    bounds[#bounds + 1] = not sizes[i] and rest - 1 or nil
    left[i] = sizes[i]
      and index.minimum(index.minimum(rest, sizes[i]), store.shape[i] - it.origin[i])
  end
  local element = index.apply(array.layout,
    { index.variable("row", ROWS), index.variable("column", sizes[2]), it.put.at[3] })
  return function(from)
    lay_out(g, it.put, from)
    local guard, rows = code.guard(g, bounds), code.index(g, left[1])
    g:write(("lnt::store_rows<%d, %d>(%s, %s,\n    %s,\n    %s,\n"
      .. "    [&](unsigned row, unsigned column) { return %s; });"):format(ROWS, sizes[2],
      memory.address(g, store.array, offset),
      code.index(g, index.size(it.window.dimensions[1].stride)),
      guard and ("%s ? %s : 0"):format(guard, rows) or rows, code.index(g, left[2]),
      memory.address(g, array, element)))
  end
end

---@param g lunatile.Lowering
---@param element string
---@param part lunatile.Part
---@return lunatile.Storage array With a part for each warp.
local function staging_array(g, element, part)
  local inner, warps = part.layout:inner(), g.team.threads // LANES
  local array = memory.scratch(g, element, { ROWS, part.width, warps }, part.layout:with_inner(
    algebra.make_layout(inner:mode(0), inner:mode(1), algebra.layout(warps, inner:size()))))
  array.name, array.pinned, array.buffer_align = g:name "leaving", true, descriptors.ALIGNMENT
  g.sent_bytes = (g.sent_bytes or 0) + warps * inner:size() * memory.bits(array) // 8
  return array
end

function M.handlers.send.run(g, it)
  it.op = "store"
  local product = product_like(g, it)
  local window = product and boxes.window(it)
  local part = product and window and window.modes[2]
    and choose_part(g, window, product.way.columns)
  if not (product and window and part) then
    return access.store.run(g, it)
  end
  local sums, thread, count = product.layout, g.team.thread, part.width // 2
  local parts, warp = sums.count // count, thread // LANES
  local function at(holder, register)
    return index.substitute_all(sums.at, function(atom)
      return atom.name == "thread" and holder or atom.name == "r" and register or nil
    end)
  end
  local first = index.variable("part", parts) * count
  local within, origin = at(thread % LANES, placements.register(count)), at(warp * LANES, first)
  local corner, set_corner = keep_corner(g, window)
  local send = (part.tile and by_tma or by_lanes)(g, { window = window, part = part,
    put = { array = staging_array(g, it.array.type, part), at = { within[1], within[2], warp },
      count = count, bounds = {}, writes = true, is_private = true },
    origin = origin, corner = { corner[1] + origin[1], corner[2] + origin[2],
      table.unpack(corner, 3) } })
  local from = g:need(it[1], sums)
  g:include "sends"
  g:note(function()
    return ("stores %s %s, each warp (%d,%d) at a time"):format(it.array.name,
      part.tile and "by TMA" or "in vectors that it aligns", ROWS, part.width)
  end)
  local put_off, hold = backlog.plan(g, it, { parts = parts, count = count, send = send })
  return function()
    set_corner()
    if parts > put_off then
      g:write(("#pragma unroll\nfor (int part = 0; part < %d; part++) {"):format(parts - put_off),
        nil, "loop")
      send(function(r) return from(first + r) end)
      g:write("}", nil, "end")
    end
    hold(from)
  end
end

---Shared memory must outlive the stores that read it.
function M.handlers.drain.run(g)
  return function()
    backlog.clear(g)
    if g.has_sent_by_tma then
      g:write(code.guarded(FIRST_LANE, "lnt::tma_wait_stores_read();"))
    end
  end
end

return M

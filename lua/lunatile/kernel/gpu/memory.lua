---The code that moves registers to and from arrays in global and shared memory.
local algebra = require "lunatile.algebra"
local args = require "lunatile.support.args"
local code = require "lunatile.kernel.gpu.code"
local core = require "lunatile.core"
local index = require "lunatile.kernel.ir.index"
local placements = require "lunatile.kernel.gpu.placement"
local shared_layouts = require "lunatile.kernel.gpu.shared_layouts"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.kernel.gpu.vectors"

local M = {}

---One placement's access to an array.
---@class lunatile.Move
---@field array lunatile.Storage
---@field at lunatile.Index[] In the array, over `thread` and `r`.
---@field bounds lunatile.Index[]
---@field count integer
---@field writes boolean?
---@field is_private boolean? Whether no two threads have one element.
---@field uniform lunatile.Index? What must not change within a vector.

---Plans an access. A shared array with no layout gets one that suits all that were planned.
---@param access lunatile.Move
---@return lunatile.Move access
function M.plan(access)
  access.array.accesses = access.array.accesses or {}
  table.insert(access.array.accesses, 1, access)
  return access
end

---Whether each element that a load does not read has no bit set.
---@param load lunatile.Instruction
---@return boolean
function M.fills_with_zeros(load)
  return load.type ~= "e8m0" and (not load.bounds[1] or load.outside == 0 and 1 / load.outside > 0)
end

---A shared array that the lowering needs for itself.
---@param g lunatile.Lowering
---@param element string
---@param shape integer[]
---@param layout lunatile.Layout?
---@return lunatile.Storage
function M.scratch(g, element, shape, layout)
  return { id = 0, name = g:name "scratch", space = "shared", type = element, shape = shape,
    layout = layout }
end

---In shared memory an element has at least a byte to itself, unless only copies of whole bytes
---write it, as `is_packed` says.
---@param array lunatile.Storage
---@return integer
function M.bits(array)
  local bits = core.types[array.type].bits
  return array.space == "shared" and not array.is_packed and math.max(bits, 8) or bits
end

---@param access lunatile.Move
---@param layout lunatile.SizedLayout
---@return lunatile.Offsets
local function reach_of(access, layout)
  return { offset = index.apply(layout, access.at), bounds = access.bounds, count = access.count,
    bits = M.bits(access.array), align = access.array.align or 16, uniform = access.uniform }
end

---The buffer of an array, for the listing. A shared array's layout is settled by now.
---@param g lunatile.Lowering
---@param array lunatile.Storage
---@return table? buffer Nil for global memory that nothing writes.
function M.buffer(g, array)
  if array.of then
    return M.buffer(g, array.of)
  elseif array.space == "shared" and not array.buffer then
    array.layout = array.layout or shared_layouts.choose(array, M.bits(array) // 8, reach_of)
    local lowest, highest = array.layout:range()
    if lowest < 0 then
      g:fail("the layout of a shared tile may have no negative offset: %s", array.layout)
    end
    array.buffer = { name = (array.id > 0 and "s_" or "") .. array.name, type = array.type,
      bytes = (highest + 1) * M.bits(array) // 8, is_packed = array.is_packed,
      align = array.buffer_align or shared_layouts.BANK_ROW_BYTES, carried = array.id > 0,
      pinned = array.pinned, place = g.place }
    g.buffers[#g.buffers + 1] = array.buffer
  end
  return array.buffer or array.param.buffer
end

---The type that a pointer into an array points at.
---@param array {type: string, space: string?}
---@return string
function M.stored(array)
  return (M.bits(array) < 8 and "lnt::Packed<%s>" or "%s"):format(code.type(array.type))
end

---The text of a pointer to an array's offset 0.
---@param g lunatile.Lowering
---@param array lunatile.Storage
---@return string
function M.pointer(g, array)
  local owner = array.param or M.buffer(g, array) --[[@as table]]
  local name = array.pointer or array.param and "g_" .. owner.name or owner.name
  return owner.type == array.type and name or ("reinterpret_cast<%s%s *>(%s)")
    :format(owner.access == "read" and "const " or "", M.stored(array), name)
end

---@param g lunatile.Lowering
---@param access lunatile.Move
---@return lunatile.Offsets
function M.reach(g, access)
  M.buffer(g, access.array)
  return reach_of(access, access.array.layout)
end

---What the listing is told of an access. Equal owners mean that each thread has the same elements.
---@param g lunatile.Lowering
---@param access lunatile.Move
---@param found lunatile.Vectors?
---@return table[]
function M.hazards(g, access, found)
  local buffer, owner = M.buffer(g, access.array), nil
  if found and buffer and (access.is_private or not access.writes)
    and not index.find(found.offset, function(atom) return atom.value end) then
    local steps = access.array.pointer
      or index.find(found.offset, function(atom) return atom.loop end)
    owner = ("%s%s %d %s %s"):format(steps and "~" or "", access.array.type, found.width,
      index.key(found.offset), index.keys(index.in_doubt(access.bounds)))
  end
  return { buffer and { buffer, write = access.writes, owner = buffer.sole_owner or owner } }
end

---Whether each thread has loaded a part of its offset, so that the cost depends on the data.
---@param offset lunatile.Index
---@return boolean
local function is_scattered(offset)
  local function is_thread(atom) return atom.name == "thread" end
  return index.find(offset,
    function(atom) return atom.value and index.find_in(atom.value.at or {}, is_thread) end) ~= nil
end

---@param g lunatile.Lowering
---@param access lunatile.Move
---@param found lunatile.Vectors
---@param instruction string? If it is no plain load or store.
function M.explain(g, access, found, instruction)
  local array, bits = access.array, M.bits(access.array)
  g:note(function()
    local analysis = array.space == "global" and algebra.sectors or algebra.banks
    local report = bits >= 8 and not is_scattered(found.offset) and args.if_possible(analysis, {
      layout = vectors.pattern(found), type = bits // 8, vector = found.width,
      access = access.writes and "write" or "read" })
    local cost = not report and "" or ("; %s a request, at best %d"):format(report.sectors
      and args.counted(report.sectors, "sector") or args.counted(report.wavefronts, "wavefront"),
      report.ideal)
    local place = array.space == "shared" and (", shared as %s,"):format(array.layout) or ""
    local means = instruction and " by " .. instruction
      or found.is_aligned and "" or ", shifted into place"
    return ("  %s %s%s in %d x %g bytes%s%s"):format(access.writes and "writes" or "reads",
      array.name, place, found.count, found.width * bits / 8, means, cost)
  end)
end

---The arguments `first, stop` that say which elements of a vector exist.
---@param g lunatile.Lowering
---@param found lunatile.Vectors
---@return string
local function edges(g, found)
  local first, stop = found.firsts[1] or 0, found.stops[1] or found.width
  for _, edge in ipairs(found.firsts) do
    first = index.maximum(first, edge)
  end
  for _, edge in ipairs(found.stops) do
    stop = index.minimum(stop, edge)
  end
  ---@param edge lunatile.Index
  ---@param clamp string It changes nothing, but tells the compiler which elements need no test.
  ---@param limit integer
  ---@return string
  local function text(edge, clamp, limit)
    local own = code.index(g,
      code.is_wide(edge) and index.minimum(index.maximum(edge, 0), found.width) or edge)
    return type(edge) == "table" and limit > 0 and limit < found.width
      and ("lnt::%s(%s, %d)"):format(clamp, own, limit) or own
  end
  return text(first, "lesser", index.high(first)) .. ", " .. text(stop, "greater", index.low(stop))
end

---The loop over an access's vectors.
---@param found lunatile.Vectors
---@param step fun(is_whole: boolean): string
---@return string
local function each_vector(found, step)
  local whole = tables.map(found.firsts, function(edge) return -edge end)
  for _, edge in ipairs(found.stops) do
    whole[#whole + 1] = edge - found.width
  end
  return found.is_whole and code.unrolled("i", found.count, step(true))
    or code.peeled("i", found.count, whole, step(false), step(true))
end

---@param g lunatile.Lowering
---@param array lunatile.Storage
---@param offset lunatile.Index
---@return string
function M.address(g, array, offset)
  offset = M.bits(array) < 8 and offset // 2 or offset
  local pointer = M.pointer(g, array)
  return offset == 0 and pointer or ("&%s[%s]"):format(pointer, code.index(g, offset))
end

---How to read a vector that is not aligned. With a constant shift, pieces of four words cost no
---selection, and are shared with the neighbouring vectors. With any other, single words cost none.
---@param g lunatile.Lowering
---@param array lunatile.Storage
---@param found lunatile.Vectors
---@return integer words In each aligned piece.
---@return string shift The bytes by which the vector starts into the first.
local function pieces(g, array, found)
  local bytes = M.bits(array) // 8
  local words = array.align >= 16 and math.type(found.offset % found.width) and 4 or 1
  return words, array.align >= 4 * words
    and code.index(g, found.offset % (4 * words // bytes) * bytes)
    or ("reinterpret_cast<lnt::u64>(%s) %% 4"):format(M.address(g, array, found.offset))
end

---Reads an array into registers.
---@param g lunatile.Lowering
---@param access lunatile.Move
---@param into lunatile.Text Of an array of registers.
---@param outside number|number[]|boolean|nil
function M.read(g, access, into, outside)
  local array, reach = access.array, M.reach(g, access)
  local found = vectors.widest(reach)
  found = not M.buffer(g, array) and vectors.shifted(reach, found) or found
  local pointer, guard = M.pointer(g, array), code.guard(g, found.bounds)
  local fill = core.literal_cuda(array.type, outside or 0)
  local shape = found.stride > 1 and found.width > 1 and found.width .. ", " .. found.stride
    or found.width
  local to, address = into(found.register), M.address(g, array, found.offset)
  if array.space == "shared" and found.width * M.bits(array) < vectors.WIDEST_BITS then
    pointer, address = ("lnt::alone(%s)"):format(pointer), ("lnt::alone(%s)"):format(address)
  end
  g:write(each_vector(found, function(is_whole)
    if M.bits(array) < 8 then
      return ("lnt::load_packed<%s>(&%s, %s, %s, %s, %s);"):format(shape, to, pointer,
        code.index(g, found.offset), guard or "true", fill)
    elseif found.width == 1 then
      local element = ("%s[%s]"):format(pointer, code.index(g, found.offset))
      return ("%s = %s;"):format(to,
        guard and ("%s ? %s : %s"):format(guard, element, fill) or element)
    elseif is_whole and found.is_aligned then
      return ("lnt::load_into<%s>(&%s, %s%s);"):format(shape, to, address,
        guard and (", %s, %s"):format(guard, fill) or "")
    end
    local rest = ("%s, %s, %s"):format(guard or "true",
      is_whole and "0, " .. found.width or edges(g, found), fill)
    if found.is_aligned then
      return ("lnt::load_part<%s>(&%s, %s, %s);"):format(shape, to, address, rest)
    end
    local words, shift = pieces(g, array, found)
    return ("lnt::load_shifted<%s, %d>(&%s, %s, %s, %s);")
      :format(shape, words, to, address, shift, rest)
  end), M.hazards(g, access, found))
  M.explain(g, access, found)
end

---Writes registers to an array.
---@param g lunatile.Lowering
---@param access lunatile.Move
---@param from lunatile.Text
---@param mask lunatile.Text? Its register is the access's `uniform`.
function M.write(g, access, from, mask)
  local found = vectors.widest(M.reach(g, access))
  local array, width = access.array, found.width
  local guard = code.guard(g, found.bounds, mask and mask(found.register))
  local j, offset = index.variable("j", width), code.index(g, found.offset)
  g:write(each_vector(found, function(is_whole)
    if width == 1 and M.bits(array) >= 8 then
      return code.guarded(guard, ("%s[%s] = %s;"):format(M.pointer(g, array), offset,
        from(found.register)))
    end
    local address = M.address(g, array, found.offset)
    local store = M.bits(array) < 8
      and ("lnt::store_packed(%s, %s, out);"):format(M.pointer(g, array), offset)
      or is_whole and ("lnt::store_vector(%s, out);"):format(address)
      or ("lnt::store_part(%s, out, %s);"):format(address, edges(g, found))
    local take = ("out[%s] = %s;"):format(code.index(g, j), from(found.register + j * found.stride))
    return ("lnt::Vector<%s, %d> out;\n%s\n%s"):format(code.type(array.type), width,
      code.unrolled("j", width, take), code.guarded(guard, store))
  end), M.hazards(g, access, found))
  M.explain(g, access, found)
end

---The access that puts all of a distribution's registers, padding too, into an array of its own.
---@param array lunatile.Storage
---@param layout lunatile.Distribution
---@return lunatile.Move
function M.spill(array, layout)
  return M.plan { array = array, at = placements.in_frame(layout, layout.at), count = layout.count,
    writes = true, bounds = { placements.first_holder(layout) } }
end

return M

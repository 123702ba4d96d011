---How the threads of an instruction hold its data, in layouts that are nested as CuTe's are. Those
---of an MMA's operand map (thread, value) to a column-major index of it.
local lt = require("lunatile.core").algebra

local M = {}

local WARP_ROWS = 16

---An operand in registers. Lane / 4 picks the row, and lane % 4 a run of neighbouring columns. A
---thread's values go along its run, then 8 rows down, then on to its later runs. A warpgroup stacks
---its warps' rows.
---@param rows integer 8 or 16 for a warp, and 64 for a warpgroup.
---@param columns integer
---@param run integer 2 for sums; for inputs, the elements that share a register.
---@return lunatile.Layout
function M.in_registers(rows, columns, run)
  local threads, values = lt.layout({ 4, 8 }, { rows * run, 1 }), {}
  local is_warpgroup, runs = rows > WARP_ROWS, columns // (4 * run)
  values[#values + 1] = run > 1 and lt.layout(run, rows) or nil
  values[#values + 1] = rows > 8 and lt.layout(2, 8) or nil
  values[#values + 1] = (runs > 1 or is_warpgroup) and lt.layout(runs, 4 * run * rows) or nil
  if is_warpgroup then
    threads = lt.append(threads, lt.layout(rows // WARP_ROWS, WARP_ROWS))
  end
  local is_tuple = #values > 1 or run == 8 -- CuTe wraps a lone run of 4-bit elements.
  return lt.make_layout(threads,
    is_tuple and lt.make_layout(table.unpack(values)) or values[1] or lt.layout(1, 0))
end

---An operand in shared or tensor memory, all of which each thread sees.
---@param threads integer
---@param rows integer
---@param columns integer
---@return lunatile.Layout
function M.seen_whole(threads, rows, columns)
  return lt.layout({ threads, { rows, columns } }, { 0, { 1, rows } })
end

---The fields of a copy atom, whose layouts map (thread, bit held) to a bit of the data.
---@param instruction string
---@param source lunatile.AnyLayout
---@param destination lunatile.AnyLayout
---@param reference lunatile.AnyLayout
---@return table
function M.copy(instruction, source, destination, reference)
  local src, dst = lt.layout(source), lt.layout(destination)
  local has_halves = src:mode(1):size() >= 16
  return { instruction = instruction, threads = lt.layout(src:mode(0):size()), src_bits = src,
    dst_bits = dst, ref_bits = lt.layout(reference),
    src_16 = has_halves and src:upcast(16) or nil, dst_16 = has_halves and dst:upcast(16) or nil }
end

return M

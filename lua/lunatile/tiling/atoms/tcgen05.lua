---Blackwell's tensor cores: their MMAs, the copies of tensor memory, and the order of block scales.
local elements = require "lunatile.tiling.atoms.elements"
local fragments = require "lunatile.tiling.atoms.fragments"
local lt = require("lunatile.core").algebra
local templates = require "lunatile.tiling.atoms.templates"

local NOT_LOWERED = "Lunatile's kernels have no tensor memory"
local LANE_BITS = 1 << 21 -- From one lane of tensor memory to the next.
local WARP, MOST_REGISTERS = 32, 128
local SHIFTS = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 } -- That scale the old sums.

---@param given table
---@return string[]
local function sums_of_16_bits(given)
  return { "f32", given.A == "f16" and "f16" or nil }
end

---`sources` end the names, and say where A is: in shared memory (SS) or in tensor memory (TS).
local MMAS = {
  { "SM100_MMA_TF32", kind = "tf32", k = 8, inputs = { "tf32", "f32" }, sources = { "SS", "TS" } },
  { "SM100_MMA_F16BF16", kind = "f16", k = 16, inputs = { "bf16", "f16" }, sums = sums_of_16_bits,
    sources = { "SS", "TS", "SS_SCALED", "TS_SCALED" } },
  { "SM100_MMA_S8", kind = "i8", k = 32, inputs = { "s8", "u8" }, sums = { "s32" },
    sources = { "SS", "TS" } },
  { "SM100_MMA_F8F6F4", kind = "f8f6f4", k = 32, inputs = elements.NARROW_FLOATS,
    sums = { "f32", "f16" }, sources = { "SS", "TS" } },
  { "SM100_MMA_MXF8F6F4", kind = "mxf8f6f4.block_scale", k = 32, inputs = elements.NARROW_FLOATS,
    scale = templates.type("scale", { "ue8m0" }), sources = { "SS" } },
  { "SM100_MMA_MXF4", kind = "mxf4nvf4.block_scale", k = 64, inputs = { "e2m1" },
    scale = templates.FP4_SCALE, block = templates.FP4_BLOCK, sources = { "SS" } },
  { "SM103_MXF4_ULTRA", kind = "mxf4nvf4.block_scale", k = 96, inputs = { "e2m1" },
    scale = templates.FP4_SCALE, block = templates.FP4_BLOCK, sources = { "SS_VS" } },
}

---The values of N.
---@param mma table
---@param blocks integer
---@param in_tensor_memory boolean Whether A is.
---@param m integer
---@return integer[]
local function widths(mma, blocks, in_tensor_memory, m)
  local is_integer = mma.kind == "i8"
  local is_coarse = is_integer or in_tensor_memory and m > 64 or mma.k == 96 and blocks == 1
  local step, list = (is_coarse and 16 or 8) * blocks, { is_integer and blocks == 1 and 8 or nil }
  for n = step, 256, step do
    list[#list + 1] = n
  end
  return list
end

---@param mma table
---@param blocks integer
---@param source string
---@return lunatile.TemplateParameter[]
local function template_of(mma, blocks, source)
  local in_tensor_memory = source:find "^TS" ~= nil
  local template = templates.of_inputs(mma.inputs, mma.sums or { "f32" }, mma.scale)
  local function add(parameter) template[#template + 1] = parameter end
  if mma.kind == "f16" then
    template[2] = templates.type("B", function(given) return { given.A } end)
  end
  local has_half = not mma.scale or mma.block and blocks == 2
  add(templates.size("M", has_half and { 64 * blocks, 128 * blocks } or { 128 * blocks }))
  add(templates.size("N",
    function(given) return widths(mma, blocks, in_tensor_memory, given.M) end))
  add(mma.block)
  add(templates.major("A", not in_tensor_memory and not mma.block))
  add(templates.major("B", not mma.block))
  add(source:find "SCALED" and templates.mode("ScaleC", SHIFTS) or nil)
  if mma.kind ~= "i8" or in_tensor_memory then
    add(templates.sign "A")
    add(templates.sign "B")
  end
  add(templates.mode("Saturate", { "False", "True" }))
  return template
end

---A "thread" is a block, and a pair of them halves each operand's rows.
---@param define lunatile.DefineAtom
---@param mma table
---@param blocks integer
---@param source string
local function define_mma(define, mma, blocks, source)
  local function operand(rows, columns)
    return blocks == 1 and fragments.seen_whole(1, rows, columns)
      or lt.layout({ 2, { rows // 2, columns } }, { rows // 2, { 1, rows } })
  end
  define("mma", ("%s%s_%s"):format(mma[1], blocks == 2 and "_2x1SM" or "", source), function(given)
    return {
      instruction = ("tcgen05.mma.cta_group::%d.kind::%s%s"):format(blocks, mma.kind,
        given.V and ".block" .. given.V or ""),
      why_not_lowered = NOT_LOWERED, types = elements.of_operands(given.A, given.B, given.C),
      shape_mnk = lt.shape { given.M, given.N, mma.k }, threads = lt.col_major(blocks),
      A = operand(given.M, mma.k), B = operand(given.N, mma.k), C = operand(given.M, given.N),
    }
  end, template_of(mma, blocks, source))
end

---Which bits of some rows of tensor memory each thread of a warp holds.
---@param lanes integer The rows.
---@param bits integer Of a row, in one repeat.
---@param row integer The bits of a whole row.
---@return lunatile.Layout
local function registers_of(lanes, bits, row)
  if lanes == WARP then
    return lt.layout({ WARP, row }, { row, 1 })
  elseif bits == 32 then -- Each half of the warp has half of every row.
    return lt.layout({ { 16, 2 }, row // 2 }, { { row, row // 2 }, 1 })
  end
  -- Four threads share a row and the row 8 below it.
  local threads, values = lt.layout({ 2, 2, 8 }, { 8 * row, 32, row }), lt.layout(32)
  if bits > 64 then
    threads = lt.layout({ 4, 8 }, { bits // 4, row })
    values = lt.layout({ bits // 4, 2 }, { 1, 8 * row })
  end
  return lt.make_layout(threads,
    row > bits and lt.append(values, lt.layout(row // bits, bits)) or values)
end

---@param define lunatile.DefineAtom
---@param lanes integer
---@param bits integer
---@param repeats integer
---@param packed boolean Whether each 32-bit column of tensor memory has 16 bits of data.
local function define_copies(define, lanes, bits, repeats, packed)
  local halves = lanes * bits < WARP * 32 and 2 or 1
  local row = bits * repeats * halves
  if lanes * row > WARP * 32 * MOST_REGISTERS then
    return
  end
  for _, loads in ipairs { true, false } do
    define("copy", ("SM100_TMEM_%s_%ddp%db%dx%s"):format(loads and "LOAD" or "STORE", lanes, bits,
      repeats, packed and "_16b" or ""), function()
      local whole, held = lt.layout({ WARP, lanes * row }, { 0, 1 }), registers_of(lanes, bits, row)
      local atom = fragments.copy(("tcgen05.%s.sync.aligned.%dx%db%s.x%d%s.b32"):format(
        loads and "ld" or "st", lanes, bits, halves == 2 and "x2" or "", repeats,
        packed and (loads and ".pack::16b" or ".unpack::16b") or ""),
        loads and whole or held, loads and held or whole, whole)
      atom.tmem_bits = packed and lt.layout({ { 16, row // 16 }, lanes }, { { 1, 32 }, LANE_BITS })
        or lt.layout({ row, lanes }, { 1, LANE_BITS })
      atom.why_not_lowered = NOT_LOWERED
      return atom
    end)
  end
end

---@param define lunatile.DefineAtom
return function(define)
  for _, mma in ipairs(MMAS) do
    for _, source in ipairs(mma.sources) do
      define_mma(define, mma, 1, source)
      define_mma(define, mma, 2, source)
    end
  end

  for _, shape in ipairs { { 32, 32 }, { 16, 32 }, { 16, 64 }, { 16, 128 }, { 16, 256 } } do
    for power = 0, 7 do
      define_copies(define, shape[1], shape[2], 1 << power, false)
      define_copies(define, shape[1], shape[2], 1 << power, true)
    end
  end

  -- A tile of 128 rows has 4 scales in each. Rows 32 apart keep theirs in the same 16 bytes.
  define("scales", "SM100_SCALES_K", function(given)
    return { layout = lt.layout({ { 32, 4 }, { given.V, 4 } }, { { 16, 4 }, { 0, 1 } }) }
  end, { templates.size("V", { 16, 32 }) })
end

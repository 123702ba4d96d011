---Atoms: the layouts that the hardware fixes for its instructions, under CuTe's names.
local args = require "lunatile.args"
local lt = require("lunatile.core").algebra

local M = {}

---@class lunatile.Atom
---@field name string
---@field kind "mma"|"copy"|"smem"
---@field instruction string? The PTX.
---@field threads lunatile.Layout? From a logical thread to a thread of the warp or warpgroup.
---@field shape_mnk integer[]?
---@field A lunatile.Layout? From (thread, value) to m + M * k.
---@field B lunatile.Layout? From (thread, value) to n + N * k.
---@field C lunatile.Layout? From (thread, value) to m + M * n.
---@field src_bits lunatile.Layout? From (thread, bit held) to a bit of the data moved.
---@field dst_bits lunatile.Layout?
---@field ref_bits lunatile.Layout? The side that is in registers.
---@field src_16 lunatile.Layout? src_bits in 16-bit elements, if the atom moves that much.
---@field dst_16 lunatile.Layout?
---@field layout lunatile.Layout? From (mn, k) to an offset in 16-bit elements, before swizzling.
---@field swizzle_elements lunatile.Swizzle?
---@field swizzle_bytes lunatile.Swizzle?
---@field swizzled lunatile.Composed? The layout under swizzle_elements.
local Atom = { __name = "lunatile.Atom" }

function Atom:__tostring()
  return self.name
end

---@param other any
---@return boolean
function Atom:__eq(other)
  return getmetatable(other) == getmetatable(self) and self.name == other.name
end

local names = {} ---@type string[]
local entries = {} ---@type table<string, {kind: string, build: fun(): table}>

---@param kind string
---@param name string
---@param build fun(): table Gives a new table each time, so that no caller can change another's.
local function define(kind, name, build)
  names[#names + 1] = name
  entries[name] = { kind = kind, build = build }
end

-- Matrix multiplication -------------------------------------------------------------------------

---@param name string
---@param instruction string
---@param shape string
---@param threads string
---@param a string
---@param b string
---@param c string
local function mma(name, instruction, shape, threads, a, b, c)
  define("mma", name, function()
    return { instruction = instruction, shape_mnk = lt.parse(shape), threads = lt.layout(threads),
      A = lt.layout(a), B = lt.layout(b), C = lt.layout(c) }
  end)
end

-- In a warp's fragments, lane / 4 picks the row and lane % 4 a few neighbouring columns.
local accumulator_16x8 = "((4,8),(2,2)):((32,1),(16,8))"
for _, variant in ipairs {
  { "F32F16F16F32", "f32.f16.f16.f32" },
  { "F32BF16BF16F32", "f32.bf16.bf16.f32" },
  { "F16F16F16F16", "f16.f16.f16.f16" },
} do
  mma("SM80_16x8x16_" .. variant[1] .. "_TN", "mma.sync.aligned.m16n8k16.row.col." .. variant[2],
    "(16,8,16)", "32:1", "((4,8),(2,2,2)):((32,1),(16,8,128))", "((4,8),(2,2)):((16,1),(8,64))",
    accumulator_16x8)
end
mma("SM80_16x8x8_F32TF32TF32F32_TN", "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",
  "(16,8,8)", "32:1", "((4,8),(2,2)):((16,1),(8,64))", "((4,8),2):((8,1),32)", accumulator_16x8)
mma("SM80_8x8x4_F64F64F64F64_TN", "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", "(8,8,4)",
  "32:1", "((4,8),1):((8,1),0)", "((4,8),1):((8,1),0)", "((4,8),2):((16,1),8)")
mma("SM90_16x8x4_F64F64F64F64_TN", "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64", "(16,8,4)",
  "32:1", "((4,8),2):((16,1),8)", "((4,8),1):((8,1),0)", accumulator_16x8)
for _, inputs in ipairs { "s8.s8", "s8.u8", "u8.s8", "u8.u8" } do
  mma(("SM80_16x8x32_S32%sS32_TN"):format((inputs:upper():gsub("%.", ""))),
    ("mma.sync.aligned.m16n8k32.row.col.s32.%s.s32"):format(inputs), "(16,8,32)", "32:1",
    "((4,8),(4,2,2)):((64,1),(16,8,256))", "((4,8),(4,2)):((32,1),(8,128))", accumulator_16x8)
end
mma("SM70_8x8x4_F32F16F16F32_NT", "mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f32", "(8,8,4)",
  "(4,2):(1,16)", "((4,2),4):((8,4),1)", "((4,2),4):((8,4),1)",
  "((2,2,2),(2,2,2)):((1,16,4),(8,2,32))")

-- A warpgroup stacks four warps' 16 rows. B is in shared memory, where all threads see all of it.
for n = 8, 256, 8 do
  local fragment = "((4,8,4),(2,2,%d)):((128,1,16),(64,8,512))"
  mma(("SM90_64x%dx16_F32BF16BF16_RS"):format(n),
    ("wgmma.mma_async.sync.aligned.m64n%dk16.f32.bf16.bf16"):format(n), ("(64,%d,16)"):format(n),
    "128:1", fragment:format(2), ("(128,(%d,16)):(0,(1,%d))"):format(n, n), fragment:format(n // 8))
end

mma("UniversalFMA", "fma.rn", "(1,1,1)", "1:0", "(1,1):(0,0)", "(1,1):(0,0)", "(1,1):(0,0)")

-- Copies ----------------------------------------------------------------------------------------

---@param name string
---@param instruction string
---@param source string
---@param destination string
---@param reference string
local function copy(name, instruction, source, destination, reference)
  define("copy", name, function()
    local src, dst = lt.layout(source), lt.layout(destination)
    local has_halves = src:mode(1):size() >= 16
    return { instruction = instruction, threads = lt.layout(src:mode(0):size()), src_bits = src,
      dst_bits = dst, ref_bits = lt.layout(reference),
      src_16 = has_halves and src:upcast(16) or nil, dst_16 = has_halves and dst:upcast(16) or nil }
  end)
end

-- An 8x8 matrix of 16-bit elements is 1024 bits. Eight lanes each give the address of one row, and
-- every lane holds two elements: neighbours in a row, or in a column when transposed.
for _, matrices in ipairs { 1, 2, 4 } do
  local rows = matrices == 4 and "(32,128):(128,1)"
    or ("((%d,%d),128):((128,0),1)"):format(8 * matrices, 4 // matrices)
  local plain = matrices == 1 and "(32,32):(32,1)"
    or ("(32,(32,%d)):(32,(1,1024))"):format(matrices)
  local transposed = matrices == 1 and "((4,8),(16,2)):((256,16),(1,128))"
    or ("((4,8),(16,2,%d)):((256,16),(1,128,1024))"):format(matrices)
  for _, form in ipairs {
    { "U32x" .. matrices, "N", "", plain },
    { "U16x" .. 2 * matrices, "T", ".trans", transposed },
  } do
    local width, letter, modifier, registers = table.unpack(form)
    local suffix = (".sync.aligned.m8n8.x%d%s.shared.b16"):format(matrices, modifier)
    copy(("SM75_%s_LDSM_%s"):format(width, letter), "ldmatrix" .. suffix, rows, registers,
      registers)
    copy(("SM90_%s_STSM_%s"):format(width, letter), "stmatrix" .. suffix, registers, rows,
      registers)
  end
end

---One thread moves one vector.
---@param name string
---@param instruction string
---@param bytes integer
local function vector_copy(name, instruction, bytes)
  local bits = ("(1,%d):(0,1)"):format(8 * bytes)
  copy(name, instruction, bits, bits, bits)
end

for _, bytes in ipairs { 4, 8, 16 } do
  vector_copy(("SM80_CP_ASYNC_CACHEALWAYS_%dB"):format(bytes), "cp.async.ca.shared.global", bytes)
end
vector_copy("SM80_CP_ASYNC_CACHEGLOBAL_16B", "cp.async.cg.shared.global", 16)
for i, width in ipairs { "b8", "b16", "b32", "v2.b32", "v4.b32" } do
  local bytes = 1 << (i - 1)
  vector_copy(("UniversalCopy_%dB"):format(bytes), ("ld.%s, st.%s"):format(width, width), bytes)
end

-- Shared-memory tiles for wgmma: eight rows of 16, 32, 64 or 128 bytes --------------------------

for _, major in ipairs { "K", "MN" } do
  for i, span in ipairs { "INTER", "SW32", "SW64", "SW128" } do
    local bits = i - 1
    define("smem", ("GMMA_%s_%s"):format(major, span), function()
      local layout = major == "K" and lt.row_major { 8, 8 << bits } or lt.col_major { 8 << bits, 8 }
      local swizzle = lt.swizzle(bits, 3, 3)
      return { layout = layout, swizzle_elements = swizzle, swizzle_bytes = lt.swizzle(bits, 4, 3),
        swizzled = lt.composed(swizzle, 0, layout) }
    end)
  end
end

---@param name string
---@return lunatile.Atom
function M.atom(name)
  local entry = entries[name]
  if not entry then
    local near = {}
    for _, known in ipairs(type(name) == "string" and names or {}) do
      near[#near + 1] = #near < 4 and known:lower():find(name:lower(), 1, true) and known or nil
    end
    args.expect(false, name, "atom: the name",
      "one that lt.atoms() lists"
        .. (#near > 0 and ", such as " .. table.concat(near, " or ") or ""))
  end
  local atom = entry.build()
  atom.name, atom.kind = name, entry.kind
  return setmetatable(atom, Atom)
end

---@param kind string?
---@return string[]
function M.names(kind)
  args.expect(kind == nil or kind == "mma" or kind == "copy" or kind == "smem", kind,
    "atoms: the kind", '"mma", "copy" or "smem"')
  local list = {}
  for _, name in ipairs(names) do
    list[#list + 1] = (kind == nil or entries[name].kind == kind) and name or nil
  end
  return list
end

return M

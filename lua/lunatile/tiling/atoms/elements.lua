---The element types of atoms. They go by their names in PTX, and include some that no tensor has.
local M = {}

---For each: its bits, its other spellings, and the type that arrays store it as, if that differs.
local TYPES = {
  f16 = { 16, "half_t", "half", "__half" },
  bf16 = { 16, "bfloat16_t", "__nv_bfloat16" },
  tf32 = { 32, stored = "f32", "tfloat32_t" },
  f32 = { 32, "float" },
  f64 = { 64, "double" },
  c128 = { 128 },
  e4m3 = { 8, "float_e4m3_t" },
  e5m2 = { 8, "float_e5m2_t" },
  e2m3 = { 6, "float_e2m3_t", "float_e2m3_unpacksmem_t" },
  e3m2 = { 6, "float_e3m2_t", "float_e3m2_unpacksmem_t" },
  e2m1 = { 4, "float_e2m1_t", "float_e2m1_unpacksmem_t" },
  ue4m3 = { 8, "float_ue4m3_t" },
  ue8m0 = { 8, "float_ue8m0_t" },
  b1 = { 1 },
  s4 = { 4, stored = "i4", "int4b_t" },
  u4 = { 4, "uint4b_t" },
  s8 = { 8, stored = "i8", "int8_t", "signedchar", "i8" },
  u8 = { 8, "uint8_t", "unsignedchar" },
  u16 = { 16, "uint16_t", "unsignedshort" },
  s32 = { 32, stored = "i32", "int32_t", "int", "i32" },
  u32 = { 32, "uint32_t", "unsignedint", "unsigned" },
  s64 = { 64, stored = "i64", "int64_t", "i64" },
  u64 = { 64, "uint64_t", "unsignedlong" },
  u128 = { 128, "uint128_t" },
}

M.NARROW_FLOATS = { "e4m3", "e5m2", "e2m3", "e3m2", "e2m1" }

M.bits = {} ---@type table<string, integer>
M.named = {} ---@type table<string, string> From each spelling, less its spaces.
for name, facts in pairs(TYPES) do
  M.bits[name], M.named[name] = facts[1], name
  for i = 2, #facts do
    M.named[facts[i]] = name
  end
end

---An MMA's types, as arrays and fragments name them.
---@param a string
---@param b string
---@param c string
---@return table<"A"|"B"|"C", string>
function M.of_operands(a, b, c)
  return { A = TYPES[a].stored or a, B = TYPES[b].stored or b, C = TYPES[c].stored or c }
end

---Each way to choose the types of a and b from a list.
---@param types string[]
---@return fun(): string?, string
function M.pairs(types)
  local index = -1
  return function()
    index = index + 1
    return types[index // #types + 1], types[index % #types + 1]
  end
end

return M

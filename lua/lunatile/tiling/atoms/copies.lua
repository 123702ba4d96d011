---Copies between global memory, shared memory and registers.
local lt = require("lunatile.core").algebra
local fragments = require "lunatile.tiling.atoms.fragments"

---An 8x8 matrix of 16-bit elements is 1024 bits. Eight lanes each give the address of one row, and
---every lane holds two elements: neighbours in a row, or in a column when transposed.
---@param define lunatile.DefineAtom
---@param matrices integer
local function define_matrices(define, matrices)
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
    define("copy", ("SM75_%s_LDSM_%s"):format(width, letter),
      function() return fragments.copy("ldmatrix" .. suffix, rows, registers, registers) end)
    define("copy", ("SM90_%s_STSM_%s"):format(width, letter),
      function() return fragments.copy("stmatrix" .. suffix, registers, rows, registers) end)
  end
end

---@param define lunatile.DefineAtom
return function(define)
  for _, matrices in ipairs { 1, 2, 4 } do
    define_matrices(define, matrices)
  end

  ---One thread moves one vector.
  local function define_vector(name, instruction, bytes)
    define("copy", ("%s_%dB"):format(name, bytes), function()
      local bits = lt.col_major { 1, 8 * bytes }
      return fragments.copy(instruction, bits, bits, bits)
    end)
  end
  for _, bytes in ipairs { 4, 8, 16 } do
    define_vector("SM80_CP_ASYNC_CACHEALWAYS", "cp.async.ca.shared.global", bytes)
  end
  define_vector("SM80_CP_ASYNC_CACHEGLOBAL", "cp.async.cg.shared.global", 16)
  for i, width in ipairs { "b8", "b16", "b32", "v2.b32", "v4.b32" } do
    define_vector("UniversalCopy", ("ld.%s, st.%s"):format(width, width), 1 << (i - 1))
  end
end

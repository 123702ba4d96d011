---Kernels that run every spelling of the table's arithmetic rows, as inline PTX.
local agreement = require "spec.ptx.agreement"
local forms = require "spec.ptx.forms"
local operands = require "spec.ptx.operands"

local M = {}

local COUNT = operands.COUNT

---The types of an opcode's result and operands. 1 and 2 stand for the first and second spelled.
local SIGNATURES = {}
for signature, opcodes in pairs {
  ["1 1"] = "abs neg not cnot brev rcp sqrt rsqrt sin cos lg2 ex2 tanh",
  ["1 1 1"] = "add addc sub subc mul mul24 div rem min max and or xor copysign",
  ["1 1 1 1"] = "mad madc mad24 fma sad lop3 prmt shf fns vabsdiff2 vabsdiff4",
  ["1 1 u32"] = "shl shr bmsk szext",
  ["1 1 u32 u32"] = "bfe",
  ["1 1 1 u32 u32"] = "bfi",
  ["u32 1"] = "popc clz bfind",
  ["u32 1 2 u32"] = "dp2a dp4a",
  ["pred 1"] = "testp",
  ["pred 1 1"] = "setp",
  ["1 2 2"] = "set",
  ["1 1 1 pred"] = "selp",
  ["1 1 1 2"] = "slct",
  ["1 2"] = "cvt",
  ["u32 2 2"] = "cvt.pack",
} do
  for opcode in opcodes:gmatch "%S+" do
    SIGNATURES[opcode] = signature
  end
end

---@class spec.Case
---@field spelling string
---@field opcode string
---@field has table<string, boolean> Its modifiers.
---@field result string A type.
---@field inputs string[] Types.
---@field upper? boolean It takes the operands that lie in the upper halves of pairs.

local function is_type(word)
  return word == "pred" or word:find "^[bsuf]%d+$" or word:find "f%d+$" or word:find "x2$"
end

local function is_integer(type) return type:find "^[su]%d" ~= nil end

---ptxas refuses sat on a conversion between integers that cannot overflow.
local function saturates_needlessly(to, from)
  local gain = operands.width(to) - operands.width(from)
  return is_integer(to) and is_integer(from)
    and (to:sub(1, 1) == from:sub(1, 1) and gain >= 0 or to:sub(1, 1) == "s" and gain > 0)
end

---@param opcode string
---@param spelling string
---@return spec.Case? case Nil if PTX has no such instruction.
function M.case(opcode, spelling)
  local has, spelled, types = {}, {}, {}
  for word in spelling:sub(#opcode + 1):gmatch "[^.]+" do
    has[word] = true
    spelled[#spelled + 1] = is_type(word) and word or nil
  end
  for word in SIGNATURES[opcode]:gmatch "%S+" do
    types[#types + 1] = spelled[tonumber(word)] or word
  end
  if has.wide then
    types[1] = types[1]:gsub("%d+", function(bits) return 2 * tonumber(bits) end)
    types[4] = types[4] and types[1]
  elseif has["and"] or has["or"] or has.xor then
    types[4] = "pred"
  elseif opcode == "cvt.pack" then
    types[4] = spelled[3]
  elseif opcode == "cvt" and types[1]:find "x2$" and types[2] == "f32" then
    types[3] = "f32"
  elseif opcode == "cvt" and has.sat and saturates_needlessly(types[1], types[2]) then
    return nil
  end
  local result = table.remove(types, 1)
  return { spelling = spelling, opcode = opcode, has = has, result = result, inputs = types }
end

---Whether this module makes the cases of a row.
---@param row spec.Row
---@return boolean
function M.covers(row) return SIGNATURES[row.opcode] ~= nil end

---@param row spec.Row
---@return spec.Case[]
function M.cases(row)
  local cases = {}
  for _, spelling in ipairs(forms.spellings(row)) do
    cases[#cases + 1] = M.case(row.opcode, spelling)
  end
  return cases
end

-- By their bits: the constraint, and the type in C.
local REGISTERS = {
  [16] = { "h", "unsigned short" }, [32] = { "r", "unsigned" }, [64] = { "l", "U" },
}

local function register_bits(type)
  return type == "pred" and 32 or math.max(16, (operands.width(type)))
end

---The text of a case, in which %0 is the result and %1 a second one: a predicate or the carry.
local function assembly(case)
  local before, after, words = "", "", { "%0" }
  for position, type in ipairs(case.inputs) do
    words[position + 1] = "%" .. position + 1
    if type == "pred" then
      before = ("%sand.b32 t, %%%d, 1; setp.ne.u32 p%d, t, 0; ")
        :format(before, position + 1, position)
      words[position + 1] = (case.has.xor and "!p" or "p") .. position
    end
  end
  if case.opcode == "lop3" then
    words[5] = "0x6b"
  elseif case.opcode == "fns" then
    before, words[3], words[4] = ".reg .b32 n; and.b32 t, %3, 31; cvt.s32.s8 n, %4; ", "t", "n"
  elseif case.spelling:find "8%.bf16$" then
    before, words[1], after = ".reg .b8 b; ", "b", "cvt.u16.u8 %0, b; "
  elseif case.opcode == "setp" and not case.inputs[1]:find "f16$" then
    words[1], after = "p0|p4", "selp.u32 %0, 1, 0, p0; selp.u32 %1, 1, 0, p4; "
  elseif case.result == "pred" then
    words[1], after = "p0", "selp.u32 %0, 1, 0, p0; "
  elseif case.has.cc or case.opcode:find "^...c$" then
    local chain = case.opcode:find "^sub" and "sub" or "add"
    before = ("%s.cc.u32 t, %%%d, 0x80000000; "):format(chain, #case.inputs + 2)
    after = chain .. "c.u32 %1, 0, 0; "
  end
  return ("{ .reg .pred p<5>; .reg .b32 t; %s%s %s; %s}")
    :format(before, case.spelling, table.concat(words, ", "), after)
end

-- Operands are stored divided by this, and the product leaves junk above an emulated register.
local ODD, ODD_INVERSE = 0x9e3779b97f4a7c15, 0xf1de83e19937733d

local STATEMENT = '{ %s d; unsigned e; asm volatile("%s" : "=%s"(d), "=r"(e) : %s); out[%d] = %s; }'

local function packed(values, factor)
  local words = {}
  for index, value in ipairs(values) do
    words[index] = ("i8"):pack(value * factor)
  end
  return table.concat(words)
end

---@param cases spec.Case[]
---@return spec.Launch
local function kernel_of(cases)
  local loads, inputs, lines, names = {}, {}, {}, {}
  local function operand(type, position, is_plain)
    local name = ("%s_%d%s"):format(type, position, is_plain and "_plain" or "")
    local register = REGISTERS[register_bits(type)]
    if not names[name] then
      names[name] = true
      loads[#loads + 1] = ("  const %s %s = in[%d] * 0x%xull;")
        :format(register[2], name, #inputs * COUNT, is_plain and 1 or ODD)
      inputs[#inputs + 1] = packed(operands.values(type, position), is_plain and 1 or ODD_INVERSE)
    end
    return ('"%s"(%s)'):format(register[1], name)
  end
  for position, case in ipairs(cases) do
    local arguments = {}
    for place, type in ipairs(case.inputs) do
      -- ptxas 13.0 takes a common factor out of add.sat.s32, and loses the saturation.
      local is_plain = case.spelling == "add.sat.s32"
      arguments[place] = operand(type, place + (case.upper and 1 or 0), is_plain)
    end
    arguments[#arguments + 1] = operand("u32", 4)
    local bits = register_bits(case.result)
    if case.opcode == "cvt" and is_integer(case.result) and case.inputs[1] ~= "bf16" then
      bits = math.max(bits, 32) -- It extends its result to fill a wider register.
    end
    local text = assembly(case)
    lines[position] = STATEMENT:format(REGISTERS[bits][2], text, REGISTERS[bits][1],
      table.concat(arguments, ", "), (position - 1) * COUNT,
      text:find "%%1" and "d ^ (U)e << 32" or "d")
  end
  return {
    source = table.concat({
      "using U = unsigned long long;",
      'extern "C" __global__ void run(const U *in, U *out) {',
      "  in += blockIdx.x * 128 + threadIdx.x, out += blockIdx.x * 128 + threadIdx.x;",
      table.concat(loads, "\n"),
      table.concat(lines, "\n"),
      "}",
    }, "\n"),
    geometry = { grid = COUNT // 128, block = 128 },
    options = { "-w" },
    input = table.concat(inputs),
    outputs = #cases * COUNT,
  }
end

---The operands of a case's result at an index from 0.
---@param case spec.Case
---@param index integer
---@return integer[]
function M.operands(case, index)
  local values = {}
  for position, type in ipairs(case.inputs) do
    values[position] = operands.values(type, position)[index + 1] & (1 << operands.width(type)) - 1
  end
  return values
end

---@param case spec.Case
---@param index integer
---@return string
function M.describe(case, index)
  local values = M.operands(case, index)
  return case.spelling .. (" 0x%x"):rep(#values):format(table.unpack(values))
end

---Runs the cases, and gives for each the bytes of its results, which have 64 bits each.
---@param dev lunatile.Device
---@param cases spec.Case[]
---@return string[]
function M.run(dev, cases)
  local results, per_kernel = {}, 250
  for first = 1, #cases, per_kernel do
    local batch = table.move(cases, first, math.min(first + per_kernel - 1, #cases), 1, {})
    local bytes = agreement.launch(dev, kernel_of(batch))
    for start = 1, #bytes, 8 * COUNT do
      results[#results + 1] = bytes:sub(start, start + 8 * COUNT - 1)
    end
  end
  return results
end

return M

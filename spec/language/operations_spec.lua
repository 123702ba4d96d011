local lt = require "lunatile"
local by_hand = require "spec.language.by_hand"
local core = require "lunatile.core"
local meanings = require "spec.language.meanings"
local packing = require "lunatile.support.packing"
local sorted_keys = require("lunatile.support.args").sorted_keys
local support = require "spec.support"

local cpu = lt.device "cpu"
local on_gpu = support.on_gpu(it, pending)
local INFINITY, NAN = math.huge, 0 / 0
local TYPES = sorted_keys(core.types)

local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

local function wrap(type, x)
  local spare = 64 - core.types[type].bits
  return type:find "^i" and spare > 0 and (x << spare) // (1 << spare) or x << spare >> spare
end

local function is_single(type) return type == "f32" or type == "c64" end

local function edges(type)
  local kind, bits = core.types[type].kind, core.types[type].bits
  if kind == "integer" then
    local values = { 0, 1, -1, 2, -2, 3, 7, -7, bits - 1, bits, 1 << bits - 1, (1 << bits - 1) - 1,
      0x5bd1e9955bd1e995 }
    for i, value in ipairs(values) do
      values[i] = wrap(type, value)
    end
    return values
  end
  local most, least = is_single(type) and 3e38 or 1e308, is_single(type) and 1e-40 or 1e-310
  return kind == "bool" and { false, true }
    or kind == "float" and { 0.0, -0.0, 1, -1, 0.1, -0.5, 1.5, 2.5, -3, 7.25, -20.3, 1e-5, 80.7,
      -126, -130, 127.9, 128, 1e6, most, -most, least, INFINITY, -INFINITY, NAN }
    or { { 1, 0 }, { 0, -1 }, { -4, 0 }, { -4, -0.0 }, { 0.5, 2.5 }, { -1.25, 0.75 }, { 3, -2 },
      { 0, 0 }, { 800, 0 }, { most / 2, most / 4 }, { INFINITY, 1 }, { 2, NAN } }
end

-- The operands: every pair of edge values, with a third and a condition that vary too.
local function operands(dev, type)
  local values, lists = edges(type), { {}, {}, {}, {} }
  for i = 0, #values * #values - 1 do
    local first, second = i % #values, i // #values
    lists[1][i + 1], lists[2][i + 1] = values[first + 1], values[second + 1]
    lists[3][i + 1], lists[4][i + 1] = values[(first + 5 * second + 1) % #values + 1], i % 3 == 0
  end
  for i, list in ipairs(lists) do
    lists[i] = dev:from_table(i == 4 and "bool" or type, list)
  end
  return lists
end

-- Each operation that computes in the type, with which operands it takes.
local function cases_of(type)
  local cases = {}
  for _, name in ipairs(sorted_keys(core.operations)) do
    local computed, result = core.operation_type(name, type)
    if computed == type then
      local takes = name == "where" and { 4, 1, 2 } or { 1, 2, 3 }
      cases[#cases + 1] = { name = name, result = result,
        table.unpack(takes, 1, core.operations[name].arity) }
    end
  end
  return cases
end

local function with_results(inputs, cases)
  local tensors = { table.unpack(inputs) }
  for _, case in ipairs(cases) do
    tensors[#tensors + 1] = inputs[1]:device():tensor(case.result, inputs[1]:layout())
  end
  return tensors
end

local function evaluated(inputs, cases)
  local p, tensors, tiles = by_hand(), with_results(inputs, cases), {}
  for i, input in ipairs(inputs) do
    tiles[i] = p:load(p:array(input), { input:layout():size() })
  end
  for i, case in ipairs(cases) do
    p:store(p:array(tensors[#inputs + i], "write"),
      p:map(case.name, case.result, tiles[case[1]], tiles[case[2]], tiles[case[3]]))
  end
  p:run(table.unpack(tensors))
  return table.move(tensors, #inputs + 1, #tensors, 1, {})
end

local function kernel_of(dev, params, declarations, lines)
  return dev:kernel { name = "apply", params = params, options = { "--fmad=false" },
    source = ('#include "lunatile/values.cuh"\nextern "C" __global__ void apply(%s) {\n%s\n}')
      :format(table.concat(declarations, ", "), table.concat(lines, "\n")) }
end

local function with_result(text, type, use)
  return ("{ auto r = %s; static_assert(lnt::is_same<decltype(r), %s>); %s }")
    :format(text, type, use)
end

local function launched(inputs, cases)
  local tensors, params, declarations = with_results(inputs, cases), {}, {}
  local lines = { "const int i = 64 * blockIdx.x + threadIdx.x;",
    ("if (i >= %d) return;"):format(inputs[1]:layout():size()) }
  for i, tensor in ipairs(tensors) do
    local type, case = packing.cuda_type(tensor:type()), cases[i - #inputs]
    params[i] = { name = "t" .. i, type = tensor:type(), layout = tensor:layout(),
      access = case and "write" or "read" }
    declarations[i] = ("%s%s *t%d"):format(case and "" or "const ", type, i)
    if case then
      local text = core.operation_cuda(case.name, inputs[1]:type(), case.result)
        :gsub("%$(%d)", function(n) return ("t%d[i]"):format(case[tonumber(n)]) end)
      lines[#lines + 1] = with_result(text, type, ("t%d[i] = r;"):format(i))
    end
  end
  kernel_of(inputs[1]:device(), params, declarations, lines)
    :launch({ grid = inputs[1]:layout():size() // 64 + 1, block = 64 }, table.unpack(tensors))
  return table.move(tensors, #inputs + 1, #tensors, 1, {})
end

local function is_identical(a, b)
  if type(a) == "table" then
    return is_identical(a[1], b[1]) and is_identical(a[2], b[2])
  end
  return a ~= a and b ~= b or a == b and (a ~= 0 or 1 / a == 1 / b)
end

local function size_of(x)
  return type(x) == "table" and math.max(math.abs(x[1]), math.abs(x[2])) or math.abs(x)
end

local function is_within(a, b, bound)
  if type(a) == "table" then
    return is_within(a[1], b[1], bound) and is_within(a[2], b[2], bound)
  end
  return a ~= a and b ~= b or a == b or math.abs(a - b) <= bound and math.abs(a - b) < INFINITY
end

local APPROXIMATE = set_of "exp exp2 log log2 rsqrt sin cos tanh erf sigmoid gelu silu pow"
local BY_EXP2 = set_of "exp exp2 sigmoid silu"

-- The error that docs/values.md allows, for `ulps` in the last place; nil if there is none.
local function allowed(type, name, x, expected, ulps)
  local kind, ulp = core.types[type].kind, is_single(type) and 2 ^ -23 or 2 ^ -52
  if kind == "float" and APPROXIMATE[name] then
    local flushed = type == "f32" and BY_EXP2[name] and 2 ^ -126 * (name == "silu" and 128 or 1)
    return ulps * ulp * size_of(name == "gelu" and x or expected)
      + (flushed or is_single(type) and 2 ^ -148 or 2 ^ -1073)
  elseif kind == "complex" and (APPROXIMATE[name] or name == "abs" or name == "sqrt") then
    return ulps * ulp * size_of(expected) * (name == "pow" and type == "c128" and 1024 or 1)
  end
end

local function show(x)
  return type(x) == "table" and ("{%s, %s}"):format(show(x[1]), show(x[2]))
    or math.type(x) == "float" and ("%.17g"):format(x) or tostring(x)
end

-- `judge(name, operands, i)` gives what element i should be, and the error allowed.
local function compare(inputs, cases, results, judge)
  local values, faults = {}, {}
  for i, input in ipairs(inputs) do
    values[i] = input:to_table()
  end
  for n, case in ipairs(cases) do
    for i, got in ipairs(results[n]:to_table()) do
      local given = {}
      for j, which in ipairs(case) do
        given[j] = values[which][i]
      end
      local expected, bound = judge(n, given, i)
      if expected ~= nil and not (is_identical(got, expected)
        or bound and is_within(got, expected, bound)) then
        faults[#faults + 1] = ("%s(%s, %s, %s) is %s, not %s"):format(case.name, show(given[1]),
          show(given[2]), show(given[3]), show(got), show(expected))
      end
    end
  end
  assert(#faults == 0, table.concat(faults, "\n", 1, math.min(#faults, 20)))
end

-- Lua's own formulas round too: these are the ones that it does not give to the last bit.
local function slack(type, name, given, expected)
  local ulp = is_single(type) and 2 ^ -23 or 2 ^ -52
  if core.types[type].kind == "complex" then
    return name ~= "equal" and name ~= "not_equal" and 32 * ulp * (size_of(expected) + 1) or nil
  elseif name == "normal" then
    return 1e-10
  elseif name == "fma" or name == "floor_divide" then
    return ulp * (size_of(expected) + (name == "fma" and size_of(given[3]) or 0))
  end
  local grows = type == "f32" and BY_EXP2[name] and name ~= "exp2"
  return allowed(type, name, given[1], expected,
    type == "f64" and 16 or 2 + (grows and math.min(math.abs(given[1]), 100) or 0))
end

local function is_moderate(z)
  return z == nil or z[1] == z[1] and z[2] == z[2] and size_of(z) > 0 and size_of(z) < 9
end

local function meaning_of(type, name, given)
  local kind = core.types[type].kind
  if name == "where" then
    return given[given[1] and 2 or 3]
  elseif kind == "complex" and not (is_moderate(given[1]) and is_moderate(given[2]))
    or type == "f64" and name == "fma" and size_of(given[1] * given[2]) == INFINITY then
    return nil
  end
  local meant = kind == "integer" and meanings.integer(core.types[type].bits, type:find "^i")
    or meanings[kind]
  local x = meant[name](table.unpack(given))
  if _G.type(x) == "number" and name ~= "normal" then
    return kind == "integer" and wrap(type, x) or is_single(type) and ("f"):unpack(("f"):pack(x))
      or x * 1.0
  end
  return x
end

describe("each operation", function()
  for _, type in ipairs(TYPES) do
    if core.compute_type(type) == type then
      local cases = cases_of(type)

      it("means on " .. type .. " what Lua says it does", function()
        local inputs = operands(cpu, type)
        compare(inputs, cases, evaluated(inputs, cases), function(n, given)
          local expected = meaning_of(type, cases[n].name, given)
          local is_exact = _G.type(expected) ~= "table" and math.type(expected) ~= "float"
          return expected, not is_exact and slack(type, cases[n].name, given, expected)
        end)
      end)

      on_gpu("gives on " .. type .. " what it does on the CPU", function(dev)
        local inputs, on_cpu = operands(dev, type), evaluated(operands(cpu, type), cases)
        compare(inputs, cases, launched(inputs, cases), function(n, given, i)
          if cases[n].name == "pow" and type == "c128" and size_of(given[2]) > 1e300 then
            return nil -- The angle is noise.
          end
          local expected = on_cpu[n]:get(i - 1)
          return expected, allowed(type, cases[n].name, given[1], expected, 4)
        end)
      end)
    end
  end

  it("rounds a fused multiply and add once", function()
    for type, bits in pairs { f32 = 12, f64 = 27 } do
      local inputs = { cpu:from_table(type, { 1 + 2 ^ -bits }),
        cpu:from_table(type, { -1 - 2 ^ (1 - bits) }) }
      assert.equal(4 ^ -bits,
        evaluated(inputs, { { 1, 1, 2, name = "fma", result = type } })[1]:get(0))
    end
  end)

  it("converts between all types as a copy does, and keeps the bits in a bitcast", function()
    local words = {}
    for i = 1, 600 do
      words[i] = ("<i8"):pack(i % 5 == 0 and -(i // 40 % 2) or i * 0x9e3779b97f4a7c15 >> i % 61)
    end
    for i, x in ipairs(edges "f64") do
      words[i], words[100 + i] = ("<d"):pack(x), ("<ff"):pack(x, -x)
    end
    for _, from in ipairs(TYPES) do
      local x, cases = cpu:tensor(from, lt.layout(300)), {}
      x:set_bytes(table.concat(words):sub(1, #x:bytes()))
      for _, to in ipairs(TYPES) do
        for _, name in ipairs { "convert", "bitcast" } do
          if from ~= "bool" or to ~= "bool" and name == "convert" then
            cases[#cases + 1] = pcall(core.operation_cuda, name, from, to)
              and { 1, name = name, result = to } or nil
          end
        end
      end
      for i, got in ipairs(evaluated({ x }, cases)) do
        local expected = cases[i].name == "bitcast" and x
          or lt.copy(cpu:tensor(got:type(), x:layout()), x)
        assert(got:bytes() == expected:bytes(), from .. " to " .. got:type())
      end
    end
  end)

  on_gpu("writes each constant with the bits that the CPU gives it", function(dev)
    local values = { 0, -0.0, 1e-6, 0.1, -3, 1e6, 2.5e38, 1e-42, 5e-324, math.mininteger,
      math.maxinteger, -INFINITY, INFINITY, NAN }
    local lines, expected = {}, {}
    for _, type in ipairs(TYPES) do
      local p, out = by_hand(), cpu:tensor(type, lt.layout(#values))
      local array, size = p:array(out, "write"), core.types[type].bytes
      for i, value in ipairs(values) do
        p:store(array, p:constant(type, value), { at = { i - 1 } })
        lines[#lines + 1] = with_result(core.literal_cuda(type, value), packing.cuda_type(type),
          ("memcpy(out + %d, &r, %d);"):format(2 * #lines, size))
      end
      p:run(out)
      for i = 1, #values do
        local bytes = core.types[type].bits < 8 and core.encode(type, out:get(i - 1))
          or out:bytes():sub((i - 1) * size + 1, i * size)
        expected[#expected + 1] = bytes .. ("\0"):rep(16 - size)
      end
    end
    local out = dev:tensor("i64", lt.layout(2 * #lines)):fill(0)
    kernel_of(dev, { { name = "out", type = "i64", layout = out:layout(), access = "write" } },
      { "long long *out" }, lines):launch({ grid = 1, block = 1 }, out)
    for i, bytes in ipairs(expected) do
      assert(out:bytes():sub(16 * i - 15, 16 * i) == bytes, lines[i])
    end
  end)
end)

describe("the type rules", function()
  it("give two tiles a common type", function()
    for a, b, common in ([[
      i8 i8 i8, i8 u8 i16, u8 u16 u16, u16 i32 i32, u32 i8 i64, u32 u64 u64, u64 i8 none,
      u4 u4 u4, u4 i8 i32, i4 i64 i64, bool u8 u8, bool bf16 bf16, i64 f16 f16, u4 bf16 bf16,
      f16 bf16 f32, e4m3 bf16 bf16, e4m3 e5m2 f32, e2m1 e8m0 f32, e8m0 f16 f32, f32 f64 f64,
      c64 f64 c128, c64 i64 c64, c64 bf16 c64]]):gmatch "(%w+) (%w+) (%w+)" do
      assert.same({ a, b, common, common },
        { a, b, core.common_type(a, b) or "none", core.common_type(b, a) or "none" })
    end
  end)

  it("say what an operation computes in and gives", function()
    for name, type, computed, result in ([[
      add bf16 f32 bf16, add u4 i32 i32, add i8 i8 i8, divide i64 f32 f32, exp u4 f32 f32,
      less e4m3 f32 bool, abs c64 c64 f32, real bf16 f32 bf16, floor i16 i16 i16,
      where bool bool bool]]):gmatch "(%w+) (%w+) (%w+) (%w+)" do
      assert.same({ computed, result }, { core.operation_type(name, type) })
    end
    for name, type in ("add bool, bit_and bf16, less c64, erf c128"):gmatch "([%w_]+) (%w+)" do
      local computed, why = core.operation_type(name, type)
      assert.is_nil(computed)
      assert.matches(name .. " is not defined on " .. type, why)
    end
    support.refuses(function() core.operation_cuda("convert", "c64", "f32") end, "c64 to f32")
    support.refuses(function() core.operation_cuda("bitcast", "f32", "i64") end, "f32 to i64")
  end)
end)

local agreement = require "spec.ptx.agreement"
local arithmetic = require "spec.ptx.arithmetic"
local bounds = require "spec.ptx.bounds"
local core = require "lunatile.core"
local forms = require "spec.ptx.forms"
local operands = require "spec.ptx.operands"
local support = require "spec.support"

local agrees = agreement.declare(it, pending, "arithmetic")
local with_compiler = support.with_compiler(it, pending)

local exact, approximate, paired = {}, {}, {}
for _, row in ipairs(forms.rows()) do
  for _, case in ipairs(arithmetic.covers(row) and arithmetic.cases(row) or {}) do
    local kind = case.result == "f32x2" and paired or bounds.close(case) and approximate or exact
    kind[#kind + 1] = case
  end
end

---The results of the cases, joined by opcode and by the type of the first operand.
local function results_of(dev, cases)
  local outputs, groups, results = {}, {}, {}
  for position, bytes in ipairs(arithmetic.run(dev, cases)) do
    outputs[position] = { case = cases[position], bytes = bytes }
  end
  table.sort(outputs, function(a, b) return a.case.spelling < b.case.spelling end)
  for _, output in ipairs(outputs) do
    local name = output.case.opcode .. " of " .. output.case.inputs[1]
    if not groups[name] then
      groups[name] = { cases = {} }
      results[#results + 1] = { name = name }
    end
    table.insert(groups[name], output.bytes)
    table.insert(groups[name].cases, output.case)
  end
  for _, result in ipairs(results) do
    local group = groups[result.name]
    result.bytes = table.concat(group)
    function result.describe(index)
      return arithmetic.describe(group.cases[index // operands.COUNT + 1], index % operands.COUNT)
    end
  end
  return results
end

local function keeps_bounds(dev)
  for position, bytes in ipairs(arithmetic.run(dev, approximate)) do
    local case = approximate[position]
    local close = bounds.close(case)
    for index = 0, operands.COUNT - 1 do
      local bits = ("i8"):unpack(bytes, 8 * index + 1)
      if not close(bits, index) then
        error(("%s is 0x%x"):format(arithmetic.describe(case, index), bits))
      end
    end
  end
end

describe("the emulator's arithmetic", function()
  agrees("gives an H100's bits in every exact form", function(dev)
    return results_of(dev, exact)
  end)

  with_compiler("keeps to PTX's bounds in every approximate form, as a Hopper GPU does", function()
    keeps_bounds(agreement.emulator())
    if agreement.hopper() then
      keeps_bounds(agreement.hopper())
    end
  end)

  with_compiler("refuses a modifier that it lacks, and does not ignore it", function()
    for _, spelling in ipairs { "fma.rn.oob.f16x2", "vabsdiff4.u32.u32.u32.sat" } do
      local source = ([[extern "C" __global__ void run(const long *in, long *out) {
        int x = *in; asm("%s %%0, %%0, %%0, %%0;" : "+r"(x)); *out = x;
      }]]):format(spelling)
      support.refuses(function()
        agreement.launch(agreement.emulator(),
          { source = source, geometry = { grid = 1, block = 1 }, input = "12345678", outputs = 1 })
      end, spelling, "the emulator lacks")
    end
  end)

  with_compiler("computes each half of an f32x2 as it does an f32", function(dev)
    if core.find_compiler(dev) < 12080 then
      return pending "f32x2 needs NVRTC 12.8"
    end
    local cases = {}
    for _, pair in ipairs(paired) do
      local spelling = pair.spelling:gsub("x2$", "")
      local upper = arithmetic.case(pair.opcode, spelling)
      upper.upper = true
      table.move({ pair, arithmetic.case(pair.opcode, spelling), upper }, 1, 3, #cases + 1, cases)
    end
    local results = arithmetic.run(agreement.emulator "sm_100", cases)
    for first = 1, #cases, 3 do
      local function lower(position) return (results[position]:gsub("(....)(....)", "%1")) end
      local upper = results[first]:gsub("(....)(....)", "%2")
      assert(lower(first) == lower(first + 1) and upper == lower(first + 2), cases[first].spelling)
    end
  end)
end)

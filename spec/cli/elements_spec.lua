local lt = require "lunatile"
local core = require "lunatile.core"
local elements = require "lunatile.cli.prompt.elements"

local cpu = lt.device "cpu"

describe("a tensor's values", function()
  it("are aligned, with the digits that their type needs", function()
    for _, case in ipairs {
      { "i8", { { 1, -20 }, { 100, 4 } }, "[[  1 -20]\n [100   4]]" },
      { "u64", { -1, 0 }, "[18446744073709551615                    0]" },
      { "bool", { true, false }, "[ true false]" },
      { "f32", { 0.1, 1 / 3, 0 / 0, -1 / 0 }, "[0.1        0.33333334        nan       -inf]" },
      { "bf16", { 0.1, 1 / 3 }, "[0.1   0.334]" },
      { "e4m3", { 0.1, 2 }, "[0.1015625 2.       ]" },
      { "f64", { 1e-5, -1.25 }, "[ 1.00e-05 -1.25e+00]" },
      { "c64", { { 1, -2 }, { 0.5, 0.25 } }, "[1. -2.j   0.5+0.25j]" },
      { "f32", { {}, {} }, "[]" },
    } do
      assert.equal(case[3], elements(cpu:from_table(case[1], case[2])))
    end
    assert.equal("2.5", elements(cpu:tensor("f32", lt.layout(1, 0)):fill(2.5)))
  end)

  it("are elided past 1,000, and only those shown are read", function()
    local digits = cpu:from_table("u8", { 1, 2, 3, 4, 5, 6, 7 })
    local reads = core.tensor_reads()
    assert.equal("[[1 1 1 ... 1 1 1]\n [2 2 2 ... 2 2 2]\n [3 3 3 ... 3 3 3]\n ...\n"
      .. " [5 5 5 ... 5 5 5]\n [6 6 6 ... 6 6 6]\n [7 7 7 ... 7 7 7]]",
      elements(digits:view(lt.layout({ 7, 1 << 40 }, { 1, 0 }))))
    assert.equal(36, core.tensor_reads() - reads)
    local whole = elements(digits:view(lt.layout(1000, 0)))
    assert.same({ 1000, 27 }, { select(2, whole:gsub("1", "")), select(2, whole:gsub("\n", "")) })
  end)

  it("have narrower edges, or are left out, if there are very many modes", function()
    local function ones(rank)
      local shape, strides = {}, {}
      for mode = 1, rank do
        shape[mode], strides[mode] = 7, 0
      end
      return elements(cpu:from_table("u8", { 1 }):view(lt.layout(shape, strides)))
    end
    assert.matches("[1 1 ... 1 1]", ones(6), 1, true)
    assert.is_nil(ones(14))
  end)
end)

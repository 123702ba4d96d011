local lt = require "lunatile"
local refuses = require("spec.support").refuses

-- Batched NN, with some keys changed; false removes one.
local function gemm(changes)
  local problem_type = {
    OperationType = "GEMM", TotalIndices = 4, NumIndicesC = 3, NumIndicesLD = 4,
    IndexAssignmentsA = { 0, 3, 2 }, IndexAssignmentsB = { 3, 1, 2 },
    IndexAssignmentsLD = { 4, 5, 6, 7 }, ZeroPadA = {}, ZeroPadB = {}, DataType = "s",
  }
  for key, value in pairs(changes or {}) do
    problem_type[key] = value or nil
  end
  return problem_type
end

local function contraction(pads_of_a)
  return { OperationType = "TensorContraction", TotalIndices = 3, ZeroPadA = pads_of_a }
end

describe("lt.exact_list", function()
  it("appends each tensor's first size as ldd, ldc, lda and ldb", function()
    assert.same({ sizes = { 43, 56, 4, 8, 43, 43, 43, 8 }, zeroPadA = {}, zeroPadB = {} },
      lt.exact_list({ 43, 56, 4, 8 }, gemm()))
    local transposed = gemm { IndexAssignmentsA = { 3, 0, 2 }, IndexAssignmentsB = { 1, 3, 2 } }
    assert.same({ 43, 56, 4, 8, 43, 43, 8, 56 }, lt.exact_list({ 43, 56, 4, 8 }, transposed).sizes)
  end)

  it("keeps given leading dimensions, raising those that are too small", function()
    assert.same({ 43, 56, 4, 8, 50, 51, 52, 53 },
      lt.exact_list({ 43, 56, 4, 8, 50, 51, 52, 53 }, gemm()).sizes)
    assert.same({ 43, 56, 4, 8, 43, 43, 43, 9 },
      lt.exact_list({ 43, 56, 4, 8, -1, 0, 42, 9 }, gemm()).sizes)
  end)

  it("appends nothing unless the type says GEMM", function()
    assert.same({ 5, 0, 3 }, lt.exact_list({ 5, 0, 3 }, contraction()).sizes)
    assert.same({ 5, 1, 3, 2 }, lt.exact_list({ 5, 1, 3, 2 }, gemm { OperationType = false }).sizes)
    refuses(function() lt.exact_list({ 5, 1, 3, 5, 5, 5, 5 }, contraction()) end,
      "doesn't match indices of ProblemType (unnamed), totalIndices=3")
  end)

  it("copies pads unchecked", function()
    assert.same({ { 9, 9, -1, -1 } },
      lt.exact_list({ 5, 1, 3 }, contraction { { 9, 9, -1, -1 } }).zeroPadA)
  end)

  it("refuses negative sizes, and the wrong number of them", function()
    refuses(function() lt.exact_list({ 1, -1, 3, 4 }, gemm()) end,
      "ExactSize [1, -1, 3, 4] contains -1")
    refuses(function() lt.exact_list({ 1, 2, 3, -7, 1, 1, 1, 1 }, gemm()) end, "contains -7")
    refuses(function() lt.exact_list({ 1, 2, 3 }, gemm()) end,
      "ExactSize [1, 2, 3] doesn't match indices of ProblemType Cijk_Ailk_Bljk, totalIndices=4")
    refuses(function() lt.exact_list({}, gemm()) end, "ExactSize [] doesn't match")
  end)

  it("keeps 64-bit sizes", function()
    local most = math.maxinteger
    assert.same({ most, 1, 1, 2, most, most, most, 2 },
      lt.exact_list({ most, 1, 1, 2 }, gemm()).sizes)
  end)
end)

describe("lt.exact_dict", function()
  local sizes = { 43, 56, 4, 8 }

  it("appends a GEMM's leading dimensions as a list does", function()
    assert.same(lt.exact_list(sizes, gemm()), lt.exact_dict({ sizes = sizes }, gemm()))
    local long = { 43, 56, 4, 8, 50, 0, 52, 53 }
    assert.same(lt.exact_list(long, gemm()), lt.exact_dict({ sizes = long }, gemm()))
  end)

  it("takes a second stride as it is, never raised", function()
    local exact = lt.exact_dict({
      sizes = sizes, stridesA = { -1, 2 }, stridesB = { -1, 0, 7 }, stridesC = { -1, 100 },
      stridesD = { 1, 200 },
    }, gemm())
    assert.same({ 43, 56, 4, 8, 200, 100, 2, 0 }, exact.sizes)
    assert.same({ -1, 0, 7 }, exact.stridesB)
  end)

  it("derives a second stride that is -1 or missing", function()
    local exact = lt.exact_dict(
      { sizes = sizes, stridesA = { -1, -1, 999 }, stridesB = { 1 }, stridesC = {} }, gemm())
    assert.same({ 43, 56, 4, 8, 43, 43, 43, 8 }, exact.sizes)
    assert.same({}, exact.stridesC)
    assert.is_nil(exact.stridesD)
  end)

  it("passes count through", function()
    assert.equal(12, lt.exact_dict({ sizes = sizes, count = 12 }, gemm()).count)
  end)

  it("ignores pads without a type", function()
    assert.same({ sizes = sizes, zeroPadA = {}, zeroPadB = {} },
      lt.exact_dict { sizes = sizes, padStartA = { 1 } })
  end)

  it("changes neither argument, and shares no table with them", function()
    local fields = { sizes = { 5, 1, 3 }, padStartA = { 1 }, padEndA = { 2 } }
    local problem_type = contraction { { 0, 2, -1, -1 } }
    lt.exact_dict(fields, problem_type).sizes[1] = 0
    assert.same({ sizes = { 5, 1, 3 }, padStartA = { 1 }, padEndA = { 2 } }, fields)
    assert.same(contraction { { 0, 2, -1, -1 } }, problem_type)
  end)

  it("refuses in Tensile's words", function()
    local open = contraction { { 0, 2, -1, -1 } }
    refuses(function() lt.exact_dict({ sizes = sizes, x = 1 }, gemm()) end,
      "specified field 'x' is not a valid Exact dict field")
    refuses(function() lt.exact_dict({ sizes = { 4, 4 } }, contraction()) end,
      "specified size=[4, 4] does not have enough indices for problem (expected 3, got 2)")
    refuses(function() lt.exact_dict({ sizes = { 4, 4 } }, gemm()) end, "(expected 4, got 2)")
    refuses(function() lt.exact_dict({ sizes = { 5, 1, 3 }, padStartA = { 1, 2 } }, open) end,
      "problem-specified padStartA==[1, 2] does not match length of problem-type "
      .. "pad==[[0, 2, -1, -1]].")
    refuses(function() lt.exact_dict({ sizes = { 5, 1, 3 }, padEndB = { 1 } }, open) end,
      "problem-specified padEndB==[1] does not match length of problem-type pad==[].")
    refuses(function() lt.exact_dict({ sizes = { 5, 1, 3 }, padStartA = { 1 } }, open) end,
      "padStart/padEnd for [[0, 2, 1, -1]] must be specified")
  end)
end)

describe("a malformed Exact entry", function()
  for key, case in pairs {
    ["no TotalIndices"] = { TotalIndices = false },
    ["no NumIndicesC"] = { NumIndicesC = false },
    ["no IndexAssignmentsLD"] = { IndexAssignmentsLD = false },
    ["no IndexAssignmentsB"] = { IndexAssignmentsB = false },
    ["IndexAssignmentsA [] has too few entries"] = { IndexAssignmentsA = {} },
    ["IndexAssignmentsLD [4, 5, 6] has too few entries"] = { IndexAssignmentsLD = { 4, 5, 6 } },
    ["names position 8, outside the sizes"] = { IndexAssignmentsLD = { 4, 5, 6, 8 } },
    ["names position -1, outside the sizes"] = { IndexAssignmentsA = { -1 } },
    ["must be below its TotalIndices"] = { NumIndicesC = math.maxinteger },
    ["NumIndicesC must be at least 0"] = { NumIndicesC = -1 },
    ["NumIndicesLD must be 4"] = { NumIndicesLD = 3 },
    ["TotalIndices must be an integer"] = { TotalIndices = "4" },
    ["OperationType must be a string"] = { OperationType = 1 },
    ["ZeroPadA[1] must be a list"] = { ZeroPadA = { 0, 3, 1, 1 } },
    ["ZeroPadB[1] must be {anchor, summation, padStart, padEnd}"] = { ZeroPadB = { { 1, 3 } } },
  } do
    it("says: " .. key, function()
      refuses(function() lt.exact_list({ 1, 2, 3, 4 }, gemm(case)) end, key)
      refuses(function() lt.exact_dict({ sizes = { 1, 2, 3, 4 } }, gemm(case)) end, key)
    end)
  end

  it("is refused if its sizes are not a list of integers", function()
    refuses(function() lt.exact_list({ 1, 2.5, 3, 4 }, gemm()) end, "sizes[2] must be an integer")
    refuses(function() lt.exact_list({ 1, nil, 3, 4 }, gemm()) end, "without holes")
    refuses(function() lt.exact_list("1,2,3,4", gemm()) end, "sizes must be a list")
    refuses(function() lt.exact_list { 1, 2, 3, 4 } end, "the ProblemType must be a table")
    refuses(function() lt.exact_dict({}, gemm()) end, "has no sizes")
    refuses(function() lt.exact_dict({ 1, 2, 3, 4 }, gemm()) end, "not a valid Exact dict field")
  end)

  it("is refused past 64 entries, and shortened in messages up to there", function()
    local sizes = {}
    for i = 1, 64 do
      sizes[i] = math.maxinteger
    end
    refuses(function() lt.exact_list(sizes, gemm()) end, "... doesn't match", "totalIndices=4")
    sizes[65] = 1
    refuses(function() lt.exact_list(sizes, gemm()) end, "at most 64")
  end)
end)

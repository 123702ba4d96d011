-- The 14 cases of Tensile's test_exact_problem.py.
local lt = require "lunatile"
local support = require "spec.support"

-- Hand-made and inconsistent: four indices, where two in C would make three. So the fourth size
-- sits at ldd's position, and only three sizes are kept.
local function gemm(pads_of_a, pads_of_b)
  return {
    OperationType = "GEMM", TotalIndices = 4, NumIndicesC = 2,
    IndexAssignmentsA = { 0, 1, 3 }, IndexAssignmentsB = { 0, 2, 3 },
    NumIndicesLD = 4, IndexAssignmentsLD = { 3, 4, 5, 6 },
    ZeroPadA = pads_of_a, ZeroPadB = pads_of_b,
  }
end

local function padded(pads_of_a, pads_of_b)
  return { TotalIndices = 3, ZeroPadA = pads_of_a, ZeroPadB = pads_of_b or {} }
end

local SIZES = { 100, 200, 300 }

describe("Tensile's Exact list", function()
  local cases = {
    { given = { 1, 2, 3, 4 }, resolved = { 1, 2, 3, 4, 1, 1, 1 } },
    { given = { 4, 5, 6, 7 }, resolved = { 4, 5, 6, 7, 4, 4, 4 } },
    { given = { 43, 56, 4, 8 }, resolved = { 43, 56, 4, 43, 43, 43, 43 } },
  }

  for _, case in ipairs { cases[1], cases[2] } do
    it("gives leading dimensions to " .. table.concat(case.given, ","), function()
      assert.same(case.resolved, lt.exact_list(case.given, gemm({}, {})).sizes)
    end)
  end

  for _, case in ipairs(cases) do
    it("also gives the type's pads to " .. table.concat(case.given, ","), function()
      local exact = lt.exact_list(case.given, gemm({ { 1, 4, 5, 7 } }, { { 1, 2, 44, 55 } }))
      assert.same(case.resolved, exact.sizes)
      assert.same({ { 1, 4, 5, 7 } }, exact.zeroPadA)
      assert.same({ { 1, 2, 44, 55 } }, exact.zeroPadB)
    end)
  end
end)

describe("Tensile's Exact dict", function()
  it("takes its pads from the type, and leaves strides unset", function()
    local exact = lt.exact_dict({ sizes = SIZES }, padded { { 1, 2, 3, 4 } })
    assert.same({ 100, 200, 300 }, exact.sizes)
    assert.is_nil(exact.stridesA)
    assert.same({ { 1, 2, 3, 4 } }, exact.zeroPadA)
    assert.same({}, exact.zeroPadB)
  end)

  it("keeps its sizes and strides, and has no pads, without a type", function()
    local exact = lt.exact_dict({ sizes = SIZES, stridesA = { -1, 100, 1000 } }, nil)
    assert.same({ 100, 200, 300 }, exact.sizes)
    assert.same({ -1, 100, 1000 }, exact.stridesA)
    assert.same({}, exact.zeroPadA)
  end)

  it("refuses pads that neither it nor the type gives", function()
    support.refuses(function()
      lt.exact_dict({ sizes = SIZES, stridesA = { -1, 100, 1000 } }, padded { { 1, 2, -1, -1 } })
    end, "padStart/padEnd for [[1, 2, -1, -1]] must be specified in problem-type or problem - "
      .. "can't be left -1/TBD")
  end)

  it("refuses a padStart other than the type's", function()
    support.refuses(function()
      lt.exact_dict({ sizes = SIZES, padStartA = { 6 } }, padded { { 1, 2, 3, 4 } })
    end, "problem-specified padStartA==6 does not match problem-type==3.")
  end)

  it("refuses a padEnd other than the type's", function()
    support.refuses(function()
      lt.exact_dict({ sizes = SIZES, padEndA = { 7 } }, padded { { 1, 2, 3, 4 } })
    end, "problem-specified padEndA==7 does not match problem-type==4.")
  end)

  it("accepts a padStart equal to the type's", function()
    local exact = lt.exact_dict({ sizes = SIZES, padStartA = { 6 } }, padded { { 1, 2, 6, 4 } })
    assert.same({ 100, 200, 300 }, exact.sizes)
    assert.same({ { 1, 2, 6, 4 } }, exact.zeroPadA)
    assert.is_nil(exact.stridesA)
  end)

  it("fills the pads that the type leaves open", function()
    local exact = lt.exact_dict({ sizes = SIZES, padStartA = { 6 }, padEndA = { 7 } },
      padded { { 1, 2, -1, -1 } })
    assert.same({ 100, 200, 300 }, exact.sizes)
    assert.same({ { 1, 2, 6, 7 } }, exact.zeroPadA)
    assert.is_nil(exact.stridesA)
  end)

  it("fills several of A's pads in order", function()
    local exact = lt.exact_dict({ sizes = SIZES, padStartA = { 6, 66 }, padEndA = { 7, 77 } },
      padded { { 1, 2, -1, -1 }, { 4, 5, -1, -1 } })
    assert.same({ 100, 200, 300 }, exact.sizes)
    assert.same({ { 1, 2, 6, 7 }, { 4, 5, 66, 77 } }, exact.zeroPadA)
    assert.is_nil(exact.stridesA)
  end)

  it("fills several of B's pads in order", function()
    local exact = lt.exact_dict({ sizes = SIZES, padStartB = { 6, 66 }, padEndB = { 7, 77 } },
      padded({}, { { 1, 2, -1, -1 }, { 4, 5, -1, -1 } }))
    assert.same({ 100, 200, 300 }, exact.sizes)
    assert.same({ { 1, 2, 6, 7 }, { 4, 5, 66, 77 } }, exact.zeroPadB)
    assert.is_nil(exact.stridesA)
  end)
end)

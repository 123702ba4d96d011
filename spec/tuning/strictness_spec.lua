---The faults that tuning must reject, in a family's plans and in a script's own.
local descriptions = require "lunatile.kernel.description"
local families = require "spec.tuning.families"
local lt = require "lunatile"

local TEXT = "mk,nk->mn"
local FLAWS = { "none", "lost", "zeros", "infinity", "scaled" }
local EXPECTED =
  { none = "ok", lost = "wrong", zeros = "wrong", infinity = "wrong", scaled = "wrong" }

local cpu = lt.device "cpu"

local function spec(type, m, k) return lt.spec(type, lt.row_major { m, k }) end

---The steps of a product with one flaw.
local function steps_of(operands, flaw)
  local function cut(operand)
    local shape = operand:layout():shape()
    return lt.spec(operand:type(), lt.layout({ shape[1], shape[2] - (flaw == "lost" and 128 or 0) },
      operand:layout():stride()))
  end
  local product = lt.plan { TEXT, cut(operands.a), cut(operands.b), out = operands.out,
    device = cpu, scale_a = operands.scale_a, family = "reference_contraction" }
  local steps = { { product, { alpha = flaw == "scaled" and 0.93 or 1, beta = 0, c = false } } }
  if flaw == "zeros" or flaw == "infinity" then
    local part = flaw == "zeros" and operands.out or spec(operands.out:type(), 1, 1)
    steps[2] = { lt.plan { "fill", out = part, device = cpu },
      { value = flaw == "zeros" and 0 or math.huge } }
  end
  return steps
end

describe("tuning rejects lost terms, zeros, an infinity and a few percent", function()
  families.fresh_stores(before_each, after_each)

  local is_offered = false
  setup(function() is_offered = true end)
  teardown(function() is_offered = false end)
  lt.register {
    name = "flawed", operation = "contraction", options = { "label" }, handles = { fused = true },
    accepts = function() return is_offered, "it is for one spec" end,
    configs = function()
      local list = {}
      for i, flaw in ipairs(FLAWS) do
        list[i] = { label = flaw }
      end
      return list
    end,
    cost = function() return 1 end,
    build = function(problem, config) return steps_of(problem.operands, config.label) end,
  }

  it("in a family's plans", function()
    for _, case in ipairs {
      { "e4m3", 4, 16384 }, { "e4m3", 1, 65536 }, { "bf16", 3, 1 << 17 }, { "c64", 2, 16384 },
      { "f32", 4, 16384, compute = "tf32" }, { "f32", 4, 16384, compute = "bf16" },
      { "e5m2", 4, 16384, scale_a = lt.spec("f32", lt.layout(4)) },
    } do
      local a = spec(table.unpack(case))
      local found = lt.sweep { TEXT, a, a, compute = case.compute, scale_a = case.scale_a,
        device = cpu, family = "flawed" }
      assert.same(EXPECTED, families.statuses(found), table.concat(case, " "))
    end
  end)

  local function sweep_own(a, out, flaws, steps)
    local slots = {}
    for i, name in ipairs { "a", "b", "out" } do
      local operand = name == "out" and out or a
      slots[i] = { name = name, type = operand:type(), layout = operand:layout(), align = 16,
        access = name == "out" and "write" or "read" }
    end
    return lt.sweep {
      name = "own", device = cpu, arguments = { a, a, out = out }, space = { label = flaws },
      reference = function(given) lt.einsum(TEXT, given[1], given[2], { out = given.out }) end,
      build = function(config)
        return descriptions.sequence(cpu, slots, {}, steps(config.label))
      end,
    }
  end

  it("in a script's own", function()
    for _, case in ipairs { { "e4m3", 4, 16384, "bf16" }, { "e4m3", 1, 65536, "f32" } } do
      local a, out = spec(table.unpack(case, 1, 3)), spec(case[4], case[2], case[2])
      local function steps(flaw) return steps_of({ a = a, b = a, out = out }, flaw) end
      assert.same(EXPECTED, families.statuses(sweep_own(a, out, FLAWS, steps)))
    end
  end)

  it("and zeros of an 8-bit float, or a whole that is a little off", function()
    for type, case in pairs { e5m2 = { 1, 0, "should be" }, bf16 = { 16, 0.982, "as a whole" } } do
      local a, out = spec("f32", case[1], 64), spec(type, case[1], case[1])
      local function steps()
        local plan =
          lt.plan { TEXT, a, a, out = out, device = cpu, family = "reference_contraction" }
        return { { plan, { alpha = case[2], beta = 0, c = false } } }
      end
      assert.matches(case[3], sweep_own(a, out, { "off" }, steps)[1].reason)
    end
  end)
end)

local cases = require "spec.plan.dynamic.cases"
local lt = require "lunatile"
local support = require "spec.support"

local cpu = lt.device "cpu"

local function spec(m, n, element) return lt.spec(element or "f32", lt.row_major { m, n }) end

local function tensor(m, n) return cpu:tensor("f32", lt.row_major { m, n }) end

local function linear(more)
  local request =
    { "mk,nk->mn", spec(64, 8), spec(4, 8), device = cpu, dynamic = { m = { 2, 64 } } }
  for key, value in pairs(more or {}) do
    request[key] = value
  end
  return lt.plan(request)
end

describe("a dynamic plan for Hopper", function()
  local plans = require "lunatile.plan"
  local p, q = lt.extent("p", 3, 40), lt.extent("q", 3, 40)

  local function rows(shape) return lt.spec("bf16", lt.row_major(shape)) end

  for name, request in pairs {
    ["an extent that is a sum"] = { "mab,nab->mn", rows { 8, 2, p + 1 },
      lt.spec("bf16", lt.layout({ 8, 2, p + 1 }, { 128, 1, 2 })) },
    ["a product of differences"] = { "abc->bac", rows { 41 - p, 41 - q, 8 } },
    ["an empty copy"] = { "abc->acb", rows { p, 0, q } },
  } do
    support.with_compiler(it, pending)("takes " .. name, function()
      request.device = lt.device { arch = "sm_90a" }
      assert.is_false(plans.describe(request).notes.pieces[1].padded)
    end)
  end
end)

describe("a dynamic plan on the CPU", function()
  cases.declare(function(name, body) it(name, function() body(cpu) end) end, "f32", 1, #cases.cases)

  it("describes itself", function()
    local plan = linear()
    assert.same({ m = { 2, 64 } }, plan:extents())
    assert.same({}, lt.plan { "copy", spec(2, 2), out = spec(2, 2), device = cpu }:extents())
    assert.equal(lt.row_major { 64, 4 }, plan:slots()[3].layout)
    local pieces = plan:info().pieces
    assert.same({ { m = 4 }, { m = 64 } }, { pieces[1].up_to, pieces[#pieces].up_to })
    assert.matches("up to m = 64: reference_contraction", plan:explain(), 1, true)
  end)

  it("grows operands that are described at another extent", function()
    local plan = linear { [2] = lt.spec("f32", lt.layout { 3, 8 }) }
    assert.equal(lt.layout { 64, 8 }, plan:slots()[1].layout)
  end)

  it("accumulates in place", function()
    local a, w, out = tensor(5, 8):fill(1), tensor(4, 8):fill(2), tensor(5, 4):fill(3)
    linear() { a, w, out = out, c = out, beta = 2 }
    assert.equal(22, out:get(4, 3))
  end)

  it("refuses a launch that it was not made for, and writes nothing", function()
    local plan, w, out = linear(), tensor(4, 8):fill(1), tensor(5, 4)
    local function refuses(a, ...)
      support.refuses(function() plan { a and a:fill(1), w, out = out } end, ...)
    end
    refuses(tensor(65, 8), "m is 65, outside the plan's range of 2 to 64")
    refuses(tensor(1, 8), "m is 1, outside")
    refuses(tensor(6, 8), "out has layout (5,4):(4,1), but with m = 6 the plan is for (6,4):(4,1)")
    refuses(tensor(5, 9), "a has layout (5,9):(9,1)")
    refuses(cpu:tensor("f32", lt.layout { 5, 8 }), "the plan is for (5,8):(8,1)")
    refuses(nil, "tensor a is missing")
    support.refuses(function() plan { tensor(5, 8), w, out = out, beta = 1 } end, "needs c")
    assert.equal(("\0"):rep(80), out:bytes())
  end)

  it("refuses a request that it cannot serve", function()
    for text, more in pairs {
      ["a table such as"] = { dynamic = {} },
      ["the letter of an index"] = { dynamic = { tokens = { 1, 2 } } },
      ["has no index x"] = { dynamic = { x = { 1, 2 } } },
      ["a range such as"] = { dynamic = { m = 64 } },
      ["lowest extent must be an integer of at least 1"] = { dynamic = { m = { 0, 64 } } },
      ["highest extent must be an integer of at least 9"] = { dynamic = { m = { 9, 8 } } },
      ['unknown key "by"'] = { dynamic = { m = { 1, 8, by = 2 } } },
      ["overflows"] = { dynamic = { m = { 1, math.maxinteger } } },
      ["describe them for a larger extent"] = { [2] = spec(1, 8) },
      ["must be a single extent"] = { [2] = lt.spec("f32", lt.layout { { 8, 8 }, 8 }) },
      ["plain layout"] = { [2] = lt.spec("f32", lt.parse "Sw<1,0,1> o (64,8):(8,1)") },
      ["not injective"] = {
        [2] = spec(8, 8), out = lt.spec("f32", lt.layout({ 8, 4 }, { 1, 9 })),
      },
      ["simt_gemm declines"] = { family = "simt_gemm" },
    } do
      support.refuses(function() linear(more) end, text)
    end
  end)

  it("allocates nothing in Lua at launch", function()
    local plan, arguments = linear(), { tensor(5, 8), tensor(4, 8), out = tensor(5, 4) }
    plan(arguments)
    collectgarbage "stop"
    local before = collectgarbage "count"
    plan(arguments)
    local after = collectgarbage "count"
    collectgarbage "restart"
    assert.equal(before, after)
  end)
end)

describe("a user's family in a dynamic plan", function()
  local with_compiler = support.with_compiler(it, pending)
  local on_gpu = support.on_gpu(it, pending)

  -- M is compiled in, so the launch is wrong for any other.
  local function register(name, constant)
    lt.register {
      name = name, operation = "contraction",
      accepts = function(problem) return problem.explicit and problem.m % 8 == 0, "M is ragged" end,
      configs = function() return { {} } end,
      cost = function(problem) return 1e3 * problem.m end,
      build = function(problem)
        local params = {}
        for i, slot in ipairs { "a", "b", "out" } do
          params[i] = { name = slot, type = "f32", layout = problem.operands[slot]:layout(),
            access = slot == "out" and "write" or "read" }
        end
        return problem.device:kernel {
          name = "outer", params = params, constants = { M = constant and problem.m or 0 },
          source = [[extern "C" __global__ void outer(const float *a, const float *b, float *out) {
            out[blockIdx.x * 32 + threadIdx.x] = a[blockIdx.x] * b[threadIdx.x];
          }]],
        }:plan { grid = problem.m, block = 32 }
      end,
    }
  end

  local case = {
    name = "an outer product", text = "m,n->mn", dynamic = { m = { 1, 5000 } },
    at = { m = { 1, 9, 700, 5000 } },
    layouts = function(e)
      return { lt.layout(e.m), lt.layout(32), out = lt.row_major { e.m, 32 } }
    end,
  }

  with_compiler("is padded, and compiles a bounded number of kernels", function(dev)
    register("compiled_in", true)
    local info = cases.plan(dev, case, "f32", { family = "compiled_in" }):info()
    assert(#info.kernels > 6 and #info.kernels <= 10, #info.kernels)
    for _, piece in ipairs(info.pieces) do
      assert.is_true(piece.padded)
    end
  end)

  with_compiler("has one piece if it does not promise batch invariance", function(dev)
    register "by_grid"
    assert.equal(1,
      #cases.plan(dev, case, "f32", { family = "by_grid", batch_invariant = true }):info().pieces)
  end)

  on_gpu("is right", function(dev)
    register "by_grid"
    cases.check(dev, cases.plan(dev, case, "f32", { family = "by_grid" }), case, "f32")
  end)
end)

local lt = require "lunatile"
local captures = require "lunatile.support.captures"
local core = require "lunatile.core"
local refuses = require("spec.support").refuses

local cpu, row = lt.device "cpu", lt.layout(2)
local function filled(value) return cpu:tensor("f32", row):fill(value) end

local scale = lt.kernel(function(x, by, out) lt.copy(out, x * by) end)
local plan = scale:plan(filled(0), 1.0, filled(0))

---An object whose every choice is `choice`, and which counts how often it is asked.
local function callable(choice, first_constant)
  return setmetatable({ first_constant or math.maxinteger, {}, false, asked = 0 }, {
    __call = core.calling(function(self, key)
      self.asked, self[2][key or "none"] = self.asked + 1, choice
      return choice
    end),
  })
end

describe("a function's trace", function()
  local method = core.traced_in_functions("method", function() return "outside" end)
  local function named(name, _, _, ...) return name, ... end

  it("hears of plans, kernels, functions and its own names", function()
    for name, callee in pairs { plan = plan, kernel = scale, fn = callable {} } do
      assert.same({ name, callee, 7 }, { core.trace_function(named, callee, 7) })
    end
    assert.same({ "method", "outside", "outside", "fn" }, { core.trace_function(named, method),
      core.trace(named, method), method(), (core.trace(named, callable {})) })
  end)

  it("is off while its listener runs, and on again after an error", function()
    local y = filled(0)
    core.trace_function(function(_, _, _, fails)
      assert(method() == "outside" and not fails)
      lt.kernel(function(out) lt.copy(out, out + 1) end)(y)
    end, function()
      pcall(method, true)
      method()
    end)
    assert.equal(1, y:get(0))
  end)
end)

describe("core.calling", function()
  it("allocates results, and asks once for each key", function()
    local f = callable { plan, false, { { 1, "w", 1 }, { 1, "by" }, false }, cpu, { 3, 2 } }
    local y, by = f { w = { filled(2) }, by = 1.5, n = 1 }
    assert.same({ 3, 1.5 }, { y:get(0), by })
    assert.equal(10, f { w = { filled(4) }, by = 2.5, n = 1 }:get(0))
    assert.equal(1, f.asked)
    f { w = { filled(4) }, by = 2.5, n = 2 }
    assert.equal(2, f.asked)
    refuses(function() f { w = { 1 }, by = 2.5 } end, "x must be a tensor")
  end)

  it("counts constants by value, and watches snapshots", function()
    local captured = 1
    local f = callable({ plan, false, { 1, 2, false }, cpu, {} }, 3)
    f[3] = captures.take({ function() return captured end }, "f")
    f(filled(1), 1.5, 0.5)
    f(filled(1), 2.5, 0.5)
    assert.equal(1, f.asked)
    f(filled(1), 2.5, 1.5)
    captured = 2
    f(filled(1), 2.5, 1.5)
    assert.equal(3, f.asked)
  end)

  it("hands a function the values of any number of slots, and the arguments", function()
    local slots, sources = plan:slots(), { filled(3), 1, false }
    for i = 4, 100 do
      slots[i], sources[i] = { name = "t" .. i, type = "f32", layout = row }, false
    end
    local f = callable { core.sequence(cpu, slots, {}, { { plan } }), false, sources, cpu,
      function(values, ...) return #values, values[3]:get(0), ... end }
    assert.same({ 100, 6, 2.0, "more" }, { f(2.0, "more") })
  end)
end)

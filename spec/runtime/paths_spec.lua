local lt = require "lunatile"
local core = require "lunatile.core"
local refuses = require("spec.support").refuses

local cpu, row = lt.device "cpu", lt.layout(2)
local copy = lt.plan { "copy", lt.spec("f32", row), out = lt.spec("f32", row), device = cpu }

local function slot(name, access)
  return { name = name, type = "f32", layout = row, align = 16, access = access }
end

local function filled(value) return cpu:tensor("f32", row):fill(value) end

describe("slots whose names are paths", function()
  local plan = core.sequence(cpu, {
    slot("p.layers.1.w", "read"), slot("x", "read"), { name = "p.z", type = "c64", default = 0 },
    slot("out.1", "write"), slot("out.2", "write"),
  }, {}, {
    { copy, { src = "p.layers.1.w", out = "out.1" } }, { copy, { src = "x", out = "out.2" } },
  })
  local w, x = filled(1), filled(2)

  it("are given in nested tables, by position or by name", function()
    local p = { layers = { { w = w, heads = 8 } }, z = { 1.5, 2.5 }, name = "model" }
    for _, launch in ipairs {
      function(y, s) plan { p, x, { y, s } } end,
      function(y, s) plan { p = p, x = x, out = { y, s } } end,
      function(y, s) plan { ["p.layers.1.w"] = w, x = x, ["out.1"] = y, out = { [2] = s } } end,
      function(y, s) plan:bind { p } { x, out = { y, s } } end,
    } do
      local y, s = filled(0), filled(0)
      launch(y, s)
      assert.same({ 1, 2 }, { y:get(0), s:get(0) })
    end
  end)

  it("refuse a tensor or a float that names none", function()
    refuses(function() plan { { layers = { [2] = { w = w } } } } end, "p.layers.2.w", "not a slot")
    refuses(function() plan { { eps = 0.5 } } end, "p.eps", "not a slot")
    refuses(function() plan { q = {} } end, "unknown key")
    refuses(function() plan { [4] = x } end, "position 4", "takes 3")
    refuses(function() plan { out = { x }, ["out.1"] = x } end, "out.1 is given twice")
    local circle = {}
    circle[1] = circle
    refuses(function() plan { circle } end, "nest over 32 deep")
  end)

  it("leave a single out free to come in a list", function()
    local y = filled(0)
    copy { x, out = { y } }
    assert.equal(2, y:get(0))
    refuses(function() copy { x, out = { y, w } } end, "out.2", "not a slot")
  end)
end)

local core = require "lunatile.core"
local lazy = require "lunatile.support.lazy"
local support = require "spec.support"

describe("a lazy function", function()
  local loads, failure

  before_each(function()
    loads, failure, package.loaded["made.up"] = 0, nil, nil
    package.preload["made.up"] = function()
      loads = loads + 1
      assert(not failure, failure)
      return { add = function(a, b) return a + b, b end }
    end
  end)

  after_each(function() package.preload["made.up"], package.loaded["made.up"] = nil, nil end)

  it("loads its module on the first call, and again only if that failed", function()
    local add = lazy("made.up").add
    assert.equal(0, loads)
    failure = "no room"
    assert.error_matches(function() add(1, 2) end, "no room")
    failure = nil
    assert.same({ 3, 2 }, { add(1, 2) })
    assert.equal(7, lazy "made.up"().add(3, 4))
    assert.equal(2, loads)
  end)

  it("is guarded by the parameters of the function that it stands for", function()
    local methods = { plus = lazy("made.up").add }
    core.guard(methods, "Layout")
    support.refuses(function() methods.plus(1, 2, 3) end, "plus takes at most 1 argument")
  end)
end)

describe("requiring Lunatile", function()
  it("loads no planner, family or tuner", function()
    local script = [[require "lunatile"
      for _, room in ipairs { "algebra", "plan", "families", "operations", "tuning" } do
        io.write(package.loaded["lunatile." .. room] and room or "")
      end]]
    local command = support.quote(support.build .. "/lunatile") .. " -e " .. support.quote(script)
    assert.equal("algebra", (support.shell(command)))
  end)
end)

local core = require "lunatile.core"
local measure = require "lunatile.tuning.measure"

describe("a final between long launches", function()
  it("goes to the fastest alone, among the best three and the model's choice", function()
    -- A simulated GPU, on which a kernel has its own speed only after 10 ms without a rival.
    local clock, now, running, since = 0, core.now, nil, 0
    core.now = function() return clock end
    finally(function() core.now = now end)
    local event = { synchronize = function() end, since = function(a, b) return a.at - b.at end }
    local device = {
      info = function() return { kind = "cuda" } end,
      event = function() return setmetatable({ at = clock }, { __index = event }) end,
      capture = function(_, body) return { launch = body, free = function() end } end,
    }
    local function finalist(name, shared, alone, required)
      local plan = setmetatable({ device = function() return device end }, {
        __call = function(self)
          running, since = self, running == self and since or clock
          clock = clock + (clock - since > 0.01 and alone or shared) * 1e-6
        end,
      })
      return { name = name, plan = plan, seconds = shared * 1e-6, required = required }
    end

    local finalists = { finalist("a", 200, 230), finalist("b", 201, 210), finalist("c", 202, 220),
      finalist("d", 203, 100), finalist("model", 204, 205, true) }
    measure.race(finalists, { {} }, 3)
    local order = {}
    for i, one in ipairs(finalists) do
      order[i] = one.name
    end
    assert.same({ "model", "b", "c", "a", "d" }, order)
    assert.near(205e-6, finalists[1].seconds, 1e-9)
    assert.near(3, clock, 0.05)
  end)
end)

local lt = require "lunatile"
local support = require "spec.support"

-- spec/docs/reference_spec.lua tries every public function and method in the same two ways.
describe("an argument that means nothing", function()
  local t = lt.device "cpu":tensor("f32", lt.row_major { 4, 4 })

  it("is refused at the caller's line, with the count", function()
    support.refuses(function() t:view(t:layout(), 0, "bf16") end, "arguments_spec.lua:",
      "view takes at most 2 arguments, but got 3")
    support.refuses(function()
      lt.global("x", "f32", lt.row_major { 8, 8 }):local_tile({ 4, 4 }, { 0, 0 }, { 1, lt.all })
    end, "arguments_spec.lua:", "local_tile takes at most 2 arguments, but got 3")
    support.refuses(function() lt.parse("4:1", "8:1") end, "parse takes at most 1 argument")
  end)

  it("may be a nil at the end", function()
    assert.equal(1, t:view(lt.layout(2), 1, nil):offset())
    assert.equal("f32", t:spec():type(nil))
  end)

  it("is refused among a family's features", function()
    support.refuses(function()
      lt.register { name = "x", operation = "contraction", accepts = print, configs = print,
        cost = print, build = print, handles = { fuse = true } }
    end, 'unknown key "fuse"', "fused")
  end)
end)

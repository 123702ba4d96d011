local lt = require "lunatile"

local TEXTS = {
  "mk,nk->mn", "bmk,bkn->bnm", "abk,kn->anb", "mk,mk->m", "mk,n->nm", "...mk,kn", "ab,cb",
  "abc->ca", "ab->ba", "iij,jk->ik",
}

describe("seeded random dynamic plans on the CPU", function()
  it("give the bytes of static ones, for operands that are dense in any order", function()
    local cpu = lt.device "cpu"
    math.randomseed(11)
    for round = 1, 150 do
      local text = TEXTS[round % #TEXTS + 1]
      local highest, dynamic, now = {}, {}, {}
      for letter in text:gmatch "%a" do
        highest[letter] = math.random(1, 7)
        dynamic[letter] = math.random(3) == 1 and { 1, highest[letter] } or nil
      end
      local chosen = text:match "%a"
      dynamic[chosen] = { 1, highest[chosen] }
      for letter in text:gmatch "%a" do
        now[letter] = dynamic[letter] and math.random(highest[letter]) or highest[letter]
      end

      local request, tensors = { text, dynamic = dynamic, device = cpu }, {}
      for subscript in text:match "^[^-]*":gmatch "[^,]+" do
        local order = {}
        local function layout(extents)
          local shape = { subscript:find "%." and 2 or nil }
          for letter in subscript:gmatch "%a" do
            shape[#shape + 1] = extents[letter]
          end
          for i = #order + 1, #shape do
            table.insert(order, math.random(i), i)
          end
          return lt.make_ordered_layout(shape, order)
        end
        request[#request + 1] = lt.spec("f32", layout(highest))
        tensors[#tensors + 1] = cpu:tensor("f32", layout(now)):randn(round + #tensors)
      end

      local expected = tensors[2] and lt.einsum(text, tensors[1], tensors[2])
        or lt.einsum(text, tensors[1])
      tensors.out = cpu:tensor("f32", expected:layout())
      lt.plan(request)(tensors)
      assert.equal(expected:bytes(), tensors.out:bytes(), ("round %d: %s"):format(round, text))
    end
  end)
end)

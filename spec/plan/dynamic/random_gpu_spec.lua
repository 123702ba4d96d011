---Seeded random dynamic plans for each family. LUNATILE_ROUNDS multiplies their number.
local cases = require "spec.plan.dynamic.cases"
local lt = require "lunatile"
local support = require "spec.support"

local TEXTS = {
  "mk,nk->mn", "bmk,bkn->bnm", "abk,kn->anb", "mk,n->nm", "mab,nab->mn", "gre,sge->grs",
  "grs,sge->gre",
}
local FAMILIES = {
  { "hopper_gemm", "bf16" }, { "mma_gemm", "f16" }, { "simt_gemm", "f32" },
  { "generic_contraction", "f32" },
}

---Each tensor is dense in an order of its own.
local function random_case(seed, sizes, longest)
  math.randomseed(seed)
  local text = TEXTS[math.random(#TEXTS)]
  local case = { name = ("%s, seed %d"):format(text, seed), text = text, dynamic = {}, at = {} }
  local letters, fixed, orders = text:gsub("%A", ""), {}, {}
  for letter in letters:gmatch "." do
    fixed[letter] = sizes[math.random(#sizes)]
  end
  for _ = 1, math.random(2) do
    local place, high = math.random(#letters), math.random(2, longest)
    local low = math.random(2) == 1 and 1 or math.random(high // 2, high)
    case.dynamic[letters:sub(place, place)] = { low, high }
    case.at[letters:sub(place, place)] =
      { low, math.random(low, high), math.max(high - high % 8, low), high }
  end
  for subscript in text:gmatch "%a+" do
    local order = {}
    for i = 1, #subscript do
      table.insert(order, math.random(i), i)
    end
    orders[#orders + 1] = { subscript = subscript, order = order }
  end
  function case.layouts(extents)
    local layouts = {}
    for i, tensor in ipairs(orders) do
      local shape = {}
      for letter in tensor.subscript:gmatch "." do
        shape[#shape + 1] = case.dynamic[letter] and extents[letter] or fixed[letter]
      end
      layouts[i == 3 and "out" or i] = lt.make_ordered_layout(shape, tensor.order)
    end
    return layouts
  end
  return case
end

describe("seeded random dynamic plans", function()
  local rounds = tonumber(os.getenv "LUNATILE_ROUNDS") or 1
  local first = tonumber(os.getenv "LUNATILE_SEED") or 0
  for place, choice in ipairs(FAMILIES) do
    local family, element = table.unpack(choice)
    local on_gpu = (family == "hopper_gemm" and support.on_hopper or support.on_gpu)(it, pending)
    on_gpu("are right, and run in place, in " .. family, function(dev)
      for round = 1, rounds do
        local case = random_case(1000 * place + first + round,
          support.sized({ 3, 8, 24, 64 }, { 3, 8, 16 }), support.sized(300, 9))
        local plan = cases.plan(dev, case, element, { family = family })
        cases.check(dev, plan, case, element)
        for _, piece in ipairs(plan:info().pieces) do
          assert.is_false(piece.padded)
        end
      end
    end)
  end
end)

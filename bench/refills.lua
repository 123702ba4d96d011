---Which ways of releasing a stage let a bulk copy overtake its loads on a GPU, beside what the
---emulator says of each. It fails if a way goes wrong that the emulator lets pass.
local lt = require "lunatile"
local report = require "bench.report"

local WORDS, READERS, PASSES, BLOCKS, LAUNCHES = 1024, 128, 16, 2000, 20
local FENCE, BOTH = "lnt::fence_shared_for_async()", "lnt::NamedBarrier<READERS + 32>{1}"

---Each has a name, and what the readers run before they arrive and the producer after it waits.
local WAYS = {
  { "an mbarrier alone", "", "" },
  { "the readers' __syncwarp", "__syncwarp()", "" },
  { "the readers' named barrier", "lnt::NamedBarrier<READERS>{1}.sync()", "" },
  { "their arrival at the producer's barrier", "if (pass + 1 < PASSES) " .. BOTH .. ".arrive()",
    "if (pass) " .. BOTH .. ".sync()" },
  { "the readers' proxy fence", FENCE, "" },
  { "the producer's proxy fence", "", FENCE },
}

---@param dev lunatile.Device
---@param root string
---@param way string[]
---@param blocks integer
---@param launches integer
---@return integer wrong How many launches gave a wrong sum.
local function count_wrong(dev, root, way, blocks, launches)
  local plan = dev:kernel {
    name = "refills", file = root .. "/bench/refills.cu",
    constants = { WORDS = WORDS, READERS = READERS, PASSES = PASSES },
    options = { "-DREADER=" .. way[2], "-DPRODUCER=" .. way[3] },
    params = { { name = "fillings", type = "i32", access = "read", align = 16 },
      { name = "sums", type = "i32", access = "write" } },
  }:plan { grid = blocks, block = READERS + 32 }
  local fillings = dev:tensor("i32", lt.row_major { PASSES, WORDS })
  for pass = 0, PASSES - 1 do
    fillings:view(lt.layout(WORDS), pass * WORDS):fill(pass)
  end
  local sums = dev:tensor("i32", lt.layout(blocks * READERS))
  local expected, wrong = sums:fill(32 * PASSES * (PASSES - 1) // 2):bytes(), 0
  for _ = 1, launches do
    plan { fillings = fillings, sums = sums:fill(0) }
    wrong = wrong + (sums:bytes() == expected and 0 or 1)
  end
  return wrong
end

---@param request bench.Request
return function(request)
  for _, way in ipairs(WAYS) do
    local is_clean, said = pcall(count_wrong, lt.device "emulator:sm_90a", request.root, way, 1, 1)
    assert(is_clean or tostring(said):find "no proxy fence", said)
    report.attempt(way[1], function()
      local wrong = count_wrong(lt.device "cuda", request.root, way, BLOCKS, LAUNCHES)
      io.stdout:write(("%s\t%s\t%d of %d wrong\n"):format(way[1],
        is_clean and "not reported" or "reported", wrong, LAUNCHES))
      assert(wrong == 0 or not is_clean, "the emulator does not report it")
    end)
  end
end

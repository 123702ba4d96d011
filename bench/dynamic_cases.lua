---The bf16 contractions of the dynamic suite. Each has one index that runs from 1 to `most`.
local lt = require "lunatile"

local function linear(n, k, most)
  return {
    name = ("linear_%dx%d"):format(n, k), group = "linear", einsum = "mk,nk->mn", index = "m",
    most = most, extents = { n = n, k = k },
  }
end

local function decoding(name, einsum)
  return { name = name, group = "decoding", einsum = einsum, index = "s", most = 2048,
           extents = { g = 8, r = 4, e = 128 } }
end

local M = {
  linear(4096, 4096, 4096), linear(14336, 4096, 4096), linear(2560, 6912, 4096),
  linear(1536, 1536, 4096), decoding("scores", "gre,sge->grs"), decoding("values", "grs,sge->gre"),
}

---The row-major layouts of the inputs and then the result, with the index at this extent.
---@return lunatile.Layout[]
function M.layouts(case, extent)
  local layouts = {}
  for letters in case.einsum:gmatch "%a+" do
    local shape = {}
    for letter in letters:gmatch "." do
      shape[#shape + 1] = case.extents[letter] or extent
    end
    layouts[#layouts + 1] = lt.row_major(shape)
  end
  return layouts
end

---The static plan for an extent, or without one the dynamic plan.
---@return lunatile.Plan
function M.plan(case, dev, extent)
  local a, b, out = table.unpack(M.layouts(case, extent or case.most))
  return lt.plan {
    case.einsum, lt.spec("bf16", a), lt.spec("bf16", b), out = lt.spec("bf16", out), device = dev,
    select = "model", dynamic = not extent and { [case.index] = { 1, case.most } } or nil,
  }
end

return M

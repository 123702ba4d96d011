---The structures that hopper_gemm is tried in: compiled everywhere, and run where there is a GPU.
local lt = require "lunatile"

local M = {}

---A (batch, rows, columns) layout with one matrix mode contiguous and a gap after each line.
function M.matrices(batch, rows, columns, contiguous, pitch)
  local along, across = columns, rows
  if contiguous == "rows" then
    along, across = rows, columns
  end
  pitch = pitch or (along + 15) // 8 * 8
  local stride = contiguous == "rows" and { 1, pitch } or { pitch, 1 }
  return lt.layout({ batch, rows, columns }, { pitch * across + 8, stride[1], stride[2] })
end

---a, b and out name each operand's contiguous index. Sizes are ragged against every tile.
M.list = {
  { tile = { 128, 256, 64 }, stages = 4 },
  { tile = { 128, 256, 64 }, stages = 4, cluster = { 2, 1 }, type = "f16" },
  { tile = { 128, 256, 64 }, stages = 3, cluster = { 2, 1 }, a = "m", b = "n" },
  { tile = { 128, 128, 64 }, cluster = { 1, 2 }, a = "m", out = "m" },
  { tile = { 128, 192, 64 }, cluster = { 2, 2 }, b = "n" },
  { tile = { 256, 128, 64 }, cluster = { 4, 1 }, out = "m", type = "f16" },
  { tile = { 192, 128, 64 }, a = "m" },
  { tile = { 128, 208, 64 }, b = "n" },
  { tile = { 128, 96, 32 }, a = "m", b = "n", cluster = { 2, 1 } },
  { tile = { 64, 64, 16 }, stages = 2, band = 1 },
  { tile = { 64, 32, 32 }, cluster = { 2, 4 } },
  { tile = { 64, 128, 128 }, b = "n", band = 3 },
  { tile = { 64, 256, 64 } },
  { tile = { 64, 8, 64 } },
  { tile = { 128, 256, 64 }, result = "f32" },
  { tile = { 64, 64, 64 }, result = "f32", out = "m" },
  { tile = { 128, 256, 64 }, n = 521 }, -- Rows of out end inside a 16-byte chunk.
  { tile = { 256, 48, 64 }, n = 521, result = "f32" },
  { tile = { 128, 64, 64 }, result = "e4m3", out = "m" },
}

function M.name(case)
  return ("%s to %s, a:%s b:%s out:%s, tile %s, cluster %s%s"):format(case.type or "bf16",
    case.result or case.type or "bf16", case.a or "k", case.b or "k", case.out or "n",
    table.concat(case.tile, "x"), table.concat(case.cluster or { 1, 1 }, "x"),
    case.n and ", N " .. case.n or "")
end

---The request for a case, over specs.
function M.request(case, device)
  local batch, m, n, k = 3, 328, case.n or 520, 333
  local input = case.type or "bf16"
  return {
    "lmk,lnk->lmn",
    lt.spec(input, M.matrices(batch, m, k, case.a == "m" and "rows")),
    lt.spec(input, M.matrices(batch, n, k, case.b == "n" and "rows")),
    out = lt.spec(case.result or input, M.matrices(batch, m, n, case.out == "m" and "rows")),
    device = device,
    family = "hopper_gemm",
    config = {
      tile = case.tile, stages = case.stages, cluster = case.cluster or { 1, 1 }, band = case.band,
    },
  }
end

return M

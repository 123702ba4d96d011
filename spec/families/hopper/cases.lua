---The structures that hopper_gemm is tried in: each is compiled, and run.
---A case is a name, a request over specs, what its plan's explanation must say, and perhaps the
---first version of NVRTC that compiles it.
local lt = require "lunatile"
local selection = require "lunatile.plan.selection"

local M = {}

local row = lt.row_major

---A (batch, rows, columns) layout with one matrix mode contiguous and a gap after each line.
local function matrices(batch, rows, columns, by_rows, odd)
  local along, across = columns, rows
  if by_rows then
    along, across = rows, columns
  end
  local pitch = odd and along + 2 or (along + 31) // 16 * 16
  local stride = by_rows and { 1, pitch } or { pitch, 1 }
  return lt.layout({ batch, rows, columns }, { pitch * across + 16, stride[1], stride[2] })
end

local function config_of(case)
  return {
    tile = case.tile, stages = case.stages, cluster = case.cluster or { 1, 1 }, band = case.band,
    swap = case.swap or false, split = case.split or 1, repack = case.repack,
    persistent = case.persistent, prefetch = case.prefetch, stream = case.stream,
  }
end

---a, b and out name each operand's contiguous index. Sizes are ragged against every tile.
local function product(case)
  local batch, m, n, k = 3, case.m or 328, case.n or 520, case.k or 333
  local input = case.type or "bf16"
  local result = case.result or input
  local function side(element, stride)
    return lt.spec(element, lt.layout({ batch, m, n }, stride))
  end
  return {
    name = selection.config_text(case),
    says = case.says, nvrtc = case.nvrtc,
    request = {
      "lmk,lnk->lmn",
      lt.spec(input, matrices(batch, m, k, case.a == "m")),
      lt.spec(case.b_type or input, matrices(batch, n, k, case.b == "n")),
      out = lt.spec(result, matrices(batch, m, n, case.out == "m", case.odd)),
      c = case.c and lt.spec(case.c, matrices(batch, m, n, case.out ~= "m")),
      bias = case.bias and side(case.bias, { 0, 0, 1 }),
      scale_a = case.scales and side("f32", { m, 1, 0 }),
      scale_b = case.scales and side("f32", { 0, 0, 1 }),
      activation = case.activation, compute = case.compute, config = config_of(case),
    },
  }
end

---Row-major operands, with the extents given by letter.
local function einsum(case)
  local specs = {}
  for letters in case[1]:gmatch "%a+" do
    local shape = {}
    for letter in letters:gmatch "." do
      shape[#shape + 1] = case[2][letter]
    end
    specs[#specs + 1] = lt.spec("bf16", row(shape))
  end
  return {
    name = selection.config_text(case), says = case.says,
    request = { case[1], specs[1], specs[2], out = specs[3], config = config_of(case) },
  }
end

local function conv(case)
  local input = case.type or "bf16"
  local x = case.channels_first and lt.make_ordered_layout(case[1], { 3, 1, 0, 2 }) or row(case[1])
  return {
    name = selection.config_text(case), says = case.says or "that gather the windows",
    request = {
      "conv", lt.spec(input, x), lt.spec(input, row(case[2])), stride = case.stride,
      padding = case.padding, dilation = case.dilation, config = config_of(case),
    },
  }
end

local function each(make, list)
  for i, case in ipairs(list) do
    list[i] = make(case)
  end
  return list
end

M.tiles = each(product, {
  { tile = { 128, 256, 64 }, stages = 4 },
  { tile = { 128, 256, 64 }, stages = 4, cluster = { 2, 1 }, type = "f16" },
  { tile = { 128, 256, 64 }, stages = 3, cluster = { 2, 1 }, a = "m", b = "n" },
  { tile = { 128, 128, 64 }, cluster = { 1, 2 }, a = "m", out = "m" },
  { tile = { 128, 192, 64 }, cluster = { 2, 2 }, b = "n", stream = { "a", "b", "out" } },
  { tile = { 256, 128, 64 }, cluster = { 4, 1 }, out = "m", type = "f16" },
  { tile = { 192, 128, 64 }, a = "m", prefetch = 100 },
  { tile = { 128, 208, 64 }, b = "n" },
  { tile = { 128, 96, 32 }, a = "m", b = "n", cluster = { 2, 1 } },
  { tile = { 64, 64, 16 }, stages = 2, band = 1 },
  { tile = { 64, 32, 32 }, cluster = { 2, 4 }, persistent = false, prefetch = 2 },
  { tile = { 64, 128, 128 }, b = "n", band = 3 },
  { tile = { 64, 256, 64 } },
  { tile = { 64, 8, 64 }, says = "the tile is too narrow" },
  { tile = { 64, 16, 64 }, swap = true, m = 5 },
  { tile = { 128, 64, 64 }, swap = true, a = "m", out = "m" },
  { tile = { 128, 128, 64 }, split = 3, m = 100, n = 77, k = 3000, says = "3 slices" },
  { tile = { 64, 32, 64 }, split = 4, swap = true, m = 9, n = 130, k = 520, bias = "f32" },
})

M.results = each(product, {
  { tile = { 128, 256, 64 }, result = "f32" },
  { tile = { 64, 64, 64 }, result = "f32", out = "m" },
  { tile = { 128, 64, 64 }, result = "e4m3", out = "m", m = 336 },
  { tile = { 128, 128, 64 }, c = "bf16" },
  { tile = { 128, 128, 64 }, c = "f32", says = "c has another type" },
  { tile = { 128, 256, 64 }, n = 521, repack = {}, says = "realigned" },
  { tile = { 128, 256, 64 }, n = 521, odd = true, stages = 4, repack = {}, says = "realigned" },
  { tile = { 128, 208, 64 }, n = 419, odd = true, cluster = { 2, 1 }, repack = {} },
  { tile = { 192, 192, 64 }, m = 333, odd = true, out = "m", repack = {}, says = "realigned" },
  { tile = { 256, 48, 64 }, n = 521, result = "f32", odd = true, repack = {} },
  { tile = { 64, 64, 64 }, n = 3, result = "e5m2", odd = true, repack = {}, says = "realigned" },
  { tile = { 128, 128, 64 }, n = 521, odd = true, repack = { "out" }, says = "out is repacked" },
  { tile = { 128, 256, 64 }, bias = "bf16", activation = "gelu" },
  { tile = { 256, 128, 64 }, bias = "f32", activation = "silu", swap = true },
  { tile = { 128, 64, 64 }, bias = "f32", activation = "relu", n = 77, odd = true, repack = {} },
})

M.types = each(product, {
  { tile = { 256, 128, 128 }, type = "e4m3", result = "bf16", scales = true },
  { tile = { 128, 192, 128 }, type = "e4m3", b_type = "e5m2", result = "f32", cluster = { 2, 1 } },
  { tile = { 64, 64, 32 }, type = "e5m2", result = "f16", a = "m", says = "only with K contig" },
  { tile = { 128, 256, 128 }, type = "i8", result = "i32" },
  { tile = { 64, 48, 64 }, type = "u8", b_type = "i8", result = "i32", bias = "i32", out = "m",
    nvrtc = 12040 },
  { tile = { 128, 128, 128 }, type = "i8", result = "i8", says = "i8 results are not staged" },
  { tile = { 128, 128, 128 }, type = "i8", result = "bf16", scales = true },
  { tile = { 128, 64, 128 }, type = "i8", result = "f32" },
  { tile = { 64, 64, 128 }, type = "i8", result = "i32", split = 2, m = 70, n = 70, k = 2000 },
  { tile = { 128, 256, 32 }, type = "f32", compute = "tf32" },
  { tile = { 64, 64, 8 }, type = "f32", compute = "tf32", b = "n", says = "b is repacked" },
  { tile = { 128, 128, 64 }, type = "f16", m = 20, n = 24, k = 33000 },
  { tile = { 128, 128, 64 }, type = "bf16", b_type = "i8", says = "is multiplied as bf16" },
  { tile = { 128, 128, 64 }, type = "f32", compute = "f16", says = "is multiplied as f16" },
})

M.modes = each(einsum, {
  { "bqhd,bkhd->bhqk", { b = 2, q = 200, k = 136, h = 3, d = 72 }, tile = { 128, 128, 64 },
    repack = {} },
  { "bhqk,bkhd->bqhd", { b = 2, q = 200, k = 136, h = 3, d = 72 }, tile = { 128, 64, 64 },
    repack = {} },
  { "bhsd,hde->bse", { b = 3, h = 5, s = 88, d = 48, e = 264 }, tile = { 128, 256, 64 },
    repack = {}, says = "in boxes of 8 x 16" },
  { "bhsd,hde->bse", { b = 3, h = 15, s = 96, d = 64, e = 264 }, tile = { 128, 128, 64 },
    cluster = { 2, 2 }, split = 2, repack = {} },
  { "abcd,be->aecd", { a = 5, b = 72, c = 4, d = 24, e = 40 }, tile = { 128, 48, 64 },
    repack = {} },
  { "aebf,dfce->abcd", { a = 9, b = 24, c = 6, d = 32, e = 16, f = 32 }, tile = { 128, 128, 64 },
    repack = { "b" } },
  { "gdab,efgc->abcdef", { a = 4, b = 8, c = 5, d = 3, e = 4, f = 8, g = 40 },
    tile = { 64, 128, 64 }, repack = { "b" }, says = "out goes through TMA" },
  { "apb,qpwv->aqbwv", { a = 3, p = 16, b = 192, q = 10, w = 4, v = 4 }, tile = { 128, 256, 16 },
    repack = {}, says = "out goes through TMA" },
  { "bikc,bjkc->bijc", { b = 1, i = 72, j = 80, k = 64, c = 24 }, tile = { 64, 64, 64 },
    repack = { "a", "b", "out" } },
  { "bikc,bjkc->bijc", { b = 1, i = 72, j = 80, k = 64, c = 24 }, tile = { 64, 64, 64 },
    repack = { "a", "b" }, says = "an element at a time" },
})

M.convolutions = each(conv, {
  { { 3, 14, 17, 64 }, { 136, 3, 3, 64 }, padding = 1, tile = { 128, 128, 64 } },
  { { 3, 14, 17, 48 }, { 64, 3, 2, 48 }, padding = { 2, 0 }, stride = { 1, 2 }, dilation = { 2, 3 },
    tile = { 64, 256, 64 }, swap = true },
  { { 5, 21, 20, 32 }, { 200, 5, 3, 32 }, padding = { 1, 3 }, stride = { 3, 2 },
    tile = { 128, 96, 64 }, cluster = { 2, 2 } },
  { { 4, 300, 16 }, { 24, 7, 16 }, padding = 3, stride = 2, tile = { 256, 32, 64 } },
  { { 2, 5, 6, 7, 32 }, { 40, 2, 3, 3, 32 }, padding = { 0, 1, 2 }, dilation = { 1, 1, 2 },
    tile = { 64, 48, 64 }, split = 2 },
  { { 2, 9, 9, 64 }, { 32, 3, 3, 64 }, padding = 1, type = "i8", tile = { 64, 32, 128 } },
  { { 2, 9, 11, 32 }, { 32, 3, 3, 32 }, padding = 1, channels_first = true, tile = { 64, 32, 64 },
    says = "a is repacked" },
})

M.groups = { "tiles", "results", "types", "modes", "convolutions" }

---A copy of the case's request that names the family and a device.
function M.request(case, device)
  local request = { family = "hopper_gemm", device = device }
  for key, value in pairs(case.request) do
    request[key] = value
  end
  return request
end

return M

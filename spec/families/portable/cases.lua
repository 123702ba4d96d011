---The structures that mma_gemm and simt_gemm are tried in, and the check of one.
local lt = require "lunatile"
local rates = require "lunatile.families.common.rates"
local support = require "spec.support"

local M = {}

local NAN = 0 / 0
local GUARD = 256 -- Elements on either side of a tensor.
local row, sized = lt.row_major, support.sized

---A (batch, rows, columns) layout with one matrix mode contiguous and a gap after each line. Lines
---start on multiples of `unit` elements, and on nothing larger.
local function matrices(batch, rows, columns, down, unit)
  local along, across = down and rows or columns, down and columns or rows
  local pitch = (along // (2 * unit) * 2 + 3) * unit
  return lt.layout({ batch, rows, columns },
    { pitch * across + 2 * unit, down and 1 or pitch, down and pitch or 1 })
end

---A batched product, ragged against every tile. `majors` has the contiguous index of a, b, out.
local function product(family, types, majors, config, options)
  options = options or {}
  local m = options.m or sized(272, config.tile[1] + 16)
  local n, k = options.n or sized(304, config.tile[2] + 48), options.k or 208
  local unit = options.unit or 16
  return {
    name = ("%s, %s, majors %s, %dx%dx%d on %d, tile %s, split %d"):format(family, types, majors, m,
      n, k, unit, table.concat(config.tile, "x"), config.split or 1),
    family = family, types = types, config = config, options = { compute = options.compute },
    "lmk,lnk->lmn", matrices(2, m, k, majors:sub(1, 1) == "m", unit),
    matrices(2, n, k, majors:sub(2, 2) == "n", unit),
    matrices(2, m, n, majors:sub(3, 3) == "m", unit),
  }
end

local function shape(m, n, k, warps_m, warps_n, stages, split)
  return { tile = { m, n, k }, warps = { warps_m, warps_n }, stages = stages, split = split or 1 }
end

local function mma(...) return product("mma_gemm", ...) end
local function simt(...) return product("simt_gemm", ...) end

local ODD = { m = 131, n = 77, k = 201, unit = 1 }
local RAGGED = { m = 131, n = 77, k = 201 }
local PAIRS = { m = 130, n = 78, k = 202, unit = 2 }
local DEEP = { m = 40, n = 72, k = 3001 }
local TF32 = { compute = "tf32" }

M.halves = {
  mma("bf16 bf16 bf16", "kkn", shape(128, 256, 32, 2, 4, 4)),
  mma("f16 f16 f16", "mnm", shape(128, 256, 32, 2, 4, 4)),
  mma("bf16 bf16 f32", "knn", shape(128, 128, 64, 2, 4, 2), RAGGED),
  mma("bf16 bf16 bf16", "mkm", shape(256, 64, 32, 4, 1, 3), RAGGED),
  mma("bf16 bf16 bf16", "kkn", shape(128, 128, 32, 2, 4, 3), ODD),
  mma("f16 f16 e4m3", "mnm", shape(64, 64, 64, 2, 2, 3), ODD),
  mma("bf16 bf16 bf16", "knn", shape(128, 64, 32, 2, 2, 4), PAIRS),
  mma("bf16 bf16 bf16", "mkn", shape(16, 64, 64, 1, 4, 5)),
  mma("f16 f16 f32", "knm", shape(64, 16, 64, 4, 1, 5)),
  mma("bf16 bf16 bf16", "kkn", shape(32, 32, 32, 2, 2, 4, 7), DEEP),
}

M.bytes = {
  mma("i8 i8 i32", "kkn", shape(128, 256, 64, 2, 4, 4)),
  mma("u8 i8 i32", "mnn", shape(128, 128, 64, 2, 2, 3)),
  mma("i8 u8 i8", "knm", shape(64, 64, 128, 2, 2, 3), RAGGED),
  mma("u8 u8 f32", "mkn", shape(32, 32, 64, 2, 2, 4), ODD),
  mma("i8 i8 i64", "kkm", shape(64, 16, 128, 4, 1, 5, 3), DEEP),
  mma("e4m3 e4m3 bf16", "kkn", shape(128, 128, 32, 2, 4, 3)),
  mma("e5m2 e4m3 f32", "mnn", shape(64, 64, 64, 2, 2, 3), PAIRS),
  mma("bf16 i8 bf16", "kkn", shape(64, 128, 32, 2, 2, 4)),
}

M.words = {
  mma("f32 f32 f32", "kkn", shape(128, 128, 16, 2, 2, 3), TF32),
  mma("f32 f32 f32", "mnm", shape(128, 64, 32, 2, 2, 3), TF32),
  mma("f32 f32 f32", "knn", shape(64, 64, 32, 2, 2, 3), { compute = "bf16" }),
  mma("f16 bf16 f32", "knn", shape(64, 64, 32, 2, 2, 3), ODD),
  mma("f64 f64 f64", "kkn", shape(128, 128, 16, 2, 4, 3)),
  mma("f64 f64 f64", "mnm", shape(128, 64, 16, 2, 2, 3), RAGGED),
  mma("f64 i32 f64", "knn", shape(32, 32, 16, 2, 2, 4, 2), ODD),
}

M.fma = {
  simt("f32 f32 f32", "kkn", shape(128, 128, 16, 2, 2, 3)),
  simt("f32 f32 f32", "mnm", shape(128, 256, 8, 4, 2, 4), RAGGED),
  simt("f32 f32 bf16", "knn", shape(64, 64, 16, 2, 2, 3), ODD),
  simt("bf16 f32 f32", "mkm", shape(16, 128, 16, 1, 4, 4, 5), DEEP),
  simt("f64 f64 f64", "knm", shape(128, 64, 8, 4, 2, 3), RAGGED),
}

M.complex = {
  simt("f32 f32 c64", "kkn", shape(32, 32, 16, 2, 1, 4), PAIRS),
  simt("c64 c64 c64", "kkn", shape(128, 64, 8, 4, 2, 3)),
  simt("c64 f32 c64", "mnm", shape(32, 32, 8, 2, 2, 4, 3), ODD),
  simt("c128 c128 c128", "mkn", shape(64, 64, 8, 4, 2, 3), ODD),
  simt("c128 c64 c128", "knm", shape(16, 16, 8, 2, 2, 4), ODD),
}

local function conv(family, element, x, w, out, options, config)
  return {
    name = ("%s convolves %s by %s in %s"):format(family, row(x), row(w), element),
    family = family, types = (element .. " "):rep(3), options = options, config = config,
    "conv", row(x), row(w), row(out),
  }
end

M.convolutions = {
  conv("mma_gemm", "bf16", { 3, 13, 11, 64 }, { 72, 3, 3, 64 }, { 3, 13, 11, 72 }, { padding = 1 },
    shape(128, 128, 32, 2, 4, 3)),
  conv("mma_gemm", "f16", { 2, 17, 19, 3 }, { 20, 7, 5, 3 }, { 2, 9, 10, 20 },
    { padding = { 3, 2 }, stride = 2 }),
  conv("mma_gemm", "i8", { 2, 5, 6, 7, 16 }, { 24, 3, 2, 3, 16 }, { 2, 5, 7, 5, 24 },
    { padding = 1, dilation = { 1, 1, 2 } }),
  conv("mma_gemm", "bf16", { 1, 50, 520 }, { 16, 3, 520 }, { 1, 52, 16 }, { padding = 2 },
    shape(32, 32, 32, 2, 2, 4, 4)),
  conv("simt_gemm", "f32", { 2, 9, 10, 6 }, { 40, 3, 3, 6 }, { 2, 9, 10, 40 }, { padding = 1 }),
  conv("simt_gemm", "f32", { 2, 300, 1 }, { 8, 5, 1 }, { 2, 300, 8 }, { padding = 2 }),
}

local function with_epilogue(case, activation, sides)
  case.name, case.sides = ("%s, with %s"):format(case.name, activation), sides
  case.options.activation = activation
  return case
end

local function broadcast(batch, m, n)
  return lt.layout({ 2, ODD.m, ODD.n }, { batch, m, n })
end

M.epilogues = {
  with_epilogue(mma("bf16 bf16 bf16", "kkn", shape(128, 128, 32, 2, 2, 3), RAGGED), "gelu",
    { bias = broadcast(0, 0, 1) }),
  with_epilogue(mma("e4m3 e4m3 f16", "kkm", shape(64, 64, 64, 2, 2, 3), RAGGED), "silu",
    { scale_a = broadcast(0, 1, 0), scale_b = broadcast(0, 0, 1), bias = broadcast(1, 2, 0) }),
  with_epilogue(mma("i8 i8 bf16", "knn", shape(32, 32, 64, 2, 2, 4, 2), RAGGED), "relu",
    { scale_a = broadcast(0, 0, 0) }),
  with_epilogue(simt("f32 f32 f32", "mkn", shape(64, 64, 16, 2, 2, 3), ODD), "relu",
    { bias = broadcast(1, 2, 262) }),
}

---Layouts that are no plain matrices, each with the config that the family picks.
function M.layouts(family, element)
  local function swizzled(bits, layout) return lt.composition(lt.swizzle(bits, 3, 3), layout) end
  local list = {
    { name = "one element", "mk,nk->mn", row { 1, 1 }, row { 1, 1 }, row { 1, 1 } },
    { name = "an outer product", "m,n->mn", lt.layout(130), lt.layout(72), row { 130, 72 } },
    { name = "misaligned bases", "mk,nk->mn", row { 64, 64 }, row { 64, 64 }, row { 64, 64 },
      shift = 1 },
    { name = "modes that do not merge", "bqhd,bkhd->bhqk", row { 2, 40, 3, 16 },
      row { 2, 24, 3, 16 }, row { 2, 3, 40, 24 } },
    { name = "several modes in M, N and K", "aebf,dfce->abcd", row { 5, 6, 7, 8 },
      row { 4, 8, 9, 6 }, row { 5, 7, 9, 4 } },
    { name = "runs as long as a tile", "emk,nek->mn", row { 3, 50, 128 }, row { 40, 3, 128 },
      row { 50, 40 } },
    { name = "swizzles", "mk,nk->mn", swizzled(3, row { 72, 64 }), row { 64, 64 },
      swizzled(2, row { 72, 64 }) },
    { name = "an outer layout", "mk,nk->mn", lt.composed("(6,100):(1,10)", 2, row { 20, 24 }),
      row { 64, 24 }, row { 20, 64 } },
    { name = "reversed and broadcast operands", "lmk,lnk->lmn",
      lt.layout({ 3, 100, 64 }, { 0, -64, -1 }), lt.layout({ 3, 40, 64 }, { -64, 0, 1 }),
      lt.layout({ 3, 100, 40 }, { 1, -3, 300 }) },
  }
  for _, case in ipairs(list) do
    case.name = ("%s takes %s"):format(family, case.name)
    case.family, case.types = family, (element .. " "):rep(3)
  end
  return list
end

---A tensor inside a buffer of NaN, or of a large integer, so that a stray read spoils the result
---and a stray write shows.
local function guarded(dev, element, layout, shift)
  local lowest, highest = layout:range()
  local before = (GUARD - lowest + 15) // 16 * 16 + (shift or 0)
  local blank = lt.types[element].kind == "integer" and 101 or NAN
  local buffer = dev:tensor(element, lt.layout(before + highest + GUARD)):fill(blank)
  return buffer:view(layout, before), buffer, blank
end

local function merged(first, ...)
  for _, other in ipairs { ... } do
    for key, value in pairs(other) do
      first[key] = value
    end
  end
  return first
end

---The request for a case, over specs.
function M.request(case, dev)
  local specs = {}
  for element in case.types:gmatch "%S+" do
    specs[#specs + 1] = lt.spec(element, case[#specs + 2],
      { align = case.shift and lt.types[element].bytes or 16 })
  end
  local request = { case[1], specs[1], specs[2], out = specs[3], device = dev, family = case.family,
    config = case.config }
  for name, layout in pairs(case.sides or {}) do
    request[name] = lt.spec("f32", layout, { align = 4 })
  end
  return merged(request, case.options)
end

---Runs a case's plan without c, with it, and in place.
function M.check(case, plan, dev)
  local request = M.request(case, dev)
  local function like(spec) return guarded(dev, spec:type(), spec:layout(), case.shift) end
  local function random(spec, seed)
    local tensor, whole = like(spec)
    local _ = (tensor:layout():is_injective() and tensor or whole):randn(seed)
    return tensor
  end
  local a, b, c, sides = random(request[2], 1), random(request[3], 2), like(request.out), {}
  for name in pairs(case.sides or {}) do
    sides[name] = random(request[name], name:byte(-1))
  end
  local out, buffer, blank = like(request.out)
  local untouched = buffer:bytes()
  local function assert_right(options)
    local verdict =
      lt.verify(merged({ case[1], a, b, out = out }, options, sides, case.options))
    assert(verdict.ok and verdict.checked > 0, verdict.message)
  end
  local function launch(options) plan(merged({ a, b, out = out }, options, sides)) end

  launch { c = c, beta = 0 } -- c is blank, and must not be read.
  assert_right {}
  launch { c = c:randn(3), alpha = 2, beta = -3 }
  assert_right { c = c, alpha = 2, beta = -3 }
  out:randn(3)
  launch { c = out }
  assert_right { c = c, beta = 1 }
  out:fill(blank)
  assert(buffer:bytes() == untouched, "the kernel wrote outside its result")
end

---Declares a spec on the GPU for each case.
function M.declare(list, it, pending)
  local on_gpu = support.on_gpu(it, pending)
  for _, case in ipairs(list) do
    on_gpu(case.name, function(dev)
      local request = M.request(case, dev)
      if case.family == "mma_gemm" and case.types:find "^f64" and not rates.of(dev).mma.f64 then
        return pending "needs tensor cores for f64"
      end
      M.check(case, lt.plan(request), dev)
    end)
  end
end

return M

-- Cases of mma.sync and wgmma. A kernel holds many forms, and each block runs one of them on data
-- of one regime. Inputs are drawn from pools with no regard to their places in a matrix.
local data = require "spec.ptx.matrix.data"
local lt = require "lunatile"

local POOL_WORDS = 1024

-- The kinds of a, b and c. Every sum is exact in f32, unless the data is random.
local EXACT = {
  { "fine", "coarse", "coarse" }, { "coarse", "fine", "coarse" }, { "tiny", "coarse", "zero" },
  { "coarse", "tiny", "zero" }, { "zero", "zero", "tiny" }, { "zero", "zero", "zero" },
  { "huge", "coarse", "zero" }, { "special", "special", "special" },
}
local ORDINARY = { EXACT[1] }
local RANDOM = { { "random", "random", "random" } }
local INTEGERS = { RANDOM[1], { "random", "random", "huge" } }
local DOUBLES = { RANDOM[1], { "any", "coarse", "any" }, table.unpack(EXACT) }

local SOURCE = [=[
#include "lunatile/barrier.cuh"
typedef unsigned long long u64;
struct Job { unsigned form, a, b, c, accumulates, unused; u64 a_fields, b_fields; };

// Words come in aligned pairs, so that an f64 stays whole.
unsigned draw(const unsigned *pool, unsigned index) {
  const unsigned mixed = (index / 2 + 1) * 0x9e3779b1u;
  return pool[((mixed ^ mixed >> 15) * 0x85ebca6bu >> 16) * 2 % POOL_WORDS + index % 2];
}

extern "C" __global__ void products(const void *jobs, const unsigned *pools, unsigned *out) {
  const Job job = static_cast<const Job *>(jobs)[blockIdx.x];
  [[maybe_unused]] unsigned a[16], b[8], c[SUMS];
#pragma unroll
  for (int i = 0; i < 16; i++) a[i] = draw(pools + job.a, 16 * threadIdx.x + i);
#pragma unroll
  for (int i = 0; i < 8; i++) b[i] = draw(pools + job.b, 4096 + 8 * threadIdx.x + i);
#pragma unroll
  for (int i = 0; i < SUMS; i++) c[i] = draw(pools + job.c, 8192 + SUMS * threadIdx.x + i);
#if TILE_BYTES
  const unsigned base = lnt::aligned_shared_memory();
  uint2 *tiles = static_cast<uint2 *>(__cvta_shared_to_generic(base));
#pragma unroll 1
  for (int i = threadIdx.x; i < TILE_BYTES / 4; i += blockDim.x) {
    const unsigned *pool = pools + (i < TILE_BYTES / 8 ? job.a : job.b);
    tiles[i] = {draw(pool, 2 * i), draw(pool, 2 * i + 1)};
  }
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  const u64 a_tile = job.a_fields + base / 16, b_tile = job.b_fields + (base + TILE_BYTES) / 16;
#endif
  switch (job.form) {
#include "forms.inc"
  }
#pragma unroll
  for (int i = 0; i < SUMS; i++) out[(blockIdx.x * SUMS + i) * blockDim.x + threadIdx.x] = c[i];
}
]=]

local function list(count, item)
  local items = {}
  for i = 0, count - 1 do
    items[#items + 1] = item(i)
  end
  return table.concat(items, ", ")
end

local function numbered(prefix, first, count)
  return "{" .. list(count, function(i) return prefix .. first + i end) .. "}"
end

local function bound(constraint, array, count)
  return list(count, function(i) return ('"%s"(%s[%d])'):format(constraint, array, i) end)
end

local function mma(shape, types, options)
  options = options or {}
  local m, n, k = shape:match "m(%d+)n(%d+)k(%d+)"
  local d, a, b, c = types:match "(%w+)%.(%w+)%.(%w+)%.(%w+)"
  local function words(rows, columns, type)
    return math.tointeger(rows * columns * data.bits(type) * (options.orders and 4 or 1) // 1024)
  end
  local ds, as, bs, cs = words(m, n, d), words(m, k, a), words(n, k, b), words(m, n, c)
  local spelling = ("mma.sync.aligned.%s.%s.%s"):format(shape, options.orders or "row.col", types)
  local text = ("%s %s, %s, %s, %s;"):format(spelling, numbered("%", 0, ds), numbered("%", ds, as),
    numbered("%", ds + as, bs), numbered("%", 0, cs))
  if d == "f64" then
    local before, after = "", ""
    for i = 0, (ds + as + bs) // 2 - 1 do
      before = before .. ("mov.b64 x%d, {%%%d, %%%d}; "):format(i, 2 * i, 2 * i + 1)
    end
    for i = 0, ds // 2 - 1 do
      after = after .. ("mov.b64 {%%%d, %%%d}, x%d; "):format(2 * i, 2 * i + 1, i)
    end
    local sums = numbered("x", 0, ds // 2)
    text = ("{.reg .f64 x<16>; %s%s %s, %s, %s, %s; %s}"):format(before, spelling, sums,
      numbered("x", ds // 2, as // 2), numbered("x", (ds + as) // 2, bs // 2), sums, after)
  end
  return { name = spelling, a = a, b = b, c = c, d = d, sums = ds,
    code = ('asm volatile("%s" : %s : %s, %s);'):format(text, bound("+r", "c", ds),
      bound("r", "a", as), bound("r", "b", bs)) }
end

-- `tail` is the immediates, and a is in registers if `from_registers`.
local function wgmma(n, types, tail, from_registers)
  local d, a, b = types:match "(%w+)%.(%w+)%.(%w+)"
  local sums = n * data.bits(d) // 64
  local spelling = ("wgmma.mma_async.sync.aligned.m64n%dk%d.%s")
    :format(n, 256 // data.bits(a), types)
  local text = ("{.reg .pred p; setp.ne.u32 p, %%%d, 0; wgmma.fence.sync.aligned; "
    .. "%s %s, %s, %%%d, p%s; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;}")
    :format(sums, spelling, numbered("%", 0, sums),
      from_registers and numbered("%", sums + 3, 4) or "%" .. sums + 1, sums + 2, tail)
  return { name = spelling .. tail .. (from_registers and " from registers" or ""), a = a, b = b,
    c = d, d = d, sums = sums,
    code = ('asm volatile("%s" : %s : "r"(job.accumulates), "l"(a_tile), "l"(b_tile), %s'
      .. ' : "memory");'):format(text, bound("+r", "c", sums), bound("r", "a", 4)) }
end

local function descriptor(span, leading, stride, start, base_offset)
  local mode = ({ [16] = 0, [128] = 1, [64] = 2, [32] = 3 })[span]
  return mode << 62 | (base_offset or 0) << 49 | stride // 16 << 32 | leading // 16 << 16
    | (start or 0) // 16
end

local DENSE = { { a = descriptor(32, 16, 256), b = descriptor(32, 16, 256) } }

-- A job is a form, a regime and, for wgmma, a way to lay out its tiles.
local function case(name, forms, regimes, tile_bytes, ways)
  local jobs, code, sums = {}, {}, 2
  for i, form in ipairs(forms) do
    code[i], sums = ("case %d: %s break;"):format(i, form.code), math.max(sums, form.sums)
    for _, regime in ipairs(regimes) do
      -- An H100 does an mma.sync of fp8 in two parts, and in f16 either may overflow.
      local is_exact = regime[1] ~= "huge" or not form.name:find "^mma.*f16%.e%dm%d"
      for _, way in ipairs(is_exact and (ways or DENSE) or {}) do
        jobs[#jobs + 1] = { index = i, form = form, regime = regime, way = way }
      end
    end
  end
  local threads = tile_bytes and 128 or 32
  local function run(dev)
    local pools, places, packed = {}, {}, {}
    local function pool(type, kind)
      if not places[type .. kind] then
        places[type .. kind] = #pools * POOL_WORDS
        pools[#pools + 1] = data.bytes(type, kind, 4 * POOL_WORDS)
      end
      return places[type .. kind]
    end
    for i, job in ipairs(jobs) do
      local form, regime, way = job.form, job.regime, job.way
      packed[i] = ("<I4I4I4I4I4I4i8i8"):pack(job.index, pool(form.a, regime[1]),
        pool(form.b, regime[2]), pool(form.c, regime[3]), way.overwrites and 0 or 1, 0,
        way.a, way.b)
    end
    local out = dev:tensor("i32", lt.layout(#jobs * sums * threads))
    dev:kernel { name = "products", source = SOURCE,
      headers = { ["forms.inc"] = table.concat(code, "\n") },
      constants = { SUMS = sums, POOL_WORDS = POOL_WORDS, TILE_BYTES = tile_bytes or 0 },
      params = { { name = "jobs", type = "u8", access = "read" },
        { name = "pools", type = "u8", access = "read" },
        { name = "out", type = "i32", access = "write" } },
    }:launch({ grid = #jobs, block = threads, smem = tile_bytes and 2 * tile_bytes + 1024 },
      data.tensor(dev, table.concat(packed)), data.tensor(dev, table.concat(pools)), out)
    return out:bytes()
  end
  return { name = name, run = run, jobs = jobs, threads = threads, job_bytes = 4 * sums * threads }
end

-- Calls `action` with every choice of one word from each string.
local function each(choices, action, ...)
  local chosen = select("#", ...)
  if chosen == #choices then
    return action(...)
  end
  for word in choices[chosen + 1]:gmatch "%S+" do
    local so_far = { ... }
    so_far[chosen + 1] = word == "-" and "" or word
    each(choices, action, table.unpack(so_far))
  end
end

local function forms_of(...)
  local forms, rows = {}, { ... }
  for _, row in ipairs(rows) do
    each(row[1], function(...) forms[#forms + 1] = row[2](...) end)
  end
  return forms
end

local function plain(shape, sum, a, b, suffix)
  return mma(shape, ("%s.%s.%s.%s%s"):format(sum, a, b, sum, suffix or ""))
end

local FP8 = "e4m3 e5m2"
local FLOAT_MMAS = forms_of(
  { { "m16n8k8 m16n8k16", "f16 f32", "f16", "f16" }, plain },
  { { "m16n8k8 m16n8k16", "f32", "bf16", "bf16" }, plain },
  { { "m16n8k4 m16n8k8", "f32", "tf32", "tf32" }, plain },
  { { "m16n8k16 m16n8k32", "f16 f32", FP8, FP8 }, plain },
  { { "row.row row.col col.row col.col", "f16.f16.f16.f16 f32.f16.f16.f16 f32.f16.f16.f32" },
    function(orders, types) return mma("m8n8k4", types, { orders = orders }) end })
local INTEGER_MMAS = forms_of(
  { { "m8n8k16 m16n8k16 m16n8k32", "s32", "s8 u8", "s8 u8", "- .satfinite" }, plain },
  { { "m8n8k32 m16n8k32 m16n8k64", "s32", "s4 u4", "s4 u4", "- .satfinite" }, plain },
  { { "m8n8k128 m16n8k128 m16n8k256", "s32", "b1", "b1", ".and.popc .xor.popc" }, plain })
local DOUBLE_MMAS = forms_of(
  { { "m8n8k4 m16n8k4 m16n8k8 m16n8k16", "f64", "f64", "f64" }, plain },
  { { "m8n8k4 m16n8k8", "f64", "f64", "f64", ".rn .rz .rm .rp" }, plain })

local function typed(sum, a, b, suffix, source)
  local tail = not data.is_float(a) and "" or ", 1, 1"
  if data.bits(a) == 16 then
    tail = tail .. (source == "registers" and ", 0" or ", 0, 0")
  end
  return wgmma(8, ("%s.%s.%s%s"):format(sum, a, b, suffix), tail, source == "registers")
end

local EITHER = "shared registers"
local FLOAT_WGMMAS = forms_of(
  { { "f16 f32", "f16", "f16", "-", EITHER }, typed },
  { { "f32", "bf16", "bf16", "-", EITHER }, typed },
  { { "f32", "tf32", "tf32", "-", EITHER }, typed },
  { { "f16 f32", FP8, FP8, "-", "shared" }, typed },
  { { "f32", "e4m3", "e5m2", "-", "registers" }, typed })
local INTEGER_WGMMAS = forms_of(
  { { "s32", "s8 u8", "s8 u8", "- .satfinite", EITHER }, typed },
  { { "s32", "b1", "b1", ".and.popc", EITHER }, typed })

local SIGNED = forms_of({ { "1 -1", "1 -1", "f32.tf32.tf32 f16.e4m3.e5m2" }, function(a, b, types)
  return wgmma(16, types, (", %s, %s"):format(a, b), a == b)
end })
local SCALES = { DENSE[1], { a = DENSE[1].a, b = DENSE[1].b, overwrites = true } }

local TRANSPOSED = forms_of({ { ",0,0 ,0,1 ,1,0 ,1,1 ,1" }, function(transposes)
  return wgmma(72, "f32.bf16.bf16", ", 1, 1" .. transposes, #transposes == 2)
end })
local LAYOUTS = {}
for _, span in ipairs { 16, 32, 64, 128 } do
  -- Where a tile starts, and its base offset.
  for _, shift in ipairs { { 0, 0 }, { 32, 0 }, { 16, 0 }, { 384, 0 }, { 384, 3 }, { 736, 6 } } do
    LAYOUTS[#LAYOUTS + 1] = { a = descriptor(span, 2048, 1024, table.unpack(shift)),
      b = descriptor(span, 1152, 640, table.unpack(shift)) }
  end
end

local WIDTHS = { wgmma(24, "s32.s8.u8", ""), wgmma(48, "s32.u8.s8", "", true),
  wgmma(136, "f16.f16.f16", ", 1, 1, 0, 1"), wgmma(256, "f32.f16.f16", ", 1, 1, 0, 0") }

return {
  exact = {
    case("mma.sync of floats", FLOAT_MMAS, EXACT),
    case("mma.sync of integers and bits", INTEGER_MMAS, INTEGERS),
    case("mma.sync of f64", DOUBLE_MMAS, DOUBLES),
    case("wgmma of floats", FLOAT_WGMMAS, EXACT, 2048),
    case("wgmma of integers and bits", INTEGER_WGMMAS, INTEGERS, 2048),
    case("wgmma's scales", SIGNED, { EXACT[1], EXACT[#EXACT] }, 2048, SCALES),
    case("wgmma's descriptors", TRANSPOSED, ORDINARY, 12288, LAYOUTS),
    case("wgmma's widths", WIDTHS, ORDINARY, 8192),
  },
  random = {
    case("mma.sync of random floats", FLOAT_MMAS, RANDOM),
    case("wgmma of random floats", FLOAT_WGMMAS, RANDOM, 2048),
  },
}

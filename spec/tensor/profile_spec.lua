local lt = require "lunatile"
local support = require "spec.support"
local tables = require "spec.algebra.tables"

local refuses, with_compiler = support.refuses, support.with_compiler(it, pending)
local dev = lt.device "emulator"

-- Each lane moves one Word at its own offset, in bytes, unless that is negative.
local MOVE = [[
extern "C" __global__ void move(const int *offsets, const char *in, WORD *out) {
  extern __shared__ __align__(16) char tile[];
  const int at = offsets[threadIdx.x];
  WORD word = {};
  if (at >= 0) word = *(const WORD *)(in + at);
  if (at >= 0) *(WORD *)(tile + at) = word;
  __syncthreads();
  if (at >= 0) word = *(const WORD *)(tile + at);
  out[threadIdx.x] = word;
}]]
local GLOBAL_READ, SHARED_WRITE, SHARED_READ = 5, 6, 8
local WORDS = { [2] = "short", [4] = "int", [8] = "int2", [16] = "int4" }
local TILE_BYTES = 32768

local function by_line(profile)
  local rows = {}
  for _, row in ipairs(profile) do
    rows[row.line] = row
  end
  return rows
end

local function profile_move(width, offsets, launches)
  local kernel = dev:kernel {
    name = "move", source = MOVE:gsub("WORD", WORDS[width]), params = {
      { name = "offsets", type = "i32", access = "read" },
      { name = "in", type = "i8", access = "read" },
      { name = "out", type = "i8", access = "write" },
    },
  }
  local tensors = { dev:from_table("i32", offsets), dev:tensor("i8", lt.layout(TILE_BYTES)),
    dev:tensor("i8", lt.layout(#offsets * width)) }
  return dev:profile(function()
    for _ = 1, launches or 1 do
      kernel:launch({ grid = 1, block = #offsets, smem = TILE_BYTES }, table.unpack(tensors))
    end
  end)
end

local function lanes(count, offset_of)
  local offsets = {}
  for lane = 0, count - 1 do
    offsets[lane + 1] = offset_of(lane)
  end
  return offsets
end

describe("a profile", function()
  with_compiler("has the wavefronts counted on an H100, and agrees with the analyses", function()
    local lines = tables.lines "banks"
    for i = 2, #lines do
      local bytes, text, swizzle, measured = table.unpack(lines[i])
      local layout = lt.layout(text)
      bytes = tonumber(bytes)
      layout = swizzle ~= "-" and lt.composition(lt.parse(swizzle), layout) or layout
      local vector = layout:size() // 32
      local rows = by_line(profile_move(bytes * vector,
        lanes(32, function(lane) return layout(lane) * bytes end)))
      assert.equal(tonumber(measured), rows[SHARED_READ].wavefronts, text)

      for line, access in pairs { [SHARED_READ] = "read", [SHARED_WRITE] = "write" } do
        local banks = lt.banks { layout = layout, type = bytes, vector = vector, access = access }
        assert.same({ kernel = "move", file = "source of move", line = line, memory = "shared",
          requests = 1, wavefronts = banks.wavefronts, ideal = banks.ideal }, rows[line], text)
      end
      local sectors = lt.sectors { layout = layout, type = bytes, vector = vector }
      assert.same({ kernel = "move", file = "source of move", line = GLOBAL_READ, memory = "global",
        requests = 1, sectors = sectors.sectors, ideal = sectors.ideal }, rows[GLOBAL_READ], text)
    end
    assert.equal(97, #lines)
  end)

  with_compiler("counts only the lanes that take part", function()
    local rows = by_line(profile_move(16, lanes(32, function(lane)
      return lane >= 8 and lane < 16 and lane % 2 == 1 and lane * 128 or -1
    end)))
    assert.same({ 4, 1 }, { rows[SHARED_WRITE].wavefronts, rows[SHARED_WRITE].ideal })
    assert.same({ 4, 2 }, { rows[GLOBAL_READ].sectors, rows[GLOBAL_READ].ideal })
  end)

  with_compiler("serves each matrix of an ldmatrix by itself, at the line that called", function()
    local kernel = dev:kernel {
      name = "rows", params = { { name = "pitch", type = "i32" } },
      source = [[#include "lunatile/ldmatrix.cuh"
        extern "C" __global__ void rows(int pitch) {
          __shared__ int4 tile[512];
          for (int i = threadIdx.x; i < 512; i += 32) tile[i] = int4{};
          __syncthreads();
          unsigned words[2];
          lnt::ldmatrix<false>(words, tile + threadIdx.x * pitch);
        }]],
    }
    for pitch, wavefronts in pairs { [0] = 2, [1] = 2, [8] = 16, [9] = 2 } do
      local profile = dev:profile(function() kernel:launch({ grid = 1, block = 32 }, pitch) end)
      local row = by_line(profile)[7]
      assert.same({ "source of rows", 1, wavefronts, 2 },
        { row.file, row.requests, row.wavefronts, row.ideal })
    end
  end)

  with_compiler("sums warps and launches, and prints the worst line first", function()
    local before = dev:instructions()
    local profile = profile_move(4, lanes(64, function(lane) return lane * 128 end), 3)
    assert.equal(dev:instructions() - before, profile.instructions)
    assert.equal(([[
kernel  line              memory             requests  cost  ideal  ratio
move    source of move:6  shared wavefronts         6   192      6  32.00
move    source of move:8  shared wavefronts         6   192      6  32.00
move    source of move:5  global sectors            6   192     24   8.00
move    source of move:3  global sectors            6    24     24   1.00
move    source of move:9  global sectors            6    24     24   1.00
%d thread-instructions]]):format(profile.instructions), tostring(profile))
  end)

  it("passes on its body's error, and can be taken again", function()
    refuses(function() dev:profile(function() error "mine" end) end, "mine")
    refuses(function() dev:profile(function() dev:profile(print) end) end, "already being profiled")
    assert.equal("0 thread-instructions", tostring(dev:profile(function() end)))
  end)

  it("needs the emulator and a function", function()
    refuses(function() lt.device "cpu":profile(print) end, "only the emulator can profile, not cpu")
    refuses(function() dev:profile {} end, "what is profiled must be a function")
  end)
end)

---Small kernels that are sound, each with the edits that give it a fault.
local assert = require "luassert"
local lt = require "lunatile"
local support = require "spec.support"

local M = {}

local PRELUDE = [[
#include "lunatile/barrier.cuh"
#include "lunatile/cp_async.cuh"
#define SHARED(pointer) lnt::shared_address(pointer)
#define CLUSTER_SYNC() asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory")
#line 1 "k.cu"
]]

M.SIZE = 1024

---Runs the body of a kernel of `in`, which counts from 1, and `out`, of zeros. `t` is threadIdx.x.
---@return integer[] out
function M.run(body, geometry, before)
  local dev = lt.device "emulator"
  local layout = lt.layout(M.SIZE)
  local kernel = dev:kernel {
    name = "k",
    params = { { name = "in", type = "i32", layout = layout, align = 16 },
      { name = "out", type = "i32", layout = layout, access = "write", align = 16 } },
    source = PRELUDE .. (before or ""):gsub("\n", " ")
      .. 'extern "C" __global__ void k(const int *in, int *out) { const int t = threadIdx.x;'
      .. body .. "\n}",
  }
  local input, out = dev:tensor("i32", layout), dev:tensor("i32", layout)
  for i = 0, M.SIZE - 1 do
    input:set(i, i + 1)
  end
  kernel:launch(geometry or { grid = 1, block = 64 }, input, out)
  return out:to_table()
end

---Each @ in `text` and what follows it, up to the next @, names the first line that holds that.
local function with_lines(text, body)
  return (text:gsub("@(.-)@", function(piece)
    local at = assert(body:find(piece, 1, true), piece)
    return "k.cu:" .. 1 + select(2, body:sub(1, at):gsub("\n", ""))
  end))
end

function M.faults(body, geometry, kind, pieces, before)
  local expected = {}
  for i, piece in ipairs(pieces) do
    expected[i] = with_lines(piece, body)
  end
  return support.refuses(function() M.run(body, geometry, before) end, kind .. ": ",
    table.unpack(expected))
end

---A case has a `body`, an `out` from an index to its value, and edits: {from, to, kind, piece...}.
function M.declare(declare, name, case)
  declare(name, function()
    local out = M.run(case.body, case.geometry, case.before)
    for i = 0, (case.count or 64) - 1 do
      assert.equal(case.out(i), out[i + 1], "element " .. i)
    end
    for _, edit in ipairs(case) do
      local first, last = case.body:find(edit[1], 1, true)
      assert(first, edit[1])
      local body = case.body:sub(1, first - 1) .. edit[2] .. case.body:sub(last + 1)
      M.faults(body, case.geometry, edit[3], { table.unpack(edit, 4) }, case.before)
    end
  end)
end

return M

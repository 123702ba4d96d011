---The kernels of ordinary CUDA C in programs/, and the ways that each is compiled.
local agreement = require "spec.ptx.agreement"

local M = {}

local THREADS = 128

---@class spec.Program
---@field name string
---@field file string
---@field options? string[]
---@field geometry? table
---@field relative? number How far a NEAR result may be from the GPU's, as a share of its size.
---@field absolute? number And how far in any case.
---@field inexact? boolean Its SAME results are left out.

local FLOAT = { "-DReal=float", "-DOF(name)=name##f" }
local DOUBLE = { "-DReal=double", "-DOF(name)=name" }

---@type spec.Program[]
M.ALL = {
  { name = "maths in f32", file = "maths", options = FLOAT,
    relative = 2 ^ -20, absolute = 2 ^ -24 },
  { name = "maths in f64", file = "maths", options = DOUBLE,
    relative = 2 ^ -49, absolute = 2 ^ -53 },
  {
    name = "fast maths",
    file = "maths",
    options = { "--use_fast_math", "-DFAST", table.unpack(FLOAT) },
    relative = 2 ^ -10,
    absolute = 2 ^ -18,
    inexact = true,
  },
  { name = "intrinsics", file = "intrinsics", options = { "--device-int128" }, relative = 2 ^ -16 },
  { name = "f16", file = "halves", options = { "-DHalf=__half", "-DPair=__half2" },
    relative = 2 ^ -10 },
  { name = "bf16", file = "halves", options = { "-DHalf=__nv_bfloat16", "-DPair=__nv_bfloat162" },
    relative = 2 ^ -7 },
  { name = "control", file = "control" },
  { name = "warps", file = "warps" },
  { name = "atomics", file = "atomics" },
  { name = "memory", file = "memory" },
  { name = "waiting", file = "waiting" },
  { name = "warpgroup", file = "warpgroup", geometry = { grid = 1, block = THREADS } },
}

local function read(name)
  local file <close> = assert(io.open("spec/ptx/programs/" .. name))
  return file:read "a"
end

---@param program spec.Program
---@return spec.Launch
function M.launch_of(program)
  local source, words, random = read(program.file .. ".cu"), {}, agreement.random(1)
  for index = 1, 4 * THREADS do
    words[index] = ("i8"):pack(random())
  end
  return {
    source = source,
    options = {
      "-Ispec/ptx/programs", "-DTHREADS=" .. THREADS, table.unpack(program.options or {}),
    },
    geometry = program.geometry or { grid = 2, block = THREADS // 2 },
    input = table.concat(words),
    outputs = (select(2, source:gsub("\n", "")) + 1) * THREADS,
  }
end

---One result for each line with SAME or NEAR.
---@param dev lunatile.Device
---@param program spec.Program
---@return spec.Result[]
function M.run(dev, program)
  local function is_near(emulated, real)
    local allowed = math.max(math.abs(real) * program.relative, program.absolute or 0)
    return emulated ~= emulated and real ~= real
      or allowed < math.huge and math.abs(emulated - real) <= allowed
  end
  local launch, results, named, start = M.launch_of(program), {}, {}, 1
  local bytes = agreement.launch(dev, launch)
  for line in launch.source:gmatch "(.-)\n" do
    start = start + 8 * THREADS
    local kind, rest = line:match "^%s*(%u%u%u%u)(%(.*)"
    if kind == "NEAR" or kind == "SAME" and not program.inexact then
      local expression = assert(rest:match "^%((.*)%);", "a result takes one line")
      local name = program.name .. ": " .. expression
      while named[name] do
        name = name .. " again"
      end
      named[name] = true
      results[#results + 1] = {
        name = name,
        bytes = bytes:sub(start, start + 8 * THREADS - 1),
        word = kind == "NEAR" and "d" or nil,
        close = kind == "NEAR" and is_near or nil,
        samples = 6,
      }
    end
  end
  return results
end

return M

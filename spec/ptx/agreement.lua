---Holds the emulator to what an H100 computes. README.md says how to record that again.
---
---    local agrees = agreement.declare(it, pending, "shuffles")   -- recorded/shuffles.txt
---    agrees("shuffles as a GPU does", function(dev)
---      ...
---      return { { name = "shfl.up", bytes = out:bytes() } }
---    end)
local assert = require "luassert"
local lt = require "lunatile"
local support = require "spec.support"

local M = {}

---What a kernel wrote. One with `close` may differ from the GPU's as far as that allows.
---@class spec.Result
---@field name string Unique in its file.
---@field bytes string
---@field word? string How string.unpack reads an element. The default is "I8".
---@field close? fun(emulated: number, real: number, index: integer): boolean
---@field samples? integer With `close`, how many elements are recorded. The default is 8.
---@field describe? fun(index: integer): string Says what the element at an index from 0 is.

local function count_of(result) return #result.bytes // (result.word or "I8"):packsize() end

local function element(result, bytes, index)
  local word = result.word or "I8"
  return (word:unpack(bytes, index * word:packsize() + 1))
end

local function digest(bytes)
  local hash, padded = #bytes, bytes .. ("\0"):rep(-#bytes % 32)
  for position = 1, #padded, 32 do
    local a, b, c, d = ("i8i8i8i8"):unpack(padded, position)
    hash = (hash ~ hash >> 32 ~ a) * 0x9e3779b97f4a7c15
    hash = (hash ~ hash >> 32 ~ b) * 0x9e3779b97f4a7c15
    hash = (hash ~ hash >> 32 ~ c) * 0x9e3779b97f4a7c15
    hash = (hash ~ hash >> 32 ~ d) * 0x9e3779b97f4a7c15
  end
  return ("%016x"):format(hash)
end

---The indices of the elements that are recorded, spread over the result.
local function sampled(result)
  local indices, count = {}, count_of(result)
  for sample = 1, math.min(result.samples or 8, count) do
    indices[sample] = (sample * 7919) % count
  end
  return indices
end

---What is recorded of a result: a digest, or for an inexact one a few of its elements.
local function summary(result)
  if not result.close then
    return digest(result.bytes)
  end
  local words = {}
  for sample, index in ipairs(sampled(result)) do
    local value = element(result, result.bytes, index)
    words[sample] = math.type(value) == "integer" and ("0x%x"):format(value) or ("%q"):format(value)
  end
  return table.concat(words, " ")
end

local function read_record(path)
  local record, file <close> = {}, io.open(path)
  for name, text in (file and file:read "a" or ""):gmatch "([^\t\n]+)\t([^\n]*)" do
    record[name] = text
  end
  return record
end

local function add_to_record(path, results)
  local record, lines = read_record(path), {}
  for _, result in ipairs(results) do
    record[result.name] = summary(result)
  end
  for name, text in pairs(record) do
    lines[#lines + 1] = name .. "\t" .. text .. "\n"
  end
  table.sort(lines)
  support.write_file(path, table.concat(lines))
end

---Nil if an element agrees with the GPU's, and otherwise a line that shows both.
local function difference(result, index, real)
  local emulated = element(result, result.bytes, index)
  local word = result.word or "I8"
  local is_same = word:pack(emulated) == word:pack(real)
  if is_same or result.close and result.close(emulated, real, index) then
    return nil
  end
  local shown = math.type(real) == "integer" and "0x%x" or "%.17g"
  local what = result.describe and result.describe(index)
    or ("element %d of %s"):format(index, result.name)
  return ("%s is " .. shown .. ", but " .. shown .. " on the GPU"):format(what, emulated, real)
end

---Nil if a result agrees with the GPU's bytes, and otherwise its first difference.
local function against_gpu(result, real)
  for index = 0, result.bytes == real and -1 or count_of(result) - 1 do
    local line = difference(result, index, element(result, real, index))
    if line then
      return line
    end
  end
end

local function against_record(result, text)
  if not text then
    return result.name .. " has not been recorded: see spec/ptx/README.md"
  elseif not result.close then
    return digest(result.bytes) ~= text and result.name .. " differs from the H100's" or nil
  end
  local values = assert(load("return {" .. text:gsub(" ", ",") .. "}", "record", "t", {}))()
  for sample, index in ipairs(sampled(result)) do
    local line = difference(result, index, values[sample])
    if line then
      return line
    end
  end
end

---@param arch? string
---@return lunatile.Device
function M.emulator(arch) return lt.device { arch = arch or "sm_90a", emulate = true } end

---The real GPU, if it is of the kind that the emulator is held to.
---@return lunatile.Device?
function M.hopper()
  local gpu = support.gpu()
  return gpu and gpu:info().kind == "cuda" and gpu:info().arch == "sm_90a" and gpu or nil
end

---Declares specs whose `run` gives the same results on the emulator as on a Hopper GPU. With no
---such GPU, they are compared with the record of one.
---@param it function
---@param pending function
---@param file string The record's name.
---@return fun(name: string, run: fun(dev: lunatile.Device): spec.Result[])
function M.declare(it, pending, file)
  return function(name, run)
    support.with_compiler(it, pending)(name, function()
      local gpu, folder = M.hopper(), os.getenv "LUNATILE_RECORD"
      local real = gpu and run(gpu)
      if folder then
        assert(real, "recording needs a Hopper GPU")
        add_to_record(("%s/%s.txt"):format(folder, file), real)
      end

      local record = read_record(("%s/%s.txt"):format(folder or "spec/ptx/recorded", file))
      local results, differences = run(M.emulator()), {}
      assert(#results > 0, "there is no result to compare")
      for position, result in ipairs(results) do
        differences[#differences + 1] = real and against_gpu(result, real[position].bytes)
          or against_record(result, record[result.name])
      end
      assert(#differences == 0, table.concat(differences, "\n"))
    end)
  end
end

---A seeded source of 64 random bits, which is the same in every Lua and on every host.
---@param seed integer
---@return fun(): integer
function M.random(seed)
  return function()
    seed = seed + 0x9e3779b97f4a7c15
    local mixed = (seed ~ seed >> 30) * 0xbf58476d1ce4e5b9
    mixed = (mixed ~ mixed >> 27) * 0x94d049bb133111eb
    return mixed ~ mixed >> 31
  end
end

---A kernel `run(const unsigned long long *in, unsigned long long *out)`, and what it is given.
---@class spec.Launch
---@field source string
---@field options? string[]
---@field geometry table
---@field input string The bytes of `in`.
---@field outputs integer The size of `out`, which starts as zeros.

---Compiles with no contraction into fma, which is a choice that PTX leaves to ptxas.
---@param dev lunatile.Device
---@param launch spec.Launch
---@return lunatile.Kernel
function M.compile(dev, launch)
  local options = { table.unpack(launch.options or {}) }
  options[#options + 1] = "--fmad=false"
  return dev:kernel {
    name = "run",
    source = launch.source,
    options = options,
    params = {
      { name = "in", type = "i64", access = "read" },
      { name = "out", type = "i64", access = "write" },
    },
  }
end

---@param dev lunatile.Device
---@param launch spec.Launch
---@return string bytes Those of `out`.
function M.launch(dev, launch)
  local input <close> = dev:tensor("i64", lt.layout(#launch.input // 8))
  local output <close> = dev:tensor("i64", lt.layout(launch.outputs))
  input:set_bytes(launch.input)
  M.compile(dev, launch):launch(launch.geometry, input, output)
  return output:bytes()
end

return M

---What a GPU can do, for estimates. Each figure is that of a typical card of the architecture.
local M = {}

---@class lunatile.Rates
---@field clock_hz number Under load.
---@field memory_bytes_per_second number
---@field l2_bytes_per_cycle number Into each SM.
---@field mma table<string, number> Multiply-adds that mma.sync does on each SM in a cycle.
---@field fma table<string, number> The same without tensor cores.

---@type table<string, lunatile.Rates>
local RATES = {
  a100 = {
    clock_hz = 1.4e9, memory_bytes_per_second = 1.7e12, l2_bytes_per_cycle = 36,
    mma = { f16 = 1024, bf16 = 1024, i8 = 2048, tf32 = 512, f64 = 64 },
    fma = { f32 = 64, f64 = 32 },
  },
  h100 = {
    clock_hz = 1.75e9, memory_bytes_per_second = 2.9e12, l2_bytes_per_cycle = 46,
    mma = { f16 = 1250, bf16 = 1250, i8 = 2500, tf32 = 620, f64 = 140 },
    fma = { f32 = 140, f64 = 70 },
  },
  b300 = { -- It gave up nearly all of the B200's f64 and i8.
    clock_hz = 1.75e9, memory_bytes_per_second = 2.9e12, l2_bytes_per_cycle = 46,
    mma = { f16 = 1250, bf16 = 1250, i8 = 256, tf32 = 620 },
    fma = { f32 = 140, f64 = 2 },
  },
  rtx = {
    clock_hz = 1.9e9, memory_bytes_per_second = 0.8e12, l2_bytes_per_cycle = 24,
    mma = { f16 = 512, bf16 = 512, i8 = 1024, tf32 = 256 },
    fma = { f32 = 128, f64 = 2 },
  },
  integrated = { -- Orin, Thor and the GB10, which share the CPU's memory.
    clock_hz = 1.6e9, memory_bytes_per_second = 0.22e12, l2_bytes_per_cycle = 24,
    mma = { f16 = 512, bf16 = 512, i8 = 1024, tf32 = 256 },
    fma = { f32 = 128, f64 = 2 },
  },
}

---A B200 is at least an H100, and so is the rest of a B300. CUDA 12 calls Thor sm_101. Every other
---architecture is taken for an RTX card.
local CARDS = {
  [80] = "a100", [90] = "h100", [100] = "h100", [103] = "b300",
  [87] = "integrated", [101] = "integrated", [110] = "integrated", [121] = "integrated",
}

---@param device lunatile.Device
---@return integer capability Such as 86.
function M.capability(device)
  return math.tointeger(tonumber(device:info().arch:match "%d+")) or 0
end

---@param device lunatile.Device
---@return lunatile.Rates
function M.of(device)
  return RATES[CARDS[M.capability(device)] or "rtx"]
end

---The multiply-adds of a floating or complex type that an SM does in a cycle without tensor cores.
---@param device lunatile.Device
---@param element string
---@return number
function M.fma(device, element)
  local fma = M.of(device).fma
  return fma[element] or fma[element == "c64" and "f32" or "f64"] / 4
end

return M

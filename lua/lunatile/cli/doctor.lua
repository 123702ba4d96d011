---`lunatile doctor`: what this machine has for running kernels, and how to get the rest.
local core = require "lunatile.core"
local lt = require "lunatile"
local process = require "lunatile.process"

local M = { summary = "report the driver, NVRTC, devices and cache" }

M.usage = [[
usage: lunatile doctor
Reports the NVIDIA driver, the devices, NVRTC and the cache, and says how to get what is missing.
The status is 1 if the test kernel fails, a GPU has no NVRTC that knows it, or every GPU is refused.
Having no GPU is no error.
]]

local GET_DRIVER = [[
For a GPU, install NVIDIA's driver, version 525 or later (580 for CUDA 13): `ubuntu-drivers install`
on Ubuntu, or nvidia-driver on Debian. In a container, pass the GPU in: `docker run --gpus all`.]]

local GET_NVRTC = [[
Compiling and the emulator need only that library, so either of these is enough:
  pip install --target ~/.local/share/lunatile nvidia-cuda-nvrtc
  conda install -c conda-forge cuda-nvrtc    # and keep that environment active
For a GPU it must know the card, and be no newer in its major version than the driver supports.
The whole toolkit is at https://developer.nvidia.com/cuda-downloads.]]

---@param label string
---@param text string
local function say(label, text)
  print(("%-10s%s"):format(label, text:gsub("\n", "\n" .. (" "):rep(10))))
end

---@param version integer Such as 12040.
---@return string
local function dotted(version) return ("%d.%d"):format(version // 1000, version % 1000 // 10) end

---@param ordinal integer
---@return lunatile.Device?
---@return string? why
local function open_gpu(ordinal)
  local found, outcome = pcall(lt.device, "cuda:" .. ordinal)
  if found then
    return outcome
  end
  return nil, (tostring(outcome):gsub("^.-cannot open device cuda:%d+: ", ""))
end

---@return lunatile.Device[] usable
---@return boolean healthy
local function report_gpus()
  local count, driver_version = core.count_gpus()
  if count == 0 then
    say("driver", ("no usable GPU: %s\n%s"):format(select(2, open_gpu(0)), GET_DRIVER))
    say("devices", "cpu, and with NVRTC the emulator")
    return {}, true
  end
  say("driver", "supports CUDA " .. dotted(driver_version))
  local lines, usable = {}, {}
  for ordinal = 0, count - 1 do
    local device, why = open_gpu(ordinal)
    if device then
      local info = device:info()
      usable[#usable + 1] = device
      lines[#lines + 1] = ("cuda:%d  %s, %s, %d SMs, %.1f GiB"):format(ordinal, info.name,
        info.arch, info.sms, info.memory_bytes / 2 ^ 30)
    else
      lines[#lines + 1] = ("cuda:%d  refused: %s"):format(ordinal, why)
    end
  end
  say("devices", table.concat(lines, "\n") .. "\ncpu, and the emulator")
  return usable, #usable > 0
end

---@param device lunatile.Device
---@return string
local function try_kernel(device)
  local kernel = device:kernel {
    name = "doctor", source = 'extern "C" __global__ void doctor(int *x) { *x = 7; }',
    params = { { name = "x", type = "i32", layout = lt.layout(1), access = "write" } },
  }
  local x <close> = device:tensor("i32", lt.layout(1))
  kernel:launch({ grid = 1, block = 1 }, x)
  assert(x:get(0) == 7, "the test kernel ran, but wrote nothing")
  return ("compiles a kernel, which runs on %s"):format(device)
end

---@param gpu lunatile.Device?
---@return boolean healthy
local function report_compiler(gpu)
  local device = gpu or lt.device "emulator"
  local version, place = core.find_compiler(device)
  if not version then
    say("NVRTC", ("missing: %s\n%s"):format(place, GET_NVRTC))
    return not gpu
  end
  local ok, outcome = pcall(try_kernel, device)
  say("NVRTC", ("%s in %s\n%s%s"):format(dotted(version), place, ok and "" or "FAILED: ", outcome))
  return ok
end

local function report_cache()
  local folder = process.cubins
  local advice = "Every run will compile its kernels. Set LUNATILE_CACHE to a folder of your own."
  if not folder then
    return say("cache", "none, since HOME is not set\n" .. advice)
  end
  local cubins, why = process.folder(folder)
  if not cubins then
    say("cache", ("%s\nnothing is stored there: %s"):format(folder, why))
  elseif not (cubins.private and cubins.writable) then
    say("cache", ("%s\nIt is %s. %s"):format(folder,
      cubins.private and "read-only" or "not private to you, so it is not used", advice))
  else
    say("cache", ("%s\n%d file%s, %.1f MiB"):format(folder, cubins.files,
      cubins.files == 1 and "" or "s", cubins.bytes / 2 ^ 20))
  end
end

---@param arguments string[]
---@return integer status As the usage says.
function M.run(arguments)
  if arguments[1] then
    io.stderr:write("lunatile: doctor takes no arguments\n", M.usage)
    return 2
  end
  say("lunatile", ("%s, %s"):format(lt.version, process.path))
  local gpus, healthy = report_gpus()
  for i = 1, math.max(#gpus, 1) do
    healthy = report_compiler(gpus[i]) and healthy
  end
  report_cache()
  return healthy and 0 or 1
end

return M

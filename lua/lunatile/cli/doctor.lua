---`lunatile doctor`: what this machine has for running kernels, and how to get the rest.
local lt = require "lunatile"
local process = require "lunatile.process"

local M = { summary = "report the driver, NVRTC, devices and cache" }

M.usage = [[
usage: lunatile doctor
Reports the NVIDIA driver, the devices, NVRTC and the cache, and says how to get what is missing.
The status is 1 if the test kernel fails, or a GPU has no NVRTC. Having no GPU is no error.
]]

local GET_DRIVER = [[
For a GPU, install NVIDIA's driver, version 525 or later (580 for CUDA 13): `ubuntu-drivers install`
on Ubuntu, or nvidia-driver on Debian. In a container, pass the GPU in: `docker run --gpus all`.]]

local GET_NVRTC = [[
Install CUDA Toolkit 12.0 or later, no newer in its major version than the driver supports, from
https://developer.nvidia.com/cuda-downloads. conda-forge's cuda-nvrtc is enough at run time.]]

---@param label string
---@param text string
local function say(label, text)
  print(("%-10s%s"):format(label, text:gsub("\n", "\n" .. (" "):rep(10))))
end

---@param version integer Such as 12040.
---@return string
local function dotted(version) return ("%d.%d"):format(version // 1000, version % 1000 // 10) end

---@return lunatile.Device? first
local function report_gpus()
  local found, first = pcall(lt.device, "cuda")
  if not found then
    say("driver", ("no usable GPU: %s\n%s"):format(tostring(first):gsub("^cannot open[^:]*: ", ""),
      GET_DRIVER))
    say("devices", "cpu only")
    return nil
  end
  say("driver", "supports CUDA " .. dotted(first:info().driver_version))
  local lines, device = {}, first
  while found do
    local info = device:info()
    lines[#lines + 1] = ("cuda:%d  %s, %s, %d SMs, %.1f GiB"):format(#lines, info.name, info.arch,
      info.sms, info.memory_bytes / 2 ^ 30)
    found, device = pcall(lt.device, "cuda:" .. #lines)
  end
  say("devices", table.concat(lines, "\n") .. "\ncpu")
  return first
end

---Compiles a kernel, and runs it if there is a GPU.
---@param gpu lunatile.Device?
---@return string
local function try_kernel(gpu)
  local device = gpu or lt.device { arch = "sm_90a" }
  local kernel = device:kernel {
    name = "doctor", source = 'extern "C" __global__ void doctor(int *x) { *x = 7; }',
    params = { { name = "x", type = "i32", layout = lt.layout(1), access = "write" } },
  }
  if not gpu then
    return "compiles a kernel for sm_90a"
  end
  local x <close> = gpu:tensor("i32", lt.layout(1))
  kernel:launch({ grid = 1, block = 1 }, x)
  assert(x:get(0) == 7, "the test kernel ran, but wrote nothing")
  return "compiles a kernel, which runs on cuda:0"
end

---@param gpu lunatile.Device?
---@return boolean healthy
local function report_compiler(gpu)
  local version, place = process.nvrtc(gpu and gpu:info().driver_version or 0)
  if not version then
    say("NVRTC", ("missing: %s\n%s"):format(place, GET_NVRTC))
    return not gpu
  end
  local ok, outcome = pcall(try_kernel, gpu)
  say("NVRTC", ("%s in %s\n%s%s"):format(dotted(version), place, ok and "" or "FAILED: ", outcome))
  return ok
end

local function report_cache()
  local folder = process.cache_path "cubins"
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
---@return integer status 1 if NVRTC fails, or if there is a GPU and no NVRTC for it.
function M.run(arguments)
  if arguments[1] then
    io.stderr:write("lunatile: doctor takes no arguments\n", M.usage)
    return 2
  end
  say("lunatile", ("%s, %s"):format(lt.version, process.path))
  local healthy = report_compiler(report_gpus())
  report_cache()
  return healthy and 0 or 1
end

return M

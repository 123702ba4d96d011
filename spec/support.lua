---What the specs share: devices to run on, refusals, and running programs.
---
---busted gives each spec file its own `it` and `pending`, so the functions that declare specs
---take them as arguments:
---
---    local on_gpu = support.on_gpu(it, pending)
---    on_gpu("adds", function(dev) ... end)
local assert = require "luassert"
local lt = require "lunatile"
local core = require "lunatile.core"

local M = {}

---@alias spec.Declare fun(name: string, body: fun(dev: lunatile.Device))

---Quotes text as one word of a shell command.
---@param text string
---@return string
function M.quote(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

---Runs a shell command.
---@param command string
---@return string output Standard output and standard error together.
---@return boolean ok Whether it exited with 0.
---@return integer code The exit status, or the signal that ended it.
function M.shell(command)
  local pipe = assert(io.popen("exec 2>&1\n" .. command))
  local output = pipe:read "a"
  local ok, _, code = pipe:close()
  return output, ok == true, code
end

---The folder that holds the module under test, as an absolute path.
M.build = (function()
  local module = assert(package.searchpath("lunatile", package.cpath))
  return (M.shell("dirname \"$(realpath " .. M.quote(module) .. ")\""):gsub("\n$", ""))
end)()

---The path of the `lunatile` command that was built with that module.
M.command = M.build .. "/lunatile"

local temporary = setmetatable({}, {
  __gc = function(folders)
    for _, folder in ipairs(folders) do
      os.execute("rm -rf " .. M.quote(folder))
    end
  end,
})

---Makes an empty folder, which is removed when the run ends.
---@return string
function M.temp_dir()
  local output, ok = M.shell "mktemp -d"
  assert(ok, output)
  temporary[#temporary + 1] = output:gsub("\n$", "")
  return temporary[#temporary]
end

---@param path string
---@param text string
---@return string path
function M.write_file(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
  return path
end

---Raises "interrupted!" from a debug hook, as Ctrl-C does.
function M.interrupt()
  debug.sethook(function()
    debug.sethook()
    error "interrupted!"
  end, "", 1)
  while true do end
end

---Asserts that `action` raises a string that holds each of the given pieces of plain text.
---@param action function
---@param ... string
---@return string message
function M.refuses(action, ...)
  assert(... ~= nil, "support.refuses needs the text that names the cause")
  local ok, message = pcall(action)
  assert(not ok, ("expected an error that says %q, but the call succeeded"):format((...)))
  assert(type(message) == "string", "expected a string error, got " .. tostring(message))
  for _, piece in ipairs { ... } do
    assert(message:find(piece, 1, true),
      ("expected an error that says %q, got: %s"):format(piece, message))
  end
  return message
end

---Tries `open` once, on first use.
---@param open fun(): lunatile.Device
---@return fun(): lunatile.Device?, string?
local function attempt(open)
  local ok, result
  return function()
    if ok == nil then
      ok, result = pcall(open)
    end
    if ok then
      return result
    end
    return nil, tostring(result)
  end
end

local gpu = attempt(function() return lt.device "cuda" end)

---@param dev lunatile.Device
---@return lunatile.Device
local function with_nvrtc(dev)
  assert(core.find_compiler(dev))
  return dev
end

local compiler = attempt(function() return with_nvrtc(lt.device { arch = "sm_90a" }) end)

-- tools/test gives LUNATILE_DEVICE this name, so that it reaches no other spec.
local gpu_or_emulator = attempt(function()
  return gpu() or with_nvrtc(lt.device(os.getenv "LUNATILE_TEST_EMULATOR" or "emulator"))
end)

local function is_set(variable) return (os.getenv(variable) or "") ~= "" end

---Declares specs on the device that `find` gives. Without one they are skipped, or fail if the
---environment variable `requirement` is set.
---@param it function
---@param pending function
---@param find fun(): lunatile.Device?, string?
---@param needs string
---@param requirement string
---@return spec.Declare
local function declare_on(it, pending, find, needs, requirement)
  return function(name, body)
    local dev, why = find()
    if dev then
      it(name, function() body(dev) end)
    elseif is_set(requirement) then
      it(name, function() error(("%s is set, but: %s"):format(requirement, why), 0) end)
    else
      pending(("%s (needs %s)"):format(name, needs))
    end
  end
end

---The first CUDA device, or nil.
---@return lunatile.Device?
function M.gpu()
  return (gpu())
end

---The bytes that a device's tensors hold, once garbage and queued work are gone.
---@param dev lunatile.Device
---@return integer
function M.used(dev)
  collectgarbage()
  dev:synchronize()
  return dev:memory().used
end

---What GPU specs are sized by: `full` on a GPU, and `small` on the emulator.
---@generic T
---@param full T
---@param small T
---@return T
function M.sized(full, small)
  if gpu() then
    return full
  end
  return small
end

---Declares specs that the emulator cannot run, and are skipped with that reason.
---@param it function
---@param pending function
---@param reason string Completes "needs a real GPU for".
---@return spec.Declare
function M.on_hardware(it, pending, reason)
  return declare_on(it, pending, gpu, "a real GPU for " .. reason, "LUNATILE_REQUIRE_GPU")
end

---Declares specs, tagged #gpu, that run on the GPU, or on the emulator if there is none.
---@param it function
---@param pending function
---@return spec.Declare
function M.on_gpu(it, pending)
  local declare = is_set "LUNATILE_REQUIRE_GPU" and M.on_hardware(it, pending, "every kernel")
    or declare_on(it, pending, gpu_or_emulator, "a GPU or NVRTC", "LUNATILE_REQUIRE_NVRTC")
  return function(name, body) declare(name .. " #gpu", body) end
end

---Declares GPU specs, tagged #hopper, that need sm_90a.
---@param it function
---@param pending function
---@return spec.Declare
function M.on_hopper(it, pending)
  local on_gpu = M.on_gpu(it, pending)
  return function(name, body)
    on_gpu(name .. " #hopper", function(dev)
      if dev:info().arch ~= "sm_90a" then
        return pending "needs a Hopper GPU"
      end
      body(dev)
    end)
  end
end

---Declares specs that run twice: on the CPU and on the GPU.
---@param it function
---@param pending function
---@param reason string? Why the second needs a real GPU, if it does.
---@return spec.Declare
function M.on_devices(it, pending, reason)
  local on_gpu = reason and M.on_hardware(it, pending, reason) or M.on_gpu(it, pending)
  return function(name, body)
    it(name .. " on the CPU", function() body(lt.device "cpu") end)
    on_gpu(name .. " on the GPU", body)
  end
end

---Declares specs that compile for sm_90a on a device with no hardware behind it.
---@param it function
---@param pending function
---@return spec.Declare
function M.with_compiler(it, pending)
  return declare_on(it, pending, compiler, "NVRTC", "LUNATILE_REQUIRE_NVRTC")
end

return M

---Compiles and loads kernels' texts, once for each device.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local new_cache = require "lunatile.support.cache"
local parameter_names = require "lunatile.kernel.parameter_names"
local tables = require "lunatile.support.tables"

local M = {}

---@class lunatile.KernelStatistics
---@field registers integer For each thread.
---@field spill_bytes integer Spill stores and spill loads together.
---@field stack_bytes integer The frames of the kernel and of the functions that it calls.
---@field static_shared_bytes integer
---@field log string The compiler's warnings and statistics.

---@class lunatile.Module
---@field loaded lunatile.Function
---@field report lunatile.KernelStatistics? The emulator has none until it is asked for.

local CACHED_MODULES = 256

---Each device's modules, by identity.
---@type table<lunatile.Device, lunatile.Cache>
local loaded_modules = setmetatable({}, { __mode = "k" })

---Reads ptxas's report on one kernel, which lasts until its report on the next.
---@param log string
---@param name string
---@return lunatile.KernelStatistics?
local function read_statistics(log, name)
  local heading = "Compiling entry function '"
  local _, first = log:find(heading .. name .. "'", 1, true)
  if not first then
    return nil
  end
  local report = log:sub(first, log:find(heading, first, true))
  ---@param pattern string
  ---@return integer
  local function total(pattern)
    local sum = 0
    for digits in report:gmatch(pattern) do
      sum = sum + math.tointeger(tonumber(digits))
    end
    return sum
  end
  return {
    registers = total "Used (%d+) registers",
    spill_bytes = total "(%d+) bytes spill",
    stack_bytes = total "(%d+) bytes stack frame",
    static_shared_bytes = total "(%d+) bytes smem",
    log = log,
  }
end

---If the first error is an assertion in the library's headers: the script's line that led there,
---and what was asserted. Older versions of NVRTC write that line as "FILE(N): here".
---@param log string
---@return string?
local function misuse(log)
  local first = ("\n" .. log .. "\n\n"):match "\n([^\n]*%): error.-\n)\n" or ""
  local message = first:match '^lunatile/[^\n]- static assertion failed with "([^\n]*)"\n'
  for text in (message and first or ""):gmatch "[^\n]+" do
    local line, file = text:match '" at line (%d+) of (.+)$'
    if not line then
      file, line = text:match "^(.+)%((%d+)%): here$"
    end
    if line and not file:find "^lunatile/" then
      return ("%s(%s): %s"):format(file, line, message)
    end
  end
end

---@class lunatile.ModuleRequest
---@field name string
---@field text string Names the kernel, so equal texts have equal names.
---@field written string The part of the text that is the kernel's own source.
---@field headers string[] Names and texts, alternating.
---@field params string[] Their names.
---@field foreign table<string, string[]> For a partition, the params of arrays with other layouts.
---@field options string[]
---@field folder string? Where other headers are looked for.
---@field ptx boolean? Whether the image is to be PTX.

---A text that is equal for requests that compile alike.
---@param request lunatile.ModuleRequest
---@return string
function M.identity(request)
  return table.concat({ request.folder or "", #request.options, table.concat(request.options, "\0"),
    table.concat(request.headers, "\0"), request.text }, "\0")
end

---Raises if the compiler gave its log in place of a cubin.
---@param name string
---@param outcome lunatile.Cubin|string
---@return lunatile.Cubin
local function accepted(name, outcome)
  if type(outcome) == "string" then
    local log, cause, summary = outcome, "does not compile", misuse(outcome)
    -- Line 1 of the checks that follow the source takes the kernel's address.
    local line = ("\n" .. log):match("\nparams of " .. name .. "%((%d+)%): error")
    if line and log:find("): error", 1, true) > log:find("params of " .. name, 1, true) then
      cause = line == "1" and "is not defined by its source as one plain function"
        or "does not match its params"
    end
    args.fail("kernel %s %s:%s\n%s", name, cause, summary and " " .. summary or "",
      log:match "^(.*%S)" or log)
  end
  return outcome --[[@as lunatile.Cubin]]
end

---What ptxas makes of a kernel for the GPU that its emulator stands for. Raises if it rejects it.
---@param kernel lunatile.Kernel
---@return lunatile.KernelStatistics?
function M.assemble(kernel)
  local offline, name = devices.device { arch = kernel.device:info().arch }, kernel.request.name
  return read_statistics(accepted(name, core.compile(offline, { kernel.request })[1]).log, name)
end

---@param kernel lunatile.Kernel
---@param outcome lunatile.Cubin|string
local function load(kernel, outcome)
  local device, name = kernel.device, kernel.request.name
  local cubin, is_emulated = accepted(name, outcome), device:info().kind == "emulator"
  local report = not is_emulated and read_statistics(cubin.log, name) or nil
  if not (report or is_emulated and cubin.image:find(".entry " .. name .. "(", 1, true)) then
    args.fail('kernel %s must be defined as extern "C" __global__', name)
  end
  parameter_names.check(kernel.request)
  local ok, loaded = args.try(core.load_kernel, device, cubin.image, name)
  if not ok then
    if is_emulated then -- It runs no ptxas, whose word on a kernel that it refuses too comes first.
      M.assemble(kernel)
    end
    error(loaded, 0)
  end
  kernel.module, kernel.cached = { loaded = loaded, report = report }, cubin.cached
  if cubin.self_contained then
    loaded_modules[device]:put(kernel.identity, kernel.module)
  end
end

---Whether a kernel has its `module`, which it gets if its device remembers one.
---@param kernel lunatile.Kernel
---@return boolean
function M.is_loaded(kernel)
  loaded_modules[kernel.device] = loaded_modules[kernel.device] or new_cache(CACHED_MODULES)
  if not kernel.module then
    kernel.module, kernel.cached = loaded_modules[kernel.device]:get(kernel.identity), true
  end
  return kernel.module ~= nil
end

---Gives each kernel its `module`. The texts that are missing are compiled in parallel, once each.
---@param kernels lunatile.Kernel[]
---@return table<lunatile.Kernel, any> failures The errors of those that got none.
function M.load_all(kernels)
  local batches, failures = {}, {}
  for _, kernel in ipairs(kernels) do
    if not M.is_loaded(kernel) then
      local batch = batches[kernel.device] or { kernels = {}, requests = {}, position = {} }
      batches[kernel.device], batch.kernels[#batch.kernels + 1] = batch, kernel
      local position = batch.position[kernel.identity] or #batch.requests + 1
      batch.position[kernel.identity], batch.requests[position] = position, kernel.request
    end
  end
  for device, batch in pairs(batches) do
    local outcomes = core.compile(device, batch.requests)
    for _, kernel in ipairs(batch.kernels) do
      if not M.is_loaded(kernel) then
        failures[kernel] =
          select(2, args.try(load, kernel, outcomes[batch.position[kernel.identity]]))
      end
    end
  end
  return failures
end

---@param kernel lunatile.Kernel
---@return string
function M.ptx(kernel)
  local request = tables.merged(kernel.request, { ptx = true })
  return accepted(request.name, core.compile(kernel.device, { request })[1]).image:match "^[^\0]*"
end

return M

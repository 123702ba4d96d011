---Compiles and loads a kernel's text, once for each device.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local parameter_names = require "lunatile.kernel.parameter_names"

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

---Each device remembers its last GENERATION modules at least, and twice that at most.
local GENERATION = 256

---@type table<lunatile.Device, {recent: table, older: table, count: integer}>
local memories = setmetatable({}, { __mode = "k" })

---@param device lunatile.Device
---@param key string
---@param module lunatile.Module
local function remember(device, key, module)
  local memory = memories[device]
  if not memory or memory.count == GENERATION then
    memory = { recent = {}, older = memory and memory.recent or {}, count = 0 }
    memories[device] = memory
  end
  memory.recent[key], memory.count = module, memory.count + 1
end

---@param device lunatile.Device
---@param key string
---@return lunatile.Module?
local function recall(device, key)
  local memory = memories[device]
  if memory and not memory.recent[key] and memory.older[key] then
    remember(device, key, memory.older[key])
  end
  return memory and memories[device].recent[key]
end

---@param found any
---@param name string
local function expect_entry(found, name)
  if not found then
    args.fail('kernel %s must be defined as extern "C" __global__', name)
  end
end

---Reads ptxas's report on one kernel, which lasts until its report on the next.
---@param log string
---@param name string
---@return lunatile.KernelStatistics
local function read_statistics(log, name)
  local heading = "Compiling entry function '"
  local _, first = log:find(heading .. name .. "'", 1, true)
  expect_entry(first, name)
  ---@cast first -nil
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

---@param name string
---@param log string
local function reject(name, log)
  local cause, summary = "does not compile", misuse(log)
  -- Line 1 of the checks that follow the source takes the kernel's address.
  local line = ("\n" .. log):match("\nparams of " .. name .. "%((%d+)%): error")
  if line and log:find("): error", 1, true) > log:find("params of " .. name, 1, true) then
    cause = line == "1" and "is not defined by its source as one plain function"
      or "does not match its params"
  end
  args.fail("kernel %s %s:%s\n%s", name, cause, summary and " " .. summary or "",
    log:match "^(.*%S)" or log)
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

---Compilations that are wanted, to be run together, and the outcomes of those that were.
---@class lunatile.Batch
---@field device lunatile.Device
---@field wanted lunatile.ModuleRequest[]
---@field private keys string[] Of what is wanted.
---@field private outcomes table<string, lunatile.Cubin|string|false> False while only wanted.
---@field private stopped boolean Whether the action in progress met a kernel that it must wait for.
local Batch = {}
Batch.__index = Batch

---The batch whose action is running.
---@type lunatile.Batch?
local gathering

---@param device lunatile.Device
---@return lunatile.Batch
function M.batch(device)
  return setmetatable({ device = device, wanted = {}, keys = {}, outcomes = {} }, Batch)
end

---Calls `action` as pcall does, but stops it at the first kernel that needs the compiler, which is
---then wanted. Each `compile` lets the action get further.
---@param action function
---@return boolean? ok Nil if it was stopped.
---@return any result Or the error.
function Batch:attempt(action)
  local outer = gathering
  local _ <close> = setmetatable({}, { __close = function() gathering = outer end })
  gathering, self.stopped = self, false
  local ok, result = pcall(action)
  if self.stopped then -- Even if the action caught the error and went on.
    return nil, result
  end
  return ok, result
end

---@package
---@param request lunatile.ModuleRequest
---@param key string
---@return lunatile.Cubin|string
function Batch:outcome(request, key)
  key = (request.folder or "") .. "\0" .. key
  if self.outcomes[key] == nil then
    self.outcomes[key] = false
    table.insert(self.wanted, request)
    table.insert(self.keys, key)
  end
  if not self.outcomes[key] then
    self.stopped = true
    args.fail("kernel %s is waiting to be compiled", request.name)
  end
  return self.outcomes[key] --[[@as lunatile.Cubin|string]]
end

---Compiles all that is wanted, in parallel.
function Batch:compile()
  for i, outcome in ipairs(core.compile(self.device, self.wanted)) do
    self.outcomes[self.keys[i]] = outcome
  end
  self.wanted, self.keys = {}, {}
end

---@param request lunatile.ModuleRequest
---@param outcome lunatile.Cubin|string
---@return lunatile.Cubin
local function accepted(request, outcome)
  if type(outcome) == "string" then
    reject(request.name, outcome)
  end
  return outcome --[[@as lunatile.Cubin]]
end

---What ptxas makes of the kernel for the GPU that an emulator stands for. Raises if it rejects it.
---@param emulator lunatile.Device
---@param request lunatile.ModuleRequest
---@return lunatile.KernelStatistics
local function assemble(emulator, request)
  local offline = devices.device { arch = emulator:info().arch }
  return read_statistics(accepted(request, core.compile(offline, { request })[1]).log, request.name)
end

---The emulator runs no ptxas, whose word on a kernel that it refuses too is the one to give.
---@param emulator lunatile.Device
---@param request lunatile.ModuleRequest
---@param ptx string
---@return lunatile.Module
local function load_ptx(emulator, request, ptx)
  expect_entry(ptx:find(".entry " .. request.name .. "(", 1, true), request.name)
  parameter_names.check(request)
  local ok, loaded = pcall(core.load_kernel, emulator, ptx, request.name)
  if not ok then
    if not tostring(loaded):find "out of memory" then
      assemble(emulator, request)
    end
    error(loaded, 0)
  end
  return { loaded = loaded }
end

---@param device lunatile.Device
---@param request lunatile.ModuleRequest
---@return lunatile.Module
---@return boolean cached Whether the compiler was spared.
function M.load(device, request)
  local key = ("%d\0"):format(#request.options) .. table.concat(request.options, "\0") .. "\0"
    .. table.concat(request.headers, "\0") .. "\0" .. request.text
  local module = recall(device, key)
  if module then
    return module, true
  end

  local name = request.name
  local cubin = accepted(request, gathering and gathering.device == device
    and gathering:outcome(request, key) or core.compile(device, { request })[1])
  if device:info().kind == "emulator" then
    module = load_ptx(device, request, cubin.image)
  else
    local report = read_statistics(cubin.log, name)
    parameter_names.check(request)
    module = { loaded = core.load_kernel(device, cubin.image, name), report = report }
  end
  if cubin.self_contained then
    remember(device, key, module)
  end
  return module, cubin.cached
end

---@param device lunatile.Device
---@param request lunatile.ModuleRequest
---@param module lunatile.Module
---@return lunatile.KernelStatistics
function M.report(device, request, module)
  module.report = module.report or assemble(device, request)
  return module.report
end

---@param device lunatile.Device
---@param request lunatile.ModuleRequest
---@return string
function M.ptx(device, request)
  local as_ptx = setmetatable({ ptx = true }, { __index = request })
  return accepted(request, core.compile(device, { as_ptx })[1]).image:match "^[^\0]*"
end

return M

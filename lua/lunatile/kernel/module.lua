---Compiles and loads a kernel's text, once for each device.
local args = require "lunatile.args"
local core = require "lunatile.core"

local M = {}

---@class lunatile.KernelStatistics
---@field registers integer For each thread.
---@field spill_bytes integer Spill stores and spill loads together.
---@field stack_bytes integer The frames of the kernel and of the functions that it calls.
---@field static_shared_bytes integer

---@class lunatile.Module
---@field loaded lunatile.Function
---@field statistics lunatile.KernelStatistics
---@field log string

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

---Reads ptxas's report on one kernel, which lasts until its report on the next.
---@param log string
---@param name string
---@return lunatile.KernelStatistics? statistics Nil if no kernel has that symbol.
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
  }
end

---@param name string
---@param log string
local function reject(name, log)
  local cause = "does not compile"
  -- Line 1 of the checks that follow the source takes the kernel's address.
  local line = ("\n" .. log):match("\nparams of " .. name .. "%((%d+)%): error")
  if line and log:find("): error", 1, true) > log:find("params of " .. name, 1, true) then
    cause = line == "1" and "is not defined by its source as one plain function"
      or "does not match its params"
  end
  args.fail("kernel %s %s:\n%s", name, cause, log:match "^(.*%S)" or log)
end

---@class lunatile.ModuleRequest
---@field name string
---@field text string Names the kernel, so equal texts have equal names.
---@field headers string[]
---@field options string[]
---@field folder string?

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
  local cubin, log =
    core.compile(device, request.text, request.headers, request.options, request.folder)
  if not cubin then
    reject(name, log)
  end
  ---@cast cubin -nil
  local statistics = read_statistics(cubin.log, name)
  if not statistics then
    args.fail('kernel %s must be defined as extern "C" __global__', name)
  end
  ---@cast statistics -nil
  module = {
    loaded = core.load_kernel(device, cubin.image, name),
    statistics = statistics,
    log = cubin.log,
  }
  if cubin.self_contained then
    remember(device, key, module)
  end
  return module, cubin.cached
end

---@param device lunatile.Device
---@param request lunatile.ModuleRequest
---@return string
function M.ptx(device, request)
  local result, log =
    core.compile(device, request.text, request.headers, request.options, request.folder, true)
  if not result then
    reject(request.name, log)
  end
  ---@cast result -nil
  return result.image:match "^[^\0]*"
end

return M

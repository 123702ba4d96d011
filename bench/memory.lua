---Memory must stay flat over a million launches, and over 100,000 tensors that are dropped without
---being freed. The group "cpu" does the same on the CPU device, and runs only when it is named.
local lt = require "lunatile"
local cases = require "bench.cases"
local report = require "bench.report"
local workload = require "bench.workload"

---The first part of a run fills pools and caches. Growth is the peak of the later ones above it.
local PARTS = 20
---In bytes. The host's is less than one allocation for each dropped tensor, or for 20 launches. The
---device's is one step of its pool.
local ALLOWED = { host = 1 << 20, device = 32 << 20 }

---@return integer
local function resident_bytes()
  local status <close> = assert(io.open "/proc/self/status")
  return tonumber(status:read "a":match "VmRSS:%s*(%d+)") * 1024 --[[@as integer]]
end

---@param dev lunatile.Device
---@return function
local function launcher(dev)
  local a, out = dev:tensor("f32", lt.layout { 2, 2 }), dev:tensor("f32", lt.layout { 2, 2 })
  local plan = lt.plan { "mk,nk->mn", a, a, out = out }
  return function() plan { a, a, out = out } end
end

---@param dev lunatile.Device
---@return function
local function dropper(dev)
  local layout = lt.layout(16384)
  return function() dev:tensor("f32", layout):view(layout) end
end

local all = {
  { name = "launches", group = "gpu", count = 1000000, start = launcher },
  { name = "dropped_tensors", group = "gpu", count = 100000, start = dropper },
  { name = "cpu_launches", group = "cpu", count = 1000000, start = launcher },
  { name = "cpu_dropped_tensors", group = "cpu", count = 100000, start = dropper },
}

local function run(case)
  local dev = case.group == "cpu" and lt.device "cpu" or workload.gpu()
  local step, began = case.start(dev), lt.now()
  local first, growth = nil, { host = 0, device = 0 }
  for _ = 1, PARTS do
    for _ = 1, case.count // PARTS do
      step()
    end
    dev:synchronize()
    local now = { host = resident_bytes(), device = dev:memory().reserved }
    first = first or now
    for place, bytes in pairs(now) do
      growth[place] = math.max(growth[place], bytes - first[place])
    end
  end
  io.stdout:write(("%s\t%d\t%d\t%d\t%.2f\n")
    :format(case.name, case.count, growth.host, growth.device, lt.now() - began)):flush()
  for place, bytes in pairs(growth) do
    if bytes > ALLOWED[place] then
      error(("%s memory grew by %d bytes, over %d"):format(place, bytes, ALLOWED[place]), 0)
    end
  end
end

---@param request bench.Request
return function(request)
  local selected = cases.select(all, request.names[1] and request.names or { "gpu" })
  report.note "Rows: name, count, growth of host memory and of device memory (bytes), seconds."
  for _, case in ipairs(selected) do
    report.attempt(case.name, run, case)
    collectgarbage()
  end
end

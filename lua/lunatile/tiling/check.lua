---lt.check: examines a tiling without a GPU.
local args = require "lunatile.support.args"
local arrays = require "lunatile.tiling.array"
local check = require "lunatile.support.check"
local core = require "lunatile.core"
local devices = require "lunatile.tensor.device"
local faults = require "lunatile.tiling.faults"
local layouts = require "lunatile.tiling.layouts"
local members = require "lunatile.tiling.members"
local packing = require "lunatile.support.packing"
local partitions = require "lunatile.tiling.partition"
local tables = require "lunatile.support.tables"

local lt = core.algebra
local M = {}

local MOST_THREADS, MOST_BLOCKS = 1024, (1 << 31) - 1 -- Along x, on every architecture.

---An access that a kernel makes through a layout of its own, with no partition.
---@class lunatile.HandAccess
---@field layout lunatile.AnyLayout The array's.
---@field pattern lunatile.AnyLayout From (thread, value...) to a 1-D index of the array.
---@field type string
---@field memory "global"|"shared"
---@field access "read"|"write"|nil
---@field vector integer? 1 by default.
---@field array string? Its name, which accesses to the same array share; by default the access's.

---@class lunatile.AccessReport
---@field vector integer
---@field banks lunatile.BankReport? Of the first tile, in shared memory.
---@field sectors lunatile.SectorReport? The same in global memory.

---@class lunatile.CheckReport
---@field ok boolean Whether there are no errors.
---@field errors lunatile.Fault[] What would give a wrong result, or not run.
---@field warnings lunatile.Fault[] What would be slow.
---@field accesses table<string, lunatile.AccessReport>
---@field threads integer
---@field blocks integer
---@field shared_bytes integer
---@field package lines string[]
local metatable = { __name = "lunatile.CheckReport" }

---@param self lunatile.CheckReport
---@return string
function metatable.__tostring(self)
  return table.concat(args.joined(self.lines,
    tables.map(self.errors, function(fault) return "  error: " .. fault.message end),
    tables.map(self.warnings, function(fault) return "  warning: " .. fault.message end)), "\n")
end

local check_access = args.options("check: an access",
  { "layout", "pattern", "type", "memory", "access", "vector", "array" })

---@param name string
---@param given lunatile.HandAccess
---@return lunatile.Partition
local function by_hand(name, given)
  local what, access = "check: " .. name, check_access(given).access or "read"
  args.expect(given.memory == "global" or given.memory == "shared", given.memory,
    what .. ": memory", '"global" or "shared"')
  args.expect(access == "read" or access == "write", access, what .. ": access",
    '"read" or "write"')
  local array = arrays.new(given.memory, given.array or name, given.type, given.layout)
  local pattern = layouts.read(given.pattern, what .. ": the pattern")
  args.expect(args.class(pattern) == "Layout" and pattern:size() > 0, pattern,
    what .. ": the pattern", "a plain layout from (thread, value)")
  local vector = args.integer(given.vector or 1, what .. ": vector", 1, 16)
  args.expect(vector & (vector - 1) == 0, vector, what .. ": vector", "a power of two")
  local values = layouts.join { lt.layout(1, 0), table.unpack(layouts.modes(pattern), 2) }
  pattern = lt.make_layout(pattern:mode(0), values:coalesce())
  return partitions.new { array = array, access = access, pattern = pattern, vector = vector,
    index = lt.append(pattern, array.block) }
end

---@param name string
---@param fault lunatile.Fault?
---@return lunatile.Fault?
local function blamed(name, fault)
  return fault
    and tables.merged(fault, { partition = name, message = name .. ": " .. fault.message })
end

---What would give a wrong result on the device, or not run.
---@param all lunatile.Members
---@param device lunatile.Device
---@return lunatile.Fault[]
function M.errors(all, device)
  local errors, threads, blocks = {}, all.threads or 1, all.blocks or 1
  for _, name in ipairs(all.names) do
    local member = all.named[name] --[[@as lunatile.Partition]]
    local stray = member.array and faults.bounds(member)
    if stray then
      errors[#errors + 1] = blamed(name, stray)
    elseif member.array then
      errors[#errors + 1] = blamed(name, faults.vector(member))
      errors[#errors + 1] = blamed(name, faults.written_once(member, blocks))
    end
  end
  if threads > MOST_THREADS or blocks > MOST_BLOCKS then
    table.insert(errors, { kind = "geometry",
      message = ("a launch has at most %d blocks of %d threads, not %d of %d"):format(MOST_BLOCKS,
        MOST_THREADS, blocks, threads) })
  end
  local info = device:info()
  if all.shared_bytes > info.shared_bytes then
    table.insert(errors, { kind = "shared",
      message = ("the shared arrays (%s) take %d bytes, but a block of %s has %d"):format(
        table.concat(args.sorted_keys(all.shared_offsets), ", "), all.shared_bytes, info.arch,
        info.shared_bytes) })
  end
  return errors
end

---Adds what a partition's accesses cost to a report that has its errors.
---@param report lunatile.CheckReport
---@param name string
---@param partition lunatile.Partition
local function examine(report, name, partition)
  local access, measurable = { vector = partition.vector }, true
  for _, fault in ipairs(report.errors) do
    measurable = measurable
      and (fault.partition ~= name or fault.kind ~= "bounds" and fault.kind ~= "vector")
  end

  local array = partition.array
  local line = ("  %s %ss %s %s, %d bytes at a time"):format(name, partition.access, array.memory,
    array.name, packing.bytes(array.type, partition.vector))
  local slow
  if partition.by_tensor_core then
    line = ("  %s is %s %s as the tensor core sees it"):format(name, array.memory, array.name)
  elseif measurable and array.memory == "shared" then
    access.banks, slow = faults.banks(partition)
    line = ("%s: %d wavefronts, ideally %d"):format(line, access.banks.wavefronts,
      access.banks.ideal)
  elseif measurable then
    access.sectors, slow = faults.sectors(partition)
    line = ("%s: %d sectors, ideally %d"):format(line, access.sectors.sectors, access.sectors.ideal)
  end
  report.warnings[#report.warnings + 1] = blamed(name, slow)
  report.accesses[name] = access
  table.insert(report.lines, #array.overhang > 0 and line .. ", guarded at the edges" or line)
end

local check_options = args.options("check", { "device" })

---Examines a tiling without a GPU. What it finds is reported, not raised.
---@param tiling table<string, lunatile.Partition|lunatile.Fragment|lunatile.HandAccess>
---@param options {device: lunatile.Device?}? Whose shared memory to fit; an H100's by default.
---@return lunatile.CheckReport
function M.check(tiling, options)
  local device = check_options(options).device or devices.device { arch = "sm_90a" }
  args.expect(args.class(device) == "Device" and device:info().kind ~= "cpu", device,
    "check: device", "a CUDA, emulated or offline device")
  args.expect(type(tiling) == "table" and not args.class(tiling) and next(tiling), tiling,
    "check: the tiling", "a table of partitions by name")
  local given = {}
  for name, member in pairs(tiling) do
    check.identifier(name, "check: a name")
    given[name] = type(member) == "table" and not args.class(member)
      and by_hand(name, member --[[@as lunatile.HandAccess]]) or member
  end
  local all = members.read(given, "check")
  local report = { errors = M.errors(all, device), warnings = {}, accesses = {}, lines = { "" },
    threads = all.threads, blocks = all.blocks or 1, shared_bytes = all.shared_bytes }
  for _, name in ipairs(all.names) do
    if args.class(all.named[name]) == "Partition" then
      examine(report, name, all.named[name] --[[@as lunatile.Partition]])
    end
  end
  report.ok = #report.errors == 0
  report.lines[1] = ("%s: %d block%s of %d threads, with %d of %d bytes of shared memory"):format(
    report.ok and "sound" or "unsound", report.blocks, report.blocks == 1 and "" or "s",
    all.threads, all.shared_bytes, device:info().shared_bytes)
  return setmetatable(report, metatable)
end

return M

---A kernel's `partitions`: their code, and what they require of its params and its launches.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local lower = require "lunatile.tiling.lower"
local members = require "lunatile.tiling.members"
local packing = require "lunatile.support.packing"
local pairing = require "lunatile.tiling.pairing"
local soundness = require "lunatile.tiling.check"
local tables = require "lunatile.support.tables"

local M = {}

---@class lunatile.KernelTiling
---@field members lunatile.Members
---@field params table[] The description's, with what the partitions imply filled in.
---@field code table<string, string> By the name of each partition and fragment.
---@field arguments table<string, string> The bytes of those that are passed at launch.
---@field foreign table<string, string[]> For a partition, the global arrays with other layouts.

---What the partitions need of each global array, as the fields of a tensor param.
---@param all lunatile.Members
---@return table<string, table>
local function tensor_needs(all)
  local needs = {}
  for _, name in ipairs(all.names) do
    local partition = all.named[name] --[[@as lunatile.Partition]]
    local array = partition.array
    if array and array.memory == "global" then
      local need = needs[array.name] or { type = array.type, layout = array.layout, align = 1 }
      need.align = math.max(need.align, packing.bytes(array.type, partition.vector))
      need.access = need.access == "write" and "write" or partition.access
      needs[array.name] = need
    end
  end
  return needs
end

---@param given table
---@param need table
---@return table param
local function complete(given, need)
  local param = tables.merged(need, given)
  for _, key in ipairs { "type", "layout", "access" } do
    if param[key] ~= need[key] and param[key] ~= "write" then
      args.fail("kernel: the %s of param %s is %s, but its partitions need %s", key, param.name,
        param[key], need[key])
    end
  end
  param.align = math.max(args.integer(given.align or 1, "the align of param " .. param.name, 1),
    need.align)
  return param
end

---Refuses what comes from an atom that is only for drawing and partitioning.
---@param all lunatile.Members
local function check_atoms(all)
  for _, name in ipairs(all.names) do
    local member = all.named[name] --[[@as lunatile.Fragment]]
    for _, source in ipairs { member, member.retiled } do
      local atom = source.atom
      if atom and atom.why_not_lowered then
        args.fail("kernel: %s comes from %s, which cannot be lowered to CUDA: %s", name, atom,
          atom.why_not_lowered)
      end
    end
  end
end

---Fills in the params of the global arrays.
---@param all lunatile.Members
---@param given any
---@return table[] params
---@return table<string, true> at_launch The partitions that are among them.
local function bind(all, given)
  local needs, params, at_launch, bound = tensor_needs(all), {}, {}, {}
  for i, param in ipairs(check.list(given, "kernel: params")) do
    if args.class(param) == "Array" then
      args.expect(needs[param.name] ~= nil, param, ("kernel: params[%d]"):format(i),
        "a global array that one of the partitions divides")
      param = { name = param.name, type = param.type, layout = param.layout }
    end
    local name = type(param) == "table" and param.name or ""
    local member = all.named[name] --[[@as lunatile.Partition?]]
    if needs[name] then
      param, bound[name] = complete(param, needs[name]), true
    elseif member and param.type == "partition" and member.array and needs[member.array.name] then
      at_launch[name] = true
    end
    params[i] = param
  end
  for _, name in ipairs(args.sorted_keys(needs)) do
    if not bound[name] then
      args.fail("kernel: the global array %s is partitioned, but no param has its name", name)
    end
  end
  return params, at_launch
end

---@param description lunatile.KernelDescription
---@param device lunatile.Device
---@return lunatile.KernelTiling
function M.read(description, device)
  local all = members.read(description.partitions, "kernel: partitions")
  check_atoms(all)
  local errors = soundness.errors(all, device)
  if #errors > 0 then
    args.fail("kernel %s has an unsound tiling: %s", description.name,
      table.concat(tables.map(errors, function(fault) return fault.message end), "; "))
  end

  local params, at_launch = bind(all, description.params)
  local picks_of = pairing.pick_numbers(all, next(at_launch) ~= nil)
  local code, arguments, foreign = {}, {}, {}
  for _, name in ipairs(all.names) do
    local partition = all.named[name] --[[@as lunatile.Partition]]
    local fragment, array = all.named[name] --[[@as lunatile.Fragment]], partition.array
    local picks = picks_of(array or fragment.over)
    if array and array.memory == "global" then
      foreign[name] = tables.map(args.sorted_keys(all.arrays), function(key)
        return all.arrays[key].memory == "global" and all.arrays[key].layout ~= array.layout and key
      end)
    end
    if at_launch[name] then
      code[name], arguments[name] = lower.at_launch(name, partition, picks)
    else
      code[name] = ("%s\nconstexpr %s_t %s{};"):format(array
        and lower.partition(name, partition, picks, all.shared_offsets[array.name])
        or lower.fragment(name, fragment, picks), name, name)
    end
  end
  return { members = all, params = params, code = code, arguments = arguments, foreign = foreign }
end

---Whether a grid or block is `count` along x alone.
---@param given any
---@param count integer
---@return boolean
local function is_line(given, count)
  return given == count
    or type(given) == "table" and given[1] == count and (given[2] or 1) == 1
      and (given[3] or 1) == 1
end

---A geometry with the partitions' grid, block and shared memory, which it may not contradict.
---@param all lunatile.Members
---@param given any
---@return lunatile.Geometry
function M.geometry(all, given)
  local geometry = { grid = all.blocks, block = all.threads, smem = all.shared_bytes }
  for key, value in pairs(check.map(given, "the geometry")) do
    local needed = geometry[key]
    if key == "smem" then
      args.integer(value, "the smem of a kernel with these partitions", needed)
    elseif needed and not is_line(value, needed) then
      args.expect(false, value, ("the %s of a kernel with these partitions"):format(key),
        ("%d, along x"):format(needed))
    end
    geometry[key] = value
  end
  return geometry
end

return M

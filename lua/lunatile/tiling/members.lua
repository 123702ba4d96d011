---What a kernel's partitions amount to together: its threads, its blocks and its shared memory.
local args = require "lunatile.support.args"
local check = require "lunatile.support.check"
local core = require "lunatile.core"

local M = {}

local SHARED_ALIGN = 128 -- One row of banks, so that every array starts in bank 0.

---@class lunatile.Members
---@field names string[] Sorted.
---@field named table<string, lunatile.Partition|lunatile.Fragment>
---@field arrays table<string, lunatile.Array>
---@field threads integer?
---@field blocks integer? Nil if no array is global.
---@field shared_bytes integer
---@field shared_offsets table<string, integer> By the name of the array.

---@param members lunatile.Members
---@param array lunatile.Array
---@param what string
local function add_array(members, array, what)
  local known = members.arrays[array.name]
  if known and (known.memory ~= array.memory or known.type ~= array.type
        or known.layout ~= array.layout) then
    args.fail("%s: two arrays have one name: %s, and %s", what, known, array)
  end
  members.arrays[array.name] = array
  if array.memory == "global" then
    local blocks, most = array.block:size(), members.blocks or 1
    -- An array that is not divided among the blocks is seen whole by each of them.
    if blocks ~= most and blocks > 1 and most > 1 then
      args.fail("%s: %s is divided among %d blocks, but another array among %d", what, array.name,
        blocks, most)
    end
    members.blocks = math.max(blocks, most)
  elseif not known then
    local offset = (members.shared_bytes + SHARED_ALIGN - 1) // SHARED_ALIGN * SHARED_ALIGN
    local _, highest = array.layout:range()
    members.shared_offsets[array.name] = offset
    members.shared_bytes = offset + core.algebra.size { highest + 1, core.types[array.type].bytes }
  end
end

---@param given any Partitions and fragments, by name.
---@param what string
---@return lunatile.Members
function M.read(given, what)
  local members = { names = args.sorted_keys(check.map(given, what)), named = {}, arrays = {},
    shared_bytes = 0, shared_offsets = {} }
  for _, name in ipairs(members.names) do
    local member, class = given[name], args.class(given[name])
    check.identifier(name, what .. ": a name")
    args.expect(class == "Partition" or class == "Fragment", member, what .. ": " .. name,
      "a partition or a fragment")
    if members.threads and members.threads ~= member.threads then
      args.fail("%s: %s has %d threads, but %s has %d", what, name, member.threads,
        members.names[1], members.threads)
    end
    members.named[name], members.threads = member, member.threads
    if class == "Partition" then
      add_array(members, member.array, what)
    end
  end
  return members
end

return M

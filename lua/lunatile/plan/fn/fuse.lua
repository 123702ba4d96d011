---Decides which of a function's statements share a kernel.
---
---First each statement is either stored, or inlined into all that read it. Then each that is stored
---starts a group, and groups join while that moves less memory. A statement that only its own group
---reads is not stored after all. Each group is bounded, and looks back over only a few others, so
---the time is linear in the number of statements.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
local lower = require "lunatile.plan.fn.lower"
local tables = require "lunatile.support.tables"

local M = {}

local LOOK_BACK = 12

---What is inlined has no more operations and loads than these, or with several readers, the second.
local MOST = { weight = lower.MOST_TERMS // 4, loads = lower.MOST_OPERANDS // 2 }
local MOST_REPEATED = { weight = 6, loads = 2 }

---A launch takes about as long as moving this much.
local LAUNCH_BYTES = 4e6

local INLINED = tables.set "map to coordinates gather"

---@class lunatile.Group
---@field members lunatile.Statement[] In order.
---@field leader lunatile.Statement
---@field lowered lunatile.Lowered? Unless it is a call, or a product by itself.
---@field reads table<lunatile.Memory, true>
---@field writes table<lunatile.Memory, true>
---@field bytes number
---@field apart table<lunatile.Statement, string> Why it is not fused with one that it reads.
---@field step lunatile.FusedStep?
---@field best lunatile.Candidate?

---Gives back those whose work is used, and notes how each storage is read.
---@param statements lunatile.Statement[]
---@return lunatile.Statement[]
local function survey(statements)
  local live, next_write = {}, {}
  for position = #statements, 1, -1 do
    local it = statements[position]
    local is_live = it.is_seen or it.op == "call" and not it.targets[1]
    for _, written in ipairs(it.storage and { it } or it.targets) do
      is_live = is_live or written.storage.slot or written.storage.last_use
    end
    if is_live then
      local seen = {}
      live[#live + 1], it.deadline = it, math.huge
      for _, use in ipairs(it) do
        local storage = use.storage
        local key = storage and ("%p %s %s"):format(storage, use.layout, use.offset)
        if storage and not seen[key] then
          storage.last_use, storage.uses = storage.last_use or position, (storage.uses or 0) + 1
          it.deadline, seen[key] = math.min(it.deadline, next_write[storage] or math.huge), true
        end
        if storage and (use.is_stored or use.type ~= storage.type) then
          storage.is_stored = true
          storage.is_exact = storage.is_exact or it.op ~= "gather" or use.type ~= storage.type
        end
      end
      for _, target in ipairs(it.targets) do
        next_write[target.storage] = position
        target.storage.last_use = target.storage.last_use or position
      end
    end
  end
  for i = 1, #live // 2 do
    live[i], live[#live + 1 - i] = live[#live + 1 - i], live[i]
  end
  return live
end

---@param it lunatile.Statement
---@param visit fun(source: lunatile.Statement)
local function each_source(it, visit)
  for _, use in ipairs(it) do
    if use.storage and use.storage.definition then
      visit(use.storage.definition)
    end
  end
end

---An inlined statement is computed where it is read, so that must be before its operands change.
---@param it lunatile.Statement Those before it are decided.
local function decide(it)
  local storage = it.storage
  it.weight, it.loads = 1, 0
  for _, use in ipairs(it) do
    local source = use.storage and use.storage.definition
    if source and not source.is_stored then
      it.weight, it.loads = it.weight + source.weight, it.loads + source.loads
      it.deadline = math.min(it.deadline, source.deadline)
    elseif use.storage then
      it.loads = it.loads + 1
    end
  end
  local most = storage and (storage.uses or 0) > 1 and MOST_REPEATED or MOST
  it.is_stored = not storage or not INLINED[it.op] or storage.slot or storage.is_mutated
    or storage.is_stored or storage.last_use >= it.deadline or it.weight > most.weight
    or it.loads > most.loads
end

---Makes a stored statement a reader of each other that it reads, through those that it inlines.
---@param reader lunatile.Statement
local function note_reads(reader)
  local seen = {}
  local function visit(source)
    if not seen[source] and source.is_stored then
      table.insert(source.readers, reader)
    elseif not seen[source] then
      each_source(source, visit)
    end
    seen[source] = true
  end
  each_source(reader, visit)
end

---@param members lunatile.Statement[]
---@return fun(member: lunatile.Statement): boolean is_needed
local function needs_of(members)
  local is_member = {}
  for _, member in ipairs(members) do
    is_member[member] = true
  end
  return function(member)
    local storage = member.storage
    if not storage or storage.slot or storage.is_mutated or storage.is_stored then
      return true
    end
    for _, reader in ipairs(member.readers) do
      if not is_member[reader] then
        return true
      end
    end
    return false
  end
end

---@param members lunatile.Statement[]
---@param leader lunatile.Statement
---@param lowered lunatile.Lowered?
---@return lunatile.Group
local function group_of(members, leader, lowered)
  local group = { members = members, leader = leader, lowered = lowered, reads = {}, writes = {},
    bytes = LAUNCH_BYTES, apart = {} }
  local function add(set, use)
    if use.storage then
      set[use.storage] = true
      group.bytes = group.bytes + core.types[use.type].bits / 8
        * dynamic_layout.highest(use.layout):inner():filter():size()
    end
  end
  for _, use in ipairs(lowered and lowered.operands or leader) do
    add(use.last_load ~= 0 and group.reads or {}, use)
  end
  for _, store in ipairs(lowered and lowered.stores or {}) do
    group.writes[store.operand.storage] = true
  end
  for _, use in ipairs(lowered and {} or leader.targets) do
    add(group.writes, use)
  end
  if not lowered and leader.storage then
    add(group.writes, { storage = leader.storage, type = leader.storage.type,
      layout = leader.storage.layout })
  end
  return group
end

---@param a table<any, true>
---@param b table<any, true>
---@return lunatile.Memory?
local function common(a, b)
  for storage in pairs(a) do
    if b[storage] then
      return storage
    end
  end
end

---Whether a group can move past those from `first` to `last`.
---@param groups lunatile.Group[]
---@param group lunatile.Group
---@param first integer
---@param last integer
---@return boolean
local function can_pass(groups, group, first, last)
  for i = first, last do
    local other = groups[i]
    if common(group.writes, other.reads) or common(group.writes, other.writes)
      or common(group.reads, other.writes) then
      return false
    end
  end
  return true
end

---@param a lunatile.Group
---@param b lunatile.Group
---@return integer count Of the storages that they use.
local function count_of(a, b)
  local count = 0
  for _ in pairs(tables.merged(a.reads, a.writes, b.reads, b.writes)) do
    count = count + 1
  end
  return count
end

---Says why a group with products would not run, or would be slower than its parts.
---@alias lunatile.Judge fun(group: lunatile.Group, parts: lunatile.Group[]): string?

---@param earlier lunatile.Group
---@param later lunatile.Group
---@param judge lunatile.Judge
---@return lunatile.Group?
---@return string? why
local function join(earlier, later, judge)
  local count = (earlier.lowered or { count = 0 }).count + (later.lowered or { count = 0 }).count
  if earlier.leader.op == "call" or later.leader.op == "call" then
    return nil, "a kernel or a plan runs as it is"
  elseif count > lower.MOST_TERMS then
    return nil, ("a kernel has at most %d operations"):format(lower.MOST_TERMS)
  end
  if not common(later.reads, earlier.writes) and count_of(earlier, later) > lower.MOST_OPERANDS then
    return nil, ("a kernel has at most %d operands"):format(lower.MOST_OPERANDS)
  end
  local members = tables.sorted_by(args.joined(earlier.members, later.members),
    function(member) return member.position end)
  local is_needed, why = needs_of(members), nil
  for _, leader in ipairs { later.leader, earlier.leader } do
    local lowered, failure = lower.run(members, leader, is_needed)
    local group = lowered and group_of(members, leader, lowered)
    if group and group.bytes >= earlier.bytes + later.bytes then
      failure = "together they would move more memory"
    elseif group then
      failure = group.lowered.products[1] and judge(group, { earlier, later }) or nil
    end
    if not failure then
      group.apart = tables.merged(earlier.apart, later.apart)
      return group
    end
    why = why or failure
  end
  return nil, why
end

---Joins the last group to earlier ones that it reads, or that read what it does, while it can.
---@param groups lunatile.Group[]
---@param judge lunatile.Judge
local function settle(groups, judge)
  local place, other = #groups, #groups - 1
  while other >= math.max(#groups - LOOK_BACK, 1) do
    local first, last = math.min(place, other), math.max(place, other)
    local earlier, later = groups[first], groups[last]
    local flowing, group, why = first < last and common(later.reads, earlier.writes), nil, nil
    local can_sink = can_pass(groups, earlier, first + 1, last - 1)
    if flowing or first < last and earlier.lowered and later.lowered
      and common(later.reads, earlier.reads) then
      why = "what runs between them needs one before the other"
      if can_sink or can_pass(groups, later, first + 1, last - 1) then
        group, why = join(earlier, later, judge)
      end
    end
    if group then
      groups[can_sink and last or first] = group
      table.remove(groups, can_sink and first or last)
      place, other = can_sink and last - 1 or first, #groups
    else
      later.apart[earlier.leader], other = flowing and why or nil, other - 1
    end
  end
end

---A group for each statement that is stored, unless one is too much for a kernel. What that one
---would inline is then made to be stored, which changes what others read.
---@param live lunatile.Statement[]
---@return lunatile.Group[]?
local function alone(live)
  local stored = tables.map(live, function(it) return it.is_stored and it end)
  for _, it in ipairs(stored) do
    it.readers = {}
    note_reads(it)
  end
  local groups, unfit = {}, {}
  for i, it in ipairs(stored) do
    local lowered, why
    if it.op ~= "call" and it.op ~= "product" then
      lowered, why = lower.run({ it }, it, needs_of { it })
    end
    local before = #unfit
    each_source(it, function(source)
      unfit[#unfit + 1] = why and not source.is_stored and source or nil
    end)
    if why and #unfit == before then
      error(("%s:%d: no kernel can compute this: %s"):format(it.file, it.line, why), 0)
    end
    groups[i] = not why and group_of({ it }, it, lowered)
  end
  for _, source in ipairs(unfit) do
    source.is_stored, source.storage.is_stored = true, true
  end
  return not unfit[1] and groups or nil
end

---@param statements lunatile.Statement[]
---@param judge lunatile.Judge
---@return lunatile.Group[] groups In an order to run them in.
function M.run(statements, judge)
  local live, groups = survey(statements), {}
  for _, it in ipairs(live) do
    decide(it)
  end
  local singles = alone(live)
  while not singles do
    singles = alone(live)
  end
  for _, group in ipairs(singles) do
    groups[#groups + 1] = group
    settle(groups, judge)
  end
  return groups
end

return M

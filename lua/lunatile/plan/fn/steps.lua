---Describes the plan of a traced function: a step for each group of its statements.
local args = require "lunatile.support.args"
local axes = require "lunatile.plan.fn.axes"
local core = require "lunatile.core"
local descriptions = require "lunatile.kernel.description"
local formulas = require "lunatile.plan.fusion.formula"
local fuse = require "lunatile.plan.fn.fuse"
local fusion = require "lunatile.plan.fusion"
local link = require "lunatile.kernel.link"
local located = require("lunatile.plan.fn.calls").located
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"
local tables = require "lunatile.support.tables"

local M = {}

local check_step = args.fields("fn: a step", { family = "string?", config = "table?" })

---What stays in memory between two fused kernels is not rounded, so it does not matter where a
---function is cut.
---@param storage lunatile.Memory
---@return string
local function held_type(storage)
  local is_rounded = not storage.is_wide or storage.slot or storage.is_exact
  return not is_rounded and core.types[storage.type].kind == "float"
    and core.compute_type(storage.type) or storage.type
end

---A fused kernel's request, and what its slots are given.
---@class lunatile.FusedStep
---@field request table
---@field operands lunatile.FusedOperand[] Each has its `storage`, and an `offset` in bytes.
---@field numbers {name: string, slot: string, type: string}[]

---@param group lunatile.Group
---@param device lunatile.Device
---@return lunatile.FusedStep?
---@return string? why
local function fused_step(group, device)
  if group.step then
    return group.step
  end
  local formula, why = axes.choose(group.lowered --[[@as lunatile.Lowered]])
  if not formula then
    return nil, why
  end
  local numbers = {}
  formula.stores = tables.map(formula.stores, formulas.copier(function(term)
    if term.number then
      numbers[term.number] = numbers[term.number]
        or { op = "number", number = { type = term.number.type, slot = term.number.name } }
      return numbers[term.number]
    end
  end))
  local parts, inputs, outputs = formulas.parts(formula), 0, 0
  for i, number in ipairs(parts.numbers) do
    number.name = "number" .. i
  end
  for _, operand in ipairs(parts.operands) do
    local storage = operand.storage
    operand.type = operand.type == storage.type and held_type(storage) or operand.type
    operand.layout, operand.offset, operand.align = located(operand)
    if parts.written[operand] then
      outputs, operand.name = outputs + 1, outputs > 0 and "out" .. outputs + 1 or "out"
    else
      inputs, operand.name = inputs + 1, "in" .. inputs + 1
    end
  end
  group.step = { request = { fusion.operation, formula = formula, device = device },
    operands = parts.operands, numbers = parts.numbers }
  return group.step
end

---Passes on what pair_slots allows, unless a product is reduced: that kernel stores as it goes.
---@param formula lunatile.Formula
local function pair_operands(formula)
  local parts = formulas.parts(formula)
  for _, operand in ipairs(parts.products[1] and next(formula.reduced) and {} or parts.operands) do
    local twin = not (parts.written[operand] or operand.is_whole) and operand.storage.twin
    for _, other in ipairs(twin and parts.operands or {}) do
      if other.storage == twin and parts.written[other] and other.layout == operand.layout
        and other.offset == operand.offset then
        operand.same_as = other.name
      end
    end
  end
end

---@param group lunatile.Group
---@param device lunatile.Device
---@return lunatile.Candidate
local function best_of(group, device)
  if not group.lowered then
    return group.leader.product.candidate()
  end
  local step, why = fused_step(group, device)
  group.best = group.best or step and selection.shortlist((requests.read(step.request)))[1]
  return group.best or { refusal = why }
end

---@param device lunatile.Device
---@param is_named boolean Whether the script names a family, which is then worth any estimate.
---@return lunatile.Judge
local function judge_on(device, is_named)
  return function(group, parts)
    local best = best_of(group, device)
    if not best.estimate_s then
      local reasons = group.step and tables.map(selection.candidates(
        (requests.read(group.step.request))), function(candidate)
        return candidate.family ~= "fused_tiles" and candidate.refusal
      end)
      return reasons and table.concat(reasons, "; ") or best.refusal
    end
    local apart = is_named and math.huge or (best_of(parts[1], device).estimate_s or math.huge)
      + (best_of(parts[2], device).estimate_s or math.huge)
    return best.estimate_s > apart and ("together they are estimated at %.1f us, and apart at %.1f")
      :format(best.estimate_s * 1e6, apart * 1e6) or nil
  end
end

---Lets each argument that is only read be the very same view as one that is written, where the
---script does not read it afterwards, and nor does a later step. The steps must each allow it too.
---@param graph lunatile.Dataflow
---@param groups lunatile.Group[]
---@param slots lunatile.Slot[]
---@param storages table<string, lunatile.Memory> By slot.
local function pair_slots(graph, groups, slots, storages)
  local last_read, first_write, first_change, taken = {}, {}, {}, {}
  for i, group in ipairs(groups) do
    for storage in pairs(group.reads) do
      last_read[storage] = i
    end
    for storage in pairs(group.writes) do
      first_write[storage] = first_write[storage] or i
    end
  end
  for _, it in ipairs(graph.statements) do
    for _, target in ipairs(it.targets) do
      first_change[target.storage] = first_change[target.storage] or it.position
    end
  end
  local written = tables.map(slots, function(slot) return slot.access == "write" and slot end)
  for _, slot in ipairs(#written <= 32 and slots or {}) do
    local read = slot.access == "read" and storages[slot.name]
    local fitting = tables.map(read and last_read[read] and written or {}, function(other)
      ---@cast read lunatile.Memory
      local storage = storages[other.name]
      return other.type == slot.type and other.layout == slot.layout
        and last_read[read] <= (first_write[storage] or 0)
        and (storage.is_result or read.last_use < first_change[storage]) and other
    end)
    local other = tables.map(fitting, function(own) return not taken[own] and own end)[1]
      or fitting[1]
    if read and other then
      slot.same_as, read.twin, taken[other] = other.name, storages[other.name], true
    end
  end
end

---@param statements lunatile.Statement[]
---@return string text Their lines, as "FILE:3,5".
local function lines_of(statements)
  local by_file, seen = {}, {}
  local function visit(it)
    if not seen[it] then
      seen[it], by_file[it.file] = true, by_file[it.file] or {}
      by_file[it.file][it.line] = true
      for _, use in ipairs(it) do
        local source = use.storage and use.storage.definition
        if source and not source.is_stored then
          visit(source)
        end
      end
    end
  end
  for _, it in ipairs(statements) do
    visit(it)
  end
  return table.concat(tables.map(args.sorted_keys(by_file), function(file)
    local lines = args.sorted_keys(by_file[file])
    table.sort(lines)
    return file .. ":" .. table.concat(lines, ",")
  end), " and ")
end

---@param groups lunatile.Group[]
---@param calls table[]
---@return string[]
local function explain(groups, calls)
  local lines, step_of = {}, {}
  for i, group in ipairs(groups) do
    for _, member in ipairs(group.members) do
      step_of[member] = i
    end
  end
  for i, group in ipairs(groups) do
    local notes, reasons = calls[i][1].notes, {}
    local choice = notes.candidates and notes.candidates[1]
    lines[#lines + 1] = ("step %-3d %s %s%s"):format(i, group.lowered and "fuses" or "runs",
      lines_of(group.members), choice and (", by %s %s"):format(choice.family,
        selection.config_text(choice.config)) or "")
    lines[#lines + 1] = "  " .. (notes.problem and notes.problem.text or notes.text or "a plan")
    for _, operand in ipairs(group.step and group.step.operands or {}) do
      lines[#lines + 1] = ("  %-6s %s %s, in %s"):format(operand.name, operand.type, operand.layout,
        operand.storage.slot or "the workspace")
    end
    for _, line in ipairs(notes.lines or {}) do
      lines[#lines + 1] = "  " .. line
    end
    for statement, why in pairs(group.apart) do
      reasons[step_of[statement]] = why
    end
    for storage in pairs(group.reads) do
      local source = step_of[storage.definition]
      if source and not reasons[source] then
        reasons[source] = "they are too many steps apart"
      end
    end
    local sources = args.sorted_keys(reasons)
    table.sort(sources)
    for _, step in ipairs(sources) do
      lines[#lines + 1] = step < i
        and ("  is not fused with step %d: %s"):format(step, reasons[step]) or nil
    end
  end
  return lines
end

---@param graph lunatile.Dataflow
---@param slots lunatile.Slot[]
---@param storages table<string, lunatile.Memory> Of those slots.
---@param options lunatile.FnOptions|{history: lunatile.History?}
---@return lunatile.Description
function M.describe(graph, slots, storages, options)
  local device = graph.device --[[@as lunatile.Device]]
  local groups, scratch, calls, fused =
    fuse.run(graph.statements, judge_on(device, options.family ~= nil)), {}, {}, {}
  pair_slots(graph, groups, slots, storages)
  local chosen = options.steps or {}
  for i, own in pairs(chosen) do
    args.expect((groups[i] or {}).lowered, i, "fn: a key of steps", "the number of a fused step")
    check_step(own)
  end

  ---@param storage lunatile.Memory
  ---@param offset integer In bytes.
  ---@return lunatile.BoundView
  local function bound(storage, offset)
    if not (storage.slot or storage.name) then
      storage.name = "temporary " .. #scratch + 1
      scratch[#scratch + 1] =
        { name = storage.name, type = held_type(storage), layout = storage.layout }
    end
    return { storage.slot or storage.name, offset = offset }
  end

  for i, group in ipairs(groups) do
    local it, names = group.leader, {}
    local part
    if group.lowered then
      local step = assert(fused_step(group, device))
      local own = chosen[i]
      pair_operands(step.request.formula)
      local request = tables.merged(step.request, { family = options.family,
        config = options.config, select = options.select, history = options.history }, own or {})
      local key = ("%s %s %p"):format(formulas.text(request.formula), lines_of(group.members), own)
      for _, operand in ipairs(step.operands) do
        names[operand.name] = bound(operand.storage, operand.offset)
        key = ("%s %s %s %d %s"):format(key, operand.type, operand.layout, operand.align,
          operand.same_as)
      end
      for _, number in ipairs(step.numbers) do
        names[number.name], key = number.slot, key .. number.type
      end
      key = key .. table.concat(tables.map(request.formula.sizes, tostring), " ")
      graph.known[key] = graph.known[key] or link.deferring(single.describe, request)
      part, fused[#fused + 1] = graph.known[key], step.request
    else
      part = it.product and it.product.describe() or it.description
      names = tables.merged(it.scalars)
      local result = it.storage and { storage = it.storage, type = it.storage.type, offset = 0,
        layout = it.storage.layout, name = "out" }
      for _, use in ipairs(args.joined(it, it.targets, { result })) do
        names[use.name] = bound(use.storage, (select(2, located(use))))
      end
    end
    for _, slot in ipairs(part.slots) do -- Or it would be given the function's of the same name.
      names[slot.name] = names[slot.name] or false
    end
    calls[i] = { part, names, it.extents }
  end
  local description = descriptions.sequence(device, slots, scratch, calls)
  description.notes = { fused = fused, parts = tables.map(calls, function(call) return call[1] end),
    has_indices = tables.map(graph.statements,
      function(it) return it.op == "gather" or it.op == "write" and it[2] end)[1] ~= nil,
    explain = function() return explain(groups, calls) end }
  return description
end

return M

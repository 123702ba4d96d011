---Puts copies of some of a Lua kernel's tensors before it. See gpu/pipelines/pitches.lua.
local args = require "lunatile.support.args"
local descriptions = require "lunatile.kernel.description"
local link = require "lunatile.kernel.link"
local specs = require "lunatile.tensor.spec"
local tables = require "lunatile.support.tables"

local M = {}

---What the caller gives for each slot that is copied, by its name.
---@alias lunatile.Originals table<string, {layout: lunatile.Layout, align: integer}>

---lt.plan, which init.lua hands in.
---@type fun(request: table): lunatile.Plan
M.plan = nil

---@param launch lunatile.Description Its slots have the layouts of the copies.
---@param originals lunatile.Originals
---@return lunatile.Description
function M.before(launch, originals)
  if not next(originals) then
    return launch
  end
  local slots, scratch, calls, names, lines = {}, {}, {}, {}, {}
  local taken = tables.by_name(launch.slots)
  for i, slot in ipairs(launch.slots) do
    local original, name = originals[slot.name], "repacked" .. i
    slots[i] = tables.merged(slot, original or {})
    if original then
      while taken[name] do
        name = name .. "_"
      end
      local copy = link.deferring(M.plan, { "copy",
        specs.new(slot.type, original.layout, { align = original.align }),
        out = specs.new(slot.type, slot.layout), device = launch.device })
      scratch[#scratch + 1] = { name = name, type = slot.type, layout = slot.layout }
      calls[#calls + 1], names[slot.name] = { copy, { src = slot.name, out = name } }, name
      lines[#lines + 1] = ("%s is first copied to the workspace as %s, to align its rows")
        :format(slot.name, slot.layout)
    end
  end
  calls[#calls + 1] = { launch, names }
  local description = descriptions.sequence(launch.device, slots, scratch, calls)
  function description.notes.explain() return args.joined(lines, launch.notes.explain()) end
  return description
end

return M

-- Plans of i32 or f32 on the CPU, with the slots that a spec declares and layouts that it walks.
local lt = require "lunatile"
local core = require "lunatile.core"

local M = {}

local cpu = lt.device "cpu"

local fill = lt.kernel(function(out, value)
  lt.copy(out:slice(lt.block_coordinates(out:shape())), value)
end, { types = { value = "i32" } })

local copy = lt.kernel(function(src, out)
  local i = lt.block_coordinates(out:shape())
  lt.copy(out:slice(i), src:slice(i))
end)

local function spec(slot, layout)
  return lt.spec(slot.type, layout, { align = 4 })
end

local function with_slots(slots, plan, names)
  return core.sequence(cpu, slots, {}, { { plan, names } })
end

---The slots are out and value.
function M.fill(slots, layout)
  return with_slots(slots, fill:plan(spec(slots[1], layout), 0, { device = cpu }))
end

---The slots are src and the one that is written.
function M.copy(slots, to, from)
  return with_slots(slots, copy:plan(spec(slots[1], from), spec(slots[2], to), { device = cpu }),
    { out = slots[2].name })
end

return M

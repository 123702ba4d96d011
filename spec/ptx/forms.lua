---The rows of the table of instructions, and the spellings that each stands for.
local core = require "lunatile.core"

local M = {}

---@class spec.Row
---@field form string
---@field opcode string
---@field groups {optional: boolean, [integer]: string}[]

---@return spec.Row[]
function M.rows()
  local rows = {}
  for position, form in ipairs(core.instruction_forms()) do
    local opcode, rest = form:match "^(%S+)(.*)$"
    local groups = {}
    for text, mark in rest:gmatch "([^ ?]+)(%??)" do
      local group = { optional = mark == "?" }
      for modifier in text:gmatch "[^|]+" do
        group[#group + 1] = modifier
      end
      groups[#groups + 1] = group
    end
    rows[position] = { form = form, opcode = opcode, groups = groups }
  end
  return rows
end

---@param row spec.Row
---@return string[]
function M.spellings(row)
  local spellings = { row.opcode }
  for _, group in ipairs(row.groups) do
    local longer = {}
    for _, start in ipairs(spellings) do
      longer[#longer + 1] = group.optional and start or nil
      for _, modifier in ipairs(group) do
        longer[#longer + 1] = start .. "." .. modifier
      end
    end
    spellings = longer
  end
  return spellings
end

---Whether each group of a row takes one of a spelling's modifiers, and none is left over.
---@param row spec.Row
---@param spelling string
---@return boolean
function M.matches(row, spelling)
  if (spelling .. "."):sub(1, #row.opcode + 1) ~= row.opcode .. "." then
    return false
  end
  local left = spelling:sub(#row.opcode + 1) .. "."
  for _, group in ipairs(row.groups) do
    local taken = 0
    for _, modifier in ipairs(group) do
      if taken == 0 then
        left, taken = left:gsub("%." .. modifier:gsub("%*$", "[^.]+") .. "%.", ".", 1)
      end
    end
    if taken == 0 and not group.optional then
      return false
    end
  end
  return left == "."
end

return M

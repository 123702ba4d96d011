---Reads the tables in spec/algebra/data.
local lt = require "lunatile"

local M = {}

---The lines of a table, each split at its tabs.
---@param name string
---@return string[][]
function M.lines(name)
  local lines = {}
  for line in io.lines("spec/algebra/data/" .. name .. ".tsv") do
    local fields = {}
    for field in line:gmatch "[^\t]+" do
      fields[#fields + 1] = field
    end
    lines[#lines + 1] = fields
  end
  return lines
end

---The rows of a table of operations: `op`, `arguments` and `result` as text, `remark` and `line`.
---@param name string
---@return table[]
function M.rows(name)
  local rows = {}
  for i, fields in ipairs(M.lines(name)) do
    local arrow = 2
    while fields[arrow] ~= "=>" do
      arrow = arrow + 1
    end
    rows[i] = {
      op = fields[1],
      arguments = { table.unpack(fields, 2, arrow - 1) },
      result = fields[arrow + 1],
      remark = fields[arrow + 2],
      line = table.concat(fields, " "),
    }
  end
  return rows
end

---@param row table
---@return any ...
function M.arguments(row)
  local values = {}
  for i, text in ipairs(row.arguments) do
    values[i] = lt.parse(text)
  end
  return table.unpack(values)
end

---Runs a row's operation in protected mode.
---@param row table
---@return boolean ok
---@return any result_or_message
function M.run(row)
  return pcall(function()
    if row.op == "swizzle" then
      local swizzle, offset = M.arguments(row)
      return swizzle(offset)
    end
    return lt[row.op](M.arguments(row))
  end)
end

return M

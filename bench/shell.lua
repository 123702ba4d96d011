---Running other programs.
local M = {}

---Joins words into a shell command in which each stays one word.
---@param words string[]
---@return string
function M.command(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = "'" .. word:gsub("'", [['\'']]) .. "'"
  end
  return table.concat(quoted, " ")
end

---Runs a program and returns its standard output; raises if it fails.
---@param words string[]
---@return string
function M.output(words)
  local pipe = assert(io.popen(M.command(words)))
  local output = pipe:read "a"
  if not pipe:close() then
    error(table.concat(words, " ") .. " failed", 0)
  end
  return output
end

return M

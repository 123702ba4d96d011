---Keeps a command from writing over a file that it needs.
local args = require "lunatile.support.args"
local lt = require "lunatile"
local process = require "lunatile.process"

local M = {}

---Equal for all the names of one file, even one that does not exist yet.
---@param path string
---@return string? identity Nil for a pipe or a device, which holds nothing to lose.
local function identity(path)
  local file = process.file(path)
  if file then
    return not file.is_stream and file.identity or nil
  end
  local folder, name = path:match "^(.-)([^/]*)$"
  local parent = process.file(folder .. ".")
  return parent and parent.identity .. "/" .. name or path
end

---Refuses an `--output` or `--plot` that is the input, a store in use, or the other one.
---@param values {output: string?, plot: string?, records: string?}
---@param input string? The word that names the problems.
function M.check(values, input)
  local taken = {}
  local function claim(path, what)
    local key = path and identity(path)
    if key then
      taken[key] = ("%s %s"):format(what, path)
    end
  end
  claim(input and process.file(input) and input, "the problems in")
  claim(lt.records():path(), "the store")
  claim(values.records, "the store")
  for _, option in ipairs { "output", "plot" } do
    local path = values[option]
    local other = path and taken[identity(path)]
    if other then
      args.fail("--%s would overwrite %s", option, other)
    end
    claim(path, "the rows in")
  end
end

return M

---The manual's pages, and how their examples are run.
local assert = require "luassert"
local support = require "spec.support"

local M = {}

---@class spec.Block
---@field language string
---@field line integer The page's line at which the code starts.
---@field code string

---@class spec.Page
---@field path string
---@field prose string The text outside its code blocks.
---@field blocks spec.Block[]

---@param path string
---@return spec.Page
function M.read(path)
  local prose, blocks, open, number = {}, {}, nil, 0
  for line in io.lines(path, "L") do
    number = number + 1
    local language = line:match "^%s*```(%S*)"
    if language and open then
      open = nil
    elseif language then
      open = { language = language, line = number + 1, code = "" }
      table.insert(blocks, open)
    elseif open then
      open.code = open.code .. line
    else
      table.insert(prose, line)
    end
  end
  assert(not open, path .. " leaves a code block open")
  return { path = path, prose = table.concat(prose), blocks = blocks }
end

---README.md and every page of docs/.
---@return spec.Page[]
function M.all()
  local listing, ok = support.shell "ls README.md docs/*.md"
  assert(ok, listing)
  local pages = {}
  for path in listing:gmatch "[^\n]+" do
    table.insert(pages, M.read(path))
  end
  return pages
end

---A page's code in one language. Other lines are blank, so that errors give the page's line.
---@param page spec.Page
---@param language string
---@return string
function M.code(page, language)
  local code = ""
  for _, block in ipairs(page.blocks) do
    if block.language == language then
      local _, lines = code:gsub("\n", "")
      code = code .. ("\n"):rep(block.line - 1 - lines) .. block.code
    end
  end
  return code
end

---Runs Lua in a process of its own. A `print(...)` that `--> text` follows must print that text.
---@param code string
---@param setup string? Shell commands to run first.
function M.check_lua(code, setup)
  local prelude = "local marked = print; local function print(...) for _, value in pairs{...} do "
    .. "tostring(value) end end "
  local marked = code:gsub("print(%b())( +%-%-> )", "marked%1%2")
  local script = support.write_file(os.tmpname(), prelude .. marked)
  local output, ok = support.shell(
    ("%s\n%s %s"):format(setup or "", support.quote(support.command), support.quote(script)))
  os.remove(script)
  assert(ok, output)
  local expected = {}
  for text in code:gmatch "%-%-> ([^\n]*)" do
    table.insert(expected, text .. "\n")
  end
  assert.equal(table.concat(expected), (output:gsub("\t", "  ")))
end

return M

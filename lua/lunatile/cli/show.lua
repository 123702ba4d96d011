---`lunatile show`: draws a layout.
local lt = require "lunatile"

local M = { summary = "draw a layout" }

M.usage = [[
usage: lunatile show LAYOUT [OPTION]...
Draws a layout, such as '(4,8):(8,1)' or 'Sw<3,0,3> o (8,8):(8,1)', or an atom by its name.
  --svg FILE     write an SVG picture there instead; - is standard output
  --tiler TILER  colour the tiles of a tiler, such as '<4,4>'
  --tile SHAPE   draw a (thread,value) layout over a tile, such as '(16,8)'
  --banks TYPE   show the shared-memory bank of each element of that type
  --rows N       the most rows to draw
  --columns N    the most columns to draw
]]

---@param text string
---@return number|string
local function number(text) return tonumber(text) or text end

local readers = {
  svg = tostring, tiler = lt.parse, tile = lt.parse, banks = tostring,
  rows = number, columns = number,
}

---@param problem string
---@return integer status
local function refuse(problem)
  io.stderr:write("lunatile: show: ", problem, "\n", M.usage)
  return 2
end

---@param arguments string[]
---@return integer status
function M.run(arguments)
  local options, pieces = {}, {}
  while #arguments > 0 do
    local word = table.remove(arguments, 1)
    local name, equals, value = word:match "^%-%-([^=]*)(=?)(.*)$"
    if not name then
      pieces[#pieces + 1] = word
    elseif not readers[name] then
      return refuse(word .. " is not an option")
    elseif equals == "" and #arguments == 0 then
      return refuse(word .. " needs a value after it")
    else
      options[name] = readers[name](equals == "" and table.remove(arguments, 1) or value)
    end
  end
  if #pieces == 0 then
    return refuse "name a layout"
  end

  local text = table.concat(pieces, " ")
  local subject = text:find "^%a[%w_]+$" and lt.atom(text) or text
  local file = options.svg
  options.svg = nil
  if file == "-" then
    io.stdout:write(lt.svg(subject, options))
  elseif file then
    options.file = file
    lt.svg(subject, options)
  else
    io.stdout:write(lt.show(subject, options), "\n")
  end
  return 0
end

return M

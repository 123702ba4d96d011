---Pictures as text for a terminal.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local picture = require "lunatile.algebra.picture"

local M = {}

local DEFAULT_WIDTH = 132
local check_options = args.options("show", { "tiler", "tile", "banks", "rows", "columns", "color" })

---@param panel lunatile.Panel
---@return integer
local function columns_that_fit(panel)
  local width = math.tointeger(tonumber(core.getenv "COLUMNS" or "")) or DEFAULT_WIDTH
  return (width - panel.edge - 2) // (math.max(panel.body, #"...") + 1)
end

---@param text string
---@param color integer? A place in the palette; without one the text is dimmed.
---@return string
local function painted(text, color)
  if not color then
    return "\27[2m" .. text .. "\27[0m"
  end
  local red, green, blue = table.unpack(picture.palette[color])
  return ("\27[38;5;16;48;5;%dm%s\27[0m"):format(16 + 36 * red + 6 * green + blue, text)
end

---@param panel lunatile.Panel
---@param in_color boolean
---@return string
local function render(panel, in_color)
  local edge, body = panel.edge, panel.body
  local lines = { panel.title }
  for i, line in ipairs(panel.cells) do
    local pieces = {}
    for j, cell in ipairs(line) do
      local text = (" "):rep((j == 1 and edge or body + 1) - #cell.label) .. cell.label
      pieces[j] = in_color and painted(text, cell.color) or text
    end
    pieces[1] = pieces[1] .. (i == 1 and "  " or " |")
    lines[#lines + 1] = table.concat(pieces)
    if i == 1 then
      lines[#lines + 1] = (" "):rep(edge) .. " +" .. ("-"):rep((#line - 1) * (body + 1))
    end
  end
  return table.concat(lines, "\n")
end

---A picture as text for a terminal.
---@param subject lunatile.Drawable
---@param options lunatile.PictureOptions?
---@return string
function M.show(subject, options)
  local given = check_options(options)
  local in_color = given.color
  if in_color == nil then
    in_color = core.prints_to_terminal() and not core.getenv "NO_COLOR"
      and core.getenv "TERM" ~= "dumb"
  end
  args.expect(type(in_color) == "boolean", in_color, "show: color", "true or false")
  local texts = {}
  for i, panel in ipairs(picture.panels(subject, given, "show", columns_that_fit)) do
    texts[i] = render(panel, in_color)
  end
  return table.concat(texts, "\n\n")
end

return M

---Pictures as SVG.
local args = require "lunatile.support.args"
local files = require "lunatile.support.files"
local picture = require "lunatile.algebra.picture"

local M = {}

local check_options = args.options("svg", { "tiler", "tile", "banks", "rows", "columns", "file" })

-- In pixels. A monospace character is at most CHARACTER wide at this font size.
local FONT, CHARACTER, LINE, PADDING, MARGIN = 13, 8, 22, 10, 12

---@param color integer
---@return string
local function fill_of(color)
  local levels = { [0] = "00", "5f", "87", "af", "d7", "ff" }
  local red, green, blue = table.unpack(picture.palette[color])
  return "#" .. levels[red] .. levels[green] .. levels[blue]
end

---@param text string
---@return string
function M.escaped(text)
  return (text:gsub("[<>&]", { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" }))
end

---@param width integer
---@param height integer
---@param font string
---@param font_size integer
---@param elements string[] Drawn on white, with their text centred.
---@return string
function M.document(width, height, font, font_size, elements)
  return ([[
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d"
     font-family="%s" font-size="%d" text-anchor="middle">
<rect width="100%%" height="100%%" fill="#fff"/>
%s
</svg>
]]):format(width, height, width, height, font, font_size, table.concat(elements, "\n"))
end

---Adds a panel's elements, starting `top` pixels down.
---@param elements string[]
---@param panel lunatile.Panel
---@param top integer
---@return integer right
---@return integer bottom
local function add_panel(elements, panel, top)
  local edge_width, width = panel.edge * CHARACTER + PADDING, panel.body * CHARACTER + PADDING
  local baseline = (LINE + FONT) // 2 - 2
  elements[#elements + 1] = ('<text x="%d" y="%d" text-anchor="start">%s</text>'):format(MARGIN,
    top + baseline, M.escaped(panel.title))
  for i, line in ipairs(panel.cells) do
    local y = top + i * LINE
    for j, cell in ipairs(line) do
      local x = j == 1 and MARGIN or MARGIN + edge_width + (j - 2) * width
      if cell.color then
        elements[#elements + 1] =
          ('<rect x="%d" y="%d" width="%d" height="%d" fill="%s" stroke="#fff"/>'):format(x, y,
            width, LINE, fill_of(cell.color))
      end
      elements[#elements + 1] = ('<text x="%d" y="%d"%s>%s</text>'):format(
        x + (j == 1 and edge_width or width) // 2, y + baseline,
        cell.color and "" or ' fill="#666"', M.escaped(cell.label))
    end
  end
  return MARGIN + math.max(edge_width + (#panel.cells[1] - 1) * width, #panel.title * CHARACTER),
    top + (#panel.cells + 1) * LINE
end

---A picture as SVG text. With `file`, also writes it there.
---@param subject lunatile.Drawable
---@param options lunatile.PictureOptions|string|nil A string is the file.
---@return string
function M.svg(subject, options)
  local given = check_options(type(options) == "string" and { file = options } or options)
  local path = given.file ~= nil and files.path(given.file, "svg: file")
  local elements, width, height = {}, 0, 0
  for _, panel in ipairs(picture.panels(subject, given, "svg")) do
    local right, bottom = add_panel(elements, panel, height + MARGIN)
    width, height = math.max(width, right), bottom
  end
  local text = M.document(width + MARGIN, height + MARGIN, "monospace", FONT, elements)
  if path then
    files.replace("svg", path, function(write) write(text) end)
  end
  return text
end

return M

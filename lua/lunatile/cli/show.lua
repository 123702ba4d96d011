---`lunatile show`: draws a layout.
local args = require "lunatile.support.args"
local lt = require "lunatile"
local parse = require("lunatile.cli.common.options").parse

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
These draw a tiled MMA of an atom, or a tiled copy with or without one:
  --atoms GRID   the grid of an MMA's atoms, such as '(2,2)'; --tile is then its (M,N,K)
  --threads GRID, --values GRID
                 a copy's threads, and the values of each
  --type TYPE    the element type, for a copy atom or UniversalFMA
]]

local OPTIONS = {
  svg = "text", tiler = "text", tile = "text", banks = "text", rows = "text", columns = "text",
  atoms = "text", threads = "text", values = "text", type = "text",
}
local READERS = { tiler = lt.parse, tile = lt.parse, rows = tonumber, columns = tonumber }

---An atom's name starts with a word, and has none of a layout's colons or swizzles.
---@param text string
---@return boolean
local function names_atom(text)
  return text:find "^%s*%a[%w_]" ~= nil and not text:find "^%s*Sw<"
    and not text:gsub("::", ""):find ":"
end

---What to draw. The options that describe a tiled copy or MMA are taken out for it.
---@param text string?
---@param options table
---@return lunatile.Drawable
local function subject_of(text, options)
  local atom = text and names_atom(text) and lt.atom(text) or nil
  local is_mma, tiling = atom and atom.kind == "mma", {}
  for _, key in ipairs { "atoms", "threads", "values", "type", is_mma and "tile" or nil } do
    tiling[key], options[key] = options[key], nil
  end
  if not next(tiling) then
    return atom or text --[[@as string]]
  end
  if not (is_mma or tiling.threads or atom and atom.tmem_bits) then
    args.fail "a tiled copy needs --threads"
  end
  tiling.atom = atom or text
  return (is_mma and lt.tiled_mma or lt.tiled_copy)(tiling)
end

---@param arguments string[]
---@return integer status
function M.run(arguments)
  local parsed, options, pieces = pcall(parse, arguments, OPTIONS)
  if not parsed or #pieces == 0 and not options.threads then
    io.stderr:write("lunatile: show: ", parsed and "name a layout" or options, "\n", M.usage)
    return 2
  end
  for name, read in pairs(READERS) do
    options[name] = options[name] and read(options[name]) or options[name]
  end

  local subject = subject_of(pieces[1] and table.concat(pieces, " "), options)
  local file = options.svg
  options.svg = nil
  if file and file ~= "-" then
    options.file = file
    lt.svg(subject, options)
  else
    io.stdout:write(file and lt.svg(subject, options) or lt.show(subject, options) .. "\n")
  end
  return 0
end

return M

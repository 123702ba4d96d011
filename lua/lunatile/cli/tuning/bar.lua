---A progress bar on standard error, if that is a terminal.
local process = require "lunatile.process"
local valid_text = require("lunatile.cli.common.rows").valid_text

local M = {}

local CELLS = 24
local shown = false

---Erases the bar, so that other output can take its line.
function M.clear()
  if shown then
    io.stderr:write "\r\27[K"
    shown = false
  end
end

---@param fraction number From 0 to 1.
---@param text string
function M.draw(fraction, text)
  local width = process.terminal_width(io.stderr)
  if width then
    local filled = math.floor(fraction * CELLS)
    local line = ("[%s%s] %3.0f%% %s"):format(("#"):rep(filled), ("."):rep(CELLS - filled),
      100 * fraction, (valid_text(text):gsub("%c", " ")))
    local past_end = utf8.offset(line, width) or #line + 1
    io.stderr:write("\r", line:sub(1, past_end - 1), "\27[K")
    shown = true
  end
end

return M

---Runs the command on a pseudo-terminal, which util-linux's `script` provides.
local support = require "spec.support"

local PATIENCE_S = 30

local Terminal = {}
Terminal.__index = Terminal

---@param keys string
function Terminal:type(keys)
  assert(self.keyboard:write(keys):flush())
end

---Waits for text to appear, and returns all that has appeared since the last wait.
---@param text string
---@return string
function Terminal:await(text)
  local seen = ""
  while seen:sub(-#text) ~= text do
    local byte = self.screen:read(1)
    assert(byte, ("%q never appeared after: %s"):format(text, seen))
    seen = byte == "\r" and seen or seen .. byte
  end
  return seen
end

---Enters one line at the prompt, and returns what is printed before the next one.
---@param keys string
---@return string
function Terminal:enter(keys)
  self:type(keys .. "\r")
  return self:await "\n> ":match "^.-\n(.-)\n?> $"
end

---Waits for the command to end.
---@return integer status
function Terminal:finish()
  self.screen:read "a"
  self.keyboard:close()
  return select(3, self.screen:close())
end

function Terminal:__close()
  if io.type(self.screen) == "file" then
    self.keyboard:close() -- `script` passes this on as Ctrl-D.
    self.screen:read "a"
    self.screen:close()
  end
end

---@param words string The rest of a shell command line.
---@param environment string? Assignments for the shell.
return function(words, environment)
  local folder = support.temp_dir()
  local keys = support.quote(folder .. "/keys")
  assert(os.execute("mkfifo " .. keys))
  local command = ("stty cols 80 rows 24; exec %s %s"):format(support.quote(support.command), words)
  local screen = assert(io.popen(table.concat({
    "exec env -u COLUMNS -u LUNATILE_HISTORY -u EDITRC SHELL=/bin/sh TERM=xterm",
    "LC_ALL=C NO_COLOR=1 HOME=" .. support.quote(folder), environment or "",
    "timeout -s KILL", PATIENCE_S, "script -qefc", support.quote(command), "/dev/null <" .. keys,
  }, " ")))
  local keyboard = assert(io.open(folder .. "/keys", "w"))
  return setmetatable({ screen = screen, keyboard = keyboard }, Terminal)
end

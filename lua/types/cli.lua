---@meta lunatile.process
---What the `lunatile` command gives its subcommands. No other host has this module.

---@class lunatile.process
---@field path string The running command, as an absolute path.
local process = {}

---@param file file*
---@return boolean
function process.is_terminal(file) end

---The width of the terminal that a file is, or nil.
---@param file file*
---@return integer?
function process.columns(file) end

---Whether Ctrl-C has been pressed, even if its error was caught.
---@return boolean
function process.interrupted() end

---As `xpcall`, with Ctrl-C raising "interrupted!" in `action`. Calls do not nest.
---@param action function
---@param handler function
---@param insist boolean? Raises it again and again if `action` catches it and goes on.
---@return boolean ok
---@return any ...
function process.call(action, handler, insist) end

return process

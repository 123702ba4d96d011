---@meta lunatile.process
---What the `lunatile` command gives its subcommands. No other host has this module.

---@class lunatile.process
---@field path string The running command, as an absolute path.
---@field cubins string? The folder of the cubin cache, if the environment gives it a place.
local process = {}

---The width of the terminal that a file is, or 80 if that is unknown. Nothing for any other file.
---@param file file*
---@return integer?
function process.terminal_width(file) end

---Whether Ctrl-C has been pressed, even if its error was caught.
---@return boolean
function process.interrupted() end

---Ends the process with SIGALRM after that many seconds, unless it is called again. 0 cancels.
---@param seconds integer
function process.alarm(seconds) end

---As `xpcall`, with Ctrl-C raising "interrupted!" in `action`. Calls do not nest.
---@param action function
---@param handler function
---@param insist boolean? Raises it again and again if `action` catches it and goes on.
---@return boolean ok
---@return any ...
function process.call(action, handler, insist) end

---The files directly in a folder. It is private if it is this user's and no other can write it.
---@param path string
---@return {files: integer, bytes: integer, private: boolean, writable: boolean}?
---@return string? why
function process.folder(path) end

---What a path leads to. All names of one file give one identity. A stream is a pipe or a device.
---@param path string
---@return {identity: string, is_stream: boolean}?
---@return string? why
function process.file(path) end

return process

---@meta lunatile.editor
---The line editor of the `lunatile` command. No other host has this module.

---@class lunatile.Editor
local Editor = {}

---@param prompt string
---@param complete fun(before_cursor: string): string?, string? Text to insert, or a list to show.
---@return string? line With its line break. Nil at the end of input, or after Ctrl-C.
---@return boolean cancelled Whether it was Ctrl-C.
function Editor:read(prompt, complete) end

---@param entry string
---@param path string? The history file. One that cannot be written is no error.
function Editor:remember(entry, path) end

local editor = {}

---@param path string? The history file.
---@return lunatile.Editor
function editor.open(path) end

return editor

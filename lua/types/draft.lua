---@meta
---A file that replaces its target in one step; see lua/lunatile/support/files.lua.

---@class lunatile.core
local core = {}

---Closing one that is not published discards it, as does any failure.
---@class lunatile.Draft
local Draft = {}

---@param data string|lunatile.Tensor A tensor must be on the CPU, and gives its span.
---@return true?
---@return string? why
function Draft:write(data) end

---Puts the draft in its target's place.
---@return true?
---@return string? why
function Draft:publish() end

---Follows links, and keeps the target's permissions. A pipe or a device is written directly.
---@param path string
---@return lunatile.Draft?
---@return string? why With the path.
function core.draft(path) end

---@meta
---The record store's bindings. docs/tuning.md describes the columns.

---What a record is about.
---@class lunatile.RecordKey
---@field device string
---@field structure string What nearby sizes have in common.
---@field problem string
---@field m integer
---@field n integer
---@field k integer
---@field batch integer

---@class lunatile.Record: lunatile.RecordKey
---@field scope string The family and config values that the tuning was held to, or "".
---@field family string
---@field version string
---@field config string
---@field outcome "best"|"partial"|"wrong"|"fault"
---@field note string
---@field seconds number 0 for a failure.

---@class lunatile.core
local core = {}

---Lists records in key order. A missing store is empty. Without `like`, it checks the whole file.
---@param path string
---@param like lunatile.RecordKey? Only its device and structure, and sizes within a factor of two.
---@return lunatile.Record[]?
---@return string? why
function core.read_store(path, like) end

---Removes and adds records, all or nothing. Of two with one key a failure stays, or the faster.
---Makes the file and its folder if need be. Once this returns, no crash loses the change.
---@param path string
---@param removed lunatile.Record[]
---@param added lunatile.Record[]
---@return integer? count How many went in.
---@return string? why
function core.write_store(path, removed, added) end

---The path of this host's store; nil if there is no cache folder.
---@return string?
function core.default_store() end

---@param path string
---@return boolean
function core.store_exists(path) end

---Sixteen hexadecimal digits that follow the text.
---@param text string
---@return string
function core.digest(text) end

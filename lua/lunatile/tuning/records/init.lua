---`lt.records`: a store of tuning records, to list, export, import, merge or select from.
local args = require "lunatile.support.args"
local core = require "lunatile.core"
local exchange = require "lunatile.tuning.records.exchange"
local selection = require "lunatile.plan.selection"
local tables = require "lunatile.support.tables"

local M = {}

---@class lunatile.Store
---@field package file string|false
local Store = {}
core.classes.Store = Store
local metatable = {
  __name = "lunatile.Store",
  __index = Store,
  __tostring = function(store) return "records in " .. (store.file or "no store") end,
}

---The path of the store that a script names.
---@param path any A path; false for none; nil for the one that selection reads.
---@param what string
---@return string|false
function M.resolve(path, what)
  if path == nil then
    return selection.store_path() or false
  end
  args.expect(path == false or type(path) == "string" and path:find "^[^\0]+$", path, what,
    "a path, or false for no store")
  if path and core.settings.files == false then
    args.fail("%s: this context gives scripts no files", what)
  end
  return path
end

---@param path string|false
---@param like lunatile.RecordKey? Only those near it.
---@return lunatile.Record[]
function M.read(path, like)
  if not path then
    return {}
  end
  local records, why = core.read_store(path, like)
  return records or args.fail("%s", why) --[[@as table]]
end

---Removes and adds records, all or nothing.
---@param path string|false
---@param removed lunatile.Record[]
---@param added lunatile.Record[]
---@return integer count How many went in.
function M.write(path, removed, added)
  if not path then
    args.fail "there is no store to write records to: name one, or set LUNATILE_CACHE"
  end
  selection.next_generation()
  local count, why = core.write_store(path --[[@as string]], removed, added)
  return count or args.fail("%s", why) --[[@as integer]]
end

---The store's file, which need not exist yet; nil for no store.
---@return string?
function Store:path()
  return self.file or nil
end

---Every record, as a table with the store's columns.
---@return table[]
function Store:list()
  return tables.map(M.read(self.file), exchange.expand)
end

---Every record, as text that `import` reads.
---@return string
function Store:export()
  return exchange.write(M.read(self.file))
end

---Adds the records of an export: all of them, or none if any is malformed.
---@param text string
---@param name string? What messages call the text.
---@return integer added How many were new, or faster than the same record here.
---@return integer read
function Store:import(text, name)
  args.expect(type(text) == "string", text, "records:import: the argument", "an export's text")
  args.expect(name == nil or type(name) == "string", name, "records:import: the name", "a string")
  local records = exchange.read(text, name or "the export")
  return M.write(self.file, {}, records), #records
end

---Adds the records of another store, which stays as it is.
---@param path string
---@return integer added How many were new, or faster than the same record here.
---@return integer read
function Store:merge(path)
  args.expect(type(path) == "string", path, "records:merge: the argument", "a store's path")
  if not core.store_exists(M.resolve(path, "records:merge: the argument") --[[@as string]]) then
    args.fail("records:merge: there is no store at %s", path)
  end
  return self:import(exchange.write(M.read(path)), "the export of " .. path)
end

---Makes this the store that selection reads and `lt.tune` writes, in this Lua state.
---@return lunatile.Store self
function Store:use()
  core.settings.store = self.file
  selection.next_generation()
  return self
end

---A store of tuning records. Nothing is opened or made until a method needs it.
---@param path (string|false)? False for none. By default the one in use, at first this host's.
---@return lunatile.Store
function M.records(path)
  return setmetatable({ file = M.resolve(path, "records: the argument") }, metatable)
end

core.guard(Store, "Store")

return M

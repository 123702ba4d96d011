---`lunatile records`: lists, exports, imports and merges tuning records.
local args = require "lunatile.support.args"
local files = require "lunatile.support.files"
local lt = require "lunatile"
local options = require "lunatile.cli.common.options"
local outputs = require "lunatile.cli.common.outputs"
local process = require "lunatile.process"
local rows = require "lunatile.cli.common.rows"

local M = {}

M.summary = "list, export, import or merge tuning records"

M.usage = [[
usage: lunatile records [ACTION] [--records FILE]
  list               show the records (the default)
  path               print where the store is
  export             write the records as text, to standard output or to --output FILE
  import EXPORT...   add the records of exports; - is standard input
  merge STORE...     add the records of other stores, which stay as they are
Each export or store goes in whole or not at all. Of two times for one config the faster stays.
options:
  --records FILE     the store to act on (default: this host's)
for list:
]] .. rows.USAGE

local MOST_EXPORT_BYTES = 256 << 20

local COLUMNS = {
  { key = "device", width = 40 }, { key = "m", width = 6, format = "%d" },
  { key = "n", width = 6, format = "%d" }, { key = "k", width = 6, format = "%d" },
  { key = "batch", format = "%d" }, { key = "outcome" },
  { key = "time_us", width = 10, format = "%.2f" }, { key = "family", width = 21 },
  { key = "config" }, { key = "structure", detail = true }, { key = "problem", detail = true },
  { key = "scope", detail = true }, { key = "version", detail = true }, { key = "note" },
}

---@type table<string, fun(store: lunatile.Store, values: table)>
local SHOW = {
  list = function(store, values)
    local records = store:list()
    local sink <close> = rows.open(COLUMNS, values)
    for _, record in ipairs(records) do
      record.time_us = record.seconds > 0 and record.seconds * 1e6 or nil
      sink:add(record)
    end
  end,
  path = function(store)
    print(store:path() or args.fail "there is no cache folder: set LUNATILE_CACHE")
  end,
  export = function(store, values)
    if values.output then
      files.replace("export", values.output, function(write) write(store:export()) end)
    else
      assert(io.stdout:write(store:export()))
      assert(io.stdout:flush())
    end
  end,
}

---@type table<string, fun(store: lunatile.Store, path: string): integer, integer>
local ADD = {
  import = function(store, path)
    local text, why = files.read(path == "-" and "/dev/stdin" or path, MOST_EXPORT_BYTES)
    if #(text or args.fail("cannot read %s", why)) > MOST_EXPORT_BYTES then
      args.fail("%s passes the limit of %d bytes for an export", path, MOST_EXPORT_BYTES)
    end
    return store:import(text --[[@as string]], path)
  end,
  merge = function(store, path) return store:merge(path) end,
}

---@param arguments string[]
function M.run(arguments)
  local values, words = options.parse(arguments, rows.OPTIONS, { records = "text" })
  local action, store = table.remove(words, 1) or "list", lt.records(values.records)
  if not (SHOW[action] or ADD[action]) then
    args.fail("%q is not an action (known: list, path, export, import, merge)", action)
  elseif action ~= "list" and (values.format or values.output and action ~= "export") then
    args.fail("--format is for list, and --output for list and export, not for %s", action)
  elseif SHOW[action] and #words > 0 then
    args.fail("%s takes no file, but got %s; --records names a store", action, words[1])
  elseif ADD[action] and #words == 0 then
    args.fail("%s needs at least one file", action)
  elseif SHOW[action] and action ~= "path" and values.records
    and not process.file(values.records) then
    args.fail("there is no store at %s", values.records)
  elseif SHOW[action] then
    outputs.check(values)
    SHOW[action](store, values)
  end
  for _, path in ipairs(words) do
    local added, read = ADD[action](store, path)
    print(("%s: %d of %d records added"):format(path, added, read))
  end
end

return M

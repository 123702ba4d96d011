---Reads files, and writes one so that any failure, even `kill -9`, leaves the old version or the
---whole new one.
local args = require "lunatile.support.args"
local core = require "lunatile.core"

local M = {}

---@alias lunatile.FileContent fun(write: fun(data: string|lunatile.Tensor))

---@param path any
---@param what string
---@return string
function M.path(path, what)
  args.expect(type(path) == "string" and not path:find "\0", path, what, "a path without NUL bytes")
  return path
end

---Opens a file for reading. A context with no access to files has no `io`.
---@param path string
---@return file*?
---@return string? why With the path.
function M.open(path)
  if core.settings.files == false then
    return nil, path .. ": this context has no access to files"
  end
  return io.open(path, "rb")
end

---One byte more than `most`, if the file has that many, so that the caller can refuse it.
---@param path string
---@param most integer
---@return string? text
---@return string? why With the path.
function M.read(path, most)
  local file <close>, why = M.open(path)
  if not file then
    return nil, why
  end
  local text, failure = file:read(most + 1)
  return not failure and (text or "") or nil, failure and ("%s: %s"):format(path, failure)
end

---What takes the file's place once it is published.
---@param path string
---@param refusal string? How an error starts.
---@return lunatile.Draft
function M.draft(path, refusal)
  local draft, why = core.draft(path)
  return draft or args.fail("%s %s", refusal or "cannot write", why) --[[@as lunatile.Draft]]
end

---@param what string The caller, for errors.
---@param path string
---@param content lunatile.FileContent
---@param opened lunatile.Draft? The path's, if the caller has made it already.
function M.replace(what, path, content, opened)
  local draft <close> = opened or M.draft(path, what .. ": cannot open")
  local function check(ok, why)
    return ok or args.fail("%s: cannot write %s: %s", what, path, why)
  end
  content(function(data) check(draft:write(data)) end)
  check(draft:publish())
end

return M

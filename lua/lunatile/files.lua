---Writes a file so that a failure, such as a full disk, leaves one whole version of it.
local args = require "lunatile.args"
local core = require "lunatile.core"

local M = {}

---@alias lunatile.FileContent fun(write: fun(data: string))

---Writes and closes an open file.
---@param file file*
---@param content lunatile.FileContent
---@param failed fun(why: string?) Raises an error.
local function fill(file, content, failed)
  local function check(ok, why)
    return ok or failed(why)
  end
  content(function(data) check(file:write(data)) end)
  check(file:close())
end

---A file that has data is overwritten only once a whole draft lies beside it. Renaming the draft
---would save a pass, but would replace a link and lose the file's owner and permissions.
---@param what string The caller, for errors.
---@param path string
---@param content lunatile.FileContent It may be called twice.
function M.replace(what, path, content)
  local file <close>, failure = io.open(path, "ab")
  if not file then
    args.fail("%s: cannot open %s", what, failure)
  end
  ---@cast file -nil
  local outcome = ""
  local function failed(why) args.fail("%s: cannot write %s: %s%s", what, path, why, outcome) end
  if (file:seek "end" or 0) == 0 then -- A new file, a pipe or a device has nothing to lose.
    fill(file, content, failed)
    return
  end

  ---@param name string
  local function write_to(name)
    local target <close>, why = io.open(name, "wb")
    fill(target or failed(why) --[[@as file*]], content, failed)
  end
  local draft = ("%slunatile-%x.draft"):format(path:match "^.*/" or "", core.now() * 1e9 // 1)
  local only_version = false
  local _ <close> = setmetatable({}, {
    __close = function() return only_version or os.remove(draft) end,
  })
  outcome = "; it is unchanged"
  write_to(draft)
  outcome, only_version = "; the new contents are in " .. draft, true
  write_to(path)
  only_version = false
end

return M

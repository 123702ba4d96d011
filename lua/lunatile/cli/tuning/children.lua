---Tunes in child processes. A fault ends CUDA for its process, so the next child is told all that
---is known of the problem in hand, and takes it from there.
local args = require "lunatile.support.args"
local data = require "lunatile.tuning.records.data"
local process = require "lunatile.process"

local M = {}

---Starts each of a child's messages. Whatever else it prints is the script's.
M.MARK = "\30lunatile "

local SIGINT, SIGALRM = 2, 14

---A lunatile.Progress, or the stage "started", "failed", "interrupted" or "refused".
---@class lunatile.Message: lunatile.Progress
---@field stage string
---@field reason string?
---@field device string?
---@field fatal boolean? Whether the failure has ended CUDA for the child.

---What a child starts from.
---@class lunatile.Handover
---@field values table The command's options.
---@field words string[] Its other arguments.
---@field next integer The first case that is not finished.
---@field known table<string, lunatile.Row> Its candidates that have been tried.

---@param row lunatile.Row
---@return string key In a handover's `known`.
function M.key(row)
  return data.encode { row.family, row.config }
end

---@param word string
---@return string
local function quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

---Runs one child to its end. If this process is interrupted or killed, the child's next message
---fails, and it saves its work.
---@param handover lunatile.Handover
---@param receive fun(message: lunatile.Message)
---@return string? how "exit" or "signal".
---@return integer? code
local function run_child(handover, receive)
  local path = os.tmpname()
  local _ <close> = setmetatable({}, { __close = function() os.remove(path) end })
  local file = assert(io.open(path, "wb"))
  assert(file:write(data.encode(handover)))
  assert(file:close())

  local command = ("trap '' PIPE; exec %s tune_child %s"):format(quote(process.path), quote(path))
  local pipe <close> = assert(io.popen(command))
  for line in function() return pipe:read "L" end do
    local from, to = line:find(M.MARK, 1, true)
    io.stderr:write(line:sub(1, (from or 0) - 1))
    local message = from and data.decode(line:sub(to + 1))
    if message then
      receive(message)
    end
  end
  local _, how, code = pipe:close()
  return how, code
end

---Gives `report` each message, without those that a new child repeats, until all cases are done.
---@param values table
---@param words string[]
---@param cases integer
---@param report fun(message: lunatile.Message)
function M.supervise(values, words, cases, report)
  local handover = { values = values, words = words, next = 1, known = {} }
  local started, trying, faulted

  local function receive(message)
    local stage, row = message.stage, message.row
    if stage == "interrupted" or stage == "refused" then
      args.fail("%s", message.reason)
    elseif stage == "failed" and faulted and message.fatal then
      return
    end
    started, trying = true, stage == "trying" and row or nil
    if stage == "tried" then
      local earlier = handover.known[M.key(row)]
      if earlier and earlier.status == row.status then
        return
      end
      handover.known[M.key(row)], faulted = row, row.status == "fault"
    elseif stage == "finished" or stage == "failed" then
      handover.next, handover.known, faulted = handover.next + 1, {}, false
    end
    report(message)
  end

  while handover.next <= cases do
    local first = handover.next
    started, trying, faulted = false, nil, false
    local how, code = run_child(handover, receive)
    local ending = how == "signal" and code == SIGALRM
      and ("it was still running after %d s"):format(values.timeout)
      or ("its process ended with %s %s"):format(how == "exit" and "status" or "signal", code)
    if process.interrupted() or how == "signal" and code == SIGINT then
      args.fail "interrupted!"
    elseif not started then
      args.fail("tuning did not start: %s", ending)
    elseif trying then
      trying.status, trying.reason = "fault", ending
      receive { stage = "tried", position = handover.next, row = trying }
    elseif not faulted and handover.next == first then -- No candidate is to blame.
      receive { stage = "failed", position = first, reason = ending }
    end
  end
end

return M

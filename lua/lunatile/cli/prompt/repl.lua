---The prompt: reads a statement, an expression or a layout, runs it, and prints what it gives.
local args = require "lunatile.support.args"
local completion = require "lunatile.cli.prompt.completion"
local display = require "lunatile.cli.prompt.display"
local editors = require "lunatile.editor"
local lt = require "lunatile"
local process = require "lunatile.process"
local scope = require "lunatile.cli.prompt.scope"

local M = {}

---Whether text that is not Lua was meant as a layout.
---@param text string
---@return boolean
local function resembles_layout(text)
  return (text:find "^%s*[(_%d][-(),_%d%s]*:%s*[-(_%d]" or text:find "^%s*S[%aW]*<%d") ~= nil
end

---@param text string
---@return function? action Nil, with no message, if the text needs another line.
---@return string? message
local function understand(text)
  local word, topic = text:match "^%s*(%a+)%s*([%w_.:]*)%s*$"
  if (word == "exit" or word == "quit") and topic == "" then
    return function()
      local value = scope.compile("return " .. word) --[[@as function]]()
      return value == nil and "Ctrl-D leaves, as does os.exit()" or value
    end
  elseif word == "help" and text:find "^%s*help%s+%a" then
    text = ("help %q"):format(topic)
  end
  local expression, expression_fault = scope.compile("return " .. text:gsub("^=", ""))
  if expression then
    return expression
  end
  local statement, fault = scope.compile(text)
  if statement then
    return scope.keeping_locals(text) or statement
  end
  local parsed, value = pcall(lt.parse, text)
  if parsed then
    return function() return args.is_layout(value) and lt.show(value) or value end
  elseif resembles_layout(text) then
    return nil, value
  end
  for _, message in ipairs { fault, expression_fault } do
    if message:find "<eof>$" then
      return nil
    end
  end
  local layout = text:match "%([-%d,]+%):%([-%d,]+%)"
  return nil, layout and not text:find "[\"']"
    and ('%s\nwithin Lua, a layout goes in quotes: layout "%s"'):format(fault, layout) or fault
end

---The error as text, with the calls that led to it if any are the user's.
---@param fault any
---@return string
local function describe_error(fault)
  local calls = {}
  for call in debug.traceback():gmatch "\n\t[^\n]*" do
    if call:find("lunatile.process.call", 1, true) then
      break
    end
    calls[#calls + 1] = not call:find "^\n\t[[(]" and call:gsub("upvalue 'action'", "main chunk")
      or nil
  end
  local traceback = #calls > 1 and "\nstack traceback:" .. table.concat(calls) or ""
  return display.value(fault) .. traceback
end

---@param message string
local function report(message)
  io.stdout:flush()
  io.stderr:write(message, "\n")
end

---@param ... any
local function print_results(...)
  if select("#", ...) > 0 then
    print(display.results(...))
  end
end

---@param action function
local function run(action)
  local ok, message = process.call(function() print_results(action()) end, describe_error, true)
  if not ok then
    report(process.interrupted() and "\ninterrupted!" or tostring(message))
  end
  io.stdout:flush()
end

---@return string?
local function history_path()
  local home = os.getenv "HOME"
  local path = os.getenv "LUNATILE_HISTORY" or home and home .. "/.lunatile_history"
  return path ~= "" and path or nil
end

---@return fun(prompt: string): string?, boolean? read
---@return fun(entry: string) remember
local function open_input()
  if not (process.terminal_width(io.stdin) and process.terminal_width(io.stdout)) then
    return function(prompt)
      io.stdout:write(prompt):flush()
      return io.stdin:read "L"
    end, function() end
  end
  local path = history_path()
  local editor = editors.open(path)
  local function complete(text)
    return completion.complete(text, scope.tables, process.terminal_width(io.stdout) or 80)
  end
  return function(prompt) return editor:read(prompt, complete) end,
    function(entry) editor:remember(entry, path) end
end

---Runs until the input ends.
---@return integer status
function M.run()
  local read, remember = open_input()
  if process.terminal_width(io.stdin) then
    print 'Try (4,8):(8,1), help() or help(composition). Tab completes, and Ctrl-D leaves.'
  end
  local pending
  while true do
    local prompt = rawget(_G, pending and "_PROMPT2" or "_PROMPT") or pending and ">> " or "> "
    local line, cancelled = read(tostring(prompt))
    if line then
      line = line:gsub("\r?\n$", ""):gsub("^\u{FEFF}", "")
      local text = pending and pending .. "\n" .. line or line
      local action, message = understand(text)
      pending = not action and not message and text or nil
      if not pending and text:find "%S" then
        remember(text)
        if action then
          run(action)
        elseif message then
          report(message)
        end
      end
    elseif cancelled then
      print "^C"
      pending = nil
    else
      io.stdout:write "\n"
      if not pending then
        return 0
      end
      report(select(2, scope.compile(pending)) --[[@as string]])
      pending = nil
    end
  end
end

return M

---Finds and runs subcommands.
local args = require "lunatile.support.args"
local lazy = require "lunatile.support.lazy"
local process = require "lunatile.process"

local M = {}

---@class lunatile.Subcommand
---@field summary string? Its line in `lunatile --help`, which leaves out one that has none.
---@field usage string What `lunatile NAME --help` prints.
---@field run fun(arguments: string[], find: function): integer? Gives the exit status; nil is 0.

local COMMANDS = {
  bench = lazy "lunatile.cli.bench",
  doctor = lazy "lunatile.cli.doctor",
  help = lazy "lunatile.cli.help",
  problems = lazy "lunatile.cli.problems",
  records = lazy "lunatile.cli.records",
  show = lazy "lunatile.cli.show",
  tune = lazy "lunatile.cli.tune",
  tune_child = lazy "lunatile.cli.tune_child",
}

local USAGE = [[
usage: lunatile [OPTION]... [SCRIPT [ARGUMENT]...]
       lunatile COMMAND [ARGUMENT]...

Runs a Lua 5.4 script, in which `require "lunatile"` works. With no script, it opens a prompt,
or runs standard input if that is not a terminal.

Options:
  -e CODE           run CODE
  -l [NAME=]MODULE  require MODULE into a global
  -i                open the prompt after the script
  -E                ignore LUA_INIT, LUA_PATH and LUA_CPATH
  -W                turn warnings on
  --                take the next word as the script
  -                 read the script from standard input
  -v, --version     print the version
  -h, --help        print this text

Commands, each with its own --help:
]]

---@param name string
---@return lunatile.Subcommand?
local function find(name) return COMMANDS[name] and COMMANDS[name]() end

---@return integer status
function M.help()
  io.stdout:write(USAGE)
  for _, name in ipairs(args.sorted_keys(COMMANDS)) do
    local summary = COMMANDS[name]().summary
    io.stdout:write(summary and ("  %-18s%s\n"):format(name, summary) or "")
  end
  return 0
end

---Runs the subcommand `words[0]`.
---@param words string[]
---@return integer? status Nil if there is no such subcommand.
function M.run(words)
  local command = find(words[0])
  if not command then
    return nil
  end
  local arguments = table.move(words, 1, #words, 1, {})
  for _, word in ipairs(arguments) do
    if word == "--" then
      break
    elseif word == "--help" or word == "-h" then
      io.stdout:write((command.usage:gsub("\n*$", "\n", 1)))
      return 0
    end
  end
  local ok, result = process.call(function() return command.run(arguments, find) end, tostring)
  if not ok then
    error(result, 0)
  end
  local written, why = io.stdout:flush()
  if not written then
    error("cannot write to standard output: " .. why, 0)
  end
  return result or 0
end

return M

---Finds and runs subcommands: the modules of this folder that have a `usage` and a `run`.
local args = require "lunatile.support.args"
local process = require "lunatile.process"

local M = {}

---@class lunatile.Subcommand
---@field summary string? Its line in `lunatile --help`, which leaves out one that has none.
---@field usage string What `lunatile NAME --help` prints.
---@field run fun(arguments: string[]): integer? Returns the exit status, by default 0.

local PREFIX = "lunatile.cli."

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
function M.find(name)
  local module = package.preload[PREFIX .. name] and require(PREFIX .. name)
  return type(module) == "table" and module.usage and module.run and module or nil
end

---@return integer status
function M.help()
  io.stdout:write(USAGE)
  for _, module in ipairs(args.sorted_keys(package.preload)) do
    local name = module:match "^lunatile%.cli%.([%w_]+)$"
    local command = name and M.find(name)
    if command and command.summary then
      io.stdout:write(("  %-18s%s\n"):format(name, command.summary))
    end
  end
  return 0
end

---Runs the subcommand `words[0]`.
---@param words string[]
---@return integer? status Nil if there is no such subcommand.
function M.run(words)
  local command = M.find(words[0])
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
  local ok, result = process.call(function() return command.run(arguments) end, tostring)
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

---The arguments of `lunatile tune`, which its child reads as the command does.
local options = require "lunatile.cli.common.options"
local plot = require "lunatile.cli.common.plot"
local rows = require "lunatile.cli.common.rows"
local sources = require "lunatile.cli.common.sources"

local M = {}

M.USAGE = sources.USAGE .. rows.USAGE .. plot.USAGE .. [[
  --family NAME      try only this kernel family
  --budget SECONDS   for each problem (default: 8)
  --timeout SECONDS  a candidate that runs this long has hung (default: 60)
  --records FILE     the store to write (default: this host's)
  --reuse            skip problems that have a finished record
  --sweep            time every config and write a row for each, with no budget and no records
]]

local OPTIONS = {
  family = "text", budget = "number", timeout = "count", records = "text", reuse = "flag",
  sweep = "flag",
}

---@param arguments string[]
---@return table values
---@return string[] words
function M.parse(arguments)
  local values, words =
    options.parse(arguments, sources.OPTIONS, rows.OPTIONS, plot.OPTIONS, OPTIONS)
  for _, name in ipairs(values.sweep and { "budget", "records", "reuse" } or {}) do
    if values[name] then
      options.fail("--%s is not for --sweep, which times everything and records nothing", name)
    end
  end
  if values.budget and values.budget <= 0 then
    options.fail("--budget must be a positive number of seconds, got %s", values.budget)
  end
  values.timeout = values.timeout or 60
  return values, words
end

return M

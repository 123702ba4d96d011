---`lunatile problems`: lists the problems of a Tensile config.
local args = require "lunatile.support.args"
local lt = require "lunatile"
local options = require "lunatile.cli.common.options"
local tables = require "lunatile.support.tables"

local M = {}

M.summary = "list the problems of a Tensile config"

M.usage = [[
usage: lunatile problems FILE.yaml
Prints a header, then a tab-separated row for each problem: its entry and group in the file, name,
types, sizes, resolved strides and zero pads. Standard error names each type that cannot run.
]]

local HEADER =
  "entry\tgroup\tname\ttypes\tsizes\tstridesA\tstridesB\tstridesC\tstridesD\tpadA\tpadB"

---@param list (string|integer)[]
---@return string
local function listed(list) return table.concat(list, ",") end

---@param pads integer[][]
---@return string
local function pads_text(pads)
  return #pads > 0 and table.concat(tables.map(pads, listed), ";") or "-"
end

---@param arguments string[]
function M.run(arguments)
  local _, words = options.parse(arguments)
  if #words ~= 1 then
    args.fail("problems takes one Tensile config, as in: lunatile problems FILE.yaml")
  end
  local lines, refusals, named = { HEADER }, {}, {}
  for _, it in ipairs(lt.problems(words[1])) do
    lines[#lines + 1] = table.concat({
      it.entry, it.group, it.name, listed(it.types), listed(it.sizes), listed(it.stridesA),
      listed(it.stridesB), listed(it.stridesC), listed(it.stridesD), pads_text(it.zeroPadA),
      pads_text(it.zeroPadB),
    }, "\t")
    if it.refusal and not named[it.name] then
      named[it.name] = true
      table.insert(refusals, ("%s:%d: %s cannot run: %s\n"):format(words[1], it.line, it.name,
        it.refusal))
    end
  end
  io.stdout:setvbuf "no" -- So that the rows come before the refusals.
  local written, why = io.stdout:write(table.concat(lines, "\n"), "\n")
  if not written then
    args.fail("cannot write the output: %s", why)
  end
  io.stderr:write(table.concat(refusals))
end

return M

---Rewrites a traced program into one that the back ends take.
local accumulate = require "lunatile.kernel.ir.accumulate"
local fuse = require "lunatile.kernel.ir.fuse"
local gaps = require "lunatile.kernel.ir.presence.gaps"
local hoist = require "lunatile.kernel.ir.hoist"
local masks = require "lunatile.kernel.ir.masks"
local overwritten = require "lunatile.kernel.ir.overwritten"
local ownership = require "lunatile.kernel.ir.ownership"
local presence = require "lunatile.kernel.ir.presence"
local products = require "lunatile.kernel.ir.presence.products"
local programs = require "lunatile.kernel.ir.program"
local prune = require "lunatile.kernel.ir.prune"
local simplify = require "lunatile.kernel.ir.simplify"
local tables = require "lunatile.support.tables"

local M = {}

local COMPUTES, SHOWS = tables.set "map product reduce scan", tables.set "print check"

---`out = x + 1` only renames a variable. It shows as a kernel that computes to no effect, and
---leaves a tensor untouched.
---@param program lunatile.Program
local function check_effect(program)
  local has_effect, touched, last = false, {}, nil ---@type any, table, any
  programs.walk(program.body, function(it)
    local param = it.array and it.array.param
    last, touched[param or it] = COMPUTES[it.op] and it or last, true
    has_effect = has_effect or SHOWS[it.op] or it.op == "store" and param
  end)
  for _, param in ipairs(last and not has_effect and program.params or {}) do
    if param.layout and not touched[param] then
      programs.fail(last, "this is never used, and nor is %s: `out = x` only renames a variable, "
        .. "and lt.copy(out, x) writes it", param.name)
    end
  end
end

---@param program lunatile.Program It is changed in place.
---@return lunatile.Program program
function M.run(program)
  check_effect(program)
  presence.run(program)
  local uses, left = prune.run(program, true)
  if left.bounds then
    products.keep_old_values(program)
  end
  if left.gaps then
    gaps.run(program)
    uses = prune.run(program)
  end
  simplify.run(program, uses)
  overwritten.run(program)
  uses = prune.run(program)
  if accumulate.run(program, uses) then
    uses = prune.run(program)
  end
  fuse.run(program, uses)
  masks.run(program.body, uses)
  hoist.run(program)
  ownership.run(program)
  return program
end

return M

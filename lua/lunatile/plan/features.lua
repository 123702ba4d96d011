---What a contraction may ask for beyond alpha * sum(a * b) + beta * c. A family that ignored one of
---these would be silently wrong, so it is offered the problem only if its `handles` names them.
local fused = require "lunatile.families.fused"

local M = {}

---@alias lunatile.Feature "padding"|"conjugate"|"fused"|"unary"|"batch_invariant"

---@type {name: lunatile.Feature, words: string, needed: fun(problem: lunatile.Problem): any}[]
local FEATURES = {
  { name = "padding", words = "zero padding", needed = function(p) return p.padding end },
  { name = "conjugate", words = "conjugation", needed = function(p) return p.conjugate end },
  { name = "fused", words = "scales, a bias or an activation", needed = fused.active },
  { name = "unary", words = "a single operand", needed = function(p) return p.unary end },
}

---Why the family may not be offered the problem, if it may not.
---@param family lunatile.Family
---@param problem lunatile.Problem
---@return string?
function M.refusal(family, problem)
  for _, feature in ipairs(FEATURES) do
    if feature.needed(problem) and not (family.handles or {})[feature.name] then
      return ("it does not handle %s (its `handles` lacks %s)"):format(feature.words, feature.name)
    end
  end
  return nil
end

return M

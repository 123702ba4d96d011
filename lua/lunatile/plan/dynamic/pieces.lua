---Gives each cell of a dynamic plan a piece: the candidate that a static plan would take at the
---cell's bounds, built over its ranges.
local args = require "lunatile.support.args"
local over_extents = require "lunatile.algebra.dynamic_layout"
local padding = require "lunatile.plan.dynamic.padding"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"

local M = {}

---Aligned extents get a piece of their own only if the others' is this much slower.
local WORTH_ALIGNING = 1.03

---@class lunatile.Piece
---@field ranges table<string, lunatile.Extent>
---@field request lunatile.Request
---@field problem lunatile.Problem
---@field slots lunatile.Slot[]
---@field families table<string, lunatile.Family>
---@field candidates lunatile.Candidates Its own, best first.
---@field choice string? The family and config of the first.
---@field description lunatile.Description?

---@param request lunatile.Request
---@param cell lunatile.Cell
---@param family string? The only one allowed.
---@return lunatile.Piece
local function rank(request, cell, family)
  local narrowed = requests.resize(request, function(layout)
    return over_extents.substitute(layout, function(range) return cell.ranges[range.name] end)
  end)
  local problem, slots = padding.read(narrowed)
  local candidates, families
  if request.batch_invariant then
    candidates, families = selection.shortlist(problem, family, request.config)
  else
    candidates, families = selection.choose(problem, family, request.config, request.select)
  end
  return {
    ranges = cell.ranges, request = narrowed, problem = problem, slots = slots,
    candidates = candidates, families = families,
  }
end

---Whether the plan of a larger piece is what another would build. A family with no options decides
---in its `build`, and a padded one does the work of its bounds.
---@param larger lunatile.Piece
---@param piece lunatile.Piece
---@return boolean
local function serves(larger, piece)
  local own = piece.candidates[1]
  if larger.choice ~= piece.choice or not next(own.config) or piece.families[own.family].padded then
    return false
  end
  for name, range in pairs(piece.ranges) do
    if larger.ranges[name].high < range.high or larger.ranges[name].step ~= range.step then
      return false
    end
  end
  return true
end

---Builds a piece and puts it first. A family may take fewer optional slots than the plan has, and
---then its cell is left to a larger piece.
---@param pieces lunatile.Piece[]
---@param piece lunatile.Piece
local function add(pieces, piece)
  local family = piece.families[piece.candidates[1].family]
  piece.choice = family.name .. " " .. selection.config_text(piece.candidates[1].config)
  for _, larger in ipairs(pieces) do
    if serves(larger, piece) then
      family = args.copy(family, 1)
      family.build = function() return larger.description --[[@as lunatile.Plan]] end
    end
  end
  piece.description =
    single.build(piece.problem, piece.slots, family, piece.candidates, piece.request)
  if not pieces[1] or #piece.description.slots >= #pieces[#pieces].description.slots then
    table.insert(pieces, 1, piece)
  end
end

---@param request lunatile.Request
---@param cells lunatile.Cell[]
---@return lunatile.Piece[] pieces In the order in which a launch tries them.
function M.of(request, cells)
  local pieces, family = {}, request.family
  for i = #cells, 1, -1 do
    local piece = rank(request, cells[i], family)
    local choice = piece.candidates[1]
    if i == #cells then
      selection.require_candidate(piece.problem, piece.candidates)
    end
    if choice.estimate_s then
      add(pieces, piece)
      local chosen = piece.families[choice.family]
      if request.batch_invariant then -- Families sum in different orders, so one runs every piece.
        family = chosen.name
        if not (chosen.handles or {}).batch_invariant then
          break
        end
      end
      local aligned = cells[i].aligned and not chosen.padded
        and rank(request, cells[i].aligned, family)
      local seconds = aligned and aligned.candidates[1].estimate_s
      if aligned and seconds and seconds * WORTH_ALIGNING < choice.estimate_s then
        add(pieces, aligned)
      end
    end
  end
  return pieces
end

return M

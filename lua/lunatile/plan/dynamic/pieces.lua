---Gives each cell of a dynamic plan a piece: the candidate that a static plan would take at the
---cell's bounds, built over its ranges.
local args = require "lunatile.support.args"
local over_extents = require "lunatile.algebra.dynamic_layout"
local padding = require "lunatile.plan.dynamic.padding"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"
local tables = require "lunatile.support.tables"

---Aligned extents get a piece of their own only if the others' is this much slower.
local WORTH_ALIGNING = 1.03

---@class lunatile.Piece
---@field ranges lunatile.Ranges
---@field request lunatile.Request
---@field problem lunatile.Problem
---@field slots lunatile.Slot[]
---@field family lunatile.Family That of the first candidate.
---@field candidates lunatile.Candidates Its own, best first.
---@field choice string The family and config of the first.
---@field description lunatile.Description?

---@param request lunatile.Request
---@param ranges lunatile.Ranges
---@param family string? The only one allowed.
---@return lunatile.Piece
local function rank(request, ranges, family)
  local narrowed = requests.resize(request, function(layout)
    return over_extents.substitute(layout, function(range) return ranges[range.name] end)
  end)
  local problem, slots = padding.read(narrowed)
  local choose = request.batch_invariant and selection.shortlist or selection.choose
  local candidates, families = choose(problem, family, request.config, request.select)
  local first = candidates[1]
  return {
    ranges = ranges, request = narrowed, problem = problem, slots = slots, candidates = candidates,
    family = families[first.family],
    choice = first.family .. " " .. selection.config_text(first.config),
  }
end

---Whether the plan of a larger piece is what another would build. A family with no options decides
---in its `build`, and a padded one does the work of its bounds.
---@param larger lunatile.Piece
---@param piece lunatile.Piece
---@return boolean
local function serves(larger, piece)
  local same = larger.choice == piece.choice and next(piece.candidates[1].config) ~= nil
    and not piece.family.padded
  for name, range in pairs(piece.ranges) do
    local wider = larger.ranges[name]
    same = same and wider.high >= range.high and wider.step == range.step
  end
  return same
end

---Builds a piece and puts it first. Its cell is left to a larger piece if its family lacks one of
---the plan's optional slots, or if an extent drops out of its layouts, as m does from max(m, 128):
---a launch could then not tell that it is outside the cell.
---@param pieces lunatile.Piece[]
---@param piece lunatile.Piece
local function add(pieces, piece)
  if pieces[1] and #requests.extents(piece.request) < #args.sorted_keys(piece.ranges) then
    return
  end
  local family = piece.family
  for _, larger in ipairs(pieces) do
    if serves(larger, piece) then
      family = tables.merged(family, { build = function() return larger.description end })
    end
  end
  piece.description =
    single.build(piece.problem, piece.slots, family, piece.candidates, piece.request)
  local own = tables.by_name(piece.description.slots)
  for _, slot in ipairs((pieces[#pieces] or piece).description.slots) do
    if not own[slot.name] then
      return
    end
  end
  table.insert(pieces, 1, piece)
end

---@param request lunatile.Request
---@param cells lunatile.Cell[]
---@return lunatile.Piece[] pieces In the order in which a launch tries them.
return function(request, cells)
  local pieces, family = {}, request.family
  for i = #cells, 1, -1 do
    local piece = rank(request, cells[i].ranges, family)
    local choice = piece.candidates[1]
    if i == #cells then
      selection.require_candidate(piece.problem, piece.candidates)
    end
    if choice.estimate_s then
      add(pieces, piece)
      if request.batch_invariant then -- Families sum in different orders, so one runs every piece.
        family = choice.family
        if not (piece.family.handles or {}).batch_invariant then
          break
        end
      end
      local aligned = cells[i].aligned and not piece.family.padded
        and rank(request, cells[i].aligned, family)
      local seconds = aligned and aligned.candidates[1].estimate_s
      if aligned and seconds and seconds * WORTH_ALIGNING < choice.estimate_s then
        add(pieces, aligned)
      end
    end
  end
  return pieces
end

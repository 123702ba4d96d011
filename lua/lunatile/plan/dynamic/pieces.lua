---Gives each cell of a dynamic plan a piece: the plan of one candidate, over the cell's ranges.
local args = require "lunatile.support.args"
local cells_of = require "lunatile.plan.dynamic.cells"
local descriptions = require "lunatile.kernel.description"
local over_extents = require "lunatile.algebra.dynamic_layout"
local padding = require "lunatile.plan.dynamic.padding"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local single = require "lunatile.plan.single"

local M = {}

M.MOST_KERNELS = 10

---A piece compiles a kernel of its own only if those of the others are this much slower.
local WORTH_COMPILING = 1.03

---@class lunatile.Piece
---@field ranges table<string, lunatile.Extent>
---@field request lunatile.Request
---@field problem lunatile.Problem
---@field slots lunatile.Slot[]
---@field families table<string, lunatile.Family>
---@field candidates lunatile.Candidates Its own, best first.
---@field shared lunatile.Candidate? The fastest here of the choices that other pieces made.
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
    candidates, families = selection.candidates(problem, family, request.config)
  else
    candidates, families = selection.choose(problem, family, request.config, request.select)
  end
  return {
    ranges = cell.ranges, request = narrowed, problem = problem, slots = slots,
    candidates = candidates, families = families,
  }
end

---@param piece lunatile.Piece
---@param candidates lunatile.Candidates
---@return lunatile.Description
local function build(piece, candidates)
  return single.build(piece.problem, piece.slots, piece.families[candidates[1].family], candidates,
    piece.request)
end

---A cell that no candidate can run is served by the next larger one. An aligned part is kept only
---where it gains.
---@param request lunatile.Request
---@param cells lunatile.Cell[]
---@param family string?
---@return lunatile.Piece[] pieces In the order in which a launch tries them.
local function rank_all(request, cells, family)
  local pieces, unserved = {}, {}
  for i, cell in ipairs(cells) do
    local left = { cell }
    for _, lower in ipairs(unserved) do
      left[#left + 1] = not cells_of.absorb(cell, lower) and lower or nil
    end
    local piece = rank(request, cell, family)
    local seconds = piece.candidates[1].estimate_s
    if i == #cells then
      selection.require_candidate(piece.problem, piece.candidates)
    end
    local aligned = seconds and cell.aligned and not piece.families[piece.candidates[1].family].padded
      and rank(request, cell.aligned, family)
    if aligned and (aligned.candidates[1].estimate_s or math.huge) * WORTH_COMPILING < seconds then
      pieces[#pieces + 1] = aligned
    end
    pieces[#pieces + 1], unserved = seconds and piece or nil, table.move(left, seconds and 2 or 1, #left, 1, {})
  end
  return pieces
end

---How much slower a piece would be with the choices made so far than with its own. A measured
---choice is not given up for an estimate.
---@param piece lunatile.Piece
---@return number
local function regret(piece)
  local own = piece.candidates[1]
  return piece.shared and not own.measured_s
    and piece.shared.estimate_s / math.max(own.estimate_s, 1e-12) or math.huge
end

---Has each waiting piece estimate a choice.
---@param choice lunatile.Candidate
---@param waiting lunatile.Piece[]
local function offer(choice, waiting)
  for _, piece in ipairs(waiting) do
    local candidate = selection.candidates(piece.problem, choice.family, choice.config)[1]
    if (candidate.estimate_s or math.huge) < (piece.shared and piece.shared.estimate_s or math.huge) then
      piece.shared = candidate
    end
  end
end

---Builds the pieces, starting with the highest and then those that lose most by sharing a choice.
---@param pieces lunatile.Piece[]
local function build_all(pieces)
  local waiting, kernels, count, offered = { table.unpack(pieces) }, {}, 0, {}
  local next_up, highest = #waiting, pieces[#pieces]
  while #waiting > 0 do
    local piece = table.remove(waiting, next_up)
    local description, is_new = build(piece, piece.candidates), false
    for _, kernel in ipairs(descriptions.kernels { description }) do
      is_new = is_new or not kernels[kernel.identity]
    end
    -- A family may take fewer optional slots than the plan has.
    local lacks_slots = piece ~= highest and #description.slots < #highest.description.slots
    if piece.shared and (lacks_slots or is_new and not piece.candidates[1].measured_s
        and (count >= M.MOST_KERNELS or regret(piece) <= WORTH_COMPILING)) then
      piece.shared.chosen_by = "model"
      description = build(piece, { piece.shared })
    end
    piece.description = description
    for _, kernel in ipairs(descriptions.kernels { description }) do
      count, kernels[kernel.identity] = count + (kernels[kernel.identity] and 0 or 1), true
    end
    local choice = description.notes.candidates[1]
    local key = choice.family .. selection.config_text(choice.config)
    if not offered[key] then
      offered[key] = true
      offer(choice, waiting)
    end
    next_up = 1
    for i, other in ipairs(waiting) do
      next_up = regret(other) >= regret(waiting[next_up]) and i or next_up
    end
  end
end

---@param request lunatile.Request
---@param cells lunatile.Cell[]
---@return lunatile.Piece[] pieces The last has the highest bounds.
function M.of(request, cells)
  local family = request.family
  if request.batch_invariant then -- Families sum in different orders, so one runs every piece.
    local piece = rank(request, cells[#cells], family)
    family = piece.candidates[1].estimate_s and piece.candidates[1].family or family
    if family and not (piece.families[family].handles or {}).batch_invariant then
      cells_of.absorb(cells[#cells], cells[1])
      cells = { { ranges = cells[#cells].ranges } }
    end
  end
  local pieces = rank_all(request, args.copy(cells, 2), family)
  build_all(pieces)
  return pieces
end

return M

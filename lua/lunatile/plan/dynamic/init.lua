---Describes the plan of one problem. Over extents, that is a choice among pieces.
local args = require "lunatile.support.args"
local cells_of = require "lunatile.plan.dynamic.cells"
local descriptions = require "lunatile.kernel.description"
local extent = require "lunatile.algebra.extent"
local packing = require "lunatile.support.packing"
local pieces_of = require "lunatile.plan.dynamic.pieces"
local requests = require "lunatile.plan.request"
local single = require "lunatile.plan.single"
local tables = require "lunatile.support.tables"
local vectors = require "lunatile.algebra.vectors"

local M = {}

local MOST_KERNELS = 10 -- Of a plan with padded pieces.

---For each extent that decides whether lines start and end on whole vectors, the step that would
---make them.
---@param problem lunatile.Problem
---@return table<string, integer>
local function aligning_steps(problem)
  local steps = {}
  for _, spec in pairs(problem.operands) do
    local vector = packing.count(spec:type(), vectors.WIDEST_BYTES)
    local extents, strides = spec:layout():inner():leaves()
    for i, stride in ipairs(strides) do
      local size = (stride == 1 or stride == -1) and extents[i] or stride
      local step = vector // vectors.dividing(vector, size)
      for name in pairs(step > 1 and stride ~= 0 and extent.variables(size, {}) or {}) do
        steps[name] = math.max(steps[name] or 1, step)
      end
    end
  end
  return steps
end

---What `plan:info()` and `plan:explain()` report.
---@param problem lunatile.Problem
---@param pieces lunatile.Piece[]
---@return lunatile.Notes
local function notes_of(problem, pieces)
  local list, lines = {}, {}
  for i, piece in ipairs(pieces) do
    local choice, bounds, steps, texts = piece.candidates[1], {}, {}, {}
    for place, name in ipairs(args.sorted_keys(piece.ranges)) do
      local range = piece.ranges[name]
      bounds[name], steps[name] = range.high, range.step
      texts[place] = ("%s = %d%s"):format(name, range.high,
        range.step > 1 and (" in steps of %d"):format(range.step) or "")
    end
    list[i] = {
      up_to = bounds, step = steps, family = choice.family, config = choice.config,
      estimate_s = choice.estimate_s, chosen_by = choice.chosen_by or "model",
      padded = piece.family.padded == true,
    }
    lines[i] = ("up to %s: %s%s%s"):format(table.concat(texts, ", "), piece.choice,
      choice.measured_s and ", by a tuning record" or "",
      list[i].padded and ", padded, as its `handles` lacks extents" or "")
  end
  local candidates = pieces[#pieces].candidates
  return {
    problem = problem.highest, candidates = { candidates[1], reasons = candidates.reasons },
    pieces = list, lines = lines,
  }
end

---@param request lunatile.Request
---@return lunatile.Description
function M.describe(request)
  local extents = requests.extents(request)
  if not extents[1] then
    return single.describe(request)
  end
  local problem, slots = requests.read(request)
  local most, steps = cells_of.MOST_CELLS, aligning_steps(problem)
  local pieces, calls
  repeat -- A padded family may compile its sizes in, and then only fewer pieces mean fewer kernels.
    local cells, padded = cells_of.of(extents, most, steps), nil
    pieces, calls, most = pieces_of(request, cells), {}, #cells * 3 // 4
    for i, piece in ipairs(pieces) do
      calls[i], padded = { piece.description }, padded or piece.family.padded
    end
  until not padded or most == 0
    or #descriptions.kernels { descriptions.choice(problem.device, {}, calls) } <= MOST_KERNELS

  local honoured = tables.by_name(pieces[#pieces].description.slots)
  local description = descriptions.choice(problem.device,
    tables.map(slots, function(slot) return honoured[slot.name] and slot end), calls)
  description.notes = notes_of(problem, pieces)
  return description
end

return M

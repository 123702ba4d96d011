---Dynamic plans: splits the ranges into pieces, and gives each a candidate within a bound on the
---kernels compiled. A piece serves every smaller extent too, so only the highest is required.
local args = require "lunatile.support.args"
local builders = require "lunatile.plan.dynamic.builder"
local core = require "lunatile.core"
local padding = require "lunatile.plan.dynamic.padding"
local requests = require "lunatile.plan.request"
local selection = require "lunatile.plan.selection"
local shapes_of = require "lunatile.plan.dynamic.shapes"

local M = {}

local MOST_KERNELS = 10
local MOST_PIECES = 36

---A piece compiles a kernel of its own only if those of the others are this much slower.
local WORTH_COMPILING = 1.03

---@class lunatile.Piece
---@field [1] lunatile.Plan
---@field [2] lunatile.Plan? For launches without c.
---@field bound integer[] The highest extent of each range.
---@field static lunatile.Plan What the family built.
---@field steps table[]? Around that, if it is padded.
---@field padded (boolean|string)? Why it cannot run in place.

---A box of extents that may get a piece.
---@class lunatile.Cell
---@field bound integer[]
---@field problem lunatile.Problem
---@field best lunatile.Candidate?
---@field shared lunatile.Candidate[] The choices of other cells, as estimated here, fastest first.
---@field piece lunatile.Piece?

---Powers of two, and between them multiples of 128, since a tile more can cost a whole wave more.
---@param range lunatile.Range
---@param per_octave integer
---@return integer[]
local function ladder_of(range, per_octave)
  local ladder = {}
  for power = 2, 61 do
    local octave = 1 << power
    for bound = octave, 2 * octave - 1, math.max(octave // per_octave, 128) do
      ladder[#ladder + 1] = bound >= range.low and bound < range.high and bound or nil
    end
  end
  ladder[#ladder + 1] = range.high
  return ladder
end

---The finest ladder of at most `most` bounds.
---@param range lunatile.Range
---@param most integer
---@return integer[]
local function bounds_of(range, most)
  local ladder
  for _, per_octave in ipairs { 8, 4, 2, 1 } do
    ladder = ladder and #ladder <= most and ladder or ladder_of(range, per_octave)
  end
  local bounds, count = {}, math.min(#ladder, most)
  for i = 1, count do
    bounds[i] = ladder[#ladder * i // count]
  end
  return bounds
end

---@param bound integer[]
---@return number
local function volume(bound)
  local product = 1.0
  for _, extent in ipairs(bound) do
    product = product * extent
  end
  return product
end

---@param a integer[]
---@param b integer[]
---@return boolean
local function is_smaller(a, b)
  local i = 1
  while i < #a and a[i] == b[i] do
    i = i + 1
  end
  return volume(a) < volume(b) or volume(a) == volume(b) and a[i] < b[i]
end

---@param shapes lunatile.Shapes
---@return lunatile.Cell[] cells Smallest first.
local function cells_of(shapes)
  local bounds = { {} }
  for i, range in ipairs(shapes.ranges) do
    local most = math.floor((MOST_PIECES / #bounds) ^ (1 / (#shapes.ranges - i + 1)) + 1e-9)
    local longer = {}
    for _, extent in ipairs(bounds_of(range, most)) do
      for _, bound in ipairs(bounds) do
        longer[#longer + 1] = table.move(bound, 1, i - 1, 1, { [i] = extent })
      end
    end
    bounds = longer
  end
  table.sort(bounds, is_smaller)
  local cells = {}
  for i, bound in ipairs(bounds) do
    local problem = requests.read(padding.request(shapes, bound))
    problem.is_bound = true
    cells[i] = { bound = bound, problem = problem, shared = {} }
  end
  return cells
end

---Runs the candidate in place if it is elastic, and otherwise padded.
---@param builder lunatile.Builder
---@param candidate lunatile.Candidate
---@param bound integer[]
---@param pads boolean? Whether to pad even what could perhaps run in place with one more kernel.
---@return lunatile.Piece?
---@return string? why
local function piece_of(builder, candidate, bound, pads)
  local static
  local plan, obstacle = builder:generalize(bound, function(at, first)
    local sample, why = builder:static(builder.shapes:request_at(at), candidate, not first)
    static = static or sample
    return sample, why
  end)
  if plan then
    return { plan, bound = bound, static = static }
  elseif not static and obstacle == builders.NEW_KERNEL and not pads then
    return nil, obstacle
  end
  local piece, why = padding.piece(builder, candidate, bound)
  if piece then
    piece.padded = obstacle
  end
  return piece, why
end

---The highest cell must have a piece, whatever that compiles.
---@param builder lunatile.Builder
---@param cell lunatile.Cell
---@return lunatile.Family
local function build_highest(builder, cell)
  local request, reasons, seen = builder.shapes.request, {}, {}
  local candidates, families = selection.candidates(cell.problem, request.family, request.config)
  builder.most_kernels = math.huge
  for _, candidate in ipairs(candidates) do
    if not seen[candidate.family] then
      local why = candidate.refusal
      if not why then
        cell.piece, why = piece_of(builder, candidate, cell.bound)
      end
      if cell.piece then
        return families[candidate.family]
      end
      seen[candidate.family] = true
      reasons[#reasons + 1] = ("%s declines: %s"):format(candidate.family, why)
    end
  end
  args.fail("cannot plan %s over its ranges: %s", cell.problem.text, table.concat(reasons, "; "))
  error "unreachable"
end

---How much slower a cell would be with the choices made so far than with its own.
---@param cell lunatile.Cell
---@return number
local function regret(cell)
  local shared = cell.shared[1]
  return shared and shared.estimate_s / math.max(cell.best.estimate_s, 1e-12) or math.huge
end

---Tries the cell's own best candidate and those of the others, compiling only where that pays.
---@param builder lunatile.Builder
---@param cell lunatile.Cell
---@param highest lunatile.Piece
local function build_cell(builder, cell, highest)
  local function try(candidate, may_compile)
    if candidate and not cell.piece then
      builder.most_kernels = may_compile and MOST_KERNELS or 0
      local piece = piece_of(builder, candidate, cell.bound, highest.padded ~= nil)
      local same_slots = piece and tostring(piece[1]) == tostring(highest[1]) -- One may lack c.
      cell.piece = same_slots and piece or nil
    end
  end
  try(cell.best, regret(cell) > WORTH_COMPILING)
  try(cell.shared[1], false)
  try(cell.best, true)
  for i = 2, #cell.shared do
    try(cell.shared[i], false)
  end
end

---Has each cell estimate the choice that a piece made, unless an earlier one made it too.
---@param piece lunatile.Piece
---@param cells lunatile.Cell[]
---@param offered table<string, true>
local function offer(piece, cells, offered)
  local choice = piece.static:info()
  local key = choice.family .. selection.config_text(choice.config)
  for _, cell in ipairs(offered[key] and {} or cells) do
    local candidate = selection.candidates(cell.problem, choice.family, choice.config)[1]
    if candidate.estimate_s then
      local place = 1
      while cell.shared[place] and cell.shared[place].estimate_s <= candidate.estimate_s do
        place = place + 1
      end
      table.insert(cell.shared, place, candidate)
    end
  end
  offered[key] = true
end

---Builds the other cells, starting with those that lose most by sharing a choice.
---@param builder lunatile.Builder
---@param cells lunatile.Cell[]
---@param family string? The only one allowed.
local function build_rest(builder, cells, family)
  local waiting, offered = {}, {}
  for i = #cells - 1, 1, -1 do
    local cell = cells[i]
    cell.best = selection.candidates(cell.problem, family, builder.shapes.request.config)[1]
    waiting[#waiting + 1] = cell.best.estimate_s and cell or nil
  end

  local latest = cells[#cells]
  while #waiting > 0 do
    if latest.piece then
      offer(latest.piece, waiting, offered)
    end
    local worst = 1
    for i, cell in ipairs(waiting) do
      worst = regret(cell) > regret(waiting[worst]) and i or worst
    end
    latest = table.remove(waiting, worst)
    build_cell(builder, latest, cells[#cells].piece)
  end
end

---What `plan:info()`, `plan:explain()` and `plan:source()` report.
---@param plan lunatile.Plan
---@param shapes lunatile.Shapes
---@param pieces lunatile.Piece[]
local function describe(plan, shapes, pieces)
  local notes, seen = core.notes(plan), {}
  notes.problem = requests.read(shapes:request_at(shapes:highest()))
  notes.candidates = { core.notes(pieces[#pieces].static).candidates[1] }
  notes.kernels, notes.lines, notes.pieces = {}, {}, {}
  for i, piece in ipairs(pieces) do
    local info, bounds, texts = piece.static:info(), {}, {}
    for place, range in ipairs(shapes.ranges) do
      bounds[range.name] = piece.bound[place]
      texts[place] = ("%s = %d"):format(range.name, piece.bound[place])
    end
    notes.pieces[i] = {
      up_to = bounds, family = info.family, config = info.config, estimate_s = info.estimate_s,
      padded = piece.padded ~= nil,
    }
    notes.lines[i] = ("up to %s: %s %s%s"):format(table.concat(texts, ", "), info.family,
      selection.config_text(info.config), piece.padded and ", padded: " .. piece.padded or "")
    for _, step in ipairs(piece.steps or { { piece.static } }) do
      for _, kernel in ipairs(core.notes(step[1]).kernels or {}) do
        local text = kernel:source()
        notes.kernels[#notes.kernels + 1] = not seen[text] and kernel or nil
        seen[text] = true
      end
    end
  end
end

---@param request lunatile.Request
---@return lunatile.Plan
function M.plan(request)
  local shapes = shapes_of.read(request)
  local builder, cells = builders.new(shapes), cells_of(shapes)
  local family = build_highest(builder, cells[#cells])
  if not request.batch_invariant then
    build_rest(builder, cells, request.family)
  elseif (family.handles or {}).batch_invariant then
    build_rest(builder, cells, family.name)
  end

  local pieces, plans = {}, {}
  for _, cell in ipairs(cells) do
    pieces[#pieces + 1] = cell.piece
    plans[#plans + 1] = cell.piece and { cell.piece[1], cell.piece[2] }
  end
  local plan = core.pieces(plans)
  describe(plan, shapes, pieces)
  return plan
end

return M

---Draws a kernel from a seed. Each has a theme and a few habits, so that rare features meet.
local core = require "lunatile.core"
local drafts = require "spec.language.random.draw.draft"
local memory = require "spec.language.random.draw.memory"
local products = require "spec.language.random.draw.products"
local tables = require "lunatile.support.tables"
local tensors = require "spec.language.random.draw.tensors"
local values = require "spec.language.random.draw.values"
local views = require "spec.language.random.draw.views"

local list = drafts.list

local M = {}

---Each takes the draft and a value. It gives a new value, true, or nothing if it does not suit.
local STATEMENTS = tables.merged(values, memory, views, products)

local SIMPLE =
  "unary binary binary binary ternary convert reduce reduce normalize normalize loop when "
local USUAL = SIMPLE
  .. [[load load halo view view view view view view cumsum concat recast keep keep write
  write write store store atomic scatter in_place loop product]]

local function statements(d, count)
  for _ = 1, count do
    local made
    repeat
      made = STATEMENTS[d:pick(d.statements)](d, d:find() or d:offer(values.load(d)))
    until made
    if made ~= true then
      d:offer(made)
    end
  end
end

---Stores what the body leaves in its arrays, and each value that it has not used.
local function finish(d, first)
  for i = first, #d.values do
    if d.values[i].is_own or not d:is_used(d.values[i]) then
      memory.store(d, d.values[i])
    end
  end
  table.move({}, 1, #d.values, first, d.values)
end

local function nested(d, ending, fill)
  local first = #d.values + 1
  d.depth = d.depth + 1
  fill()
  finish(d, first)
  d.depth = d.depth - 1
  d:line(ending)
  return true
end

local function with_a_write(d)
  statements(d, d:integer(0, 2))
  return memory.write(d) or statements(d, 1)
end

---@param fill fun(k: spec.Axis)
local function loop(d, size, stages, fill)
  local count = d:pick(d.depth > 1 and "1 2 2 3" or stages and "1 2 2 3 3 4 5" or "1 2 3 3 4")
  local axis = d:tiled(size, count, d:name "k")
  local kind = d:pick "fixed fixed fixed fixed traced later extent causal"
  local block = kind == "causal" and d:pick(d.blocks)
  local range = block and ("lt.minimum(%s + %d, %d)"):format(block.at, d:integer(0, 1), count)
    or kind == "traced" and d:scalar(count) or kind == "extent" and tensors.over_extent(d, axis)
    or kind == "later" and ("%s, %d"):format(d:chance(0.5) and d:scalar(count) or 1, count) or count
  d:line("for %s in lt.steps(%s%s) do", axis.at, range, drafts.options {
    stages and "stages = " .. d:pick(d.is_plain and "2 2 3 4" or "1 2 2 3 3 4"),
    stages and d:chance(d.is_plain and 0.7 or 0.25) and "overlap = true" })
  table.insert(d.axes, axis)
  table.insert(d.steps, axis)
  nested(d, "end", function() fill(axis) end)
  table.remove(d.axes)
  return table.remove(d.steps) and true
end

---It loads along its steps, and mostly carries something from one to the next.
function STATEMENTS.loop(d, x)
  if d.depth > 2 or #x.axes > 3 then
    return nil
  end
  if d:chance(0.3) then
    return loop(d, d:length(d.most // 4), d:chance(0.6), function(k)
      d:offer(tensors.input(d, d:shuffled { k, d:axis(d.most // k.size) }, tensors.type(d)))
      with_a_write(d)
    end)
  end
  local total = d:offer(memory.array(d, x.axes, d:chance(0.5) and x.type or d:pick "f32 i32"))
  return loop(d, d:length(d.most // drafts.size(x.axes)), d:chance(0.4), function(k)
    local axes, mode = { table.unpack(x.axes) }, d:integer(0, #x.axes)
    table.insert(axes, mode + 1, k)
    local part = d:offer(tensors.input(d, axes, total.type))
    part = d:define({ type = total.type, axes = x.axes }, "%s:sum(%d):to(%q)", part, mode,
      total.type)
    local next = values.apply(d, d:pick "add add maximum", total, part)
    d:line("lt.copy(%s, %s)", total, next or part)
    if d:chance(0.6) then
      with_a_write(d)
    end
  end)
end

local function when(d, fill)
  d:line("lt.when(%s:%s(1), function()", d:scalar(3, true),
    d:pick "greater_equal not_equal less_equal equal")
  return nested(d, "end)", fill)
end

local function once(_, fill) fill() end

function STATEMENTS.when(d)
  return d.depth <= 2 and when(d, function() with_a_write(d) end)
end

---@param sizes integer[] Of the tiles along each mode of the grid.
local function declare_grid(d, sizes)
  local counts, is_fixed = {}, true
  for mode, size in ipairs(sizes) do
    local axis = d:tiled(size, d:pick(mode > 1 and "1 1 2" or "1 2 3 3"), d:name "i")
    counts[mode] = d:chance(d.is_for_wgmma and 0.4 or 0.15) and tensors.over_extent(d, axis)
      or axis.count
    d.blocks[mode], d.axes[mode], is_fixed = axis, axis, is_fixed and not axis.extent
  end
  if sizes[1] then
    d:line("local %s = lt.block_coordinates(%s)",
      table.concat(tables.map(d.blocks, function(axis) return axis.at end), ", "),
      (is_fixed and d:chance(0.15) and "lt.row_major" or "") .. list(counts))
  end
end

---Gives the block at least so many threads. An odd kernel has any number, up to twice as many.
local function enlist(d, fewest)
  d.threads = math.max(d.threads, fewest)
  if d.is_odd then
    local unit = d:pick "1 2 4 8 16 16 32 32 32"
    d.threads, d.has_threads = d:integer(d.threads, 2 * d.threads) // unit * unit, true
  end
end

local THEMES = {}

function THEMES.tiles(d)
  d.most = d:pick(d:chance(0.05) and "4096 8192" or "64 256 256 512 1024 1024 2048")
  enlist(d, d.most // 32)
  local sizes = {}
  for mode = 1, d:pick "0 1 1 2 2 3" do
    sizes[mode] = d:length(d.most // 4)
  end
  declare_grid(d, sizes)
  statements(d, d:integer(2, 6))
end

function THEMES.long_rows(d)
  local type, rows = d:pick "f32 f32 bf16 f16 f64 i32 c64 u8", d:pick "1 1 2 3 4"
  local length = d:integer(1024, 2300) * 8 // core.types[type].bits
  d.most, d.is_long, d.is_tidy, d.types = rows * length, true, false, type
  enlist(d, d.most > 2048 and 128 or 32)
  declare_grid(d, { rows, d:chance(0.3) and length or nil })
  d:offer(tensors.input(d, { d.axes[1], d.axes[2] or d:tiled(length, 1, "0") }, type))
  d.statements = d:chance(0.6) and SIMPLE or USUAL
  statements(d, d:integer(1, 3))
end

---A tile that is spread over a cluster, as one must be if the block has few threads.
function THEMES.cluster(d)
  d.arch, d.is_spread, d.is_odd = "sm_90a", true, d:chance(0.5)
  d.statements = SIMPLE .. "keep in_place view view view concat write store atomic"
  d.cluster = d:chance(0.8) and d:integer(2, 8)
  d.has_threads, d.threads, d.declares = true, d:pick "32 32 64", d.cluster and d.declares
  enlist(d, 0)
  local rows = d.cluster and d:pick "1 1 2 3 4 5 8 12" or d.threads // 64 + 1
  local length = d.cluster and d:integer(40, 2000) // rows or d:integer(4100, 4500)
  length = d.is_round and length & ~7 | 8 or length
  d.most = rows * length
  declare_grid(d, { rows })
  d:offer(tensors.input(d, { d.axes[1], d:tiled(length, 1, "0") }, tensors.type(d)))
  statements(d, d:integer(1, 3))
end

---A loop that adds products to a tile of m by n, with other statements before, within and after.
local function accumulate(d, m, n)
  d.most = math.max(m * n, 4096)
  enlist(d, m * n > 2048 and 128 or 64)
  declare_grid(d, { m, d:chance(0.5) and m * n <= 4096 and n or nil })
  local sums = d:offer(memory.array(d, { d.axes[1], d.axes[2] or d:tiled(n, 1, "0") },
    products.SUMS[d.factor_type], "registers"))
  local pass = products.passes(d, sums)
  local function body(k)
    statements(d, d:chance(0.08) and 1 or 0)
    for _ = 1, d:chance(0.1) and 2 or 1 do
      (d:chance(0.1) and when or once)(d, function() pass(k) end)
    end
    statements(d, d:chance(0.15) and 1 or 0)
  end
  local function passes()
    local depths = m * n > 4096 and "16 32" or d.is_round and "16 16 32 32 64" or "7 8 16 24 32 48"
    loop(d, d:pick(depths), d.is_for_wgmma or d:chance(0.8), body)
  end
  local around = d:pick(("once "):rep(9) .. "loop when twice")
  if around == "loop" then
    loop(d, 1, d:chance(0.2), passes)
  else
    (around == "when" and when or once)(d, passes)
  end
  if around == "twice" then
    passes()
  end
  if d:chance(0.4) then
    local narrowed = values.convert(d, sums, d:pick "bf16 f16")
    sums.is_own = not (narrowed and d:offer(narrowed))
  end
  statements(d, d:pick "0 0 0 1 1 2")
end

function THEMES.gemm(d)
  local m = d:pick(d.is_round and "16 32 32 64 64" or "5 16 24 33 48 64 72")
  local n = d:pick(d.is_round and "8 16 16 32 32 64" or "3 8 20 24 40 48")
  d.is_tidy = d:chance(0.6)
  if d.factor_type == "c64" then -- The model is slow at these.
    m, n = m // 4, n // 4 + 1
  elseif d.factor_type:find "f16" and d:chance(0.05) then
    m, n, d.has_threads, d.declares, d.is_odd = 128, 128, false, false, false
  end
  accumulate(d, m, n)
end

---Shapes, types and layouts that TMA and wgmma can take.
function THEMES.wgmma(d)
  d.arch, d.is_for_wgmma, d.is_tidy, d.is_round = "sm_90a", true, true, true
  d.factor_type, d.threads = d:pick "bf16 bf16 bf16 f16 f16 i8 e4m3", d:pick "128 128 256"
  d.is_plain = d:chance(0.6) -- Its operands are loaded as they lie, so that passes can overlap.
  if d:chance(0.03) then
    d.has_threads, d.declares, d.is_odd = false, false, false
    return accumulate(d, 128, 192)
  end
  accumulate(d, d:pick "64 64 64 48 96 128", d:pick "8 16 16 16 24 32 32 64")
end

---@param seed integer
---@return spec.Case
function M.case(seed)
  local d = drafts.new(seed * 0x2545f4914f6cdd1d)
  local theme = d:pick(("tiles "):rep(12) .. ("gemm wgmma long_rows cluster "):rep(2))
  d.arch, d.statements = d:pick "sm_90a sm_90a sm_80", USUAL
  d.types = d:pick(tensors.TYPES) .. " " .. d:pick(tensors.TYPES)
  d.factor_type = d:pick(products.TYPES)
  d.is_round, d.is_tidy, d.overhang = d:chance(0.5), d:chance(0.25), d:pick "0 0.3 0.7"
  d.is_inexact, d.has_specials, d.is_careless = d:chance(0.25), d:chance(0.06), d:chance(0.08)
  d.declares, d.threads = d:chance(0.25), d:pick "32 64 64 96 128 128 256"
  d.has_threads, d.is_odd = d.declares or d:chance(0.15), d:chance(0.2)
  THEMES[theme](d)
  finish(d, 1)
  return { seed = seed, theme = theme, arch = d.arch, lines = d.lines, arguments = d.arguments,
    extents = d.extents, is_careless = d.is_careless, options = drafts.options {
      d.has_threads and "threads = " .. d.threads, d.cluster and "cluster = " .. d.cluster or false,
      d.arch == "sm_80" and 'instructions = "sm_80"' } }
end

return M

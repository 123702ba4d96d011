---Turns a config of the portable kernel into layouts, a kernel and a launch.
local args = require "lunatile.support.args"
local budget_of = require("lunatile.families.portable.budget").of
local fused = require "lunatile.families.fused"
local layouts = require "lunatile.tiling.layouts"
local long_sum = require "lunatile.families.common.long_sum"
local lt = require "lunatile.algebra"
local matrices = require "lunatile.families.common.matrices"
local reach_of = require("lunatile.families.portable.reach").of
local specs = require "lunatile.tensor.spec"
local sizes = require "lunatile.algebra.extent"
local split_k = require "lunatile.families.common.split_k"
local tiled_copy = require("lunatile.tiling.copy").new

---A struct for `dev:kernel`'s atoms. Strings become types, and layouts functions.
---@param members table<string, any>
---@return table
local function struct(members)
  local function lower(_, name)
    local lines = { ("struct %s {"):format(name) }
    for _, key in ipairs(args.sorted_keys(members)) do
      local value = members[key]
      lines[#lines + 1] = type(value) == "string" and ("using %s = lnt::%s;"):format(key, value)
        or args.class(value) and lt.lower(value, key):gsub("__device__", "static __device__")
        or ("static constexpr auto %s = %s;"):format(key, value)
    end
    return table.concat(lines, "\n") .. "\n};"
  end
  return { lower = lower }
end

---Adds a position, a start and a length for each bound, and the macros that name them.
---@param description table
---@param setting lunatile.PortableSetting
---@param fixed table<string, integer>
local function add_bounds(description, setting, fixed)
  local parameters, lists = {}, {}
  for operand, letter in ipairs { "a", "b" } do
    local list_type, list = "Unbounded", "{}"
    for i, bound in ipairs(setting[letter].bounds) do
      local name = ("%s_bound%d"):format(letter, i)
      table.insert(description.params, { name = name, type = "layout", layout = bound.position })
      table.insert(description.params, { name = name .. "_low", type = "i64" })
      table.insert(description.params, { name = name .. "_length", type = "i64" })
      fixed[name .. "_low"], fixed[name .. "_length"] =
        bound.low, sizes.maximum(bound.high - bound.low, 0)
      parameters[#parameters + 1] =
        (", const __grid_constant__ $_t $, long long $_low, long long $_length"):gsub("%$", name)
      list_type = ("Bounded<%s_t, %s>"):format(name, list_type)
      list = ("{$, $_low, $_length, %s}"):format(list):gsub("%$", name)
    end
    lists[operand] = ("#define %s_BOUNDS %s%s\n"):format(letter:upper(), list_type, list)
  end
  description.headers = { ["bounds_request.cuh"] =
    ("#define BOUND_PARAMETERS %s\n%s"):format(table.concat(parameters), table.concat(lists)) }
end

---Adds the structs by which one operand is gathered into a stage and read from it.
---@param atoms table
---@param setting lunatile.PortableSetting
---@param config lunatile.PortableConfig
---@param name "a"|"b"
---@param gather lunatile.PortableGather
local function add_operand(atoms, setting, config, name, gather)
  local engine, reach = setting.engine, setting[name]
  local element = engine.elements[name]
  local shape = { config.tile[name == "a" and 1 or 2], config.tile[3] }
  local reading = engine:reading(name, shape, gather.along, config.warps)
  -- Neighbouring threads run along the operand's own contiguous mode.
  local places = tiled_copy {
    threads = lt.make_ordered_layout(gather.threads, { reach.along, 1 - reach.along }),
    values = reach.along == 0 and { gather.vector, 1 } or { 1, gather.vector },
  }:pattern_D(shape)
  local writing = places:group(2, 4)

  local tile, swizzled = reading.tile, 0
  if engine.instruction then
    local swizzle = lt.find_swizzle {
      tile = tile, type = element, write = writing, read = reading.pattern, report = false,
      vector = { write = gather.vector, read = reading.pattern:mode(1):size() },
    }
    local bits, base, shift = swizzle:parts()
    tile, swizzled = lt.composed(swizzle, 0, tile), ((1 << bits) - 1) << (base - math.min(shift, 0))
  end
  local function access(pattern, members)
    members.Element, members.SWIZZLED = element, swizzled
    members.offset = lt.composition(tile, pattern:select_modes { 0, 2 })
    return struct(members)
  end

  local extent = reach.layout:inner():mode(reach.along):size()
  atoms["Input" .. name:upper()] = access(writing, {
    Stored = reach.type, Offset = reach.wide and "i64" or "i32",
    row = layouts.along(places:select_modes { 0, 2 }, shape, 0), ROWS = gather.counts[1],
    depth = layouts.along(places:select_modes { 0, 3 }, shape, 1), DEPTHS = gather.counts[2],
    ALONG = reach.along, VECTOR = gather.vector, ASYNC = gather.async, DENSE = gather.dense,
    RAGGED = extent % gather.vector ~= 0, COMPOSED = reach.layout ~= reach.layout:inner(),
  })
  reading.members.row, reading.members.HELD = reading.rows, reading.rows:mode(1):size()
  atoms["Tile" .. name:upper()] = access(reading.pattern, reading.members)
end

---Stages the sums in as few passes as fit the memory of the stages.
---@param engine lunatile.PortableEngine
---@param config lunatile.PortableConfig
---@param budget lunatile.PortableBudget
---@param out lunatile.Reach
---@param c lunatile.Reach
---@return table struct
---@return integer shared_bytes
local function result_of(engine, config, budget, out, c)
  local m, n, bytes = config.tile[1], config.tile[2], lt.types[engine.sum].bytes
  local ring_bytes = config.stages * budget.stage_bytes
  local function staged(rows)
    return lt.layout({ rows, n }, out.along == 1 and { n + 8, 1 } or { 1, rows + 16 // bytes })
  end
  local rows = m
  while rows > engine.span[1] * config.warps[1] and staged(rows):cosize() * bytes > ring_bytes do
    rows = rows // 2
  end
  local vector = math.min(out.vector, 16 // bytes, rows * n // budget.threads)
  return struct {
    staged = staged(rows), PASSES = m // rows, ALONG = out.along, VECTOR = vector,
    C_VECTOR = math.min(vector, c.vector),
  }, math.max(ring_bytes, staged(rows):cosize() * bytes)
end

---The problem of writing each share's plain sums to scratch.
---@param problem lunatile.Problem
---@param sum string
---@param shares integer
---@return table
local function partial_problem(problem, sum, shares)
  local layout = split_k.layout(problem, sum, shares)
  local spec = specs.new(sum, layout, { align = 16 })
  return {
    operation = problem.operation, scalar_type = sum == "i32" and "i64" or sum,
    operands = { a = problem.operands.a, b = problem.operands.b, out = spec, c = spec },
    grouped = { out = layout, c = layout },
  }
end

---@param setting lunatile.PortableSetting
---@param config lunatile.PortableConfig
---@return lunatile.Steps
return function(setting, config)
  local problem, engine = setting.problem, setting.engine
  local budget = assert(budget_of(setting, config))
  local m, n, k = table.unpack(config.tile)
  local written = config.split > 1 and partial_problem(problem, engine.sum, config.split) or problem
  local reaches = { a = setting.a, b = setting.b }
  reaches.out = reach_of(written.operands.out, written.grouped.out)
  reaches.c = reach_of(written.operands.c, written.grouped.c, { along = reaches.out.along })

  local atoms, params = {}, fused.plain_params(written)
  add_operand(atoms, setting, config, "a", budget.a)
  add_operand(atoms, setting, config, "b", budget.b)
  local shared_bytes
  atoms.Result, shared_bytes = result_of(engine, config, budget, reaches.out, reaches.c)
  local rows, columns, depth, batch = matrices.sizes(problem)
  local share_depth = sizes.ceil_div(depth, k * config.split) * k
  local description = {
    name = "portable_gemm", file = "lunatile:portable_gemm.cu", atoms = atoms, params = params,
    types = { Sum = engine.sum, Output = reaches.out.type, Addend = reaches.c.type },
    constants = {
      THREADS = budget.threads, TILE_M = m, TILE_N = n, TILE_K = k, STEPS = k // engine.depth,
      STAGES = config.stages, STAGE_BYTES = budget.stage_bytes, A_BYTES = budget.a_bytes,
      TENSOR_CORES = engine.instruction ~= nil,
      CARRY_TERMS = long_sum.run(engine.instruction and "mma" or "fma", engine.sum,
        sizes.high(share_depth)),
    },
  }
  if engine.instruction then
    local alias = '#include "lunatile/mma.cuh"\nusing %s = lnt::mma::%s;'
    atoms.Mma = { lower = function(_, name) return alias:format(name, engine.instruction) end }
  end

  local names = { "a", "b", "out", "c" }
  local fixed = {
    rows = sizes.ceil_div(rows, m), columns = sizes.ceil_div(columns, n),
    shares = config.split, share_depth = share_depth,
  }
  for i, name in ipairs(names) do
    params[i].align = reaches[name].ragged_vector * reaches[name].bytes
    table.insert(params,
      { name = name .. "_layout", type = "layout", layout = reaches[name].layout })
  end
  for _, name in ipairs(names) do
    table.insert(params, { name = name .. "_origin", type = "i64" })
    fixed[name .. "_origin"] = reaches[name].origin
  end
  for _, name in ipairs { "rows", "columns", "shares", "share_depth" } do
    table.insert(params, { name = name, type = "i32" })
  end
  add_bounds(description, setting, fixed)
  fused.add(description, written)

  local blocks = fixed.rows * fixed.columns * batch * config.split
  local plan = problem.device:kernel(description)
    :plan({ grid = blocks, block = budget.threads, smem = shared_bytes }, fixed)
  local steps = { { plan }, scratch = {}, notes = {} }
  for i, name in ipairs { "a", "b" } do
    local gather, reach = budget[name], reaches[name]
    steps.notes[i] = ("%s is gathered along %s, %d bytes at a time, %s%s"):format(name,
      reach.along == 1 and "K" or name == "a" and "M" or "N", gather.vector * reach.bytes,
      gather.async and "by cp.async" or "through registers",
      reach.type ~= engine.elements[name] and ", as " .. engine.elements[name] or "")
  end
  table.insert(steps.notes, ("%s blocks of %d threads, %d bytes of shared memory each, with %s")
    :format(blocks, budget.threads, shared_bytes, engine.name))
  if config.split > 1 then
    steps[1][2] = { out = "partial", c = false, alpha = 1, beta = 0 }
    split_k.append(steps, problem, engine.sum, config.split)
  end
  return steps
end

---Seeded random contractions. A template fixes all that a kernel is compiled for: types, indices,
---the order and padding of modes, and the epilogue. Its cases differ in extents and values.
local lt = require "lunatile"

local M = {}

---A generator of its own, so that a case depends on nothing but its seeds.
local function generator(...)
  local state = 0
  local function below(count)
    state = state + 0x9e3779b97f4a7c15
    local bits = (state ~ state >> 30) * 0xbf58476d1ce4e5b9
    bits = (bits ~ bits >> 27) * 0x94d049bb133111eb
    return ((bits ~ bits >> 31) >> 1) % count
  end
  for _, seed in ipairs { ... } do
    state = below(math.maxinteger) ~ seed
  end
  local draw = {}
  function draw.between(least, most) return least + below(most - least + 1) end
  function draw.one_of(...) return (select(below(select("#", ...)) + 1, ...)) end
  function draw.chance(percent) return below(100) < percent end
  function draw.shuffled(list)
    list = { table.unpack(list) }
    for i = #list, 2, -1 do
      local j = below(i) + 1
      list[i], list[j] = list[j], list[i]
    end
    return list
  end
  return draw
end

---The two inputs, the outputs that suit them, and `compute`. The length is prime, so that every
---shard meets every row.
local TYPES = {
  { "bf16", "bf16", { "bf16", "bf16", "f32" } }, { "e4m3", "e4m3", { "bf16", "f32", "e4m3" } },
  { "f32", "f32", { "f32" }, "tf32" }, { "i8", "i8", { "i32", "i32", "i8", "f16" } },
  { "f16", "f16", { "f16", "f32" } }, { "f64", "f64", { "f64" } }, { "f32", "f32", { "f32" } },
  { "c64", "c64", { "c64" } }, { "e5m2", "e4m3", { "f16", "f32" } },
  { "bf16", "bf16", { "bf16", "f16" } }, { "c128", "c128", { "c128" } },
  { "e5m2", "e5m2", { "f32" } }, { "i32", "u8", { "i64", "f64" } },
}

local function letters(text)
  return { string.unpack(("c1"):rep(#text), text) }, #text
end

---How a tensor lies in memory. An `awkward` one may be padded oddly, reversed or broadcast.
local function storage(draw, rank, awkward, is_input)
  local order = {}
  for mode = 1, rank do
    order[mode] = rank + 1 - mode
  end
  local plan = { order = draw.chance(60) and draw.shuffled(order) or order, gaps = {}, signs = {} }
  plan.offset = awkward and draw.one_of(0, 1, 2, 3) or draw.one_of(0, 16)
  for mode = 1, rank do
    plan.gaps[mode] = awkward and draw.one_of(0, 0, 1, 5) or draw.one_of(0, 0, 16)
    plan.signs[mode] = awkward and draw.one_of(1, 1, 1, 1, 1, 1, -1, is_input and 0 or 1) or 1
  end
  return plan
end

local function einsum_form(draw, template)
  local several = draw.chance(40)
  local groups = { batch = draw.one_of("", "", "l", several and "lh" or "l") }
  for name, all in ("m:mpr n:nq k:kj"):gmatch "(%a):(%a+)" do
    groups[name] = all:sub(1, several and draw.between(1, #all) or 1)
  end
  local function term(text)
    local list, count = letters(text)
    return table.concat(draw.shuffled { table.unpack(list, 1, count) })
  end
  template.groups = groups
  template.terms = {
    a = groups.batch .. term(groups.m .. groups.k), b = groups.batch .. term(groups.n .. groups.k),
    out = term(groups.batch .. groups.m .. groups.n),
  }
  return { a = #template.terms.a, b = #template.terms.b, out = #template.terms.out }
end

local TENSILE_TYPES = { f32 = "S", f64 = "D", c64 = "C", c128 = "Z", f16 = "H", bf16 = "B" }

local function choose_epilogue(draw, template)
  local kind = lt.types[template.a].kind
  template.c = draw.one_of(false, false, "own", "out")
  template.bias = draw.chance(30) and draw.one_of("last", "first", "whole", "one")
  template.scales = lt.types[template.a].bytes == 1 and draw.chance(60)
    and draw.one_of("one", "rows")
  template.activation = kind ~= "complex" and draw.chance(30)
    and (kind == "integer" and "relu" or draw.one_of("relu", "gelu", "silu")) or nil
end

---@param seed integer
---@param number integer From 1.
---@return table template
function M.template(seed, number)
  local draw, types = generator(seed, number), TYPES[(number - 1) % #TYPES + 1]
  local template = {
    seed = seed, number = number, a = types[1], b = types[2], compute = types[4],
    out = draw.one_of(table.unpack(types[3])), aligned = draw.chance(55),
    form = draw.one_of("einsum", "einsum", "einsum", "einsum", "einsum", "conv", "conv", "tensile"),
  }
  if template.form == "tensile" and TENSILE_TYPES[template.a] then
    template.out, template.storage = template.a, {}
    template.mirrors = { draw.chance(50), draw.chance(30) }
    template.conjugates = { draw.chance(50), draw.chance(50) }
    template.padded = draw.one_of(false, "A", "B")
  else
    local ranks
    if template.form == "conv" then
      template.rank, template.padded = draw.one_of(1, 2, 2, 2, 3), draw.chance(80)
      ranks = { a = template.rank + 2, b = template.rank + 2, out = template.rank + 2 }
    else
      template.form, ranks = "einsum", einsum_form(draw, template)
    end
    template.storage = {}
    for _, name in ipairs { "a", "b", "out", "c" } do
      template.storage[name] = storage(draw, ranks[name] or ranks.out,
        not template.aligned and draw.chance(70), name ~= "out")
      if template.form == "conv" and draw.chance(75) then -- Channels last, as is usual.
        table.sort(template.storage[name].order, function(x, y) return x > y end)
      end
    end
  end
  choose_epilogue(draw, template)
  return template
end

---A tensor's description: `layout`, the same with no broadcast as `filled`, and an `offset`.
local function place(type, shape, plan)
  local strides, filled, step = {}, {}, 1
  for _, mode in ipairs(plan.order) do
    strides[mode] = step * plan.signs[mode]
    filled[mode] = plan.signs[mode] == 0 and 1 or shape[mode]
    step = step * filled[mode] + plan.gaps[mode]
  end
  return { type = type, layout = lt.layout(shape, strides), filled = lt.layout(filled, strides),
    offset = plan.offset }
end

local function plain(type, layout)
  return { type = type, layout = layout, offset = 0 }
end

local function einsum_shapes(draw, template)
  local extents, unit = {}, template.aligned and 16 or 1
  for _, name in ipairs { "m", "n", "k", "batch" } do
    local group = template.groups[name]
    local most = name == "batch" and 3 or name == "k" and draw.one_of(70, 200, 200, 1100)
      or draw.one_of(20, 150, 300)
    for at, letter in group:gmatch "()(.)" do
      local own_unit = name ~= "batch" and at == 1 and unit or 1
      local own_most = at > 1 and 4 or #group > 1 and name ~= "batch" and most // 3 or most
      extents[letter] = own_unit
        * draw.between(own_unit == 1 and 2 or 1, math.max(own_most // own_unit, 2))
    end
  end
  local shapes = {}
  for name, term in pairs(template.terms) do
    shapes[name] = {}
    for mode, letter in term:gmatch "()(.)" do
      shapes[name][mode] = extents[letter]
    end
  end
  local terms = template.terms
  return { ("%s,%s->%s"):format(terms.a, terms.b, terms.out) }, shapes
end

local function conv_shapes(draw, template)
  local function channels()
    return template.aligned and draw.one_of(16, 32, 64, 64, 128) or draw.between(2, 40)
  end
  local images, c, k = draw.between(2, 3), channels(), channels()
  local request = { "conv", stride = {}, padding = {}, dilation = {} }
  local shapes = { a = { images }, b = { k }, out = { images } }
  for i = 1, template.rank do
    local window = draw.between(2, template.rank == 3 and 2 or 3)
    local stride, dilation = draw.one_of(1, 1, 2, 3), draw.one_of(1, 1, 2)
    local padding = template.padded and draw.between(1, 2) or 0
    local reach = (window - 1) * dilation + 1
    local input = reach + stride + draw.between(0, ({ 150, 14, 4 })[template.rank])
    request.stride[i], request.padding[i], request.dilation[i] = stride, padding, dilation
    shapes.a[i + 1], shapes.b[i + 1] = input, window
    shapes.out[i + 1] = (input + 2 * padding - reach) // stride + 1
  end
  shapes.a[#shapes.a + 1], shapes.b[#shapes.b + 1], shapes.out[#shapes.out + 1] = c, c, k
  return request, shapes
end

---D(i, j) is a sum over k and l, where k may slide along i in A, or along j in B.
local function tensile_problem(draw, template)
  local unit = template.aligned and 8 or 1
  local sizes = { unit * draw.between(2, 150 // unit), unit * draw.between(2, 150 // unit),
    draw.between(2, 5), unit * draw.between(2, 40 // unit) }
  local type = {
    OperationType = "TensorContraction", DataType = TENSILE_TYPES[template.a], NumIndicesC = 2,
    HighPrecisionAccumulate = lt.types[template.a].bytes == 2,
    IndexAssignmentsA = { 0, 2, 3 }, IndexAssignmentsB = { 1, 2, 3 },
  }
  local exact = { sizes = sizes }
  for i, name in ipairs { "A", "B" } do
    type["MirrorDims" .. name] = template.mirrors[i] and { 2 } or {}
    type["ComplexConjugate" .. name] = template.conjugates[i]
    if template.padded == name then
      type["ZeroPad" .. name] = { { i - 1, 2, draw.between(1, 3), draw.between(0, 3) } }
      exact["strides" .. name] = { 1, 1, sizes[i] + 8 }
    end
  end
  return lt.problem(type, exact)
end

local function add_side_tensors(tensors, template, out_shape)
  local exact = lt.types[template.a].kind == "integer" and not template.scales
  local function along(mode, type)
    local shape = {}
    for i, extent in ipairs(out_shape) do
      shape[i] = (mode == "whole" or i == mode) and extent or 1
    end
    return plain(type, lt.row_major(shape))
  end
  if template.bias then
    local mode = ({ last = #out_shape, first = 1, whole = "whole" })[template.bias]
    tensors.bias = along(mode, exact and "i32" or lt.types[template.out].bytes == 1 and "f32"
      or template.out)
  end
  if template.scales then
    local terms, rows = template.terms, template.scales == "rows"
    tensors.scale_a = along(rows and (terms and terms.out:find "m" or 1), "f32")
    tensors.scale_b = along(rows and (terms and terms.out:find "n" or #out_shape), "f32")
  end
end

---@param template table
---@param number integer From 1.
---@return table request For lt.plan, but without its tensors.
---@return table<string, table> tensors By role: a type, a layout and an offset for each.
function M.case(template, number)
  local draw, tensors = generator(template.seed, template.number, number), {}
  local request
  if template.form == "tensile" then
    request = { tensile_problem(draw, template) }
    for name, spec in pairs(request[1]:specs()) do
      tensors[name] = plain(spec:type(), spec:layout())
    end
  else
    local shapes
    request, shapes = (template.form == "conv" and conv_shapes or einsum_shapes)(draw, template)
    for name, plan in pairs(template.storage) do
      tensors[name] =
        place(template[name == "c" and "out" or name], shapes[name] or shapes.out, plan)
    end
  end
  add_side_tensors(tensors, template, tensors.out.layout:shape())
  tensors.c = template.c == "own" and tensors.c or nil

  local function scalar()
    local kind = lt.types[template.a].kind
    return kind == "integer" and draw.one_of(1, 1, -1, 3)
      or kind == "complex" and { draw.one_of(1, 0.5), draw.one_of(0, -2) }
      or draw.one_of(1, 1, -0.75, 2)
  end
  request.alpha = scalar()
  request.beta = template.c and draw.chance(85) and scalar() or 0
  request.activation, request.compute = template.activation, template.compute
  return request, tensors
end

return M

---Dynamic plans to check against the reference, with guards around every tensor.
local assert = require "luassert"
local lt = require "lunatile"

local M = {}

local GUARD = 256 -- Elements on each side.
local rows, columns = lt.row_major, lt.layout

---Each case's `layouts(e)` gives its tensors' layouts at the extents `e`, as a user makes them.
M.cases = {
  {
    name = "M, with c and the whole epilogue", text = "mk,nk->mn", dynamic = { m = { 1, 300 } },
    options = { activation = "relu", alpha = 0.5 }, at = { m = { 1, 2, 5, 16, 17, 129, 299, 300 } },
    layouts = function(e)
      return { rows { e.m, 64 }, rows { 72, 64 }, out = rows { e.m, 72 }, c = rows { e.m, 72 },
        bias = columns(72), scale_a = columns(e.m) }
    end,
  },
  {
    name = "N, which is contiguous in out", text = "mk,nk->mn", dynamic = { n = { 3, 70 } },
    at = { n = { 3, 8, 33, 70 } },
    layouts = function(e)
      return { rows { 40, 64 }, rows { e.n, 64 }, out = rows { 40, e.n }, bias = columns(e.n),
        scale_b = columns({ 40, e.n }, { 0, 0 }) }
    end,
  },
  {
    name = "K, outermost in both inputs", text = "km,kn->mn", dynamic = { k = { 1, 3000 } },
    at = { k = { 1, 7, 64, 65, 513, 1025, 2049, 3000 } },
    layouts = function(e) return { rows { e.k, 64 }, rows { e.k, 32 }, out = rows { 64, 32 } } end,
  },
  {
    name = "K, innermost", text = "matmul", dynamic = { k = { 1, 100 } },
    at = { k = { 1, 9, 100 } },
    layouts = function(e) return { rows { 24, e.k }, rows { e.k, 16 }, out = rows { 24, 16 } } end,
  },
  {
    name = "the batch and M", text = "bmk,bnk->bmn", dynamic = { b = { 1, 6 }, m = { 1, 70 } },
    at = { b = { 1, 5, 6 }, m = { 1, 13, 70 } },
    layouts = function(e)
      return { rows { e.b, e.m, 32 }, rows { e.b, 40, 32 }, out = rows { e.b, e.m, 40 } }
    end,
  },
  {
    name = "two indices that merge into M", text = "bsk,nk->bsn",
    dynamic = { b = { 1, 4 }, s = { 1, 40 } }, at = { b = { 1, 3 }, s = { 1, 7, 40 } },
    layouts = function(e)
      return { rows { e.b, e.s, 32 }, rows { 24, 32 }, out = rows { e.b, e.s, 24 } }
    end,
  },
  {
    name = "the front of a cache", text = "hqd,hsd->hsq",
    dynamic = { s = { 1, 96, strides = "fixed" } }, at = { s = { 1, 50, 96 } },
    layouts = function(e)
      return { rows { 3, 8, 32 }, columns({ 3, e.s, 32 }, { 96 * 32, 32, 1 }),
        out = columns({ 3, e.s, 8 }, { 96 * 8, 8, 1 }) }
    end,
  },
  {
    name = "reversed, pitched and hierarchical operands", text = "mk,nk->mn",
    dynamic = { m = { 2, 20 } }, at = { m = { 2, 11, 20 } },
    layouts = function(e)
      return { columns({ e.m, { 4, 3 } }, { -15, { 3, 1 } }), rows { 5, 12 },
        out = columns({ e.m, 5 }, { 1, 23 }) }
    end,
  },
  {
    name = "a diagonal, with an implicit output", text = "ii,...i", dynamic = { i = { 1, 20 } },
    at = { i = { 1, 2, 19 } },
    layouts = function(e) return { rows { e.i, e.i }, rows { 2, 3, e.i }, out = rows { 2, 3 } } end,
  },
  {
    name = "a sum over a broadcast", text = "mk,k->m", dynamic = { k = { 1, 20 } },
    at = { k = { 1, 11 } },
    layouts = function(e)
      return { columns({ 4, e.k }, { 1, 0 }), columns(e.k, 0), out = columns(4) }
    end,
  },
  {
    name = "a transposition", text = "mn->nm", dynamic = { m = { 1, 50 } }, at = { m = { 1, 31 } },
    layouts = function(e) return { rows { e.m, 24 }, out = rows { 24, e.m } } end,
  },
  {
    name = "a convolution's images", text = "conv", dynamic = { n = { 1, 9 } },
    options = { padding = 1 }, at = { n = { 1, 5, 9 } },
    layouts = function(e)
      return { rows { e.n, 6, 6, 64 }, rows { 16, 3, 3, 64 }, out = rows { e.n, 6, 6, 16 } }
    end,
  },
}

local function request_of(case, tensors, more)
  local request = { case.text }
  for _, part in ipairs { tensors, case.options or {}, more or {} } do
    for key, value in pairs(part) do
      request[math.type(key) and key + 1 or key] = value
    end
  end
  return request
end

local function type_of(key, element)
  return tostring(key):find "^scale" and "f32" or element
end

function M.plan(dev, case, element, more)
  local highest, specs = {}, {}
  for name, range in pairs(case.dynamic) do
    highest[name] = range[2]
  end
  for key, layout in pairs(case.layouts(highest)) do
    specs[key] = lt.spec(type_of(key, element), layout)
  end
  specs.device, specs.dynamic = dev, case.dynamic
  return lt.plan(request_of(case, specs, more))
end

---A tensor amid bytes that read as NaN, and a function that says whether those are unchanged.
local function guarded(dev, element, layout)
  local lowest, highest = layout:range()
  local origin = GUARD - lowest + lowest % 8
  local size, bytes = origin + highest + 1 + GUARD, lt.types[element].bytes
  local poison = ("\xff"):rep(size * bytes)
  local whole = dev:tensor(element, lt.layout(size)):set_bytes(poison)
  local tensor = whole:view(layout, origin)
  return tensor, function()
    lt.copy(tensor, dev:tensor(element, lt.layout(layout:size())):set_bytes(
      ("\xff"):rep(layout:size() * bytes)):view(lt.layout(layout:shape())))
    return whole:bytes() == poison
  end, whole
end

local function launch(dev, plan, case, element, extents, without_c)
  local tensors, intact = {}, nil
  for key, layout in pairs(case.layouts(extents)) do
    local tensor, check = guarded(dev, type_of(key, element), layout)
    tensors[key], intact = tensor, key == "out" and check or intact
    if key ~= "out" then
      local shape, strides = layout:leaves()
      for i, stride in ipairs(strides) do
        shape[i] = stride == 0 and 1 or shape[i]
      end
      tensor:view(lt.layout(shape, strides)):randn(#tostring(key) + (tonumber(key) or 9))
    end
  end
  tensors.c = not without_c and tensors.c or nil

  local bytes = plan:workspace_bytes()
  local workspace, _, around = guarded(dev, "u8", lt.layout(bytes))
  tensors.workspace = workspace
  plan(tensors)
  tensors.workspace = nil

  local where = ("%s at %s"):format(case.name, tensors.out:layout())
  local report = lt.verify(request_of(case, tensors))
  assert(report.ok, where .. ": " .. tostring(report) .. "\n" .. plan:explain())
  assert(intact(), where .. ": it wrote outside out")
  assert.equal(("\xff"):rep(GUARD), around:view(lt.layout(GUARD), GUARD + bytes):bytes(), where)
end

---Launches the plan at every combination of the case's extents, with and without any c.
function M.check(dev, plan, case, element)
  local combinations = { {} }
  for name, values in pairs(case.at) do
    local longer = {}
    for _, value in ipairs(values) do
      for _, others in ipairs(combinations) do
        longer[#longer + 1] = setmetatable({ [name] = value }, { __index = others })
      end
    end
    combinations = longer
  end
  for _, extents in ipairs(combinations) do
    launch(dev, plan, case, element, extents, false)
    if case.layouts(extents).c then
      launch(dev, plan, case, element, extents, true)
    end
  end
end

---Declares a spec for each of the cases from `first` to `last`.
function M.declare(declare, element, first, last, more)
  for i = first, last do
    local case = M.cases[i]
    declare(("is right in %s for %s"):format(element, case.name), function(dev)
      M.check(dev, M.plan(dev, case, element, more), case, element)
    end)
  end
end

return M

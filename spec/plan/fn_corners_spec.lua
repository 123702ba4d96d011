-- What `bench/run random_functions` has found.
local lt = require "lunatile"
local support = require "spec.support"

local cpu = lt.device "cpu"
local on_devices = support.on_devices(it, pending)

local function counting(dev, type, size)
  local values = {}
  for i = 1, size do
    values[i] = i
  end
  return dev:from_table(type, values)
end

describe("a function of tensors", function()
  it("negates a captured tensor", function()
    local x = counting(cpu, "f32", 2)
    assert.same({ -1, -2 }, lt.fn(function() return -x end)():to_table())
  end)

  it("keeps an axis whole where its layouts nest differently", function()
    local x = counting(cpu, "i32", 10):reshape { 2, 5 }:permute { 1, 0 }:reshape { 2, 5 }
    local _, sums = lt.fn(function(a, b)
      return a + a, (b + a):reshape { 10 }:abs()
    end)(x, counting(cpu, "i32", 5))
    assert.same({ 2, 8, 5, 11, 8, 9, 6, 12, 9, 15 }, sums:to_table())
  end)

  it("loops over a constant that was written on another line", function()
    local place = lt.fn(function(x)
      local y = x:tanh()
      lt.copy(y, 5)
      return y:argmin(0)
    end)(cpu:tensor("f32", lt.layout { 523603 }))
    assert.equal(0, place:get())
  end)

  on_devices("joins two products of one row, or of one column", function(dev)
    local difference = lt.fn(function(x, g, u)
      return lt.einsum("mk,nk->mn", x, g) - lt.einsum("mk,nk->mn", x, u)
    end)
    local row = counting(dev, "f16", 2):reshape { 1, 2 }
    local rows = counting(dev, "f16", 4):reshape { 2, 2 }
    assert.same({ { 10, 22 } }, difference(row, rows, -rows):to_table())
    assert.same({ { 10 }, { 22 } }, difference(rows, row, -row):to_table())
  end)

  on_devices("does not round a concat, or what follows it", function(dev)
    local x = counting(dev, "bf16", 2)
    local lost = lt.fn(function(a)
      return (lt.concat({ a + 2 ^ -10, a }, 0) + 2 ^ -12):sum() - 6
    end)(x)
    assert.equal(3 * 2 ^ -10, lost:get())
  end)
end)

describe("an operation on tensors", function()
  on_devices("runs at one size after another", function(dev)
    for size = 2, 9 do
      assert.equal(-size, (-counting(dev, "i32", size)):get(size - 1))
    end
  end)

  it("broadcasts into an empty destination", function()
    local empty = cpu:tensor("f32", lt.row_major { 0, 32 })
    assert.equal(empty, lt.copy(empty, cpu:tensor("f32", lt.row_major { 0, 1 })))
  end)

  it("keeps a long running sum accurate on the CPU", function()
    local sums = cpu:tensor("f32", lt.layout { 8000 }):fill(0.001):cumsum(0)
    assert.near(8, sums:get(7999), 1e-5)
  end)
end)

describe("a function agrees with its operations one at a time", function()
  local host = lt.device "cpu"
  local function floats(list, type) return host:from_table(type or "f32", list) end
  local function places(...) return host:from_table("i32", { ... }) end
  local square, problem = floats { { 1, 2 }, { 3, 4 } },
    lt.problem({ DataType = "s", TransposeB = false }, { 2, 3, 2, 5, 5, 2, 2 })
  local a, b = problem:tensors(host)

  for name, case in pairs {
    ["when a gather of a gather is stored after all"] = { function(x, i, j)
      local rows = x:gather(0, i)
      local sums = rows:slice(lt.span(0, 2)):sum(-1, { keep = true })
      return lt.matmul(sums, floats { { 1, 1 } }, { out = host:tensor("f32", square:layout()) }),
        rows:gather(0, j), sums * 2
    end, floats { { 1, 2 }, { 3, 4 }, { 5, 6 } }, places(2, 1, 0), places(1, 0, 1, 1, 2) },
    ["on the bits of a narrow result"] =
      { function(x, i) return (x * x):recast "u16":gather(0, i) end,
      floats({ 1, 2, 3 }, "bf16"), places(0, 2) },
    ["when an activation's captures change"] = { function(x)
      local scale = 1
      local options = { activation = function(sum) return sum * scale end }
      local first = lt.matmul(x, x, options)
      scale = 10
      return first, lt.matmul(x, x, options)
    end, square },
    ["on a Tensile problem"] = { function(x, y) return lt.einsum(problem, x, y) * 2 end,
      a:randn(1), b:randn(2) },
    ["on a scatter beside an argmax"] = { function(x, i)
      return lt.scatter(host:tensor("f32", x:layout()), 1, i, x), x:argmax(), x:cumsum()
    end, square, places(1, 0) },
    ["on a product and a fill"] = { function(x) return lt.matmul(x, x) + x:slice(0, 0):argmin() end,
      square },
    ["on a complex argument"] = { function(x, z) return x * z end, square, { 1.5, 2.5 } },
    ["when a last mode of one element is recast"] = { function(x) return x:recast "u8" end,
      floats({ { 1 }, { 2 } }, "i16") },
  } do
    it(name, function()
      local function run(body)
        local results = { body(table.unpack(case, 2)) }
        for i, result in ipairs(results) do
          results[i] = result:to_table()
        end
        return results
      end
      assert.same(run(case[1]), run(lt.fn(case[1])))
    end)
  end

  it("or refuses", function()
    local column = square:slice(lt.all, 0)
    support.refuses(function() lt.fn(function(x) return x:view(lt.layout(3)) end)(column) end,
      "gaps")
    support.refuses(function()
      lt.fn(function(x) return lt.copy(square, x) * column:get(0) end)(square + 1)
    end, "get acts on the host")
    local argmax, long = lt.fn(function(x) return x:argmax() end), lt.spec("i8", lt.layout(1 << 32))
    support.refuses(function() argmax:plan(long, { device = "cpu" }) end, "a place is an i32")
  end)
end)

describe("a function whose earlier calls had other sizes", function()
  support.on_gpu(it, pending)("writes views that no shared kernel can", function(dev)
    local increment = lt.fn(function(x) lt.copy(x, x + 1) end)
    for _, shape in ipairs { { 2, 9 }, { 3, 129 }, { 5, 21 } } do
      local whole = dev:tensor("f32", lt.row_major(shape))
      increment(whole:slice(lt.all, lt.span(0, -1, 2)))
      assert.equal(shape[1] * (shape[2] // 2), whole:sum():get())
    end
  end)
end)

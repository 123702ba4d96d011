local lt = require "lunatile"
local by_hand = require "spec.language.by_hand"
local core = require "lunatile.core"
local index = require "lunatile.kernel.ir.index"
local support = require "spec.support"

local cpu = lt.device "cpu"
local refuses = support.refuses

local function list(count, value_at)
  local values = {}
  for i = 0, count - 1 do
    values[i + 1] = value_at(i)
  end
  return values
end

local function matrix(rows, columns, value_at)
  return list(rows, function(i) return list(columns, function(j) return value_at(i, j) end) end)
end

local function zeros(type, shape) return cpu:tensor(type, lt.row_major(shape)):fill(0) end

describe("the evaluator", function()
  it("gives an index the value that plain arithmetic does, whichever way its runs go", function()
    local formulas = {
      function(i, j) return 3 * i - 2 * j + 5 end,
      function(i, j) return (i + j - 9) // 4 + (5 * j - i) % 7 end,
      function(i, j) return (i * j - 20) // (j + 1) + (i - 11) % (j + 2) end,
      function(i, j) return (4 * j + i) // 2 % 5 + (6 * j - i) % 3 * i end,
      function(i, j) return (j + 2048 * i) // 2048 + j * j end,
      function(i, j) return index.minimum(j, 20 - i) + index.maximum(2 * i, 7 - j) end,
      function(i, j) return index.xor(i, j) + index.xor(i % 2, 5) end,
    }
    for _, shape in ipairs { { 3, 40 }, { 40, 3 }, { 2, 1030 }, { 1, 1 } } do
      for n, formula in ipairs(formulas) do
        local p, out, holds = by_hand(), zeros("i64", shape), zeros("bool", shape)
        local x = formula(table.unpack(index.coordinates(shape)))
        p:store(p:array(out, "write"),
          p:add { op = "index", type = "i64", shape = shape, index = x })
        p:store(p:array(holds, "write"),
          p:add { op = "holds", type = "bool", shape = shape, bounds = { x - 2, 9 - x } })
        p:run(out, holds)
        local values, truths = out:to_table(), holds:to_table()
        for i = 1, shape[1] do
          for j = 1, shape[2] do
            local expected = formula(i - 1, j - 1)
            if values[i][j] ~= expected or truths[i][j] ~= (expected >= 2 and expected <= 9) then
              error(("formula %d is wrong at (%d, %d)"):format(n, i - 1, j - 1))
            end
          end
        end
      end
    end
  end)

  it("runs a grid over extents, and reads and writes only where bounds hold", function()
    local n = lt.extent("n", 1, 100)
    local p, spec = by_hand { (n + 3) // 4 }, lt.spec("f32", lt.row_major { n })
    local at = 4 * index.block(0, p.grid[1]) + index.coordinate(0, 4)
    local last = index.size(n) - 1
    local x = p:load(p:array(spec), { 4 }, { at = { at - 1 }, bounds = { at - 1, last - at },
      outside = -7 })
    p:store(p:array(spec, "write"), x, { at = { at }, bounds = { last - at } })
    local plan = p:plan()
    for _, size in ipairs { 1, 4, 10 } do
      local pool = zeros("f32", { 12 })
      plan { cpu:from_table("f32", list(size, function(i) return i + 1 end)),
        pool:view(lt.row_major { size }) }
      assert.same(list(12, function(i) return i == 0 and -7 or i < size and i or 0 end),
        pool:to_table())
    end
  end)

  it("keeps a tile for as long as a loop uses it, and takes a count from memory", function()
    local p, counts, out = by_hand { 3 }, cpu:from_table("i32", { 4, 0, -1 }), zeros("i64", { 3 })
    local block = { at = { index.block(0, 3) } }
    local count = index.element(p:load(p:array(counts), {}, block), {}, -9, 9)
    local total, ten = p:declare("i64", {}), p:constant("i64", 10)
    p:store(total, p:constant("i64", 1))
    p:within({ op = "loop", count = count }, function(k)
      local grown = p:map("multiply", "i64", p:load(total, {}), ten)
      local step = p:add { op = "index", type = "i64", shape = {}, index = k }
      p:within({ op = "when", p:map("not_equal", "bool", step, p:constant("i64", 2)) },
        function() p:store(total, p:map("add", "i64", grown, step)) end)
    end)
    p:store(p:array(out, "write"), p:load(total, {}), block)
    p:run(counts, out)
    assert.same({ 1013, 1, 1 }, out:to_table())
  end)

  it("reduces over any modes, and scans", function()
    local shape = { 3, 5, 6 }
    local function value_at(i, j, k) return (7 * i + 3 * j * j + 5 * k) % 11 - 4 end
    local x = cpu:from_table("i32",
      list(3, function(i) return matrix(5, 6, function(j, k) return value_at(i, j, k) end) end))
    local function check(fields, result, combine, joins)
      local p, out = by_hand(), zeros("i32", result)
      fields[1], fields.type, fields.shape = p:load(p:array(x), shape), "i32", result
      p:store(p:array(out, "write"), p:add(fields))
      p:run(x, out)
      for place = 0, result[1] * result[2] * result[3] - 1 do
        local at = { place % result[1], place // result[1] % result[2],
          place // (result[1] * result[2]) }
        local expected
        for other = 0, 89 do
          local from = { other % 3, other // 3 % 5, other // 15 }
          if joins(0, from[1], at[1]) and joins(1, from[2], at[2]) and joins(2, from[3], at[3]) then
            local value = value_at(table.unpack(from))
            expected = expected and combine(expected, value) or value
          end
        end
        assert(expected == out:get(table.unpack(at)))
      end
    end
    local function add(a, b) return a + b end
    for set = 0, 7 do
      local modes, result = {}, { table.unpack(shape) }
      for mode = 0, 2 do
        if set >> mode & 1 == 1 then
          modes[#modes + 1], result[mode + 1] = mode, 1
        end
      end
      for name, combine in pairs { add = add, maximum = math.max } do
        check({ op = "reduce", operation = name, modes = modes }, result, combine,
          function(mode, from, at) return set >> mode & 1 == 1 or from == at end)
      end
    end
    for along = 0, 2 do
      check({ op = "scan", mode = along }, shape, add,
        function(mode, from, at) return from == at or mode == along and from < at end)
    end
  end)

  it("sums many floats with little error", function()
    local p, out, count = by_hand(), zeros("f32", { 1 }), 100000
    local tenths = p:add { p:constant("f32", 0.1), op = "view", type = "f32", shape = { count },
      at = {} }
    p:store(p:array(out, "write"), p:add { tenths, op = "reduce", operation = "add", modes = { 0 },
      type = "f32", shape = { 1 } })
    p:run(out)
    assert.near(10000, out:get(0), 0.005)
  end)

  it("multiplies batches as einsum does, into a tile or into registers", function()
    for _, types in ipairs { { "bf16", "bf16", "f32" }, { "u8", "i8", "i32" },
      { "f64", "f64", "f64" }, { "c64", "c64", "c64" } } do
      local function input(type, rows)
        return cpu:from_table(type, list(2, function(l)
          return matrix(rows, 7, function(i, k)
            local value = (3 * i + 5 * k + l) % 9
            return type == "c64" and { value, i - k } or value
          end)
        end))
      end
      local a, b, shape = input(types[1], 3), input(types[2], 18), { 2, 3, 18 }
      local p, out = by_hand(), zeros(types[3], shape)
      local x, y = p:load(p:array(a), { 2, 3, 7 }), p:load(p:array(b), { 2, 18, 7 })
      local sum = p:declare(types[3], shape)
      p:store(sum, p:add { x, y, op = "product", type = types[3], shape = shape })
      p:add { x, y, op = "product", array = sum }
      p:store(p:array(out, "write"), p:load(sum, shape))
      p:run(a, b, out)
      assert.same(lt.einsum("lmk,lnk->lmn", a, b, { alpha = 2, out = zeros(types[3], shape) })
        :to_table(), out:to_table())
    end
  end)

  it("gathers, and scatters with atomics under a mask", function()
    for _, type in ipairs { "i32", "bf16", "u4" } do
      local places = cpu:from_table("i64", { 2, 0, 9, 2, -1, 1 })
      local x, out = cpu:from_table(type, { 1, 2, 3 }), cpu:from_table(type, { 1, 1, 1 })
      local p = by_hand { 2 }
      local tile = p:load(p:array(places), { 6 })
      local place = index.element(tile, index.coordinates { 6 }, -99, 99)
      local within = { at = { place }, bounds = { place, 2 - place } }
      local values = p:load(p:array(x), { 6 }, within)
      within.atomic, within[2] = "add", p:map("not_equal", "bool", tile, p:constant("i64", 1))
      p:store(p:array(out, "write"), values, within)
      p:run(places, x, out)
      assert.same({ 3, 1, 13 }, out:to_table())
    end
  end)

  it("changes only its own half of a byte, and sees a recast tile's bytes", function()
    local p, bytes = by_hand(), cpu:from_table("u8", { 0x21, 0x43, 0x65 })
    local out = cpu:tensor("u4", lt.layout(6)):fill(15)
    local staged = p:declare("u8", { 3 })
    staged.layout = lt.layout(3, 1)
    p:store(staged, p:load(p:array(bytes), { 3 }))
    local halves = { space = "shared", type = "u4", shape = { 6 }, layout = lt.layout(6),
      of = staged }
    local i = index.coordinate(0, 4)
    p:store(p:array(out, "write"), p:load(halves, { 4 }, { at = { 5 - i } }), { at = { i + 1 } })
    p:run(bytes, out)
    assert.same({ 15, 6, 5, 4, 3, 15 }, out:to_table())
  end)

  it("raises the first check that failed, once every block has run", function()
    local p, out = by_hand { 3 }, zeros("i32", { 3 })
    local block = index.block(0, 3)
    for i, message in ipairs { "never", "100% wrong" } do
      p:add { op = "check", message = message,
        p:add { op = "holds", type = "bool", shape = {}, bounds = { 3 - i * 2 * block + 1 } } }
    end
    p:add { op = "check", message = "first",
      p:add { op = "holds", type = "bool", shape = {}, bounds = { -block } } }
    p:store(p:array(out, "write"), p:constant("i32", 5), { at = { block } })
    refuses(function() p:run(out) end, "hand.lua:6: first")
    assert.same({ 5, 5, 5 }, out:to_table())
  end)

  it("stops a program that would reach outside an array or a tile", function()
    local i, pool = index.coordinate(0, 4), zeros("i32", { 12 })
    local middle = pool:view(lt.layout(4), 4)
    for _, at in ipairs { i + 1, i - 1, i * i, i * (1 << 58) } do
      local p = by_hand()
      p:store(p:array(middle, "write"), p:constant("i32", 1), { at = { at }, shape = { 4 } })
      refuses(function() p:run(middle) end, "hand.lua:2: a store reaches offset")
      assert.equal(("\0"):rep(32), pool:bytes():sub(1, 16) .. pool:bytes():sub(33))

      p = by_hand()
      p:add { p:load(p:array(middle), { 4 }), op = "view", type = "i32", shape = { 4 },
        at = { at } }
      refuses(function() p:run(middle) end, "hand.lua:2: a view reaches offset")

      p = by_hand()
      p:add { op = "index", type = "i32", shape = { 4 },
        index = index.element(p:load(p:array(middle), { 4 }), { at }, 0, 1) }
      refuses(function() p:run(middle) end, "hand.lua:2: an index reads outside a tile")
    end
  end)

  it("refuses a malformed program when its plan is made", function()
    local x = lt.spec("f32", lt.layout(4))
    local function malformed(why, spoil)
      local p = by_hand()
      local array = p:array(x)
      spoil(p, p:load(array, { 4 }), array)
      refuses(function() p:plan() end, why)
    end
    malformed("hand.lua:2: the CPU cannot run CUDA",
      function(p, v) p:add { v, op = "cuda", type = "f32", shape = { 4 }, expression = "$1" } end)
    malformed("no instruction \"jump\"", function(p) p:add { op = "jump" } end)
    malformed("wrong number of operands", function(p, v) p:map("add", "f32", v) end)
    malformed("types differ", function(p, v) p:map("add", "f32", v, p:constant("i32", 1)) end)
    malformed("add cannot take f32 to f64", function(p, v) p:map("add", "f64", v, v) end)
    malformed("another shape", function(p, v) p:map("exp", "f32", v).shape = { 5 } end)
    malformed("no operation \"mean\"", function(p, v)
      p:add { v, op = "reduce", operation = "mean", modes = { 0 }, type = "f32", shape = { 1 } }
    end)
    malformed("(m, k), (n, k)",
      function(p, v) p:add { v, v, op = "product", type = "f32", shape = { 4, 4 } } end)
    malformed("slot does not allow", function(p, v, array) p:store(array, v) end)
    malformed("not defined before it", function(_, v) v[1] = v end)
    malformed("not defined before it", function(p, v)
      p:map("exp", "f32",
        p:within({ op = "loop", count = 2 }, function() p:map("exp", "f32", v) end).body[1])
    end)
    malformed("loop that does not hold it", function(p)
      local loop = p:within({ op = "loop", count = 2 }, function() end)
      p:add { op = "index", type = "i32", shape = {}, index = index.step(loop) }
    end)
    malformed("mode that there is not", function(_, v) v.bounds = { index.coordinate(1, 4) } end)
    malformed("mode that there is not", function(_, v) v.bounds = { index.block(0, 4) } end)
    malformed("has a variable", function(_, v) v.bounds = { index.variable("lane", 32) } end)
    malformed("at most 67108864 elements", function(_, v) v.shape = { 1 << 40, 1 << 40 } end)
    malformed("nested at most 100 deep", function(_, v)
      v.bounds = { index.xor(index.coordinate(0, 4), 1) }
      index.atom(v.bounds[1])[1] = v.bounds[1]
    end)
    refuses(function() core.program_plan(lt.device { arch = "sm_90a" }, {}, by_hand()) end,
      "only on the CPU")
  end)

  it("keeps a loaded value as it was, when what it came from is written", function()
    local x = cpu:from_table("i32", list(8, function(i) return i end))
    local y = zeros("i32", { 8 })
    lt.kernel(function(a, out, old)
      local before = a:to "i32"
      lt.copy(out, before + 10)
      lt.copy(old, before * 2)
    end)(x, x, y)
    assert.same(list(8, function(i) return i + 10 end), x:to_table())
    assert.same(list(8, function(i) return 2 * i end), y:to_table())
  end)

  it("computes in place only over the very same elements", function()
    local x = cpu:from_table("i32", list(200, function(i) return i end))
    lt.kernel(function(out)
      local held = lt.shared("i32", lt.layout(200))
      lt.copy(held, out)
      lt.copy(held:slice(lt.span(1, 200)), held:slice(lt.span(0, 199)) * 2)
      lt.copy(held, held + 1)
      lt.copy(out, held)
    end)(x)
    assert.same(list(200, function(i) return 2 * math.max(i - 1, 0) + 1 end), x:to_table())
  end)

  it("prints a line for each element, and stops an endless loop when interrupted", function()
    local script = support.write_file(support.temp_dir() .. "/print.lua", [[
      local by_hand = dofile "spec/language/by_hand.lua"
      local index = require "lunatile.kernel.ir.index"
      local p = by_hand { 2 }
      p:add { op = "print", label = "x%d", p:add { op = "index", type = "i32", shape = { 1, 2 },
        index = index.coordinate(1, 2) - index.block(0, 2) }, p:constant("bf16", 1.5),
        p:constant("bool", true), p:constant("u64", -1), p:constant("c64", { 1, -2 }) }
      p:run()
      p = by_hand()
      p:add { op = "print", label = "looping" }
      p:within({ op = "loop", count = 1 << 60 }, function() end)
      p:run()]])
    local output = support.shell(([[
      sh -c 'echo $$; exec "$@"' sh env --default-signal=INT %s %s 2>&1 | {
        read -r id
        while read -r line; do echo "$line"; [ "$line" = looping ] && kill -INT "$id"; done
      }]]):format(support.quote(support.command), support.quote(script)))
    local rest = " 1.5 true 18446744073709551615 1-2i\n"
    local expected = table.concat({ "x%d block (0) at (0, 0): 0", "x%d block (0) at (0, 1): 1",
      "x%d block (1) at (0, 0): -1", "x%d block (1) at (0, 1): 0", "looping\n" }, rest)
    assert.equal(expected, output:sub(1, #expected))
    assert.matches("interrupted", output)
  end)
end)

local lt = require "lunatile"
local scripts = require "spec.language.scripts"
local support = require "spec.support"
local trace = require "lunatile.kernel.trace"

local evaluate, refuses, run, tensor, zeros =
  scripts.evaluate, scripts.refuses, scripts.run, scripts.tensor, scripts.zeros

describe("Lua's traps", function()
  it("x < y and x == y name less and equal", function()
    refuses("if x < y then end", "less")
    refuses("if 0 >= alpha then end", "less_equal")
    refuses("if lt.extent('m', 1, 9) < n then end", "less")
    refuses("if x == y then end", "equal")
    refuses("if x ~= x then end", "not_equal")
    refuses("if lt.extent('m', 1, 9) == n then end", "equal")
  end)

  it("assigning to an argument is no store", function()
    refuses("y = x + 1", "never used", "lt.copy(out, x)")
  end)

  it("a Lua boolean is no condition", function()
    refuses("lt.copy(y, lt.where(x == 0, 1, 2))", "equal")
    refuses("lt.copy(y, lt.where(false, x, 2))", "Lua boolean false", "equal")
    refuses("lt.when(true, function() end)", "Lua boolean true", "equal")
  end)

  it("a comparison that only Lua has tested is an error", function()
    refuses("if x:greater(0) then --!\nlt.copy(y, x) end", "never used", "lt.when")
    refuses("local p = n:less(4) and --!\nn:less(9)\nlt.when(p, function() end)", "never used")
    refuses("if not (x:less(0) | x:less(y)):max() then end", "never used")
  end)

  it("a product that was meant to add to its c is an error", function()
    refuses("local sum = lt.registers('f32', {8, 8})\nlt.matmul(x, x, {c = sum}) --!\ny:copy(sum)",
      "never used", "`out`")
  end)

  it("what a tensor or another language would take is refused with what to write", function()
    refuses("y:fill(1)", 'no method "fill"', "lt.copy(x, value)")
    refuses("lt.copy(y, x(1, 2))", "x:slice(i, j)")
    refuses("print('n is ' .. n)", "lt.print")
    refuses("for _ in lt.steps(0, 8, 2) do end", "multiply the step")
    refuses("lt.registers('f32', lt.layout {32, 2})", "{layout = ...}")
    refuses("lt.registers({4}, 'f32')", "registers: the type")
    refuses("math.min(n, 3)", "lt.minimum")
    refuses("local t = lt.registers('f32', {2, 4}); t = t - t:max(1)", "{keep = true}")
    refuses("x:local_tile({4, 4}, {i, 0})", "after a nil")
    refuses("lt.matmul(x, x, lt.registers('f32', {8, 8}))", "{c = sum, out = sum}")
    for _, call in ipairs { "min(n, 2)", "min(2, n)", "min(x, y)", "min(x, 0.5)", "min(x, 2)" } do
      refuses("lt." .. call, "lt.minimum(x, y)")
    end
    refuses("n:max(0)", "lt.maximum(x, y)")
    for _, call in ipairs { "idx2crd(n, {2, 3})", "row_major {2, 3}(n)", "row_major {2, 3}(1, n)",
      "size(x)", "layout {n, 2}" } do
      refuses("lt." .. call, "cannot hold a traced value", "x:shape()", "`%`")
    end
  end)

  it("Lua does not test a traced bool, even one that is also used properly", function()
    for _, test in ipairs { "if p then lt.copy(y, 1) end", "if not p then end", "local _ = not p",
      "while p do end", "lt.copy(y, p and 1 or 2)", "lt.when(p or n:less(0), function() end)",
      "if x:to 'bool' then end", "if false or not p then end",
      "if lt.registers('bool', {}) then end", "if lt.shared('bool', { 4 }):slice(1) then end",
      "lt.copy(y, lt.where(x:less(0) or x:greater(1), 1, 2))" } do
      refuses(("local p = n:less(4)\nlt.when(p, function() end)\n%s"):format(test), "always true")
    end
    refuses("local p = n:less(4)\nlt.when(p, function() end)\nif p == true then end", "`==`")
    support.refuses(function()
      run(function(flag) return flag and nil end, zeros("bool", { 1 }))
    end, "always true")
  end)

  it("nor is Lua the only user of a scalar, which it would take for true even if 0", function()
    for _, test in ipairs { "if ids:slice(0) then y:copy(1) end", "if not (n % 2) then end",
      "local flag = x:slice(0, 0) --!\ny:copy(flag and 1 or 2)" } do
      refuses(test, "always true, even 0", "not_equal(0)")
    end
    assert.equal(6, (evaluate(function(x)
      local total = nil
      for i = 0, 2 do
        total = total and total + x:slice(i) or x:slice(i)
      end
      return total or 0
    end, tensor("i32", { 1, 2, 3 }))))
  end)

  it("but Lua may ask whether there is a mask, and choose one", function()
    assert.same({ 0, 2, 0 }, (evaluate(function(x, given, rising)
      local mask = nil
      for _, own in ipairs { rising and x:greater(1) or x:less(1), given or x:less(0) } do
        mask = mask and mask & own or own
      end
      if mask then
        x = lt.where(mask, x, 0)
      end
      return mask ~= nil and x
    end, tensor("i32", { 1, 2, 3 }), tensor("bool", { true, true, false }), true)))
  end)

  it("a step, a block coordinate or a number argument is not compared with a number", function()
    for _, test in ipairs { "k == 0", "k == 3", "2 ~= k % 4", "k == 1000", "k == #x:shape()",
      "({ k = k }).k == 1", "(function() return k == 5 end)()", "i == 2", "n == 7", "alpha == 0.25",
      "ids:slice(k) == 0", "coroutine.wrap(function() return k == 1 end)()" } do
      refuses("local i = lt.block_coordinates(4)\nfor k in lt.steps(8) do\n"
        .. ("if %s then end --!\nend"):format(test), "`==`", "equal")
    end
    refuses("lt.when(n:less(4), function()\nif n == 1 then end --!\nend)", "`==`")
    refuses("pcall(lt.exp, 'x')\nlocal count = 0 while count ~= n do count = count + 1 end", "`==`")
    refuses("for k in lt.steps(8) do if ({ true })[k] then end end", "cannot pick an entry")
    refuses("local list = { 0, 0 }\nlist[n] = 1", "cannot pick an entry")
    refuses("for _ in pairs(x) do end", "no Lua table")
    refuses("for _ = 1, n do end", "use `for k in lt.steps(count)`")
  end)

  it("nor is an extent, unless every launch would give the same answer", function()
    local extent = "local m = lt.extent('m', 2, 2000)\n"
    for _, test in ipairs { "m == 2", "m % 4 ~= 0", "m == 1000", "#x:shape() == m" } do
      refuses(extent .. ("if %s then end"):format(test), "known only at launch", "lt.equal")
    end
    refuses(extent .. "local _ = ({ 1, 2 })[m]", "cannot pick an entry")
    scripts.trace(function(m) assert(m and m ~= 1 and m ~= 2001 and m ~= nil and m + 0 == m) end,
      lt.extent("m", 2, 2000))
  end)

  it("but a tile may be tested for being there, and be a key", function()
    assert.same({ 3 }, (evaluate(function(x, n, bias)
      local seen = { [x] = 1 }
      local is_there = x ~= nil and n ~= false and n ~= "none" and x ~= lt.all and x ~= seen
      return is_there and (bias or x) + seen[x] + n
    end, tensor("i32", { 1 }), 1)))
  end)

  it("a loop's body is the same on every pass", function()
    refuses("local total = 0\nfor _ in lt.steps(4) do\ntotal = total + x --!\nend", "outlives",
      "device loop at k.lua:2")
    refuses("local last\nfor k in lt.steps(4) do last = k end\nlt.copy(y, last)",
      "device loop at k.lua:2")
    refuses("local offset = 0\nfor _ in lt.steps(4) do --!\nlt.copy(y:slice(offset), 1)\n"
      .. "offset = offset + 2 end", "device loop differs", "the variable offset")
    refuses("local count = 0\nfor _ in lt.steps(4) do count = count + 1 end --!\nlt.copy(y, count)",
      "the variable count")
    refuses("for _ in lt.steps(4) do \nfor _ in lt.steps(2) do --!\n"
      .. "lt.copy(y, math.random()) end end", "device loop differs", "at k.lua:3")
    refuses("local first = true\nfor _ in lt.steps(4) do --!\nif first then lt.copy(y, 0) end\n"
      .. "first = false end", "device loop differs", "at k.lua:3")
  end)

  it("a change that only the code after the body reads is seen too", function()
    for variable, change in pairs { state = "state.inner.count = state.inner.count + 1",
      list = "list[#list + 1] = x", a = "a, b = b, a", tick = "tick()" } do
      local text = "local state, list, a, b = { inner = { count = 0 } }, {}, x, y\n"
        .. "local tick = (function(ticks) return function() ticks = ticks + 1 end end)(0)\n"
      refuses(text .. ("for _ in lt.steps(4) do %s end"):format(change), "variable " .. variable)
      refuses(text .. ("lt.when(n:less(4), function() %s end)"):format(change),
        "variable " .. variable)
    end
    refuses("local seen\nlt.when(n:less(4), function() seen = true end)", "variable seen")
    refuses("local ran\nfor _ in lt.steps(n) do ran = true end", "ran, but may have no steps")
  end)

  it("but a body may fill a memo, and keep its own values in outer variables", function()
    assert.same({ 8 }, (evaluate(function(x, n)
      local total, memo, scratch = lt.registers("i32", { 1 }), {}, {}
      local held
      for _ in lt.steps(2) do
        memo.layout, memo.shape = memo.layout or lt.layout(4), { 1 }
        for _ in lt.steps(n) do
          held = x + 1
          scratch.sum = total + held
          lt.copy(total, scratch.sum)
        end
      end
      return total
    end, tensor("i32", { 1 }), 2)))
  end)

  it("nothing leaves a device loop early", function()
    for _, exit in ipairs { "break", "return", "goto done" } do
      refuses(("for _ in lt.steps(4) do --!\n%s end\n::done::"):format(exit), "left by break")
    end
    refuses("pcall(function() for _ in lt.steps(4) do error 'no' end end) --!\nlt.copy(y, 1)",
      "left by")
    refuses("local advance = lt.steps(4) --!\nadvance()", "left before its end")
    refuses("for _ in lt.steps(4) do\nerror 'its own' end", "its own")
  end)

  it("nothing but a write outlives lt.when", function()
    refuses("local t\nlt.when(n:less(4), function() t = x + 1 end)\nlt.copy(y, t)",
      "lt.when at k.lua:2")
    refuses("local scale = 1\nlt.when(n:less(4), function() scale = 2 end)",
      "changes the variable scale")
    refuses("lt.when(n:less(4), function() return x end)", "returns nothing")
    refuses("lt.when(x:less(4), function() end)", "must be one bool")
  end)
end)

describe("a kernel's function", function()
  it("multiplies matrices that its tiles overhang", function()
    local a, b = scripts.numbered({ 5, 7 }, "bf16"), scripts.numbered({ 3, 7 }, "bf16")
    local out = zeros("f32", { 5, 3 })
    run(function(p, q, into)
      local i, j = lt.block_coordinates(lt.ceil_div(into:shape(), { 4, 2 }))
      local sum = lt.registers("f32", { 4, 2 })
      for k in lt.steps(lt.ceil_div(p:shape()[2], 4), { stages = 2 }) do
        lt.einsum("mk,nk->mn", p:local_tile({ 4, 4 }, { i, k }), q:local_tile({ 2, 4 }, { j, k }),
          { c = sum, out = sum })
      end
      lt.copy(into:local_tile({ 4, 2 }, { i, j }), lt.relu(sum))
    end, a, b, out)
    assert.same(lt.einsum("mk,nk->mn", a, b, { type = "f32" }):to_table(), out:to_table())
  end)

  it("loops between ends that were loaded or given, and branches", function()
    local out = zeros("i32", { 3 })
    run(function(ends, into, n)
      local i = lt.block_coordinates "3:1"
      local total = lt.registers("i32", {})
      for k in lt.steps(ends:slice(i), ends:slice(i + 1)) do
        for j in lt.steps(n) do
          lt.when(j:not_equal(1), function() lt.copy(total, total + k) end)
        end
      end
      lt.copy(into:slice(i), total)
    end, tensor("i64", { 1, 4, 4, 6 }), out, 3)
    assert.same({ 12, 0, 18 }, out:to_table())
    refuses("for _ in lt.steps(n << 40) do end", "must fit in an i32")
  end)

  it("has a place for each mode of a grid, whose layout may order the blocks", function()
    for _, grid in ipairs { lt.layout "((2,2),2):((1,4),2)", { { 2, 2 }, 2 } } do
      local out = zeros("i32", { 4, 2 })
      local function number(into)
        local i, j = lt.block_coordinates(grid)
        lt.copy(into:slice(i, j), lt.round_up(10 * i + j, 2) + lt.ceil_div(i, 2))
      end
      run(number, out)
      assert.same({ { 0, 2 }, { 11, 13 }, { 21, 23 }, { 32, 34 } }, out:to_table())
      assert.equal(type(grid) ~= "table" and grid or nil, scripts.trace(number, out).order)
    end
  end)

  it("may name what is out of range where it never runs", function()
    local out = tensor("f32", { 1 })
    run(function(empty, into)
      for k in lt.steps(empty:shape()[1]) do
        lt.copy(into, empty:slice(k))
      end
      for k in lt.steps(1) do
        lt.when(k:greater(0), function() lt.copy(into:slice(k - 1), 5) end)
      end
    end, zeros("f32", { 0 }), out)
    assert.same({ 1 }, out:to_table())
  end)

  it("traces the innermost of n loops n + 1 times", function()
    local count = { 0 }
    local function nest(depth)
      for _ in lt.steps(2) do
        count[1] = count[1] + (depth == 1 and 1 or nest(depth - 1))
      end
      return 0
    end
    scripts.trace(function() nest(10) end)
    assert.is_true(count[1] <= 11)
  end)

  it("names params after its parameters, and arrays safely", function()
    local spec = lt.spec("f32", lt.layout(4))
    local traced = scripts.trace(function(float, n, mode, out, ...)
      lt.copy(out, mode == "scale" and float * n + ...)
    end, spec, 2, "scale", spec, spec)
    local seen = {}
    for i, param in ipairs(traced.params) do
      seen[i] = ("%s %s %s"):format(param.name, param.type, param.access)
    end
    assert.same({ "float f32 read", "n i64 nil", "out f32 write", "argument5 f32 read" }, seen)
    assert.matches("^float_%d+$", scripts.instructions(traced, "load")[1].array.name)
  end)

  it("has an escape to CUDA, with an equivalent for the CPU", function()
    local function halved(x)
      return lt.cuda { "ldexpf($1, $2)", x, -1, cpu = function(a, e) return a * 2.0 ^ e end }
    end
    local x, out = tensor("bf16", { 3, 5 }), zeros("f32", { 2 })
    run(function(a, into) lt.copy(into, halved(a)) end, x, out)
    assert.same({ 1.5, 2.5 }, out:to_table())
    local escape = scripts.instructions(scripts.trace(function(a) halved(a) end, x), "cuda")[1]
    assert.same({ "f32", "f32", "i32" }, { escape.type, escape[1].type, escape[2].type })
    refuses("lt.copy(y, lt.cuda { '$1', x })", "the CPU cannot run CUDA")
    refuses("lt.copy(y, lt.cuda { '$1 + $2', x })", "names $2")
  end)

  it("prints tiles", function()
    local output = support.shell(support.command .. " -e " .. support.quote [[
      local lt = require "lunatile"
      lt.kernel(function(x) lt.print("x", x, x:sum()) end)(lt.device "cpu":from_table("i8",
        {4, 5}))]])
    assert.equal("x at (0): 4 9\nx at (1): 5 9\n", output)
  end)

  it("is refused where it cannot be a kernel", function()
    refuses("lt.copy(y, lt.device 'cpu':tensor('f32', lt.layout(8)))",
      "not one of the kernel's arguments")
    refuses("lt.kernel(function(_) end)(x)", "takes tensors, not tiles")
    refuses("lt.copy(x + 1, y)", "a value that was computed")
    refuses("lt.copy(ids, x)", "a source of shape {8, 8} does not fit a destination of shape {8}")
    refuses("lt.block_coordinates(2)\nlt.block_coordinates(2)", "call it once")
    refuses("lt.block_coordinates(n)", "cannot be a traced value")
    refuses("lt.block_coordinates '4:2'", "no gap or repeat")
    refuses("lt.registers('f32', { 4, 4 }, { layout = '(4,2):(1,4)' })", "each 1-D index")
    refuses("lt.shared('f32', '(4,4):(1,1)')", "an offset of its own")
    refuses("lt.copy(y, x, { by = 1 })", "by must be a tiled copy")
    support.refuses(function() scripts.trace(function(n) return n end, 1) end, "returns nothing")
    support.refuses(function()
      scripts.trace(function(x) x:sum() end, lt.spec("f32", lt.layout(lt.extent("m", 1, 9))))
    end, "{m} is known only at launch")
  end)

  it("iterates index arithmetic and views in time that grows evenly", function()
    local hashed, shuffled = {}, {}
    for i = 1, 24 do
      hashed[i], shuffled[i] = i - 1, i - 1
      for round = 1, 40 do
        hashed[i] = (hashed[i] * hashed[i] + hashed[i] // 3 + round) % 97
        shuffled[i] = shuffled[i] % 4 * 6 + shuffled[i] // 4
      end
    end
    assert.same(hashed, (evaluate(function(x)
      local hash = x:coordinates(0)
      for round = 1, 40 do
        hash = (hash * hash + hash // 3 + round) % 97
      end
      return hash
    end, zeros("i32", { 24 }))))
    assert.same(shuffled, (evaluate(function(x)
      x = x + x:coordinates(0)
      for _ = 1, 40 do
        x = x:reshape(4, 6):permute(1, 0):reshape(24)
      end
      return x
    end, zeros("i32", { 24 }))))
    assert.equal(3 * 40 + 6, (evaluate(function(x)
      x = x:local_tile({ 24 }, { 0 })
      for _ = 1, 40 do
        x = x:reshape(4, 6):permute(1, 0):reshape(24) + 1
      end
      return x:sum()
    end, tensor("i32", { 1, 2, 3 }))))
    refuses("local r = lt.registers('f32', { 4, 6 })\n"
      .. "for _ = 1, 99 do r = r:permute(1, 0):reshape(4, 6) end", "views of views")
  end)

  it("is held to limits", function()
    refuses("lt.registers('f32', { 1 << 20, 1 << 20 })", "at most 4194304 elements")
    refuses("for _ = 1, 1e9 do lt.print() end", "at most 100000 instructions")
    refuses("local function nest() for _ in lt.steps(2) do nest() end end nest()",
      "at most 16 deep")
  end)
end)

describe("a trace", function()
  local function assert_is_over()
    assert.same({ 2 }, lt.copy(zeros("i32", { 1 }), tensor("i32", { 2 })):to_table())
    assert.is_nil(debug.gethook())
  end

  it("ends with an error, even in a coroutine, and cannot be suspended", function()
    local function traced(body) return coroutine.resume(coroutine.create(scripts.trace), body) end
    assert.is_false((traced(function() for _ in lt.steps(2) do error "stop" end end)))
    assert_is_over()
    assert.matches("yield", select(2, traced(function() coroutine.yield() end)))
    assert_is_over()
  end)

  it("keeps its tiles to itself, even from one inside it", function()
    local kept
    scripts.trace(function(n)
      kept = n
      support.refuses(function() scripts.trace(function() lt.print(n) end) end, "another trace")
      lt.print(n + 1)
    end, 1)
    support.refuses(function() return kept + 1 end, "works only inside")
    support.refuses(function() scripts.trace(function() lt.print(kept) end) end, "another trace")
  end)

  it("goes on calling a host's hook, which can interrupt it", function()
    local calls = 0
    local function hook()
      calls = calls + 1
      assert(calls < 50, "time is up")
    end
    debug.sethook(hook, "", 1000)
    local ok, message = pcall(trace.run, function() while true do end end, {}, {})
    local after = debug.gethook()
    debug.sethook()
    assert.same({ false, hook }, { ok, after })
    assert.matches("time is up", message)
    assert_is_over()
  end)
end)

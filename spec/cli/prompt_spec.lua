local lt = require "lunatile"
local open_terminal = require "spec.cli.terminal"
local support = require "spec.support"

local CTRL_C, CTRL_D, UP, LEFT = "\3", "\4", "\27[A", "\27[D"

local function open_prompt(environment, words)
  local terminal = open_terminal(words or "", environment)
  terminal:await "\n> "
  return terminal
end

describe("the prompt", function()
  it("prints expressions, with the library in scope", function()
    local prompt <close> = open_prompt()
    assert.equal("(4,8):(8,1)\tnil\t3", prompt:enter "row_major{4, 8}, nil, 1 + 2")
    assert.equal("true", prompt:enter "lt.coalesce == coalesce")
    assert.equal("", prompt:enter "x = 1")
    assert.equal("", prompt:enter "")
  end)

  it("lets a global hide a name of the library, and leaves the library whole", function()
    local prompt <close> = open_prompt()
    prompt:enter "size = 7"
    assert.equal("7\t6\t7", prompt:enter "size, lt.size{2, 3}, _G.size")
    prompt:enter "size = nil"
    assert.equal("6\tnil", prompt:enter "size{2, 3}, _G.size")
  end)

  it("keeps the locals that a line declares", function()
    local prompt <close> = open_prompt()
    prompt:enter "local a, b <const> = 2, 3"
    prompt:enter "local function twice(x) return 2 * x end"
    prompt:enter "local t <close> = device 'cpu':tensor('i32', layout(1))"
    assert.equal("10\t0", prompt:enter "twice(a + b), t:get(0)")
    prompt:enter "local size = size{a, b}"
    prompt:enter "local later"
    prompt:enter "later, a = 1, 5"
    assert.equal("6\t1\t5\tnil\tnil", prompt:enter "size, later, a, _G.later, _G.a")
  end)

  it("runs a Lua kernel, and traces it again when a variable that it reads changes", function()
    local prompt <close> = open_prompt()
    prompt:enter "local t, a = device 'cpu':tensor('i32', layout(1)), 1"
    prompt:enter "add = kernel(function(x) copy(x, x + a + _ENV['' .. 'b']) end)"
    prompt:enter "more = kernel(function(x) copy(x, x + a + b) end)"
    for _, change in ipairs { "b = 10", "a = 2", "b = 100" } do
      prompt:enter(change .. "; add(t); more(t)")
    end
    assert.equal("250\tkernel unnamed(x)", prompt:enter "t:get(0), add")
  end)

  it("survives the reuse of Lua's own names", function()
    local prompt <close> = open_prompt()
    prompt:enter "type, table = 'bf16', {}"
    prompt:enter "local load, print = 1, 2"
    assert.equal("spec bf16 4:1 align 16\t3", prompt:enter "spec(type, layout(4)), load + print")
  end)

  it("shows what a table holds, even one that is cyclic or huge", function()
    local prompt <close> = open_prompt()
    assert.equal('{1, "a\\n", [true] = 4:1, x = {y = 2}}',
      prompt:enter "{1, 'a\\n', x = {y = 2}, [true] = layout(4)}")
    prompt:enter "t = {} t.t = t"
    assert.equal("{t = {...}}", prompt:enter "t")
    prompt:enter "for i = 1, 1000000 do t[i] = i end"
    assert.matches("^{1, 2, .*, 40, %.%.%.}$", prompt:enter "t")
  end)

  it("shows a tensor's values, if it has any to read", function()
    local prompt <close> = open_prompt()
    prompt:enter "t = device 'cpu':from_table('f32', {{1, 2.5}, {-30, 4}})"
    assert.equal("tensor f32 (2,2):(2,1) on cpu\n[[  1.    2.5]\n [-30.    4. ]]\n7",
      prompt:enter "t, 7")
    assert.equal("{tensor f32 (2,2):(2,1) on cpu}", prompt:enter "{t}")
    assert.equal("tensor (freed)\tnil", prompt:enter "t, (t:free())")
    assert.not_matches("\n", prompt:enter "device{arch = 'sm_80'}:tensor('f32', layout(4))")
  end)

  it("draws a bare layout", function()
    local prompt <close> = open_prompt()
    for _, text in ipairs { "(4,8):(8,1)", "_8:_1", "Sw<2,0,2> o (4,4):(4,1)" } do
      assert.equal(lt.show(text, { color = false }), prompt:enter(text))
    end
    assert.matches("column 10: expected an integer", prompt:enter "(4,8):(8,")
  end)

  it("fits a picture to the terminal, in colour", function()
    local prompt <close> = open_prompt "NO_COLOR="
    local picture, colours = prompt:enter "(4,64):(64,1)":gsub("\27%[[%d;]*m", "")
    assert.is_true(colours > 0)
    local width = #picture:match "[^\n]*$"
    assert.is_true(width > 70 and width <= 80, picture)
  end)

  it("asks for more lines until a statement or an expression is whole", function()
    local prompt <close> = open_prompt()
    prompt:type "for i = 1, 2 do -- a comment\r"
    prompt:await "\n>> "
    prompt:type "\tprint(i)\r"
    prompt:await "\n>> "
    assert.equal("1\n2", prompt:enter "end")
    prompt:type "1 +\r"
    prompt:await "\n>> "
    assert.equal("3", prompt:enter "2")
  end)

  it("understands the habits of other prompts", function()
    local prompt <close> = open_prompt()
    assert.equal(prompt:enter "help(composition)", prompt:enter "help composition")
    assert.matches("Ctrl%-D leaves", prompt:enter "exit")
    prompt:enter "quit = false"
    assert.equal("false", prompt:enter "quit")
    assert.matches('in quotes: layout "(4,8):(8,1)"', prompt:enter "size((4,8):(8,1))", 1, true)
  end)

  it("reports errors and goes on", function()
    local prompt <close> = open_prompt()
    assert.matches("^stdin:1: unexpected symbol", prompt:enter "x = = 1")
    assert.matches("^stdin:1: composition[^\n]*$",
      prompt:enter 'composition("(4,4):(1,10)", "(3,3):(1,1)")')
    assert.matches("stack overflow", prompt:enter "function f() return 1 + f() end f()")
    assert.matches("no text",
      prompt:enter "setmetatable({}, {__tostring = function() error 'no text' end})")
    assert.equal("nil", prompt:enter "error()")
    assert.equal("2", prompt:enter "1 + 1")
  end)

  it("edits a line, and keeps text that is not ASCII in the C locale", function()
    local prompt <close> = open_prompt()
    assert.equal("123", prompt:enter("13" .. LEFT .. "2"))
    assert.equal("aéb\t4", prompt:enter "'aéb', #'aéb'")
  end)

  it("completes names, fields and methods", function()
    local prompt <close> = open_prompt()
    prompt:enter "matrix = row_maj\t{4, 8}"
    assert.equal("32", prompt:enter "matri\t:cosi\t()")
    assert.equal("6\t3", prompt:enter "lt.siz\t{2, 3}, math.floo\t(3.5)")
    assert.equal("1", prompt:enter "layout{2, 3}:dep\t()")
    prompt:type "matrix:logical_\t"
    prompt:await "\nlogical_divide   logical_product\n"
    prompt:await "> matrix:logical_"
    assert.equal(tostring(lt.logical_divide("(4,8):(8,1)", 2)), prompt:enter "d\t(2)")
  end)

  it("runs none of the user's code to complete", function()
    local prompt <close> = open_prompt()
    prompt:enter "trap = setmetatable({}, {__index = function() sprung = true end})"
    prompt:type("trap.a.b\t" .. CTRL_C)
    prompt:await "^C\n> "
    assert.equal("nil", prompt:enter "sprung")
  end)

  it("gives help on a function, a method and a value", function()
    local prompt <close> = open_prompt()
    local text = prompt:enter "help(composition)"
    assert.matches("R(i) = A(B(i))", text, 1, true)
    assert.matches("Example:\n.*lt.composition%(a, b%)", text)
    assert.equal(text, prompt:enter "help 'composition'")
    assert.equal(text, prompt:enter "help(layout(4).composition)")
    assert.matches("^Device:tensor%(", prompt:enter "help(device 'cpu'.tensor)")
    assert.matches("^Methods of Device:.*load_npy", prompt:enter "help(device 'cpu')")
    assert.matches("algebra +Composing", prompt:enter "help")
    assert.matches("no value", prompt:enter "help(compositoin)")
    assert.matches("no entry", prompt:enter "help(print)")
  end)

  it("opens after a script under -i, and leaves on Ctrl-D", function()
    local prompt <close> = open_prompt(nil, "-i -e 'x = 41'")
    assert.equal("42", prompt:enter "x + 1")
    prompt:type(CTRL_D)
    assert.equal(0, prompt:finish())
  end)
end)

describe("the prompt's history", function()
  local function with_history(path)
    return open_prompt("LUNATILE_HISTORY=" .. support.quote(path))
  end

  it("recalls whole entries, from prompts that were open at one time", function()
    local path = support.temp_dir() .. "/history"
    local first <close> = with_history(path)
    local second <close> = with_history(path)
    first:type "6 *\r"
    first:await ">> "
    first:enter "7"
    second:enter "1 + 1"
    assert.equal("2", second:enter(UP))
    local third <close> = with_history(path)
    third:type(UP .. UP .. "\r")
    third:await "\n42\n> "
  end)

  it("leaves alone a file that is not a history", function()
    local path = support.write_file(support.temp_dir() .. "/notes", "precious\n")
    local prompt <close> = with_history(path)
    assert.equal("2", prompt:enter "1 + 1")
    assert.equal("precious\n", (support.shell("cat " .. support.quote(path))))
  end)

  it("works when it cannot be saved", function()
    local prompt <close> = with_history(support.temp_dir() .. "/absent/history")
    prompt:enter "1 + 1"
    assert.equal("2", prompt:enter(UP))
  end)
end)

describe("Ctrl-C", function()
  local spin = "function spin() print('spin' .. 'ning') while true do end end"

  local function interrupt(prompt, line)
    prompt:type(line .. "\r")
    prompt:await "spinning\n"
    prompt:type(CTRL_C)
    prompt:await "interrupted!\n> "
  end

  it("abandons what is being typed", function()
    local prompt <close> = open_prompt()
    prompt:type "do x = 1\r"
    prompt:await ">> "
    prompt:type("end" .. CTRL_C)
    prompt:await "^C\n> "
    assert.equal("nil", prompt:enter "x")
  end)

  it("stops each running line and keeps the state", function()
    local prompt <close> = open_prompt()
    prompt:enter(spin)
    prompt:enter "kept = layout(8)"
    for _, line in ipairs {
      "spin()",
      "pcall(spin) while true do pcall(function() while true do end end) end",
      "coroutine.wrap(function() coroutine.resume(coroutine.create(spin)) while 1 do end end)()",
      "do local _ <close> = setmetatable({}, {__close = function() tidy = true end}) spin() end",
    } do
      interrupt(prompt, line)
    end
    assert.equal("8:1\ttrue", prompt:enter "kept, tidy")
    assert.equal("500000500000", prompt:enter "n = 0 for i = 1, 1000000 do n = n + i end print(n)")
  end)

  it("leaves coroutines working as they do in Lua", function()
    local prompt <close> = open_prompt()
    prompt:enter "f = coroutine.wrap(function(a) error({coroutine.yield(a + 1)}) end)"
    assert.equal("2\tfalse\t{5}", prompt:enter "f(1), pcall(f, 5)")
  end)

  it("stops a long contraction on the CPU", function()
    local prompt <close> = open_prompt()
    prompt:enter "a = device 'cpu':tensor('f32', layout({2048, 1 << 22}, {0, 0}))"
    prompt:type "print('spin' .. 'ning') einsum('mk,nk->mn', a, a)\r"
    prompt:await "spinning\n"
    os.execute "sleep 0.3"
    prompt:type(CTRL_C)
    prompt:await "interrupted!\n> "
    assert.equal("0.0", prompt:enter "a:get(0)")
  end)

  local on_hardware = support.on_hardware(it, pending, "work in the background")
  on_hardware("stops a wait for the GPU, whose kernel goes on", function()
    local setup = support.write_file(support.temp_dir() .. "/setup.lua", [=[
      local lt = require "lunatile"
      x = lt.device "cuda":tensor("i32", lt.layout(1))
      slow = x:device():kernel { name = "slow",
        params = { { name = "x", type = "i32", access = "write" } },
        source = [[extern "C" __global__ void slow(int *x) {
          for (const long long start = clock64(); clock64() - start < 4000000000;) {}
          *x = 7;
        }]] }]=])
    local prompt <close> = open_prompt(nil, "-i " .. support.quote(setup))
    prompt:type "slow:launch({grid = 1, block = 1}, x) print('spin' .. 'ning') got = x:get(0)\r"
    prompt:await "spinning\n"
    os.execute "sleep 0.1"
    prompt:type(CTRL_C)
    prompt:await "interrupted!\n> "
    assert.equal("nil\t7", prompt:enter "got, x:get(0)")
  end)

  it("is an error in a script, and ends one that goes on regardless", function()
    local script = ("-e %s -e "):format(support.quote(spin))
    local plain <close> = open_terminal(script .. "'spin()'")
    plain:await "spinning\n"
    plain:type(CTRL_C)
    plain:await "lunatile: interrupted!\n"
    assert.equal(1, plain:finish())

    local stubborn <close> = open_terminal(script .. "'print(pcall(spin)) spin()'")
    stubborn:await "spinning\n"
    stubborn:type(CTRL_C)
    stubborn:await "false\tinterrupted!\nspinning\n"
    stubborn:type(CTRL_C)
    assert.equal(128 + 2, stubborn:finish())
  end)
end)

local lt = require "lunatile"
local support = require "spec.support"

describe("the lunatile command", function()
  local folder = support.temp_dir()

  ---Runs the command with the rest of a shell command line.
  local function run(rest)
    local output, _, code = support.shell(support.quote(support.command) .. " " .. rest)
    return output, code
  end

  local function script(text)
    return support.quote(support.write_file(folder .. "/script.lua", text))
  end

  it("prints its version", function()
    assert.same({ "lunatile " .. lt.version .. "\n", 0 }, { run "--version" })
  end)

  it("prints its usage on request, on standard output", function()
    local output, code = run "--help 2>/dev/null"
    assert.matches("^usage: lunatile", output)
    assert.equal(0, code)
  end)

  it("passes a script its arguments, even those that look like options", function()
    local path = script "print(#arg, arg[0]:match '[^/]*$', arg[1], ...)"
    assert.same({ "2\tscript.lua\ta b\ta b\t--help\n", 0 }, { run(path .. " 'a b' --help") })
  end)

  it("runs -e code in order, before the script", function()
    assert.same({ "6\n", 0 }, { run("-e 'x = 2' -e 'x = x * 3' " .. script "print(x)") })
  end)

  it("reads a script from standard input", function()
    assert.same({ "given\n", 0 }, { run("- given <" .. script "print(...)") })
  end)

  it("runs standard input when it has nothing else to run", function()
    assert.same({ "piped\n", 0 }, { run("<" .. script "print 'piped'") })
    assert.same({ "1\n", 0 }, { run("-e 'print(1)' <" .. script "print 'piped'") })
  end)

  it("agrees with lua5.4 on its command line", function()
    support.write_file(folder .. "/helper.lua", "return { answer = 42 }")
    support.write_file(folder .. "/tune", "print('a file', ...)")
    script "print(#arg, arg[0]:match '.*%.lua$', arg[-1] and arg[-1]:match '^%-.*', ...)"
    for _, words in ipairs {
      "script.lua -e x", "-- script.lua -- 1", "-e 'arg[1] = 5' script.lua 4", "'-eprint(1)'",
      "-l helper -e 'print(helper.answer)'", "-lhelper -e 'print(helper.answer)'",
      "-l h=helper -e 'print(h.answer, helper)'", "-l absent", "- 1 2 <script.lua", "<script.lua",
      "-e 'print(#arg, arg[1])'", "-e 'print(started)'", "-E -e 'print(started)'", "-- tune 1",
      "./tune 2", "-e 'error {}'", "-e 'os.exit(false)'", "-e 'return 3'",
      "-W -e 'warn \"late\"' 2>&1", "-e 'print(layout, lt, help)'",
    } do
      local function outcome(command)
        local line = "cd %s && LUA_INIT='started = 1' LUA_PATH='./?.lua' %s 2>/dev/null %s"
        return { support.shell(line:format(support.quote(folder), command, words)) }
      end
      assert.same(outcome "lua5.4", outcome(support.quote(support.command)), words)
    end
  end)

  it("reads a pipe line by line under -i, after the script", function()
    local input = support.write_file(folder .. "/input",
      "\u{FEFF}x + 1\r\nerror 'no'\r\nif x then\r\nprint(size{x, 2}) end\r\n_PROMPT = '? '\r\ndo")
    local output, code = run(("-i %s <%s"):format(script "x = 3", support.quote(input)))
    assert.equal(("lunatile %s\n> 4\n> stdin:1: no\n> >> 6\n> ? >> \n%s\n? \n"):format(lt.version,
      "stdin:1: 'end' expected near <eof>"), output)
    assert.equal(0, code)
  end)

  it("loads no CUDA library until one is needed", function()
    local output = run("-i </dev/null " .. script [[
      local lt = require "lunatile"
      lt.show(lt.layout { 4, 8 })
      lt.device "cpu":tensor("f32", lt.layout(4)):fill(1)
      print(io.open "/proc/self/maps":read "a")]])
    assert.matches("libc.so", output, 1, true)
    assert.not_matches("libcuda", output)
    assert.not_matches("libnvrtc", output)
  end)

  it("carries the library inside itself", function()
    local output = support.shell(("cd / && LUA_PATH= LUA_CPATH= %s %s"):format(
      support.quote(support.command), script 'print(require "lunatile".layout { 2, 3 })'))
    assert.equal("(2,3):(1,2)\n", output)
  end)

  it("reports an error on standard error, with its line and a traceback", function()
    local output, code = run(script "print 'fine'\nerror 'boom'" .. " >/dev/null")
    assert.matches("^lunatile: [^\n]*script.lua:2: boom\nstack traceback:", output)
    assert.equal(1, code)
  end)

  it("blames the script for what the library refuses", function()
    local output, code = run(script 'local lt = require "lunatile"\nlocal l = lt.layout "(2,"')
    assert.matches("^lunatile: [^\n]*script.lua:2: ", output)
    assert.equal(1, code)
  end)

  it("blames a tail call's own line", function()
    for _, call in ipairs { "lt.plan {}", "lt.spec()", "t:fill 'x'", "t:view()" } do
      local output = run(script(table.concat({ 'local lt = require "lunatile"',
        'local t = lt.device "cpu":tensor("f32", lt.layout(1))', "return " .. call }, "\n")))
      assert.matches("^lunatile: [^\n]*script.lua:3: ", output)
    end
  end)

  it("runs a script saved with CRLF and a byte-order mark", function()
    local output = run(script "\u{FEFF}print 'fine'\r\nerror 'boom'\r\n")
    assert.matches("^fine\nlunatile: [^\n]*script.lua:2: boom", output)
  end)

  it("reports errors that are not strings", function()
    local output, code = run [[-e 'error(setmetatable({}, {__tostring = function()
      return "described" end}))']]
    assert.matches("^lunatile: described", output)
    assert.equal(1, code)
  end)

  it("reports a syntax error", function()
    local output, code = run(script "local = 1")
    assert.matches("script.lua:1: <name> expected", output)
    assert.equal(1, code)
  end)

  it("names a script that it cannot open", function()
    local output, code = run(support.quote(folder .. "/absent.lua"))
    assert.matches("cannot open [^\n]*absent.lua", output)
    assert.equal(1, code)
  end)

  it("refuses a bad command line with status 2", function()
    for words, cause in pairs { ["--fast"] = "--fast is not an option", ["-e"] = "needs code" } do
      local output, code = run(words)
      assert.matches(cause, output, 1, true)
      assert.equal(2, code)
    end
  end)

  it("exits with the script's status", function()
    assert.same({ "", 7 }, { run "-e 'os.exit(7)'" })
  end)

  it("runs finalizers before it exits, after an error too", function()
    local output = run(script [[
      kept = setmetatable({}, { __gc = function() print "finalized" end })
      error "boom"
    ]] .. " 2>/dev/null")
    assert.equal("finalized\n", output)
  end)
end)

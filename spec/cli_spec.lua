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

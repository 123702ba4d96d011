-- How files are replaced. Each writer shares one mechanism, so `save_npy` stands for them in most.
local lt = require "lunatile"
local support = require "spec.support"

local cpu, quote = lt.device "cpu", support.quote
local seven = cpu:from_table("i8", { 7 })

local folder
before_each(function() folder = support.temp_dir() end)

local function run(command)
  return (support.shell(("cd %s && PATH=%s:$PATH && %s")
    :format(quote(folder), quote(support.build), command)))
end

local function script(text)
  return "lunatile -e " .. quote('local lt = require "lunatile" ' .. text)
end

local KILL = 'os.execute "kill -9 $PPID"'

describe("a file that is written", function()
  it("is the old one if the process is killed half way through save_npy", function()
    seven:save_npy(folder .. "/kept.npy")
    for _, name in ipairs { "kept.npy", "new.npy" } do
      run(script(([[
        local Draft = require "lunatile.core".classes.Draft
        local write, parts = Draft.write, 0
        function Draft:write(data)
          parts = parts + 1
          return parts == 3 and %s or write(self, data)
        end
        lt.device "cpu":tensor("c128", lt.layout((1 << 20) + 1)):save_npy %q]]):format(KILL, name)))
    end
    assert.same({ 7 }, cpu:load_npy(folder .. "/kept.npy"):to_table())
    assert.matches("^kept.npy\nkept.npy.%x+.draft\nnew.npy.%x+.draft\n$", run "ls -A")
  end)

  it("is the old one if bench is killed, and the draft has the finished rows", function()
    support.write_file(folder .. "/list.lua", ([[
      local plan = lt.plan
      function lt.plan(request) return request[1] == "j,j" and %s or plan(request) end
      return {{"i,i", extents = {i = 2}}, {"j,j", extents = {j = 2}}}]]):format(KILL))
    run("echo old | tee a.csv >a.svg; lunatile bench list.lua --device cpu --output a.csv"
      .. " --plot a.svg")
    assert.equal("old\nold\n", run "cat a.csv a.svg")
    assert.matches('^problem,[^\n]*\n1,"i,i",[^\n]*\n$', run "cat a.csv.*.draft")
  end)

  it("is the old one if the rows do not fit", function()
    assert.matches("a.json: File too large; it is unchanged", run("echo old >a.json; trap '' XFSZ;"
      .. " ulimit -f 1; lunatile bench i,i i=1:9:1 --device cpu --output a.json"), 1, true)
    assert.equal("a.json\nold\n", run "ls -A; cat a.json")
  end)

  it("is reached through links, and keeps its permissions", function()
    run("mkdir sub && seq 1000 >own.npy && chmod 640 own.npy && ln -s ../own.npy sub/inner.npy"
      .. " && ln -s sub/inner.npy link.npy && ln -s \"$PWD/sub/made.npy\" dangling.npy")
    seven:save_npy(folder .. "/link.npy")
    run("umask 077 && " .. script 'lt.device "cpu":from_table("i8", {7}):save_npy "dangling.npy"')
    assert.equal(
      "dangling.npy 777\nlink.npy 777\nown.npy 640\nsub/inner.npy 777\nsub/made.npy 600\n",
      run "stat -c '%n %a' *.* sub/*")
    assert.same({ 7 }, cpu:load_npy(folder .. "/own.npy"):to_table())
    assert.same({ 7 }, cpu:load_npy(folder .. "/sub/made.npy"):to_table())
  end)

  it("may have the longest name", function()
    local path = folder .. "/" .. ("n"):rep(255)
    seven:save_npy(path)
    assert.same({ 7 }, cpu:load_npy(path):to_table())
  end)

  it("may be standard output, which goes on from where it is, or a pipe", function()
    local picture = lt.svg "2:1"
    local draw = script 'io.write "b" lt.svg("2:1", "/dev/stdout") io.write "c"'
    assert.equal("b" .. picture .. "c", run(draw))
    assert.equal("ab" .. picture .. "cd", run(("(printf a; %s; printf d) >f; cat f"):format(draw)))
    assert.equal(picture .. "fifo\n", run(("mkfifo p && { cat p & %s; wait; stat -c %%F p; }")
      :format(script 'lt.svg("2:1", "p")')))
  end)

  it("is refused if it is a folder, a loop of links or nothing", function()
    run "ln -s loop loop"
    support.refuses(function() seven:save_npy(folder) end, "cannot open", "Is a directory")
    support.refuses(function() seven:save_npy(folder .. "/loop") end, "symbolic links")
    support.refuses(function() seven:save_npy "" end, "cannot open", "No such file")
    support.refuses(function() seven:save_npy "/dev/full" end, "No space left")
    assert.equal("loop\n", run "ls -A")
  end)

  it("may be an export of records", function()
    assert.equal("lunatile records 1\n",
      run "LUNATILE_CACHE=$PWD lunatile records export --output all.txt && cat all.txt")
  end)
end)

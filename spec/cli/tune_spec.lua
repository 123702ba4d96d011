local lt = require "lunatile"
local support = require "spec.support"

local on_hardware = support.on_hardware(it, pending, "tuning")
local quote = support.quote

describe("lunatile tune and lunatile records", function()
  local folder, list
  local function command(words)
    return ("LUNATILE_CACHE=%s exec %s %s"):format(quote(folder), quote(support.command), words)
  end
  local function run(words) return support.shell(command(words)) end
  local function output_of(words) return (run(words)) end
  local function stored(key)
    local found = {}
    for _, record in ipairs(lt.records((run "records path":gsub("\n$", ""))):list()) do
      found[#found + 1] = ("%d %s %s"):format(record.m, record.config[key or "label"],
        record.outcome)
    end
    table.sort(found)
    return found
  end

  ---Two problems. Running the config with a label runs the shell command of that name, if any.
  local function write_list(configs, actions)
    list = quote(support.write_file(folder .. "/it's a list.lua", ([[
      package.path = "./?.lua"
      local families, actions = require "spec.tuning.families", %s
      io.write "The list's own output. "
      families.register("risky", 109, %s, { build = function(problem, config)
        _G.built = config.label
        return families.build(problem, config)
      end })
      local launch = require("lunatile.tuning.measure").briefly
      require("lunatile.tuning.measure").briefly = function(plan, ...)
        local action = actions[built .. " " .. plan:slots()[1].layout:shape()[1] ]
        local _ <close> = action and io.popen(action) or nil
        return launch(plan, ...)
      end
      return { families.request(109, { m = 8 }), families.request(109, { m = 9 }) }
    ]]):format(actions, configs))) .. " --device cpu --family risky"
  end
  local CONFIGS = [[{ { label = "slow", passes = 40, guess = 1 }, { label = "risky", guess = 2,
    passes = 80 }, { label = "wrong", flaw = "adds", guess = 3 }, { label = "quick", guess = 4 } }]]

  before_each(function() folder = support.temp_dir() end)

  it("tunes an einsum's extents, and writes rows, a plot and records", function()
    local output, ok = run(("tune 'mk,nk->mn' m=4,8,16 n=k=8 --type f32 --device cpu --shard 1/2"
      .. " --output %s/rows.csv --plot %s/plot.svg"):format(folder, folder))
    assert.is_true(ok, output)
    local csv = io.open(folder .. "/rows.csv"):read "a"
    assert.matches("^problem,name,.*\n1,.*,ok,.*reference_contraction.*\n3,[^\n]*\n$", csv)
    assert.matches("<svg", io.open(folder .. "/plot.svg"):read "a")
    assert.same({ "16 nil best", "4 nil best" }, stored())
    assert.matches("reused",
      output_of "tune 'mk,nk->mn' m=4 n=k=8 --type f32 --device cpu --reuse")
    assert.matches('"outcome": "best"', output_of "records list --format json")
  end)

  it("records a candidate that kills its process, goes on, and never runs it again", function()
    write_list(CONFIGS, '{ ["risky 8"] = "kill -SEGV $PPID" }')
    local output, ok = run("tune " .. list)
    assert.is_true(ok, output)
    assert.matches('label = "risky".*: fault: its process ended with signal 11', output)
    assert.matches("The list's own output", output)
    local expected =
      { "8 quick best", "8 risky fault", "8 wrong wrong", "9 quick best", "9 wrong wrong" }
    assert.same(expected, stored())
    write_list(CONFIGS, ('{ ["risky 8"] = "touch %s/ran" }'):format(folder))
    assert.is_true(select(2, run("tune " .. list)))
    assert.is_nil(io.open(folder .. "/ran"))
    assert.same(expected, stored())
  end)

  it("ends a candidate that hangs, and sweeps each config once", function()
    write_list(CONFIGS, '{ ["risky 9"] = "exec sleep 2 >/dev/null 2>&1" }')
    local output, ok = run("tune --sweep --timeout 1 --format csv " .. list .. " 2>/dev/null")
    assert.is_true(ok, output)
    local statuses = {}
    for problem, status in output:gmatch '\n(%d),"mk,nk%->mn","f64,f64","[^"]*",(%a+)' do
      statuses[#statuses + 1] = problem .. " " .. status
    end
    assert.same({ "1 ok", "1 ok", "1 wrong", "1 ok", "2 ok", "2 fault", "2 wrong", "2 ok" },
      statuses)
    assert.matches("still running after 1 s", output)
    assert.same({}, stored())
  end)

  for who, victims in pairs { ["the child"] = "$PPID", ["the command alone"] = "$command",
    both = "$command $PPID" } do
    it("keeps what is finished when Ctrl-C reaches " .. who, function()
      write_list(CONFIGS, ('{ ["risky 9"] = "kill -INT %s; sleep 0.5" }'):format(victims))
      local output, ok = support.shell("export command=$$; " .. command("tune " .. list))
      assert.is_false(ok)
      assert.matches("interrupted", output)
      assert.same({ "8 quick best", "8 wrong wrong", "9 slow partial" }, stored())
    end)
  end

  it("fails a problem that has no right candidate, and goes on", function()
    write_list('{ { label = "wrong", flaw = "adds", guess = 1 } }', "{}")
    local output, _, status = run("tune " .. list)
    assert.equal(1, status)
    assert.equal(2, select(2, output:gsub("no candidate is right", "")))
  end)

  it("names what is wrong with its arguments or its store", function()
    local einsum = "tune 'mk,nk->mn' m=n=k=4 --device cpu "
    support.write_file(folder .. "/junk", "junk")
    for words, cause in pairs {
      [einsum .. "--budget 0"] = "--budget must be a positive number",
      [einsum .. "--sweep --reuse"] = "--reuse is not for --sweep",
      [einsum .. "--records " .. folder .. "/junk"] = "junk is damaged",
      [einsum .. "--family none"] = 'no contraction family is called "none"',
      ["tune 'mk,nk->mn' m=n=k=4 --device cuda:99"] = "cannot open device cuda:99",
      [einsum .. "--plot " .. folder .. "/speed.PNG"] = "--plot draws only SVG",
      ["tune /dev/null --device cpu"] = "is a pipe or a device",
      ["tune conv n=4 --device cpu"] = "extents cannot describe a convolution",
      ["records export --records " .. folder .. "/absent"] = "there is no store at",
      ["records show"] = '"show" is not an action',
      ["records import"] = "import needs at least one file",
      ["records import " .. folder] = "Is a directory",
      ["records import " .. folder .. "/absent"] = "No such file",
      ["records merge " .. folder .. "/junk"] = "junk is damaged",
      ["records export out.txt"] = "export takes no file",
    } do
      local output, _, status = run(words)
      assert.equal(1, status, words)
      assert.is_truthy(output:find(cause, 1, true), output)
    end
  end)

  it("never writes rows or a plot over its problems, a store or each other", function()
    local text = 'return { { "matmul", extents = { m = 2, n = 3, k = 4 } } }'
    support.write_file(folder .. "/list.lua", text)
    local function run_there(words)
      return support.shell(("cd %s && %s"):format(quote(folder), command(words)))
    end
    assert.is_true(select(2, run_there "tune list.lua --device cpu"))
    assert(os.execute(("ln -s %s %s/link"):format(output_of "records path":match "[^\n]*", folder)))
    for _, words in ipairs {
      "bench list.lua --device cpu --output ./list.lua",
      "bench list.lua --device cpu --plot link",
      "bench list.lua --device cpu --output new --plot ./new",
      "tune list.lua --device cpu --records new --output records/../new",
      "records --output link",
    } do
      assert.matches("would overwrite", (run_there(words)))
    end
    assert.equal(text, io.open(folder .. "/list.lua"):read "a")
    assert.same({ "2 nil best" }, stored())
    assert.is_nil(io.open(folder .. "/new"))
  end)

  it("says where it records, or that it cannot", function()
    local words = "tune matmul m=n=k=4 --device cpu"
    assert.matches("recording in " .. folder, output_of(words), 1, true)
    assert.matches("recording nothing", (support.shell(("env -u LUNATILE_CACHE -u XDG_CACHE_HOME"
      .. " -u HOME %s %s"):format(quote(support.command), words))))
  end)

  it("keeps earlier results if it cannot start", function()
    local path = support.write_file(folder .. "/rows.csv", "earlier")
    assert.matches("cuda:99", output_of(("tune matmul m=n=k=4 --device cuda:99 --output %s --plot"
      .. " %s/new.svg"):format(path, folder)))
    assert.equal("earlier", io.open(path):read "a")
    assert.is_nil(io.open(folder .. "/new.svg"))
  end)

  it("keeps standard output for the rows, and puts its notes before them", function()
    local path = support.write_file(folder .. "/list.lua",
      'print("a", nil) io.write "b" return { { "matmul", extents = { m = 2, n = 3, k = 4 } } }')
    for _, name in ipairs { "bench", "tune" } do
      local words = ("%s %s --device cpu --format "):format(name, path)
      assert.matches('^%[\n{[^\n]*}\n%]\n$', (support.shell(
        ("(%s) 2>/dev/null"):format(command(words .. "json")))))
      assert.matches("^a\tnil\nb.*using alpha.*problem,name", output_of(words .. "csv"))
    end
  end)

  it("carries records between stores", function()
    for shard = 1, 2 do
      run(("tune 'mk,nk->mn' m=4,8 n=k=8 --device cpu --shard %d/2 --records %s/%d.sqlite")
        :format(shard, folder, shard))
    end
    assert.matches("1 of 1 records added", output_of(("records merge %s/1.sqlite"):format(folder)))
    assert.matches("1 of 1 records added", (support.shell(("(%s) | (%s)"):format(
      command(("records export --records %s/2.sqlite"):format(folder)),
      command "records import -"))))
    assert.same({ "4 nil best", "8 nil best" }, stored())
  end)

  on_hardware("survives a kernel that faults #faults", function()
    list = support.write_file(folder .. "/list.lua", [[
      package.path = "./?.lua"
      local kernel = require "spec.tuning.scale" { 4, 0 }
      kernel.space.THREADS = { 64 }
      return { kernel }
    ]])
    local output, ok = run("tune " .. quote(list))
    assert.is_true(ok, output)
    assert.matches("FLAW = 4.*: fault: CUDA_ERROR_ILLEGAL_ADDRESS", output)
    assert.same({ "1 0 best", "1 4 fault" }, stored "FLAW")
  end)
end)

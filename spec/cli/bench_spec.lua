local lt = require "lunatile"
local einsums = require "lunatile.cli.common.einsums"
local options = require "lunatile.cli.common.options"
local plot = require "lunatile.cli.common.plot"
local rows = require "lunatile.cli.common.rows"
local sources = require "lunatile.cli.common.sources"
local support = require "spec.support"
local on_devices, refuses = support.on_devices(it, pending, "timing"), support.refuses

local folder = support.temp_dir()

local function contents(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

describe("a subcommand's options", function()
  local kinds = { all = "flag", name = "text", jobs = "count", beta = "number", as = { "csv" } }

  it("may come anywhere before --", function()
    assert.same(
      { { all = true, name = "a=b", jobs = 3, beta = -0.5, as = "csv" }, { "x", "-", "--all" } },
      { options.parse({
        "--all", "x", "--name=a=b", "--jobs", "3", "--beta", "-0.5", "-", "--as=CSV", "--", "--all",
      }, kinds) })
  end)

  it("are refused with the cause", function()
    for message, arguments in pairs {
      ["--job is not an option (known: --all, --as,"] = { "--job" },
      ["-j is not an option"] = { "-j" },
      ["--all is given twice"] = { "--all", "--all" },
      ["--all takes no value"] = { "--all=no" },
      ["--name needs a value"] = { "--name", "--all" },
      ["--jobs must be a whole number of at least 1"] = { "--jobs=0" },
      ["--beta must be a number"] = { "--beta=1e999" },
      ["--as must be one of csv"] = { "--as=xml" },
    } do
      refuses(function() options.parse(arguments, kinds) end, message)
    end
  end)
end)

describe("a subcommand's problems", function()
  local function listed(words, values, key)
    local list = {}
    for i, case in ipairs((sources.load(words, values))) do
      list[i] = case[key]
    end
    return list
  end

  it("are every combination of an einsum's extents", function()
    assert.same({ "m=1 k=2 n=2", "m=4 k=2 n=2", "m=7 k=2 n=2", "m=1 k=6 n=6", "m=4 k=6 n=6",
      "m=7 k=6 n=6" }, listed({ "mk,nk->mn", "m=1,4:8:3", "n=k=2:17:x3" }, {}, "sizes"))
    assert.same({ { i = math.maxinteger - 1 } },
      einsums.combinations { "i=9223372036854775806:9223372036854775807:2" })
  end)

  it("are covered once by shards that count from 0 or from 1", function()
    for shard, expected in pairs {
      ["0/3"] = { 3, 6 }, ["1/3"] = { 1, 4, 7 }, ["2/3"] = { 2, 5 }, ["3/3"] = { 3, 6 },
      ["8/9"] = {},
    } do
      assert.same(expected, listed({ "i,i", "i=1:7:1" }, { shard = shard }, "position"))
    end
  end)

  it("are refused with the cause", function()
    local function list(name, text) return { support.write_file(folder .. "/" .. name, text) } end
    for message, case in pairs {
      ["name the problems"] = { {} },
      ["the index j has no extent"] = { { "i,j", "i=1" } },
      ["has no index z"] = { { "i,i", "i=z=1" } },
      ["i is given extents twice"] = { { "i,i", "i=1", "i=2" } },
      ['"-1" is not an extent'] = { { "i,i", "i=-1" } },
      ["1:9:x1 does not rise"] = { { "i,i", "i=1:9:x1" } },
      ["limit of 250000 problems"] = { { "i,j", "i=1:1000:1", "j=1:1000:1" } },
      ["--shard must be I/N"] = { { "i,i", "i=1" }, { shard = "4/3" } },
      ["gives its own types"] = { { "examples/problems.yaml" }, { type = "f32" } },
      ["only one file"] = { { "a.yaml", "b.yaml" } },
      ["must return a list"] = { list("none.lua", "") },
      ["has no problems"] = { list("empty.lua", "return {}") },
      ["problem 2: "] = { list("odd.lua", "return {{'i,i', extents = {i = 1}}, 7}") },
    } do
      refuses(function() sources.load(case[1], case[2] or {}) end, message)
    end
  end)
end)

describe("rows", function()
  local function written(name)
    local path = ("%s/%s"):format(folder, name)
    local script = support.write_file(folder .. "/rows.lua", [[
      require "lunatile"
      local sink <close> = require("lunatile.cli.common.rows").open(
        {{key = "text"}, {key = "number", format = "%.1f"}}, {output = ...})
      sink:add{text = '=1+"a",\nb\\', number = -0.1}
      sink:add{text = " @caf\u{e9}", number = 0 / 0}
      sink:add{number = 3}
    ]])
    local shown = support.shell(("%s %s %s"):format(support.quote(support.command),
      support.quote(script), support.quote(path)))
    return contents(path), shown
  end

  it("keep text as text in CSV", function()
    assert.equal('text,number\n"\'=1+""a"",\nb\\",-0.1\n\' @caf\u{e9},\n,3\n', (written "rows.CSV"))
  end)

  it("are a JSON list, with null for what is missing or not finite", function()
    assert.equal('[\n{"text": "=1+\\"a\\",\\u000ab\\\\", "number": -0.1},\n'
      .. '{"text": " @caf\u{e9}", "number": null},\n{"text": null, "number": 3}\n]\n',
      (written "rows.json"))
    assert.equal("a\u{fffd}b\u{fffd}", rows.valid_text "a\xffb\xc3")
  end)

  it("take one line each in a table", function()
    local saved, shown = written "rows.txt"
    assert.equal(saved, shown)
    assert.equal(4, select(2, saved:gsub("\n", "")))
  end)
end)

describe("a plot", function()
  local function point(series, flops, seconds)
    return { series = series, label = series, flops = flops, bytes = 1e9, seconds = seconds }
  end

  it("draws each point twice, on logarithmic axes, under the best seen", function()
    local svg = plot.svg("", { point("a", 1e10, 1e-2), point("a", 1e11, 1e-2), point("a", 0, 1) })
    local places = {}
    for x, y in svg:gmatch 'cx="([%d.]+)" cy="([%d.]+)" r="3.5"' do
      places[#places + 1] = x .. "," .. y
    end
    assert.same({ "70.0,362.0", "560.0,362.0", "270.0,212.0", "760.0,212.0" }, places)
    assert.matches("best seen, 10 TFLOP/s and 100 GB/s", svg, 1, true)
  end)

  it("keeps text as text", function()
    local svg = plot.svg("<script>&\0", { point("</text>\xff", 1, 1) })
    assert.matches(">&lt;script&gt;&amp; </text>", svg, 1, true)
    assert.matches(">&lt;/text&gt;\u{fffd}</text>", svg, 1, true)
  end)

  it("says when it has no points", function()
    assert.matches("Nothing was timed", plot.svg("", {}))
  end)
end)

describe("lunatile bench", function()
  -- Returns the rows, what was said beside them, and the status.
  local function bench(dev, arguments)
    local output = folder .. "/bench.tsv"
    local said, _, status = support.shell(("%s bench %s --device %s --format tsv >%s"):format(
      support.quote(support.command), arguments, dev:info().kind, support.quote(output)))
    local keys, results = nil, {}
    for line in io.lines(output) do
      local row = {}
      for cell in (line .. "\t"):gmatch "(.-)\t" do
        table.insert(row, cell)
        row[keys and keys[#row] or #row] = cell
      end
      results[#results + 1], keys = keys and row, keys or row
    end
    return results, said, status
  end

  local function list(text)
    return support.quote(support.write_file(folder .. "/list.lua", text))
  end

  on_devices("runs a config, and says what it ignored and used", function(dev)
    local picture = folder .. "/bench.svg"
    local results, said, status =
      bench(dev, "examples/problems.yaml --alpha 2 --beta -1 --plot " .. support.quote(picture))
    assert.equal(0, status, said)
    assert.matches("kernel parameters are ignored.*alpha = 2 and beta = %-1.*4 right", said)
    assert.same({ "-1", "0" }, { results[3].beta, results[4].beta })
    assert.equal(2 * 96 * 40 * 3 * 72, tonumber(results[3].flops))
    assert.near(results[3].flops / results[3].time_us / 1e6, tonumber(results[3].tflops), 1e-9)
    assert.equal(8, select(2, contents(picture):gsub("<title>", "")))
  end)

  on_devices("reports a refused problem, and goes on", function(dev)
    local results, said, status = bench(dev, list [[
      local function spec(...) return lt.spec("f32", lt.row_major{...}) end
      return {
        lt.problem({DataType = "s", Batched = true, Sparse = 1}, {1, 1, 1, 1}),
        {"i,i,i", extents = {i = 2}},
        {"mk,nk->mn", extents = {m = 3, n = 4, k = 5}, type = "i8", name = "=own"},
        {"mk,nk->mn", spec(3, 5), spec(4, 5), c = spec(3, 4), bias = spec(4), activation = "relu"},
        {"conv", spec(1, 9, 2), spec(3, 3, 2), padding = 1},
        {"ij->ji", extents = {i = 3, j = 4}},
        {"mk,nk->mn", extents = {m = 0, n = 4, k = 5}},
        {name = "kernel", space = {}},
      }]])
    assert.equal(0, status, said)
    assert.matches("5 right, 0 wrong, 0 failed, 3 refused", said)
    assert.matches("Sparse", results[1].reason, 1, true)
    assert.same({ "'=own", "1" }, { results[3].name, results[4].beta })
  end)

  it("fails, and times nothing, if a result is wrong", function()
    local results, _, status = bench(lt.device "cpu", list [[
      local plan = lt.plan
      function lt.plan(request) return plan{request[1], request[2], request[3], alpha = 2,
        device = request.device} end
      return {{"mk,nk->mn", extents = {m = 3, n = 4, k = 5}}}]])
    assert.same({ 1, "wrong", "" }, { status, results[1].status, results[1].time_us })
    assert.matches("but should be", results[1].reason)
  end)

  it("never falls back to the CPU", function()
    local said, _, status = support.shell(
      "CUDA_VISIBLE_DEVICES= " .. support.quote(support.command) .. " bench i,i i=1")
    assert.equal(1, status)
    assert.matches("^lunatile: cannot open device cuda.*%-%-device cpu", said)
  end)

  it("refuses a path that it cannot write before it runs anything", function()
    local results, said, status =
      bench(lt.device "cpu", "i,i i=1 --plot " .. support.quote(folder .. "/no/x"))
    assert.same({ {}, 1 }, { results, status })
    assert.matches("cannot write", said)
  end)
end)

local lt = require "lunatile"
local cases = require "bench.cases"
local support = require "spec.support"
local timing = require "bench.timing"
local workload = require "bench.workload"

describe("a table of benchmark cases", function()
  local path = support.temp_dir() .. "/cases.tsv"
  local columns = { { "name", cases.text }, { "group", cases.one_of("big", "small") },
                    { "shape", cases.list(cases.integer(1)) } }

  local function read(text)
    return cases.read(support.write_file(path, text), columns)
  end

  local function names(list)
    local found = {}
    for i, case in ipairs(list) do
      found[i] = case.name
    end
    return table.concat(found, " ")
  end

  it("may have a byte-order mark, CRLF, comments, blank lines and no last newline", function()
    local all = read "\u{FEFF}# name\r\n\r\na\tbig\t4, 5\r\n \t\r\nb\tsmall \t6"
    assert.equal("a b", names(all))
    assert.same({ "big", { 4, 5 }, path .. ":3" }, { all[1].group, all[1].shape, all[1].where })
    assert.same({ "small", { 6 } }, { all[2].group, all[2].shape })
  end)

  it("is refused by line and column", function()
    for text, cause in pairs {
      ["\na big 4"] = ":2: expected 3 columns separated by tabs, got 1",
      ["a\thuge\t4"] = ':1: group must be one of big, small, got "huge"',
      ["a\tbig\t4,,5"] = ":1: shape must be a list, each item an integer of at least 1",
      ["a\tbig\t0"] = ":1: shape must be",
      ["a\tbig\t99999999999999999999"] = ":1: shape must be",
      ["a\tbig\t4\n#\na\tbig\t5"] = ":3: a is already on line 1",
    } do
      support.refuses(function() read(text) end, path .. cause)
    end
  end)

  it("selects by name and by group, each case once", function()
    local all = read "a\tbig\t1\nb\tsmall\t1\nc\tbig\t1\nd\tsmall\t1"
    assert.equal("a b c d", names(cases.select(all, {})))
    assert.equal("a c d", names(cases.select(all, { "d", "big", "a" })))
    support.refuses(function() cases.select(all, { "e" }) end,
      "no case or group is called e (known: a big b small c d)")
  end)
end)

describe("a benchmark's workload", function()
  local cpu, layout = lt.device "cpu", lt.row_major { 4, 8 }

  local function check(launch)
    local load <close> = workload.new(cpu, "f32", { layout }, layout, 1)
    return load:check({ name = "it", launch = function(i) launch(load.sets[i]) end },
      workload.verify_copy)
  end

  it("rotates over at least the bytes asked for, with different values in each set", function()
    local load <close> = workload.new(cpu, "f32", { layout }, layout, 600)
    assert.same({ 256, 3 }, { load.bytes, #load.sets })
    assert.are_not.equal(load.sets[1][1]:bytes(), load.sets[2][1]:bytes())
  end)

  it("passes a right result", function()
    assert.equal(0, check(function(set) lt.copy(set.out, set[1]) end))
  end)

  it("catches an element that was not written", function()
    support.refuses(function()
      check(function(set) lt.copy(set.out:view(lt.layout(31)), set[1]:view(lt.layout(31))) end)
    end, "it left offset 31 of its output unwritten")
  end)

  it("catches a wrong copy", function()
    support.refuses(function() check(function(set) set.out:fill(9) end) end,
      "it is wrong: out(0) is 9.0")
  end)

  it("catches a wrong contraction", function()
    local a, out = cpu:tensor("f32", layout):fill(1), cpu:tensor("f32", lt.row_major { 4, 4 })
    assert.equal(0, workload.verify("mk,nk->mn", { a, a, out = out:fill(8) }))
    support.refuses(function() workload.verify("mk,nk->mn", { a, a, out = out:fill(7) }) end,
      "is 7 but should be 8")
  end)

  it("checks a peer on a lattice that reaches the last result", function()
    local einsum, operand = "lmk,lnk->lmn", lt.row_major { 3, 50, 8 }
    local load <close> = workload.new(cpu, { input = "i8", out = "i32" }, { operand, operand },
      lt.row_major { 3, 50, 50 }, 1)
    local set = load.sets[1]
    local function right() lt.einsum(einsum, set[1], set[2], { out = set.out, alpha = 2 }) end
    assert.equal(0, load:check_peer({ name = "it", launch = right }, einsum, { alpha = 2 }))
    local function wrong()
      right()
      set.out:set(2, 49, 49, 1000)
    end
    support.refuses(function()
      load:check_peer({ name = "it", launch = wrong }, einsum, { alpha = 2 })
    end, "it is wrong", "is 1000")
  end)

  it("catches a write on either side of the output", function()
    for offset, side in pairs { [-1] = "before", [32] = "after" } do
      support.refuses(function()
        check(function(set)
          lt.copy(set.out, set[1])
          set.out:view(lt.layout(1), offset):set(0, 0)
        end)
      end, "it wrote " .. side .. " its output")
    end
  end)
end)

describe("the check of a fused function", function()
  local check, references = require "bench.fused.check", require "bench.fused.references"
  local cpu = lt.device "cpu"
  local x = cpu:from_table("f32", { { 1, 2, 3 }, { 4, 5, 6 } })

  it("passes right samples, and names a wrong or unwritten one", function()
    local function sums(...) return { cpu:from_table("f32", { ... }) } end
    assert.equal(0, check(references.row_sums, { x }, sums(6, 15)))
    support.refuses(function() check(references.row_sums, { x }, sums(6, 15.01)) end,
      "result 1(1) is 15.01", "should be 15")
    support.refuses(function() check(references.row_sums, { x }, sums(0 / 0, 0 / 0)) end,
      "result 1 is NaN or unwritten")
  end)

  it("passes every case of the table, at small sizes", function()
    for _, case in ipairs(require "bench.fused.problems".read ".") do
      for _, operand in ipairs(case.operands) do
        for mode, size in ipairs(operand.shape) do
          operand.shape[mode] = ({ 1, [64] = 4, [128] = 8 })[size] or 6 + size % 5 * 2
        end
      end
      local arguments = case:arguments(cpu)
      local results = { case.fn(table.unpack(arguments)) }
      results = results[1] and results or case:written(arguments)
      assert.is_true(case:check(case:arguments(cpu), results) < 0.05, case.name)
    end
  end)
end)

-- The method runs here on a simulated device, whose clock only launches advance.
describe("the timing method", function()
  local SETS = 3
  local clock, recording, previous, visits

  local dev = {}
  function dev.capture(_, body)
    local launches = {}
    recording = launches
    body()
    recording = nil
    return {
      free = function() end,
      launch = function()
        local contender = launches[1].contender
        local cost = contender == previous and contender.alone or contender.mixed
        clock, previous = clock + cost * #launches, contender
        for _, launch in ipairs(launches) do
          visits[launch.set] = (visits[launch.set] or 0) + 1
        end
      end,
    }
  end
  function dev.event()
    return { time = clock, synchronize = function() end,
             since = function(self, earlier) return self.time - earlier.time end }
  end

  ---Takes `mixed` microseconds after another contender, and `alone` after itself.
  local function contender(name, mixed, alone)
    local self = { name = name, mixed = mixed * 1e-6, alone = (alone or mixed) * 1e-6 }
    function self.launch(set)
      table.insert(recording or {}, { contender = self, set = set })
    end
    return self
  end

  local function summary(results)
    local parts = {}
    for i, result in ipairs(results) do
      parts[i] = ("%s %.0f %s"):format(result.contender.name, result.seconds * 1e6, result.method)
    end
    return table.concat(parts, ", ")
  end

  local now, popen
  before_each(function()
    clock, previous, visits = 0, nil, {}
    now = stub(lt, "now", function() return clock end)
    popen = stub(io, "popen", function() return io.tmpfile() end) -- No sensors to read.
  end)
  after_each(function()
    now:revert()
    popen:revert()
  end)

  it("takes medians and interquartile spreads", function()
    assert.same({ 4, 0.75 }, { timing.median { 5, 100, 1, 4, 2 } })
    assert.equal(2.5, (timing.median { 4, 1, 3, 2 }))
  end)

  it("interleaves short work, and keeps the peer's first candidate and best two", function()
    local ours, finalists = timing.compare(dev, SETS, { contender("x", 20), contender("y", 900) },
      { contender("a", 50), contender("b", 40), contender("c", 10), contender("d", 30) })
    assert.equal("x 20 interleaved, y 900 interleaved", summary(ours))
    assert.equal("c 10 interleaved, d 30 interleaved, a 50 interleaved", summary(finalists))
  end)

  it("judges long work alone, where the interleaved winner may lose", function()
    local ours, finalists = timing.compare(dev, SETS, { contender("x", 200, 230) },
      { contender("a", 210, 220), contender("b", 200, 240), contender("c", 300) })
    assert.equal("x 230 alone", summary(ours))
    assert.equal("a 220 alone, b 240 alone", summary(finalists))
  end)

  it("visits every set of buffers equally often", function()
    assert.equal("x 70 alone", summary { timing.sustained(dev, SETS, contender("x", 70)) })
    assert.is_true(visits[1] > 1000)
    assert.same({ visits[1], visits[1], visits[1] }, visits)
  end)
end)

describe("bench/run", function()
  local function run(words)
    local output, _, code = support.shell(("CUDA_VISIBLE_DEVICES= %s bench/main.lua . %s %s")
      :format(support.quote(support.command), support.quote(support.build), words))
    return output, code
  end

  it("refuses a bad command line", function()
    for words, cause in pairs {
      [""] = "name a suite",
      ["sort"] = "there is no suite called sort",
      ["gemm --fast"] = "--fast is not an option",
      ["gemm --config"] = "--config needs a config",
      ["copy --config stages=4"] = "--config is for these suites: gemm, types",
      ["copy --brief"] = "--brief is for these suites: gemm, types, contract, conv",
      ["conv --tuned"] = "--tuned is for these suites: gemm, types",
      ["gemm --family"] = "--family needs a name",
      ["gemm --config 'tile={1'"] = "--config tile={1:1:",
    } do
      local output, code = run(words)
      assert.matches(cause, output, 1, true)
      assert.are_not.equal(0, code)
    end
  end)

  for suite, case in pairs { gemm = "square_4k", copy = "t2d_f32", contract = "attn_qk",
                             conv = "resnet_56", launch = "launch", startup = "startup_cold",
                             language = "gemm_4096", types = "f64_4k", dynamic = "scores" } do
    it(("lists the cases of %s, and does not run them on the CPU"):format(suite), function()
      assert.matches("no case or group is called absent %(known: [^)]*" .. case,
        (run(suite .. " absent")))
      local output, code = run(suite .. " " .. case)
      assert.matches("cannot open device cuda", output)
      assert.not_matches(case .. "\t", output)
      assert.equal(1, code)
    end)
  end
end)

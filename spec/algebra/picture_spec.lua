local lt = require "lunatile"
local support = require "spec.support"

local function show(subject, options)
  options = options or {}
  options.color = false
  return lt.show(subject, options) .. "\n"
end

---The background of each coloured cell, by its label.
local function colors(subject, options)
  options.color = true
  local found = {}
  for color, label in lt.show(subject, options):gmatch "48;5;(%d+)m *(%w+)" do
    found[label] = color
  end
  return found
end

describe("lt.show", function()
  it("draws a layout's offsets", function()
    assert.equal([[
(2,(2,2)):(4,(2,1))
    0 1 2 3
  +--------
0 | 0 2 1 3
1 | 4 6 5 7
]], show "(2,(2,2)):(4,(2,1))")
  end)

  it("does not take a tile's repeated elements for overhang", function()
    assert.matches("in 4 tiles of (2,2):(0,1)\n", show("8:1", { tiler = "(2,2):(0,1)" }), 1, true)
    support.refuses(function() show("8:1", { tiler = false }) end, "tiler must be")
  end)

  it("elides a large layout, keeping its last row and column", function()
    assert.equal([[
(1000000,1000):(1,0)
              0    ...    999
       +---------------------
     0 |      0    ...      0
     : |      :      :      :
999999 | 999999    ... 999999
]], show("(1000000,1000):(1,0)", { rows = 3, columns = 3 }))
    assert.is_true(#show(lt.row_major { 1 << 30, 1 << 30 }, { tiler = { 128, 64 } }) < 10000)
  end)

  it("colours a tiling by tile, and marks its overhang", function()
    assert.equal([[
(3,3):(3,1) in 4 tiles of <2,2>, 7 past the edge
    0 1 2 3
  +--------
0 | 0 1 2 .
1 | 3 4 5 .
2 | 6 7 8 .
3 | . . . .
]], show("(3,3):(3,1)", { tiler = { 2, 2 } }))
    local color = colors("(3,3):(3,1)", { tiler = { 2, 2 } })
    assert.is_true(color["0"] == color["4"] and color["2"] == color["5"])
    assert.is_true(color["0"] ~= color["2"] and color["0"] ~= color["6"])
    assert.not_equal(color["2"], color["8"])
    color = colors("8:1", { tiler = "2:2" })
    assert.is_true(color["0"] == color["2"] and color["0"] ~= color["1"])
  end)

  it("draws which thread and value hold each element", function()
    assert.equal([[
Threads and values of (2,2):(1,4)
       0    1    2
  +---------------
0 | T0V0    . T0V1
1 | T1V0    . T1V1
]], show("(2,2):(1,4)", { tile = { 2, 3 } }))
    assert.matches("T0V0 T1V0 T0V1 T1V1", show("(2,2):(1,2)", { tile = 4 }))
    assert.matches("T0V0 T1V0 T1V1", show("(2,2):(1,1)", { tile = 3 }))
  end)

  it("draws every atom", function()
    for _, name in ipairs(require("spec.algebra.samples").atoms()) do
      assert.matches("\n *0 | +T?0", show(lt.atom(name), { rows = 3, columns = 3 }))
    end
    local text = show(lt.atom "SM80_16x8x16_F32F16F16F32_TN")
    assert.matches("C, 16 x 8 %(M x N%)", text)
    assert.matches("\n 9 |  T4V2  T4V3  T5V2", text)
  end)

  it("draws banks, and a request's wavefronts", function()
    assert.matches("1 | 1 1 2 2\n", show("(2,4):(66,1)", { banks = "f16" }))
    local text = show(lt.banks { layout = "(32,4):(8,1)", type = "f32" })
    assert.matches("8 in all, ideally 4", text)
    assert.matches("1 |  T4   .  T5", text, 1, true)
  end)

  it("draws coordinate and empty layouts", function()
    assert.matches("1 | (1,0) (1,1)", show(lt.make_identity_layout { 2, 2 }), 1, true)
    assert.equal("(0,2):(1,1)\n    0 1\n  +----\n", show "(0,2):(1,1)")
  end)

  it("is coloured on a terminal, unless NO_COLOR is set, and plain in a pipe", function()
    local script = support.write_file(support.temp_dir() .. "/show.lua",
      'print(require("lunatile").show "2:1")')
    local command = support.quote(support.command) .. " " .. support.quote(script)
    local on_terminal = ("script -qec %s /dev/null </dev/null"):format(support.quote(command))
    local function is_coloured(line)
      local output, ok = support.shell("TERM=xterm " .. line)
      assert.is_true(ok, output)
      return output:find("\27[", 1, true) ~= nil
    end
    assert.is_true(is_coloured("NO_COLOR= " .. on_terminal))
    assert.is_false(is_coloured("NO_COLOR=1 " .. on_terminal))
    assert.is_false(is_coloured("NO_COLOR= " .. command))
  end)

  it("refuses what it cannot draw", function()
    support.refuses(function() lt.show { 8 } end, "a layout, an atom")
    support.refuses(function() lt.show("8:1", { colour = true }) end, 'unknown key "colour"')
    support.refuses(function() lt.show("8:1", { rows = 257 }) end, "picture size limit", "256")
    support.refuses(function() lt.show("8:1", { tile = 8, tiler = 2 }) end, "only one")
    support.refuses(function() lt.show("8:2", { tile = 8 }) end, "index 14, outside the tile 8")
  end)
end)

describe("lt.svg", function()
  it("draws a cell for each element, escapes its title and writes the file", function()
    local path = support.temp_dir() .. "/picture.svg"
    local text = lt.svg("Sw<1,0,1> o (2,2):(2,1)", path)
    local labels = {}
    for label in text:gmatch 'stroke="#fff"/>\n<text[^>]*>(%d+)' do
      labels[#labels + 1] = label
    end
    assert.same({ "0", "1", "3", "2" }, labels)
    assert.matches("Sw&lt;1,0,1&gt;", text)
    local file <close> = assert(io.open(path))
    assert.equal(text, file:read "a")
  end)

  it("says why a file cannot be written", function()
    local path = support.temp_dir() .. "/missing/picture.svg"
    support.refuses(function() lt.svg("8:1", { file = path }) end, "cannot open", path)
  end)

  it("keeps the old file when there is no room for the new", function()
    local path = support.temp_dir() .. "/kept.svg"
    for _, call in ipairs {
      'require "lunatile".svg("(32,32):(1,32)", %q)',
      'require "lunatile"; local plot = require "lunatile.cli.common.plot"\n'
        .. 'local _ <close> = plot.open({ plot = %q }, ("a"):rep(9999))',
    } do
      support.write_file(path, "old")
      local output = support.shell(("trap '' XFSZ; ulimit -f 1; %s -e %s")
        :format(support.quote(support.command), support.quote(call:format(path))))
      assert.matches("kept.svg: File too large; it is unchanged", output, 1, true)
      assert.equal("old", (support.shell("cat " .. support.quote(path))))
    end
  end)
end)

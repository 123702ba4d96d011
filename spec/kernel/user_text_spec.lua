-- A name that a user gives stays text wherever it is written, or is refused.
local lt = require "lunatile"
local data = require "lunatile.tuning.records.data"
local plot = require "lunatile.cli.common.plot"
local support = require "spec.support"

local quote, refuses = support.quote, support.refuses
local with_compiler = support.with_compiler(it, pending)

-- Each would end a string, comment, line, element, cell or statement in some language.
local NAMES = {
  'x"; int y; //', "x\n#error escaped", "x\r#error escaped", "x\\", "x??/", "x */ y", "x\n", "x y",
  "%s%n$name", "</text><script>&amp;]]>", "=1+1", " @SUM(A1)", "\t-2", "a,=1;=2\t=3",
  "'); DROP TABLE records; --", '"}, outcome = os.exit(), {"', "$(touch x)`y`", "é\255\1",
}

local EMPTY_KERNEL = 'extern "C" __global__ void k() {}'

describe("in generated CUDA", function()
  local layout = lt.row_major { 8, 8 }

  it("a name that is not an identifier is refused", function()
    local function kernel(description)
      description.name, description.source = description.name or "k", EMPTY_KERNEL
      return lt.device { arch = "sm_90a" }:kernel(description)
    end
    local tile = lt.swizzled_tile("bf16", { 64, 64 }, 1)
    local wgmma = lt.wgmma { type = "bf16", a = tile, b = tile }
    local tma_tile = lt.tma_tile("bf16", lt.row_major { 64, 64 }, tile)
    local predicate = lt.predicate(lt.make_identity_layout { 4, 4 }, { 3, 3 })
    for _, name in ipairs(NAMES) do
      for _, use in ipairs {
        function() kernel { name = name } end,
        function() kernel { params = { { name = name, type = "i32" } } } end,
        function()
          kernel { params = { { name = "x", slot = name, type = "i32", access = "read" } } }
        end,
        function() kernel { constants = { [name] = 1 } } end,
        function() kernel { types = { [name] = "f32" } } end,
        function() kernel { layouts = { [name] = layout } } end,
        function() kernel { atoms = { [name] = wgmma } } end,
        function() kernel { partitions = { [name] = {} } } end,
        function() lt.global(name, "f32", layout) end,
        function() lt.shared(name, "f32", layout) end,
        function() lt.lower(layout, name) end,
        function() predicate:lower(name) end,
        function() wgmma:lower(name) end,
        function() tma_tile:lower(name) end,
      } do
        refuses(use, "identifier")
      end
      refuses(function() kernel { types = { T = name } } end, "one of bf16")
      refuses(function() kernel { params = { { name = "x", type = name } } } end, "one of bf16")
    end
  end)

  with_compiler("a string constant keeps every byte", function(dev)
    local constants, lines = {}, { EMPTY_KERNEL }
    for i, name in ipairs(NAMES) do
      constants["S" .. i] = name
      lines[#lines + 1] = ("static_assert(sizeof S%d == %d);"):format(i, #name + 1)
      for at = 1, #name do
        lines[#lines + 1] =
          ("static_assert((unsigned char)S%d[%d] == %d);"):format(i, at - 1, name:byte(at))
      end
    end
    local kernel = dev:kernel { name = "k", source = table.concat(lines, "\n"),
      constants = constants }
    assert.not_matches("warning", kernel:info().log)
  end)

  with_compiler("a file's name stays inside its #line", function(dev)
    local path = support.temp_dir() .. "/" .. table.concat(NAMES, " "):gsub("/", "|")
    local kernel = dev:kernel { name = "k", file = support.write_file(path, EMPTY_KERNEL) }
    assert.not_matches("[\r\n]#error", kernel:source())
  end)
end)

describe("in a plot", function()
  it("names add no markup", function()
    local function drawn(name)
      return plot.svg(name, { { series = name, label = name, flops = 9, bytes = 3, seconds = 1 } })
    end
    local function markup(svg) return (svg:gsub(">[^<>]*<", "><")) end
    for _, name in ipairs(NAMES) do
      local svg = drawn(name)
      assert.equal(markup(drawn "plain"), markup(svg))
      assert.not_matches("[&\0-\8\11-\31]", (svg:gsub("&[lg]t;", ""):gsub("&amp;", "")))
      assert.is_number(utf8.len(svg))
    end
  end)
end)

describe("in rows", function()
  for format, separator in pairs { csv = ",", tsv = "\t" } do
    it("a name is one " .. format .. " cell, which a spreadsheet does not run", function()
      for _, name in ipairs(NAMES) do
        local cell = support.shell(quote(support.command) .. " -e " .. quote(([[
          require "lunatile"
          local rows = require "lunatile.cli.common.rows"
          rows.open({ { key = "name" } }, { format = %q }):add { name = %q }
        ]]):format(format, name))):match "^name\n(.*)\n$"
        local quoted = cell:match '^"(.*)"$'
        assert.not_matches(quoted and '"' or '["\r\n' .. separator .. "]",
          quoted and quoted:gsub('""', "") or cell)
        local text = quoted and quoted:gsub('""', '"') or cell
        assert.is_true(text == name or text == "'" .. name, cell)
        assert.not_matches("^%s*[=+@-]", text)
      end
    end)
  end
end)

describe("in the record store", function()
  it("names come back unchanged from a list, an export, a merge and the command", function()
    for _, name in ipairs(NAMES) do
      local record = { device = name, structure = name, problem = name, family = name, note = name,
        version = name, config = { [name] = name }, scope = { name }, outcome = "best",
        seconds = 0.5, m = 1, n = 2, k = 3, batch = 4 }
      local path = support.temp_dir() .. "/" .. name:gsub("/", "|")
      local store, merged = lt.records(path), lt.records(path .. "2")
      store:import("lunatile records 1\n" .. data.encode(record))
      merged:merge(path)
      assert.same({ record }, merged:list())
      assert.equal(store:export(),
        (support.shell(quote(support.command) .. " records export --records " .. quote(path))))
    end
  end)
end)

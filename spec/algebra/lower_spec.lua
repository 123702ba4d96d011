-- Lowered code is compiled by the host's C++ compiler and run against the layouts themselves.
local lt = require "lunatile"
local samples = require "spec.algebra.samples"
local support = require "spec.support"

---Compiles and runs definitions and a list of statements, and returns the lines they print.
local function run(definitions, statements)
  local folder = support.temp_dir()
  support.write_file(folder .. "/main.cc", table.concat({
    "#include <cstdio>",
    "#include <type_traits>",
    "#define __device__",
    table.concat(definitions, "\n"),
    "int main() {",
    table.concat(statements, "\n"),
    "}",
  }, "\n"))
  local output, ok = support.shell("cd " .. support.quote(folder)
    .. " && c++ -std=c++14 -Wall -Wextra -Werror main.cc && ./a.out")
  assert.is_true(ok, output)
  local lines = {}
  for line in output:gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  return lines
end

local _, has_compiler = support.shell "command -v c++"

local function with_cxx(name, body)
  if has_compiler then
    it(name, body)
  else
    pending(name .. " (needs a C++ compiler)")
  end
end

describe("lowering", function()
  it("writes one readable term for each leaf", function()
    assert.equal([[
// Sw<3,3,3> o 0 o ((2,4),64):((256,64),1)
__device__ constexpr inline int Tile(unsigned i0, unsigned i1) {
  int offset = int(i0 % 2u) * 256
      + int(i0 / 2u) * 64
      + int(i1);
  offset ^= (offset & 0x1c0) >> 3;
  return offset;
}
__device__ constexpr inline int Tile(unsigned i0) {
  int offset = int(i0 % 2u) * 256
      + int(i0 / 2u % 4u) * 64
      + int(i0 / 8u);
  offset ^= (offset & 0x1c0) >> 3;
  return offset;
}
]], lt.lower("Sw<3,3,3> o ((2,4),64):((256,64),1)", "Tile"))
  end)

  with_cxx("computes the layout's offsets, by mode and by 1-D index", function()
    local layouts = {
      lt.row_major { 1 << 20, 1 << 20 },
      lt.layout({ 3, 5 }, { 1 << 40, -(1 << 31) }),
      lt.layout({ 1 << 16, 1 << 16 }, { 0, 1 }),
      lt.layout({ 4, 1 }, { 1, 1 << 50 }),
      lt.composed(lt.swizzle(3, 30, -3), 0, lt.layout(64, 1 << 25)),
      lt.composed(lt.layout({ 1 << 33, 4 }, { 0, 1 }), 1 << 34, lt.layout(9, 1 << 31)),
      lt.composed(lt.layout({ 5, 4 }, { 1 << 33, 1 }), -7, lt.layout(14)),
      lt.composed(lt.layout({ 2, 1 }, { -(1 << 30), 1 << 30 }), 5, lt.layout(1)),
      lt.composed(lt.swizzle(3, 3, 3), 5, lt.layout { 4, 0, 3 }),
    }
    samples.each(60, function()
      layouts[#layouts + 1] = samples.layout(4, true)
      layouts[#layouts + 1] = samples.composed()
    end)
    local definitions, statements, expected = {}, {}, {}
    for number, layout in ipairs(layouts) do
      definitions[number] = lt.lower(layout, "f" .. number)
      local sizes = {}
      for mode = 1, layout:rank() do
        sizes[mode] = layout:mode(mode - 1):size()
      end
      for sample = 1, math.min(layout:size(), 12) do
        local index = sample == 1 and layout:size() - 1 or math.random(0, layout:size() - 1)
        local modes = table.concat(lt.idx2crd(index, sizes), "ll, ")
        statements[#statements + 1] =
          ('printf("%d %%lld %%lld\\n", (long long)f%d(%dll), (long long)f%d(%sll));')
            :format(number, number, index, number, modes)
        expected[#expected + 1] = ("%d %d %d"):format(number, layout(index), layout(index))
      end
    end
    assert.same(expected, run(definitions, statements))
  end)

  with_cxx("gives constants of the narrowest type, for indices of any type", function()
    local tile, origin = lt.make_identity_layout { 10, 7 }:local_tile({ 4, 4 }, { 2, 1 })
    assert.same({ "1 0 0 1" }, run({
      lt.lower("(4,8):(8,1)", "small"),
      lt.lower("2:2147483647", "edge"),
      lt.lower("2:2147483648", "large"),
      tile:predicate({ 10, 7 }, origin):lower "inside",
      tile:predicate { 10, 7 }:lower "always",
      "static_assert(small(short(1), 2ul) == 10 && small('\\5') == 9, \"any integer type\");",
      "static_assert(small(3, 9) == 33, \"the last leaf is not reduced\");",
      "static_assert(std::is_same<decltype(edge(0)), int>::value, \"fits 32 bits\");",
      "static_assert(std::is_same<decltype(large(0)), long long>::value, \"needs 64\");",
    }, { 'printf("%d %d %d %d\\n", inside(1, 2), inside(2, 0), inside(12), always(3, 3));' }))
  end)

  it("refuses a name that is not a C identifier, and a coordinate layout", function()
    for _, name in ipairs { "", "2x", "a b", "f();", "int", ("x"):rep(201) } do
      support.refuses(function() lt.lower("8:1", name) end, "not a C identifier")
    end
    support.refuses(function() lt.lower("8:1@0", "f") end, "coordinate layout")
  end)
end)

local lt = require "lunatile"
local refuses = require("spec.support").refuses

local _ = lt.all

local function prints(expected, value)
  assert.equal(expected, tostring(value))
end

describe("a layout", function()
  local a = lt.layout { 2, { 4, 6 } }

  it("is column-major by default, and is called with any form of coordinate", function()
    prints("(2,(4,6)):(1,(2,8))", a)
    assert.same({ 29, 29, 29, 29 }, { a(29), a(1, 14), a(1, { 2, 3 }), a { 1, { 2, 3 } } })
    prints("(128,64):(64,1)", lt.row_major { 128, 64 })
    prints("(128,64):(1,128)", lt.col_major { 128, 64 })
  end)

  it("gives its parts as integers and lists", function()
    assert.same({ 2, { 4, 6 } }, a:shape())
    assert.same({ 1, { 2, 8 } }, a:stride())
    assert.same({ { 2, 4, 6 }, { 1, 2, 8 } }, { a:leaves() })
    assert.equal(8, lt.layout(8):shape())
    prints("(4,6):(2,8)", a:mode(1))
    prints("6:8", a:mode(1, 1))
    refuses(function() a:mode(2) end, "(2,(4,6)):(1,(2,8)) has no mode 2")
  end)

  it("is an immutable value", function()
    assert.is_true(a == lt.layout "(2,(4,6)):(1,(2,8))" and a == lt.layout(a))
    assert.is_false(a == a:flatten() or a == lt.swizzle(1, 1, 1) or a == lt.all)
    assert.is_false(lt.layout "((1,2),3,4):((0,0),0,0)" == lt.layout "((1,2,3),4):((0,0,0),0)")
    assert.is_true(a:shape() == lt.parse "(2,(4,6))" and a:shape() ~= a:stride())
    a:shape()[1] = 9
    assert.equal(48, a:size())
    refuses(function() a.size = 3 end, "immutable")
  end)

  it("rearranges its modes", function()
    local b = lt.layout { 2, 3, 5, 7 }
    prints("(2,(3,5),7):(1,(2,6),30)", b:group(1, 3))
    prints("(3,5):(2,6)", b:take(1, 3))
    prints("(7,2):(30,1)", b:select_modes { 3, 0 })
    prints("(7,2):(30,1)", b:select_modes(3, 0))
    prints("(3,4):(1,3)", lt.append("3:1", "4:3"))
    prints("((2,2),2,(4,6)):((0,9),1,(2,8))", a:prepend "(2,2):(0,9)")
    prints("(4,(2,3)):(1,(3,1))", lt.make_layout(lt.layout(4), lt.row_major { 2, 3 }))
    refuses(function() b:take(2, 2) end, "no modes from 2 up to 2")
    refuses(function() b:group(1, 5) end, "end <= 4")
    refuses(function() b:select_modes { 0, 4 } end, "has no mode 4")
  end)

  it("slices as a function and as a method", function()
    prints("(2,6):(1,8)", lt.slice({ _, { 3, _ } }, a))
    prints("(2,6):(1,8)", a:slice(_, { 3, _ }))
    assert.equal(6, a:slice_offset { _, { 3, _ } })
    prints("1:0", a:slice(1, 2))
  end)

  it("may be empty", function()
    local empty = lt.row_major { 0, 64 }
    assert.same({ 0, 0, true }, { empty:size(), empty:cosize(), empty:is_injective() })
    assert.same({ 0, -1 }, { empty:range() })
    prints("0:0", empty:coalesce())
    prints("((16,8),(0,8)):((64,1),(1024,8))", empty:zipped_divide { 16, 8 })
    for _, name in ipairs { "filter", "nullspace", "right_inverse", "left_inverse" } do
      assert.equal(0, lt[name](empty):size(), name)
    end
    assert.equal(0, lt.logical_product(empty, 4):size())
    assert.equal(0, lt.logical_product(a, empty):size())
    assert.equal(0, lt.composition(a, empty):size())
    assert.equal(0, lt.tile_to_shape("(2,2):(1,2)", { 0, 4 }):size())
    assert.equal(0, lt.composition(lt.swizzle(3, 3, 3), empty):cosize())
    assert.is_false(empty:overlaps(empty))
    refuses(function() empty(5) end, "empty mode")
    refuses(function() lt.composition(empty, 4) end, "mode 0 of the outer layout is empty")
  end)
end)

describe("input", function()
  it("takes 2.0 as an integer, and nothing else that is not one", function()
    prints("(2,3):(1,2)", lt.layout { 2.0, 3 })
    refuses(function() lt.layout { 2.5, 3 } end, "must be an integer", "2.5")
    refuses(function() lt.layout { "2" } end, "must be an integer", '"2"')
    refuses(function() lt.layout { 2 ^ 63 } end, "must be an integer")
    refuses(function() lt.layout { 2, stride = 1 } end, '"stride"')
    refuses(function() lt.layout { 2, nil, 3 } end, "layout: an entry of argument 1")
    refuses(function() lt.layout {} end, "at least one entry")
    refuses(function() lt.layout { 2, -3 } end, "mode 1", "negative extent")
    refuses(function() lt.layout({ 2, 3 }, { 1 }) end, "(2,3)", "(1)", "congruent")
    refuses(function() lt.row_major(2, 3) end, "one list")
    refuses(function() lt.coalesce(nil) end, "coalesce: argument 1 must be a layout, got nil")
    refuses(function() lt.layout(4)(_) end, "only a slice")
    refuses(function() lt.layout { 2, 3 }(1, 1, 1) end, "3 entries", "rank 2")
    refuses(function() lt.layout { 2, 3 }(1, { 1 }) end, "in mode 1")
  end)

  it("refuses arguments that would be ignored", function()
    local a = lt.layout { 4, 8 }
    for _, name in ipairs { "size", "shape", "stride", "rank", "depth", "cosize", "flatten" } do
      refuses(function() a[name](a, 1) end, name .. " takes at most 1 argument, but got 2")
    end
    refuses(function() a:zipped_divide(2, 4) end, "at most 2 arguments", "one list")
    refuses(function() a:coalesce(1, 1) end, "at most 2 arguments")
    refuses(function() lt.slice({ _, 1 }, a, 2) end, "at most 2 arguments")
    refuses(function() lt.swizzle(3, 3, 3)(1, 0) end, "takes one offset")
    assert.equal(32, lt.size(a, nil))
  end)

  it("refuses cyclic tables", function()
    local deep, wide = {}, { 1, 2, 3 }
    deep[1], wide[4] = deep, wide
    refuses(function() lt.layout(deep) end, "cyclic")
    refuses(function() lt.layout(wide) end, "cyclic")
    refuses(function() lt.logical_divide("8:1", deep) end, "cyclic")
    assert.is_false(lt.parse "((1))" == deep)
  end)

  it("blames the script's line", function()
    local line = debug.getinfo(1, "l").currentline + 1
    refuses(function() lt.complement("(2,2):(1,1)", 8) end, "layout_spec.lua:" .. line .. ":")
    refuses(function() lt.show(5) end, "layout_spec.lua:" .. line + 1 .. ":")
  end)

  it("goes up to each limit, and is refused past it by name", function()
    local ones, nested = {}, 2
    for i = 1, 64 do
      ones[i] = 1
    end
    for _ = 1, 32 do
      nested = { nested }
    end
    local wide, deep = lt.layout(ones), lt.layout(nested)
    assert.same({ 64, 32 }, { wide:rank(), deep:depth() })
    assert.is_true(lt.parse(tostring(wide)) == wide and lt.parse(tostring(deep)) == deep)
    refuses(function() lt.layout { ones, 1 } end, "limit of 64 leaves")
    refuses(function() wide:append "2:1" end, "limit of 64 leaves")
    refuses(function() wide:zipped_divide(ones) end, "limit of 64 leaves")
    refuses(function() lt.layout { nested } end, "depth limit of 32")
    refuses(function() lt.make_layout(deep) end, "depth limit of 32")
    refuses(function() lt.parse(("("):rep(1000)) end, "depth limit of 32")
    refuses(function() lt.parse(("<"):rep(1000)) end, "depth limit of 32")
    refuses(function() lt.parse("(" .. ("1,"):rep(65) .. ")") end, "limit of 64 leaves")
    refuses(function() lt.parse((" "):rep(65537)) end, "length limit of 65536")
    refuses(function() lt.parse(("2:1 o "):rep(5) .. "2:1") end, "limit of 4 outer stages")
    refuses(function() lt.make_identity_layout(ones) end, "limit of 16 axes")
  end)

  it("never wraps around", function()
    local most = math.maxinteger
    assert.equal(most, lt.layout(2, most)(1))
    for _, action in ipairs {
      function() lt.layout { 1 << 32, 1 << 31 } end,
      function() lt.layout(3, 1 << 62) end,
      function() lt.layout(1, math.mininteger) end,
      function() lt.layout(2, most):cosize() end,
      function() lt.layout(2, most)(2) end,
      function() lt.composition(lt.layout(2, 1 << 62), "2:2") end,
      function() lt.logical_product(lt.layout(1 << 40), 1 << 40) end,
      function() lt.downcast(lt.layout(1 << 62), 2) end,
      function() lt.composed(lt.swizzle(1, 0, 1), most, "2:1") end,
      function() lt.parse "9223372036854775808" end,
    } do
      refuses(action, "overflows 64 bits")
    end
  end)
end)

describe("text", function()
  it("is accepted as people paste it", function()
    prints("(8,8):(8,1)", lt.layout "(_8,_8):(_8,_1)")
    prints("(8,2):(-1,8)", lt.layout " ( 8 ,\n\t2 ) :\r\n( _-1, 8 ) ")
    prints("(8):(1)", lt.layout "(8,):(1,)")
    prints("(4,8):(1,4)", lt.layout "(4, 8)")
    prints("(4,8):(1@0,1@1)", lt.layout "(_4,_8):(_1@0,_1@1)")
    prints("<3:4,_,<2,2:3>>", lt.parse "<3:4, _, <2, 2:3>>")
    assert.same({ true, false, -3, _ },
      { lt.parse "true", lt.parse "false", lt.parse "-3", lt.parse "_" })
    for _, text in ipairs {
      "Sw<3,3,3> o _0 o (8,64):(64,1)",
      "S<3,3,3> o 0 o (8,64):(64,1)",
      "Swizzle<3, 3, 3> o (8,64):(64,1)",
      "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
    } do
      prints("Sw<3,3,3> o 0 o (8,64):(64,1)", lt.layout(text))
    end
    prints("Sw<3,2,3> o 0 o 8:1", lt.layout "Sw<3,4,3> o smem_ptr[32b](unset) o 8:1")
  end)

  it("may come from a web page, an editor or pycute", function()
    prints("(8,8):(8,1)", lt.layout "\u{FEFF}(8,\u{A0}8)\u{202F}:\u{200B}(8,1)\f\r\n")
    prints("Sw<3,3,3> o 0 o (8,64):(64,1)", lt.layout "SW_3_3_3 o 0 o (8, 64):(64, 1)")
    prints("Sw<2,0,-2>", lt.parse "SW_2_0_-2")
  end)

  it("stands for either operand of an unevaluated composition", function()
    prints("Sw<3,3,3> o 0 o (8,64):(64,1)", lt.composition("Sw<3,3,3>", "(8,64):(64,1)"))
    prints("Sw<1,1,1> o 5 o 8:1", lt.composed("Sw<1,1,1>", 5, "8:1"))
    prints("64:2 o 0 o Sw<1,1,1> o 0 o 8:1", lt.composition("64:2", "Sw<1,1,1> o 8:1"))
    prints("(2,2):(1,4)", lt.composition("(4,8)", "(2,2)"))
  end)

  it("is quoted in an error as one printable line", function()
    refuses(function() lt.parse "(2,\r\n\27[31m\u{2212}3)" end, '"(2,  ?[31m?3)": line 2, column 1')
    refuses(function() lt.parse(("\u{E9}"):rep(200)) end, '"' .. ("?"):rep(100) .. '..."')
  end)

  it("is otherwise refused with the column and what was expected", function()
    for text, message in pairs {
      [""] = "column 1: expected an integer or '(', but the text ends",
      ["(2,3"] = "column 5: expected ',' or ')'",
      ["()"] = "column 2: expected an integer or '(', found ')'",
      ["(2,3):(1)"] = "column 7: expected a stride congruent to the shape (2,3)",
      ["2.5:1"] = "column 2: expected the end of the text, found '.'",
      ["(2,\u{A0}x)"] = "column 5: expected an integer",
      [" (2,-3):(1,2)"] = "column 2: mode 1 of the shape (2,-3) has a negative extent",
      ["<2,-3>"] = "column 4: the tiler -3 has the negative extent",
      ["3:9223372036854775807"] = "column 3: an offset of",
      ["8:1 o Sw<3,3,1> o 8:1"] = "column 7: Sw<3,3,1> is no swizzle",
      ["4:_"] = "column 3: expected an integer",
      ["(2,\n x)"] = "line 2, column 2: expected an integer",
      ["<2 3>"] = "column 4: expected ',' or '>'",
      ["Sw<3,3>"] = "column 7: expected ','",
      ["Sw<3,3,3> o 8"] = "column 14: expected ':' and a stride",
      ["Sw<1,1,1> o smem_ptr[64b](unset) o 8:1"] = "column 22: expected elements no wider",
      ["8:1\255"] = "column 4: expected the end of the text, found the byte 0xFF",
    } do
      refuses(function() lt.parse(text) end, message)
    end
    refuses(function() lt.parse "8:1\0" end, "NUL")
    refuses(function() lt.layout "<2,2>" end, "expected a layout")
    refuses(function() lt.layout "(2,2):(1,1@0)" end, "mixes integer strides with basis strides")
  end)
end)

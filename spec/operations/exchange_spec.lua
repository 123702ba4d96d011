local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local cpu, refuses = tensors.cpu, support.refuses
local on_devices = support.on_devices(it, pending)
local path = support.temp_dir() .. "/array.npy"

local function npy(dict, data, version)
  local header = string.pack(version and "<BBs4" or "<BBs2", version or 1, 0, dict .. "\n")
  return "\x93NUMPY" .. header .. data
end

local function array(descr, fortran_order, shape, data)
  return npy(("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }")
    :format(descr, fortran_order, shape), data)
end

local function load(bytes, options)
  return cpu:load_npy(support.write_file(path, bytes), options)
end

local function saved(tensor, options)
  tensor:save_npy(path, options)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

local SIX = string.pack("<i4i4i4i4i4i4", 1, 2, 3, 4, 5, 6)

describe(".npy files", function()
  it("load in either order", function()
    local rows = load(array("<i4", "False", "(2, 3)", SIX))
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, rows:to_table())
    local columns = load(array("<i4", "True", "(2, 3)", SIX))
    assert.same({ { 1, 3, 5 }, { 2, 4, 6 } }, columns:to_table())
    assert.equal(lt.col_major { 2, 3 }, columns:layout())
  end)

  it("load as other writers spell them", function()
    for _, bytes in ipairs {
      npy("{'descr': '<i4', 'fortran_order': False, 'shape': (6,), }", SIX, 2),
      npy("{'descr': '<i4', 'fortran_order': False, 'shape': (6,), }", SIX, 3),
      npy('{"shape":(6,),\n\t"fortran_order" : False,"descr":"=i4"}  ', SIX),
      array("<i4", "False", "( 6L, )", SIX),
      array(">i4", "False", "(6,)", string.pack(">i4i4i4i4i4i4", 1, 2, 3, 4, 5, 6)),
    } do
      assert.same({ 1, 2, 3, 4, 5, 6 }, load(bytes):to_table())
    end
    assert.same({ { 1.5, -2 } },
      load(array(">c8", "False", "(1,)", string.pack(">ff", 1.5, -2))):to_table())
  end)

  it("are saved with the data at a multiple of 64 bytes", function()
    local dict = "{'descr': '<i4', 'fortran_order': False, 'shape': (2, 3), }"
    assert.equal(npy(dict .. (" "):rep(117 - #dict), SIX),
      saved(cpu:from_table("i32", { { 1, 2, 3 }, { 4, 5, 6 } })))
  end)

  on_devices("keep every bit of every type that both have", function(dev)
    for _, type in ipairs { "f64", "f32", "f16", "c64", "c128", "i8", "u8", "i32", "i64",
      "bool", "i16", "u16", "u32", "u64" } do
      local bytes = ("\xff\x01\x80\x7f\xfe\0\x11"):rep(96):sub(1, 24 * lt.types[type].bytes)
      for _, layout in ipairs { lt.row_major { 2, 3, 4 }, lt.col_major { 2, 3, 4 } } do
        tensors.from_bytes(dev, type, bytes):view(layout):save_npy(path)
        local back = dev:load_npy(path)
        assert.same({ type, tostring(layout), bytes },
          { back:type(), tostring(back:layout()), back:bytes() })
      end
    end
  end)

  it("hold any layout, in the order asked for", function()
    local view =
      tensors.make(cpu, "f32", lt.parse "((2,2),3):((-1,20),4)", function(i) return i end)
    for order, layout in pairs { C = lt.row_major { 4, 3 }, F = lt.col_major { 4, 3 } } do
      local back = load(saved(view, { order = order }))
      assert.equal(layout, back:layout())
      assert.same(view:to_table(), back:to_table())
    end
  end)

  it("hold scalars, empty arrays, and more than one piece", function()
    local scalar = load(array("<f8", "False", "()", string.pack("<d", 2.5)))
    assert.equal(2.5, scalar:get())
    assert.matches("'shape': (), ", saved(scalar), 1, true)
    assert.matches("'shape': (3, 0), ", saved(load(array("<f4", "False", "(3, 0)", ""))), 1, true)
    local long = tensors.from_bytes(cpu, "c128", ("seventeen letters"):rep(16 * 70001))
    assert.is_true(long:bytes() == load(saved(long)):bytes())
  end)

  it("refuse by name a type that only one has", function()
    for descr, name in pairs {
      ["<c32"] = "complex256", ["<f16"] = "float128",
      ["|O"] = "object", ["<U3"] = "str", ["<M8[ns]"] = "datetime64", ["|V4"] = "void",
    } do
      refuses(function() load(array(descr, "False", "(0,)", "")) end, descr, name)
    end
    local record = "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (0,)}"
    refuses(function() load(npy(record, "")) end, "structured")
    local before = saved(cpu:from_table("i8", { 7 }))
    for _, type in ipairs { "bf16", "e4m3", "e5m2", "e8m0", "e2m1", "i4", "u4" } do
      refuses(function() cpu:tensor(type, lt.layout(2)):save_npy(path) end, "NumPy has no " .. type)
    end
    assert.equal(before, saved(cpu:load_npy(path)))
  end)

  it("load the types of ml_dtypes when they are named", function()
    for _, case in ipairs {
      { "<V2", "bf16", "\x80\x3f\xc0\xbf" }, { "|V2", "bf16", "\x80\x3f\xc0\xbf" },
      { ">V2", "bf16", "\x3f\x80\xbf\xc0" }, { "<V1", "e4m3", "\x38\xbc" },
      { "|V1", "e5m2", "\x3c\xbe" }, { "<f1", "e5m2", "\x3c\xbe" },
      { "<f4", "f32", string.pack("<ff", 1, -1.5) },
    } do
      local tensor = load(array(case[1], "False", "(2,)", case[3]), { type = case[2] })
      assert.same({ case[2], { 1, -1.5 } }, { tensor:type(), tensor:to_table() })
    end
  end)

  it("say which type to name, and refuse one that the file cannot hold", function()
    for _, case in ipairs {
      { "<V2", nil, 'pass {type = "bf16"} if it holds bfloat16' },
      { "<V1", nil, '{type = "e4m3"} if it holds float8_e4m3fn, or {type = "e5m2"}' },
      { "<f1", nil, 'pass {type = "e5m2"}' }, { "<f1", "e4m3", "'<f1', which cannot be e4m3" },
      { "<V2", "f16", "cannot be f16" }, { "<V1", "bf16", "cannot be bf16" },
      { "<f2", "bf16", "'<f2' (f16), not bf16" }, { "<u2", "bf16", "(u16), not bf16" },
      { "<V1", "u4", "cannot be u4" }, { "<V2", "bfloat16", "type must be one of bf16" },
    } do
      refuses(function() load(array(case[1], "False", "(0,)", ""), { type = case[2] }) end, case[3])
    end
    refuses(function() cpu:load_npy(path, { dtype = "bf16" }) end, "unknown key")
  end)

  it("refuse a file that is cut anywhere", function()
    local whole = array("<i4", "False", "(2, 3)", SIX)
    for length = 0, #whole - 1 do
      refuses(function() load(whole:sub(1, length)) end, path,
        length == 0 and "empty" or "truncated")
    end
  end)

  it("name what is wrong with a mislabelled file", function()
    for why, bytes in pairs {
      ["takes 48 bytes, but 24 follow"] = array("<i8", "False", "(2, 3)", SIX),
      ["takes 16 bytes, but 24 follow"] = array("<i4", "False", "(2, 2)", SIX),
      ["takes 4000000000000 bytes"] = array("<i4", "False", "(1000000, 1000000)", SIX),
      ["overflows"] = array("<i4", "False", "(4294967296, 4294967296)", SIX),
      ["shape (-6,)"] = array("<i4", "False", "(-6,)", SIX),
      ["shape (2,,3)"] = array("<i4", "False", "(2,,3)", SIX),
      ["shape (99999999999999999999,)"] = array("<i4", "False", "(99999999999999999999,)", SIX),
      ["more than 64 axes"] = array("<i4", "False", "(" .. ("1,"):rep(65) .. ")", SIX),
      ["fortran_order is false"] = array("<i4", "false", "(6,)", SIX),
      ["no 'shape'"] = npy("{'descr': '<i4', 'fortran_order': False}", SIX),
      ["key 'order'"] = npy("{'order': 'C'}", SIX),
      ["not a dict"] = npy("{'descr' '<i4'}", SIX),
      ["version is 4.0"] = npy("{}", SIX, 4),
      ["over the limit"] = npy((" "):rep(70000), SIX, 2),
      [".npz"] = "PK\3\4" .. SIX,
      ["not a .npy file"] = "1,2,3\n4,5,6\n",
    } do
      refuses(function() load(bytes) end, path, why)
    end
  end)

  it("survive a save that runs out of room", function()
    local folder = support.temp_dir()
    local target, before = folder .. "/kept.npy", array("<i4", "False", "(6,)", SIX)
    support.write_file(target, before)
    local script = ('local lt = require "lunatile"\n'
      .. 'lt.device "cpu":tensor("f32", lt.layout(1 << 16)):save_npy(%q)'):format(target)
    local output, ok = support.shell(("trap '' XFSZ; ulimit -f 8; %s -e %s")
      :format(support.quote(support.command), support.quote(script)))
    assert.is_false(ok)
    assert.matches("kept.npy: File too large; it is unchanged", output, 1, true)
    assert.equal(before, (support.shell("cat " .. support.quote(target))))
    assert.equal("kept.npy\n", (support.shell("ls -A " .. support.quote(folder))))
  end)

  it("report what the system refuses", function()
    local tensor = cpu:from_table("f32", { 1 })
    refuses(function() cpu:load_npy(path .. ".missing") end, "cannot open", ".missing")
    refuses(function() cpu:load_npy(support.temp_dir()) end, "directory")
    refuses(function() tensor:save_npy(path .. "/below") end, "cannot open")
    refuses(function() tensor:save_npy(support.temp_dir() .. "/no/a.npy") end, "No such file")
    refuses(function() tensor:save_npy(path, { order = "R" }) end, '"C" or "F"')
    refuses(function() tensor:save_npy(path .. "\0") end, "NUL")
  end)
end)

describe("nested tables", function()
  on_devices("make a row-major tensor, and come back", function(dev)
    local values =
      { { { 1, 2 }, { 3, 4 }, { 5, 6 } }, { { 7, 8 }, { 9, 10 }, { 11, math.mininteger } } }
    local tensor = dev:from_table("i64", values)
    assert.equal(lt.row_major { 2, 3, 2 }, tensor:layout())
    assert.equal(9, tensor:get(1, 1, 0))
    assert.same(values, tensor:to_table())
    assert.same({ { 1, 7 }, { 2, 8 } }, tensor:view(lt.parse "(2,2):(1,6)"):to_table())
  end)

  it("hold complex values as pairs, and may be empty", function()
    local tensor = cpu:from_table("c64", { { 1, 2 }, { 3, 4 }, { 5, 6 } })
    assert.equal(lt.row_major { 3 }, tensor:layout())
    assert.same({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, tensor:to_table())
    for _, type in ipairs { "f32", "c64" } do
      assert.same({}, cpu:from_table(type, {}):to_table())
      assert.same({ {}, {} }, cpu:from_table(type, { {}, {} }):to_table())
    end
  end)

  it("may have metatables, and an odd number of 4-bit values", function()
    local squares = setmetatable({},
      { __len = function() return 3 end, __index = function(_, i) return i * i end })
    assert.same({ { 1, 4, 9 } }, cpu:from_table("u4", { squares }):to_table())
  end)

  it("are refused with the place at fault", function()
    local cycle = {}
    cycle[1] = cycle
    for why, values in pairs {
      ["values[2] has 1 entries"] = { { 1, 2 }, { 3 } },
      ["values[2] must be a list of 2"] = { { 1, 2 }, 3 },
      ["values[2][1]"] = { { 1, 2 }, { 300, 4 } },
      ["values[1][2]"] = { { 1, "2" } },
      ["values[2]"] = { 1, { 2 } },
      ["values[1] must be a list, with no holes"] = { { 1, nil, 3 } },
      ["it has the key 0"] = { [0] = 1, 2 },
      ["nest more than 64"] = cycle,
    } do
      refuses(function() cpu:from_table("i8", values) end, why)
    end
    local long = { ("\1"):rep(40):byte(1, -1) }
    long[35] = 0.5
    refuses(function() cpu:from_table("i8", long) end, "values[35]: 0.5 is not an integer")
    refuses(function() cpu:from_table("c64", { 1, 2, 3 }) end, "{real, imaginary} pairs")
    refuses(function() cpu:from_table("float", { 1 }) end, "one of")
    refuses(function() cpu:tensor("u8", lt.layout({ 1 << 20, 1 << 20 }, { 0, 0 })):to_table() end,
      "limit")
  end)
end)

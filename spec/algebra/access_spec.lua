local lt = require "lunatile"
local refuses = require("spec.support").refuses
local samples = require "spec.algebra.samples"
local tables = require "spec.algebra.tables"

describe("lt.banks", function()
  for name, access in pairs { banks = "read", banks_stores = "write" } do
    it(("matches the 96 %ss counted on an H100"):format(access), function()
      local lines = tables.lines(name)
      assert.equal(97, #lines)
      for i = 2, #lines do
        local bytes, text, swizzle, wavefronts = table.unpack(lines[i])
        local layout = lt.layout(swizzle == "-" and text or swizzle .. " o " .. text)
        local report = lt.banks { layout = layout, access = access, type = tonumber(bytes) }
        assert.same({ tonumber(wavefronts), layout:mode(1):size() },
          { report.wavefronts, report.vector }, tostring(layout))
      end
    end)
  end

  it("names the threads that collide", function()
    local report = lt.banks { layout = "((4,8),1):((32,0),0)", type = "f32" }
    assert.same({ 4, 1, 1 }, { report.wavefronts, report.ideal, #report.conflicts })
    assert.equal(32, #report.conflicts[1].threads)
    report = lt.banks { layout = "(32,4):(8,1)", type = "f32" }
    assert.same({ 8, 4 }, { report.wavefronts, report.ideal })
    assert.same({ bank = 8, threads = { 1, 5 } }, report.conflicts[2])
    assert.matches("threads 1, 5 collide in bank 8", tostring(report))
  end)

  it("does not count the phases of a wide access as conflicts", function()
    local report = lt.banks { layout = "(32,8):(8,1)", type = "bf16" }
    assert.same({ 4, 4, {} }, { report.wavefronts, report.ideal, report.conflicts })
  end)

  it("adds up warps and vectors, and takes a pattern over a tile", function()
    local report = lt.banks { layout = lt.row_major { 64, 32 }, pattern = "(64,3):(1,64)",
      type = "f32" }
    assert.same({ 1, 6, 192, 6 },
      { report.vector, report.requests, report.wavefronts, report.ideal })
    assert.equal(8, lt.banks { layout = "(8,4):(32,1)", pattern = "32:1", type = "f32" }.wavefronts)
    assert.equal(16, lt.banks { layout = "(32,4):(4,1)", type = "f32", vector = 1 }.wavefronts)
    assert.equal(0, lt.banks { layout = "(0,4):(4,1)", type = "f32" }.wavefronts)
  end)

  it("takes its first four options by place too", function()
    assert.same(lt.banks { layout = "(32,4):(0,1)", access = "write", type = "f32", vector = 2 },
      lt.banks { "(32,4):(0,1)", "write", "f32", 2 })
    refuses(function() lt.banks { "32:1", layout = "32:2", type = "f32" } end, "given twice")
  end)

  it("refuses what no instruction can do", function()
    local function banks(options)
      options.type = options.type or "f32"
      return function() lt.banks(options) end
    end
    refuses(banks { layout = "(32,4):(5,1)", vector = 4 }, "thread 1, value 0", "not aligned")
    refuses(banks { layout = "(32,4):(8,2)", vector = 2 }, "thread 0, value 1", "contiguous")
    refuses(banks { layout = "(32,8):(8,1)", vector = 8 }, "at most 16 bytes")
    refuses(banks { layout = "(32,3):(4,1)", vector = 2 }, "does not divide")
    refuses(banks { layout = "32:1", type = "f33" }, "bf16", '"f33"')
    refuses(banks { layout = "32:1", access = "load" }, '"read" or "write"')
    refuses(banks { layout = "32:1", vectors = 1 }, 'unknown key "vectors"')
    refuses(banks { layout = "32:1", pattern = "32:2" }, "reaches index 62")
    refuses(banks { layout = lt.layout { 1024, 1024 } }, "enumeration limit")
    refuses(banks { layout = lt.layout(2, 1 << 62) }, "overflows")
  end)
end)

describe("lt.sectors", function()
  local function count(options)
    local report = lt.sectors(options)
    return { report.requests, report.sectors, report.ideal, report.lines }
  end

  it("counts the sectors and lines of each request", function()
    assert.same({ 1, 4, 4, 1 }, count { layout = "32:1", type = "f32" })
    assert.same({ 1, 5, 4, 2 }, count { layout = "32:1", type = "f32", offset = 1 })
    assert.same({ 1, 32, 4, 32 }, count { layout = "32:1024", type = "f32" })
    assert.same({ 1, 1, 1, 1 }, count { layout = "32:0", type = "f32" })
    assert.same({ 1, 5, 4, 2 }, count { layout = "32:-1", type = "f32" })
    assert.same({ 2, 32, 32, 8 }, count { layout = "(64,8):(8,1)", type = "bf16" })
    assert.equal(16, lt.sectors { layout = "(64,8):(8,1)", type = "bf16", vector = 1 }.per_request)
  end)
end)

describe("lt.widest_vector", function()
  it("gives along a mode of a tensor what it gives for threads that each take that mode", function()
    math.randomseed(1)
    for _ = 1, 300 do
      local function some() return math.random(3) << math.random(0, 4) end
      local run, rest = lt.layout({ some(), 2 }, { 1, some() }), lt.layout(3, some())
      local tensor, offset = lt.make_layout(rest, run), math.random(0, 1) * some()
      assert.equal(lt.widest_vector { layout = tensor, type = "u8", offset = offset },
        lt.widest_vector { layout = tensor, type = "u8", offset = offset, along = 1 })
    end
  end)

  it("gives along a mode what holds at every extent, and under a swizzle", function()
    local function widest(of) return lt.widest_vector { layout = of, type = 2, along = 1 } end
    assert.equal(1, widest(lt.row_major { 9, lt.extent("m", 8, 64) }))
    assert.equal(4, widest(lt.row_major { 9, lt.extent("m", 8, 64, { step = 4 }) }))
    assert.equal(8, widest(lt.row_major { lt.extent("m", 1, 1 << 30), 64 }))
    assert.equal(2, widest(lt.composed(lt.swizzle(2, 1, 30), 0, lt.row_major { 1 << 30, 64 })))
    refuses(function() widest "64:1" end, "along")
  end)

  it("is the widest whose runs are all contiguous and aligned", function()
    local wide = 0
    samples.each(1500, function()
      local inner = lt.make_layout(lt.layout(3, samples.pick { 0, 2, 4, 6, 8, 16 }),
        lt.layout(samples.pick { 2, 4, 6, 8 }), samples.layout(1, true))
      local layout = samples.pick { inner, samples.composed():with_inner(inner) }
      local offset, values, widest = samples.pick { 0, 0, 2, 3 }, layout:size() // 3, 1
      for _, vector in ipairs { 2, 4, 8 } do
        local safe = values % vector == 0
        for i = 0, safe and layout:size() - 1 or -1 do
          local step = i // 3 % vector
          local start = layout(i - 3 * step) + offset
          safe = safe and start % vector == 0 and layout(i) + offset == start + step
        end
        widest = safe and vector or widest
      end
      samples.check(lt.widest_vector { layout = layout, type = "f16", offset = offset } == widest,
        "the widest vector", layout, offset, widest)
      wide = wide + (widest > 1 and 1 or 0)
    end)
    assert.is_true(wide > 100)
  end)

  it("follows the modes of a huge layout", function()
    assert.equal(8, lt.widest_vector { layout = lt.row_major { 1 << 30, 4096 }, type = "bf16" })
    assert.equal(2, lt.widest_vector { layout = "(1000000,4096):(4098,1)", type = "bf16" })
    assert.equal(4, lt.widest_vector { layout = "Sw<3,2,3> o (1048576,64):(64,1)", type = "bf16" })
  end)
end)

describe("lt.find_swizzle", function()
  it("gives the same swizzle without its report", function()
    local options = { tile = lt.row_major { 32, 64 }, type = "bf16", read = "(32,8):(1,32)" }
    local swizzle = lt.find_swizzle(options)
    options.report = false
    assert.same({ swizzle }, { lt.find_swizzle(options) })
    options.report = "no"
    refuses(function() lt.find_swizzle(options) end, "true or false")
  end)

  it("finds the hardware's swizzles for rows written and ldmatrix's columns read", function()
    for bits = 1, 3 do
      local width = 8 << bits
      local _, rows = lt.make_layout_tv(lt.row_major { 32 >> bits, 1 << bits }, lt.layout { 1, 8 })
      local swizzle, report = lt.find_swizzle {
        tile = lt.row_major { 32, width },
        type = "bf16",
        write = lt.layout({ 32 >> bits, width }, { 1, 32 }):composition(rows),
        read = "(32,8):(1,32)",
      }
      assert.equal(lt.swizzle(bits, 3, 3), swizzle)
      assert.same({ true, 8, 4 + (4 << bits) },
        { report.conflict_free, report.wavefronts, report.unswizzled })
      assert.is_true(report.layout:is_contiguous())
    end
  end)

  it("frees a transpose", function()
    local swizzle = lt.find_swizzle { tile = lt.row_major { 32, 32 }, type = "f32", vector = 1,
      write = "(32,32):(32,1)", read = { "(32,32):(1,32)" } }
    assert.equal(lt.swizzle(5, 0, 5), swizzle)
  end)

  it("leaves alone a tile that needs none", function()
    local swizzle, report = lt.find_swizzle { tile = "(32,32):(33,1)", type = "f32", read = "32:1" }
    assert.same({ 0, true }, { (swizzle:parts()), report.conflict_free })
  end)

  it("gives the best there is when vectors leave too little room", function()
    local tile, read = lt.row_major { 32, 32 }, "(32,1):(1,0)"
    local _, report = lt.find_swizzle { tile = tile, type = "f32", read = read,
      write = "((8,4),4):((128,1),32)" }
    assert.same({ false, 4, 4 },
      { report.conflict_free, report.accesses[1].vector, report.accesses[2].wavefronts })
    for bits = 0, 4 do
      for base = 2, 6 do
        for shift = bits, 8 do
          local layout = lt.composition(lt.swizzle(bits, base, shift), tile)
          assert.is_true(lt.banks { layout = layout, pattern = read, type = "f32" }.wavefronts >= 4)
        end
      end
    end
  end)

  it("tells apart the elements of one word, if that helps", function()
    local swizzle, report = lt.find_swizzle { tile = lt.row_major { 8, 48 }, type = "u8",
      write = "((2,2,8),1):((9,4,32),8)", read = "((2,2,8),1):((16,64,1),8)" }
    assert.is_true(select(3, swizzle:parts()) < 0)
    assert.matches("takes 2 wavefronts, against 3 unswizzled; it is free of conflicts",
      tostring(report), 1, true)
  end)

  it("leaves out no pattern of a list", function()
    for _, read in ipairs { { "8:1", columns = "8:1" }, { "8:1", nil, "8:1" } } do
      refuses(function() lt.find_swizzle { tile = "8:1", type = "f32", read = read } end,
        "keyed by its place in a list")
    end
  end)

  it("never moves an element out of the tile's range", function()
    local _, report = lt.find_swizzle { tile = "(32,3):(32,1)", type = "f32", read = "32:1" }
    assert.is_true(select(2, report.layout:range()) <= 994)
  end)

  it("needs a pattern, and not too many", function()
    refuses(function() lt.find_swizzle { tile = "8:1", type = "f32" } end, "needs a pattern")
    local many = {}
    for i = 1, 17 do
      many[i] = "8:1"
    end
    refuses(function() lt.find_swizzle { tile = "8:1", type = "f32", read = many } end,
      "limit of 16")
  end)
end)

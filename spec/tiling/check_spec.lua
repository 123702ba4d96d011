local lt = require "lunatile"
local support = require "spec.support"

local function only(list)
  assert.equal(1, #list, list[2] and list[2].message)
  return list[1]
end

local function assert_names(fault, kind, thread, value, element)
  assert.same({ kind, thread, value, element },
    { fault.kind, fault.thread, fault.value, fault.element })
  assert.same({ tostring(thread), tostring(value), table.concat(element, ",") },
    { fault.message:match "thread (%d+), value (%d+) %a+ %w+%((.-)%)" })
end

local function by_hand(fields)
  fields.type, fields.memory = fields.type or "f32", fields.memory or "global"
  return lt.check { X = fields }
end

describe("lt.check", function()
  local rows = lt.tiled_copy { threads = lt.row_major { 4, 8 }, values = { 1, 4 } }

  it("passes a sound tiling of any size without enumerating it", function()
    local corner = { lt.block_coordinates { 1 << 15, 1 << 15 } }
    local huge = lt.global("a", "f32", lt.row_major { (1 << 20) - 3, 1 << 20 })
    local report = lt.check { A = rows:partition_D(huge:local_tile({ 32, 32 }, corner)) }
    assert.same({ true, {}, {}, 32, 1 << 30 },
      { report.ok, report.errors, report.warnings, report.threads, report.blocks })
    assert.matches("^sound: .*16 bytes at a time: 128 sectors, ideally 128, guarded",
      tostring(report))
  end)

  it("names both writers of an element", function()
    local report = by_hand { layout = "(8,8):(8,1)", pattern = "((4,2),8):((1,3),8)",
      access = "write" }
    assert.is_false(report.ok)
    assert_names(only(report.errors), "overlap", 4, 0, { 3, 0 })
    assert.matches("^X: .* as does thread 3, value 0$", report.errors[1].message)
    assert.is_true(by_hand { layout = "(8,8):(8,1)", pattern = "((4,2),8):((1,3),8)" }.ok)
  end)

  it("names writers of two elements with one offset", function()
    local tile = lt.shared("s", "f32", "(4,32):(28,1)")
    local fault = only(lt.check { S = rows:partition_D(tile) }.errors)
    assert_names(fault, "overlap", 8, 0, { 1, 0 })
    assert.matches("offset 28 is also written by thread 7, value 0", fault.message)
  end)

  it("finds more threads or blocks than a launch can have", function()
    local function errors(threads, blocks)
      local array = lt.global("a", "f32", threads * blocks)
        :local_tile({ threads }, { lt.block_coordinates { blocks } })
      return lt.check { A = lt.tiled_copy { threads = { threads } }:partition_D(array) }.errors
    end
    assert.same({}, errors(1024, (1 << 31) - 1))
    assert.equal("geometry", only(errors(1025, 1)).kind)
    assert.matches("not 2147483648 of 32", only(errors(32, 1 << 31)).message)
  end)

  it("follows the blocks", function()
    local matrix = lt.global("a", "f32", lt.row_major { 64, 64 })
    local function fault(tile, coordinate)
      return only(lt.check { A = rows:partition_D(matrix:local_tile(tile, coordinate)) }.errors)
    end
    local row, column = lt.block_coordinates { 2, 2 }
    assert.matches("block 2, thread 0, value 0 writes a(0,0), as does block 0,",
      fault({ 32, 32 }, { row, lt.all }).message, 1, true)
    assert.matches("no thread writes a(32,0)", fault({ 16, 32 }, { row, column }).message, 1, true)
    local report = lt.check { A = rows:partition_D(matrix),
      B = rows:partition_S(lt.global("b", "f32", matrix.layout):local_tile({ 32, 32 },
        { row, column })) }
    assert.matches("in every one of 4 blocks", only(report.errors).message)
  end)

  it("agrees with enumeration about writes", function()
    math.randomseed(4)
    local verdicts = {}
    for _ = 1, 600 do
      local function pick(...) return (select(math.random(select("#", ...)), ...)) end
      local shape = { math.random(9), { pick(1, 2, 3), math.random(3) } }
      local grid = { math.random(3), math.random(3) }
      local tv = lt.layout({ 2, { 2, 2 } }, pick({ 1, { 2, 4 } }, { 4, { 1, 2 } }, { 2, { 4, 1 } },
        { 0, { 2, 4 } }, { 1, { 0, 4 } }))
      local array = lt.global("a", "f32", lt.row_major(shape))
        :local_tile({ 4, 4 }, { lt.layout(grid, { pick(1, 1, 2), pick(0, 0, 0, 1) }),
          lt.layout(grid, { 0, pick(1, 1, 2) }) })
      local partition = lt.tiled_copy { tile = { 4, 2 }, tv = tv }:partition_D(array)

      local writes, sound, m, n = {}, true, table.unpack(lt.global("a", "f32", shape):sizes())
      local along = { partition:coordinate(0), partition:coordinate(1) }
      for i = 0, partition.layout:size() - 1 do
        local key = along[1](i) .. "," .. along[2](i)
        writes[key] = (writes[key] or 0) + 1
      end
      for i = 0, m * n - 1 do
        sound = sound and writes[i % m .. "," .. i // m] == 1
      end
      local report = lt.check { A = partition }
      assert.equal(sound, report.ok, ("%s in %s"):format(tv, array))
      local fault = report.errors[1]
      if fault then
        local count = writes[table.concat(fault.element, ",")] or 0
        assert.is_true(fault.kind == "overlap" and count > 1 or count == 0, fault.message)
      end
      verdicts[fault and fault.kind or "sound"] = true
    end
    assert.same({ sound = true, overlap = true, unwritten = true }, verdicts)
  end)

  it("names the first access out of bounds", function()
    assert_names(only(by_hand { layout = "(8,7):(7,1)", pattern = "(32,2):(1,32)" }.errors),
      "bounds", 24, 1, { 0, 7 })
    assert_names(only(by_hand { layout = "64:1", pattern = "(32,2):(1,-32)" }.errors),
      "bounds", 0, 1, { -32 })
  end)

  it("names the value that breaks a vector", function()
    local wide = lt.tiled_copy { atom = "UniversalCopy_16B", type = "f32",
      threads = lt.row_major { 4, 8 }, values = { 1, 4 } }
    local function fault(layout, align)
      local array = lt.global("a", "f32", layout, { align = align })
      return only(lt.check { A = wide:partition_S(array:local_tile({ 4, 32 }, { lt.all, lt.all })) }
        .errors)
    end
    assert_names(fault "(4096,64):(66,1)", "vector", 8, 0, { 1, 0 })
    assert_names(fault "(4096,64):(1,4096)", "vector", 0, 1, { 0, 1 })
    assert_names(fault "(4096,62):(64,1)", "vector", 7, 4098, { 0, 62 })
    assert_names(fault("(4096,64):(64,1)", 8), "vector", 0, 0, { 0, 0 })
    assert_names(fault "Sw<2,0,5> o 0 o (4,32):(32,1)", "vector", 8, 0, { 1, 0 })
    assert.equal("vector",
      only(by_hand { layout = "96:1", pattern = "(32,3):(3,1)", vector = 2 }.errors).kind)
  end)

  it("warns of bank conflicts, until a swizzle removes them", function()
    local tile, column = lt.row_major { 32, 32 }, "(32,32):(1,32)"
    local report = by_hand { memory = "shared", layout = tile, pattern = column }
    assert.is_true(report.ok)
    assert_names(only(report.warnings), "banks", 0, 0, { 0, 0 })
    assert.equal(32 * 32, report.accesses.X.banks.wavefronts)
    assert.same({}, by_hand { memory = "shared", pattern = column,
      layout = lt.composition(lt.swizzle(5, 0, 5), tile) }.warnings)
  end)

  it("warns of sectors that are partly used", function()
    local fault = only(by_hand { layout = "(32,4):(1,33)", pattern = "(32,4):(1,32)" }.warnings)
    assert_names(fault, "coalescing", 0, 1, { 0, 1 })
    assert.matches("uses 28 bytes of 32", fault.message)
  end)

  it("counts each shared array once against the device's budget", function()
    local a, b = lt.shared("a", "f32", "(4,32):(33,1)"),
      lt.shared("b", "f32", lt.row_major { 1024, 32 })
    local tiling = { A = rows:partition_D(a), B = rows:partition_D(b), C = rows:partition_S(b) }
    assert.equal(640 + 131072, lt.check(tiling).shared_bytes)
    assert.is_true(lt.check(tiling).ok)
    assert.matches("(a, b) take 131712 bytes",
      only(lt.check(tiling, { device = lt.device { arch = "sm_86" } }).errors).message, 1, true)
  end)

  it("refuses what is not one kernel's tiling", function()
    local a = rows:partition_S(lt.shared("a", "f32", lt.row_major { 4, 32 }))
    local other = lt.shared("a", "f32", lt.row_major { 8, 32 })
    support.refuses(function() lt.check {} end, "partitions by name")
    support.refuses(function() lt.check(a) end, "partitions by name")
    support.refuses(function() lt.check { a } end, "C identifier")
    support.refuses(function() lt.check { A = rows } end, "partition or a fragment")
    support.refuses(function() lt.check { A = a, B = rows:partition_S(other) } end, "one name")
    support.refuses(function()
      lt.check { A = a, B = lt.tiled_copy { threads = { 4, 4 } }:partition_S(a.array) }
    end, "B has 16 threads, but A has 32")
    support.refuses(function() by_hand { layout = "8:1", pattern = "8:1", bytes = 4 } end, "bytes")
    support.refuses(function() lt.check({ A = a }, { device = lt.device "cpu" }) end, "offline")
  end)
end)

local lt = require "lunatile"
local contraction = require "lunatile.plan.contraction"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local L, rows = lt.layout, lt.row_major

local function group(text, a, b, out, c)
  return contraction.new(text, lt.spec("f32", a), lt.spec("f32", b), out and lt.spec("f32", out),
    c and lt.spec("f32", c))
end

local function typed(a, b, out, c)
  local function vector(type) return type and lt.spec(type, L(2)) end
  return contraction.new("i,i->i", vector(a), vector(b), vector(out), vector(c))
end

describe("einsum text", function()
  it("ignores spaces", function()
    local problem = group(" m k , n k -> n m ", L { 2, 3 }, L { 4, 3 })
    assert.equal(rows { 4, 2 }, problem.operands.out:layout())
  end)

  it("infers the output from the letters that appear once, capitals first", function()
    assert.equal("Zab", group("bka,kZ", L { 2, 3, 4 }, L { 3, 5 }).indices.out)
    assert.equal("j", group("ii,j", L { 2, 2 }, L(3)).indices.out)
    assert.equal(L "1:0", group("i,i", L(3), L(3)).operands.out:layout())
  end)

  for _, case in ipairs {
    { "...k,nk->n", '"..." stands for 1 mode, so the output needs one too' },
    { "...k...,nk", 'a second "..."' },
    { "m..,nk", "unexpected '.' at position 2" },
    { "mk->km", "the text has 1 operand, but is given 2" },
    { "ab,bc,cd->ad", "the text has 3 operands, but is given 2" },
    { "mk,n1->mn", "unexpected '1' at position 5" },
    { "mk,nk->m,n", "unexpected ',' at position 9" },
    { "mk,nk->m->n", "unexpected '-' at position 9" },
    { "mk,né->mn", "unexpected byte 0xc3" },
    { "mk,nk->mm", "index m appears twice in the output" },
    { "mk,nk->mz", "output index z appears in no operand" },
    { "mk,nk\0->mn", "NUL" },
    { ("a"):rep(65) .. ",a", "limit of 64 indices" },
    { "mk,nk" .. (" "):rep(1020), "limit of 1024 bytes" },
  } do
    it("is refused with: " .. table.concat(case, ", ", 2), function()
      support.refuses(function() group(case[1], L { 2, 2 }, L { 2, 2 }) end, table.unpack(case, 2))
    end)
  end
end)

describe("grouping", function()
  it("merges indices that are neighbours in memory", function()
    local problem = group("bshd,nhd->bsn", rows { 2, 3, 4, 5 }, rows { 7, 4, 5 })
    assert.same({ 6, 7, 20, 1 }, { problem.m, problem.n, problem.k, problem.batch })
    assert.equal(L "(6,20,1):(20,1,0)", problem.grouped.a)
    assert.equal(L "(7,20,1):(20,1,0)", problem.grouped.b)
    assert.equal(L "(6,7,1):(7,1,0)", problem.grouped.out)
    assert.equal(problem.grouped.out, problem.grouped.c)
  end)

  it("orders M by out's strides and K by a's", function()
    local problem = group("pqxyb,yxb->bpq", L { 2, 3, 4, 5, 6 }, L { 5, 4, 6 })
    assert.same({
      m = "qp", n = "", k = "xy", batch = "b", a = "pqxyb", b = "yxb", out = "bpq", c = "bpq",
    }, problem.indices)
    assert.equal(L "((3,2),20,6):((2,1),6,120)", problem.grouped.a)
    assert.equal(L "(1,(4,5),6):(0,(5,1),20)", problem.grouped.b)
  end)

  it("gives stride 0 to an index that the other operand sums alone", function()
    assert.equal(L "(5,(4,2),1):(2,(0,1),0)",
      group("ia,jb->ij", rows { 3, 4 }, rows { 5, 2 }).grouped.b)
  end)

  it("names the index and both extents when they differ", function()
    support.refuses(function() group("mk,nk->mn", L { 2, 3 }, L { 4, 5 }) end,
      "index k has extent 3 in a but 5 in b")
    support.refuses(function() group("mk,nk->mn", L { 2, 3 }, L { 4, 3 }, L { 2, 6 }) end,
      "index n has extent 4 in the result but 6 in out")
    support.refuses(function() group("mk,nk->mn", L { 2, 3 }, L { 4, 3 }, nil, L { 7, 4 }) end,
      "index m has extent 2 in the result but 7 in c")
    support.refuses(function() group("ii,j", L { 2, 3 }, L(4)) end,
      "index i has extent 2 in a but 3 in a")
    support.refuses(function() group("ii,j", L { 1, 3 }, L(4)) end,
      "index i has extent 1 in a but 3 in a")
    support.refuses(function() group("...k,...k", L { 2, 3 }, L { 4, 3 }) end,
      'a mode of "..." has extent 2 in a but 4 in b')
    support.refuses(function() group("mk,nk->mn", L { 2, 3 }, L { 4, 3 }, L { 1, 4 }) end,
      "index m has extent 2 in the result but 1 in out")
  end)

  it("folds a batch that one operand broadcasts into the other's rows", function()
    local problem = group("...mk,...kn", rows { 6, 4, 3 }, rows { 1, 3, 5 })
    assert.same({ 24, 5, 3, 1 }, { problem.m, problem.n, problem.k, problem.batch })
  end)

  it("needs one mode for each index", function()
    support.refuses(function() group("mk,nk->mn", L { 2, 3, 4 }, L { 4, 3 }) end,
      'a has the indices "mk", but its layout (2,3,4):(1,2,6) has rank 3')
    support.refuses(function() group("k,k->", L(3), L(3), L(2)) end,
      "out has no indices", "size 1")
  end)

  it("refuses sizes that pass 64 bits", function()
    local huge = L(1 << 40, 0)
    support.refuses(function() group("i,j->", huge, huge) end, "64 bits")
    support.refuses(function() group("i,j->ij", huge, huge) end, "64 bits")
  end)
end)

describe("result types", function()
  it("never narrow", function()
    for _, case in ipairs {
      "f16 f16 f16", "bf16 bf16 bf16", "f32 f32 f32", "f64 f64 f64", "f16 bf16 f32", "bf16 f32 f32",
      "f32 f64 f64", "e4m3 e4m3 f32", "e4m3 e5m2 f32", "e5m2 f16 f16", "e4m3 bf16 bf16",
      "i8 i8 i32", "u8 i8 i32", "i8 i32 i64", "i32 i32 i64", "i64 u8 i64", "u8 bf16 bf16",
      "i8 e4m3 f32", "i32 f32 f64", "i32 f16 f64", "i64 f32 f64", "c64 c64 c64", "c64 bf16 c64",
      "c64 f64 c128", "c64 i32 c128", "c128 c64 c128", "c128 i64 c128",
    } do
      local a, b, result = case:match "(%S+) (%S+) (%S+)"
      assert.equal(result, typed(a, b).operands.out:type(), case)
    end
  end)

  it("do not depend on the order of the operands", function()
    for _, a in ipairs(tensors.TYPES) do
      for _, b in ipairs(tensors.TYPES) do
        assert.equal(typed(a, b).operands.out:type(), typed(b, a).operands.out:type())
      end
    end
  end)

  it("set the type of alpha and beta", function()
    for _, case in ipairs {
      "bf16 bf16 bf16 f32", "e4m3 i8 f16 f32", "f32 f32 f64 f64", "f32 f32 i32 f64",
      "i8 u8 i8 i64", "i8 i8 f32 f64", "f32 f32 c64 c64", "c64 f64 c64 c128",
    } do
      local a, b, out, scalar = case:match "(%S+) (%S+) (%S+) (%S+)"
      assert.equal(scalar, typed(a, b, out).scalar_type, case)
    end
    assert.equal("f64", typed("f32", "f32", "f32", "f64").scalar_type)
  end)

  it("cannot be real when an input is complex", function()
    support.refuses(function() typed("f32", "c64", "f32") end, "b is complex (c64) but out is real")
    support.refuses(function() typed("f32", "f32", nil, "c64") end, "c is complex")
  end)

  it("must agree with out", function()
    local x = lt.spec("f32", L(2))
    assert.equal("f16", contraction.new("i,i->i", x, x, nil, nil, "f16").operands.out:type())
    support.refuses(function() contraction.new("i,i->i", x, x, x, nil, "f16") end, '"f16"', "f32")
  end)
end)

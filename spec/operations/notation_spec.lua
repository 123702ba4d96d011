local lt = require "lunatile"
local support = require "spec.support"
local tensors = require "spec.operations.tensors"

local on_devices, on_gpu = support.on_devices(it, pending), support.on_gpu(it, pending)
local L, rows = lt.layout, lt.row_major
local counting, assert_holds = tensors.counting, tensors.assert_holds

describe("an einsum of one operand", function()
  for _, case in ipairs {
    { "ij->ji", { 2, 3 }, { 3, 2 }, { 0, 3, 1, 4, 2, 5 } },
    { "ba", { 2, 3 }, { 3, 2 }, { 0, 3, 1, 4, 2, 5 } },
    { "ii->i", { 3, 3 }, { 3 }, { 0, 4, 8 } },
    { "ii", { 3, 3 }, 1, { 12 } },
    { "ij->j", { 2, 3 }, { 3 }, { 3, 5, 7 } },
    { "...j->...", { 2, 3 }, { 2 }, { 3, 12 } },
    { "i...i", { 2, 3, 2 }, { 3 }, { 7, 11, 15 } },
    { "copy", { 1, 2, 1, 2 }, { 1, 2, 1, 2 }, { 0, 1, 2, 3 } },
  } do
    on_devices("runs " .. case[1], function(dev)
      assert_holds(case[3], case[4], lt.einsum(case[1], counting(dev, case[2])))
    end)
  end

  on_devices("is a copy if it only moves elements", function(dev)
    local a = counting(dev, { 2, 3 }, "i8")
    local plan, out = lt.plan { "ij->ji", a }, dev:tensor("i8", rows { 3, 2 })
    assert.matches("_copy$", plan:info().family)
    plan { a, out = out }
    assert_holds({ 3, 2 }, { 0, 3, 1, 4, 2, 5 }, out)
    assert_holds({ 3, 2 }, { 0, 9, 3, 12, 6, 15 }, lt.einsum("ij->ji", a, { alpha = 3 }))
    assert.same({ "i8", "i32" }, { lt.einsum("ij->ji", a):type(), lt.einsum("ij->i", a):type() })
    local square, vector = out:view(L { 2, 2 }), out:view(L(2))
    support.refuses(function() lt.einsum("ii->i", square, { out = vector }) end, "overlaps")
  end)
end)

describe("broadcasting", function()
  on_devices("stretches an extent of 1, in a batch and in a sum", function(dev)
    assert_holds({ 2, 3 }, { 0, 0, 0, 0, 1, 2 },
      lt.einsum("...,...", counting(dev, { 2, 1 }), counting(dev, { 3 })))
    assert_holds({ 2 }, { 0, 3 },
      lt.einsum("ik,k->i", counting(dev, { 2, 1 }), counting(dev, { 3 })))
    assert_holds({ 0 }, {}, lt.einsum("i,i->i", counting(dev, { 1 }), dev:tensor("f32", L(0))))
  end)

  on_devices("gives a scalar no mode under ..., and a vector of one its mode", function(dev)
    local v, one = counting(dev, { 3 }), tensors.of(dev, "f32", { 2 }):view(L { 1 })
    local scalar = lt.einsum("i,i->", v, v)
    assert_holds({ 3 }, { 0, 5, 10 }, lt.einsum("...i,...->...i", v, scalar))
    assert_holds({ 3 }, { 0, 5, 10 }, lt.einsum("...,i->i", scalar, v))
    assert_holds({ 3 }, { 0, 25, 50 }, lt.einsum("...,i...,...", scalar, v, scalar))
    assert_holds(1, { 25 }, lt.einsum("...,...", scalar, scalar))
    assert_holds(1, { 5 }, lt.einsum("...", scalar))
    assert_holds({ 1, 3 }, { 0, 2, 4 }, lt.einsum("...i,...->...i", v, one))
    assert_holds({ 1 }, { 10 }, lt.einsum("...,...", scalar, one))
    local out = lt.einsum("...i,...->...i", v, scalar, { c = scalar, bias = v })
    assert_holds({ 3 }, { 5, 11, 17 }, out)
    assert.is_true(lt.verify { "...i,...->...i", v, scalar, c = scalar, bias = v, out = out }.ok)
    lt.plan { "...i,...->...i", v, scalar, dynamic = { i = { 1, 8 } } } { v, scalar, out = out }
    assert_holds({ 3 }, { 0, 5, 10 }, out)
  end)
end)

describe("lt.matmul", function()
  on_devices("follows NumPy for matrices, vectors and batches", function(dev)
    local matrix, vector = counting(dev, { 2, 2 }), counting(dev, { 2 })
    assert_holds({ 2, 2 }, { 2, 3, 6, 11 }, lt.matmul(matrix, matrix))
    assert_holds({ 2 }, { 1, 3 }, lt.matmul(matrix, vector))
    assert_holds({ 2 }, { 2, 3 }, lt.matmul(vector, matrix))
    assert_holds(1, { 1 }, lt.matmul(vector, vector))
    assert_holds({ 2, 2 }, { 2, 3, 6, 7 }, lt.matmul(vector, counting(dev, { 2, 2, 2 })))
    assert_holds({ 2, 3, 1, 1 }, { 1, 3, 5, 3, 13, 23 },
      lt.matmul(counting(dev, { 2, 1, 1, 2 }), counting(dev, { 3, 2, 1 })))
    support.refuses(function() lt.matmul(matrix, counting(dev, { 1, 2 })) end, "2 in a but 1 in b")
    support.refuses(function() lt.matmul(matrix) end, "matmul: the second operand must be a tensor")
  end)

  on_devices("treats a call that it has seen like a new one", function(dev)
    local a, out = counting(dev, { 2, 2 }), dev:tensor("f32", rows { 2, 2 })
    for _ = 1, 2 do
      assert.equal(out, lt.matmul(a, a, { out = out }))
      assert_holds({ 2, 2 }, { 4, 6, 12, 22 }, lt.matmul(a, a, { out = out, alpha = 2 }))
      assert_holds({ 2, 2 }, { 6, 9, 18, 33 }, lt.matmul(a, a, { out = out, alpha = 3 }))
      assert_holds({ 2, 2 }, { 2, 6, 3, 11 }, lt.matmul(a, a, { out = out:view(L { 2, 2 }) }))
      assert_holds({ 2, 2 }, { 2, 5, 10, 17 }, lt.matmul(a, a, { out = out, c = a, beta = 2 }))
      assert_holds({ 2, 2 }, { 2, 4, 8, 14 }, lt.matmul(a, a, { bias = a, activation = "relu" }))
      assert.equal("f64", lt.matmul(a, a, { type = "f64" }):type())
      support.refuses(function() lt.matmul(a, a, { out = out, tile = 1 }) end, 'unknown key "tile"')
      support.refuses(function() lt.matmul(a, a, { out = a }) end, "overlaps")
      support.refuses(function() lt.matmul(a, a, out) end, "the options must be a table")
      support.refuses(function() lt.matmul(a, a, { stride = 2 }) end, "option of conv")
    end
  end)
end)

describe("a long sum", function()
  local function values(dev, type, shape, salt)
    local flat = tensors.cpu:tensor(type, rows(shape)):randn(salt)
    return tensors.move(flat, dev)
  end

  local longest, long = support.sized(3000017, 100003), support.sized(40009, 2003)
  for _, case in ipairs {
    { "k,k->", "f32", { longest }, { longest } },
    { "km,kn->mn", "f32", { long, 33 }, { long, 20 } },
    { "km->m", "bf16", { 90001, 7 } }, { "mk->m", "i32", { 3, 200003 } },
    { "bk,bk->b", "i64", { 2, 70001 }, { 2, 70001 } }, { "k,kn->n", "c64", { 9001 }, { 9001, 70 } },
  } do
    on_gpu(("%s of %s is split, with the same bits"):format(case[1], case[2]),
      function(dev)
        local request = { case[1], values(dev, case[2], case[3], 1),
          case[4] and values(dev, case[2], case[4], 2), family = "generic_contraction" }
        local plan = lt.plan(request)
        assert.matches("split%-K", plan:explain())
        local slot = plan:slots()[case[4] and 3 or 2]
        local first, second = dev:tensor(slot.type, slot.layout), dev:tensor(slot.type, slot.layout)
        plan { request[2], request[3], out = first }
        plan { request[2], request[3], out = second }
        assert.is_true(first:bytes() == second:bytes())
        request.workspace_limit = 0
        lt.plan(request) { request[2], request[3], out = second }
        for _, out in ipairs { first, second } do
          local verdict = lt.verify { case[1], request[2], request[3], out = out }
          assert(verdict.ok, verdict.message)
        end
      end)
  end
end)

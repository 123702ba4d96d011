---The operations' post-conditions, checked by enumeration. Each takes the result and the operands.
local lt = require "lunatile"
local samples = require "spec.algebra.samples"

local check, definition, offsets = samples.check, samples.definition, samples.offsets
local M = {}

function M.composition(r, a, b)
  check(lt.compatible(b, r), "R refines B", r, a, b)
  local a_at = definition(a)
  for i = 0, b:size() - 1 do
    check(r(i) == a_at(b(i)), "R(i) == A(B(i))", r, a, b, i)
  end
end

function M.complement(r, a, target)
  local filtered = a:filter()
  local size = target and lt.size(target) or a:cosize()
  local starts = offsets(r)
  for i = 2, #starts do
    check(starts[i - 1] < starts[i], "R increases", r, a, target)
  end
  local sums, _, distinct = offsets(lt.make_layout(filtered, r))
  check(distinct, "copies are disjoint", r, a, target)
  check(math.max(table.unpack(sums)) >= size - 1, "copies reach the target", r, a, target)
  check(r:size() >= size // filtered:size(), "there are enough copies", r, a, target)
end

function M.right_inverse(r, a)
  for i = 0, r:size() - 1 do
    check(r(i) < a:size() and a(r(i)) == i, "A(R(i)) == i", r, a, i)
  end
  local _, set, injective = offsets(a)
  check(not (injective and a:range() == 0 and set[r:size()]), "R is the longest", r, a)
end

function M.left_inverse(r, a)
  for i = 0, a:size() - 1 do
    local index = r(a(i))
    check(index >= 0 and index < a:size() and a(index) == a(i), "A(R(A(i))) == A(i)", r, a, i)
  end
end

function M.logical_divide(r, a, b)
  local tiles = lt.make_layout(b, lt.complement(b, a:coalesce():shape()))
  M.composition(r, a, tiles)
  local _, covered = offsets(tiles)
  for i = 0, a:size() - 1 do
    check(covered[i], "every index lies in a tile", r, a, b, i)
  end
end

function M.logical_product(r, a, b)
  check(r:mode(0) == a, "mode 0 is A", r, a, b)
  local places = r:mode(1)
  M.composition(places, lt.complement(a, a:size() * b:cosize()), b)
  local owner, block = {}, offsets(a)
  for j = 0, b:size() - 1 do
    local copy, start = b(j), places(j)
    for _, offset in ipairs(block) do
      check((owner[start + offset] or copy) == copy, "copies share no offset", r, a, b)
      owner[start + offset] = copy
    end
  end
end

function M.max_common_layout(r, a, b)
  for i = 0, r:size() - 1 do
    check(r(i) < math.min(a:size(), b:size()) and a(r(i)) == i and b(r(i)) == i,
      "A(R(i)) == B(R(i)) == i", r, a, b, i)
  end
end

function M.upcast(r, a, factor)
  local extents, strides = a:leaves()
  for i = 0, a:size() - 1 do
    local digits, offset = lt.idx2crd(i, extents), 0
    for leaf, stride in ipairs(strides) do
      offset = offset + digits[leaf] * math.abs(stride)
      digits[leaf] = stride == 0 and digits[leaf]
        or digits[leaf] // math.max(factor // math.abs(stride), 1)
    end
    local wide_extents, wide_strides = r:leaves()
    local wide = 0
    for leaf, stride in ipairs(wide_strides) do
      check(digits[leaf] < wide_extents[leaf] and stride * strides[leaf] >= 0, "R holds it", r, a)
      wide = wide + digits[leaf] * math.abs(stride)
    end
    check(wide == offset // factor, "x lands in x // N", r, a, factor, i)
  end
end

function M.downcast(r, a, factor)
  check(r:size() == a:size() * factor, "size(R) == N * size(A)", r, a, factor)
  local _, narrow = offsets(r)
  for i = 0, r:size() - 1 do
    check(narrow[a(i // factor) * factor + i % factor], "x becomes N*x..N*x+N-1", r, a, factor, i)
  end
end

function M.make_ordered_layout(r, shape)
  local _, _, injective = offsets(r)
  check(lt.shape(shape) == r:shape() and injective and r:cosize() == r:size(),
    "R is onto 0..size-1", r, shape)
end

function M.ceil_div(r, a, b)
  check(lt.congruent(r, a) and lt.size(r) * lt.size(b) >= lt.size(a), "R covers a", r, a, b)
end

return M

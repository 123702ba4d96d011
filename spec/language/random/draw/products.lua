---Draws products.
local drafts = require "spec.language.random.draw.draft"
local memory = require "spec.language.random.draw.memory"
local tables = require "lunatile.support.tables"
local tensors = require "spec.language.random.draw.tensors"
local values = require "spec.language.random.draw.values"
local views = require "spec.language.random.draw.views"

local M = {}

M.TYPES = "bf16 bf16 bf16 bf16 f16 f16 f32 f32 e4m3 e5m2 i8 u8 f64 i32 c64"

---The type that each is summed in.
M.SUMS = { bf16 = "f32", f16 = "f32", f32 = "f32", e4m3 = "f32", e5m2 = "f32", i8 = "i32",
  u8 = "i32", f64 = "f64", i32 = "i64", c64 = "c64" }

local ATOMS = { bf16 = "SM80_16x8x16_F32BF16BF16F32_TN", f16 = "SM80_16x8x16_F32F16F16F32_TN",
  i8 = "SM80_16x8x32_S32S8S8S32_TN" }

local function letters_of(text)
  local letters = {}
  for letter in text:gmatch "." do
    letters[#letters + 1] = letter
  end
  return letters
end

local function reordered(d, text, share)
  return d:chance(share) and table.concat(d:shuffled(letters_of(text))) or text
end

local function axes_of(text, axes)
  return tables.map(letters_of(text), function(letter) return axes[letter] end)
end

---A tile of an argument: as it lies, or from a page that a table names, or gathered by rows.
---@return spec.Value
local function loaded(d, axes, type)
  local kind = d:pick(("plain "):rep(14) .. "paged paged gathered shifted written")
  local mode, own = d:integer(1, #axes), { table.unpack(axes) }
  if kind == "paged" then
    own[mode] = { size = axes[mode].size, total = 3 * axes[mode].size, at = d:scalar(2) }
  elseif kind == "gathered" then
    own[mode] = drafts.plain(9)
    return d:define({ type = type, axes = axes }, "%s:gather(%d, %s)", tensors.input(d, own, type),
      mode - 1, views.indices(d, { axes[mode] }, 9))
  elseif kind == "written" then
    return memory.store(d, tensors.input(d, axes, type))
  end
  local x = tensors.input(d, own, type, nil, kind == "shifted" and drafts.options {
    "offset = " .. drafts.list { d:pick "-8 -1 0 3 16" }, "outside = " .. d:pick "0 0 1" } or nil)
  x.axes = axes
  return x
end

---A tile that there is already, or one that is loaded, and maybe computed on or kept by the block.
---@return spec.Value
function M.operand(d, axes, type)
  local known = d:find(function(x)
    return x.type == type and #x.axes == 2 and x.axes[1] == axes[1] and x.axes[2] == axes[2]
      and not axes[3]
  end)
  if known and d:chance(0.8) then
    return known
  elseif d.is_plain then
    return tensors.input(d, axes, type)
  end
  local is_converted = d:chance(0.1) and type ~= "c64"
  local x = loaded(d, axes, is_converted and d:pick "i8 u4 e4m3 f32 e2m1" or type)
  x = d:chance(0.12) and values.apply(d, d:pick "add multiply", x, values.partner(d, x, true)) or x
  x = x.type ~= type and (values.convert(d, x, type) or tensors.input(d, axes, type)) or x
  x = d:chance(0.15) and memory.keep(d, x, type) or x
  x.is_own = nil
  return d:chance(0.3) and d:offer(x) or x
end

---Multiplies `a`, whose modes are the letters `left`, by a new operand.
---@param axes table<string, spec.Axis> By letter.
---@param into spec.Value? Registers to add to, whose modes are `output`.
---@return spec.Value
function M.multiply(d, a, left, axes, output, into)
  local right = reordered(d, (axes.b and "b" or "") .. (axes.n and "n" or "")
    .. left:gsub("[^kl]", ""), 0.7)
  local b, type = M.operand(d, axes_of(right, axes), a.type), M.SUMS[a.type]
  local result = into
    or { type = type, axes = axes_of(output, axes), ragged = a.ragged or b.ragged }
  local options = { into and ("c = %s, out = %s"):format(into, into) or ("type = %q"):format(type) }
  if not into and type ~= "c64" and d:chance(0.2) then
    local other = tensors.input(d, result.axes, type)
    options[2] = d:pick { "c = ", "bias = ", "alpha = 2, c = ", 'activation = "relu", bias = ' }
      .. other.name
  end
  options[#options + 1] = a.type == "f32" and d:chance(0.5) and 'compute = "tf32"' or nil
  if d.declares and ATOMS[a.type] and output == "mn" and #left == 2 and d.threads % 32 == 0
    and not (into and (into.is_declared or into.has_product)) and d:chance(0.5) then
    local is_wgmma = d.is_for_wgmma and a.type == "bf16" and d.threads % 128 == 0 and d:chance(0.7)
    local atom = is_wgmma and ("SM90_64x%dx16_F32BF16BF16_%s<K,K>"):format(d:pick "8 16",
      d:pick "RS SS") or ATOMS[a.type]
    local count = d.threads // (is_wgmma and 128 or 32)
    local rows = d:divisor(count)
    options[#options + 1] = ("by = lt.tiled_mma{atom = %q, atoms = {%d, %d}}"):format(atom, rows,
      count // rows)
  elseif d:chance(0.1) then
    a, b, left, right = b, a, right, left
  end
  local text = ("%s,%s->%s"):format(left, right, output)
  local call = text == "mk,kn->mn" and "matmul(" or ("einsum(%q, "):format(text)
  text = ("lt.%s%s, %s%s)"):format(call, a, b, drafts.options(options))
  if into then
    into.has_product = true
    d:line("%s", text)
  end
  return into or d:define(result, "%s", text)
end

---Any tile of two or three modes is an operand, so that products come in chains too.
function M.product(d, a)
  if #a.axes < 2 or #a.axes > 3 then
    return nil
  end
  local type = M.SUMS[a.type] and d:chance(0.6) and a.type or d.factor_type
  local left, axes = reordered(d, a.axes[3] and d:pick "bmk mkl pmk" or "mk", 0.4), {}
  for mode, letter in left:gmatch "()(.)" do
    axes[letter] = a.axes[mode]
  end
  local output = left:gsub("[kl]", "")
  local longest = math.max(drafts.size(axes_of(output, axes)),
    drafts.size(axes_of(left:gsub("[mp]", ""), axes)))
  axes.n = d:chance(0.9) and d:axis(math.min(d.most // longest, 64)) or nil
  a = type == a.type and axes.n and a or values.convert(d, a, type)
  return a and M.multiply(d, a, left, axes, reordered(d, output .. (axes.n and "n" or ""), 0.2))
end

---What attention does to its scores: a causal mask, and a running maximum that scales the sums.
---@param top spec.Value Registers, with an element for each row.
---@return spec.Value
local function weighted(d, scores, sums, top)
  local m, k = table.unpack(scores.axes)
  if d:chance(0.5) then
    scores = d:define(tables.merged(scores),
      "lt.where((%s:coordinates(1) + %s * %d):less_equal(%s:coordinates(0) + %s * %d), %s, -3)",
      scores, k.at, k.size, scores, m.at, m.size, scores)
  end
  local higher = d:define({}, "lt.maximum(%s, %s:max(1, {keep = true}))", top, scores)
  if d:chance(0.7) then
    d:line("lt.copy(%s, %s * lt.clamp(%s - %s + 1, -1, 1))", sums, sums, top, higher)
  end
  d:line("lt.copy(%s, %s)", top, higher)
  return d:define(tables.merged(scores), "lt.maximum(%s - %s + 8, -2)", scores, higher)
end

---Declares what the passes of a GEMM, or of something like attention, share.
---@param sums spec.Value
---@return fun(k: spec.Axis) pass
function M.passes(d, sums)
  local type, m, n = d.factor_type, table.unpack(sums.axes)
  local head = type ~= "c64" and d:chance(d.is_plain and 0.7 or 0.3)
    and d:tiled(d:pick "16 16 32 64 24", 1, "0")
  local top = head and d:chance(0.6)
    and memory.array(d, { m, drafts.plain(1) }, sums.type, "registers")
  local query = head and d:chance(0.7) and M.operand(d, { m, head }, type)
  return function(k)
    local left, axes, a = reordered(d, "mk", 0.4), { m = m, n = n, k = k }, nil
    if head then
      a = M.multiply(d, query or M.operand(d, { m, head }, type), "mk", { m = m, n = k, k = head },
        "mn")
      a = top and weighted(d, a, sums, top) or a
      local other = d:chance(0.4) and values[d:pick "unary binary normalize"](d, a)
      a = other and #other.axes == 2 and drafts.size(other.axes) == m.size * k.size
        and values.convert(d, other, type) or values.convert(d, a, type)
      left = "mk"
    end
    M.multiply(d, a or M.operand(d, axes_of(left, axes), type), left, axes, "mn", sums)
  end
end

return M

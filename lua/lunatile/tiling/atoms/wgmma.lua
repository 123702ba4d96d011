---Hopper's warpgroup MMAs, and the shared-memory tiles that they read.
local elements = require "lunatile.tiling.atoms.elements"
local fragments = require "lunatile.tiling.atoms.fragments"
local lt = require("lunatile.core").algebra
local templates = require "lunatile.tiling.atoms.templates"

local THREADS, ROWS, DEPTH_BITS = 128, 64, 256

---The types of sums, and those of the inputs that go with them.
local TYPES = {
  { "f32", { "f16" } }, { "f16", { "f16" } }, { "f32", { "bf16" } }, { "f32", { "tf32" } },
  { "f32", { "e4m3", "e5m2" } }, { "f16", { "e4m3", "e5m2" } }, { "s32", { "s8", "u8" } },
}

---Only 16-bit tiles in shared memory can be transposed, and only floats negated.
---@param input string
---@param source "SS"|"RS" Where A is: in shared memory, as B is, or in registers.
---@return string[] endings Of its names.
---@return lunatile.TemplateParameter[]
local function forms_of(input, source)
  if input == "s8" or input == "u8" then
    return { "_TN", "_TN_SATURATE" }, {}
  elseif elements.bits[input] ~= 16 then
    return { "_TN" }, { templates.sign "A", templates.sign "B" }
  end
  return { "" }, { templates.major("A", source == "SS"), templates.major("B", true),
    templates.sign "A", templates.sign "B" }
end

---@param define lunatile.DefineAtom
---@param sum string
---@param a string
---@param b string
---@param source "SS"|"RS"
local function define_sizes(define, sum, a, b, source)
  local bits, endings, template = elements.bits[a], forms_of(a, source)
  local k = DEPTH_BITS // bits
  for _, ending in ipairs(endings) do
    local rest = ("x%d_%s_%s%s"):format(k, (sum .. a .. b):upper(), source, ending)
    for n = 8, 256, 8 do
      if sum ~= "s32" or n <= 24 or n % 16 == 0 then
        define("mma", ("SM90_%dx%d%s"):format(ROWS, n, rest), function()
          return {
            instruction = ("wgmma.mma_async.sync.aligned.m%dn%dk%d.%s.%s.%s%s"):format(ROWS, n, k,
              sum, a, b, ending:find "SATURATE" and ".satfinite" or ""),
            types = elements.of_operands(a, b, sum), shape_mnk = lt.shape { ROWS, n, k },
            threads = lt.layout(THREADS),
            A = source == "RS" and fragments.in_registers(ROWS, k, 32 // bits)
              or fragments.seen_whole(THREADS, ROWS, k),
            B = fragments.seen_whole(THREADS, n, k), C = fragments.in_registers(ROWS, n, 2),
          }
        end, template)
      end
    end
  end
end

---Eight rows of 16, 32, 64 or 128 bytes.
---@param define lunatile.DefineAtom
---@param major "K"|"MN"
local function define_tiles(define, major)
  local template = { templates.type("the element",
    { "f16", "bf16", "tf32", "f32", "e4m3", "e5m2", "s8", "u8", "e2m1", "f64", "s32" }) }
  for i, span in ipairs { "INTER", "SW32", "SW64", "SW128" } do
    local name = ("GMMA_%s_%s"):format(major, span)
    define("smem", name, function(given)
      local bits, of_bytes = elements.bits[given["the element"]], lt.swizzle(i - 1, 4, 3)
      local width, swizzle = (64 << i) // bits, lt.swizzle_in_bytes(of_bytes, bits / 8)
      local layout = major == "K" and lt.row_major { 8, width } or lt.col_major { width, 8 }
      return { name = bits == 16 and name or nil, layout = layout, swizzle_elements = swizzle,
        swizzle_bytes = of_bytes, swizzled = lt.composed(swizzle, 0, layout) }
    end, template)
  end
end

---@param define lunatile.DefineAtom
return function(define)
  for _, types in ipairs(TYPES) do
    for a, b in elements.pairs(types[2]) do
      define_sizes(define, types[1], a, b, "SS")
      define_sizes(define, types[1], a, b, "RS")
    end
  end
  define_tiles(define, "K")
  define_tiles(define, "MN")
end

local agreement = require "spec.ptx.agreement"
local arithmetic = require "spec.ptx.arithmetic"
local copies = require "spec.ptx.matrix.copies"
local forms = require "spec.ptx.forms"
local fragments = require "spec.ptx.matrix.fragments"
local products = require "spec.ptx.matrix.products"
local programs = require "spec.ptx.programs"
local support = require "spec.support"

local with_compiler = support.with_compiler(it, pending)

---The description of the kernel that a case of products, fragments or copies compiles.
local function kernel_of(case)
  local spy = { kernel = function(_, description) error(description) end, tensor = function() end }
  return select(2, pcall(case.run, spy))
end

local function spellings_run()
  local texts, spellings = {}, {}
  for _, program in ipairs(programs.ALL) do
    if not program.relative then -- The others are all arithmetic, and slow to compile.
      texts[#texts + 1] = agreement.compile(agreement.emulator(), programs.launch_of(program)):ptx()
    end
  end
  for _, cases in ipairs { products.exact, copies.cases, fragments.cases } do
    for _, case in ipairs(cases) do
      local kernel = kernel_of(case)
      -- Most list their instructions in a header, which spares compiling them.
      local _, header = next(kernel.headers or {})
      texts[#texts + 1] = header and kernel.source .. header
        or agreement.emulator():kernel(kernel):ptx()
    end
  end
  for spelling in table.concat(texts, "\n"):gmatch "%f[%w_.%%$]%l[%w_.:]*" do
    spellings[spelling] = true
  end
  return spellings
end

describe("the table of instructions", function()
  with_compiler("has a case held to an H100 for every row, but those that fault", function()
    local spellings, missing = spellings_run(), {}
    for _, row in ipairs(forms.rows()) do
      local is_covered = arithmetic.covers(row)
      for spelling in pairs(is_covered and {} or spellings) do
        is_covered = is_covered or forms.matches(row, spelling)
      end
      missing[#missing + 1] = not is_covered and row.form or nil
    end
    assert.same({ "trap", "brkpt" }, missing)
  end)
end)

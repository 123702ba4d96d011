-- Runs the manual's examples. A line that ends in `--> text` must print that text.
local lt = require "lunatile"

describe("the examples in", function()
  for _, path in ipairs { "docs/layouts.md", "docs/analyses.md" } do
    local file <close> = io.open(path)
    if file then
      local page = file:read "a"
      it(path .. " print what they say", function()
        local printed, expected = {}, {}
        local globals = setmetatable({ lt = lt }, { __index = _G })
        function globals.print(...)
          local values = table.pack(...)
          for i = 1, values.n do
            values[i] = tostring(values[i])
          end
          printed[#printed + 1] = table.concat(values, "  ")
        end
        for example in page:gmatch "```lua\n(.-)```" do
          for text in example:gmatch "%-%-> ([^\n]*)" do
            expected[#expected + 1] = text
          end
          assert(load(example, "=" .. path, "t", globals))()
        end
        assert.is_true(#expected > 0)
        assert.same(expected, printed)
      end)
    else
      pending(path .. " (needs the docs)")
    end
  end
end)

local pages = require "spec.docs.pages"

---The anchors that GitHub gives a page's headings.
local function anchors(path)
  local found = {}
  for heading in ("\n" .. pages.read(path).prose):gmatch "\n#+ ([^\n]+)" do
    found[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return found
end

---The targets of a page's links and images, other than those on the web.
local function links(page)
  local targets = {}
  for target in page.prose:gsub("`[^`]*`", "code"):gmatch "%]%(([^)]*)%)" do
    targets[#targets + 1] = not target:find "^%a+:" and target or nil
  end
  return targets
end

local function resolves(page, target)
  local name, anchor = target:match "^([^#]*)#?(.*)$"
  local path = name == "" and page.path or page.path:gsub("[^/]*$", "") .. name
  local file <close> = io.open(path)
  return file and (anchor == "" or anchors(path)[anchor])
end

describe("the manual", function()
  it("links only to files and headings that exist", function()
    local broken = {}
    for _, page in ipairs(pages.all()) do
      for _, target in ipairs(links(page)) do
        broken[#broken + 1] = not resolves(page, target) and page.path .. ": " .. target or nil
      end
    end
    assert.equal("", table.concat(broken, "\n"))
  end)

  it("has every page in the README's table", function()
    local readme = pages.read "README.md"
    for _, page in ipairs(pages.all()) do
      local is_listed = readme.prose:find("](" .. page.path .. ") |", 1, true)
      assert(is_listed or page.path == readme.path, page.path .. " is missing")
    end
  end)
end)

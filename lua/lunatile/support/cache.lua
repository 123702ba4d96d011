---A cache that keeps what is in use. It has two generations: a hit moves its entry to the newer
---one, and the older is dropped when the newer fills.

---@class lunatile.Cache
---@field generation integer It holds that many entries at least, and twice that at most.
---@field private count integer Of the newer generation.
---@field newer table
---@field private older table
local Cache = {}
Cache.__index = Cache

---@param key any
---@param value any
function Cache:put(key, value)
  if self.count == self.generation then
    self.newer, self.older, self.count = {}, self.newer, 0
  end
  self.newer[key], self.count = value, self.count + 1
end

---@param key any
---@return any value
function Cache:get(key)
  if not self.newer[key] and self.older[key] then
    self:put(key, self.older[key])
  end
  return self.newer[key]
end

---@param generation integer
---@return lunatile.Cache
return function(generation)
  return setmetatable({ generation = generation, count = 0, newer = {}, older = {} }, Cache)
end

---The process that the startup suite times. Its first line holds one element of a product, then
---the clock after each phase. Given "check", it then prints the product's error.
local lt = require "lunatile"

local loaded = lt.now()
local dev = lt.device "cuda"
local opened = lt.now()
local a = dev:tensor("bf16", lt.row_major { 4096, 4096 }):randn(1)
local w = dev:tensor("bf16", lt.row_major { 4096, 4096 }):randn(2)
local filled = lt.now()
local d = lt.einsum("mk,nk->mn", a, w)
local planned = lt.now()
local element = d:get(4095, 4095)
print(element, loaded, opened, filled, planned, lt.now())
io.stdout:flush()

if ... == "check" then
  local check = lt.verify { "mk,nk->mn", a, w, out = d }
  assert(check.ok, check.message)
  print(check.error)
end

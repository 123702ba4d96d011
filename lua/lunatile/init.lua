---Lunatile: a layout algebra and GPU launch layer. This file only gathers the public names.
local core = require "lunatile.core"

---@class lunatile
local lt = require "lunatile.algebra"

lt.version = core.version
lt.now = core.now
lt.device = require("lunatile.device").device
lt.spec = require("lunatile.device").spec
lt.exact_list = core.exact_list
lt.exact_dict = core.exact_dict
require "lunatile.kernel"

return lt

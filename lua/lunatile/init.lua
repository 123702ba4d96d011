---Lunatile: a layout algebra and GPU launch layer. This file only gathers the public names.
local core = require "lunatile.core"

---@class lunatile
local lt = require "lunatile.algebra"

lt.version = core.version
lt.types = core.types
lt.now = core.now
lt.exact_list = core.exact_list
lt.exact_dict = core.exact_dict

local extent = require "lunatile.algebra.extent"
local dynamic_layout = require "lunatile.algebra.dynamic_layout"
lt.extent = dynamic_layout.extent
lt.highest = dynamic_layout.highest
lt.minimum = extent.minimum
lt.maximum = extent.maximum

local device = require "lunatile.tensor.device"
lt.device = device.device
lt.gpu = device.gpu
lt.spec = device.spec

local wgmma = require "lunatile.tiling.wgmma"
lt.swizzled_tile = wgmma.swizzled_tile
lt.wgmma = wgmma.wgmma

local tma = require "lunatile.tiling.tma"
lt.tma = tma.tma
lt.tma_fits = tma.tma_fits
lt.tma_tile = tma.tma_tile

local tiling = require "lunatile.tiling"
lt.global = tiling.global
lt.shared = tiling.shared
lt.block_coordinates = tiling.block_coordinates
lt.tiled_copy = tiling.tiled_copy
lt.tiled_mma = tiling.tiled_mma
lt.check = tiling.check

local plan = require "lunatile.plan"
lt.plan = plan.plan
lt.candidates = plan.candidates
lt.register = require("lunatile.plan.selection").register

local operations = require "lunatile.operations"
lt.einsum = operations.einsum
lt.matmul = operations.matmul
lt.conv = operations.conv
lt.copy = operations.copy
lt.verify = require("lunatile.operations.verify").verify

-- These modules load on first use.
function lt.problem(type, sizes) return require("lunatile.operations.tensile").problem(type, sizes) end
function lt.problems(path) return require("lunatile.operations.tensile").problems(path) end
function lt.tune(request, options) return require("lunatile.tuning").tune(request, options) end
function lt.sweep(request, options) return require("lunatile.tuning").sweep(request, options) end
function lt.records(path) return require("lunatile.tuning.records").records(path) end

require "lunatile.operations.exchange" -- .npy files and tables
require "lunatile.kernel" -- dev:kernel
require "lunatile.tensor.profile" -- dev:profile
require "lunatile.tuning.timing" -- plan:time

-- The built-in families require this by name, whatever name the host opened it under.
package.loaded.lunatile = lt

return lt

---@meta
---The compiler's bindings.

---@class lunatile.core
local core = {}

---@class lunatile.Cubin
---@field image string
---@field log string
---@field cached boolean Whether it came from the disk cache.
---@field self_contained boolean Whether it depends on no file but the headers supplied.

---Compiles CUDA source, which may also include the embedded "lunatile/..." headers.
---@param device lunatile.Device
---@param text string
---@param headers string[] Names and texts, alternating.
---@param options string[]
---@param folder string? Where other headers are looked for.
---@param ptx boolean? Whether the image is to be PTX.
---@return lunatile.Cubin? cubin Nil if the source is rejected.
---@return string log Why it was.
function core.compile(device, text, headers, options, folder, ptx) end

---The path of the innermost script on the stack, if it is a file.
---@return string?
function core.calling_script() end

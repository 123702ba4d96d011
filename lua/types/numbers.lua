---@meta
---What src/bind/scalar.c, contraction.c and reference.c add to the core.

---@alias lunatile.Scalar number|[number, number] A complex value is {real, imaginary}.

---@class lunatile.Grouping
---@field m integer
---@field n integer
---@field k integer
---@field batch integer
---@field scalar_type "f32"|"f64"|"c64"|"c128"|"i64" Of alpha and beta.
---@field grouped table<"a"|"b"|"out"|"c", lunatile.Layout|lunatile.Composed> (M,K,batch) and so on.
---@field indices table<"m"|"n"|"k"|"batch"|"a"|"b"|"out", string> A group's are fastest first.
---@field extents table<string, integer> By letter.

---@class lunatile.core
---@field types table<string, {bytes: integer, kind: "float"|"integer"|"complex"}>
local core = {}

---One element's bytes. Raises, naming `what`, if the type cannot hold the value.
---@param type string
---@param value lunatile.Scalar
---@param what string?
---@return string
function core.encode(type, value, what) end

---Parses and groups a contraction. Each operand is {type=, layout=}; out may lack a layout.
---@param text string
---@param a table
---@param b table
---@param out table?
---@param c table?
---@return lunatile.Grouping
---@return string out_type
---@return lunatile.Layout|lunatile.Composed out_layout
function core.contraction(text, a, b, out, c) end

---@param device lunatile.Device
---@param slots table[] a, b, out, c, alpha, beta.
---@param ... lunatile.Layout|lunatile.Composed The grouped layouts of those four tensors.
---@return lunatile.Plan
function core.reference_contraction(device, slots, ...) end

---@param device lunatile.Device
---@param slots table[] src, out.
---@param out_layout lunatile.Layout|lunatile.Composed Of one mode, as is the next.
---@param src_layout lunatile.Layout|lunatile.Composed
---@return lunatile.Plan
function core.reference_copy(device, slots, out_layout, src_layout) end

---@param device lunatile.Device
---@param slots table[] out, value.
---@param out_layout lunatile.Layout|lunatile.Composed Of one mode.
---@return lunatile.Plan
function core.reference_fill(device, slots, out_layout) end

---@param device lunatile.Device
---@param slots table[] out, seed.
---@param out_layout lunatile.Layout|lunatile.Composed Of one mode, as is the next.
---@param order lunatile.Layout The number of each element's deviate.
---@return lunatile.Plan
function core.reference_randn(device, slots, out_layout, order) end

---Every tensor is on the CPU.
---@param text string
---@param a lunatile.Tensor
---@param b lunatile.Tensor
---@param out lunatile.Tensor
---@param c lunatile.Tensor?
---@param alpha lunatile.Scalar
---@param beta lunatile.Scalar
---@param samples integer
---@param seed integer
---@param edges boolean
---@return {checked: integer, wrong: integer, error: number, first_wrong: table?}
function core.verify(text, a, b, out, c, alpha, beta, samples, seed, edges) end

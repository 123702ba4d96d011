---@meta
---What src/bind/scalar.c, contraction.c and reference.c add to the core.

---@alias lunatile.Scalar number|[number, number] A complex value is {real, imaginary}.
---@alias lunatile.Kind "float"|"integer"|"complex"|"bool"

---An element is zero, and is not read, unless low <= position(row, k, batch) < high.
---@class lunatile.Padding
---@field position lunatile.Layout
---@field low integer
---@field high integer

---@class lunatile.Grouping
---@field m integer
---@field n integer
---@field k integer
---@field batch integer
---@field scalar_type "f32"|"f64"|"c64"|"c128"|"i64" Of alpha and beta.
---@field grouped table<string, lunatile.Layout|lunatile.Composed> (M,K,batch) and so on.
---@field conjugate {a: boolean, b: boolean}?
---@field padding {a: lunatile.Padding[]?, b: lunatile.Padding[]?}?
---@field indices table<"m"|"n"|"k"|"batch"|"a"|"b"|"out", string> A group's are fastest first.
---@field extents table<string, integer> By letter.

---@class lunatile.core
---@field types table<string, {bits: integer, bytes: integer, kind: lunatile.Kind}>
local core = {}

---One element's bytes. Raises, naming `what`, if the type cannot hold the value.
---@param type string
---@param value lunatile.Scalar
---@param what string?
---@return string
function core.encode(type, value, what) end

---The elements of nested lists, packed in row-major order. An error names its place.
---@param type string
---@param shape integer[]
---@param values table
---@param name string Of the values.
---@param check_list fun(list: any, length: integer, where: string) For all but plain, right lists.
---@return string
function core.encode_lists(type, shape, values, name, check_list) end

---The reverse.
---@param type string
---@param shape integer[]
---@param bytes string
---@return table
function core.decode_lists(type, shape, bytes) end

---@alias lunatile.Operands table<string, {type: string, layout: any}> By role.

---@param problem lunatile.ContractionProblem
---@param tensors table<string, lunatile.Tensor> By role, on the CPU.
---@param alpha lunatile.Scalar
---@param beta lunatile.Scalar
---@param samples integer
---@param seed integer
---@param edges boolean
---@param tiles boolean
---@param arguments (lunatile.Tensor|number)[] The problem's sides, and then its numbers.
---@param traced lunatile.TracedEpilogue?
---@return {checked: integer, wrong: integer, error: number, peak_share: number,
---  whole_share: number, first_wrong: table?}
function core.verify_contraction(problem, tensors, alpha, beta, samples, seed, edges, tiles,
  arguments, traced) end

---How far a right kernel's sum of products may be from the exact one.
---@param problem lunatile.ContractionProblem
---@param sum number Its modulus.
---@param norm number The L2 norm of the products.
---@param magnitude number The sum of their moduli.
---@return number likely As a root mean square, if rounding errors have no reason to agree.
---@return number worst
function core.sum_error(problem, sum, norm, magnitude) end

---One element may be this many times as far off as the root mean square of many.
core.peak_ratio = 0

core.most_epilogue_steps = 0

---@param type string
---@return number epsilon The gap between 1 and the next value; 0 for integers.
---@return number smallest The smallest positive value.
---@return number largest The largest finite value.
function core.precision(type) end

---Checks and groups an einsum of one or two operands, or a Tensile problem.
---@param subject string|lunatile.TensileProblem
---@param operands lunatile.Operands out may lack a layout. A problem takes only side tensors.
---@param activation string? "relu", "gelu", "gelu_tanh", "silu" or "cuda".
---@param groups table<"m"|"n"|"k"|"batch", string>? A convolution's, which are fixed.
---@return lunatile.Grouping
---@return lunatile.Operands
function core.contraction(subject, operands, activation, groups) end

---An einsum with a letter for every mode: a list of the inputs' letters.
---@param text string
---@param ... lunatile.Layout
---@return {[integer]: string, output: string, extents: table<string, integer>}
function core.einsum_terms(text, ...) end

---A hash of all that chooses the plan of a call.
---@param at_launch table The keys of the options that go to the launch.
---@param subject any
---@param options any
---@param ... any The inputs.
---@return integer? key Nil if an input is no tensor, or if only Lua can read the options.
function core.call_key(at_launch, subject, options, ...) end

---Launches the plan that is cached under a contraction's key, unless the call needs more.
---@param choices table<integer, lunatile.Choice>
---@param at_launch table
---@param subject any
---@param options any
---@param a any
---@param b any
---@return lunatile.Tensor? out If it launched the plan.
function core.recall(choices, at_launch, subject, options, a, b) end

---The type of a contraction's result when the script names none.
---@param a string
---@param b string
---@return string
function core.promote(a, b) end

---@param device lunatile.Device
---@param slots table[] a, b, out, c, alpha, beta, and any side tensors and numbers.
---@param problem lunatile.ContractionProblem
---@param traced lunatile.TracedEpilogue?
---@return lunatile.Plan
function core.reference_contraction(device, slots, problem, traced) end

---@meta
---The layout algebra that C defines. docs/reference.md gives each operation's law.

---An integer, lt.all, or a list of tuples.
---@alias lunatile.Tuple integer|lunatile.All|table

---A layout, an integer, lt.all, text, or a by-mode list of tilers.
---@alias lunatile.Tiler lunatile.Layout|lunatile.Tuple|string

---@alias lunatile.AnyLayout lunatile.Layout|lunatile.Composed|string
---@alias lunatile.Shape lunatile.Tuple|lunatile.AnyLayout

---The placeholder that CuTe writes `_`.
---@class lunatile.All

---@class lunatile.Swizzle
---@overload fun(offset: integer): integer
local Swizzle = {}

---@return integer bits
---@return integer base
---@return integer shift
function Swizzle:parts() end

---A function from coordinates to offsets, or to coordinates.
---@class lunatile.Layout: lunatile.LayoutFunctions
---@field predicate fun(self: lunatile.Layout, shape: lunatile.Shape, origin: integer[]?): table
---@field show fun(self: lunatile.Layout, options: lunatile.PictureOptions?): string
---@field svg fun(self: lunatile.Layout, options: lunatile.PictureOptions|string|nil): string
---@overload fun(...: lunatile.Tuple): any
local Layout = {}

---A layout under outer stages. It has a layout's methods, though those that need strides refuse it.
---@class lunatile.Composed: lunatile.Layout
---@overload fun(...: lunatile.Tuple): integer
local Composed = {}

---The outermost stage, and what lies under it.
---@return lunatile.Swizzle|lunatile.Layout outer
---@return any offset An integer, or the origin of a coordinate layout.
---@return lunatile.Layout|lunatile.Composed inner
function Composed:parts() end

---@class lunatile.core
---@field algebra lunatile.algebra
local core = {}

---@param access table {layout, element bytes, vector or 0, is a write, offset}
---@return table
function core.banks(access) end

---@param access table
---@return table
function core.sectors(access) end

---@param access table
---@return integer
function core.widest_vector(access) end

---@param tile lunatile.Layout
---@param ... table The accesses.
---@return lunatile.Swizzle
function core.find_swizzle(tile, ...) end

---The tiler with all of its text parsed, as a value that prints.
---@param value lunatile.Tiler?
---@return any
function core.tiler(value) end

---Whether standard output is a terminal.
---@return boolean
function core.prints_to_terminal() end

---@class lunatile.algebra: lunatile.LayoutFunctions
---@field all lunatile.All
local lt = {}

---Any value of the notation: a boolean, integer, tuple, tiler, swizzle or layout.
---@param text string
---@return any
function lt.parse(text) end

---A layout from a shape and stride (column-major without one), from text, or as it is.
---@param shape lunatile.Tuple|lunatile.AnyLayout
---@param stride lunatile.Tuple?
---@return lunatile.Layout
function lt.layout(shape, stride) end

---The compact layout whose leftmost leaf is fastest.
---@param shape lunatile.Shape
---@return lunatile.Layout
function lt.col_major(shape) end

---The compact layout whose rightmost leaf is fastest.
---@param shape lunatile.Shape
---@return lunatile.Layout
function lt.row_major(shape) end

---The layout whose modes are these layouts.
---@param ... lunatile.Layout|string
---@return lunatile.Layout
function lt.make_layout(...) end

---Sw<bits,base,shift>.
---@param bits integer
---@param base integer
---@param shift integer
---@return lunatile.Swizzle
function lt.swizzle(bits, base, shift) end

---The unevaluated composition c -> outer(offset + inner(c)).
---@param outer lunatile.Swizzle|lunatile.AnyLayout
---@param offset integer
---@param inner lunatile.AnyLayout
---@return lunatile.Composed
function lt.composed(outer, offset, inner) end

---A coordinate's 1-D index, or its value if there is a stride or a layout.
---@param coordinate lunatile.Tuple
---@param shape lunatile.Shape
---@param stride lunatile.Tuple?
---@return any
function lt.crd2idx(coordinate, shape, stride) end

---The coordinate with this 1-D index, or with this offset if there is a stride.
---@param index lunatile.Tuple
---@param shape lunatile.Tuple
---@param stride lunatile.Tuple?
---@return any
function lt.idx2crd(index, shape, stride) end

---The signatures that several operations share.
---@alias lunatile.op.Measure fun(x: lunatile.Shape): integer
---@alias lunatile.op.Compact fun(x: lunatile.Shape, step: integer?): any
---@alias lunatile.op.Comparison fun(x: lunatile.Shape, y: lunatile.Shape): boolean
---@alias lunatile.op.Arithmetic fun(x: lunatile.Shape, y: lunatile.Shape): any
---@alias lunatile.op.Count fun(a: lunatile.AnyLayout): integer
---@alias lunatile.op.Question fun(a: lunatile.AnyLayout): boolean?
---@alias lunatile.op.Derivation fun(a: lunatile.AnyLayout): lunatile.Layout
---@alias lunatile.op.ModeRange
---| fun(a: lunatile.AnyLayout, first: integer, last: integer): lunatile.Layout
---@alias lunatile.op.Simplification
---| fun(a: lunatile.AnyLayout, profile: lunatile.Tuple?): lunatile.Layout
---@alias lunatile.op.Inverse fun(a: lunatile.AnyLayout|lunatile.Swizzle): lunatile.Layout
---@alias lunatile.op.Tiling fun(a: lunatile.AnyLayout, tiler: lunatile.Tiler): lunatile.Layout
---@alias lunatile.op.Combination
---| fun(a: lunatile.AnyLayout, b: lunatile.Layout|string): lunatile.Layout
---@alias lunatile.op.Cast fun(a: lunatile.AnyLayout, factor: integer): lunatile.Layout

---The functions that are also a layout's methods.
---@class lunatile.LayoutFunctions
---@field size lunatile.op.Measure The product of the extents.
---@field rank lunatile.op.Measure The number of modes.
---0 for an integer, else one more than the deepest mode.
---@field depth lunatile.op.Measure
---The stride that counts in steps with the leftmost leaf fastest.
---@field compact_col_major lunatile.op.Compact
---@field compact_row_major lunatile.op.Compact The same with the rightmost leaf fastest.
---@field congruent lunatile.op.Comparison Whether the two nest alike.
---@field weakly_congruent lunatile.op.Comparison Whether y nests at least as x does.
---Whether each integer of x is the size of the part of y that faces it.
---@field compatible lunatile.op.Comparison
---@field weakly_compatible lunatile.op.Comparison Whether each integer of x divides that size.
---@field softly_compatible lunatile.op.Comparison Whether that size divides each integer of x.
---@field ceil_div lunatile.op.Arithmetic Divides a shape, rounding up.
---@field shape_div lunatile.op.Arithmetic The shape formed by every y-th element.
---Each integer of x, raised to a multiple of the one of y that faces it.
---@field round_up lunatile.op.Arithmetic
---@field cosize lunatile.op.Count Highest offset minus lowest, plus 1.
---How many entries a coordinate layout's values have; 0 for integer strides.
---@field axes lunatile.op.Count
---@field is_injective lunatile.op.Question Whether all offsets differ; nil if unknown.
---Whether the offsets are 0..size-1 in some order; nil if unknown.
---@field is_contiguous lunatile.op.Question
---The compact layout of the same shape, with its strides in the same order.
---@field make_layout_like lunatile.op.Derivation
---@field inner lunatile.op.Derivation The innermost plain layout.
---@field filter_zeros lunatile.op.Derivation With extent 1 for each leaf of stride 0.
---With the modes from `first` up to but not including `last` made into one.
---@field group lunatile.op.ModeRange
---@field take lunatile.op.ModeRange The modes from `first` up to but not including `last`.
---@field coalesce lunatile.op.Simplification The same function with as few leaves as possible.
---@field filter lunatile.op.Simplification Coalesced, without the leaves of stride 0.
---a(R(i)) == i.
---@field right_inverse lunatile.op.Inverse
---a(R(a(i))) == a(i).
---@field left_inverse lunatile.op.Inverse
---(tile, rest) in each mode that the tiler names.
---@field logical_divide lunatile.op.Tiling
---(tile, rest).
---@field zipped_divide lunatile.op.Tiling
---(tile, each mode of the rest...).
---@field tiled_divide lunatile.op.Tiling
---(each mode of the tile..., each mode of the rest...).
---@field flat_divide lunatile.op.Tiling
---(block, copies) in each mode that the tiler names.
---@field logical_product lunatile.op.Tiling
---(block, copies).
---@field zipped_product lunatile.op.Tiling
---(block, each mode of the copies...).
---@field tiled_product lunatile.op.Tiling
---(each mode of the block..., each mode of the copies...).
---@field flat_product lunatile.op.Tiling
---@field with_inner lunatile.op.Combination The same stages over another innermost layout.
---@field append lunatile.op.Combination With one more mode at the end.
---@field prepend lunatile.op.Combination With one more mode at the start.
---@field blocked_product lunatile.op.Combination Copies of a arranged by b, each staying together.
---@field raked_product lunatile.op.Combination Copies of a arranged by b, interleaved.
---@field upcast lunatile.op.Cast The same memory in elements `factor` times wider.
---@field downcast lunatile.op.Cast The same memory in elements `factor` times narrower.
local algebra = {}

---An integer or nested lists.
---@param x lunatile.Shape
---@return any
function algebra.shape(x) end

---The size of each mode.
---@param x lunatile.Shape
---@return integer[]
function algebra.product_each(x) end

---The compact layout in which parts of smaller order vary faster.
---@param x lunatile.Shape
---@param order lunatile.Tuple
---@return lunatile.Layout
function algebra.make_ordered_layout(x, order) end

---The coordinate layout whose value lists the index into each mode.
---@param x lunatile.Shape
---@return lunatile.Layout
function algebra.make_identity_layout(x) end

---An increasing layout of gcd(size, count) indices whose copies tile the shape.
---@param x lunatile.Shape
---@param count integer
---@return lunatile.Layout
function algebra.domain_distribute(x, count) end

---True guarantees that copies of the tiler partition the shape.
---@param x lunatile.Shape
---@param tiler lunatile.Tiler
---@return boolean
function algebra.evenly_divides(x, tiler) end

---The value at a coordinate, as calling the layout gives it.
---@param a lunatile.AnyLayout
---@param ... lunatile.Tuple
---@return any
function algebra.eval(a, ...) end

---An integer or nested lists.
---@param a lunatile.Layout|string
---@return any
function algebra.stride(a) end

---The extents and strides of the innermost layout, left to right.
---@param a lunatile.AnyLayout
---@return integer[] extents
---@return integer[] strides
function algebra.leaves(a) end

---The mode of the first leaf with stride 1 and an extent other than 1; a list if it is nested.
---@param a lunatile.Shape A layout, or a shape if there is a stride.
---@param stride lunatile.Tuple?
---@return integer|integer[]|nil
function algebra.leading_dim(a, stride) end

---Bounds on the offsets; 0 and -1 for an empty layout.
---@param a lunatile.AnyLayout
---@return integer lowest
---@return integer highest
function algebra.range(a) end

---Whether a(i) == offset + b(j) for any i and j; nil if unknown.
---@param a lunatile.AnyLayout
---@param b lunatile.AnyLayout
---@param offset integer?
---@return boolean?
function algebra.overlaps(a, b, offset) end

---The layout that gives one entry of a coordinate layout's values.
---@param a lunatile.AnyLayout
---@param axis integer
---@return lunatile.Layout
function algebra.axis(a, axis) end

---A mode, counting from 0. Further numbers pick modes of that.
---@param a lunatile.AnyLayout
---@param ... integer
---@return lunatile.Layout
function algebra.mode(a, ...) end

---The same leaves in one flat tuple.
---@param x lunatile.Shape
---@return any
function algebra.flatten(x) end

---The leaves of a flat tuple or layout, nested like the profile.
---@param x lunatile.Shape
---@param profile lunatile.Shape
---@return any
function algebra.unflatten(x, profile) end

---The listed modes, in that order.
---@param a lunatile.AnyLayout
---@param ... integer|integer[]
---@return lunatile.Layout
function algebra.select_modes(a, ...) end

---The parts that face lt.all.
---@param coordinate lunatile.Tuple
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function lt.slice(coordinate, a) end

---@param ... lunatile.Tuple
---@return lunatile.Layout
function Layout:slice(...) end

---What to add to the slice's values to get the layout's.
---@param coordinate lunatile.Tuple
---@param a lunatile.AnyLayout
---@return any
function lt.slice_offset(coordinate, a) end

---@param ... lunatile.Tuple
---@return any
function Layout:slice_offset(...) end

---The parts that face an integer.
---@param coordinate lunatile.Tuple
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function lt.dice(coordinate, a) end

---@param ... lunatile.Tuple
---@return lunatile.Layout
function Layout:dice(...) end

---The indices whose digits all lie in leaves of stride 0.
---@param a lunatile.Layout|string
---@return lunatile.Layout
function algebra.nullspace(a) end

---R(i) == a(b(i)).
---@param a lunatile.Swizzle|lunatile.AnyLayout
---@param b lunatile.Tiler|lunatile.Composed|lunatile.Swizzle
---@return lunatile.Layout
function algebra.composition(a, b) end

---R(i) == a(i), in another shape.
---@param a lunatile.AnyLayout
---@param shape lunatile.Shape
---@return lunatile.Layout
function algebra.with_shape(a, shape) end

---Where to place copies of a so that they reach the target.
---@param a lunatile.Layout|string
---@param target lunatile.Tuple?
---@return lunatile.Layout
function algebra.complement(a, target) end

---a(R(i)) == b(R(i)) == i.
---@param a lunatile.AnyLayout
---@param b lunatile.AnyLayout
---@return lunatile.Layout
function algebra.max_common_layout(a, b) end

---The size of max_common_layout.
---@param a lunatile.AnyLayout
---@param b lunatile.AnyLayout
---@return integer
function algebra.max_common_vector(a, b) end

---Repeats a until it has this shape.
---@param a lunatile.AnyLayout
---@param shape lunatile.Shape
---@param order lunatile.Tuple?
---@return lunatile.Layout
function algebra.tile_to_shape(a, shape, order) end

---One tile, and its offset.
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@param coordinate lunatile.Tuple
---@param projection lunatile.Tuple?
---@return lunatile.Layout
---@return any origin
function algebra.local_tile(a, tiler, coordinate, projection) end

---One thread's element of every tile, and its offset.
---@param a lunatile.AnyLayout
---@param threads lunatile.Layout|string
---@param thread integer
---@param projection lunatile.Tuple?
---@return lunatile.Layout
---@return any origin
function algebra.local_partition(a, threads, thread, projection) end

---The tile that threads with blocks of values cover, and (thread, value) -> its index.
---@param threads lunatile.Layout|string
---@param values lunatile.Layout|string
---@return integer[] tile
---@return lunatile.Layout tv
function algebra.make_layout_tv(threads, values) end

---The same memory in elements of another width.
---@param a lunatile.AnyLayout
---@param old_width integer
---@param new_width integer
---@return lunatile.Layout
function algebra.recast(a, old_width, new_width) end

---The equal layout over elements, for one whose swizzle acts on bytes. A swizzle gives a swizzle.
---@param a lunatile.AnyLayout|lunatile.Swizzle
---@param type string|number An element type, or its size in bytes.
---@return lunatile.Layout
function algebra.swizzle_in_bytes(a, type) end

---CUDA C++ that defines the layout as the device function `name`.
---@param a lunatile.AnyLayout
---@param name string
---@return string
function algebra.lower(a, name) end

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

---The functions that are also a layout's methods.
---@class lunatile.LayoutFunctions
local algebra = {}

---An integer or nested lists.
---@param x lunatile.Shape
---@return any
function algebra.shape(x) end

---The product of the extents.
---@param x lunatile.Shape
---@return integer
function algebra.size(x) end

---The size of each mode.
---@param x lunatile.Shape
---@return integer[]
function algebra.product_each(x) end

---The number of modes.
---@param x lunatile.Shape
---@return integer
function algebra.rank(x) end

---0 for an integer, else one more than the deepest mode.
---@param x lunatile.Shape
---@return integer
function algebra.depth(x) end

---The stride that counts in steps with the leftmost leaf fastest.
---@param x lunatile.Shape
---@param step integer?
---@return any
function algebra.compact_col_major(x, step) end

---The same with the rightmost leaf fastest.
---@param x lunatile.Shape
---@param step integer?
---@return any
function algebra.compact_row_major(x, step) end

---The compact layout in which parts of smaller order vary faster.
---@param x lunatile.Shape
---@param order lunatile.Tuple
---@return lunatile.Layout
function algebra.make_ordered_layout(x, order) end

---The compact layout of the same shape, with its strides in the same order.
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function algebra.make_layout_like(a) end

---The coordinate layout whose value lists the index into each mode.
---@param x lunatile.Shape
---@return lunatile.Layout
function algebra.make_identity_layout(x) end

---An increasing layout of gcd(size, count) indices whose copies tile the shape.
---@param x lunatile.Shape
---@param count integer
---@return lunatile.Layout
function algebra.domain_distribute(x, count) end

---Whether the two nest alike.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function algebra.congruent(x, y) end

---Whether y nests at least as x does.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function algebra.weakly_congruent(x, y) end

---Whether each integer of x is the size of the part of y that faces it.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function algebra.compatible(x, y) end

---Whether each integer of x divides that size.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function algebra.weakly_compatible(x, y) end

---Whether that size divides each integer of x.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return boolean
function algebra.softly_compatible(x, y) end

---True guarantees that copies of the tiler partition the shape.
---@param x lunatile.Shape
---@param tiler lunatile.Tiler
---@return boolean
function algebra.evenly_divides(x, tiler) end

---Divides a shape, rounding up.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return any
function algebra.ceil_div(x, y) end

---The shape formed by every y-th element.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return any
function algebra.shape_div(x, y) end

---Each integer of x, raised to a multiple of the one of y that faces it.
---@param x lunatile.Shape
---@param y lunatile.Shape
---@return any
function algebra.round_up(x, y) end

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

---The innermost plain layout.
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function algebra.inner(a) end

---The same stages over another innermost layout.
---@param a lunatile.AnyLayout
---@param inner lunatile.Layout|string
---@return lunatile.Layout
function algebra.with_inner(a, inner) end

---Highest offset minus lowest, plus 1.
---@param a lunatile.AnyLayout
---@return integer
function algebra.cosize(a) end

---Bounds on the offsets; 0 and -1 for an empty layout.
---@param a lunatile.AnyLayout
---@return integer lowest
---@return integer highest
function algebra.range(a) end

---Whether all offsets differ; nil if unknown.
---@param a lunatile.AnyLayout
---@return boolean?
function algebra.is_injective(a) end

---Whether the offsets are 0..size-1 in some order; nil if unknown.
---@param a lunatile.AnyLayout
---@return boolean?
function algebra.is_contiguous(a) end

---Whether a(i) == offset + b(j) for any i and j; nil if unknown.
---@param a lunatile.AnyLayout
---@param b lunatile.AnyLayout
---@param offset integer?
---@return boolean?
function algebra.overlaps(a, b, offset) end

---How many entries a coordinate layout's values have; 0 for integer strides.
---@param a lunatile.AnyLayout
---@return integer
function algebra.axes(a) end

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

---With one more mode at the end.
---@param a lunatile.AnyLayout
---@param mode lunatile.Layout|string
---@return lunatile.Layout
function algebra.append(a, mode) end

---With one more mode at the start.
---@param a lunatile.AnyLayout
---@param mode lunatile.Layout|string
---@return lunatile.Layout
function algebra.prepend(a, mode) end

---With the modes from `first` up to but not including `last` made into one.
---@param a lunatile.AnyLayout
---@param first integer
---@param last integer
---@return lunatile.Layout
function algebra.group(a, first, last) end

---The modes from `first` up to but not including `last`.
---@param a lunatile.AnyLayout
---@param first integer
---@param last integer
---@return lunatile.Layout
function algebra.take(a, first, last) end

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

---The same function with as few leaves as possible.
---@param a lunatile.AnyLayout
---@param profile lunatile.Tuple?
---@return lunatile.Layout
function algebra.coalesce(a, profile) end

---Coalesced, without the leaves of stride 0.
---@param a lunatile.AnyLayout
---@param profile lunatile.Tuple?
---@return lunatile.Layout
function algebra.filter(a, profile) end

---With extent 1 for each leaf of stride 0.
---@param a lunatile.AnyLayout
---@return lunatile.Layout
function algebra.filter_zeros(a) end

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

---a(R(i)) == i.
---@param a lunatile.AnyLayout|lunatile.Swizzle
---@return lunatile.Layout
function algebra.right_inverse(a) end

---a(R(a(i))) == a(i).
---@param a lunatile.AnyLayout|lunatile.Swizzle
---@return lunatile.Layout
function algebra.left_inverse(a) end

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

---(tile, rest) in each mode that the tiler names.
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.logical_divide(a, tiler) end

---(tile, rest).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.zipped_divide(a, tiler) end

---(tile, each mode of the rest...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.tiled_divide(a, tiler) end

---(each mode of the tile..., each mode of the rest...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.flat_divide(a, tiler) end

---(block, copies) in each mode that the tiler names.
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.logical_product(a, tiler) end

---(block, copies).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.zipped_product(a, tiler) end

---(block, each mode of the copies...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.tiled_product(a, tiler) end

---(each mode of the block..., each mode of the copies...).
---@param a lunatile.AnyLayout
---@param tiler lunatile.Tiler
---@return lunatile.Layout
function algebra.flat_product(a, tiler) end

---Copies of a arranged by b, each staying together.
---@param a lunatile.AnyLayout
---@param b lunatile.Layout|string
---@return lunatile.Layout
function algebra.blocked_product(a, b) end

---Copies of a arranged by b, interleaved.
---@param a lunatile.AnyLayout
---@param b lunatile.Layout|string
---@return lunatile.Layout
function algebra.raked_product(a, b) end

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

---The same memory in elements `factor` times wider.
---@param a lunatile.AnyLayout
---@param factor integer
---@return lunatile.Layout
function algebra.upcast(a, factor) end

---The same memory in elements `factor` times narrower.
---@param a lunatile.AnyLayout
---@param factor integer
---@return lunatile.Layout
function algebra.downcast(a, factor) end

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

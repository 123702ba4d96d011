---The PTX fuzzer's first inputs: a few whole kernels, and one for each row of the table.
local function kernel(body, before)
  return ([[
.version 8.0
.target sm_90a
.address_size 64
%s
.visible .entry k(.param .u64 in, .param .u64 out, .param .align 64 .b8 map[128]) {
.reg .pred p<4>; .reg .b32 r<12>; .reg .b64 d<8>;
.shared .align 1024 .b8 s[2048]; .shared .align 8 .b8 b[16];
ld.param.u64 d0, [in]; ld.param.u64 d1, [out]; mov.u32 r0, %%tid.x; mov.u32 r1, s;
mad.lo.u32 r2, r0, 16, r1; setp.eq.u32 p0, r0, 0; st.shared.v4.b32 [r2], {r0, r0, 1, 0f3F800000};
%s
}
]]):format(before or "", body)
end

local READY = "@p0 mbarrier.init.shared.b64 [b], 1; fence.proxy.async; barrier.cluster.arrive;"
  .. "barrier.cluster.wait;"
local WAIT = "W: mbarrier.try_wait.parity.shared.b64 p1, [b], 0; @!p1 bra W;"

local seeds = {
  words = "0 -1 32 255 4096 4294967295 0d3FF0000000000000 1.5e3 WARP_SZ _ ! { } [ ] ; @p0 @!p1 "
    .. "r3 d2 .local .param .global .const .shared .align .v2 .v4 .pragma .b8 .f64 .pred %clock64 "
    .. "L: bra",
  kernel([[.loc 1 3 1
    .loc 2 9 1, function_name $n, inlined_at 1 3 1
    L: add.s32 r3, r3, 1; setp.lt.s32 p1|p2, r3, r0; @p1 bra L; { .reg .b32 r3; L: @p3 bra L; }
    T: .branchtargets A, B; and.b32 r4, r0, (1 << 1) - 1; brx.idx r4, T; A: exit; B: bar.sync 0;]],
    '.file 1 "a\\101.cu"\n.file 2 "b.cuh", 0, 0\n.section .debug_str { $n: .b8 0 }'),
  kernel([[ld.global.u64 d2, [g+8]; { .param .b32 a; .param .b32 v; st.param.b32 [a], 3;
    P: .callprototype (.param .b32 _) _ (.param .b32 _); call (v), d2, (a), P;
    ld.param.b32 r3, [v]; }]],
    [[.func (.param .b32 v) f(.param .b32 n) { .reg .b32 r; .reg .pred p; .local .align 4 .b8 l[8];
    ld.param.b32 r, [n]; setp.eq.s32 p, r, 0; @p ret; sub.s32 r, r, 1; st.local.b32 [l+4], r;
    { .param .b32 a; .param .b32 w; st.param.b32 [a], r; call.uni (w), f, (a); } }
    .const .b8 c[2] = {1, 0xFF(g)}; .global .align 8 .u64 g[2] = {generic(c)+1, f};]]),
  kernel([[{ .param .b64 a; .param .b64 v; .param .b32 n; st.param.b64 [a], t; st.param.b64 [v], d0;
    @p0 call (n), vprintf, (a, v); }]], [[.global .b8 t[12] = {37, 53, 100, 37, 108, 102, 37, 115};
    .extern .func (.param .b32 n) vprintf(.param .b64 a, .param .b64 v);]]),
  kernel [[L: atom.acquire.gpu.cas.b32 r3, [d1], 0x5a5a5a5a, 1; setp.eq.u32 p1, r3, 1; @p1 bra L;
    st.u32 [d1+4], r0; fence.acq_rel.gpu; st.volatile.global.u32 [d1], 0x5a5a5a5a;]],
  kernel [[cp.async.cg.shared.global [r2], [d0], 16, p0; cp.async.commit_group;
    cp.async.wait_group 0;
    bar.red.popc.u32 r3, 1, 128, !p0; ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {r4, r5}, [r2];
    mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {r6, r7}, {r4, r5}, {r3}, {r0, r0};]],
  kernel(READY .. [[cvta.param.u64 d2, map; @p0 mbarrier.arrive.expect_tx.shared.b64 _, [b], 256;
    @p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
    [s], [d2, {0, -1}], [b];]] .. WAIT),
  kernel(READY .. [[wgmma.fence.sync.aligned; mov.b64 d2, 64;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {r4, r5, r6, r7}, d2, d2, p3, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;]]),
}

-- A row's seed takes the first alternative of each group, and guesses at the operands.
local OPERANDS = { d = "r3", D = "r3", W = "r3", p = "r3|p1", a = "r0", A = "r0", V = "r0",
  m = "[r2]", M = "[r2]", T = "[d2, {0, 0}]", l = "L" }
local sources <close> = assert(io.popen "cat src/ptx/*/*.c")
for line in sources:lines() do
  local form, letters = line:match '^%s*{"([^"]*)".-"([%a/]*)", %.'
  if form then
    local spelling = form:gsub("%S*%?", ""):gsub("|%S*", ""):gsub("%s+$", ""):gsub("%s+", ".")
    local operands = letters:gsub("/", ""):gsub(".", "%0,"):gsub("%a", OPERANDS)
    table.insert(seeds, kernel(("%s %s; L:"):format(spelling, operands:sub(1, -2))))
  end
end
return seeds

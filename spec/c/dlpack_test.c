/* DLPack both ways on the CPU device: no copy, and each deleter called once, at the right time. */
#include "host.h"

#include <dlpack/dlpack.h>
#include <lua.h>

static lnt_device *cpu;
static int deleted;
static float memory[12];

static void count_deletion(DLManagedTensor *managed) {
  (void)managed;
  deleted++;
}

static DLManagedTensor matrix(void) {
  static int64_t shape[] = {3, 4};
  deleted = 0;
  return (DLManagedTensor){
      .dl_tensor = {memory, {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape},
      .deleter = count_deletion};
}

static void check_import(DLManagedTensor managed, const char *layout, const void *origin) {
  lnt_tensor *tensor, *view;
  OK(lnt_tensor_from_dlpack(&tensor, cpu, &managed, &err));
  CHECK(lnt_tensor_pointer(tensor) == origin && lnt_tensor_type(tensor) == LNT_F32);
  CHECK(lnt_composed_equal(lnt_tensor_layout(tensor), layout_of(layout)));
  REFUSES(lnt_tensor_view(&view, lnt_tensor_buffer(tensor), LNT_F32, layout_of("13:1"), 0, &err),
          LNT_EBOUNDS, "out of bounds");
  OK(lnt_tensor_view(&view, lnt_tensor_buffer(tensor), LNT_F32, layout_of("0:1"), 0, &err));
  lnt_tensor_release(tensor);
  CHECK(deleted == 0);
  lnt_tensor_release(view);
  CHECK(deleted == (managed.deleter != NULL));
}

static void check_refusal(DLManagedTensor managed, lnt_status status, const char *text) {
  lnt_tensor *tensor;
  REFUSES(lnt_tensor_from_dlpack(&tensor, cpu, &managed, &err), status, text);
  CHECK(deleted == 0);
}

/* matrix(), with some assignments to its description `t`. */
#define CHANGED(...) (changed = matrix(), t = &changed.dl_tensor, __VA_ARGS__, changed)

static void imports(void) {
  DLManagedTensor changed;
  DLTensor *t;
  int64_t mirrored[] = {-4, 1}, empty[] = {0, 4}, negative[] = {-1, 4}, vast[] = {INT64_MAX / 4, 1};
  check_import(matrix(), "(3,4):(4,1)", memory);
  check_import(CHANGED(t->strides = mirrored, t->byte_offset = 32), "(3,4):(-4,1)", memory + 8);
  check_import(CHANGED(t->ndim = 0, t->shape = NULL), "1:0", memory);
  check_import(CHANGED(t->shape = empty, t->data = NULL), "(0,4):(4,1)", NULL);
  check_import(CHANGED(changed.deleter = NULL), "(3,4):(4,1)", memory);

  check_refusal(CHANGED(t->device.device_type = kDLCUDA), LNT_EMISMATCH, "a CUDA device");
  check_refusal(CHANGED(t->dtype.lanes = 4), LNT_EINVALID, "4 lanes");
  check_refusal(CHANGED(t->dtype = (DLDataType){kDLInt, 2, 1}), LNT_EINVALID, "2 bits");
  check_refusal(CHANGED(t->byte_offset = 2), LNT_EINVALID, "aligned");
  check_refusal(CHANGED(t->data = NULL), LNT_EINVALID, "null pointer");
  check_refusal(CHANGED(t->shape = NULL), LNT_EINVALID, "no shape");
  check_refusal(CHANGED(t->ndim = 1000), LNT_ELIMIT, "1000 dimensions");
  check_refusal(CHANGED(t->shape = negative), LNT_EINVALID, "negative");
  check_refusal(CHANGED(t->strides = vast), LNT_EOVERFLOW, "overflows");

  const DLDataType pairs = {17, 4, 2};
  lnt_tensor *tensor;
  int64_t columns[] = {1, 3};
  check_refusal(CHANGED(t->dtype = pairs, t->strides = columns), LNT_EINVALID, "last stride");
  (void)CHANGED(t->dtype = pairs, t->strides = mirrored, t->byte_offset = 8);
  OK(lnt_tensor_from_dlpack(&tensor, cpu, &changed, &err));
  CHECK(lnt_tensor_type(tensor) == LNT_E2M1 && lnt_tensor_pointer(tensor) == memory + 2);
  CHECK(lnt_composed_equal(lnt_tensor_layout(tensor), layout_of("(3,8):(-8,1)")));
  lnt_tensor_release(tensor);
}

static int64_t bytes_in_use(void) {
  lnt_memory_usage usage;
  OK(lnt_device_memory(&usage, cpu, &err));
  return usage.used;
}

static void exports(void) {
  lnt_tensor *tensor, *back;
  DLManagedTensor *managed;
  OK(lnt_tensor_create(&tensor, cpu, LNT_BF16, layout_of("((2,3),5):((5,10),1)"), 0, &err));
  OK(lnt_tensor_to_dlpack(&managed, tensor, &err));
  const DLTensor *t = &managed->dl_tensor;
  CHECK(t->data == lnt_tensor_pointer(tensor) && t->byte_offset == 0 && t->ndim == 2);
  CHECK(t->shape[0] == 6 && t->shape[1] == 5 && t->strides[0] == 5 && t->strides[1] == 1);
  CHECK(t->dtype.code == kDLBfloat && t->dtype.bits == 16 && t->device.device_type == kDLCPU);
  lnt_tensor_release(tensor);
  CHECK(bytes_in_use() == 60);
  managed->deleter(managed);
  CHECK(bytes_in_use() == 0);

  for (lnt_type type = 0; type < (lnt_type)LNT_TYPE_COUNT; type++) {
    OK(lnt_tensor_create(&tensor, cpu, type, layout_of("(3):(-2)"), 0, &err));
    OK(lnt_tensor_to_dlpack(&managed, tensor, &err));
    CHECK(type != LNT_E4M3 || managed->dl_tensor.dtype.code == 10);
#if DLPACK_MINOR_VERSION >= 1
    static const int named[LNT_TYPE_COUNT] = {[LNT_BOOL] = kDLBool,
                                              [LNT_E5M2] = kDLFloat8_e5m2,
                                              [LNT_E8M0] = kDLFloat8_e8m0fnu,
                                              [LNT_E2M1] = kDLFloat4_e2m1fn};
    CHECK(!named[type] || managed->dl_tensor.dtype.code == named[type]);
#endif
    OK(lnt_tensor_from_dlpack(&back, cpu, managed, &err));
    CHECK(lnt_tensor_type(back) == type && lnt_tensor_pointer(back) == lnt_tensor_pointer(tensor));
    lnt_tensor_release(back);
    lnt_tensor_release(tensor);
  }
  CHECK(bytes_in_use() == 0);

  static const char *const unstrided[] = {"Sw<1,0,1> o 0 o 4:1", "((2,2),2):((1,4),2)"};
  for (int i = 0; i < 2; i++) {
    tensor = borrow(cpu, LNT_F32, unstrided[i], memory);
    REFUSES(lnt_tensor_to_dlpack(&managed, tensor, &err), LNT_EINVALID, unstrided[i]);
    lnt_tensor_release(tensor);
  }
}

static int set_pointer(lua_State *L) {
  lua_setglobal(L, "pointer");
  return 0;
}

static void scripts_take_pointers(void) {
  DLManagedTensor managed = matrix();
  lnt_context *context = context_with((lnt_context_options){.device = cpu}, "");
  OK(lnt_context_enter(context, set_pointer, &managed, &err));
  OK(run(context, "t = lt.device():from_dlpack(pointer); t:set(2, 1, 7)"));
  CHECK(memory[9] == 7 && deleted == 0);
  lnt_context_destroy(context);
  CHECK(deleted == 1);
}

#ifdef DLPACK_MAJOR_VERSION
static void versioned(void) {
  DLManagedTensorVersioned managed = {.version = {DLPACK_MAJOR_VERSION + 1, 0},
                                      .flags = DLPACK_FLAG_BITMASK_READ_ONLY,
                                      .dl_tensor = matrix().dl_tensor},
                           *back;
  lnt_value tensor = {.kind = LNT_VALUE_TENSOR};
  REFUSES(lnt_tensor_from_dlpack_versioned(&tensor.tensor, cpu, &managed, &err), LNT_EINVALID,
          "knows only");
  managed.version.major--;
  OK(lnt_tensor_from_dlpack_versioned(&tensor.tensor, cpu, &managed, &err));
  OK(lnt_tensor_to_dlpack_versioned(&back, tensor.tensor, &err));
  CHECK(back->flags == DLPACK_FLAG_BITMASK_READ_ONLY && back->dl_tensor.data == memory);
  back->deleter(back);

  lnt_context *context =
      context_with((lnt_context_options){.device = cpu},
                   "function keep(x) t, u = x, lt.device():tensor('f32', x:layout()) end");
  OK(lnt_context_call(NULL, 0, context, "keep", &tensor, 1, &err));
  OK(run(context, "lt.copy(u, t)"));
  static const char *const writes[] = {"lt.copy(t, u)", "t:view(t:layout()):fill(0)", "t:set(0, 1)",
                                       "t:set_bytes(u:bytes())", "t:to_dlpack()"};
  for (size_t i = 0; i < sizeof writes / sizeof *writes; i++)
    REFUSES(run(context, writes[i]), LNT_ESCRIPT, "read-only");
  lnt_context_destroy(context);
  lnt_value_release(&tensor);
}
#else
static void versioned(void) {
  lnt_tensor *tensor;
  REFUSES(lnt_tensor_from_dlpack_versioned(&tensor, cpu, NULL, &err), LNT_EUNAVAILABLE, "1.0");
}
#endif

int main(void) {
  OK(lnt_device_open(&cpu, "cpu", 0, &err));
  imports();
  exports();
  scripts_take_pointers();
  versioned();
  lnt_device_release(cpu);
  return report();
}

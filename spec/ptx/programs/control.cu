// Calls, branches, and memory that is a thread's own or constant.
#include "program.cuh"

struct Record {
  char tag;
  short count;
  float weight;
  double sums[3];
};

__constant__ int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
__constant__ Record constant_record = {'x', -7, 0.25f, {1.5, -2.5, 1e100}};
__device__ float table[2][3] = {{1, 2, 3}, {-4, 5.5f}};
__device__ const char *words[] = {"layout", "tile", "warp"};
__device__ int *pointer_to_nothing;

__noinline__ unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__noinline__ bool is_odd(unsigned n);
__noinline__ bool is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
__noinline__ bool is_odd(unsigned n) { return n != 0 && is_even(n - 1); }

__noinline__ Record advanced(Record record, signed char by) {
  record.tag += by, record.count *= by, record.weight /= 3;
  record.sums[by & 1] += record.sums[2];
  return record;
}

// Each frame has an array, which the frame below changes.
__noinline__ unsigned nested(unsigned *above, unsigned depth) {
  unsigned own[3] = {depth, above[depth % 3], 9};
  above[depth % 2] += depth;
  return depth ? nested(own, depth - 1) + own[0] * own[1] : own[1];
}

__noinline__ int twice(int x) { return 2 * x; }
__noinline__ int squared(int x) { return x * x; }
__noinline__ int negated(int x) { return -x; }
__device__ int (*functions[])(int) = {twice, squared, negated};

struct Shape {
  virtual int area(int size) const { return size; }
};
struct Square : Shape {
  int area(int size) const override { return size * size; }
};
__noinline__ int area_of(const Shape *shape, int size) { return shape->area(size); }

__noinline__ int read_anywhere(const int *address) {
  return *address * 8 + __isLocal(address) + 2 * __isShared(address) + 4 * __isGlobal(address);
}

static unsigned chosen(unsigned which, unsigned x) {
  switch (which) {
  case 0:
    return x + 1;
  case 1:
    x *= 3;
    [[fallthrough]];
  case 2:
    return x ^ 0x55;
  case 3:
    return fibonacci(x % 5);
  case 4:
    return x / 3;
  case 5:
    return __popc(x);
  case 6:
    return x << 4;
  case 9:
    return ~x;
  default:
    return 0;
  }
}

static unsigned collatz_steps(U n) {
  unsigned steps = 0;
  for (; n > 1 && steps < 100; steps++)
    n = n & 1 ? 3 * n + 1 : n / 2;
  return steps;
}

static U sorted_bytes(U bits) {
  unsigned char bytes[8];
  memcpy(bytes, &bits, 8);
  for (int i = 1; i < 8; i++)
    for (int j = i; j > 0 && bytes[j] < bytes[j - 1]; j--) {
      const unsigned char larger = bytes[j - 1];
      bytes[j - 1] = bytes[j], bytes[j] = larger;
    }
  return bits_of(*reinterpret_cast<uchar4 *>(bytes + (bits & 4)));
}

extern "C" __global__ void run(const U *in, U *out) {
  __shared__ int shared[THREADS];
  const U bits = in[thread()];
  const unsigned a = bits, b = bits >> 32;
  const int own = b % 100;
  shared[threadIdx.x] = a % 100;
  const int *const places[] = {&own, &shared[threadIdx.x], reinterpret_cast<const int *>(in) + 5};
  unsigned frame[3] = {a, b, 1};
  const Record record = advanced(constant_record, a);
  const Shape shape;
  const Square square;

  SAME(fibonacci(a % 9));
  SAME(is_even(a % 12));
  SAME(record.tag + 256 * record.count);
  SAME(record.weight + record.sums[b % 3]);
  SAME(nested(frame, b % 6));
  SAME(frame[a % 3]);
  SAME(functions[a % 3](b % 1000));
  SAME(area_of(a & 1 ? &shape : &square, b % 1000));
  SAME(read_anywhere(places[a % 3]));
  SAME(chosen(a % 11, b));
  SAME(collatz_steps(a % 1000));
  SAME(sorted_bytes(bits));
  SAME(primes[a % 8] * table[b & 1][a % 3]);
  SAME(words[a % 3][b % 5]);
  SAME(pointer_to_nothing == nullptr);
  if (a % 5 == 0)
    return;
  SAME(thread() + 1);
}

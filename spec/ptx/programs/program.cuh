// What the programs share. A line with SAME or NEAR has a result for each of its threads.
using U = unsigned long long;

template <class T>
U bits_of(T value) {
  U bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T from_bits(U bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

inline unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The emulator gives the same bits as the GPU.
#define SAME(...) out[__LINE__ * THREADS + thread()] = bits_of(__VA_ARGS__)

// An approximate instruction lies behind it, so it gives nearly the same number.
#define NEAR(...) out[__LINE__ * THREADS + thread()] = bits_of(double(__VA_ARGS__))

// The result of inline PTX, in a register of 32 bits or of 64.
#define ASM32(text, ...)                                                                           \
  [&] {                                                                                            \
    unsigned d;                                                                                    \
    asm volatile(text : "=r"(d) : __VA_ARGS__ : "memory");                                         \
    return d;                                                                                      \
  }()
#define ASM64(text, ...)                                                                           \
  [&] {                                                                                            \
    U d;                                                                                           \
    asm volatile(text : "=l"(d) : __VA_ARGS__ : "memory");                                         \
    return d;                                                                                      \
  }()
#define ASM(text, ...) asm volatile(text : : __VA_ARGS__ : "memory")

#define SPECIAL(name) ASM32("mov.u32 %0, %%" name ";", )

// Around PTX that sets the predicate p, this makes p the result.
#define TRUTH(text) "{ .reg .pred p; " text "; selp.u32 %0, 1, 0, p; }"

inline unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

/* Hot loops that use the widest vectors of the machine that runs them. */
#ifndef LNT_SUPPORT_VECTORS_H
#define LNT_SUPPORT_VECTORS_H

/* Compiles a function for wider vectors too, and chooses at load time. The thread sanitizer starts
 * too late for that choice. */
#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define LNT_WIDE_VECTORS                                                                           \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define LNT_WIDE_VECTORS
#endif

/* Before a loop in which no pass touches what another writes. */
#ifdef __clang__
#define LNT_INDEPENDENT
#else
#define LNT_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* A function is compiled for wide vectors only as part of one that is. */
#define LNT_INLINED static inline __attribute__((always_inline))

#endif

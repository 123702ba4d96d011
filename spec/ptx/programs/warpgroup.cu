// Values outlive a change in a warpgroup's registers, and the waits of a dependent launch.
#include "program.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 4) run(const U *in, U *out) {
  ASM("griddepcontrol.wait;", );
  const U bits = in[thread()];
  ASM("setmaxnreg.dec.sync.aligned.u32 40;", );
  SAME(bits * 3);
  ASM("setmaxnreg.inc.sync.aligned.u32 64;", );
  ASM("griddepcontrol.launch_dependents;", );
  SAME(bits * 5);
}

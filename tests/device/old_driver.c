/* A mock libcuda.so.1 that is too old for the CUDA runtime. */

int cuDriverGetVersion(int *version) {
  *version = 9020;
  return 0;
}

int cuInit(unsigned flags) { return (int)flags; }

/* A stand-in for one of CUDA's libraries. Each copy is built with its own MOCK_ID. */
#include <dlfcn.h>

int get_mock_id(void) { return MOCK_ID; }

/* As NVRTC does, it opens its builtins by soname. */
bool open_mock_builtins(void) { return dlopen("libkmmock-builtins.so.7.1", RTLD_NOW) != nullptr; }

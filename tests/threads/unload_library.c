/* Usage: unload-library LIBKMAT. Unloads the library while its workers spin, which crashes unless
 * they have been stopped. */
#include <dlfcn.h>
#include <kmat/kmat.h>
#include <stdio.h>
#include <unistd.h>

#define CALL(function, ...) ((typeof(&(function)))dlsym(library, #function))(__VA_ARGS__)

int main(int argc, char **argv) {
  constexpr int ORDER = 600;
  static float elements[ORDER * ORDER];
  for (int i = 1; i <= 3; i++) {
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    if (!library) {
      fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: unload-library LIBKMAT");
      return 2;
    }
    CALL(km_set_num_threads, 4);
    KmMatrix matrix = CALL(km_matrix_wrap, elements, KM_F32, ORDER, ORDER, ORDER);
    CALL(km_matrix_add, &matrix, 1);
    if (CALL(km_matrix_sum, &matrix) != i * ORDER * ORDER || dlclose(library) != 0) return 1;
    usleep(10000);
  }
  return 0;
}

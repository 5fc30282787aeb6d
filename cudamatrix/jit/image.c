#include "cudamatrix/jit/image.h"

#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cudamatrix/jit/texts.h"
#include "cudamatrix/runtime/library.h"
#include "cudamatrix/runtime/queue.h"

#define FUNCTIONS(X)           \
  X(nvrtcCreateProgram)        \
  X(nvrtcDestroyProgram)       \
  X(nvrtcCompileProgram)       \
  X(nvrtcGetErrorString)       \
  X(nvrtcGetProgramLogSize)    \
  X(nvrtcGetProgramLog)        \
  X(nvrtcGetCUBINSize)         \
  X(nvrtcGetCUBIN)             \
  X(nvrtcGetPTXSize)           \
  X(nvrtcGetPTX)               \
  X(nvrtcGetNumSupportedArchs) \
  X(nvrtcGetSupportedArchs)

static struct {
  FUNCTIONS(KM_LIBRARY_FIELD)
} lib;
static const KmSymbol symbols[] = {FUNCTIONS(KM_LIBRARY_SYMBOL){nullptr}};
static KmLibrary library = {"NVRTC", "libnvrtc.so", CUDART_VERSION / 1000, symbols};

/* Loading has its own lock, because it runs inside a queue and must not wait for the compiler. */
static pthread_mutex_t compile_lock = PTHREAD_MUTEX_INITIALIZER,
                       load_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_compiler(void) { pthread_mutex_lock(&compile_lock); }
static void unlock_compiler(void) { pthread_mutex_unlock(&compile_lock); }

[[gnu::constructor]] static void register_fork_handlers(void) {
  pthread_atfork(lock_compiler, unlock_compiler, unlock_compiler);
}

static KmStatus check_nvrtc(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return KM_OK;
  return KM_FAIL(result == NVRTC_ERROR_OUT_OF_MEMORY ? KM_ERR_MEMORY : KM_ERR_DEVICE,
                 "NVRTC failed with %s", lib.nvrtcGetErrorString(result));
}

static KmStatus report_no_memory(void) {
  return KM_FAIL(KM_ERR_MEMORY, "out of host memory for the kernel's GPU code");
}

/* Selects the newest architecture that NVRTC supports and the GPU can run. */
static KmStatus choose_architecture(int capability, int *selected) {
  int count;
  KM_TRY(check_nvrtc(lib.nvrtcGetNumSupportedArchs(&count)));
  int *supported = calloc(count, sizeof *supported);
  if (!supported) return report_no_memory();
  const KmStatus status = check_nvrtc(lib.nvrtcGetSupportedArchs(supported));
  *selected = supported[0];
  for (int i = 0; i < count && supported[i] <= capability; i++) *selected = supported[i];
  free(supported);
  return status;
}

static KmStatus fetch_program_output(nvrtcProgram program, typeof(nvrtcGetPTXSize) *get_size,
                                     typeof(nvrtcGetPTX) *get, char **bytes) {
  size_t size;
  KM_TRY(check_nvrtc(get_size(program, &size)));
  *bytes = malloc(size);
  if (!*bytes) return report_no_memory();
  KM_TRY(check_nvrtc(get(program, *bytes)));
  return KM_OK;
}

/* For a GPU newer than NVRTC this produces PTX, which the driver compiles. */
static KmStatus compile_program(nvrtcProgram program, KmKernelImage *image) {
  int architecture;
  KM_TRY(choose_architecture(image->capability, &architecture));
  const bool is_exact = architecture == image->capability;
  image->uses_dependent_launch = architecture >= 90;
  char target[32];
  snprintf(target, sizeof target, "-arch=%s_%d", is_exact ? "sm" : "compute", architecture);
  const char *options[] = {target, "-std=c++20", "-default-device", "-w", "-brief-diag=true"};
  const nvrtcResult result =
      lib.nvrtcCompileProgram(program, sizeof options / sizeof *options, options);
  if (result == NVRTC_ERROR_COMPILATION) {
    return fetch_program_output(program, lib.nvrtcGetProgramLogSize, lib.nvrtcGetProgramLog,
                                &image->error_log);
  }
  KM_TRY(check_nvrtc(result));
  return is_exact
             ? fetch_program_output(program, lib.nvrtcGetCUBINSize, lib.nvrtcGetCUBIN, &image->code)
             : fetch_program_output(program, lib.nvrtcGetPTXSize, lib.nvrtcGetPTX, &image->code);
}

static KmStatus compile_image(KmKernel *kernel, KmKernelImage *image) {
  KM_TRY(km_library_load(&library));
  char *source;
  KM_TRY(km_generate_kernel_source(kernel, &image->variant, &source));
#define NAME(name, text) name,
#define TEXT(name, text) text,
  static const char *const names[] = {KM_HEADER_TEXTS(NAME)}, *const texts[] = {
                                                                  KM_HEADER_TEXTS(TEXT)};
#undef NAME
#undef TEXT
  nvrtcProgram program;
  KmStatus status = check_nvrtc(lib.nvrtcCreateProgram(&program, source, "prelude.cuh",
                                                       sizeof names / sizeof *names, texts, names));
  if (status == KM_OK) {
    status = compile_program(program, image);
    lib.nvrtcDestroyProgram(&program);
  }
  free(source);
  return status;
}

static KmKernelImage *find_image(const KmKernel *kernel, const KmKernelVariant *variant,
                                 int capability) {
  KmKernelImage *image = __atomic_load_n(&kernel->images, __ATOMIC_ACQUIRE);
  while (image && (memcmp(&image->variant, variant, sizeof *variant) != 0 ||
                   image->capability != capability))
    image = image->next;
  return image;
}

static KmStatus add_image(KmKernel *kernel, const KmKernelVariant *variant, int capability) {
  KmKernelImage *image = malloc(sizeof *image);
  if (!image) return report_no_memory();
  *image = (KmKernelImage){.next = kernel->images, .variant = *variant, .capability = capability};
  for (int entry = 0; entry < KM_ENTRY_COUNT; entry++)
    image->shapes[entry] = km_get_entry_shape(kernel, variant, entry);
  const KmStatus status = compile_image(kernel, image);
  if (status == KM_OK) {
    __atomic_store_n(&kernel->images, image, __ATOMIC_RELEASE);
  } else {
    free(image->code);
    free(image->error_log);
    free(image);
  }
  return status;
}

KmStatus km_compile_image(KmKernel *kernel, const KmKernelVariant *variant, int capability,
                          KmKernelImage **image) {
  lock_compiler();
  const KmStatus status =
      find_image(kernel, variant, capability) ? KM_OK : add_image(kernel, variant, capability);
  unlock_compiler();
  KM_TRY(status);
  *image = find_image(kernel, variant, capability);
  if ((*image)->code) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "the body does not compile for a GPU:\n%s", (*image)->error_log);
}

static KmStatus load_image(const KmKernel *kernel, KmKernelImage *image) {
  cudaLibrary_t module;
  KM_TRY(km_check_cuda(
      cudaLibraryLoadData(&module, image->code, nullptr, nullptr, 0, nullptr, nullptr, 0),
      "loading the kernel"));
  KmStatus status = KM_OK;
  for (int entry = 0; entry < KM_ENTRY_COUNT && status == KM_OK; entry++) {
    if (entry == KM_WIDE && image->shapes[entry].positions == 1) continue;
    char name[KM_ENTRY_NAME_SIZE];
    km_format_entry_name(name, kernel, entry);
    status = km_check_cuda(cudaLibraryGetKernel(&image->entries[entry], module, name),
                           "finding the kernel");
  }
  if (status != KM_OK) cudaLibraryUnload(module);
  __atomic_store_n(&image->is_loaded, status == KM_OK, __ATOMIC_RELEASE);
  return status;
}

KmStatus km_load_image(const KmKernel *kernel, KmKernelImage *image) {
  pthread_mutex_lock(&load_lock);
  const KmStatus status = image->is_loaded ? KM_OK : load_image(kernel, image);
  pthread_mutex_unlock(&load_lock);
  return status;
}

const KmKernelImage *km_find_loaded_image(const KmKernel *kernel, const KmKernelVariant *variant,
                                          int capability) {
  const KmKernelImage *image = find_image(kernel, variant, capability);
  return image && __atomic_load_n(&image->is_loaded, __ATOMIC_ACQUIRE) ? image : nullptr;
}

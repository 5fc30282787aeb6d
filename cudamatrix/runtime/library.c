#include "cudamatrix/runtime/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The library directories of the toolkit that kmat was built with. */
static const char *const toolkit_directories[] = {KM_CUDA_LIBRARY_DIRECTORIES, nullptr};

/* NVRTC opens libnvrtc-builtins by soname and has no run path, so it finds the copy in its own
 * directory only if that is already loaded. The other libraries have a run path. */
static void preload_builtins(const KmLibrary *library, void *handle) {
  char directory[PATH_MAX], pattern[PATH_MAX + 128];
  if (dlinfo(handle, RTLD_DI_ORIGIN, directory) != 0) return;
  snprintf(pattern, sizeof pattern, "%s/%.*s-builtins.so.%d.*", directory,
           (int)strcspn(library->file, "."), library->file, library->version);
  glob_t matches = {};
  if (glob(pattern, 0, nullptr, &matches) == 0) {
    for (size_t i = 0; i < matches.gl_pathc; i++) dlopen(matches.gl_pathv[i], RTLD_NOW);
  }
  globfree(&matches);
}

static KmStatus open_library(const KmLibrary *library, const char *path) {
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) return KM_FAIL(KM_ERR_DEVICE, "%s", dlerror());
  for (const KmSymbol *symbol = library->symbols; symbol->name; symbol++) {
    void *function = dlsym(handle, symbol->name);
    if (!function) {
      dlclose(handle);
      return KM_FAIL(KM_ERR_DEVICE, "%s does not define %s", path, symbol->name);
    }
    memcpy(symbol->pointer, (const void *)&function, sizeof function);
  }
  preload_builtins(library, handle);
  return KM_OK;
}

/* The bare soname comes first: it selects a copy that the process has already loaded, such as
 * PyTorch's, and it honours LD_LIBRARY_PATH. */
static KmStatus find_library(const KmLibrary *library) {
  char soname[64], path[PATH_MAX];
  snprintf(soname, sizeof soname, "%s.%d", library->file, library->version);
  if (open_library(library, soname) == KM_OK) return KM_OK;
  for (const char *const *directory = toolkit_directories; *directory; directory++) {
    snprintf(path, sizeof path, "%s/%s", *directory, soname);
    if (access(path, F_OK) == 0 && open_library(library, path) == KM_OK) return KM_OK;
  }
  km_add_error_context("cannot load %s from the loader's search path (LD_LIBRARY_PATH) or from %s",
                       library->title, toolkit_directories[0]);
  return KM_ERR_DEVICE;
}

KmStatus km_library_load(KmLibrary *library) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  const KmStatus status = library->is_loaded ? KM_OK : find_library(library);
  library->is_loaded = status == KM_OK;
  pthread_mutex_unlock(&lock);
  return status;
}

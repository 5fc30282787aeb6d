/* The mode of float products on a GPU, for the process and for each thread. */
#include <kmat/cu_products.h>
#include <stdatomic.h>

#include "base/error.h"

static _Atomic KmFloatProducts process_mode;
static thread_local int thread_mode = -1;

static KmStatus set_mode(KmFloatProducts mode, bool is_for_thread) {
  if ((unsigned)mode > KM_PRODUCTS_TF32) {
    return KM_FAIL(KM_ERR_ARGUMENT, "mode is %d; expected a KmFloatProducts", (int)mode);
  }
  thread_mode = is_for_thread ? (int)mode : -1;
  if (!is_for_thread) atomic_store(&process_mode, mode);
  return KM_OK;
}

KmStatus km_set_float_products(KmFloatProducts mode) { return KM_RUN(set_mode(mode, false)); }

KmStatus km_set_float_products_for_thread(KmFloatProducts mode) {
  return KM_RUN(set_mode(mode, true));
}

void km_reset_float_products_for_thread(void) { thread_mode = -1; }

KmFloatProducts km_float_products(void) {
  return thread_mode < 0 ? atomic_load(&process_mode) : (KmFloatProducts)thread_mode;
}

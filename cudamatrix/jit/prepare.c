#include "cudamatrix/jit/prepare.h"

#include "cudamatrix/jit/image.h"
#include "cudamatrix/runtime/queue.h"

constexpr int COMMON_CAPABILITY = 80;

/* Caches the result for this thread's last GPU, so that a call enters its queue only once. */
static KmStatus get_capability(int device_id, int *capability) {
  static thread_local int cached_device_id = KM_HOST, cached_capability;
  if (device_id == KM_HOST) {
    *capability = COMMON_CAPABILITY;
    return KM_OK;
  }
  if (device_id != cached_device_id) {
    KmQueue *queue;
    KM_TRY(km_queue_enter(device_id, &queue));
    cached_device_id = device_id;
    cached_capability = queue->capability;
    KM_TRY(km_queue_leave(queue, KM_OK));
  }
  *capability = cached_capability;
  return KM_OK;
}

KmStatus km_prepare_user_kernel(const KmUserKernelArgs *args) {
  KmKernel *kernel = args->kernel;
  const KmKernelVariant variant = km_get_kernel_variant(args);
  const int device_id = args->device_id;
  int capability;
  KM_TRY(get_capability(device_id, &capability));
  if (km_find_loaded_image(kernel, &variant, capability)) return KM_OK;
  KmKernelImage *image;
  KM_TRY(km_compile_image(kernel, &variant, capability, &image));
  if (device_id == KM_HOST) return KM_OK;
  KmQueue *queue;
  KM_TRY(km_queue_enter(device_id, &queue));
  return km_queue_leave(queue, km_load_image(kernel, image));
}

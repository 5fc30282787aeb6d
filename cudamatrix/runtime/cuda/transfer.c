/* Uploads and downloads. DMA needs pinned memory, and one core copies more slowly than the bus. A
 * matrix is therefore transferred in chunks through a ring of pinned slots: several threads copy
 * one chunk while the bus transfers another. */
#include <string.h>

#include "base/parallel.h"
#include "cudamatrix/runtime/cuda/caches.h"
#include "cudamatrix/runtime/cuda/entries.h"
#include "cudamatrix/runtime/cuda/state.h"

typedef struct RingSize {
  int slot_count;
  int64_t slot_bytes;
} RingSize;

/* With many small slots, small uploads are queued behind kernels without waiting for them. A chunk
 * that is strided on the GPU is staged in the scratch, so no slot is larger than that. */
static const RingSize ring_sizes[2] = {{KM_RING_SLOT_COUNT, 256 << 10},
                                       {KM_RING_SLOT_COUNT, KM_QUEUE_SCRATCH_BYTES}};

enum {
  MIN_CHUNK_COUNT = 4,
  SEGMENT_BYTES = 8 << 10,
  MIN_STREAMED_ROW_BYTES = 1024,
  MAX_SERIAL_DOWNLOAD_BYTES = 192 << 10
};

/* `rows` rows of `width` bytes, on the host and on the device. */
typedef struct Region {
  char *host, *device;
  int64_t rows, width, host_pitch, device_pitch;
} Region;

typedef struct Transfer {
  KmQueue *queue;
  Region region;
  KmRing *ring;
  RingSize size;
  /* A chunk is several complete rows, or a range of one row. */
  int64_t chunk_rows, chunk_width, chunks_per_row, chunk_count;
} Transfer;

static int64_t get_byte_count(const KmDense *d) {
  return d->rows * d->cols * (int64_t)km_dtype_size(d->dtype);
}

static Region make_region(const KmDense *host, const KmDense *device) {
  const int64_t size = (int64_t)km_dtype_size(host->dtype), width = host->cols * size;
  if (km_is_packed(host) && km_is_packed(device)) {
    const int64_t bytes = get_byte_count(host);
    return (Region){host->data, device->data, 1, bytes, bytes, bytes};
  }
  return (Region){host->data, device->data,        host->rows,
                  width,      host->stride * size, device->stride * size};
}

static KmStatus open_ring(KmRing *ring, RingSize size) {
  for (int slot = 0; slot < size.slot_count; slot++) {
    if (ring->done[slot]) continue;
    KM_TRY(km_check_cuda(cudaEventCreateWithFlags(&ring->done[slot], cudaEventDisableTiming),
                         "creating an event"));
  }
  void *memory;
  KM_TRY(
      km_check_cuda(cudaHostAlloc(&memory, size.slot_count * size.slot_bytes, cudaHostAllocDefault),
                    "pinning buffers for transfers"));
  ring->memory = memory;
  return KM_OK;
}

static KmStatus plan_transfer(Transfer *transfer, KmQueue *queue, Region region) {
  const int64_t max_chunk_bytes =
      km_round_up(region.rows * region.width / MIN_CHUNK_COUNT, KM_CACHE_LINE_BYTES);
  const int ring_index = max_chunk_bytes > ring_sizes[0].slot_bytes;
  *transfer = (Transfer){queue, region, &((KmQueueState *)queue)->rings[ring_index],
                         ring_sizes[ring_index]};
  const int64_t bytes =
      km_clamp(max_chunk_bytes, ring_sizes[0].slot_bytes, transfer->size.slot_bytes);
  /* CUDA limits a pitch to 31 bits. */
  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the front end rejects unknown dtypes */
  transfer->chunk_rows = region.device_pitch > INT32_MAX ? 1 : km_max(bytes / region.width, 1);
  transfer->chunk_width = km_min(bytes, region.width);
  transfer->chunks_per_row = km_ceil_div(region.width, bytes);
  transfer->chunk_count = km_ceil_div(region.rows, transfer->chunk_rows) * transfer->chunks_per_row;
  return transfer->ring->memory ? KM_OK : open_ring(transfer->ring, transfer->size);
}

/* A region of the matrix, and the slot that contains it packed. */
typedef struct Chunk {
  Region region;
  char *slot;
  cudaEvent_t done;
  bool is_upload;
  bool is_streamed; /* the host's copy bypasses the caches */
  bool is_demoted;  /* the slot's cache lines are then moved to the shared cache */
} Chunk;

/* A small download uses new slots each time, whose cache lines are evicted before the ring returns
 * to them. Demoting them would cost more than the copy. */
static bool uses_small_ring(const Transfer *transfer) {
  return transfer->size.slot_bytes == ring_sizes[0].slot_bytes;
}

static Chunk get_chunk(const Transfer *transfer, int64_t index, bool is_upload) {
  const int64_t row = index / transfer->chunks_per_row * transfer->chunk_rows;
  const int64_t offset = index % transfer->chunks_per_row * transfer->chunk_width;
  Region region = transfer->region;
  region.host += row * region.host_pitch + offset;
  region.device += row * region.device_pitch + offset;
  region.rows = km_min(transfer->chunk_rows, region.rows - row);
  region.width = km_min(transfer->chunk_width, region.width - offset);
  const int64_t slot = (transfer->ring->next + index) % transfer->size.slot_count;
  /* A download that fits in the caches stays there for its reader. */
  const bool is_streamed = region.width >= MIN_STREAMED_ROW_BYTES &&
                           (is_upload || transfer->chunk_count > MIN_CHUNK_COUNT + 1);
  const bool is_demoted = is_upload ? !is_streamed : !uses_small_ring(transfer);
  return (Chunk){region,
                 transfer->ring->memory + slot * transfer->size.slot_bytes,
                 transfer->ring->done[slot],
                 is_upload,
                 is_streamed,
                 is_demoted};
}

/* Copies bytes [position, stop_position) of the slot. */
static void copy_segment(const Chunk *chunk, int64_t position, int64_t stop_position) {
  const Region *region = &chunk->region;
  const int64_t bytes = region->rows * region->width;
  const int64_t width = region->host_pitch == region->width ? bytes : region->width;
  int64_t offset = position % width;
  for (int64_t row = position / width; position < stop_position; row++, offset = 0) {
    char *host = region->host + row * region->host_pitch + offset, *slot = chunk->slot + position;
    const int64_t copy_bytes = km_min(width - offset, stop_position - position);
    char *dst = chunk->is_upload ? slot : host, *src = chunk->is_upload ? host : slot;
    if (chunk->is_streamed) {
      km_copy_streaming(dst, src, copy_bytes);
    } else {
      memcpy(dst, src, copy_bytes);
    }
    position += copy_bytes;
  }
}

static void copy_segments(const void *context, int64_t begin, int64_t end) {
  const Chunk *chunk = context;
  for (int64_t position = begin * SEGMENT_BYTES; position < end * SEGMENT_BYTES;
       position += SEGMENT_BYTES) {
    const int64_t stop_position =
        km_min(position + SEGMENT_BYTES, chunk->region.rows * chunk->region.width);
    copy_segment(chunk, position, stop_position);
    if (!chunk->is_demoted) continue;
    for (int64_t line = position; line < stop_position; line += KM_CACHE_LINE_BYTES)
      km_demote_cache_line(chunk->slot + line);
  }
  km_end_streaming();
}

/* Copies between the caller's memory and the slot. */
static void copy_on_host(const Chunk *chunk) {
  const int64_t bytes = chunk->region.rows * chunk->region.width;
  /* The cache lines are remote, so a byte costs as much as a float in a cached copy. A chunk of a
   * small download benefits from more threads than that, unless one thread would finish before the
   * others had started. */
  const bool is_small_download = !chunk->is_upload && !chunk->is_demoted;
  const int64_t work = !is_small_download                  ? bytes
                       : bytes > MAX_SERIAL_DOWNLOAD_BYTES ? 3 * bytes
                                                           : 0;
  km_parallel_for(km_ceil_div(bytes, SEGMENT_BYTES), work, copy_segments, chunk);
}

static KmStatus wait_for_slot(const Chunk *chunk) {
  return km_check_cuda(cudaEventSynchronize(chunk->done), "waiting for a transfer");
}

static KmStatus record_slot_event(const KmQueue *queue, const Chunk *chunk) {
  return km_check_cuda(cudaEventRecord(chunk->done, queue->stream), "recording a transfer's event");
}

static KmStatus copy_contiguous(const KmQueue *queue, void *dst, const void *src, int64_t bytes) {
  return km_check_cuda(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyDefault, queue->stream),
                       "copying");
}

static KmStatus copy_rows(const KmQueue *queue, void *dst, int64_t dst_pitch, const void *src,
                          int64_t src_pitch, const Region *region) {
  return km_check_cuda(cudaMemcpy2DAsync(dst, dst_pitch, src, src_pitch, region->width,
                                         region->rows, cudaMemcpyDeviceToDevice, queue->stream),
                       "copying rows");
}

/* Copies between the slot and the GPU. DMA is slow for short rows, so strided rows are packed
 * first. */
static KmStatus copy_on_bus(const KmQueue *queue, const Chunk *chunk) {
  const Region *region = &chunk->region;
  const bool is_strided = region->rows > 1 && region->device_pitch != region->width;
  void *packed = is_strided ? queue->scratch : region->device;
  const int64_t bytes = region->rows * region->width;
  if (chunk->is_upload) {
    KM_TRY(copy_contiguous(queue, packed, chunk->slot, bytes));
    if (is_strided)
      KM_TRY(copy_rows(queue, region->device, region->device_pitch, packed, region->width, region));
  } else {
    if (is_strided)
      KM_TRY(copy_rows(queue, packed, region->width, region->device, region->device_pitch, region));
    KM_TRY(copy_contiguous(queue, chunk->slot, packed, bytes));
  }
  return KM_OK;
}

/* Pinned memory needs no ring. A small upload uses it nevertheless, to avoid the wait. */
static bool can_copy_directly(const KmDense *host, const KmDense *device, int64_t min_bytes) {
  return km_is_packed(host) && km_is_packed(device) && get_byte_count(host) >= min_bytes &&
         km_is_pinned(host->memory);
}

static KmStatus copy_directly(KmQueue *queue, const KmDense *dst, const KmDense *src) {
  KM_TRY(copy_contiguous(queue, dst->data, src->data, get_byte_count(src)));
  return km_queue_wait(queue);
}

static void advance_ring(const Transfer *transfer) {
  transfer->ring->next =
      (int)((transfer->ring->next + transfer->chunk_count) % transfer->size.slot_count);
}

static KmStatus run_upload(KmQueue *queue, const KmDense *dst, const KmDense *src) {
  KM_TRY(km_queue_check_not_recording(queue, "a copy from the host"));
  if (can_copy_directly(src, dst, ring_sizes[0].slot_bytes)) return copy_directly(queue, dst, src);
  Transfer transfer;
  KM_TRY(plan_transfer(&transfer, queue, make_region(src, dst)));
  for (int64_t i = 0; i < transfer.chunk_count; i++) {
    const Chunk chunk = get_chunk(&transfer, i, true);
    KM_TRY(wait_for_slot(&chunk));
    copy_on_host(&chunk);
    KM_TRY(copy_on_bus(queue, &chunk));
    KM_TRY(record_slot_event(queue, &chunk));
  }
  advance_ring(&transfer);
  return KM_OK;
}

/* A download of one chunk has nothing to overlap, so it needs no event. */
static KmStatus download_single_chunk(const Transfer *transfer) {
  const Chunk chunk = get_chunk(transfer, 0, false);
  advance_ring(transfer);
  KM_TRY(copy_on_bus(transfer->queue, &chunk));
  KM_TRY(km_queue_wait(transfer->queue));
  copy_on_host(&chunk);
  return KM_OK;
}

static KmStatus run_download(KmQueue *queue, const KmDense *dst, const KmDense *src) {
  KM_TRY(km_queue_check_not_recording(queue, "a copy to the host"));
  if (can_copy_directly(dst, src, 0)) return copy_directly(queue, dst, src);
  Transfer transfer;
  KM_TRY(plan_transfer(&transfer, queue, make_region(dst, src)));
  if (transfer.chunk_count == 1) return download_single_chunk(&transfer);
  for (int64_t i = 0, queued_count = 0; i < transfer.chunk_count; i++) {
    for (; queued_count < km_min(i + transfer.size.slot_count, transfer.chunk_count);
         queued_count++) {
      const Chunk next_chunk = get_chunk(&transfer, queued_count, false);
      KM_TRY(copy_on_bus(queue, &next_chunk));
      KM_TRY(record_slot_event(queue, &next_chunk));
    }
    const Chunk chunk = get_chunk(&transfer, i, false);
    KM_TRY(wait_for_slot(&chunk));
    copy_on_host(&chunk);
  }
  if (uses_small_ring(&transfer)) advance_ring(&transfer);
  return km_queue_wait(queue);
}

static KmStatus start_asynchronous_copy(KmQueue *queue, const KmDense *dst, const KmDense *src) {
  KM_TRY(km_queue_check_not_recording(queue, "an asynchronous copy"));
  km_has_asynchronous_copies = true;
  if (km_is_packed(dst) && km_is_packed(src)) {
    return copy_contiguous(queue, dst->data, src->data, get_byte_count(src));
  }
  const int64_t size = (int64_t)km_dtype_size(src->dtype), width = src->cols * size;
  if (km_max(dst->stride, src->stride) * size <= INT32_MAX) {
    return km_check_cuda(
        cudaMemcpy2DAsync(dst->data, dst->stride * size, src->data, src->stride * size, width,
                          src->rows, cudaMemcpyDefault, queue->stream),
        "copying rows");
  }
  for (int64_t r = 0; r < src->rows; r++) {
    KM_TRY(copy_contiguous(queue, km_get_element_address(dst, r, 0),
                           km_get_element_address(src, r, 0), width));
  }
  return KM_OK;
}

KmStatus km_gpu_run_transfer(KmQueue *queue, const KmTransferArgs *args) {
  if (args->is_asynchronous) return start_asynchronous_copy(queue, &args->dst, &args->src);
  return km_get_device_id(&args->src) == KM_HOST ? run_upload(queue, &args->dst, &args->src)
                                                 : run_download(queue, &args->dst, &args->src);
}

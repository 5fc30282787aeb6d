/* Writes to a descriptor, synchronously or on a background thread. */
#ifndef KM_MATRIX_IO_STREAM_SENDER_H
#define KM_MATRIX_IO_STREAM_SENDER_H

#include "matrix/io/stream/buffer.h"
#include "matrix/io/stream/failure.h"
#include "matrix/io/stream/thread.h"

/* A zeroed struct is idle, and its thread starts on first use. */
typedef struct KmSender {
  KmIoThread thread;
  KmBuffer bytes; /* owned by the thread while it is not empty */
  int fd;
  bool starts_writeback; /* `fd` is a file that will be synced */
  int64_t sent_bytes, writeback_bytes;
  KmFailure failure;
} KmSender;

/* Writes on the calling thread. The sender must be idle. */
KmStatus km_sender_send(KmSender *sender, const char *bytes, size_t count);
/* Queues `bytes`, and replaces it with an empty buffer of the same capacity. Reports an earlier
 * error. */
KmStatus km_sender_enqueue(KmSender *sender, KmBuffer *bytes);
/* Waits until all queued bytes have been written. */
KmStatus km_sender_wait(KmSender *sender);
void km_sender_free(KmSender *sender);

#endif

#include "matrix/io/stream/sender.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

constexpr int WRITEBACK_CHUNK_BYTES = 4 << 20;

/* Lets the disk work during the remaining writes, so that the final fsync has little to wait for.
 * That fsync reports any error. */
static void start_writeback(KmSender *sender) {
  if (sender->sent_bytes - sender->writeback_bytes < WRITEBACK_CHUNK_BYTES) return;
  const int64_t end_offset = sender->sent_bytes - sender->sent_bytes % WRITEBACK_CHUNK_BYTES;
  sync_file_range(sender->fd, sender->writeback_bytes, end_offset - sender->writeback_bytes,
                  SYNC_FILE_RANGE_WRITE);
  sender->writeback_bytes = end_offset;
}

static KmStatus write_all(KmSender *sender, const char *bytes, size_t count) {
  const int fd = sender->fd;
  const size_t max_size = sender->starts_writeback ? WRITEBACK_CHUNK_BYTES : count;
  while (count > 0) {
    const ssize_t written_count = write(fd, bytes, count < max_size ? count : max_size);
    if (written_count >= 0) {
      bytes += written_count;
      count -= written_count;
      sender->sent_bytes += written_count;
      if (sender->starts_writeback) start_writeback(sender);
    } else if (errno == EAGAIN) {
      poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
    } else if (errno != EINTR) {
      return KM_FAIL_ERRNO("write");
    }
  }
  return KM_OK;
}

/* A closed pipe or a file size limit raises a signal that would terminate the process, so those
 * signals are blocked during the write and then discarded. */
KmStatus km_sender_send(KmSender *sender, const char *bytes, size_t count) {
  if (count == 0) return KM_OK;
  sigset_t fatal_signals, previous_mask;
  sigemptyset(&fatal_signals);
  sigaddset(&fatal_signals, SIGPIPE);
  sigaddset(&fatal_signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal_signals, &previous_mask);
  if (sender->fd == STDOUT_FILENO) fflush(stdout);
  const KmStatus status = write_all(sender, bytes, count);
  if (status != KM_OK) sigtimedwait(&fatal_signals, nullptr, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
  return status;
}

static void *run_write_loop(void *context) {
  KmSender *sender = context;
  km_thread_lock(&sender->thread);
  while (sender->bytes.size || !sender->thread.stopping) {
    if (sender->bytes.size == 0) {
      km_thread_wait(&sender->thread);
      continue;
    }
    km_thread_unlock(&sender->thread);
    km_failure_save(&sender->failure,
                    km_sender_send(sender, sender->bytes.data, sender->bytes.size));
    km_thread_lock(&sender->thread);
    sender->bytes.size = 0;
    km_thread_signal(&sender->thread);
  }
  km_thread_unlock(&sender->thread);
  return nullptr;
}

KmStatus km_sender_wait(KmSender *sender) {
  if (!sender->thread.owner_pid) return KM_OK;
  KM_TRY(km_thread_check(&sender->thread));
  km_thread_lock(&sender->thread);
  while (sender->bytes.size) km_thread_wait(&sender->thread);
  km_thread_unlock(&sender->thread);
  return km_failure_restore(&sender->failure);
}

KmStatus km_sender_enqueue(KmSender *sender, KmBuffer *bytes) {
  if (!sender->thread.owner_pid) {
    KM_TRY(km_buffer_reserve(&sender->bytes, bytes->capacity));
    KM_TRY(km_thread_start(&sender->thread, run_write_loop, sender));
  }
  KM_TRY(km_sender_wait(sender));
  km_thread_lock(&sender->thread);
  const KmBuffer empty = sender->bytes;
  sender->bytes = *bytes;
  *bytes = empty;
  km_thread_unlock(&sender->thread);
  km_thread_signal(&sender->thread);
  return KM_OK;
}

void km_sender_free(KmSender *sender) {
  km_thread_stop(&sender->thread);
  km_buffer_free(&sender->bytes);
}

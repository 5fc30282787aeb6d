#include "matrix/core/recording.h"

thread_local bool km_is_thread_recording;
thread_local KmStatus (*km_host_allocation_observer)(const KmHostHeap *heap, size_t bytes,
                                                     KmMemory *memory, void **data);

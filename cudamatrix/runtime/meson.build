sources += files('default_device.c', 'recording.c')
no_gpu_sources += files('no_gpu.c')
gpu_sources += files('cuda/capture.c', 'cuda/capture_mode.c', 'cuda/check_results.c',
                     'cuda/driver.c', 'cuda/events.c', 'cuda/extra_queues.c', 'cuda/faults.c',
                     'cuda/memory.c', 'cuda/pinned.c', 'cuda/queue.c', 'cuda/queue_state.c',
                     'cuda/start.c', 'cuda/transfer.c', 'library.c', 'library_memory.c')
gpu_sources += files('cuda/branches.c')
cuda_sources += files('cuda/fault_table.cu', 'cuda/probe.cu')

pool_sources = files('pool/graph_allocations.c', 'pool/lock.c', 'pool/pending_free.c', 'pool/pool.c',
                     'pool/ranges.c', 'pool/references.c', 'pool/uncached.c')
sources += pool_sources

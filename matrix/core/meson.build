sources += files('allocation.c', 'dense.c', 'gemm.c', 'map.c', 'operation.c', 'recording.c', 'segments.c', 'views.c')
sources += files('sparse_storage.c', 'kernel_indexes.c', 'kernel_text.c', 'user_kernel.c')
sources += files('index_hints.c', 'index_validation.c')
sources += files('chain.c')

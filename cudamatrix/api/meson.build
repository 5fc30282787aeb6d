sources += files('device.c', 'dlpack.c', 'graph.c', 'kernel.c', 'queue.c', 'transfer.c')

# tools/generate_api.py generates these from matrix/api/.
sources += files('cu_affine.c', 'cu_array.c', 'cu_attention.c', 'cu_broadcast.c', 'cu_compare.c',
                 'cu_complex.c', 'cu_compressed.c', 'cu_conv.c', 'cu_copy.c', 'cu_elementwise.c',
                 'cu_features.c', 'cu_gather.c', 'cu_io.c', 'cu_linalg.c', 'cu_lstm.c',
                 'cu_maths.c', 'cu_nnet.c', 'cu_norm.c', 'cu_packed.c', 'cu_products.c',
                 'cu_random.c', 'cu_reduce.c', 'cu_segments.c', 'cu_select.c', 'cu_signal.c',
                 'cu_sparse.c', 'cu_storage.c', 'cu_training.c')

subdir('cu_only')
subdir('dlpack')

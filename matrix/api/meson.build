sources += files('affine.c', 'array.c', 'attention.c', 'broadcast.c', 'compare.c', 'complex.c',
                 'compressed.c', 'conv.c', 'copy.c', 'elementwise.c', 'features.c', 'gather.c',
                 'io.c', 'linalg.c', 'lstm.c', 'maths.c', 'nnet.c', 'norm.c', 'packed.c',
                 'products.c', 'random.c', 'reduce.c', 'segments.c', 'select.c', 'signal.c',
                 'sparse.c', 'storage.c', 'training.c')

# tools/generate_api.py does not mirror this directory.
sources += files('host_only/features.c', 'host_only/optimize.c')

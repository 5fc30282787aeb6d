sources += files('affine.c', 'backward.c', 'batch.c', 'chain.c', 'complex.c', 'gemm.c', 'layer.c',
                 'weights.c')

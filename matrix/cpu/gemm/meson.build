sources += files('blas.c', 'blas_product.c', 'extensions.c', 'gemm.c')
kernel_sources += files('epilogue.c', 'float_strip.c', 'integer_strip.c', 'layer.c',
                        'packing.c', 'plan.c', 'quantize.c', 'thin.c', 'unpacked_strip.c')

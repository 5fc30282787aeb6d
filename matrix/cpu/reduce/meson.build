sources += files('convert.c', 'dispatch.c')
kernel_sources += files('columns.c', 'complex.c', 'transposed.c', 'long_slices.c', 'short_slices.c',
                        'top_k.c')

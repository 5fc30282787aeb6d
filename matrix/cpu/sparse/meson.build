sources += files('build.c', 'dispatch.c', 'rearrange.c', 'row_blocks.c')
kernel_sources += files('kernels.c')

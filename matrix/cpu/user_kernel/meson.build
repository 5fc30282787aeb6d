sources += files('bounds.c', 'scalar_maths.c', 'tiles.c')
kernel_sources += files('buffer_loops.c', 'simd_maths.c')

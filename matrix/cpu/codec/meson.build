sources += files('codec.c', 'extract.c')
exact_sources += files('cm.c', 'kernels.c', 'short_cm.c')

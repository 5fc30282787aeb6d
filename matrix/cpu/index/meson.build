sources += files('dispatch.c', 'integers.c')
kernel_sources += files('elements.c', 'range_sums.c', 'scatter.c')

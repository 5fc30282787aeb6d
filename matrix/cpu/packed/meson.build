sources += files('dispatch.c')
kernel_sources += files('copy.c', 'products.c')

sources += files('blocked.c', 'linalg.c')
kernel_sources += files('tridiagonal.c')

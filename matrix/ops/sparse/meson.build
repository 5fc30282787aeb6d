sources += files('arithmetic.c', 'build.c', 'storage.c')

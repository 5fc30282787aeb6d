sources += files('array.c', 'compressed.c', 'packed.c', 'sparse.c')

sources += files('codec.c', 'extract.c')

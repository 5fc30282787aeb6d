sources += files('features.c', 'options.c')

sources += files('attention.c', 'cache.c', 'rotary.c', 'segments.c')

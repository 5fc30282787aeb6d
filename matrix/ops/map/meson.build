sources += files('complex.c', 'copy.c', 'elementwise.c', 'map.c', 'mirror.c', 'widen.c')

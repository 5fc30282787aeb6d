sources += files('clamp.c', 'compare.c', 'complex_sums.c', 'convert.c', 'reduce.c', 'select.c')

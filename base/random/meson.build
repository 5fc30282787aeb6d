sources += files('rng.c')

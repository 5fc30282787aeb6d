sources += files('fft.c')

subdir('features')

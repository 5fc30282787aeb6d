gpu_sources += files('library.c')

subdir('codec')
subdir('dense')
subdir('indexed')
subdir('products')
subdir('signal')
subdir('sparse')
subdir('special')

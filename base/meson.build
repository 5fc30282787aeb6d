sources += files('dtype.c', 'error.c', 'ieee.c', 'parallel.c', 'profile.c', 'scalar.c', 'thread_pool.c')
subdir('random')

sources += files('fft.c', 'random.c', 'storage.c', 'transfer.c')

subdir('codec')
subdir('gemm')
subdir('index')
subdir('linalg')
subdir('map')
subdir('nn')
subdir('optimize')
subdir('packed')
subdir('reduce')
subdir('sparse')

sources += files('user_kernel.c')

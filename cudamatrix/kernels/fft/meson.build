gpu_sources += files('cufft.c')
cuda_real_sources += files('dct.cu')

subdir('features')

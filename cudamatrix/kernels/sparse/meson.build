gpu_sources += files('dispatch.c')
cuda_sources += files('build.cu')
cuda_real_sources += files('sparse.cu')

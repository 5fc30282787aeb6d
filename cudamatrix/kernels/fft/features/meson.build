gpu_sources += files('dispatch.c')
cuda_real_sources += files('mel.cu')

gpu_sources += files('table.c')
cuda_real_sources += files('times_vector.cu', 'triangles.cu')

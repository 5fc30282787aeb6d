sources += files('dispatch.c')
kernel_sources += files('mel.c')

sources += files('dispatch.c')
kernel_sources += files('ctc.c', 'optimizer.c')

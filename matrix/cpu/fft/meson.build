sources += files('dct.c', 'dispatch.c')
kernel_sources += files('butterflies.c', 'plan.c', 'rows.c')

subdir('features')

sources += files('cache.c', 'dispatch.c')
kernel_sources += files('few_queries.c', 'panels.c', 'recompute.c', 'rotary.c')

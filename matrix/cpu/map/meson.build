sources += files('dispatch.c')
kernel_sources += files('complex.c', 'half_loops.c', 'map.c', 'map_loops.c', 'mirror.c',
                        'small_loops.c', 'stage.c', 'transposed.c')
sources += files('chain.c')
kernel_sources += files('chain_tiles.c')

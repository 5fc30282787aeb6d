sources += files('backend.c', 'dense.c', 'cpu/memory.c', 'ops/compare.c', 'ops/complex_map.c',
                 'ops/complex_sums.c', 'ops/copy.c', 'ops/elementwise.c', 'ops/integers.c',
                 'ops/map.c', 'ops/nnet.c', 'ops/reduce.c', 'ops/storage.c', 'ops/transfer.c',
                 'ops/views.c')
kernel_sources += files('cpu/columns.c', 'cpu/crossed.c', 'cpu/long_lines.c', 'cpu/map.c',
                        'cpu/map_loops.c', 'cpu/panel.c', 'cpu/short_lines.c', 'cpu/sleef.c',
                        'cpu/stage.c')

subdir('api')
subdir('complex')
subdir('indexed')
subdir('io')
subdir('linalg')
subdir('optimize')
subdir('packed')
subdir('products')
subdir('signal')
subdir('sparse')
subdir('special')

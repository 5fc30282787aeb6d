sources += files('checkpoint.c', 'keys.c', 'lookup.c', 'prefetch.c', 'stale_scp.c', 'table.c',
                 'tensor_header.c')

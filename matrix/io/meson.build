sources += files('archive_index.c', 'read_dense.c', 'read_values.c', 'reader.c', 'sparse_objects.c',
                 'tensor_writer.c', 'tensors.c', 'write_objects.c', 'writer.c')

subdir('format')
subdir('stream')
subdir('table')

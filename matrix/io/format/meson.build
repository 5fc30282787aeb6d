sources += files('binary.c', 'delimited.c', 'diagnosis.c', 'format.c', 'htk.c',
                 'integer_elements.c', 'item.c', 'kaldi_writer.c', 'lists.c', 'narrowing.c',
                 'npy.c', 'number_parse.c', 'number_print.c', 'object.c', 'range.c', 'sparse.c',
                 'tensor.c', 'text.c')

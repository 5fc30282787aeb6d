sources += files('array.c', 'blocks.c', 'elements.c', 'gather.c')

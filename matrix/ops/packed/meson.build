sources += files('elements.c', 'operand.c', 'products.c')

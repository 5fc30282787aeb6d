subdir('catalog')
subdir('bench')
subdir('tools')

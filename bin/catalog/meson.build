# Rows register themselves when the program starts, so the whole library is linked.
catalog = declare_dependency(
  link_whole: static_library(
    'catalog', 'catalog.c', 'indexes.c', 'rows/broadcast.c', 'rows/copy.c', 'rows/elementwise.c',
    'rows/gather.c', 'rows/nnet.c', 'rows/random.c', 'rows/reduce.c',
    include_directories: private_includes, override_options: 'optimization=1'),
  include_directories: private_includes, dependencies: kmat_dep)

# The pool and the recorder are private to the library, so this suite has its own copies.
suites += {'pool': {
  'sources': files('graph_allocations.c', 'pending_free.c', 'pool.c', 'recording.c', 'source.c',
                   '../../base/error.c', '../../base/profile.c', '../../cudamatrix/api/graph.c',
                   '../../cudamatrix/runtime/recording.c', '../../matrix/core/operation.c',
                   '../../matrix/core/recording.c') +
             pool_sources + recorder_sources}}
# It has the driver's soname, but no search of the library path can find it.
old_driver = shared_module('old-driver', 'old_driver.c', link_args: '-Wl,-soname,libcuda.so.1')
suites += {'device': {
  'sources': files('selection.c', 'dlpack.c', 'graph.c', 'graph_operands.c', 'main.c', 'memory.c',
                   'process.c', 'queues.c', 'transfer.c'),
  'c_args': have_cuda ? ['-DOLD_DRIVER="@0@"'.format(old_driver.full_path())] : [],
  'depends': old_driver,
  'dependencies': cc.find_library('dl', required: false), 'gpu': true, 'whole_gpu': true}}

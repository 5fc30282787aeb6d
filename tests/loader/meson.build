libdl = cc.find_library('dl', required: false)
mock_libraries = []
loader_args = ['-DKM_CUDA_LIBRARY_DIRECTORIES="first","second"']
# The file names differ from the sonames, so that no search of the library path can find them.
foreach name, mock : {
  '1': ['libkmmock.so.7', '-DMOCK_ID=1'],
  '2': ['libkmmock.so.7', '-DMOCK_ID=2'],
  'incomplete': ['libkmmock.so.7', ['-DMOCK_ID=3', '-Dopen_mock_builtins=renamed_function']],
  'builtins': ['libkmmock-builtins.so.7.1', '-DMOCK_ID=4']}
  mock_libraries += shared_module('mock-' + name, 'mock_library.c', c_args: mock[1],
                                  dependencies: libdl, link_args: '-Wl,-soname,' + mock[0])
  loader_args += '-DMOCK_@0@="@1@"'.format(name.to_upper(), mock_libraries[-1].full_path())
endforeach

# The loader is private to the library, so its suite has a copy of its own.
suites += {'loader': {
  'sources': files('loader.c', '../../base/error.c', '../../cudamatrix/runtime/library.c'),
  'c_args': loader_args, 'depends': mock_libraries, 'dependencies': libdl}}

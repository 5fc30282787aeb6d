kmat_copy = executable('kmat-copy', 'copy.c', 'tool.c', dependencies: kmat_dep, install: true,
                       include_directories: private_includes, install_rpath: installed_lib)
kmat_info = executable('kmat-info', 'info.c', 'tool.c', dependencies: [kmat_dep, openblas],
                       c_args: '-DKM_BUILT_WITH_CUDA=@0@'.format(have_cuda.to_int()), install: true,
                       include_directories: private_includes, install_rpath: installed_lib)

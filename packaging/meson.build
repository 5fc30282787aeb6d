# What is installed beside the libraries: headers, notices, and files for pkg-config and CMake.
foreach dir : public_dirs
  install_subdir(meson.project_source_root() / dir / 'kmat', install_dir: get_option('includedir'))
endforeach

libraries = [kmat] + (have_mpi ? [kmat_mpi] : []) + (have_audio ? [kmat_audio] : [])
installed = libraries  # the targets that the installation test needs
notices = get_option('datadir') / 'doc/kmat'
install_data('NOTICES', install_dir: notices)
if have_cuda
  installed += custom_target(
    input: cuda_include_directory / 'curand_philox4x32_x.h', output: 'NOTICES-curand',
    command: ['sed', '/^#/Q', '@INPUT@'], capture: true, install: true, install_dir: notices)
endif

import('pkgconfig').generate(name: 'kmat', libraries: ['-L${libdir}', '-lkmat', '-lm'],
                             description: 'Kaldi-style matrices and vectors for CPU and GPU')

# Installed files name one another by relative paths, so that the prefix can be moved.
relative = {}
foreach name, ends : {'bin_to_lib': ['bindir', 'libdir'], 'lib_to_include': ['libdir', 'includedir']}
  relative += {name: run_command('realpath', '--canonicalize-missing', '--no-symlinks',
                                 '--relative-to', get_option('prefix') / get_option(ends[0]),
                                 get_option('prefix') / get_option(ends[1]),
                                 check: true).stdout().strip()}
endforeach
installed_lib = '$ORIGIN' / relative['bin_to_lib']

foreach name : ['kmat-config.cmake', 'kmat-config-version.cmake']
  configure_file(input: name + '.in', output: name, install_dir: get_option('libdir') / 'cmake/kmat',
                 configuration: {'version': meson.project_version(), 'soversion': soversion,
                                 'pointer_size': cc.sizeof('void *'),
                                 'lib_to_include': relative['lib_to_include']})
endforeach

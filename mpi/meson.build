# Meson looks for Open MPI; MPICH has a pkg-config file.
mpi = dependency('mpi', language: 'c', include_type: 'system',
                 required: get_option('mpi').disabled() ? get_option('mpi') : false)
if not mpi.found()
  mpi = dependency('mpich', include_type: 'system', required: get_option('mpi'))
endif
have_mpi = mpi.found()
if not have_mpi
  subdir_done()
endif

mpi_includes = include_directories('include')
kmat_mpi = shared_library(
  'kmat-mpi', 'call.c', 'collectives.c', 'machine.c', 'sum.c', 'table.c',
  dependencies: [kmat_dep, mpi, openblas, openmp],
  include_directories: [mpi_includes, include_directories('..')], gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + exports, link_depends: exports,
  version: meson.project_version(), soversion: soversion, override_options: library_options,
  install: true, install_rpath: '$ORIGIN')
kmat_mpi_dep = declare_dependency(link_with: kmat_mpi, include_directories: mpi_includes,
                                  dependencies: [kmat_dep, mpi])
meson.override_dependency('kmat-mpi', kmat_mpi_dep)

install_headers('include/kmat/mpi.h', subdir: 'kmat')
import('pkgconfig').generate(name: 'kmat-mpi', description: 'kmat across MPI processes',
                             requires: 'kmat', libraries: ['-L${libdir}', '-lkmat-mpi', mpi])

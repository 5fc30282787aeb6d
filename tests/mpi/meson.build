if not have_mpi
  subdir_done()
endif

executable('mpi-times', 'times.c', dependencies: kmat_mpi_dep)

mpiexec = find_program('mpiexec', required: false)
if mpiexec.found()
  ranks = executable('ranks', 'ranks/collectives.c', 'ranks/errors.c', 'ranks/machine.c',
                     'ranks/main.c', dependencies: [kmat_mpi_dep, openblas, dependency('openmp')],
                     export_dynamic: true)
  kaldi_est = find_program(get_option('kaldi') / 'bin/gmm-global-est', required: false)
  suites += {'mpi': {'sources': files('../support/mpi_job.c', 'jobs.c', 'reference.c', 'training.c'),
                     'depends': [ranks, examples['gmm-train'], examples['gmm-score']],
                     'c_args': '-DKALDI="@0@"'.format(kaldi_est.found() ? get_option('kaldi') : ''),
                     'gpu': true}}
endif

suites += {'training': {
  'sources': files('../support/guarded_matrix.c', 'ctc.c', 'main.c', 'optimizer.c'),
  'gpu': true}}
suites += {'ctc-train': {
  'sources': files('../support/mpi_job.c', 'example.c'),
  'c_args': '-DHAVE_MPIEXEC=@0@'.format((have_mpi and mpiexec.found()).to_int()),
  'depends': examples['ctc-train'],
  'gpu': true}}

examples += {'ctc-train': executable(
  'ctc-train', 'checkpoint.c', 'data.c', 'job.c', 'main.c', 'model.c',
  c_args: have_mpi ? '-DHAVE_MPI' : [], dependencies: have_mpi ? kmat_mpi_dep : kmat_dep)}

suites += {'bench': {'sources': files('test_bench.c', '../../bin/bench/label.c',
                                      '../../bin/bench/summary.c'),
                     'depends': kmat_bench}}

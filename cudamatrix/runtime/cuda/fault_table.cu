/* Each GPU's fault records. */
#include "cudamatrix/runtime/faults.h"

__device__ KmFaultRecord km_fault_table[KM_FAULT_RECORD_COUNT];

KmStatus km_get_fault_table(KmFaultRecord **records) {
  return km_check_cuda(cudaGetSymbolAddress((void **)records, km_fault_table),
                       "locating the fault records");
}

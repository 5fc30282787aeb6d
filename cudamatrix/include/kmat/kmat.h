/* All of kmat. */
#ifndef KMAT_KMAT_H
#define KMAT_KMAT_H

#include <kmat/affine.h>
#include <kmat/array.h>
#include <kmat/broadcast.h>
#include <kmat/compare.h>
#include <kmat/copy.h>
#include <kmat/cu_affine.h>
#include <kmat/cu_array.h>
#include <kmat/cu_broadcast.h>
#include <kmat/cu_compare.h>
#include <kmat/cu_copy.h>
#include <kmat/cu_elementwise.h>
#include <kmat/cu_gather.h>
#include <kmat/cu_io.h>
#include <kmat/cu_lstm.h>
#include <kmat/cu_maths.h>
#include <kmat/cu_nnet.h>
#include <kmat/cu_products.h>
#include <kmat/cu_random.h>
#include <kmat/cu_reduce.h>
#include <kmat/cu_select.h>
#include <kmat/cu_storage.h>
#include <kmat/cu_types.h>
#include <kmat/device.h>
#include <kmat/elementwise.h>
#include <kmat/gather.h>
#include <kmat/graph.h>
#include <kmat/io.h>
#include <kmat/lstm.h>
#include <kmat/maths.h>
#include <kmat/nnet.h>
#include <kmat/products.h>
#include <kmat/random.h>
#include <kmat/reduce.h>
#include <kmat/rng.h>
#include <kmat/runtime.h>
#include <kmat/scalar.h>
#include <kmat/select.h>
#include <kmat/status.h>
#include <kmat/storage.h>
#include <kmat/transfer.h>
#include <kmat/types.h>

#endif

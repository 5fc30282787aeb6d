/* The CTC loss on a GPU, in three kernels: the emissions of each frame, both recursions at once,
 * and the derivative of each frame. */
#include "cudamatrix/kernels/nn/training/launchers.h"
#include "cudamatrix/kernels/warp_sum.cuh"
#include "matrix/formulas/ctc.h"

namespace {

constexpr int WARP_COUNT = THREADS / WARP, MAX_PASS_THREADS = 512, LOAD_COUNT = 8;
static_assert(sizeof(CtcResult) <= KM_CTC_RESULT_SIZE * sizeof(double));

/* A Probability that one instruction loads or stores. */
struct alignas(sizeof(Probability)) StoredProbability {
  Probability value;
};

struct Context {
  KmCtcArgs args;
  KmCtcWorkspace workspace;
  int *has_invalid_label;
  int blocks_per_utterance; /* in the kernels that give each frame a warp */
};

/* The sections of a frame's row in the workspace. The blank's emission follows the labels'. */
enum Section { EMISSIONS, FORWARD, BACKWARD, NORMALIZER };

struct Utterance {
  int64_t first_row, first_label, row_size;
  int frame_count, label_count, pitch;
  const int32_t *labels;
  int32_t *label_order;
  CtcResult *result;
  StoredProbability *frames;

  __device__ __forceinline__ Utterance(const Context &context, int64_t index) {
    const KmCtcArgs &args = context.args;
    const KmSegment rows = km_get_segment(&args.logit_segments, index),
                    segment = km_get_segment(&args.label_segments, index);
    first_row = rows.start, frame_count = (int)rows.length;
    first_label = segment.start, label_count = (int)segment.length;
    pitch = (int)context.workspace.label_order.cols;
    row_size = context.workspace.frames.cols / 2;
    labels = (const int32_t *)args.labels.data + first_label;
    label_order = (int32_t *)context.workspace.label_order.data + index * pitch;
    result = (CtcResult *)((double *)context.workspace.results.data + index * KM_CTC_RESULT_SIZE);
    frames = (StoredProbability *)context.workspace.frames.data +
             index * args.logit_segments.max_length * row_size;
  }

  __device__ __forceinline__ StoredProbability *get_section(int t, Section section) const {
    return frames + t * row_size + (int64_t)section * pitch;
  }
};

__device__ __forceinline__ Probability load_probability(const StoredProbability *address) {
  const StoredProbability stored = *address;
  return stored.value;
}

/* Loads the logits of a lane from columns first, first + WARP, ..., with -infinity past the end. */
__device__ __forceinline__ void load_logits(Real (&x)[LOAD_COUNT], const KmDense &logits,
                                            int64_t row, int64_t first) {
  const int remaining = (int)km_min(logits.cols - first, LOAD_COUNT * WARP);
  km_visit_storage<KM_BITS == 32>(logits.dtype, [&]<typename S>(S) {
    const auto *elements = (const typename S::Element *)logits.data + row * logits.stride + first;
#pragma unroll
    for (int i = 0; i < LOAD_COUNT; i++)
      x[i] = i * WARP < remaining ? S::decode(elements[i * WARP]) : -REAL_INF;
  });
}

__global__ void __launch_bounds__(THREADS)
    compute_emissions(const __grid_constant__ Context context) {
  km_begin_kernel();
  if (blockIdx.x == 0 && threadIdx.x == 0) *context.has_invalid_label = 0;
  const KmDense &logits = context.args.logits;
  const Utterance u(context, blockIdx.x / context.blocks_per_utterance);
  const int lane = threadIdx.x % WARP,
            t = blockIdx.x % context.blocks_per_utterance * WARP_COUNT + threadIdx.x / WARP;
  if (t >= u.frame_count) return;
  Real lane_max = -REAL_MAX, sum = 0;
  for (int64_t c = lane; c < logits.cols; c += LOAD_COUNT * WARP) {
    Real x[LOAD_COUNT];
    load_logits(x, logits, u.first_row + t, c);
    const Real previous_max = lane_max;
#pragma unroll
    for (int i = 0; i < LOAD_COUNT; i++) lane_max = fmax(lane_max, x[i]);
    Real chunk_sum = 0;
#pragma unroll
    for (int i = 0; i < LOAD_COUNT; i++) chunk_sum += real_exp(x[i] - lane_max);
    sum = sum * real_exp(previous_max - lane_max) + chunk_sum;
  }
  Real max_value = lane_max;
#pragma unroll
  for (int offset = WARP / 2; offset > 0; offset /= 2)
    max_value = fmax(max_value, __shfl_xor_sync(ALL_LANES, max_value, offset));
  const Real log_sum = real_log(sum_across_warp(sum * real_exp(lane_max - max_value)));
  if (lane == 0) *u.get_section(t, NORMALIZER) = {{max_value, log_sum}};
  for (int j = lane; j <= u.label_count; j += WARP) {
    const int64_t column =
        j < u.label_count ? km_clamp(u.labels[j], 0, logits.cols - 1) : context.args.options.blank;
    const Real x =
        km_load_element(logits.data, logits.dtype, (u.first_row + t) * logits.stride + column);
    u.get_section(t, EMISSIONS)[j] = {convert_log_probability((x - max_value) - log_sum)};
  }
}

/* Checks the labels, and ranks them by value and then by index. */
__device__ __forceinline__ void sort_labels(const Context &context, const Utterance &u) {
  for (int j = threadIdx.x; j < u.label_count; j += blockDim.x) {
    const int32_t label = u.labels[j];
    if (!km_is_valid_ctc_label(&context.args, label)) {
      *context.has_invalid_label = 1;
      km_report_fault(context.workspace.sink, {u.first_label + j, label, context.args.logits.cols,
                                               context.args.options.blank});
    }
    int rank = 0;
#pragma unroll 4
    for (int i = 0; i < u.label_count; i++) rank += u.labels[i] < label + (int64_t)(i < j);
    u.label_order[rank] = j;
  }
}

/* The emissions of one pair in some consecutive steps. */
constexpr int PREFETCH_STEPS = KM_BITS == 32 ? 8 : 4;
struct Emissions {
  Probability blank[PREFETCH_STEPS], label[PREFETCH_STEPS];
};

/* Each thread takes one pair of states through all frames. A transcript with more pairs than the
 * block has threads runs in several sweeps, each of which reads the last label of the previous one.
 * Returns the total probability to the thread that has the final blank. */
template <bool IS_FIRST>
__device__ __forceinline__ Probability
run_sweep(const Utterance &u, bool is_backward, int first_pair,
          StoredProbability (&exchange)[2][MAX_PASS_THREADS + 1]) {
  const int pair_index = first_pair + threadIdx.x, direction = is_backward ? -1 : 1;
  const bool has_label = pair_index < u.label_count;
  /* A pair without a label computes one from the blank's emissions; no valid state reads it. */
  const int j = !has_label    ? u.label_count
                : is_backward ? u.label_count - 1 - pair_index
                              : pair_index;
  const bool is_repeat = has_label && pair_index > 0 && u.labels[j] == u.labels[j - direction];
  const bool reads_previous_sweep = !IS_FIRST && threadIdx.x == 0;
  const int first_frame = is_backward ? u.frame_count - 1 : 0;
  const int64_t frame_stride = direction * u.row_size;
  const StoredProbability *emissions = u.get_section(first_frame, EMISSIONS);
  StoredProbability *states = u.get_section(first_frame, is_backward ? BACKWARD : FORWARD);
  const int previous_j = is_backward ? u.label_count - first_pair : first_pair - 1;

  const auto load_emissions = [&](Emissions &loaded, int first_step) {
#pragma unroll
    for (int i = 0; i < PREFETCH_STEPS; i++, emissions += frame_stride) {
      if (first_step + i >= u.frame_count) continue;
      loaded.blank[i] = load_probability(emissions + u.label_count);
      loaded.label[i] = load_probability(emissions + j);
    }
  };
  StatePair pair = {make_zero_or_one(pair_index == 0), make_zero_or_one(false)};
  Probability previous_label = make_zero_or_one(false);
  if (threadIdx.x == 0) exchange[0][0] = exchange[1][0] = {previous_label};
  Emissions next = {};
  load_emissions(next, 0);
  for (int step = 0; step < u.frame_count; step += PREFETCH_STEPS) {
    const Emissions current = next;
    load_emissions(next, step + PREFETCH_STEPS);
#pragma unroll
    for (int i = 0; i < PREFETCH_STEPS; i++, states += frame_stride) {
      if (step + i >= u.frame_count) break;
      pair =
          advance_state_pair(pair, previous_label, is_repeat, current.blank[i], current.label[i]);
      exchange[i % 2][threadIdx.x + 1] = {pair.label};
      if (has_label) states[j] = {pair.label};
      if (reads_previous_sweep) exchange[i % 2][0] = states[previous_j];
      __syncthreads();
      previous_label = load_probability(&exchange[i % 2][threadIdx.x]);
    }
  }
  __syncthreads();
  return add_probabilities(pair.blank, previous_label);
}

/* blockIdx.y selects the forward pass, the sort or the backward pass. */
__global__ void __launch_bounds__(MAX_PASS_THREADS)
    run_passes(const __grid_constant__ Context context) {
  km_begin_kernel();
  __shared__ StoredProbability exchange[2][MAX_PASS_THREADS + 1]; /* each thread's latest label */
  const Utterance u(context, blockIdx.x);
  if (blockIdx.y == 1) return sort_labels(context, u);
  const bool is_backward = blockIdx.y == 2;
  bool has_softmax = true;
  for (int t = threadIdx.x; t < u.frame_count; t += blockDim.x)
    has_softmax &= real_is_finite(u.get_section(t, NORMALIZER)->value.exponent);
  has_softmax = __syncthreads_and(has_softmax);
  for (int first_pair = 0; first_pair <= u.label_count; first_pair += blockDim.x) {
    const Probability total = first_pair == 0
                                  ? run_sweep<true>(u, is_backward, 0, exchange)
                                  : run_sweep<false>(u, is_backward, first_pair, exchange);
    if (!is_backward && first_pair + threadIdx.x == u.label_count)
      *u.result = make_ctc_result(&context.args.options, total, has_softmax, u.label_count);
  }
}

/* A warp replaces the derivative in the columns of the labels and the blank. Equal labels are
 * adjacent in label_order, so a segmented scan adds their occupancies in a fixed order. */
__device__ __forceinline__ void subtract_occupancies(const KmCtcArgs &args, const Utterance &u,
                                                     int t, const CtcResult &result) {
  const int lane = threadIdx.x % WARP;
  const KmDense &deriv = args.logits_deriv;
  const int64_t offset = (u.first_row + t) * deriv.stride;
  const StoredProbability *emissions = u.get_section(t, EMISSIONS);
  Real label_occupancy = 0, carried_sum = 0;
  int carried_label = -1;
  for (int first = 0; first < u.label_count; first += WARP) {
    const int rank = first + lane;
    int label = -1, next_label = -1;
    Real sum = 0, softmax = 0;
    if (rank < u.label_count) {
      const int j = u.label_order[rank];
      const Probability emission = load_probability(emissions + j);
      label = u.labels[j];
      if (rank + 1 < u.label_count) next_label = u.labels[u.label_order[rank + 1]];
      softmax = evaluate_probability(emission);
      sum = compute_occupancy(load_probability(u.get_section(t, FORWARD) + j),
                              load_probability(u.get_section(t, BACKWARD) + j), emission,
                              result.total);
    }
    label_occupancy += sum;
    const int run_start = __ffs((int)__match_any_sync(ALL_LANES, label)) - 1;
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
      const Real other = __shfl_up_sync(ALL_LANES, sum, distance);
      if (lane - distance >= run_start) sum += other;
    }
    if (label == carried_label) sum += carried_sum;
    if (label != next_label)
      km_store_element(deriv.data, deriv.dtype, offset + label,
                       result.deriv_scale * (softmax - sum));
    carried_label = __shfl_sync(ALL_LANES, label, WARP - 1);
    carried_sum = __shfl_sync(ALL_LANES, sum, WARP - 1);
  }
  label_occupancy = sum_across_warp(label_occupancy);
  if (lane > 0) return;
  const Real blank = evaluate_probability(load_probability(emissions + u.label_count));
  km_store_element(deriv.data, deriv.dtype, offset + args.options.blank,
                   result.deriv_scale * ((blank - 1) + label_occupancy));
}

__global__ void __launch_bounds__(THREADS) store_outputs(const __grid_constant__ Context context) {
  km_begin_kernel();
  if (*context.has_invalid_label) return;
  const KmDense &deriv = context.args.logits_deriv;
  const int index = blockIdx.x / context.blocks_per_utterance, lane = threadIdx.x % WARP,
            t = blockIdx.x % context.blocks_per_utterance * WARP_COUNT + threadIdx.x / WARP;
  const Utterance u(context, index);
  const CtcResult result = *u.result;
  if (t == 0 && lane == 0) store_ctc_loss(&context.args.losses, index, result.loss);
  if (!deriv.data || t >= u.frame_count) return;
  const auto [max_value, log_sum] = load_probability(u.get_section(t, NORMALIZER));
  const Real factor = result.deriv_scale * real_exp(-log_sum);
  const bool is_finite = has_finite_loss(&result);
  const Real degenerate_deriv = get_degenerate_deriv(&result);
  const int64_t row = u.first_row + t;
  for (int64_t c = lane; c < deriv.cols; c += LOAD_COUNT * WARP) {
    Real x[LOAD_COUNT];
    load_logits(x, context.args.logits, row, c);
    const int remaining = (int)km_min(deriv.cols - c, LOAD_COUNT * WARP);
    km_visit_storage<KM_BITS == 32>(deriv.dtype, [&]<typename S>(S) {
      auto *elements = (typename S::Element *)deriv.data + row * deriv.stride + c;
#pragma unroll
      for (int i = 0; i < LOAD_COUNT; i++) {
        if (i * WARP >= remaining) break;
        elements[i * WARP] =
            S::encode(is_finite ? factor * real_exp(x[i] - max_value) : degenerate_deriv);
      }
    });
  }
  __syncwarp();
  if (is_finite) subtract_occupancies(context.args, u, t, result);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_launch_ctc_loss)(KmQueue *queue, const KmCtcArgs *args,
                                                  const KmCtcWorkspace *workspace) {
  const unsigned count = (unsigned)args->losses.cols;
  const bool has_deriv = args->logits_deriv.data != nullptr;
  Context context = {*args, *workspace, (int *)queue->scratch,
                     (int)get_grid_size(args->logit_segments.max_length, WARP_COUNT)};
  KM_TRY(km_launch_kernel(queue, compute_emissions, count * context.blocks_per_utterance, THREADS,
                          0, context));
  const int64_t thread_count =
      km_min(km_round_up(args->label_segments.max_length + 1, WARP), MAX_PASS_THREADS);
  KM_TRY(km_launch_kernel(queue, run_passes, dim3(count, 2 + has_deriv), (unsigned)thread_count, 0,
                          context));
  if (!has_deriv) context.blocks_per_utterance = 1;
  return km_launch_kernel(queue, store_outputs, count * context.blocks_per_utterance, THREADS, 0,
                          context);
}

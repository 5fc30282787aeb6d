/* Properties that a declaration does not express. A function needs an annotation only if the
 * default samples are invalid for it, or if it accepts an argument that is usually invalid.
 *
 * An annotation has a pattern for the names without km_ or km_cu_, then comma-separated items. An
 * item has flags, a pattern for the parameters or the word "result", and optionally "=" and a
 * value. Later values replace earlier ones.
 *
 *   ?  may be NULL            ~  any shape fits      |  any rows fit      _  any columns fit
 *   -  is freed by the call   %  need not repeat     !  is left alone      +  an error sets it
 *
 * On the result, ! means that no allocation failures are injected, and + that the function reports
 * errors in a non-standard way.
 *
 * An operand's value is a size or RxC, then d for double, h for float16 or c for complex. Text that
 * starts with < stands for the name of a file with the remaining text. Reals default to 1, and
 * integers to 0. */
#include <fnmatch.h>

#include "tests/stress/misuse/functions.h"

/* clang-format off */
static const char *const annotations[][2] = {
    {"*", "@(rows|cols|dim|stride|capacity)=4, @(count|step|parts|shard_count)=1, ?options, ?user"},

    /* Storage. */
    {"*_@(swap|assign)?(_host|_from_host|_to_host)", "~*"},
    {"*_@(same_dim*|equal)", "~*"},
    {"matrix_resize_strided", "stride=1, policy=0"},
    {"vector_as_matrix", "v=16"},
    {"*_@(size_in_bytes|device)", "%result"},
    {"km_cu_*_wrap*", "data=cu"},

    /* The catalog's rows, whose shapes tests/ops tries. */
    {"vector_copy_@(rows|cols)_from_mat", "dst=16"},
    {"matrix_splice", "dst=4x16"},
    {"matrix_copy_range_from_mat_clamped", "end=4, high=2"},
    {"matrix_@(*_ranges|add_elements_at|lookup)", "@(ranges|pairs)=8"},
    {"matrix_add_outer_product_plus_minus", "%minus"},
    {"matrix_diff_normalize_per_row", "%in_deriv"},
    {"vector_@(max|min)_index", "?+index"},
    {"matrix_top_k_per_row", "?ids"},

    /* Complex numbers. */
    {"!(*_as)_@(complex|as_real|conj)", "@(dst|src|[abmvx])=c"},
    {"*_from_parts", "dst=c"},
    {"*_@(real_part|imag_part|abs|arg)", "src=c"},
    {"*_pow_abs", "src="},
    {"*_@(asin|acos|acosh|atanh)", "%dst"},

    /* Layers and products. */
    {"matrix_affine*", "?steps"},
    {"matrix_sym_add_mat2", "_a"},
    {"sp_matrix_add_mat2", "_m"},
    {"*_lstm_nonlinearity", "input?(_deriv)=4x20, params?(_deriv)=3x4, output?(_deriv)=4x8"},
    {"matrix_backprop_lstm*", "?input_deriv, *_sum_*=5x4d, self_repair_sum_out=5x4, config=10"},

    /* Segments and attention. */
    {"@(matrix|vector|array)_*", "?*segments"},
    {"segments_set_lengths", "count=2"},
    {"*_@(to_cache|advance|set_positions)", "cache_segments=cache, cache=8x4, !segments"},
    {"@(matrix_reorder_cache|segments_reorder)", "cache_segments=beams, _cache"},

    /* Features and training. */
    {"matrix_compute_@(fbank|mfcc|log_mel)", "~dst, ~samples=400"},
    {"matrix_compute_fbank", "dst=1x23"},
    {"matrix_compute_log_mel", "!options"},
    {"matrix_compute_ctc_loss", "losses=2, ?logits_deriv, logits?(_deriv)=4x5"},
    {"matrix_compute_ctc_loss", "!*_segments, !options"},
    {"optimizer_free", "?optimizer"},

    /* Normalization and convolution. */
    {"matrix_@(apply|backprop)_*_norm", "?@(gain|bias|sum|src_deriv|gain_deriv|bias_deriv), group_count=2"},
    {"matrix_compute_mean_and_variance", "?@(mean|variance)=2x4, !segments"},
    {"matrix_pool_statistics", "dst=2x8, !segments"},
    {"matrix_apply_glu", "src=4x8"},
    {"@(count_conv1d_rows|conv_weights_prepare)", "tap_count=1"},
    {"matrix_backprop_@(affine|conv1d)", "?@(x|w|bias)_deriv"},

    /* Linear algebra and optimisers. */
    {"*_@(cholesky|invert*|log_det)", "?@(inverse|log_det|sign)"},
    {"*_svd", "?@(u|vt)"},
    {"vector_sort_svd", "|u, _vt"},
    {"*_eig", "?%p, ?@(re|im)"},
    {"sp_matrix_@(floor*|limit_cond)", "?count, max_cond=2"},
    {"matrix_compute_pca", "?a"},
    {"@(solve_*|linear_cgd|lbfgs_get_value|lbfgs_do_step)", "?@(gain|iterations|value|hessian)"},
    {"lbfgs_free", "-lbfgs"},

    /* Sparse and compressed matrices. */
    {"sparse_matrix_@(assign_*|select_rows|append_rows)", "~dst, ~src, ?weights"},
    {"compressed_@(copy_from_mat|quantize|extract|copy_block_to_mat)", "~@(c|src), method=1, type=3"},
    {"compressed_copy_row_to_vec", "|c"},
    {"compressed_copy_col_to_vec", "_c"},

    /* Files. */
    {"*_@(read|load)", "reader=[ 1 2 ; 3 4 ], name=<[ 1 2 ; 3 4 ]"},
    {"[st]p_matrix_@(read|load)", "reader=[ 1 ; 3 4 ], name=<[ 1 ; 3 4 ]"},
    {"@(vector|array)_@(read|load)", "reader=[ 1 2 ], name=<[ 1 2 ]"},
    {"sparse_matrix_@(read|load)", "reader=rows=1 dim=2 [ 1 3 ], name=<rows=1 dim=2 [ 1 3 ]"},
    {"sparse_vector_@(read|write)", "reader=dim=2 [ 1 3 ], s=1x4"},
    {"*_save", "name=<old"},
    {"@(reader|writer)_open*", "name=<[ 1 ], specifier=<k [ 1 ], !size=1"},
    {"@(reader|writer)_@(close|discard)", "?-*er"},
    {"reader_@(next|find)", "table=k [ 1 ]"},
    {"reader_@(storage|shape|get_precision)", "reader=[ 1 2 ]"},
    {"reader_@(expect|skip_to)", "reader=a, tag=a"},
    {"read_@(int|real|word|words)", "reader=7, %word?(s)"},
    {"read_posterior", "reader=[ 1 0.5 ], %posterior"},
    {"read_bool", "reader=T"},
    {"write_bool", "writer=model"},
    {"*_@(tensor_shape|metadata|copy_tensor)", "@(reader|writer)=tensors, !rank=1"},
    {"writer_copy_tensor", "key=copy"},
    {"reader_get_@(tensor_shape|metadata)", "%dims, %metadata"},
    {"is_specifier", "?name"},

    /* Queues, sharing and users' kernels. */
    {"queue_@(create|adopt)", "queue=none, ?stream"},
    {"queue_@(free|select|synchronize)", "?queue"},
    {"matrix_*_dlpack*", "tensor=0, ?stream"},
    {"vector_*_dlpack*", "tensor=1, ?stream"},
    {"array_*_dlpack*", "tensor=2, ?stream"},
    {"@(*kernel*|event_is_done)", "+result"},

    /* Devices and the process. Settings must stay as the other calls need them. */
    {"@(pool|device|profile)_*", "!result, ?*_bytes, ?entries"},
    {"device_select*", "?name=auto"},
    {"device_info", "device=-1"},
    {"pool_enable", "on=1"},
    {"@(set_num_threads|pool_set_cap|set_log_handler)", "!*, count=0"},
    {"report_error", "+result, ?function, ?cause"},
    {"@(divide_rounding_down|lcm|round_up_*|factorize)", "[abn]=6"},
};
/* clang-format on */

static bool matches_pattern(const char *pattern, const char *name) {
  return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static void apply_item(Parameter *p, const char *name, const char *item) {
  const size_t flags = strspn(item, "?~|_-%!+"), length = strcspn(item + flags, "=,");
  const char *value = item + flags + length;
  char pattern[NAME_SIZE];
  snprintf(pattern, sizeof pattern, "%.*s", (int)length, item + flags);
  if (!matches_pattern(pattern, name)) return;
  for (size_t i = 0; i < flags; i++) {
    if (!has_flag(p, item[i])) p->flags[strlen(p->flags)] = item[i];
  }
  if (*value == '=')
    snprintf(p->value, sizeof p->value, "%.*s", (int)strcspn(value + 1, ","), value + 1);
}

static void apply_annotation(Function *f, const char *item) {
  for (; *item; item += strcspn(item, ","), item += strspn(item, ", ")) {
    apply_item(&f->result, "result", item);
    for (int i = 0; i < f->count; i++) apply_item(&f->parameter[i], f->parameter[i].name, item);
  }
}

void apply_annotations(Function *functions, int count) {
  for (int n = 0; n < COUNT_OF(annotations); n++) {
    int used = 0;
    for (Function *f = functions; f < functions + count; f++) {
      if (!matches_pattern(annotations[n][0], get_base_name(f)) &&
          !matches_pattern(annotations[n][0], f->name))
        continue;
      apply_annotation(f, annotations[n][1]);
      used++;
    }
    ck_assert_msg(used, "no function matches the annotation %s", annotations[n][0]);
  }
}

bool append_to_samples(Function *f, ParameterKind first, ParameterKind last, char text) {
  bool is_changed = false;
  for (Parameter *p = f->parameter; p < f->parameter + f->count; p++) {
    if (p->kind < first || p->kind > last || strchr(p->value, text)) continue;
    if (!is_operand(p) && p->value[0]) continue;
    p->value[strlen(p->value)] = text;
    is_changed = true;
  }
  return is_changed;
}

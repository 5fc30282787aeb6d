/* Samples of the types whose fields are private. */
#include "tests/stress/misuse/arguments.h"
#include "tests/stress/misuse/public.h"

KM_KERNEL(add_bias, (KM_OUT(real, y), KM_IN(real, x), KM_PER_COL(real, bias), KM_SUM(double, sum)),
          { sum = y = x + bias; });
KM_KERNEL(count_elements, (KM_ROWS, KM_COLS, KM_SUM(double, sum)), { sum = 1; });

KmStatus km_cu_sample_kernel(KmCuMatrix *y, const KmCuMatrix *x, const KmCuVector *bias,
                             double *sum) {
  return KM_CALL(add_bias, y, x, bias, sum);
}

static void make_kernel(Argument *a) { a->storage.handle = &count_elements_kernel; }

static void make_kernel_arguments(Argument *a) {
  static double sum;
  static KmArgument list[] = {{KM_ARGUMENT_INTEGER, .integer = 2},
                              {KM_ARGUMENT_INTEGER, .integer = 3},
                              {KM_ARGUMENT_TO_DOUBLE, .pointer = &sum}};
  a->storage.handle = list;
}

/* Opens a safetensors table that has the empty tensor k. */
static KmWriter *open_tensor_writer(void) {
  KmWriter *writer;
  ck_ok(km_writer_open_table(&writer, "safetensors:" SAMPLE_FILE, nullptr));
  ck_ok(km_vector_write(&(KmVector){0}, writer, "k"));
  return writer;
}

static KmReader *open_tensor_reader(void) {
  KmReader *reader;
  ck_ok(km_writer_close(open_tensor_writer()));
  ck_ok(km_reader_open_table(&reader, "safetensors:" SAMPLE_FILE, KM_KIND_MATRIX, 0));
  ck_assert(remove(SAMPLE_FILE) == 0 && km_reader_next(reader));
  return reader;
}

/* The annotation's value is the input: a table's, on its first entry, if it starts with the key k.
 * The value "tensors" selects a safetensors table. */
static void open_reader(Argument *a) {
  const char *text = a->p->value;
  KmReader *reader;
  if (strcmp(text, "tensors") == 0) {
    reader = open_tensor_reader();
  } else if (text[0] == 'k') {
    ck_ok(km_reader_open_table_memory(&reader, text, strlen(text), KM_KIND_MATRIX, 0));
  } else {
    ck_ok(km_reader_open_memory(&reader, text, strlen(text), 0));
  }
  a->storage.handle = reader;
}

static void close_reader(Argument *a) {
  if (km_reader_close(a->storage.handle) != KM_OK) km_clear_error();
}

static void open_writer(Argument *a) {
  if (strcmp(a->p->value, "tensors") == 0) {
    a->storage.handle = open_tensor_writer();
    return;
  }
  KmWriter *writer;
  ck_ok(a->p->value[0] ? km_writer_open(&writer, SAMPLE_FILE, nullptr)
                       : km_writer_open_table(&writer, "ark,f:" SAMPLE_FILE, nullptr));
  a->storage.handle = writer;
}

static void discard_writer(Argument *a) { km_writer_discard(a->storage.handle); }

static void make_lbfgs(Argument *a) {
  float values[SAMPLE_DIMENSION] = {1, 2, 3, 4};
  const KmVector x = km_vector_wrap(values, KM_F32, SAMPLE_DIMENSION);
  KmLbfgs *lbfgs;
  ck_ok(km_lbfgs_new(&lbfgs, &x, nullptr));
  ck_ok(km_lbfgs_do_step(lbfgs, 9, &x, nullptr));
  a->storage.handle = lbfgs;
}

static void free_lbfgs(Argument *a) { km_lbfgs_free(a->storage.handle); }

static void prepare_weights(Argument *a) {
  Argument w;
  make_argument(&w, &(Parameter){.kind = MATRIX, .is_cu = a->p->is_cu}, 0, (Perturbation){0});
  ck_ok(CALL_API(a->p->is_cu, weights_prepare, (void *)&a->storage, (void *)&w.storage, 0));
  CALL_API(a->p->is_cu, matrix_free, (void *)&w.storage);
}

static void free_weights(Argument *a) { CALL_API(a->p->is_cu, weights_free, (void *)&a->storage); }

static void prepare_conv_weights(Argument *a) {
  Argument w;
  make_argument(&w, &(Parameter){.kind = MATRIX, .is_cu = a->p->is_cu}, 0, (Perturbation){0});
  ck_ok(CALL_API(a->p->is_cu, conv_weights_prepare, (void *)&a->storage, (void *)&w.storage, 1,
                 nullptr));
  CALL_API(a->p->is_cu, matrix_free, (void *)&w.storage);
}

static void free_conv_weights(Argument *a) {
  CALL_API(a->p->is_cu, conv_weights_free, (void *)&a->storage);
}

/* Two utterances of SAMPLE_DIMENSION rows in all. The annotation's value "cache" selects a cache
 * with one row for each utterance in use, and "beams" a full cache of one-row utterances. */
static void make_segments(Argument *a) {
  void *segments = &a->storage;
  if (strcmp(a->p->value, "cache") == 0) {
    ck_ok(CALL_API(a->p->is_cu, segments_reserve, segments, 2, SAMPLE_DIMENSION));
    ck_ok(CALL_API(a->p->is_cu, segments_set_lengths, segments, (int32_t[]){1, 1}, 2));
  } else if (strcmp(a->p->value, "beams") == 0) {
    ck_ok(CALL_API(a->p->is_cu, segments_reserve, segments, SAMPLE_DIMENSION, 1));
    ck_ok(CALL_API(a->p->is_cu, segments_set_lengths, segments, (int32_t[]){1, 1, 1, 1},
                   SAMPLE_DIMENSION));
  } else {
    ck_ok(
        CALL_API(a->p->is_cu, segments_assign, segments, (int32_t[]){1, SAMPLE_DIMENSION - 1}, 2));
  }
}

static void free_segments(Argument *a) {
  CALL_API(a->p->is_cu, segments_free, (void *)&a->storage);
}

/* The value is the first row of the arena, and the gradient is the second. */
static void make_parameter(Argument *a) {
  ck_ok(CALL_API(a->p->is_cu, matrix_resize, (void *)&a->arena, 2, SAMPLE_DIMENSION, KM_SET_ZERO));
  KmMatrix rows[2];
  for (int r = 0; r < 2; r++)
    rows[r] = CALL_VIEW_API(a->p->is_cu, matrix, matrix_row_range, (void *)&a->arena, r, 1).matrix;
  memcpy(&a->storage, &(KmModelParameter){rows[0], rows[1]}, sizeof(KmModelParameter));
}

static void free_parameter(Argument *a) { CALL_API(a->p->is_cu, matrix_free, (void *)&a->arena); }

static void make_optimizer(Argument *a) {
  make_parameter(a);
  KmModelParameter parameter;
  memcpy(&parameter, &a->storage, sizeof parameter);
  memset(&a->storage, 0, sizeof a->storage);
  ck_ok(CALL_API(a->p->is_cu, optimizer_initialize, (void *)&a->storage, (void *)&parameter, 1,
                 &(KmOptimizerOptions){KM_ADAMW, .max_gradient_norm = 1}));
}

static void free_optimizer(Argument *a) {
  CALL_API(a->p->is_cu, optimizer_free, (void *)&a->storage);
  free_parameter(a);
}

static void do_nothing(void *user) { (void)user; }
static void discard_log_message(KmLogLevel level, const char *message, void *user) {
  (void)level, (void)message, (void)user;
}

static void record_graph(Argument *a) {
  ck_ok(km_graph_record((void *)&a->storage, do_nothing, nullptr));
}
static void free_graph(Argument *a) { km_graph_free((void *)&a->storage); }
static void make_graph_body(Argument *a) { a->storage.handle = (void *)do_nothing; }
static void make_log_handler(Argument *a) { a->storage.handle = (void *)discard_log_message; }
static void open_file(Argument *a) { a->storage.handle = fopen("/dev/null", "w"); }
static void close_file(Argument *a) { fclose(a->storage.handle); }

static void create_queue(Argument *a) {
  if (strcmp(a->p->value, "none") != 0) ck_ok(km_cu_queue_create((void *)&a->storage));
}

static void free_queue(Argument *a) { ck_ok(km_cu_queue_free((void *)&a->storage)); }
static void record_event(Argument *a) { ck_ok(km_cu_event_record((void *)&a->storage)); }
static void free_event(Argument *a) { km_cu_event_free((void *)&a->storage); }
static void make_stream(Argument *a) { a->storage.handle = nullptr; }

/* The annotation's value is a tensor's ParameterKind. */
static Parameter get_tensor_source(const Argument *a) {
  return (Parameter){.kind = a->p->value[0] - '0'};
}

#define DLPACK(source, versioned, prefix, verb, ...)                                      \
  ((source).kind == MATRIX   ? CALL_DLPACK(versioned, prefix##matrix_##verb, __VA_ARGS__) \
   : (source).kind == VECTOR ? CALL_DLPACK(versioned, prefix##vector_##verb, __VA_ARGS__) \
                             : CALL_DLPACK(versioned, prefix##array_##verb, __VA_ARGS__))
#define CALL_DLPACK(versioned, name, ...) \
  ((versioned) ? name##_dlpack_versioned(__VA_ARGS__) : name##_dlpack(__VA_ARGS__))

static void export_tensor(Argument *a) {
  const Parameter p = get_tensor_source(a);
  Argument source;
  make_argument(&source, &p, 0, (Perturbation){0});
  ck_ok(DLPACK(p, strstr(a->p->type, "Versioned"), km_, to, (void *)&source.storage,
               (void *)&a->storage));
  free_argument(&source);
}

/* An import that was accepted has taken the tensor. */
static void delete_tensor(Argument *a) {
  if (!a->storage.handle || (a->accepted && !strstr(a->p->type, "**"))) return;
  Parameter p = get_tensor_source(a);
  p.is_cu = true;
  Object owner = {0};
  ck_ok(DLPACK(p, strstr(a->p->type, "Versioned"), km_cu_, from, as_argument(&owner),
               a->storage.handle));
  free_operand(&p, &owner);
}

/* A type with one more '*' is somewhere to put such a handle. */
static const struct HandleFactory {
  const char *type;
  void (*make)(Argument *), (*release)(Argument *);
  bool is_struct; /* `storage` is the thing itself, not a pointer to it */
} factories[] = {{"KmReader*", open_reader, close_reader},
                 {"KmWriter*", open_writer, discard_writer},
                 {"KmLbfgs*", make_lbfgs, free_lbfgs},
                 {"KmWeights*", prepare_weights, free_weights, true},
                 {"KmConvWeights*", prepare_conv_weights, free_conv_weights, true},
                 {"KmSegments*", make_segments, free_segments, true},
                 {"KmModelParameter*", make_parameter, free_parameter, true},
                 {"KmOptimizer*", make_optimizer, free_optimizer, true},
                 {"KmGraph*", record_graph, free_graph, true},
                 {"KmQueue*", create_queue, free_queue, true},
                 {"KmEvent*", record_event, free_event, true},
                 {"structCUstream_st*", make_stream},
                 {"structDLManagedTensor*", export_tensor, delete_tensor},
                 {"structDLManagedTensorVersioned*", export_tensor, delete_tensor},
                 {"KmKernel*", make_kernel},
                 {"KmArgument*", make_kernel_arguments},
                 {"KmGraphBody", make_graph_body},
                 {"KmLogHandler", make_log_handler},
                 {"FILE*", open_file, close_file}};

static const struct HandleFactory *find_factory(const Parameter *p) {
  int i = 0;
  while (i < COUNT_OF(factories) && strstr(p->type, factories[i].type) != p->type) i++;
  ck_assert_msg(i < COUNT_OF(factories), "%s needs a row in " __FILE__, p->type);
  return &factories[i];
}

void make_handle(Argument *a) {
  const struct HandleFactory *factory = find_factory(a->p);
  if (strcmp(a->p->type, factory->type) != 0) return;
  factory->make(a);
  if (!factory->is_struct) a->passed.pointer = a->storage.handle;
}

void free_handle(Argument *a) {
  const struct HandleFactory *factory = find_factory(a->p);
  if (factory->release && !(has_flag(a->p, '-') && a->passed.pointer)) factory->release(a);
}

#include "tests/stress/misuse/arguments.h"

#include <stdlib.h>

void write_sample_file(const char *text) {
  FILE *out = fopen(SAMPLE_FILE, "w");
  ck_assert_ptr_nonnull(out);
  fputs(text, out);
  fclose(out);
}

static bool uses_sample_file(const Parameter *p) {
  return (p->kind == TEXT && p->value[0] == '<') || strcmp(p->type, "KmWriter*") == 0;
}

static void make_text(Argument *a) {
  const Parameter *p = a->p;
  const char *text = p->value[0] ? p->value : "k";
  if (uses_sample_file(p)) {
    write_sample_file(p->value + 1);
    text = strcmp(p->name, "specifier") == 0 ? "ark:" SAMPLE_FILE : SAMPLE_FILE;
  }
  snprintf(a->storage.bytes, sizeof a->storage.bytes, "%s", text);
}

/* Memory for a Cu type to wrap. */
static void make_device_memory(Argument *a) {
  ck_ok(km_cu_vector_resize(&a->arena.cu_vector, MAX_VALUES, KM_SET_ZERO));
  a->passed.pointer = a->arena.cu_vector.data;
}

void make_argument(Argument *a, const Parameter *p, int number, Perturbation perturbation) {
  memset(a, 0, sizeof *a);
  a->p = p;
  if (p->kind < REAL) a->passed.pointer = &a->storage;
  if (is_operand(p)) make_operand(a, number, perturbation);
  if (p->kind == HANDLE) make_handle(a);
  if (p->kind == TEXT) make_text(a);
  if (p->kind == RAW_MEMORY && strcmp(p->value, "cu") == 0) make_device_memory(a);
  if (strcmp(p->type, "KmLogMelOptions*") == 0) /* the default result exceeds MAX_VALUES */
    memcpy(a->storage.bytes, &(KmLogMelOptions){4, 4}, sizeof(KmLogMelOptions));
  if (strcmp(p->type, "KmCtcOptions*") == 0) /* the default blank is one of the sample labels */
    memcpy(a->storage.bytes, &(KmCtcOptions){.blank = SAMPLE_DIMENSION}, sizeof(KmCtcOptions));
  if (p->kind == REAL) a->passed.real[0] = p->value[0] ? strtod(p->value, nullptr) : 1;
  if (p->kind > REAL) a->passed.integer = strtoll(p->value, nullptr, 10);
}

static void snapshot_file(Snapshot *snapshot) {
  FILE *in = fopen(SAMPLE_FILE, "r");
  for (int c; in && snapshot->count < MAX_VALUES && (c = getc(in)) != EOF;)
    snapshot->value[snapshot->count++] = c;
  if (in) fclose(in);
}

void snapshot_argument(Argument *a, Snapshot *snapshot) {
  snapshot->count = 0, snapshot->data = nullptr, snapshot->dtype = KM_F32;
  if (is_operand(a->p)) {
    snapshot_operand(a, snapshot);
  } else if (uses_sample_file(a->p)) {
    snapshot_file(snapshot);
  } else if (strcmp(a->p->type, "double*") == 0) {
    memcpy(&snapshot->value[snapshot->count++], a->storage.bytes, sizeof(double));
  } else if (a->p->kind == RAW_MEMORY) {
    for (; snapshot->count < 64; snapshot->count++)
      snapshot->value[snapshot->count] = a->storage.bytes[snapshot->count];
  }
}

void free_argument(Argument *a) {
  if (is_operand(a->p)) free_operand(a->p, &a->storage.object);
  if (a->p->kind == HANDLE) free_handle(a);
  if (uses_sample_file(a->p)) remove(SAMPLE_FILE);
  km_cu_vector_free(&a->arena.cu_vector);
}

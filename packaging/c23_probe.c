/* The C23 features that kmat needs. meson.build and ./run compile this to check a compiler. */
typedef enum : unsigned char { PROBE_VALUE } ProbeEnum;

constexpr bool IS_SUPPORTED = true;
static_assert(sizeof(ProbeEnum) == 1 && IS_SUPPORTED);

[[maybe_unused]] static thread_local const char *probe_pointer = nullptr;
